//! Reads the lists of values in directives.

use trilby_ir::{Constant, Scalar};

/// `name = items` or `name 2x3 = items`.
#[derive(Clone, Debug)]
pub(crate) struct Binding {
    pub(crate) name: String,
    pub(crate) shape: Option<Vec<u32>>,
    /// Each literal, and how many times it stands.
    items: Vec<(String, usize)>,
}

impl Binding {
    /// Bindings with `;` between them.
    pub(crate) fn list(text: &str) -> Result<Vec<Binding>, String> {
        text.split(';').filter(|part| !part.trim().is_empty()).map(Binding::parse).collect()
    }

    fn parse(text: &str) -> Result<Binding, String> {
        let (head, list) = text.split_once('=').ok_or(format!("`{text}` has no `=`"))?;
        let (name, shape) = head.trim().split_once(' ').unzip();
        let mut items = Vec::new();
        for item in list.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            if let Some((start, rest)) = item.split_once("..") {
                let (end, step) = rest.split_once(" by ").unwrap_or((rest, "1"));
                let (start, end, step): (i64, i64, i64) =
                    (number(start)?, number(end)?, number(step)?);
                let numbers = (0..).map(|iteration| start + iteration * step);
                let inside = numbers.take_while(|next| end.cmp(next) == step.cmp(&0));
                items.extend(inside.map(|next| (next.to_string(), 1)));
            } else {
                let (literal, count) = item.split_once('*').unwrap_or((item, "1"));
                items.push((literal.trim().into(), number(count)?));
            }
        }
        let shape = shape.map(extents).transpose()?;
        Ok(Binding { name: name.unwrap_or(head.trim()).into(), shape, items })
    }

    /// Its values, as the scalars of one element after another. `_` gives nothing.
    pub(crate) fn values(&self, element: &[Scalar]) -> Result<Vec<Option<Constant>>, String> {
        let mut values = Vec::new();
        for (text, count) in &self.items {
            // The types come round again, so a long run is read only once.
            let types = element.iter().cycle().skip(values.len() % element.len());
            let period = types.take(element.len().min(*count)).map(|&ty| literal(text, ty));
            values.extend(period.collect::<Result<Vec<_>, _>>()?.iter().cycle().take(*count));
        }
        Ok(values)
    }
}

/// `2x3`.
pub(crate) fn extents(text: &str) -> Result<Vec<u32>, String> {
    text.split('x').map(number).collect()
}

pub(crate) fn number<T: std::str::FromStr>(text: &str) -> Result<T, String> {
    text.trim().parse().map_err(|_| format!("`{text}` is not a fitting number"))
}

fn literal(text: &str, ty: Scalar) -> Result<Option<Constant>, String> {
    let misfit = || format!("`{text}` is not a `{ty}`");
    Ok(Some(match (text.strip_prefix("0x"), ty) {
        _ if text == "_" => return Ok(None),
        (Some(digits), _) => {
            Constant::from_bits(ty, u64::from_str_radix(digits, 16).map_err(|_| misfit())?)
        }
        (None, Scalar::F32) => number::<f32>(text)?.into(),
        (None, _) if ty.is_float() => Constant::float(ty, number(text)?),
        (None, _) => {
            let (value, (least, greatest)) = (number(text)?, ty.range());
            (least..=greatest)
                .contains(&value)
                .then(|| Constant::int(ty, value))
                .ok_or_else(misfit)?
        }
    }))
}
