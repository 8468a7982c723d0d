//! The formats of `println!` and `assert!`, which print what Rust's do.

use std::fmt::{self, Write};
use std::str::FromStr;

use crate::scalar::spelled;
use crate::{Constant, Scalar};

/// A part of a format string.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Piece {
    /// Printed as it is.
    Text(String),
    /// The next operand: `{}`, or `{:>8.3}`.
    Value(Format),
}

impl Piece {
    /// The format of each value that `pieces` show.
    pub fn formats(pieces: &[Piece]) -> impl Iterator<Item = Format> {
        pieces.iter().filter_map(|piece| match *piece {
            Piece::Text(_) => None,
            Piece::Value(format) => Some(format),
        })
    }

    /// The text of `pieces`, with one of `values` in each slot.
    pub fn interpolate(pieces: &[Piece], values: &[Constant]) -> String {
        let (mut text, mut values) = (String::new(), values.iter());
        for piece in pieces {
            match piece {
                Piece::Text(literal) => text += literal,
                Piece::Value(format) => {
                    text += &format.show(*values.next().expect("each slot has an operand"));
                }
            }
        }
        text
    }
}

/// As it is written in a format string.
impl fmt::Display for Piece {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Piece::Text(text) => f.write_str(&text.replace('{', "{{").replace('}', "}}")),
            Piece::Value(format) if *format == Format::default() => f.write_str("{}"),
            Piece::Value(format) => write!(f, "{{:{format}}}"),
        }
    }
}

/// How to show a scalar. It parses from, and prints as, what follows the `:` in a Rust format:
/// `[[fill]align][+][#][0][width][.precision][kind]`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Format {
    alignment: Option<(char, Align)>,
    has_plus: bool,
    is_alternate: bool,
    pads_with_zeros: bool,
    width: u8,
    precision: Option<u8>,
    /// `None` is Rust's `Display`.
    kind: Option<Kind>,
}

spelled! {
    /// Where a value goes in a field that is wider.
    Align {
        Left = "<",
        Centre = "^",
        Right = ">",
    }
}

spelled! {
    /// Which of Rust's formatting traits a format stands for.
    Kind {
        Debug = "?",
        LowerHex = "x",
        UpperHex = "X",
        Binary = "b",
        Octal = "o",
        LowerExp = "e",
        UpperExp = "E",
    }
}

impl Kind {
    /// What `#` puts before the digits, if they are in another base than ten.
    fn radix_prefix(self) -> Option<&'static str> {
        match self {
            Kind::LowerHex | Kind::UpperHex => Some("0x"),
            Kind::Binary => Some("0b"),
            Kind::Octal => Some("0o"),
            Kind::Debug | Kind::LowerExp | Kind::UpperExp => None,
        }
    }
}

impl Format {
    /// Whether it can show a value of this type.
    pub fn takes(self, ty: Scalar) -> bool {
        match self.kind {
            None | Some(Kind::Debug) => true,
            Some(Kind::LowerExp | Kind::UpperExp) => ty != Scalar::Bool,
            Some(Kind::LowerHex | Kind::UpperHex | Kind::Binary | Kind::Octal) => ty.is_int(),
        }
    }

    /// Whether its kind is `?`.
    pub fn is_debug(self) -> bool {
        self.kind == Some(Kind::Debug)
    }

    /// `value`, which it [takes](Format::takes), as text. A small float shows as its `f32`.
    pub fn show(self, value: Constant) -> String {
        if value.ty() == Scalar::Bool {
            return self.pad(self.decimal(value.as_bool()), Align::Left);
        }
        let number = self.number(value);
        let (sign, digits) = match number.strip_prefix('-') {
            Some(digits) => ("-", digits),
            None if self.has_plus && !value.as_float().is_nan() => ("+", &*number),
            None => ("", &*number),
        };
        let radix = self.kind.and_then(Kind::radix_prefix).filter(|_| self.is_alternate);
        let prefix = format!("{sign}{}", radix.unwrap_or_default());
        if self.pads_with_zeros {
            let width = usize::from(self.width).saturating_sub(prefix.len());
            format!("{prefix}{digits:0>width$}")
        } else {
            self.pad(prefix + digits, Align::Right)
        }
    }

    /// The digits of `value`, after a `-` if it shows as negative.
    fn number(self, value: Constant) -> String {
        let bits = value.bits();
        match (self.kind, value.ty()) {
            (Some(Kind::LowerHex), _) => format!("{bits:x}"),
            (Some(Kind::UpperHex), _) => format!("{bits:X}"),
            (Some(Kind::Binary), _) => format!("{bits:b}"),
            (Some(Kind::Octal), _) => format!("{bits:o}"),
            (_, Scalar::F64) => self.in_base_ten(value.as_float()),
            (_, ty) if ty.is_float() => self.in_base_ten(value.as_float() as f32),
            _ => self.in_base_ten(value.as_int()),
        }
    }

