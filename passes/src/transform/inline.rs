//! Inlining: replaces each call by a copy of the helper's body, so that no later pass sees a call.
//!
//! ```text
//! fn square(x: f32) -> f32 { x * x }
//! let y = square(a) + square(b);        ──►   let y = a * a + b * b;
//! ```

use rustc_hash::FxHashMap;
use trilby_ir::{Callee, Cursor, Diagnostic, Function, Kernel, Op, Region, Span, limits};

pub(crate) fn run(kernel: &mut Kernel) -> Result<(), Diagnostic> {
    let Kernel { function: caller, calls, .. } = kernel;
    // Helpers that each call the last twice grow exponentially, so measure before copying.
    Measurer::default().region(caller, caller.body(), 0)?;

    let mut flat = Function::new(&caller.name);
    flat.span = caller.span;
    let mut cursor = Cursor::new(&mut flat);
    for &param in caller.params() {
        let body = cursor.body();
        let copy = cursor.add_param(body, caller.ty(param).clone());
        cursor.suggest_name(copy, caller.name(param).cloned());
    }
    let params = cursor.params().to_vec();
    cursor.inline(caller, &params, calls);
    *caller = flat;
    Ok(())
}

/// What a region comes to once it is inlined.
#[derive(Clone, Copy, Default)]
struct Size {
    operations: usize,
    nesting: usize,
    calls: usize,
}

#[derive(Default)]
struct Measurer {
    helpers: FxHashMap<Callee, Size>,
}

impl Measurer {
    fn region(
        &mut self,
        function: &Function,
        region: Region,
        calls: usize,
    ) -> Result<Size, Diagnostic> {
        let mut size = Size::default();
        for inst in function[region].insts.iter().map(|&inst| &function[inst]) {
            size.operations += 1;
            for inner in inst.op.regions() {
                let inner = self.region(function, inner, calls)?;
                size.include(Size { nesting: inner.nesting + 1, ..inner });
            }
            if let Op::Call(callee) = &inst.op {
                let helper = self.helper(callee, calls + 1, inst.span)?;
                size.include(Size { calls: helper.calls + 1, ..helper });
            }
            size.check(inst.span)?;
        }
        Ok(size)
    }

    fn helper(&mut self, callee: &Callee, calls: usize, span: Span) -> Result<Size, Diagnostic> {
        if let Some(&size) = self.helpers.get(callee) {
            return Ok(size);
        }
        Size { calls, ..Size::default() }.check(span)?;
        let size = self.region(&callee.0, callee.0.body(), calls)?;
        self.helpers.insert(callee.clone(), size);
        Ok(size)
    }
}

impl Size {
    fn include(&mut self, part: Size) {
        self.operations += part.operations;
        self.nesting = self.nesting.max(part.nesting);
        self.calls = self.calls.max(part.calls);
    }

    fn check(self, span: Span) -> Result<(), Diagnostic> {
        let (what, limit) = match self {
            _ if self.operations > limits::OPERATIONS => ("operations", limits::OPERATIONS),
            _ if self.nesting > limits::NESTING => {
                ("levels of branches and loops", limits::NESTING)
            }
            _ if self.calls > limits::CALL_DEPTH => {
                ("calls inside one another", limits::CALL_DEPTH)
            }
            _ => return Ok(()),
        };
        let message =
            format!("with its helpers inlined, the kernel passes the limit of {limit} {what}");
        Err(Diagnostic::new(span, message)
            .with_help("every call becomes a copy of its helper; a loop needs only one"))
    }
}
