//! Appends to a naga function, and keeps the type of each scalar expression.

use naga::{
    AddressSpace, BinaryOperator, Block, Expression, Handle, Literal, ScalarKind, Span, Statement,
    TypeInner, UnaryOperator, VectorSize,
};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use trilby_ir::{Constant, Scalar};

use crate::listing::Provenance;

pub(super) const U32: naga::Scalar = naga::Scalar::U32;

pub(super) type Expr = Handle<Expression>;
pub(super) type Terms = SmallVec<[Term; 4]>;

/// A scalar expression, a cooperative matrix or a pointer to either, with the scalar's type.
#[derive(Clone, Copy, Debug)]
pub(super) struct Term {
    pub(super) expr: Expr,
    pub(super) ty: naga::Scalar,
}

/// The type that holds a `ty` outside memory. A narrow integer or float is its bits in a `u32`.
pub(super) fn held(ty: Scalar) -> naga::Scalar {
    let kind = match ty {
        Scalar::Bool => return naga::Scalar::BOOL,
        Scalar::F32 | Scalar::F64 => ScalarKind::Float,
        Scalar::I32 | Scalar::I64 => ScalarKind::Sint,
        _ => ScalarKind::Uint,
    };
    naga::Scalar { kind, width: ty.size().max(4) as u8 }
}

/// The type of 1, 2 or 4 words.
pub(super) fn words_type(count: usize) -> TypeInner {
    match count {
        1 => TypeInner::Scalar(U32),
        2 => TypeInner::Vector { size: VectorSize::Bi, scalar: U32 },
        _ => TypeInner::Vector { size: VectorSize::Quad, scalar: U32 },
    }
}

/// A finished module.
pub(super) struct Built {
    pub(super) module: naga::Module,
    /// Whether to unroll each loop, in the order of their starts.
    pub(super) unroll: Vec<bool>,
}

#[derive(Default)]
pub(super) struct Builder {
    pub(super) module: naga::Module,
    pub(super) function: naga::Function,
    /// Where statements go.
    pub(super) block: Block,
    /// What listings say that they are for.
    pub(super) provenance: Provenance,
    pub(super) unroll: Vec<bool>,
    /// For each narrow lane that was unpacked, its word and its first byte there.
    pub(super) parts: FxHashMap<Expr, (Expr, u32)>,
    literals: FxHashMap<(naga::Scalar, u64), Expr>,
}

impl Builder {
    pub(super) fn finish(mut self, group: [u32; 3]) -> Built {
        self.push(Statement::Return { value: None });
        self.function.body = self.block;
        self.module.entry_points.push(naga::EntryPoint {
            name: "main".into(),
            stage: naga::ShaderStage::Compute,
            early_depth_test: None,
            workgroup_size: group,
            workgroup_size_overrides: None,
            function: self.function,
            mesh_info: None,
            task_payload: None,
            incoming_ray_payload: None,
        });
        Built { module: self.module, unroll: self.unroll }
    }

    pub(super) fn ty(&mut self, inner: TypeInner) -> Handle<naga::Type> {
        self.module.types.insert(naga::Type { name: None, inner }, Span::UNDEFINED)
    }

    pub(super) fn push(&mut self, statement: Statement) {
        self.block.push(statement, Span::new(self.provenance.0, self.provenance.0));
    }

    /// Evaluates `expression` here.
    pub(super) fn append(&mut self, expression: Expression) -> Expr {
        let implicit = expression.needs_pre_emit()
            || matches!(
                expression,
                Expression::AtomicResult { .. }
                    | Expression::SubgroupOperationResult { .. }
                    | Expression::SubgroupBallotResult
            );
        let expr = self.function.expressions.append(expression, Span::UNDEFINED);
        if !implicit {
            self.push(Statement::Emit(naga::Range::new_from_bounds(expr, expr)));
        }
        expr
    }

    pub(super) fn term(&mut self, ty: naga::Scalar, expression: Expression) -> Term {
        Term { expr: self.append(expression), ty }
    }

    /// The `ty` with the low bits of `bits`.
    pub(super) fn literal(&mut self, ty: naga::Scalar, bits: u64) -> Term {
        if let Some(&expr) = self.literals.get(&(ty, bits)) {
            return Term { expr, ty };
        }
        let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
        let literal = match (ty.kind, ty.width) {
            (ScalarKind::Bool, _) => Literal::Bool(bits != 0),
            (ScalarKind::Sint, 4) => Literal::I32(bits as i32),
            (ScalarKind::Sint, _) => Literal::I64(bits as i64),
            (ScalarKind::Uint, 4) => Literal::U32(bits as u32),
            (ScalarKind::Uint, _) => Literal::U64(bits),
            (_, 4) if single.is_finite() => Literal::F32(single),
            (_, 8) if double.is_finite() => Literal::F64(double),
            // naga has no literal for an infinity or a NaN.
            _ => {
                let bits = self.literal(naga::Scalar { kind: ScalarKind::Uint, ..ty }, bits);
                return self.bitcast(bits, ty);
            }
        };
        let term = self.term(ty, Expression::Literal(literal));
        self.literals.insert((ty, bits), term.expr);
        term
    }

    pub(super) fn word(&mut self, value: u32) -> Term {
        self.literal(U32, value.into())
    }

    pub(super) fn constant(&mut self, constant: Constant) -> Term {
        self.literal(held(constant.ty()), constant.bits())
    }

    pub(super) fn not(&mut self, x: Term) -> Term {
        let logical = x.ty == naga::Scalar::BOOL;
        let op = if logical { UnaryOperator::LogicalNot } else { UnaryOperator::BitwiseNot };
        self.term(x.ty, Expression::Unary { op, expr: x.expr })
    }

