//! Appends instructions to a region, exactly as asked.

use std::ops::{Deref, DerefMut};

use crate::{
    BinaryOp, CallSite, CompareOp, Constant, Def, Function, InlinedAt, InlinedCalls, Inst,
    InstData, Iteration, Lens, LoopRange, Op, Region, Scalar, Span, Substitution, Type, UnaryOp,
    Value, Values, typing,
};

/// The end of a region, and the span that new instructions take. It also stands for its function.
///
/// Its callers are passes, so an ill-typed operation is a bug in the compiler, and panics.
pub struct Cursor<'f> {
    function: &'f mut Function,
    /// The region that instructions go to.
    pub region: Region,
    /// The span that they take.
    pub span: Span,
}

impl Deref for Cursor<'_> {
    type Target = Function;

    fn deref(&self) -> &Function {
        self.function
    }
}

impl DerefMut for Cursor<'_> {
    fn deref_mut(&mut self) -> &mut Function {
        self.function
    }
}

impl<'f> Cursor<'f> {
    /// The end of the function's body.
    pub fn new(function: &'f mut Function) -> Cursor<'f> {
        Cursor { region: function.body(), span: function.span, function }
    }

    /// Runs `fill` at the end of `region`, and comes back.
    pub fn within<T>(&mut self, region: Region, fill: impl FnOnce(&mut Self) -> T) -> T {
        let outer = (self.region, self.span);
        self.region = region;
        let filled = fill(self);
        (self.region, self.span) = outer;
        filled
    }

    /// Empties the region, for a pass to put back what it wants.
    pub fn take_insts(&mut self) -> Vec<Inst> {
        std::mem::take(&mut self.function[self.region].insts)
    }

    /// Appends an instruction that exists.
    pub fn keep(&mut self, inst: Inst) {
        self.function[self.region].insts.push(inst);
    }

    /// Appends `op`, whose regions are complete, and gives its results; or says why it does not
    /// take `operands`.
    pub fn try_emit(&mut self, op: Op, operands: &[Value]) -> Result<Values, String> {
        let types = typing::result_types(self, &op, operands)
            .ok_or_else(|| typing::describe_mismatch(self, &op, operands))?;
        let inst = self.function.add_inst(op, operands, self.span);
        self.keep(inst);
        Ok(types.into_iter().map(|ty| self.add_result(inst, ty)).collect())
    }

    /// Appends `op`, whose regions are complete, and gives its results.
    pub fn emit(&mut self, op: Op, operands: &[Value]) -> Values {
        self.try_emit(op, operands).unwrap_or_else(|mismatch| panic!("ill-typed IR: {mismatch}"))
    }

    /// Appends an operation with one result.
    pub fn value(&mut self, op: Op, operands: &[Value]) -> Value {
        self.emit(op, operands)[0]
    }

    /// The constant `value` as a `ty`.
    pub fn int(&mut self, ty: Scalar, value: i128) -> Value {
        self.constant(Constant::int(ty, value))
    }

    /// `op x`.
    pub fn unary(&mut self, op: UnaryOp, x: Value) -> Value {
        self.value(Op::Unary(op), &[x])
    }

    /// `a op b`.
    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.value(Op::Binary(op), &[a, b])
    }

    /// `a op b`, with the constant `b` taken as the type of `a`.
    pub fn binary_int(&mut self, op: BinaryOp, a: Value, b: i128) -> Value {
        let b = self.int(self.scalar(a), b);
        self.binary(op, a, b)
    }

    /// `a op b`.
    pub fn compare(&mut self, op: CompareOp, a: Value, b: Value) -> Value {
        self.value(Op::Compare(op), &[a, b])
    }

    /// `a op b`, with the constant `b` taken as the type of `a`.
    pub fn compare_int(&mut self, op: CompareOp, a: Value, b: i128) -> Value {
        let b = self.int(self.scalar(a), b);
        self.compare(op, a, b)
    }