    fn in_base_ten(self, value: impl fmt::Display + fmt::Debug + fmt::LowerExp) -> String {
        let scientific = || match self.precision.map(usize::from) {
            Some(precision) => format!("{value:.precision$e}"),
            None => format!("{value:e}"),
        };
        match self.kind {
            Some(Kind::LowerExp) => scientific(),
            Some(Kind::UpperExp) => scientific().replace('e', "E"),
            // With a precision, `?` makes no difference.
            Some(Kind::Debug) if self.precision.is_none() => format!("{value:?}"),
            _ => self.decimal(&value),
        }
    }

    fn decimal(self, value: impl fmt::Display) -> String {
        match self.precision.map(usize::from) {
            Some(precision) => format!("{value:.precision$}"),
            None => value.to_string(),
        }
    }

    /// `text`, which is ASCII, filled out to the width.
    fn pad(self, text: String, usual: Align) -> String {
        let (fill, align) = self.alignment.unwrap_or((' ', usual));
        let spare = usize::from(self.width).saturating_sub(text.len());
        let before = match align {
            Align::Left => 0,
            Align::Centre => spare / 2,
            Align::Right => spare,
        };
        let filling = |count| fill.to_string().repeat(count);
        filling(before) + &text + &filling(spare - before)
    }
}

/// Why some text is no [`Format`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    /// A width or a precision is too large.
    #[error("a width or a precision is at most {}", u8::MAX)]
    TooLarge,
    /// It takes a width or a precision from an argument, as in `{:w$}` or `{:.*}`.
    #[error("a width or a precision must be a literal")]
    NotLiteral,
    /// It is not in the grammar.
    #[error(
        "a format is `[[fill]align][+][#][0][width][.precision][kind]`, and the kinds are `?`, `x`, `X`, `b`, `o`, `e` and `E`"
    )]
    Malformed,
}

impl FromStr for Format {
    type Err = FormatError;

    fn from_str(text: &str) -> Result<Format, FormatError> {
        let mut rest = Unread(text);
        let alignment = rest.alignment();
        if rest.0.contains('$') || rest.0.contains(".*") {
            return Err(FormatError::NotLiteral);
        }
        let [has_plus, is_alternate, pads_with_zeros] = ['+', '#', '0'].map(|it| rest.eat(it));
        let width = rest.count()?.unwrap_or(0);
        let precision =
            if rest.eat('.') { Some(rest.count()?.ok_or(FormatError::Malformed)?) } else { None };
        let kind = match rest.0 {
            "" => None,
            name => Some(Kind::from_name(name).ok_or(FormatError::Malformed)?),
        };
        Ok(Format { alignment, has_plus, is_alternate, pads_with_zeros, width, precision, kind })
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.alignment {
            Some((' ', align)) => write!(f, "{align}")?,
            Some((fill, align)) => write!(f, "{fill}{align}")?,
            None => {}
        }
        let flags = [(self.has_plus, '+'), (self.is_alternate, '#'), (self.pads_with_zeros, '0')];
        flags.iter().filter(|(is_set, _)| *is_set).try_for_each(|&(_, it)| f.write_char(it))?;
        if self.width > 0 {
            write!(f, "{}", self.width)?;
        }
        self.precision.iter().try_for_each(|precision| write!(f, ".{precision}"))?;
        self.kind.iter().try_for_each(|kind| write!(f, "{kind}"))
    }
}

/// What is left of a format to parse.
struct Unread<'a>(&'a str);

impl Unread<'_> {
    fn eat(&mut self, mark: char) -> bool {
        self.0.strip_prefix(mark).inspect(|rest| self.0 = rest).is_some()
    }

    fn alignment(&mut self) -> Option<(char, Align)> {
        let first = self.0.chars().next()?;
        [(first, first.len_utf8()), (' ', 0)].into_iter().find_map(|(fill, start)| {
            let align = Align::from_name(self.0.get(start..=start)?)?;
            self.0 = &self.0[start + 1..];
            Some((fill, align))
        })
    }

    fn count(&mut self) -> Result<Option<u8>, FormatError> {
        let length = self.0.bytes().take_while(u8::is_ascii_digit).count();
        let digits;
        (digits, self.0) = self.0.split_at(length);
        (length > 0).then(|| digits.parse().map_err(|_| FormatError::TooLarge)).transpose()
    }
}
