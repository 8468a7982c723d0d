//! Chains of iterators, each of which is used several times and from both ends.

use fastrand::Rng;

use super::{INPUTS, INTEGERS, pick};

pub(super) const CONSTRUCTS: &str = "empty:: once( repeat( repeat_n( repeat_with( from_fn( \
    successors( Span( .windows( .chunks( .chunks_exact( .iter_mut( .into_iter( ..= .map( .copied( \
    .inspect( .enumerate( .zip( .chain( .rev( .take( .skip( .step_by( .filter( .filter_map( \
    .take_while( .skip_while( .map_while( .scan( .flatten( .flat_map( .cycle( .by_ref( .peekable( \
    .next( .next_back( .nth( .last( .count( .len( .for_each( .fold( .rfold( .reduce( .sum:: .any( \
    .all( .find( .rfind( .find_map( .position( .rposition( .max( .min( .max_by( .min_by( \
    .max_by_key( .min_by_key( break continue";

#[derive(Clone, Copy, PartialEq)]
enum Item {
    Number(&'static str),
    /// An `&i32`.
    Reference,
    /// An `&mut i32`.
    Place,
    Pair,
    Slice,
}

/// What both Rust and the manual allow of an iterator.
#[derive(Clone, Copy)]
struct Abilities {
    is_reversible: bool,
    knows_length: bool,
    /// After `None` it gives only `None`. What adaptors make of any other is not specified.
    is_fused: bool,
    is_clone: bool,
}

impl Abilities {
    const ALL: Abilities =
        Abilities { is_reversible: true, knows_length: true, is_fused: true, is_clone: true };
    const UNCOUNTED: Abilities = Abilities { knows_length: false, ..Self::ALL };
    const FORWARD: Abilities = Abilities { is_reversible: false, ..Self::UNCOUNTED };

    fn and(self, other: Abilities) -> Abilities {
        Abilities {
            is_reversible: self.is_reversible && other.is_reversible,
            knows_length: self.knows_length && other.knows_length,
            is_fused: self.is_fused && other.is_fused,
            is_clone: self.is_clone && other.is_clone,
        }
    }

    /// Those of an adaptor that must count to find its last item.
    fn counted(self) -> Abilities {
        Abilities { is_reversible: self.is_reversible && self.knows_length, ..self }
    }
}

#[derive(Clone)]
struct Chain {
    text: String,
    item: Item,
    can: Abilities,
}

struct Generator {
    rng: Rng,
    /// Whether `work` is still there to be borrowed.
    has_work: bool,
}

impl Generator {
    /// A `usize` of at least `least`, which may be a constant.
    fn count(&mut self, least: usize) -> String {
        match self.rng.u8(..8) {
            0..3 => self.rng.usize(least..least + 4).to_string(),
            3 => pick(&mut self.rng, &["20", "1usize << 31", "1usize << 40"]).into(),
            _ => format!("(a[{}] & 3) as usize + {least}", self.rng.usize(..INPUTS)),
        }
    }

    fn input(&mut self) -> String {
        format!("a[{}]", self.rng.usize(..INPUTS))
    }

    /// A condition on the item `x`.
    fn test(&mut self) -> String {
        match self.rng.u8(..4) {
            0 => format!("x.is_like({})", self.rng.u8(2..4)),
            1 => format!("x.key() & 7 != {}", self.input()),
            _ => format!("!x.is_like({})", self.rng.u8(3..8)),
        }
    }

    fn part(&mut self) -> String {
        let (from, to) = (self.input(), self.input());
        match self.rng.u8(..3) {
            0 => "[..]".into(),
            1 => format!("[..({to} + 1) as usize]"),
            _ => format!("[({from} & 3) as usize..({to} + 4) as usize]"),
        }
    }

