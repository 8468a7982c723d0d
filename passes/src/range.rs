//! Finds the range of a kernel of `#[parallel]` loops.
//!
//! The bounds of the loops are ordinary code, so they become a small kernel of their own, which
//! the host interprets before each launch.

use trilby_ir::{
    Access, BinaryOp, Cursor, Diagnostic, InstData, Kernel, Lens, Op, Scalar, Type, rewrite,
};

use crate::transform::prune;

/// A kernel of one work-item that counts the iterations of each `#[parallel]` loop.
#[derive(Debug)]
pub struct RangeKernel {
    /// It takes the data parameters of the original, then an `i32` for each of `lengths`. Its one
    /// buffer has three `u64`s; it stores the iterations of each loop there, innermost first, saturating.
    pub kernel: Kernel,
    /// The lengths that it needs: the position among the buffers, the lens and the axis of each.
    pub lengths: Vec<(usize, Lens, u8)>,
}

impl RangeKernel {
    /// The range kernel of `original`, which has been through every pass, if it has the loop form.
    pub(crate) fn of(original: &Kernel) -> Result<Option<RangeKernel>, Diagnostic> {
        if original.has_context() {
            return Ok(None);
        }
        let mut kernel = original.clone();
        let mut cursor = Cursor::new(&mut kernel.function);
        let (body, params) = (cursor.body(), cursor.params().to_vec());
        let (buffers, data): (Vec<_>, Vec<_>) =
            params.into_iter().partition(|&param| cursor.ty(param).is_reference());
        // A kernel with reduction variables has one work-item, and so no loop to count.
        let nest = original.parallel_nest();
        let before = nest.map_or(0, |_| cursor[body].insts.len() - 1);
        cursor[body].insts.truncate(before);
        cursor[body].params.clear();
        cursor.add_param(body, Type::Context);
        let out = cursor.add_param(body, Type::buffer_mut(1, Scalar::U64));
        cursor[body].params.extend(data);

        let ranges: Vec<_> = nest.into_iter().flat_map(InstData::ranges).collect();
        for (axis, range) in (0..).zip(ranges.into_iter().rev()) {
            let (any, last) = range.last_iteration(&mut cursor);
            let last = cursor.cast(last, Scalar::U64);
            let (iterations, none) =
                (cursor.binary_int(BinaryOp::SaturatingAdd, last, 1), cursor.constant(0u64));
            let (axis, iterations) = (cursor.constant(axis), cursor.select(any, iterations, none));
            cursor.store(Access::indexed(Lens::Elements, 1), out, &[axis], iterations);
        }
        prune::keep_only(&mut kernel.function, |_, inst| matches!(inst.op, Op::Store(_)));

        let (mut lengths, mut load) = (Vec::new(), None);
        rewrite(&mut kernel.function, |cursor, inst| {
            let buffer = buffers.iter().position(|buffer| cursor[inst].base() == Some(*buffer))?;
            let Op::Length(lens, axis) = cursor[inst].op else {
                load.get_or_insert((cursor[inst].span, cursor.origin_name(buffers[buffer])));
                return None;
            };
            lengths.push((buffer, lens, axis));
            Some([cursor.add_param(body, Type::I32)][..].into())
        });
        match load {
            None => Ok(Some(RangeKernel { kernel, lengths })),
            Some((span, name)) => {
                let message = format!(
                    "the bounds of a `#[parallel]` loop cannot depend on the contents of `{name}`"
                );
                Err(Diagnostic::new(span, message).with_help(
                    "the range is needed before the launch: pass the bound as an argument",
                ))
            }
        }
    }
}
