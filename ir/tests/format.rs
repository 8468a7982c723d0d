//! Formats show what Rust's do.

use trilby_ir::{Constant, Format, FormatError, Piece, Scalar};

fn parse(text: &str) -> Format {
    text.parse().unwrap_or_else(|error| panic!("`{text}`: {error}"))
}

/// Compares each format with Rust's own, on each of the values.
macro_rules! compare {
    ($values:expr; $($format:literal)*) => {
        for value in $values {
            $(
                let (format, constant) = (parse($format), Constant::from(value));
                assert!(format.takes(constant.ty()));
                let expected = format!(concat!("{:", $format, "}"), value);
                assert_eq!(format.show(constant), expected, "{constant:?} in `{format}`");
                assert_eq!(format.to_string(), $format);
            )*
        }
    };
}

macro_rules! compare_any {
    ($values:expr) => {
        compare!($values; "" "?" "#?" "9" "<9" "^9" ">9" "é^10" "<<7" "$>7" "0<7" "+" "09" "+09"
            "*<09" ".0" ".2" "9.3" "+012.3?" ".1?" "255.255");
    };
}

macro_rules! compare_numbers {
    ($values:expr) => {
        compare_any!($values);
        compare!($values; "e" "E" ".0e" ".2E" "+012.1e" "_^14e" "#e");
    };
}

macro_rules! compare_integers {
    ($($ty:ty)*) => {$(
        let values = [0, 1, 100, 125, <$ty>::MAX / 3, !4, <$ty>::MIN, <$ty>::MAX];
        compare_numbers!(values);
        compare!(values; "x" "X" "b" "o" "#x" "#X" "#b" "#o" "+#010x" "08b" "-^#12o" ".1x");
    )*};
}

#[test]
fn integers_show_as_in_rust() {
    compare_integers!(i8 u8 i16 u16 i32 u32 i64 u64);
}

#[test]
fn floats_and_bools_show_as_in_rust() {
    let floats = [0.0, -0.0, 1.0, -2.5, 0.1, 1e-7, 1e21, 5e-324, f64::MAX, f64::NAN, -f64::NAN];
    compare_numbers!(floats);
    compare_numbers!(floats.map(|float| float as f32));
    compare_numbers!([f32::INFINITY, f32::NEG_INFINITY]);
    compare_any!([false, true]);
    assert_eq!(parse("?").show(Constant::float(Scalar::F16, 1.0)), "1.0");
}

#[test]
fn a_format_takes_the_types_that_have_its_trait() {
    let takes = |text| [Scalar::Bool, Scalar::U8, Scalar::F16].map(|ty| parse(text).takes(ty));
    assert_eq!(takes("?"), [true, true, true]);
    assert_eq!(takes("e"), [false, true, true]);
    assert_eq!(takes("x"), [false, true, false]);
    assert!(parse("5?").is_debug() && !parse("?<5").is_debug());
}

#[test]
fn bad_formats_say_why() {
    for (error, texts) in [
        (FormatError::TooLarge, &["256", ".256", "99999999999999999999999"][..]),
        (FormatError::NotLiteral, &["w$", "1$", ".*", ">.p$"]),
        (FormatError::Malformed, &["p", ".", "é", "éé<", "#+", "x5", "??"]),
    ] {
        texts.iter().for_each(|text| assert_eq!(text.parse::<Format>(), Err(error), "{text}"));
    }
}

#[test]
fn pieces_print_as_written_and_take_values_in_order() {
    let pieces = [Piece::Value(parse("")), Piece::Text(" {in} ".into()), Piece::Value(parse("#x"))];
    assert_eq!(pieces.iter().map(Piece::to_string).collect::<String>(), "{} {{in}} {:#x}");
    assert_eq!(Piece::interpolate(&pieces, &[1.5f32.into(), 255u8.into()]), "1.5 {in} 0xff");
}
