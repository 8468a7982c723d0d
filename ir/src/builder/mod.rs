//! Builds kernels from Rust: operators on values, variables, and closures for control flow.
//!
//! ```
//! use trilby_ir::builder::Builder;
//! use trilby_ir::{Scalar, Type};
//!
//! let kernel = Builder::kernel("collatz", |b| {
//!     let kc = b.context("kc");
//!     let steps = b.param("steps", Type::buffer_mut(1, Scalar::I32)).array_view();
//!     let n = b.var("n", kc.x() + 1);
//!     let count = b.var("count", 0);
//!     b.while_(|| n.get().gt(1), |_| {
//!         n.set(b.if_else((n.get() % 2).eq(0), || n.get() / 2, || 3 * n.get() + 1));
//!         count.set(count.get() + 1);
//!     });
//!     steps.at(kc.x()).set(count.get());
//! })?;
//! assert!(kernel.to_string().contains("loop {"));
//! # Ok::<(), trilby_ir::Diagnostic>(())
//! ```
//!
//! Nothing is folded, inlined or resolved here: that is the passes' work. A mistake does not
//! panic; the first one is the error that building gives. Each operation is located at the line
//! of Rust that asked for it.

mod control;
mod flags;
mod operators;
mod parallel;
mod place;
mod subgroups;
mod value;

use std::cell::RefCell;
use std::panic::Location;
use std::sync::Arc;

use rustc_hash::FxHashSet;

pub use control::{Bounds, Label, Results};
#[doc(hidden)]
pub use parallel::ACCEPTED_FORMS;
pub use place::Place;
pub use value::{Context, Operand, Val};

use crate::{
    Callee, Check, Cursor, Diagnostic, Function, Inst, Kernel, KernelOptions, Name, Op, Region,
    Span, Table, Type, Value, Values, limits, ssa, verify, verify_function,
};

/// A function under construction.
pub struct Builder {
    state: RefCell<State>,
}

struct State {
    function: Function,
    options: KernelOptions,
    file: Name,
    /// The span that a front end has set; without one, the calling line of Rust is used.
    span: Option<Span>,
    flow: control::Flow,
    scopes: Vec<control::Scope>,
    /// Private memory that stands for variables, and becomes SSA values at the end.
    variables: FxHashSet<Value>,
    /// The variables that record early exits, and are dropped if nothing reads them.
    flags: FxHashSet<Value>,
    /// The variables that hold the function's results, once their types are known.
    results: Option<Values>,
    /// The loops of each `#[parallel]` nest, outermost first.
    nests: Vec<Vec<Inst>>,
    error: Option<Diagnostic>,
}

impl Builder {
    /// Builds a kernel. `build` declares its parameters in order, and its body.
    #[track_caller]
    pub fn kernel(name: &str, build: impl FnOnce(&Builder)) -> Result<Kernel, Diagnostic> {
        let mut state = Builder::build(name, |builder| {
            build(builder);
            Vec::new()
        })?;
        state.finish_work_items();
        let kernel = Kernel::new(state.function, state.options, state.file);
        verify(&kernel).map(|()| kernel)
    }

    /// Builds a helper, for [`Builder::call`]. `build` gives its results.
    #[track_caller]
    pub fn helper(
        name: &str,
        build: impl FnOnce(&Builder) -> Vec<Val<'_>>,
    ) -> Result<Callee, Diagnostic> {
        let function = Builder::build(name, build)?.function;
        verify_function(&function).map(|()| Callee(Arc::new(function)))
    }

    #[track_caller]
    fn build(
        name: &str,
        build: impl FnOnce(&Builder) -> Vec<Val<'_>>,
    ) -> Result<State, Diagnostic> {
        let function = Function::new(name);
        let builder = Builder {
            state: RefCell::new(State {
                flow: control::Flow::new(function.body(), 0),
                function,
                options: KernelOptions::default(),
                file: Location::caller().file().into(),
                span: None,
                scopes: Vec::new(),
                variables: FxHashSet::default(),
                flags: FxHashSet::default(),
                results: None,
                nests: Vec::new(),
                error: None,
            }),
        };
        builder.state.borrow_mut().function.span = builder.span();
        builder.function_body(build);

        let mut state = builder.state.into_inner();
        if let Some(error) = state.error.take() {
            return Err(error);
        }
        state.drop_unread_flags();
        crate::verify::verify_scopes(&state.function)?;
        let variables = std::mem::take(&mut state.variables);
        ssa::promote(&mut state.function, variables.clone());
        state.finish_parallel_loops(&variables)?;
        Ok(state)
    }

