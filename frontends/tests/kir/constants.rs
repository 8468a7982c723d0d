//! Constant items have the values that Rust gives them, and `--define` overrides them.

use trilby_frontends::kir::{self, Exported, Module};
use trilby_ir::{Constant, Scalar};

const ITEMS: &str = "
    const SIDE: i32 = HALF * 2;
    const HALF: i32 = 2;
    type Real = f32;
    struct Body { tag: u8, position: double2 }
    const BODIES: [Body; SIDE - 2] = [FIRST, Body { tag: 7, ..FIRST }];
    const FIRST: Body = Body { position: 2.0 * double2(1.5, 2.0), tag: 1 };
    const GRID: [[i16; 3]; 2] = [[-1; 3], [1, 2, 3]];
";

fn value(ty: &str, expr: &str, defines: &[(&str, &str)]) -> Constant {
    let text = format!("{ITEMS} const VALUE: {ty} = {expr};");
    let module = Module::parse(
        "test.kir",
        &text,
        trilby_frontends::kir::Options { defines, exports: true, ..Default::default() },
    );
    assert_eq!(kir::render("test.kir", &text, &module.errors), "");
    let Exported::Constant(constant, _) = module.exports.last().unwrap().kind else { panic!() };
    constant
}

macro_rules! as_in_rust {
    ($($ty:ty = $expr:expr;)*) => {$({
        let expected: $ty = $expr;
        let text = stringify!($expr);
        assert_eq!(value(stringify!($ty), text, &[]), expected.into(), "{text}");
    })*};
}

#[test]
#[expect(clippy::excessive_precision, reason = "it shows that a literal is rounded once")]
fn literals_and_operators() {
    as_in_rust! {
        i8 = -128;
        u64 = 0xffff_ffff_ffff_ffff;
        i64 = 1 << 40 | 0b101 | 0o70;
        u8 = b'a' ^ !0;
        i32 = -7 / 2 + -7 % 2;
        f32 = 1.000_000_059_604_644_775_390_625_000_1;
        f32 = 1f32 / 3.0;
        f64 = 0.1 + 0.2;
        u32 = 1e20 as u32;
        u32 = i64::BITS + u16::MAX.count_ones();
        f32 = f32::max(std::f32::consts::LN_2, -1.0);
        f64 = core::f64::consts::TAU.sqrt();
        bool = 1.0 < 2.0 && !f32::NAN.is_finite();
        i32 = { let (a, b) = (3, 4); if a > b { a } else { match b { 0 => 1, 1..=4 => 2, _ => 3 } } };
        f32 = f32::MIN;
        f32 = f32::EPSILON;
        f64 = f64::MIN_POSITIVE;
        f64 = f64::MAX;
        f64 = f64::NEG_INFINITY;
    }
}

#[test]
fn small_floats() {
    let cases = [
        ("f16", "f16::MAX", 65504.0),
        ("f16", "2049.0", 2048.0),
        ("f16", "65520.0 as f16", f64::INFINITY),
        ("bf16", "bf16::EPSILON", 0.0078125),
        ("f8e4m3", "f8e4m3::MIN", -448.0),
        ("f8e4m3", "1000.0 as f8e4m3", 448.0),
        ("f8e5m2", "f8e5m2::MAX", 57344.0),
    ];
    for (ty, expr, expected) in cases {
        assert_eq!(value(ty, expr, &[]).as_float(), expected, "{expr}");
    }
}

#[test]
fn tables_and_structs() {
    assert_eq!(value("f64", "BODIES[1].position.length()", &[]), 5.0f64.into());
    assert_eq!(value("u8", "BODIES[0].tag + BODIES[1].tag", &[]), 8u8.into());
    assert_eq!(value("i16", "GRID[0][2] * GRID[1][HALF]", &[]), (-3i16).into());
    assert_eq!(value("i32", "GRID.len() * 10 + GRID[0].len()", &[]), 23.into());
}

#[test]
fn many_arms_choose_the_first_that_fits() {
    let arms: String =
        (0..20).map(|arm| format!("{}..={} => {arm},", 2 * arm, 2 * arm + 2)).collect();
    for number in -1..43 {
        let expected = (0..20).find(|arm| (2 * arm..=2 * arm + 2).contains(&number)).unwrap_or(-1);
        assert_eq!(
            value("i32", &format!("match {number} {{ {arms} _ => -1 }}"), &[]),
            expected.into()
        );
    }
}

#[test]
fn defines() {
    assert_eq!(value("i32", "SIDE", &[("SIDE", "9"), ("SIDE", "HALF + 2")]), 4.into());
    assert_eq!(value("Real", "Real::EPSILON", &[("Real", "f64")]), f64::EPSILON.into());
    assert_eq!(value("Real", "0.5", &[("VALUE", "-2")]), Constant::float(Scalar::F32, -2.0));
}
