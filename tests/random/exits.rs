//! Loops that may end early: long searches along a row, which a team shares, and short loops over a
//! private array, which are peeled. Some of each are `while` loops that count.

use fastrand::Rng;
use trilby_ir::{Constant, Op, Scalar, Type};
use trilby_passes::map::Policy;

use crate::compare::compiled;
use crate::launch::{Arguments, Array};
use crate::mappings::Family;

pub(crate) const SEARCHES: Family = Family {
    name: "searches",
    generate: |seed| generate(seed, search),
    mappings: &[(Policy::Teams(8), "teams"), (Policy::Teams(128), "teams")],
    enough: 12,
};

pub(crate) const PEELED: Family = Family {
    name: "peeled",
    generate: |seed| generate(seed, short_loop),
    mappings: &[],
    enough: 12,
};

/// The results of a work-item.
const SLOTS: u32 = 8;

fn pick<'t>(rng: &mut Rng, choices: &[&'t str]) -> &'t str {
    choices[rng.usize(..choices.len())]
}

/// Some of its exits and statements keep a loop from being shared, so that a wrong proof would show.
fn search(rng: &mut Rng) -> String {
    let range =
        ["0..w", "0..w", "1..w", "(0..w).rev()", "(0..w).step_by(3)", "0..w.min(v[0] & 63)"];
    let tests = [
        "v[i] < rare",
        "v[i] < rare",
        "v[i] & 1 == 0 && v[w - 1 - i] < 2 * rare",
        "v[i] < rare / 2 || i == v[0] & 511",
        "(v[i] as f32).sqrt() < (rare as f32).sqrt()",
        "(0..v[i] & 3).any(|k| v[i] >> k < rare / 4)",
        "(0..w & 3).any(|k| v[i] >> k < rare / 4)",
        "sum & 127 == 5",
    ];
    let notes = ["", "at = i;", "(at, seen) = (i, true);", "at = v[w - 1 - i] + i;", "at = sum;"];
    let others = [
        "",
        "",
        "sum += v[i];",
        "sum += 1;",
        "if v[i] & 4 == 0 { sum ^= v[i]; }",
        "real += v[i] as f32 * 0.37;",
        "if v[i] >= best { (best, place) = (v[i], i); }",
        "best = best.max(v[i]);",
        "if v[i] & 31 == 0 { at = -i; }",
        "seen = v[i] & 1 == 0;",
    ];
    let (test, note) = (pick(rng, &tests), pick(rng, &notes));
    let exit = match rng.u8(..4) {
        0 => format!("if v[i] & 2 == 0 {{ if {test} {{ {note} break; }} }}"),
        1 => format!("if {test} {{ {note} if v[i] & 1 == 0 {{ break; }} }}"),
        _ => format!("if {test} {{ {note} break; }}"),
    };
    let (range, before, after) = (pick(rng, &range), pick(rng, &others), pick(rng, &others));
    let (body, guard) =
        (format!("{before} {exit} {after}"), pick(rng, &["", "", " && v[i] >= rare"]));
    let (first, goes_on, next) = [
        ("0", "i < w", "i += 1;"),
        ("1", "v.len() - 1 > i", "i += 1;"),
        ("0", "i < v[0] & 31 && i < w", "i += 1;"),
        ("w - 1", "i > 0", "i -= 1;"),
        ("w - 1", "i >= 0", "i -= 3;"),
        ("0", "i <= 40 && i < w", "i += 2;"),
        // These are not counted.
        ("0", "i < w", "i += 1 + (v[i] & 1);"),
        ("0", "i < w - (sum & 1)", "i += 1;"),
    ][rng.usize(..8)];
    let looped = match rng.u8(..5) {
        // The exit is loop-invariant, and so is what each way through assigns. A few work-items go on for long.
        4 => {
            let values = ["kc.x", "first", "first * kc.x", "rare"];
            let (leaving, staying) = (pick(rng, &values), pick(rng, &values));
            format!(
                "let first = v[0];
    for i in 0..if first & 15 == 5 {{ w }} else {{ first & 1 }} {{
        sum = sum * 3 + at; if first % 3 == 0 {{ at = {leaving}; break; }} at = {staying};
    }}"
            )
        }
        0 => format!(
            "let mut i = {first}; while {goes_on}{guard} {{ {body} {next} }} place += 1000 * i;"
        ),
        1 => format!(
            "let mut i = {first}; while {goes_on}{guard} {{ {before} {after} {next} }} at = i;"
        ),
        _ => format!("for i in {range} {{ {body} }}"),
    };
    let by_iterator = [
        "v.iter().position(|&x| x < rare).map_or(-1, |at| at as i32)",
        "v.iter().all(|&x| x >= rare) as i32",
        "v.iter().take_while(|&&x| x >= rare).count() as i32",
        "v.iter().rev().find(|&&x| x < rare).copied().unwrap_or(-1)",
    ];
    format!(
        "let (mut at, mut seen, mut sum, mut real, mut best, mut place) = (-1, false, 0, 0.0f32, 0, -1);
    {looped}
    let t = [at, seen as i32, sum, real.to_bits() as i32, best, place, {}, 0];",
        if rng.bool() { "0" } else { pick(rng, &by_iterator) }
    )
}

