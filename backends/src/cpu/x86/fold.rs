//! Picks the best of the forms that an instruction has, once its place is known.
//!
//! ```text
//! vmovups b, [p]
//! vfmadd231ps c, a, b     ──►   vfmadd132ps a, c, [p]       if `c` lives on, and `a` does not
//! ```
//!
//! A form is better if it can read a load's memory itself, or overwrites a value that is not needed
//! again, which saves a copy.

use cranelift_entity::{EntitySet, SecondaryMap};
use iced_x86::{Mnemonic, Register};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::Encoder;
use super::inst::{Address, Class, Constraint, Draft, Name, Op, Operand, Step, View};
use super::select::FUSED;
use crate::cpu::graph::{Block, Flow, Freedom, Graph, Inst, Value};

pub(super) fn run(graph: &mut Graph<Op>, flow: &Flow, encoder: &mut Encoder) {
    let uses = graph.use_counts();
    let (uses_left, loads, folded) = (uses.clone(), FxHashMap::default(), EntitySet::new());
    let mut folder = Folder { graph, flow, encoder, uses, uses_left, loads, folded };
    for block in folder.graph.layout.clone() {
        folder.block(block);
    }
}

struct Folder<'a> {
    graph: &'a mut Graph<Op>,
    flow: &'a Flow,
    encoder: &'a mut Encoder,
    uses: SecondaryMap<Value, u32>,
    /// Those from here on.
    uses_left: SecondaryMap<Value, u32>,
    /// The loads of this block with one use, which could be done here just as well.
    loads: FxHashMap<Value, Inst>,
    folded: EntitySet<Inst>,
}

impl Folder<'_> {
    fn block(&mut self, block: Block) {
        self.loads.clear();
        for inst in self.graph[block].insts.clone() {
            self.graph[inst].args.iter().for_each(|&arg| self.uses_left[arg] -= 1);
            let data = &self.graph[inst];
            let has_choice = data.args.iter().any(|arg| self.loads.contains_key(arg))
                || data.op.constraints.iter().any(|it| matches!(it, Constraint::Tied(_)));
            if has_choice && data.op.steps.len() == 1 {
                self.choose(inst, block);
            }
            let (graph, data) = (&*self.graph, &self.graph[inst]);
            if let Freedom::Fixed(Some(region)) = data.op.freedom {
                self.loads.retain(|_, &mut load| graph.freedom(load) != Freedom::Load(region));
            }
            if data.op.as_load().is_some() && self.uses[data.results[0]] == 1 {
                self.loads.insert(data.results[0], inst);
            }
        }
        self.graph[block].insts.retain(|&inst| !self.folded.contains(inst));
    }

    fn choose(&mut self, inst: Inst, block: Block) {
        let scored = forms(self.graph.draft(inst)).into_iter().map(|form| {
            let memory = self.memory_operand(inst, &form);
            let saves_copy = tied(&form).is_some_and(|value| self.ends_in(block, value));
            (u8::from(memory.is_some()) + u8::from(saves_copy), form, memory)
        });
        // The first of equals wins.
        let (_, mut form, memory) =
            scored.rev().max_by_key(|it| it.0).expect("it has its own form");
        if let Some((position, address, value)) = memory {
            let load = self.loads.remove(&value).expect("it is a load");
            form.steps[0].operands[position] = Operand::Memory(address);
            if form.freedom == Freedom::Pure && self.graph.freedom(load) != Freedom::Constant {
                form.freedom = self.graph.freedom(load);
            }
            self.folded.insert(load);
        }
        (self.graph[inst].op, self.graph[inst].args) = form.finish();
    }

    /// Whether nothing needs `value` after this point of `block`, not even the next iteration.
    fn ends_in(&self, block: Block, value: Value) -> bool {
        let is_in_loop =
            |home| self.flow.header(block).is_none_or(|it| self.flow.dominates(it, home));
        self.uses_left[value] == 0 && self.graph.home(value).is_some_and(is_in_loop)
    }

    /// An operand of `form` that can be memory: its position, that memory, and the value that it was.
    fn memory_operand(
        &mut self,
        inst: Inst,
        form: &Draft,
    ) -> Option<(usize, Address<Name>, Value)> {
        let step = &form.steps[0];
        let is_memory = |operand: &Operand<Name>| matches!(operand, Operand::Memory(_));
        (!step.operands.iter().any(is_memory)).then_some(())?;
        step.operands.iter().enumerate().find_map(|(position, &operand)| {
            let Operand::Register(View { register: Name::Value(value), .. }) = operand else {
                return None;
            };
            let load = self.graph.draft(*self.loads.get(&value)?).as_load()?;
            // With memory in place of a register, an encoding reads the same low bytes.
            let sizes = self.encoder.memory_sizes(&self.with_any_registers(inst, step), position);
            let address = match (1..=load.bytes).contains(&sizes.plain) {
                true => Address { bytes: sizes.plain, is_broadcast: false, ..load },
                false => {
                    Some(load).filter(|load| load.is_broadcast && load.bytes == sizes.broadcast)?
                }
            };
            Some((position, address, value))
        })
    }

    fn with_any_registers(&self, inst: Inst, step: &Step<Name>) -> Step<Register> {
        step.map(&mut |name| {
            let value = match name {
                Name::Value(value) => value,
                Name::Result(number) => self.graph[inst].results[usize::from(number)],
            };
            match self.graph.ty(value) {
                Class::Vector(_) => Register::ZMM0,
                Class::Mask => Register::K1,
                Class::General | Class::Slot(_) => Register::RAX,
            }
        })
    }
}