    /// `x as ty`, which is `x` if it has that type.
    pub fn cast(&mut self, x: Value, ty: Scalar) -> Value {
        if self.scalar(x) == ty { x } else { self.value(Op::Cast(ty), &[x]) }
    }

    /// `a` if `condition`, else `b`.
    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.value(Op::Select, &[condition, a, b])
    }

    /// The number of the element of `buffer` that has these `indices`, one for each axis.
    pub fn flat_index(&mut self, buffer: Value, indices: &[Value]) -> Value {
        let extent = |axis| self.value(Op::Length(Lens::Elements, axis), &[buffer]);
        let inner: Values = (1..indices.len() as u8).map(extent).collect();
        self.row_major(indices, &inner)
    }

    /// The same for an array whose axes, but for the outermost, have the `inner` extents.
    pub fn row_major(&mut self, indices: &[Value], inner: &[Value]) -> Value {
        indices[1..].iter().zip(inner).fold(indices[0], |rows, (&index, &extent)| {
            let start = self.binary(BinaryOp::Mul, rows, extent);
            self.binary(BinaryOp::Add, start, index)
        })
    }

    /// A new region with parameters of these types. `fill` takes them and gives its yields.
    pub fn region(
        &mut self,
        params: &[Type],
        fill: impl FnOnce(&mut Self, &[Value]) -> Values,
    ) -> Region {
        let region = self.add_region();
        let params: Values = params.iter().map(|ty| self.add_param(region, ty.clone())).collect();
        self.function[region].yields = self.within(region, |cursor| fill(cursor, &params));
        region
    }

    /// An `If`. `arm` is called with true and then with false, and gives that arm's yields.
    pub fn branch(
        &mut self,
        condition: Value,
        mut arm: impl FnMut(&mut Self, bool) -> Values,
    ) -> Values {
        let then = self.region(&[], |cursor, _| arm(cursor, true));
        let otherwise = self.region(&[], |cursor, _| arm(cursor, false));
        self.emit(Op::If { then, otherwise }, &[condition])
    }

    /// An `If` with one arm and no results.
    pub fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        self.when_else(condition, &[], |cursor| {
            then(cursor);
            Values::new()
        });
    }

    /// An `If` that gives what `then` does, or else the values of `otherwise`.
    pub fn when_else(
        &mut self,
        condition: Value,
        otherwise: &[Value],
        then: impl FnOnce(&mut Self) -> Values,
    ) -> Values {
        let then = self.region(&[], |cursor, _| then(cursor));
        let otherwise = self.region(&[], |_, _| otherwise.into());
        self.emit(Op::If { then, otherwise }, &[condition])
    }

    /// A `For` over `start..end`. `body` takes the counter and the carried values, and gives the next ones.
    pub fn repeat(
        &mut self,
        start: Value,
        end: Value,
        carried: &[Value],
        body: impl FnOnce(&mut Self, Value, &[Value]) -> Values,
    ) -> Values {
        let range = LoopRange::unit(self, start, end);
        self.for_loop(range, carried, |cursor, counter, carried| {
            let stop = cursor.constant(false);
            Iteration { stop, next: body(cursor, counter, carried) }
        })
    }

    /// Appends a copy of what `region` holds, run on `arguments`, and gives its yields. `copies`
    /// is scratch space, which a caller that copies often keeps.
    pub fn duplicate(
        &mut self,
        region: Region,
        arguments: &[Value],
        copies: &mut Substitution,
    ) -> Values {
        let original = self[region].clone();
        copies.replace(self, &original.params, arguments);
        self.within(self.region, |cursor| {
            for inst in original.insts {
                let InstData { op, mut operands, results, span } = cursor[inst].clone();
                copies.apply(&mut operands);
                let op = op.map_regions(|inner| {
                    let types = cursor.types(&cursor[inner].params);
                    cursor.region(&types, |cursor, params| cursor.duplicate(inner, params, copies))
                });
                cursor.span = span;
                let copied = cursor.emit(op, &operands);
                copies.replace(cursor, &results, &copied);
            }
        });
        original.yields.iter().map(|&value| copies.get(value)).collect()
    }

    /// Appends a copy of `callee`'s body, run on `arguments`, and gives its results. Calls inside
    /// it are copied likewise. The copies take the span `span`, or else keep their own.
    pub fn splice(&mut self, callee: &Function, arguments: &[Value], span: Option<Span>) -> Values {
        self.copy_body(callee, arguments, span.map_or(Spans::Own, Spans::Fixed))
    }

    /// Like [`splice`](Self::splice), but each copied call joins `calls`, to which the spans of its body then refer.
    pub fn inline(
        &mut self,
        callee: &Function,
        arguments: &[Value],
        calls: &mut InlinedCalls,
    ) -> Values {
        self.copy_body(callee, arguments, Spans::Inlined(calls, None))
    }

    fn copy_body(&mut self, callee: &Function, arguments: &[Value], spans: Spans) -> Values {
        let mut copier = Copier { from: callee, copies: Substitution::default(), spans };
        for (&param, &argument) in callee.params().iter().zip(arguments) {
            copier.copies.insert(param, argument);
        }
        self.within(self.region, |cursor| copier.contents(cursor, callee.body()))
    }
}

