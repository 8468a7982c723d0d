//! Indices and counters of 64 bits, loops as iterators write them, and optional values. They are what
//! narrowing, symbolic bounds and jump threading work on.
//!
//! One executable takes several launches, whose arguments are small or near the end of a type. Some
//! indices are off by one, so a proof that claims too much misses a fault.

use std::collections::HashSet;

use fastrand::Rng;
use trilby_backends::{Device, Executable};
use trilby_ir::{Check, Constant, Function, InstData, Op, Scalar, Type, limits};
use trilby_passes::History;
use trilby_passes::analysis::bounds::{LaunchFacts, UnprovedChecks};

use crate::compare::{agree, compiled};
use crate::dumps::check_dumps;
use crate::launch::{Arguments, Array, launch};

const ITEMS: u32 = 20;
const LAUNCHES: usize = 8;
const PARAMS: &str = "xs: &Array<i32>, ys: &Array<i32>, out: &mut Array<u64>, n: u64, m: i64";
const EDGES: [i128; 5] = [0, 1 << 31, 1 << 32, 1 << 63, -(1 << 31)];

struct Generator {
    rng: Rng,
    /// The type of the statement in hand, and its variables of that type.
    ty: Scalar,
    variables: Vec<&'static str>,
    /// Whether an index may still be put wrong.
    has_hazard: bool,
}

impl Generator {
    fn new(seed: u64) -> Generator {
        let mut rng = Rng::with_seed(seed);
        Generator { has_hazard: rng.bool(), rng, ty: Scalar::U64, variables: Vec::new() }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn number(&mut self, ty: Scalar) -> Constant {
        match self.rng.u8(..5) {
            0 => Constant::int(ty, self.pick(&EDGES) + self.rng.i128(-2..=2)),
            _ => Constant::int(ty, self.rng.i128(0..9)),
        }
    }

    fn value(&mut self, depth: u32) -> String {
        let ty = self.ty;
        let Some(depth) = depth.checked_sub(1) else {
            return match self.rng.usize(..6 + self.variables.len()) {
                0 | 1 => format!("({}{ty})", self.number(ty).as_int()),
                2 => format!("({} as {ty})", self.pick(&["n", "m", "a.len()", "b.len()"])),
                3 => format!("({} as {ty})", self.pick(&["d", "d as u32", "(d as f32 * 0.7)"])),
                4 | 5 => format!("(kc.x as {ty})"),
                at => self.variables[at - 6].into(),
            };
        };
        let other = self.rng.u32(..=depth);
        let (a, b) = (self.value(depth), self.value(other));
        match self.rng.u8(..12) {
            0..=4 => format!("({a} {} {b})", self.pick(&["+", "+", "-", "-", "*", "&"])),
            5 => format!("({a} {} {b}.max(1))", self.pick(&["/", "%"])),
            6 => format!("({a} {} ({b} & {}))", self.pick(&["<<", ">>"]), self.pick(&[3, 31, 63])),
            7 => format!("(if {} {{ {a} }} else {{ {b} }})", self.condition(depth)),
            8 => format!("{a}.clamp(1, {b}.max(1))"),
            9 => format!("{a}.saturating_{}({b})", self.pick(&["sub", "sub", "add"])),
            _ => format!("{a}.{}({b})", self.pick(&["min", "min", "max"])),
        }
    }

    fn condition(&mut self, depth: u32) -> String {
        let order = self.pick(&["<", "<", "<=", ">", ">=", "==", "!="]);
        format!("{} {order} {}", self.value(depth), self.value(0))
    }

    /// What to add to an index that is right.
    fn slip(&mut self) -> &'static str {
        let slips = self.has_hazard && self.rng.bool();
        self.has_hazard &= !slips;
        if slips { self.pick(&[" + 1", " - 1"]) } else { "" }
    }

    /// A statement that mixes a value into the hash, where `variable` is in scope too.
    fn mix(&mut self, variable: &'static str) -> String {
        self.variables.push(variable);
        let (value, through) = (self.value(2), self.pick(&["u64", "u64", "i32", "f32"]));
        self.variables.pop();
        format!("h = h * 31 + {value} as {through} as u64;")
    }

    /// A loop of the kind that an iterator over slices gives.
    fn walk(&mut self) -> String {
        let (ty, slip, size) = (self.ty, self.slip(), self.rng.u8(1..5));
        let (k, mix) = (format!("{}.max(0)", self.value(1)), self.mix("i"));
        let (end, item) = match self.rng.u8(..7) {
            0 => ("p.min(q)".into(), format!("a[i] ^ b[i{slip}]")),
            1 => ("p".into(), format!("a[p - 1 - i{slip}]")),
            2 => ("p - s".into(), format!("a[s + i{slip}]")),
            3 => ("s.min(q)".into(), format!("a[s - 1 - i{slip}] ^ b[i]")),
            4 => (format!("p / {size}"), format!("(&a[{size} * i..{size} * i + {size}{slip}])[0]")),
            5 => (
                format!("p.max({size}) - {size}"),
                format!("(&a[i..i + {size}])[{size} - 1{slip}]"),
            ),
            _ => (format!("(&a[s..]).len() as {ty}"), format!("(&a[s..])[i{slip}]")),
        };
        let order = self.pick(&["", "", ".rev()", ".step_by(2)"]);
        format!(
            "let (p, q) = (a.len() as {ty}, b.len() as {ty}); let s = {k}.min(p);
            for i in (0..{end}){order} {{ h ^= ({item}) as u64; {mix} }}"
        )
    }

