//! Rewrites an element-wise kernel to run on a chunk of its arrays.
//!
//! A buffer can be *split* along an axis of the range if the footprint keeps each work-item to
//! the element, row or plane at its own position. The rewritten kernel takes chunks of those buffers.
//! It is told where the chunk starts and how large the whole is, so its ids, its lengths and the
//! checks on them keep their values. Only the accesses themselves subtract the start.

use trilby_ir::{
    Axis, BinaryOp, Builtin, Count, Cursor, Function, Inst, Kernel, Lens, LoopRange, Op, Scalar,
    Type, Value, Values, rewrite,
};
use trilby_passes::Compiled;

/// A kernel for chunks.
pub(super) struct Chunked {
    /// It takes the original's arguments, then an `i32` for each of `extras`.
    pub(super) kernel: Kernel,
    /// The axis of the range that chunks divide: 0 is x.
    pub(super) axis: usize,
    /// Whether each buffer is taken in chunks. The others are only read, and are taken whole.
    pub(super) split: Vec<bool>,
    pub(super) extras: Vec<Extra>,
}

/// What a kernel for chunks is told.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extra {
    /// The chunk's first position on the axis.
    Start,
    /// The position after its last.
    End,
    /// The whole range on the axis.
    Range,
    /// The outermost length of this whole buffer, through a lens.
    Length(usize, Lens),
}

/// The kernel for chunks that splits every buffer that is written or `too_large`; or why there is none.
pub(super) fn chunked(compiled: &Compiled, too_large: &[bool]) -> Result<Chunked, String> {
    let (kernel, usage) = (compiled.kernel(), compiled.usage());
    if usage.sees_groups {
        return Err("it depends on its work-groups".into());
    }
    let function = &kernel.function;
    let buffers = function.params().iter().filter(|&&param| function.is_origin(param));
    let buffers: Vec<Value> = buffers.copied().collect();
    let footprint = compiled.footprint();
    let along = |axis: usize| -> Vec<bool> {
        let buffers = footprint.buffers.iter();
        buffers.map(|buffer| footprint.has_positions[axis] && buffer.keeps_to_own(axis)).collect()
    };
    let obstacles = |split: &[bool]| -> Vec<usize> {
        (0..split.len())
            .filter(|&n| !split[n] && (too_large[n] || usage.buffers[n].writes))
            .collect()
    };
    let candidates = (0..Axis::ALL.len()).map(|axis| (axis, along(axis)));
    let (axis, split) =
        candidates.min_by_key(|(_, split)| obstacles(split).len()).expect("there are axes");
    if let Some(&obstacle) = obstacles(&split).first() {
        let name = &usage.buffers[obstacle].name;
        return Err(format!("a work-item may touch more of `{name}` than its own element or row"));
    }
    let mut rewriter = Rewriter { axis, buffers: &buffers, split: &split, extras: Vec::new() };
    let mut kernel = kernel.clone();
    rewrite(&mut kernel.function, |cursor, inst| rewriter.visit(cursor, inst));
    let extras = rewriter.extras.into_iter().map(|(extra, _)| extra).collect();
    Ok(Chunked { kernel, axis, split, extras })
}

struct Rewriter<'a> {
    axis: usize,
    buffers: &'a [Value],
    split: &'a [bool],
    extras: Vec<(Extra, Value)>,
}

impl Rewriter<'_> {
    fn visit(&mut self, cursor: &mut Cursor, inst: Inst) -> Option<Values> {
        let data = cursor[inst].clone();
        let buffer = self.buffers.iter().position(|&buffer| Some(buffer) == data.base());
        let replacement = match (data.op.clone(), buffer.filter(|&buffer| self.split[buffer])) {
            (op @ Op::Context(Builtin::Item, along), _) if along == Axis::ALL[self.axis] => {
                let (local, start) = (cursor.value(op, &[]), self.extra(cursor, Extra::Start));
                cursor.binary(BinaryOp::Add, local, start)
            }
            (Op::Context(Builtin::Range, along), _) if along == Axis::ALL[self.axis] => {
                self.extra(cursor, Extra::Range)
            }
            (Op::Length(lens, 0), Some(buffer)) => self.extra(cursor, Extra::Length(buffer, lens)),
            (Op::Load(_) | Op::Store(_) | Op::Atomic(..), Some(_)) => {
                let (index, start) = (
                    cursor.cast(data.as_access()?.indices[0], Scalar::I32),
                    self.extra(cursor, Extra::Start),
                );
                cursor[inst].indices_mut()[0] = cursor.binary(BinaryOp::Sub, index, start);
                return None;
            }
            (Op::Parallel { counts, .. }, _) => {
                let number = counts.len() - 1 - self.axis;
                let range = data.ranges().nth(number)?;
                let [start, end] = [Extra::Start, Extra::End].map(|extra| {
                    let bound = self.extra(cursor, extra);
                    cursor.cast(bound, cursor.scalar(range.start))
                });
                cursor[inst]
                    .set_range(number, LoopRange { count: Count::default(), start, end, ..range });
                return None;
            }
            _ => return None,
        };
        Some([replacement].into_iter().collect())
    }

    /// The parameter that tells `extra`.
    fn extra(&mut self, function: &mut Function, extra: Extra) -> Value {
        if let Some(&(_, param)) = self.extras.iter().find(|(known, _)| *known == extra) {
            return param;
        }
        // A kernel's parameters need distinct names.
        let taken: Vec<_> =
            function.params().iter().map(|&param| function.origin_name(param)).collect();
        let name =
            (0..).map(|number| format!("batch_{number}").into()).find(|name| !taken.contains(name));
        let param = function.add_param(function.body(), Type::I32);
        function.suggest_name(param, name);
        self.extras.push((extra, param));
        param
    }
}
