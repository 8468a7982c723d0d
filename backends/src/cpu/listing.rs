//! Lists a plan's code as Cranelift's IR or as instructions, with the source of each line.
//!
//! `widen` gives each instruction its [`Provenance`] as Cranelift's source location.

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::{self, Block, DebugTag, Opcode, SourceLoc};
use cranelift_entity::SecondaryMap;
use trilby_ir::{Axis, Function, Span};

use super::machine::{Machine, failure};
use super::plan::Plan;
use crate::Error;
use crate::listing::{Line, LineKind, Listing, Provenance};

/// What a listing shows.
#[derive(Clone, Copy)]
pub(super) enum Form {
    Clif,
    Assembly,
}

/// Each loop version from number `first` on, under a heading. It needs a deep stack.
pub(super) fn of(
    machine: &Machine,
    plan: &Plan,
    first: usize,
    form: Form,
) -> Result<Listing, Error> {
    let mut lines = Vec::new();
    for version in &plan.versions[first..] {
        let guards = if version.is_guarded { ", clear of borders" } else { "" };
        let along = Some(plan.along).filter(|&axis| axis != Axis::X);
        let along = along.map(|axis| format!(" along {axis}")).unwrap_or_default();
        let heading = format!("gangs of {}x{}{along}{guards}", version.lanes, version.rows);
        lines.push(Line::new(LineKind::Heading, &heading));

        let mut context = machine.optimise(plan, version)?.context;
        // This is the first half of `Context::compile`, after which the blocks are final.
        context.optimize(&*machine.isa, &mut ControlPlane::default()).map_err(failure)?;
        context.compute_loop_analysis();
        locate_the_rest(&mut context.func);
        let source = version.core.function();
        lines.extend(match form {
            Form::Clif => clif(&context, source),
            Form::Assembly => assembly(machine, &mut context, source)?,
        });
    }
    Ok(Listing { lines })
}

/// The constants and reloads that `order` has made belong to the instruction that follows them.
fn locate_the_rest(function: &mut ir::Function) {
    for block in function.layout.blocks().collect::<Vec<_>>() {
        let mut next = SourceLoc::new(Provenance::default().0);
        for inst in function.layout.block_insts(block).rev().collect::<Vec<_>>() {
            next = Some(function.srcloc(inst)).filter(|own| !own.is_default()).unwrap_or(next);
            function.set_srcloc(inst, next);
        }
    }
}

/// What the lines of a block have in common.
#[derive(Clone, Copy, Default)]
struct Traits {
    loop_depth: u32,
    is_fault_path: bool,
    /// The source of its branch.
    end: Span,
    /// The source of the loop that it heads.
    heads: Option<Span>,
}

impl Traits {
    fn of(context: &Context, block: Block, source: &Function) -> Traits {
        let Context { func, cfg, loop_analysis: loops, .. } = context;
        let provenance = |inst| Provenance(func.srcloc(inst).bits());
        let end = func.layout.last_inst(block).map(provenance).unwrap_or_default();
        let latch = |own| cfg.pred_iter(block).find(|from| loops.is_in_loop(from.block, own));
        Traits {
            loop_depth: loops.loop_level(block).level() as u32,
            is_fault_path: end.is_fault_path(),
            end: end.span(source),
            heads: (loops.is_loop_header(block).and_then(latch))
                .map(|latch| provenance(latch.inst).span(source)),
        }
    }

    fn label(self, text: &str) -> Line {
        match self.heads {
            Some(span) => self.line(LineKind::LoopHeader, text, span),
            None => self.line(LineKind::Label, text, Span::NONE),
        }
    }

    fn line(self, kind: LineKind, text: &str, span: Span) -> Line {
        let Traits { loop_depth, is_fault_path, .. } = self;
        Line { span, loop_depth, is_fault_path, ..Line::new(kind, text) }
    }
}

/// The number in a line that starts `block12`.
fn block_number(line: &str) -> Option<u32> {
    line.strip_prefix("block")?.split(|symbol: char| !symbol.is_ascii_digit()).next()?.parse().ok()
}

