//! Makes shuffles of shared memory and barriers.
//!
//! A barrier needs the whole group, but a shuffle may stand where only some subgroups go. There the
//! whole group goes through the branch or the loop, and a flag says which work-items are *active*:
//!
//! ```text
//! if c {                        let x = if c { f() } else { 0 };
//!     let x = f();       ──►    let y = shuffle(x);
//!     g(shuffle(x));            if c { g(y); }
//! }
//! ```
//!
//! Such a loop repeats for as long as any subgroup is active in it.

use cranelift_entity::EntitySet;
use trilby_ir::subgroup::LANES;
use trilby_ir::{
    Access, BinaryOp, Branch, CompareOp, Constant, Control, Cursor, ForLoop, Function, Inst, Lens,
    Op, Region, Scalar, Substitution, Type, UnaryOp, Value, Values,
};

use crate::analysis::uniformity::{Scope, UniformityInfo};

/// The only exchanges in `function` are shuffles and broadcasts of words, and a group has `items` work-items.
pub(super) fn lower(function: &mut Function, items: u32) {
    let (mut holders, body) = (EntitySet::new(), function.body());
    if !find_holders(function, body, &mut holders) {
        return;
    }
    let uniformity = UniformityInfo::of(function, Scope::Group);
    let mut cursor = Cursor::new(function);
    let insts = cursor.take_insts();
    let words = cursor.value(Op::Shared(Type::array(Scalar::U32, items)), &[]);
    cursor.suggest_name(words, Some("exchanged".into()));
    let replaced = Substitution::default();
    Lowering { holders, uniformity, replaced, words, items }.together(&mut cursor, insts);
}

/// Notes each shuffle, and each branch and loop round one. Says whether `region` has any.
fn find_holders(function: &Function, region: Region, holders: &mut EntitySet<Inst>) -> bool {
    let mut any = false;
    for &inst in &function[region].insts {
        let op = &function[inst].op;
        let inner =
            op.regions().into_iter().filter(|&inner| find_holders(function, inner, holders));
        if inner.count() > 0 || matches!(op, Op::Exchange(_)) {
            holders.insert(inst);
            any = true;
        }
    }
    any
}

struct Lowering {
    holders: EntitySet<Inst>,
    uniformity: UniformityInfo,
    replaced: Substitution,
    /// A shared word for each work-item.
    words: Value,
    items: u32,
}

impl Lowering {
    /// Appends `insts`, which no work-item can leave out if they hold a shuffle.
    fn together(&mut self, cursor: &mut Cursor, insts: Vec<Inst>) {
        for inst in insts {
            let is_shuffle = matches!(cursor[inst].op, Op::Exchange(_));
            if is_shuffle || (self.holders.contains(inst) && self.uniformity.diverges(inst)) {
                let all = cursor.constant(true);
                self.holder(cursor, inst, all);
            } else {
                self.keep(cursor, inst);
            }
        }
    }

    fn keep(&mut self, cursor: &mut Cursor, inst: Inst) {
        self.replaced.apply(&mut cursor[inst].operands);
        for region in cursor[inst].op.regions() {
            cursor.within(region, |cursor| {
                let insts = cursor.take_insts();
                self.together(cursor, insts);
            });
            self.replaced.apply(&mut cursor[region].yields);
        }
        cursor.keep(inst);
    }

    /// Appends what `region` holds, to take effect where `active` is true, and gives its yields.
    fn masked(&mut self, cursor: &mut Cursor, region: Region, active: Value) -> Values {
        let mut plain = Vec::new();
        for inst in std::mem::take(&mut cursor[region].insts) {
            if self.holders.contains(inst) {
                self.guarded(cursor, std::mem::take(&mut plain), active);
                self.holder(cursor, inst, active);
            } else {
                plain.push(inst);
            }
        }
        self.guarded(cursor, plain, active);
        cursor[region].yields.iter().map(|&value| self.replaced.get(value)).collect()
    }

    /// Puts `insts` in a branch, which gives all their results.
    fn guarded(&mut self, cursor: &mut Cursor, insts: Vec<Inst>, active: Value) {
        let defined: Values = insts.iter().flat_map(|&inst| cursor[inst].results.clone()).collect();
        let results = cursor.branch(active, |cursor, is_active| {
            if is_active {
                insts.iter().for_each(|&inst| self.keep(cursor, inst));
            }
            defined.iter().flat_map(|&value| parts(cursor, value, is_active)).collect()
        });
        let mut rest = &results[..];
        for value in defined {
            let ty = cursor.ty(value).clone();
            let parts = rest.split_off(..ty.member_count().max(1) as usize).expect("it has parts");
            let whole =
                if let [part] = parts { *part } else { cursor.value(Op::Construct(ty), parts) };
            self.replaced.replace(cursor, &[value], &[whole]);
        }
    }

    /// Appends a shuffle, or a branch or a loop round one, for the whole group to go through.
    fn holder(&mut self, cursor: &mut Cursor, inst: Inst, active: Value) {
        self.replaced.apply(&mut cursor[inst].operands);
        let data = cursor[inst].clone();
        cursor.span = data.span;
        let results = match cursor.as_control(&data) {
            Some(Control::If(Branch { condition, then, otherwise })) => {
                let taken = cursor.binary(BinaryOp::And, active, condition);
                let first = self.masked(cursor, then, taken);
                let not_taken = unless(cursor, active, condition);
                let second = self.masked(cursor, otherwise, not_taken);
                choose(cursor, condition, &first, &second)
            }
            Some(Control::For(counted)) => self.counted(cursor, &counted, active),
            Some(Control::While(tested)) => self.repeat(
                cursor,
                active,
                &tested.carried.entry,
                |this, cursor, carried, active| {
                    this.replaced.replace(cursor, &tested.carried.params, carried);
                    this.masked(cursor, tested.header, active);
                    this.replaced.get(tested.stop)
                },
                |this, cursor, _, active| (this.masked(cursor, tested.body, active), active),
            ),
            _ => {
                let [word, lane] = data.operands[..] else { unreachable!("it is a shuffle") };
                let first = self.publish(cursor, word);
                let source = cursor.binary(BinaryOp::Add, first, lane);
                // The lane of an inactive work-item is 0, so it is in bounds too.
                let word = self.read(cursor, source);
                cursor.emit(Op::Barrier, &[]);
                Values::from_elem(word, 1)
            }
        };
        self.replaced.replace(cursor, &data.results, &results);
    }