    /// A short range, often at an end of its type.
    fn range(&mut self) -> Chain {
        let ty = pick(&mut self.rng, &INTEGERS);
        let (from, to) = (self.input(), self.input());
        let (start, end) = match self.rng.u8(..4) {
            0 => (format!("{ty}::MAX - ({from} + 1) as {ty}"), format!("{ty}::MAX")),
            1 => (format!("{ty}::MIN"), format!("{ty}::MIN + ({to} + 1) as {ty}")),
            _ => (format!("({from} & 3) as {ty}"), format!("({to} + 1) as {ty}")),
        };
        let dots = pick(&mut self.rng, &["..", "..="]);
        let knows_length = matches!((ty, dots), ("u8" | "i8" | "i16", _) | ("i32" | "u32", ".."));
        let mut text = format!("({start}{dots}{end})");
        let mut can = Abilities { knows_length, ..Abilities::ALL };
        if self.rng.u8(..3) == 0 {
            text += &format!(".step_by({})", self.count(1));
            can = can.counted();
        }
        Chain { text, item: Item::Number(ty), can }
    }

    fn source(&mut self) -> Chain {
        let (part, input, int) = (self.part(), self.input(), Item::Number("i32"));
        let few = format!("({} + 1) as usize", self.input());
        let (text, item, can) = match self.rng.u8(..24) {
            0..5 => return self.range(),
            5 | 6 if std::mem::take(&mut self.has_work) => {
                let can = Abilities { is_clone: false, ..Abilities::ALL };
                (format!("work{part}.iter_mut()"), Item::Place, can)
            }
            7..10 => {
                let method = pick(&mut self.rng, &["windows", "chunks", "chunks_exact"]);
                (format!("a{part}.{method}({})", self.count(1)), Item::Slice, Abilities::ALL)
            }
            10 => (format!("[{input}, 3, a[0], -2].into_iter()"), int, Abilities::ALL),
            11 => ("TABLE.iter()".into(), Item::Reference, Abilities::ALL),
            12 => (format!("Span({input} - 3, 5)"), int, Abilities::UNCOUNTED),
            13 => (format!("once({input})"), int, Abilities::ALL),
            14 if self.rng.bool() => ("empty::<i32>()".into(), int, Abilities::ALL),
            14 => (format!("({input} > 1).then_some(4).into_iter()"), int, Abilities::ALL),
            15 => (format!("repeat_n({input}, {few})"), int, Abilities::ALL),
            16 | 17 => {
                let endless = [
                    format!("repeat({input})"),
                    format!("({input}..)"),
                    format!("repeat_with(|| {input})"),
                ];
                (format!("{}.take({few})", pick(&mut self.rng, &endless)), int, Abilities::FORWARD)
            }
            18 => {
                let text = format!("successors(Some({input}), |&x| (x < 9).then(|| x + 2))");
                (text, int, Abilities::FORWARD)
            }
            19 => {
                let next = "move || { n -= (n > -2) as i32; (n > -2).then_some(n) }";
                (format!("{{ let mut n = {input}; from_fn({next}) }}"), int, Abilities::FORWARD)
            }
            _ => (format!("a{part}.iter()"), Item::Reference, Abilities::ALL),
        };
        Chain { text, item, can }
    }