    /// A `bool`, a number and a view, of which the last two are unspecified unless the first is true.
    fn option(&mut self, depth: u32) -> String {
        let ty = self.ty;
        let none = format!("(false, unspecified::<{ty}>(), unspecified::<&[i32]>())");
        let some = match self.rng.u8(..4) {
            0 if depth > 0 => self.option(depth - 1),
            1 => format!("({}, {}, b)", self.condition(1), self.value(1)),
            _ => format!("(true, {}, &a[a.len() / 2..])", self.value(2)),
        };
        let arms = if self.rng.bool() { [some, none] } else { [none, some] };
        format!("if {} {{ {} }} else {{ {} }}", self.condition(1), arms[0], arms[1])
    }

    /// An optional value that is made, filtered and mapped some times, and used.
    fn options(&mut self) -> String {
        let mut text = format!("let (some, t, w) = {};", self.option(2));
        for _ in 0..self.rng.u8(..3) {
            self.variables.push("t");
            let next = self.option(0);
            self.variables.pop();
            let none = format!("(false, unspecified::<{}>(), unspecified::<&[i32]>())", self.ty);
            text += self.pick(&["", "", "h += some as u64;", "let some = some & (kc.x != 3);"]);
            text += &format!("let (some, t, w) = if some {{ {next} }} else {{ {none} }};");
        }
        let used = format!("{} if w.len() > 0 {{ h ^= w[0] as u64; }}", self.mix("t"));
        match self.rng.bool() {
            true => format!("{text} if some {{ {used} }}"),
            false => format!("{text} if !some {{ h += 7; }} else {{ {used} }}"),
        }
    }

    /// A loop that ends when there is no next value. It may count its iterations first, or have another exit.
    fn drain(&mut self) -> String {
        let (ty, start) = (self.ty, self.value(1));
        let (some, none) = ("(true, a[i], i + 1)", "(false, unspecified::<i32>(), i)");
        let next = match self.rng.bool() {
            true => format!("if i < a.len() as {ty} {{ {some} }} else {{ {none} }}"),
            false => format!("if i >= a.len() as {ty} {{ {none} }} else {{ {some} }}"),
        };
        let [first, last] = [(); 2].map(|()| self.pick(&["", "", "", "h += 3;"]));
        let other_exit = self.pick(&["", "", "", "if t == 4 { break; }"]);
        let used = format!("h ^= t as u64; {other_exit} {}", self.mix("i"));
        let iteration = match self.rng.bool() {
            true => format!("if !some {{ {last} break; }} i = j; {used}"),
            false => format!("i = j; if some {{ {used} }} else {{ {last} break; }}"),
        };
        format!(
            "let mut i = {start}.max(0);
            loop {{ {first} let (some, t, j) = {next}; {iteration} }} h ^= i as u64;"
        )
    }

    fn statement(&mut self) -> String {
        self.ty = self.pick(&[Scalar::U64, Scalar::U64, Scalar::I64, Scalar::I32]);
        let (ty, first) = (self.ty, self.value(2));
        match self.rng.u8(..10) {
            0 => format!("let j = {first}; if {} {{ {} }}", self.condition(1), self.mix("j")),
            1 => format!(
                "let j = {first}; if j >= 0 && j < a.len() as {ty} {{ h ^= a[j{}] as u64; {} }}",
                self.slip(),
                self.mix("j")
            ),
            2 => format!(
                "let (j, mut at, mut turns) = ({first}, {}, 0);
                for i in (j{}{}){} {{ {} if {} {{ at = i; }} turns += 1; if turns > 5 {{ break; }} }}
                h ^= at as u64;",
                self.value(0),
                self.pick(&["..", "..="]),
                self.value(1),
                self.pick(&["", "", ".rev()", ".step_by(3)"]),
                self.mix("i"),
                self.condition(1)
            ),
            3 => format!(
                "let mut i = {first}.max(0);
                while i < a.len() as {ty} {{ h ^= a[i{}] as u64; {} i += {}.clamp(1, 9); }} h ^= i as u64;",
                self.slip(),
                self.mix("i"),
                self.value(1)
            ),
            4 | 5 => self.walk(),
            6 | 7 => self.drain(),
            _ => self.options(),
        }
    }