/// The spans that copies take.
enum Spans<'a> {
    Own,
    Fixed(Span),
    /// Their own, marked with the call that is being copied, if any is.
    Inlined(&'a mut InlinedCalls, Option<InlinedAt>),
}

impl Spans<'_> {
    fn of_copy(&self, original: Span) -> Span {
        match *self {
            Spans::Own | Spans::Inlined(_, None) => original,
            Spans::Fixed(span) => span,
            Spans::Inlined(_, inlined_at) => Span { inlined_at, ..original },
        }
    }

    /// Those for the body of `call`.
    fn inside(&mut self, call: CallSite) -> Spans<'_> {
        match self {
            Spans::Own => Spans::Own,
            Spans::Fixed(span) => Spans::Fixed(*span),
            Spans::Inlined(calls, _) => {
                let number = calls.add(call);
                Spans::Inlined(calls, Some(number))
            }
        }
    }
}

/// Copies code from one function into another.
struct Copier<'a> {
    from: &'a Function,
    copies: Substitution,
    spans: Spans<'a>,
}

impl Copier<'_> {
    fn values(&self, cursor: &mut Cursor, values: &[Value]) -> Values {
        let copy = |&value: &Value| match self.from.def(value) {
            Def::Constant(constant) => cursor.constant(*constant),
            Def::Table(table) => cursor.table(table),
            Def::Param(_) | Def::Result(_) => self.copies.get(value),
        };
        values.iter().map(copy).collect()
    }

    fn bind(&mut self, cursor: &mut Cursor, originals: &[Value], copies: &[Value]) {
        for (&original, &copy) in originals.iter().zip(copies) {
            cursor.suggest_name(copy, self.from.name(original).cloned());
            self.copies.insert(original, copy);
        }
    }

    fn contents(&mut self, cursor: &mut Cursor, region: Region) -> Values {
        let from = self.from;
        for data in from[region].insts.iter().map(|&inst| &from[inst]) {
            cursor.span = self.spans.of_copy(data.span);
            let operands = self.values(cursor, &data.operands);
            let results = match &data.op {
                Op::Call(callee) => {
                    let call = CallSite::new(callee.0.name.clone(), cursor.span);
                    cursor.copy_body(&callee.0, &operands, self.spans.inside(call))
                }
                op => {
                    let op = op.map_regions(|inner| self.region(cursor, inner));
                    cursor.emit(op, &operands)
                }
            };
            self.bind(cursor, &data.results, &results);
        }
        self.values(cursor, &from[region].yields)
    }

    fn region(&mut self, cursor: &mut Cursor, region: Region) -> Region {
        let originals = &self.from[region].params;
        let types: Vec<Type> = originals.iter().map(|&param| self.from.ty(param).clone()).collect();
        cursor.region(&types, |cursor, params| {
            self.bind(cursor, originals, params);
            self.contents(cursor, region)
        })
    }
}
