//! `Result`, its methods, and `?` with a conversion of the error: a parser of two-digit fields.

#[derive(Clone, Copy, Debug, PartialEq)]
struct NotADigit(u8);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Error {
    Syntax(NotADigit),
    TooLarge { limit: u32 },
    Zero,
}

impl From<NotADigit> for Error {
    fn from(cause: NotADigit) -> Self {
        Error::Syntax(cause)
    }
}

fn digit(code: i32) -> Result<u32, NotADigit> {
    match b'0' + code.rem_euclid(11) as u8 {
        byte @ b'0'..=b'9' => Ok((byte - b'0') as u32),
        other => Err(NotADigit(other)),
    }
}

fn at_most(value: u32, limit: u32) -> Result<(), Error> {
    if value > limit { Err(Error::TooLarge { limit }) } else { Ok(()) }
}

fn field(text: &[i32], limit: u32) -> Result<u32, Error> {
    let value = 10 * digit(text[0])? + digit(text[1]).map_err(Error::Syntax)?;
    at_most(value, limit)?;
    Ok(value)
}

fn rate(text: &[i32]) -> Result<u32, Error> {
    let amount = 100 * field(text, 80)?;
    amount.checked_div(field(&text[2..], 90)? / 20).ok_or(Error::Zero)
}

pub fn run(ints: &[i32], _: &[f32], out: &mut [u32]) {
    out[0] = match rate(ints) {
        Ok(rate) => rate,
        Err(Error::Syntax(NotADigit(byte))) => 10_000 + byte as u32,
        Err(Error::TooLarge { limit }) => 20_000 + limit,
        Err(Error::Zero) => 30_000,
    };
    let minutes = field(&ints[4..], 59);
    out[1] = minutes.is_ok() as u32 + 2 * digit(ints[6]).is_err() as u32;
    out[2] = minutes.map(|minutes| 60 * minutes).unwrap_or(1);
    out[3] = minutes.and_then(|limit| field(&ints[7..], limit)).unwrap_or_default();
    out[4] = minutes.or_else(|_| field(&ints[9..], 99)).ok().map_or(0, |value| value + 1);
    out[5] = digit(ints[11]).unwrap_or_else(|NotADigit(byte)| byte as u32);
    out[6] = (minutes.err() == Some(Error::TooLarge { limit: 59 })) as u32;
    out[7] = minutes.is_ok_and(|minutes| minutes >= 30) as u32;
    out[8] = digit(ints[12] & 7).unwrap();
}