fn short_loop(rng: &mut Rng) -> String {
    let (mut code, last) = (format!("let mut t = [0; {SLOTS}];\n"), SLOTS - 1);
    code += &format!("for k in 0..{SLOTS} {{ t[k] = v[k % w]; }}\n");
    for _ in 0..rng.u8(1..3) {
        let tests = ["t[j] & 7 != 0", "t[j] > rare", "t[j] != t[0]", "true"];
        let steps = ["t.swap(j, 0);", "t[j] += t[7 - j];", "t[j] ^= j as i32;", "t[j / 2] -= 1;"];
        let (test, step) = (pick(rng, &tests), pick(rng, &steps));
        let ty = pick(rng, &["usize", "i32", "u32"]);
        let (low, high, by) = (rng.u32(..4), rng.u32(3..SLOTS), rng.u32(1..4));
        let tested = |first: u32, goes_on: String, next: String| {
            format!(
                "let mut j: {ty} = {first}; while {goes_on} {{ {step} {next} }} t[1] += j as i32;"
            )
        };
        code += &match rng.u8(..7) {
            0 => tested(low, format!("j < {high} && {test}"), format!("j += {by};")),
            1 => tested(low, format!("j <= {high} && {test}"), format!("j += {by};")),
            2 => tested(high, format!("{low} < j && {test}"), "j -= 1;".into()),
            3 => tested(high, format!("j != {low} && {test}"), "j -= 1;".into()),
            4 => {
                tested(low, format!("j < {high}"), format!("if !({test}) {{ break; }} j += {by};"))
            }
            5 => format!("for j in ({low}..={high}).rev() {{ if !({test}) {{ break; }} {step} }}"),
            _ => format!(
                "for i in 1..={last} {{ let mut j = i; while j > 0 && t[j - 1] > t[j] {{ t.swap(j - 1, j); j -= 1; }} }}"
            ),
        };
        code += "\n";
    }
    code
}

/// `body` leaves its results in `t`. About one number of a row is below `rare`.
fn generate(seed: u64, body: fn(&mut Rng) -> String) -> (String, Arguments) {
    const LIMIT: i32 = 1 << 20;
    let rng = &mut Rng::with_seed(seed);
    let text = format!(
        "#[kernel]
fn exits(kc: KernelContext, rows: &Array2<i32>, out: &mut Array2<i32>, rare: i32) {{
    let (v, w) = (&rows.array_view()[kc.x], rows.width());
    {}
    for k in 0..{SLOTS} {{ out.set(kc.x, k, t[k]); }}
}}",
        body(rng)
    );
    let (items, width) = (rng.u32(1..40), [1, 7, 31, 32, 33, 64, 70, 200][rng.usize(..8)]);
    let number = |_| rng.i32(0..LIMIT).into();
    let arrays = vec![
        Array::new("rows".into(), &Type::buffer(2, Scalar::I32), vec![items, width], number),
        Array::new(
            "out".into(),
            &Type::buffer_mut(2, Scalar::I32),
            vec![items, SLOTS],
            Constant::zero,
        ),
    ];
    let scalars = vec![(LIMIT / width as i32).into()];
    (text, Arguments { range: Some([items, 1, 1]), scalars, arrays, ..Arguments::default() })
}

/// Whether the short loops of `seed` are peeled, so that their array is kept in values.
pub(crate) fn is_peeled(seed: u64) -> Result<bool, String> {
    let kernel = compiled(&(PEELED.generate)(seed).0)?;
    Ok(!kernel.kernel().function.insts().any(|inst| matches!(inst.op, Op::Private(_))))
}

/// Whether the search of `seed` is a `while` that becomes a `for`.
pub(crate) fn is_counted(seed: u64) -> Result<bool, String> {
    let text = (SEARCHES.generate)(seed).0;
    let kernel = compiled(&text)?;
    let mut insts = kernel.kernel().function.insts();
    Ok(text.contains("while ") && !insts.any(|inst| matches!(inst.op, Op::While { .. })))
}