    /// It is one line, because work-items may fault in different places.
    fn kernel(&mut self) -> String {
        let statements: String = (0..4).map(|_| format!("{{ {} }}", self.statement())).collect();
        let body = format!(
            "let (a, b, mut h) = (xs.array_view(), ys.array_view(), 0u64);
            let d = if kc.x < b.len() {{ b[kc.x] }} else {{ 2 }}; {statements} out.set(kc.x, h);"
        );
        format!(
            "#[kernel] fn indices(kc: KernelContext, {PARAMS}) {{ {} }}",
            body.replace('\n', "")
        )
    }

    fn arguments(&mut self) -> Arguments {
        let inputs = ["xs", "ys"].map(|name| {
            let shape = vec![self.rng.u32(..ITEMS + 4)];
            Array::new(name.into(), &Type::buffer(1, Scalar::I32), shape, |ty| self.number(ty))
        });
        let out = Type::buffer_mut(1, Scalar::U64);
        let out = Array::new("out".into(), &out, vec![ITEMS], Constant::zero);
        let (arrays, range) = (inputs.into_iter().chain([out]).collect(), Some([ITEMS, 1, 1]));
        let scalars = [Scalar::U64, Scalar::I64].map(|ty| self.number(ty)).into();
        Arguments { range, scalars, arrays, ..Arguments::default() }
    }
}

/// Fails if `device`, or without one any dump, differs from the interpreter on the kernel of `seed`.
pub(crate) fn check(seed: u64, device: Option<&Device>) -> Result<(), String> {
    let mut generator = Generator::new(seed);
    let text = generator.kernel();
    let kernel = compiled(&text)?;
    let launches: Vec<_> = (0..LAUNCHES).map(|_| generator.arguments()).collect();
    let reference = Executable::reference(kernel.clone());
    let compare = |executable: Executable| {
        launches.iter().try_for_each(|arguments| {
            let (wanted, found) = (launch(&reference, arguments)?, launch(&executable, arguments)?);
            agree(&wanted, &found, device.is_some())
                .map_err(|problem| format!("{problem}, with {:?}", arguments.scalars))
        })
    };
    let outcome = match device {
        Some(device) => compare(device.load(kernel)),
        None => check_dumps(kernel.source(), |dump| compare(Executable::reference(dump))),
    };
    outcome.map_err(|problem| format!("seed {seed}: {problem}\n{text}"))
}

/// Whether each of these takes place in the kernel of `seed`: jump threading of branches and of the exits
/// of loops, narrowing, a proof by symbolic bounds, and narrowing at launch.
pub(crate) fn rewritten(seed: u64) -> Result<[bool; 5], String> {
    let kernel = compiled(&Generator::new(seed).kernel())?;
    let stages = kernel.stages();
    let lessens = |name, count: fn(&Function) -> usize| {
        stages.array_windows().any(|[before, after]| {
            after.pass.name == name
                && count(&after.kernel.function) < count(&before.kernel.function)
        })
    };
    let general = &kernel.kernel().function;
    let (scalars, shapes) = (&[5u64.into(), 5i64.into()], &[&[ITEMS][..]; 3]);
    let facts = LaunchFacts { range: [ITEMS, 1, 1], group: None, scalars, shapes };
    let launched = limits::with_deep_stack(|| {
        let unproved = UnprovedChecks::of(general, Some(facts));
        kernel.for_launch(&unproved, None, History::Dropped).map_err(|error| error.to_string())
    })?;
    Ok([
        lessens("thread", optional_values),
        lessens("thread", flagged_loops),
        lessens("words", long_comparisons),
        lessens("bounds", range_checks),
        long_comparisons(launched.function()) < long_comparisons(general),
    ])
}

/// How often a branch yields an unspecified value for a result that is used.
fn optional_values(function: &Function) -> usize {
    let used: HashSet<_> = function.uses().collect();
    let is_blank = |&value: &_| {
        matches!(function.producer(value), Some(InstData { op: Op::Unspecified(_), .. }))
    };
    let of_branch = |inst: &InstData| {
        let yields = inst
            .op
            .regions()
            .into_iter()
            .flat_map(|arm| function[arm].yields.iter().zip(&inst.results));
        yields.filter(|(value, result)| is_blank(value) && used.contains(result)).count()
    };
    function.insts().filter(|inst| inst.as_branch().is_some()).map(of_branch).sum()
}

fn flagged_loops(function: &Function) -> usize {
    let loops = function.insts().filter_map(|inst| function.as_while(inst));
    loops.filter(|it| it.carried.params.contains(&it.stop)).count()
}

fn long_comparisons(function: &Function) -> usize {
    let comparisons = function.insts().filter(|inst| matches!(inst.op, Op::Compare(_)));
    comparisons.filter(|inst| function.scalar(inst.operands[0]).size() == 8).count()
}

fn range_checks(function: &Function) -> usize {
    function.insts().filter(|inst| matches!(inst.op, Op::Check(Check::Range(_)))).count()
}
