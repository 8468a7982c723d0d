//! Lists a function as Cranelift's IR, or as the instructions that Cranelift makes of that.
//!
//! Each instruction has its [`Provenance`] as Cranelift's source location.

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::DebugTag;

use super::{Cranelift, failure};
use crate::Error;
use crate::cpu::graph::Block;
use crate::cpu::lister::Lister;
use crate::listing::Provenance;

/// The number in a line that starts `block12`.
fn block_number(line: &str) -> Option<u32> {
    line.strip_prefix("block")?.split(|symbol: char| !symbol.is_ascii_digit()).next()?.parse().ok()
}

pub(in crate::cpu) fn list_clif(context: &Context, lister: &mut Lister) {
    let text = context.func.display().to_string();
    for text in text.lines().map(str::trim).filter(|text| !text.is_empty()) {
        // An instruction is printed after its location, as in `@002a    v3 = iadd v1, v2`.
        let located = text.strip_prefix('@').and_then(|text| {
            let (location, text) = text.split_once(' ')?;
            Some((Provenance(u32::from_str_radix(location, 16).ok()?), text))
        });
        match (located, block_number(text)) {
            (Some((own, text)), _) => lister.instruction(text, own),
            (_, Some(number)) => lister.label(Block::from_u32(number), text),
            _ => lister.declaration(text),
        }
    }
}

/// Cranelift prints no locations among its instructions, but it prints their debug tags, which
/// change no code. Its verifier wants those on calls alone, so this goes straight to the target.
pub(in crate::cpu) fn list_assembly(
    cranelift: &Cranelift,
    context: &mut Context,
    lister: &mut Lister,
) -> Result<(), Error> {
    let (isa, plane) = (&*cranelift.isa, &mut ControlPlane::default());
    // This is the first half of `Context::compile`.
    context.optimize(isa, plane).map_err(failure)?;
    let function = &mut context.func;
    for block in function.layout.blocks().collect::<Vec<_>>() {
        for inst in function.layout.block_insts(block).collect::<Vec<_>>() {
            let tag = DebugTag::User(function.srcloc(inst).bits());
            function.debug_tags.set(inst, [tag]);
        }
    }
    let compiled =
        isa.compile_function(function, &context.domtree, &mut Default::default(), true, plane);
    let text = compiled.map_err(failure)?.vcode.unwrap_or_default();

    // The assembly numbers the blocks in reverse postorder.
    let blocks: Vec<_> = context.domtree.cfg_rpo().map(|it| Block::from_u32(it.as_u32())).collect();
    // A tag follows the lines that it is for. A move that the register allocator has added belongs
    // to the next instruction, and the branch has no tag, so that is what is left.
    let mut untagged = Vec::new();
    for text in text.lines().map(str::trim) {
        if let Some(tag) = text.strip_prefix("; ^-- debug") {
            let number = tag.trim_matches(|symbol: char| !symbol.is_ascii_digit()).parse();
            let provenance = Provenance(number.map_err(failure)?);
            untagged.drain(..).for_each(|text| lister.instruction(text, provenance));
        } else if let Some(number) = block_number(text) {
            untagged.drain(..).for_each(|text| lister.instruction(text, lister.end()));
            lister.label(blocks[number as usize], text);
        } else {
            untagged.push(text);
        }
    }
    untagged.into_iter().for_each(|text| lister.instruction(text, lister.end()));
    Ok(())
}