    /// The call of an adaptor that `chain` can take, with the item and the abilities that it gives.
    fn adaptor(&mut self, chain: &Chain, depth: u8) -> Option<(String, Item, Abilities)> {
        let Chain { item, can, .. } = *chain;
        let (test, input, ty) = (self.test(), self.input(), pick(&mut self.rng, &INTEGERS));
        let (number, int) = (Item::Number(ty), Item::Number("i32"));
        let forward = can.and(Abilities::FORWARD);
        let unfused = Abilities { is_fused: false, ..forward };
        Some(match self.rng.u8(..28) {
            0 | 1 => {
                let call = format!("map(|x| mix({input}, x.key()) as {ty})");
                (call, number, can)
            }
            2 if item == Item::Pair => ("map(|(x, y)| x.key() ^ y.key())".into(), int, can),
            2 | 3 if item == Item::Reference => ("copied()".into(), int, can),
            4 => ("inspect(|x| _ = x.key())".into(), item, can),
            5 | 6 => ("enumerate()".into(), Item::Pair, can.counted()),
            7 | 8 if depth > 0 => {
                let other = self.chain(depth - 1);
                (format!("zip({})", other.text), Item::Pair, can.and(other.can).counted())
            }
            9 | 10 if depth > 0 => {
                let Chain { mut text, item: its, can: it_can } = self.chain(depth - 1);
                match item {
                    Item::Number(ty) if its != item => {
                        text += &format!(".map(|x| x.key() as {ty})")
                    }
                    Item::Number(_) | Item::Reference if its == item => {}
                    _ => return None,
                }
                (format!("chain({text})"), item, can.and(it_can).and(Abilities::UNCOUNTED))
            }
            11..14 if can.is_reversible => ("rev()".into(), item, can),
            14 | 15 => (format!("take({})", self.count(0)), item, can.counted()),
            16 => (format!("skip({})", self.count(0)), item, can.counted()),
            17 => (format!("step_by({})", self.count(1)), item, can.counted()),
            18 => (format!("filter(|x| {test})"), item, can.and(Abilities::UNCOUNTED)),
            19 => {
                let call = format!("filter_map(|x| ({test}).then(|| x.key() as {ty}))");
                (call, number, can.and(Abilities::UNCOUNTED))
            }
            20 => (format!("take_while(|x| {test})"), item, forward),
            21 => (format!("skip_while(|x| {test})"), item, forward),
            22 => (format!("map_while(|x| ({test}).then_some(x))"), item, unfused),
            23 => {
                let step = format!("*all = mix(*all, x.key()); ({test}).then_some(*all)");
                (format!("scan({input}, |all, x| {{ {step} }})"), int, unfused)
            }
            24 if item == Item::Slice => ("flatten()".into(), Item::Reference, forward),
            24 | 25 => {
                let parts = [
                    "0..x.key() & 3",
                    "[x.key(), 1]",
                    "x.is_like(2).then_some(x.key())",
                    "a[..(x.key() & 3) as usize].iter().rev().copied()",
                ];
                (format!("flat_map(|x| {})", pick(&mut self.rng, &parts)), int, forward)
            }
            26 if can.is_clone && can.is_fused => ("cycle().take(11)".into(), item, forward),
            27 => {
                let can = Abilities { is_clone: false, ..can };
                ("peekable()".into(), item, can)
            }
            _ => return None,
        })
    }

    fn adapted(&mut self, mut chain: Chain, count: u8, depth: u8) -> Chain {
        for _ in 0..count {
            let found = std::iter::repeat_with(|| self.adaptor(&chain, depth)).flatten().next();
            let (call, item, can) = found.expect("the attempts have no end");
            chain = Chain { text: format!("{}.{call}", chain.text), item, can };
        }
        chain
    }

    fn chain(&mut self, depth: u8) -> Chain {
        let (source, count) = (self.source(), self.rng.u8(..=1 + 2 * depth));
        self.adapted(source, count, depth)
    }

    /// A statement that takes some items of `chain`, and leaves the rest.
    fn sample(&mut self, chain: &Chain) -> Option<String> {
        let (it, can, test) = (&chain.text, chain.can, self.test());
        let call = match self.rng.u8(..16) {
            0 => "next()".into(),
            1 | 2 if can.is_reversible => "next_back()".into(),
            3 | 4 => format!("nth({})", self.count(0)),
            5 => format!("find(|x| !({test}))"),
            6 if can.is_reversible => format!("rfind(|x| {test})"),
            7 => format!("find_map(|x| ({test}).then(|| x.key()))"),
            8 => format!("{}(|x| {test})", pick(&mut self.rng, &["any", "all"])),
            9 => format!("position(|x| !({test}))"),
            10 if can.is_reversible && can.knows_length => format!("rposition(|x| {test})"),
            11 if can.knows_length => "len()".into(),
            12 => {
                let body = format!("h = mix(h, x.key()); if !({test}) {{ break; }}");
                return Some(format!("for x in &mut {it} {{ {body} }}"));
            }
            13..15 => {
                let can = Abilities { is_clone: false, ..can };
                let rest = Chain { text: format!("{it}.by_ref()"), item: chain.item, can };
                // What `zip` leaves is not specified, but Rust cuts it short only if it knows both lengths.
                let call = ["take(2)", "take_while(|x| !x.is_like(3))", "zip(Span(0, 2))"];
                let call = pick(&mut self.rng, &call);
                let rev = if can.is_reversible && self.rng.bool() { ".rev()" } else { "" };
                let step = "|all, x| mix(all, x.key())";
                return Some(format!("h = {}{rev}.{call}.fold(h, {step});", rest.text));
            }
            _ => return None,
        };
        Some(format!("h = mix(h, {it}.{call}.key());"))
    }