    pub(super) fn binary(&mut self, op: BinaryOperator, a: Term, b: Term) -> Term {
        use BinaryOperator::{Equal, Greater, GreaterEqual, Less, LessEqual, NotEqual};
        let compares = matches!(op, Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual);
        let ty = if compares { naga::Scalar::BOOL } else { a.ty };
        self.term(ty, Expression::Binary { op, left: a.expr, right: b.expr })
    }

    /// `a op b`, where `b` is the bits of a constant of the type that `op` wants.
    pub(super) fn binary_with(&mut self, op: BinaryOperator, a: Term, b: u64) -> Term {
        let shifts = matches!(op, BinaryOperator::ShiftLeft | BinaryOperator::ShiftRight);
        let adds = op == BinaryOperator::Add && a.ty.kind != ScalarKind::Float;
        if ((shifts || adds) && b == 0) || (op == BinaryOperator::Multiply && a.ty == U32 && b == 1)
        {
            return a;
        }
        let b = self.literal(if shifts { U32 } else { a.ty }, b);
        self.binary(op, a, b)
    }

    pub(super) fn select(&mut self, condition: Term, a: Term, b: Term) -> Term {
        self.term(
            a.ty,
            Expression::Select { condition: condition.expr, accept: a.expr, reject: b.expr },
        )
    }

    pub(super) fn math(&mut self, fun: naga::MathFunction, operands: &[Term]) -> Term {
        let [arg1, arg2, arg3] = [1, 2, 3].map(|at| operands.get(at).map(|term| term.expr));
        self.term(operands[0].ty, Expression::Math { fun, arg: operands[0].expr, arg1, arg2, arg3 })
    }

    /// naga's own conversion.
    pub(super) fn convert(&mut self, x: Term, ty: naga::Scalar) -> Term {
        if x.ty == ty { x } else { self.term(ty, Expression::As { expr: x.expr, target: ty }) }
    }

    pub(super) fn bitcast(&mut self, x: Term, ty: naga::Scalar) -> Term {
        if x.ty == ty { x } else { self.reinterpret(x.expr, ty) }
    }

    fn reinterpret(&mut self, expr: Expr, to: naga::Scalar) -> Term {
        let ty = self.ty(TypeInner::Scalar(to));
        self.term(to, Expression::Bitcast { expr, ty })
    }

    /// A value of [`words_type`].
    pub(super) fn compose(&mut self, words: &[Term]) -> Expr {
        if let [word] = words {
            return word.expr;
        }
        let ty = self.ty(words_type(words.len()));
        self.append(Expression::Compose { ty, components: words.iter().map(|w| w.expr).collect() })
    }

    /// The words of a value of [`words_type`].
    pub(super) fn decompose(&mut self, base: Expr, count: u32) -> Terms {
        if count == 1 {
            return smallvec![Term { expr: base, ty: U32 }];
        }
        (0..count).map(|index| self.term(U32, Expression::AccessIndex { base, index })).collect()
    }

    /// The bits of `x`, the low word first.
    pub(super) fn split(&mut self, x: Term) -> Terms {
        match x.ty.width {
            8 => {
                let ty = self.ty(words_type(2));
                let pair = self.append(Expression::Bitcast { expr: x.expr, ty });
                self.decompose(pair, 2)
            }
            4 => smallvec![self.bitcast(x, U32)],
            _ => smallvec![self.convert(x, U32)],
        }
    }

    /// The `ty` whose bits are `words`.
    pub(super) fn join(&mut self, words: &[Term], ty: naga::Scalar) -> Term {
        let expr = self.compose(words);
        if ty == U32 { Term { expr, ty } } else { self.reinterpret(expr, ty) }
    }

    /// A pointer to memory of the work-item.
    pub(super) fn local(&mut self, name: Option<&str>, ty: Handle<naga::Type>) -> Expr {
        let variable = naga::LocalVariable { name: name.map(Into::into), ty, init: None };
        let variable = self.function.local_variables.append(variable, Span::UNDEFINED);
        self.append(Expression::LocalVariable(variable))
    }

    /// A pointer to a scalar, which is zero when the work-item starts.
    pub(super) fn variable(&mut self, name: Option<&str>, ty: naga::Scalar) -> Term {
        let handle = self.ty(TypeInner::Scalar(ty));
        Term { expr: self.local(name, handle), ty }
    }

    pub(super) fn global(
        &mut self,
        name: &str,
        space: AddressSpace,
        ty: Handle<naga::Type>,
    ) -> (Handle<naga::GlobalVariable>, Expr) {
        let variable = naga::GlobalVariable {
            name: Some(name.into()),
            space,
            binding: None,
            ty,
            init: None,
            memory_decorations: naga::MemoryDecorations::empty(),
        };
        let variable = self.module.global_variables.append(variable, Span::UNDEFINED);
        (variable, self.append(Expression::GlobalVariable(variable)))
    }

    /// A pointer to an element.
    pub(super) fn element(&mut self, array: Expr, index: Term) -> Expr {
        self.append(Expression::Access { base: array, index: index.expr })
    }

    pub(super) fn load(&mut self, pointer: Term) -> Term {
        self.term(pointer.ty, Expression::Load { pointer: pointer.expr })
    }

    pub(super) fn store(&mut self, pointer: Term, value: Term) {
        self.push(Statement::Store { pointer: pointer.expr, value: value.expr });
    }

    /// Runs one statement if `condition` holds.
    pub(super) fn exit_if(&mut self, condition: Term, exit: Statement) {
        let accept = Block::from_vec(vec![exit]);
        self.push(Statement::If { condition: condition.expr, accept, reject: Block::new() });
    }
}