    fn counted(&mut self, cursor: &mut Cursor, counted: &ForLoop, active: Value) -> Values {
        let (entry, end) =
            ([&[counted.range.start], &counted.carried.entry[..]].concat(), counted.range.end);
        let results = self.repeat(
            cursor,
            active,
            &entry,
            |_, cursor, carried, _| cursor.compare(CompareOp::Ge, carried[0], end),
            |this, cursor, carried, active| {
                let (&counter, carried) = carried.split_first().expect("the counter is carried");
                this.replaced.replace(cursor, &[counted.counter], &[counter]);
                this.replaced.replace(cursor, &counted.carried.params, carried);
                this.masked(cursor, counted.body, active);
                let next = counted.carried.next.iter().map(|&value| this.replaced.get(value));
                let next = [cursor.binary_int(BinaryOp::Add, counter, 1)]
                    .into_iter()
                    .chain(next)
                    .collect();
                (next, unless(cursor, active, this.replaced.get(counted.stop)))
            },
        );
        results[1..].into()
    }

    /// A loop of the whole group. Its parts take the carried values and who is active: `stops` says
    /// who leaves, and `iteration` gives the next values and who is still active.
    fn repeat(
        &mut self,
        cursor: &mut Cursor,
        active: Value,
        entry: &[Value],
        stops: impl FnOnce(&mut Self, &mut Cursor, &[Value], Value) -> Value,
        iteration: impl FnOnce(&mut Self, &mut Cursor, &[Value], Value) -> (Values, Value),
    ) -> Values {
        let (entry, mut staying) = ([&[active], entry].concat(), active);
        let header = cursor.region(&cursor.types(&entry), |cursor, params| {
            let stop = stops(self, cursor, &params[1..], params[0]);
            staying = unless(cursor, params[0], stop);
            Values::from_elem(self.nobody(cursor, staying), 1)
        });
        let carried = Values::from(&cursor[header].params[1..]);
        let body = cursor.region(&[], |cursor, _| {
            let (next, still_active) = iteration(self, cursor, &carried, staying);
            [still_active].into_iter().chain(choose(cursor, staying, &next, &carried)).collect()
        });
        cursor.emit(Op::While { header, body }, &entry)[1..].into()
    }

    /// Whether `flag`, which is the same in each subgroup, is false in the whole group.
    fn nobody(&self, cursor: &mut Cursor, flag: Value) -> Value {
        let word = cursor.cast(flag, Scalar::U32);
        self.publish(cursor, word);
        let mut any = cursor.constant(0u32);
        for first in (0..self.items as i32).step_by(LANES as usize) {
            let first = cursor.constant(first);
            let word = self.read(cursor, first);
            any = cursor.binary(BinaryOp::Or, any, word);
        }
        cursor.emit(Op::Barrier, &[]);
        cursor.compare_int(CompareOp::Eq, any, 0)
    }

    /// Lets the group read `word`, until the next barrier. Gives where the subgroup's words start.
    fn publish(&self, cursor: &mut Cursor, word: Value) -> Value {
        let [subgroup, lane] = [Op::Subgroup, Op::Lane].map(|op| cursor.value(op, &[]));
        let first = cursor.binary_int(BinaryOp::Mul, subgroup, LANES.into());
        let own = cursor.binary(BinaryOp::Add, first, lane);
        cursor.store(Access::indexed(Lens::Elements, 1), self.words, &[own], word);
        cursor.emit(Op::Barrier, &[]);
        first
    }

    fn read(&self, cursor: &mut Cursor, index: Value) -> Value {
        cursor.load(Access::indexed(Lens::Elements, 1), self.words, &[index])
    }
}

/// `value` as what a branch of the core can give, or else zeros in its place.
fn parts(cursor: &mut Cursor, value: Value, is_real: bool) -> Values {
    match cursor.ty(value).clone() {
        Type::Vector(_, lanes) if is_real => {
            (0..lanes.into()).map(|lane| cursor.value(Op::Extract(lane), &[value])).collect()
        }
        _ if is_real => Values::from_elem(value, 1),
        ty @ Type::Fragment(lane) => {
            let zero = cursor.constant(Constant::zero(lane));
            Values::from_elem(cursor.value(Op::Splat(ty), &[zero]), 1)
        }
        ty => ty.leaves().into_iter().map(|(ty, _)| cursor.constant(Constant::zero(ty))).collect(),
    }
}

/// `active && !condition`.
fn unless(cursor: &mut Cursor, active: Value, condition: Value) -> Value {
    let opposite = cursor.unary(UnaryOp::Not, condition);
    cursor.binary(BinaryOp::And, active, opposite)
}

/// `first` if `condition`, else `second`.
fn choose(cursor: &mut Cursor, condition: Value, first: &[Value], second: &[Value]) -> Values {
    cursor.branch(condition, |_, holds| if holds { first } else { second }.into())
}