    /// A statement that takes all items of `chain`.
    fn consume(&mut self, chain: &Chain) -> Option<String> {
        let (it, test) = (&chain.text, self.test());
        let extreme = pick(&mut self.rng, &["max", "min"]);
        let call = match (self.rng.u8(..14), chain.item) {
            (0..8, Item::Place) => {
                return Some(format!("for x in {it} {{ h = mix(h, *x); *x = h; }}"));
            }
            (0, _) => "last()".into(),
            (1, _) => "count()".into(),
            (2, _) => "fold(0, |all, x| mix(all, x.key()))".into(),
            (3, _) if chain.can.is_reversible => "rfold(0, |all, x| mix(all, x.key()))".into(),
            (4, _) => "reduce(|x, y| if mix(x.key(), y.key()) & 1 == 0 { x } else { y })".into(),
            (5 | 6, Item::Number(ty)) => {
                format!("{}::<{ty}>()", pick(&mut self.rng, &["sum", "sum", "product"]))
            }
            (5, Item::Reference) => "sum::<i32>()".into(),
            (7, _) => format!("{extreme}()"),
            (8, _) => format!("{extreme}_by(|x, y| (x.key() & 3).cmp(&(y.key() & 3)))"),
            (9, _) => format!("{extreme}_by_key(|x| x.key() & 3)"),
            (10, _) => return Some(format!("{it}.for_each(|x| h = mix(h, x.key()));")),
            (11, _) => {
                let body = format!("if {test} {{ h ^= 1; continue; }} h = mix(h, x.key());");
                return Some(format!("for x in {it} {{ {body} }}"));
            }
            (12, _) => {
                return Some(format!("while let Some(x) = {it}.next() {{ h = mix(h, x.key()); }}"));
            }
            (13, _) => {
                let ahead = format!("mix(h, it.peek().key() ^ it.next_if(|x| {test}).key())");
                let body = format!("h = mix({ahead}, x.key());");
                let each = format!("while let Some(x) = it.next() {{ {body} }}");
                return chain.can.is_fused.then(|| format!("let mut it = {it}.peekable(); {each}"));
            }
            _ => return None,
        };
        Some(format!("h = mix(h, {it}.{call}.key());"))
    }

    fn block(&mut self) -> String {
        self.has_work = true;
        let chain = self.chain(1);
        let mut lines = vec![format!("let mut it = {};", chain.text)];
        let mut chain = Chain { text: "it".into(), ..chain };
        if chain.can.is_fused {
            let count = self.rng.usize(..4);
            lines.extend(std::iter::repeat_with(|| self.sample(&chain)).flatten().take(count));
        }
        if self.rng.u8(..3) == 0 {
            chain = self.adapted(chain, 1, 0);
            lines
                .push(format!("let mut it = {};", std::mem::replace(&mut chain.text, "it".into())));
        }
        lines.extend(std::iter::repeat_with(|| self.consume(&chain)).flatten().take(1));
        format!("    {{\n        {}\n    }}\n", lines.join("\n        "))
    }
}

pub(super) fn program(rng: Rng) -> String {
    let mut generator = Generator { rng, has_work: true };
    let blocks = generator.block() + &generator.block();
    format!(
        "use std::iter::*;
static TABLE: [i32; 5] = [3, 1, 4, 1, 5];
pub fn run(a: &[i32], work: &mut [i32]) -> i32 {{
    let mut h = 0;\n{blocks}    mix(h, work.key())\n}}"
    )
}
