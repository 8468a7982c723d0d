//! Random `match`es on small types, against a trial of every value.

use fastrand::Rng;
use trilby_frontends::kir::{Module, Options};

const ITEMS: &str = "enum E { A, B(bool), C { n: i8, b: bool } }";

enum Ty {
    Bool,
    /// An `i8`.
    Number,
    /// Each variant is its text, with `$` for each field, and their types.
    Sum(String, Vec<(&'static str, Vec<Ty>)>),
    /// An array of `bool`s, or a view of any length.
    Sequence(Option<usize>),
}

/// A number, or a variant or a length with its parts.
#[derive(Clone)]
struct Value(i32, Vec<Value>);

type Test = Box<dyn Fn(&Value) -> bool>;

/// The ends of ranges. A number on each side of each stands for all others.
const ENDS: [i32; 4] = [-128, 0, 1, 127];

fn product<'t>(types: impl Iterator<Item = &'t Ty>) -> Vec<Vec<Value>> {
    types.fold(vec![Vec::new()], |starts, ty| {
        let longer =
            |last| starts.iter().map(move |start| [&start[..], &[Value::clone(last)]].concat());
        ty.values().iter().flat_map(longer).collect()
    })
}

fn all_hold(tests: &[Test], values: &[Value]) -> bool {
    tests.iter().zip(values).all(|(test, value)| test(value))
}

impl Ty {
    fn random(rng: &mut Rng, depth: u8) -> Ty {
        let choice = if depth == 0 { rng.u8(..4) } else { rng.u8(2..9) };
        let mut part = || Ty::random(rng, depth - 1);
        match choice {
            0 | 1 => Ty::Bool,
            2 => Ty::Number,
            3 => {
                let named = ("E::C { n: $, b: $ }", vec![Ty::Number, Ty::Bool]);
                Ty::Sum("E".into(), vec![("E::A", vec![]), ("E::B($)", vec![Ty::Bool]), named])
            }
            4 => Ty::Sequence(rng.bool().then(|| rng.usize(1..5))),
            5 => {
                let inner = part();
                let name = format!("Option<{}>", inner.name());
                Ty::Sum(name, vec![("None", vec![]), ("Some($)", vec![inner])])
            }
            _ => {
                let parts = vec![part(), Ty::random(rng, 0)];
                let name = format!("({}, {})", parts[0].name(), parts[1].name());
                Ty::Sum(name, vec![("($, $)", parts)])
            }
        }
    }

    fn name(&self) -> String {
        match self {
            Ty::Bool => "bool".into(),
            Ty::Number => "i8".into(),
            Ty::Sum(name, _) => name.clone(),
            Ty::Sequence(Some(length)) => format!("[bool; {length}]"),
            Ty::Sequence(None) => "&[bool]".into(),
        }
    }

    fn values(&self) -> Vec<Value> {
        let numbers = |all: &[i32]| all.iter().map(|&number| Value(number, Vec::new())).collect();
        let each = |tag: usize, all: Vec<_>| all.into_iter().map(move |it| Value(tag as i32, it));
        match self {
            Ty::Bool => numbers(&[0, 1]),
            Ty::Number => numbers(&[-128, -1, 0, 1, 2, 127]),
            Ty::Sum(_, variants) => (variants.iter().enumerate())
                .flat_map(|(tag, (_, fields))| each(tag, product(fields.iter())))
                .collect(),
            // No pattern looks at more than two elements at either end.
            Ty::Sequence(length) => (length.unwrap_or(0)..=length.unwrap_or(4))
                .flat_map(|count| each(count, product(std::iter::repeat_n(&Ty::Bool, count))))
                .collect(),
        }
    }

    fn pattern(&self, rng: &mut Rng) -> (String, Test) {
        match (rng.u8(..10), self) {
            (0..3, _) => ("_".into(), Box::new(|_| true)),
            (3, _) => {
                let [(a, is_a), (b, is_b)] = [0; 2].map(|_| self.pattern(rng));
                (format!("({a} | {b})"), Box::new(move |it| is_a(it) || is_b(it)))
            }
            (_, Ty::Bool) => {
                let truth = rng.bool();
                (truth.to_string(), Box::new(move |it| it.0 == truth as i32))
            }
            (_, Ty::Number) => {
                let [a, b] = [0; 2].map(|_| ENDS[rng.usize(..ENDS.len())]);
                let (low, high) = (a.min(b), a.max(b));
                let (text, range) = match rng.u8(..4) {
                    0 => (format!("({low}..)"), low..128),
                    1 => (format!("..={high}"), -128..high + 1),
                    2 if low < high => (format!("{low}..{high}"), low..high),
                    _ => (format!("{low}..={high}"), low..high + 1),
                };
                (text, Box::new(move |it| range.contains(&it.0)))
            }
            (_, Ty::Sum(_, variants)) => {
                let tag = rng.usize(..variants.len());
                let (text, fields) = &variants[tag];
                let (texts, tests): (Vec<_>, Vec<_>) =
                    fields.iter().map(|it| it.pattern(rng)).unzip();
                let text = texts.iter().fold(text.to_string(), |all, it| all.replacen('$', it, 1));
                (text, Box::new(move |it| it.0 == tag as i32 && all_hold(&tests, &it.1)))
            }
            (_, &Ty::Sequence(length)) => {
                let count = rng.usize(..=length.unwrap_or(2).min(2));
                let (mut texts, tests): (Vec<_>, Vec<_>) =
                    (0..count).map(|_| Ty::Bool.pattern(rng)).unzip();
                let has_rest = length.is_some_and(|length| length > count) || rng.bool();
                let at = rng.usize(..=count);
                if has_rest {
                    texts.insert(at, "..".into());
                }
                let test = move |Value(_, all): &Value| {
                    (all.len() == count || has_rest && all.len() > count)
                        && all_hold(&tests[..at], all)
                        && all_hold(&tests[at..], &all[all.len() - (count - at)..])
                };
                (format!("[{}]", texts.join(", ")), Box::new(test))
            }
        }
    }
}

#[test]
fn missing_and_unreached_arms_are_exactly_those_reported() {
    let (mut complete, mut with_unreached) = (0, 0);
    for seed in 0..600 {
        let mut rng = Rng::with_seed(seed);
        let ty = Ty::random(&mut rng, 2);
        let (mut left, mut unreached) = (ty.values(), Vec::new());
        let mut text = format!("{ITEMS} fn f(x: {}, guard: bool) {{ match x {{\n", ty.name());
        for line in 2..rng.u32(3..9) {
            let ((pattern, takes), is_guarded) = (ty.pattern(&mut rng), rng.u8(..6) == 0);
            text += &format!("{pattern}{} => {{}}\n", if is_guarded { " if guard" } else { "" });
            unreached.extend((!left.iter().any(&takes)).then_some(line));
            left.retain(|value| is_guarded || !takes(value));
        }
        text += "} }";
        let Module { errors, warnings, .. } = Module::parse("test.kir", &text, Options::default());
        if left.is_empty() {
            let arms = warnings.iter().filter(|it| it.message == "no value reaches this arm");
            assert_eq!(errors, [], "{text}");
            assert_eq!(arms.map(|it| it.span.line).collect::<Vec<_>>(), unreached, "{text}");
            complete += 1;
            with_unreached += usize::from(!unreached.is_empty());
        } else {
            assert!(
                errors.len() == 1 && errors[0].message.contains("no arm"),
                "{text}\n{errors:?}"
            );
        }
    }
    assert!((100..500).contains(&complete) && with_unreached > 50, "{complete}, {with_unreached}");
}