fn tied(draft: &Draft) -> Option<Value> {
    match draft.constraints[..] {
        [Constraint::Tied(Name::Value(value))] => Some(value),
        _ => None,
    }
}

/// `draft`, and the other ways to write its one step.
fn forms(draft: Draft) -> SmallVec<[Draft; 2]> {
    let Step { mnemonic, ref operands, .. } = draft.steps[0];
    let source = |operand: &Operand<Name>| match *operand {
        Operand::Register(View { register: name @ Name::Value(_), .. }) => Some(name),
        _ => None,
    };
    let own: Option<SmallVec<[Name; 3]>> = operands.iter().skip(1).map(source).collect();
    // It takes the tied value if there are more sources than operands for them.
    let form = |mnemonic, sources: &[Name]| {
        let mut form = draft.clone();
        let (tie, rest) = sources.split_at(sources.len() + 1 - operands.len());
        form.steps[0].mnemonic = mnemonic;
        tie.iter().for_each(|&tie| form.constraints[0] = Constraint::Tied(tie));
        for (operand, &name) in form.steps[0].operands[1..].iter_mut().zip(rest) {
            if let Operand::Register(view) = operand {
                view.register = name;
            }
        }
        form
    };
    let fused = || FUSED.iter().flatten().find(|orders| orders[0] == mnemonic);
    match (tied(&draft).map(Name::Value), own.as_deref()) {
        (Some(c), Some(&[a, b])) if let Some(&[o231, o213, o132]) = fused() => [(a, b), (b, a)]
            .map(|(a, b)| form(o231, &[c, a, b]))
            .into_iter()
            .chain(
                [(a, b), (b, a)]
                    .into_iter()
                    .flat_map(|(a, b)| [form(o213, &[a, b, c]), form(o132, &[a, c, b])]),
            )
            .collect(),
        (Some(a), Some(&[b])) | (_, Some(&[a, b])) if commutes(mnemonic) => {
            smallvec![form(mnemonic, &[a, b]), form(mnemonic, &[b, a])]
        }
        _ => smallvec![draft],
    }
}

fn commutes(mnemonic: Mnemonic) -> bool {
    use Mnemonic::*;
    matches!(
        mnemonic,
        And | Or
            | Xor
            | Imul
            | Vaddps
            | Vaddpd
            | Vaddss
            | Vaddsd
            | Vmulps
            | Vmulpd
            | Vmulss
            | Vmulsd
            | Vpaddb
            | Vpaddw
            | Vpaddd
            | Vpaddq
            | Vpmullw
            | Vpmulld
            | Vpmullq
            | Vpmuludq
            | Vpand
            | Vpandd
            | Vpandq
            | Vpor
            | Vpord
            | Vporq
            | Vpxor
            | Vpxord
            | Vpxorq
    )
}