fn clif(context: &Context, source: &Function) -> Vec<Line> {
    let mut block = Traits::default();
    let line = |text: &str| {
        // An instruction is printed after its location, as in `@002a    v3 = iadd v1, v2`.
        let located = text.strip_prefix('@').and_then(|text| {
            let (location, text) = text.split_once(' ')?;
            Some((Provenance(u32::from_str_radix(location, 16).ok()?), text))
        });
        match (located, block_number(text)) {
            (Some((own, text)), _) => block.line(LineKind::Instruction, text, own.span(source)),
            (_, Some(number)) => {
                block = Traits::of(context, Block::from_u32(number), source);
                block.label(text)
            }
            _ if text.contains(" -> v") => block.line(LineKind::Instruction, text, Span::NONE),
            _ => Line::new(LineKind::Declaration, text),
        }
    };
    let text = context.func.display().to_string();
    text.lines().map(str::trim).filter(|text| !text.is_empty()).map(line).collect()
}

/// Cranelift prints no locations among its instructions, but it prints their debug tags, which
/// change no code. Its verifier wants those on calls alone, so this goes straight to the target.
fn assembly(
    machine: &Machine,
    context: &mut Context,
    source: &Function,
) -> Result<Vec<Line>, Error> {
    let function = &mut context.func;
    for block in function.layout.blocks().collect::<Vec<_>>() {
        for inst in function.layout.block_insts(block).collect::<Vec<_>>() {
            let tag = DebugTag::User(function.srcloc(inst).bits());
            function.debug_tags.set(inst, [tag]);
        }
    }
    let (scratch, plane) = (&mut Default::default(), &mut ControlPlane::default());
    let compiled = machine.isa.compile_function(function, &context.domtree, scratch, true, plane);
    let text = compiled.map_err(failure)?.vcode.unwrap_or_default();

    let blocks = machine_blocks(context, source);
    let (mut lines, mut block) =
        (Vec::<Line>::new(), Traits { end: source.span, ..Traits::default() });
    // The lines from here on have no tag yet. A move that the register allocator has added
    // belongs to the next instruction, and the branch has no tag, so that is what is left.
    let mut untagged = 0;
    for text in text.lines().map(str::trim) {
        if let Some(tag) = text.strip_prefix("; ^-- debug") {
            let number = tag.trim_matches(|symbol: char| !symbol.is_ascii_digit()).parse();
            let span = Provenance(number.map_err(failure)?).span(source);
            lines[untagged..].iter_mut().for_each(|line| line.span = span);
            untagged = lines.len();
        } else if let Some(number) = block_number(text) {
            block = blocks.get(number as usize).copied().unwrap_or_default();
            lines.push(block.label(text));
            untagged = lines.len();
        } else {
            lines.push(block.line(LineKind::Instruction, text, block.end));
        }
    }
    Ok(lines)
}

/// The blocks as the assembly numbers them: in reverse postorder, with one more on each critical
/// edge, after the block that the edge leaves.
fn machine_blocks(context: &Context, source: &Function) -> Vec<Traits> {
    let Context { func, domtree, .. } = context;
    let branch = |block| &func.dfg.insts[func.layout.last_inst(block).expect("a block has an end")];
    let successors = |block| {
        let calls =
            branch(block).branch_destination(&func.dfg.jump_tables, &func.dfg.exception_tables);
        calls.iter().map(|call| call.block(&func.dfg.value_lists))
    };
    let mut entries = SecondaryMap::<Block, u32>::new();
    func.layout.blocks().flat_map(successors).for_each(|to| entries[to] += 1);

    let mut blocks = Vec::new();
    for &block in domtree.cfg_rpo() {
        let from = Traits::of(context, block, source);
        blocks.push(from);
        let forks = branch(block).opcode() != Opcode::Jump;
        for to in successors(block).filter(|&to| forks && entries[to] > 1) {
            let to = Traits::of(context, to, source);
            let loop_depth = from.loop_depth.min(to.loop_depth);
            let is_fault_path = from.is_fault_path || to.is_fault_path;
            blocks.push(Traits { loop_depth, is_fault_path, heads: None, ..from });
        }
    }
    blocks
}
