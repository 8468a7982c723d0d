//! A hint corrects a slip, and never offers a function that means something else.

use trilby_frontends::kir;

/// What the hint for `expression` offers, if that is wrong.
fn offered(expression: &str) -> Option<String> {
    let text = format!(
        "fn sin2(x: f32) {{}}
         fn tan(x: f32) {{}}
         fn f(kc: KernelContext, x: f32, n: i32, v: &mut [i32], a: &Array<f32>) {{ {expression}; }}"
    );
    let errors = kir::parse("test.kir", &text, &[]).err()?;
    let offer = errors[0].help.as_ref()?.strip_prefix("did you mean `")?;
    Some(offer.trim_end_matches("`?").into())
}

/// The names are Rust's, C's and the shading languages'.
#[test]
fn a_real_function_is_no_misspelling() {
    let floats =
        "exp10 sign sinc cot sec mix mad rint cospi abs_sub maximum minimum rem len isqrt ilog2";
    let integers = "carrying_add widening_mul strict_add unchecked_add saturating_shl div_floor";
    let groups = [
        ("x.", floats),
        ("n.", integers),
        ("v.", "atomic_sub atomic_nand atomic_inc atomic_load atomic_mul atomic_exchange sort sum"),
        ("a.", "float5_view uint4_view gen"),
        ("kc.", "subgroup_add subgroup_mul subgroup_and subgroup_xor"),
        ("", "atan tanh sin3 uint5 float32"),
    ];
    for (receiver, names) in groups {
        for name in names.split_whitespace() {
            assert_eq!(offered(&format!("{receiver}{name}()")), None, "{receiver}{name}");
        }
    }
    for other in ["std::f32::consts::FRAC_PI_5", "f32::MAX_EXP", "assert_le!(n, 1)", "n as u4"] {
        assert_eq!(offered(other), None, "{other}");
    }
}

#[test]
fn a_slip_is_corrected() {
    for (written, meant) in [
        ("x.sqr()", "sqrt"),
        ("x.sqtr()", "sqrt"),
        ("x.coss()", "cos"),
        ("x.flour()", "floor"),
        ("x.muladd()", "mul_add"),
        ("x.isNan()", "is_nan"),
        ("n.leading_zeroes()", "leading_zeros"),
        ("v.atomic_ad()", "atomic_add"),
        ("a.widht()", "width"),
        ("kc.barier()", "barrier"),
        ("sni2(x)", "sin2"),
        ("n as f46", "f64"),
        ("prinltn!()", "println"),
    ] {
        assert_eq!(offered(written).as_deref(), Some(meant), "{written}");
    }
}