    /// Sets the work-group's size in x, y and z, as `#[kernel(group = ..)]` does.
    pub fn group(&self, size: [u32; 3]) {
        self.state.borrow_mut().options.group = Some(size);
    }

    /// Lets floats be fused, reordered and approximated, as `#[kernel(fast_math)]` does.
    pub fn fast_math(&self) {
        self.state.borrow_mut().options.fast_math = true;
    }

    /// For a front end: sets all of the kernel's options.
    #[doc(hidden)]
    pub fn options(&self, options: KernelOptions) {
        self.state.borrow_mut().options = options;
    }

    /// For a front end: says where the function is declared. From here on, operations take the
    /// span last given to [`Builder::set_span`].
    #[doc(hidden)]
    pub fn declared_at(&self, file: &str, span: Span) {
        let mut state = self.state.borrow_mut();
        (state.file, state.function.span, state.span) = (file.into(), span, Some(span));
    }

    /// For a front end: locates the operations that follow.
    #[doc(hidden)]
    pub fn set_span(&self, span: Span) {
        self.state.borrow_mut().span = Some(span);
    }

    /// Declares the next parameter.
    pub fn param(&self, name: &str, ty: impl Into<Type>) -> Val<'_> {
        let function = &mut self.state.borrow_mut().function;
        let param = function.add_param(function.body(), ty.into().unsize_view());
        function.suggest_name(param, Some(name.into()));
        self.val(param)
    }

    /// Declares the next parameter as the `KernelContext`.
    pub fn context(&self, name: &str) -> Context<'_> {
        self.param(name, Type::Context).as_context()
    }

    /// A Rust number or a [`Constant`](crate::Constant) as a value. An `f64` is taken as an `f32`,
    /// like a literal in source text; a `Constant` keeps its type.
    pub fn value<'b>(&'b self, operand: impl Operand<'b>) -> Val<'b> {
        operand.to_val(self, None)
    }

    /// A read-only view of a table.
    pub fn table(&self, table: &Arc<Table>) -> Val<'_> {
        self.val(self.state.borrow_mut().function.table(table))
    }

    /// A variable that holds `initial`.
    #[track_caller]
    pub fn var<'b>(&'b self, name: &str, initial: impl Operand<'b>) -> Place<'b> {
        let initial = self.value(initial);
        let variable = self.declare(Some(name), initial.ty());
        variable.set(initial);
        variable
    }

    /// A variable that holds nothing yet. It stays in private memory only if a view is made of it
    /// or an index into it is not a constant.
    #[track_caller]
    pub fn declare(&self, name: Option<&str>, ty: Type) -> Place<'_> {
        let variable = self.op(Op::Private(ty.unsize_view()), &[]);
        self.state.borrow_mut().variables.insert(variable.value);
        name.map_or(variable, |name| variable.named(name)).place()
    }

    /// A vector, struct or array made of `members`.
    #[track_caller]
    pub fn construct<'b>(&'b self, ty: Type, members: &[Val<'b>]) -> Val<'b> {
        self.op(Op::Construct(ty), members)
    }

    /// A vector or array whose members are all `member`.
    #[track_caller]
    pub fn splat<'b>(&'b self, ty: Type, member: impl Operand<'b>) -> Val<'b> {
        let member = member.to_val(self, ty.member(0).and_then(|(member, _)| member.lane()));
        self.op(Op::Splat(ty), &[member])
    }

    /// Calls a helper, and gives its results.
    #[track_caller]
    pub fn call<'b>(&'b self, helper: &Callee, arguments: &[Val<'b>]) -> Vec<Val<'b>> {
        let mut results = self.emit(Op::Call(helper.clone()), arguments);
        // After a mistake the caller still takes the results apart.
        results.resize_with(helper.0.results.len(), || self.value(0));
        results
    }

    /// Faults with `message` unless `condition` holds.
    #[track_caller]
    pub fn assert(&self, condition: Val<'_>, message: &str) {
        self.emit(Op::Check(Check::assert(message)), &[condition]);
    }

    /// For a front end: any operation without regions, and its results.
    #[track_caller]
    #[doc(hidden)]
    pub fn emit(&self, op: Op, operands: &[Val<'_>]) -> Vec<Val<'_>> {
        if !op.regions().is_empty() {
            self.fail("control flow is built with the builder's closures");
            return Vec::new();
        }
        self.append(op, operands)
    }

    /// For a front end: any operation that has one result and no regions.
    #[track_caller]
    #[doc(hidden)]
    pub fn op(&self, op: Op, operands: &[Val<'_>]) -> Val<'_> {
        self.emit(op, operands).pop().unwrap_or_else(|| self.fail("the operation gives no value"))
    }

    #[track_caller]
    fn append(&self, op: Op, operands: &[Val<'_>]) -> Vec<Val<'_>> {
        let span = self.span();
        let operands: Values =
            operands.iter().map(|operand| operand.to_val(self, None).value).collect();
        // Until variables are promoted, their loads and stores make several values an operation.
        if self.state.borrow().function.value_count() > 5 * limits::OPERATIONS {
            let message = format!(
                "the function has more than the limit of {} operations",
                limits::OPERATIONS
            );
            self.report(
                Diagnostic::new(span, message).with_help("write a loop, or split the kernel"),
            );
        }
        if let Op::Construct(ty) | Op::Splat(ty) | Op::Private(ty) = &op {
            self.check_size(ty, span);
        }
        let emitted = {
            let mut state = self.state.borrow_mut();
            let region = state.flow.region;
            state.cursor(region, span).try_emit(op, &operands)
        };
        let results = emitted.unwrap_or_else(|mismatch| {
            self.fail_at(span, mismatch);
            Values::new()
        });
        let results: Vec<_> = results.into_iter().map(|value| self.val(value)).collect();
        results.iter().for_each(|result| self.check_size(&result.ty(), span));
        results
    }

    fn val(&self, value: Value) -> Val<'_> {
        Val { builder: self, value }
    }

    #[track_caller]
    fn span(&self) -> Span {
        let (state, caller) = (self.state.borrow(), Location::caller());
        let called_here =
            (caller.file() == &*state.file).then(|| Span::point(caller.line(), caller.column()));
        state.span.or(called_here).unwrap_or(state.function.span)
    }

    /// Records a mistake, and gives a value to go on with.
    #[track_caller]
    fn fail(&self, message: impl Into<String>) -> Val<'_> {
        self.fail_at(self.span(), message);
        self.value(0)
    }

    fn fail_at(&self, span: Span, message: impl Into<String>) {
        self.report(Diagnostic::new(span, message));
    }

    fn report(&self, error: Diagnostic) {
        self.state.borrow_mut().error.get_or_insert(error);
    }

    fn check_size(&self, ty: &Type, span: Span) {
        if ty.size() > limits::PRIVATE_BYTES {
            let limit = limits::PRIVATE_BYTES >> 10;
            let message = format!("`{ty}` is larger than the limit of {limit} KiB for a value");
            let help = "keep it in a buffer or a constant, and use a view of that";
            self.report(Diagnostic::new(span, message).with_help(help));
        }
    }

    #[track_caller]
    fn check_depth(&self, depth: usize) {
        if depth > limits::NESTING {
            let help = "use `match` for a long choice, or join several tests with `||`";
            self.report(Diagnostic::new(self.span(), crate::verify::too_deep()).with_help(help));
        }
    }
}

impl State {
    fn cursor(&mut self, region: Region, span: Span) -> Cursor<'_> {
        let mut cursor = Cursor::new(&mut self.function);
        (cursor.region, cursor.span) = (region, span);
        cursor
    }
}
