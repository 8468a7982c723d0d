//! Reads expressions and statements. A span is made from those of the parts, which takes no walk.

use syn::spanned::Spanned;
use trilby_ir::{BinaryOp, CompareOp, Mutability, Scalar, Span, UnaryOp};

use super::items::mutability;
use super::tree::{
    Block, Closure, Expr, ExprKind, For, Ident, Let, Method, Number, Operator, Range, Statement,
};
use super::{Reader, attributes};

type Read = (ExprKind, Span);

fn byte(value: u8) -> ExprKind {
    ExprKind::Number(Number::Int(value.into()), Some("u8".into()))
}

/// Each byte of `text`, as a literal at `span`.
pub(super) fn bytes(text: &syn::LitByteStr, span: Span) -> impl Iterator<Item = Expr> {
    text.value().into_iter().map(move |value| Expr { kind: byte(value), span })
}

impl Reader<'_> {
    pub(super) fn expr(&mut self, expr: &syn::Expr) -> Expr {
        let (kind, span) = match expr {
            syn::Expr::Lit(literal) => return self.literal(&literal.lit, None),
            syn::Expr::Range(range) => return self.range(range),
            syn::Expr::Macro(call) => return self.invocation(&call.mac),
            syn::Expr::Paren(inner) => {
                (self.expr(&inner.expr).kind, self.span(inner.paren_token.span.join()))
            }
            syn::Expr::Path(path) => return self.path_expr(path),
            syn::Expr::Closure(closure) if closure.asyncness.is_none() => self.closure(closure),
            syn::Expr::Infer(hole) => (ExprKind::Hole, self.span(hole.underscore_token.span)),
            syn::Expr::Unary(unary) => self.unary(unary),
            syn::Expr::Binary(binary) => self.binary(binary),
            syn::Expr::Call(call) => self.call(call),
            syn::Expr::MethodCall(call) => self.method(call),
            syn::Expr::Struct(literal) => self.struct_literal(literal),
            _ => (self.compound(expr).or_else(|| self.control(expr)))
                .unwrap_or_else(|| (ExprKind::Error, self.refuse_expr(expr))),
        };
        Expr { kind, span }
    }

    fn boxed(&mut self, expr: &syn::Expr) -> Box<Expr> {
        Box::new(self.expr(expr))
    }

    fn pair(&mut self, left: &syn::Expr, right: &syn::Expr) -> (Box<[Expr; 2]>, Span) {
        let pair = Box::new([self.expr(left), self.expr(right)]);
        let span = pair[0].span.to(pair[1].span);
        (pair, span)
    }

    fn list<'a>(&mut self, list: impl IntoIterator<Item = &'a syn::Expr>) -> Vec<Expr> {
        list.into_iter().map(|expr| self.expr(expr)).collect()
    }

    fn compound(&mut self, expr: &syn::Expr) -> Option<Read> {
        Some(match expr {
            syn::Expr::Assign(assign) => {
                let (pair, span) = self.pair(&assign.left, &assign.right);
                (ExprKind::Assign(None, pair), span)
            }
            syn::Expr::Cast(cast) => {
                let (value, ty) = (self.boxed(&cast.expr), self.ty(&cast.ty));
                let span = value.span.to(ty.span);
                (ExprKind::Cast(value, ty.into()), span)
            }
            syn::Expr::Reference(borrow) => {
                let place = self.boxed(&borrow.expr);
                let span = self.span(borrow.and_token.span).to(place.span);
                (ExprKind::Borrow(mutability(&borrow.mutability), place), span)
            }
            syn::Expr::Field(field) => {
                let (base, name) = (self.boxed(&field.base), self.member(&field.member));
                let span = base.span.to(name.span);
                (ExprKind::Field(base, name), span)
            }
            syn::Expr::Index(index) => {
                let (pair, span) = self.pair(&index.expr, &index.index);
                (ExprKind::Index(pair), span.to(self.span(index.bracket_token.span.join())))
            }
            syn::Expr::Let(test) => {
                let (pattern, value) = (self.pattern(&test.pat), self.boxed(&test.expr));
                let span = self.span(test.let_token.span).to(value.span);
                (ExprKind::Let(pattern.into(), value), span)
            }
            syn::Expr::Try(test) => {
                let value = self.boxed(&test.expr);
                let span = value.span.to(self.span(test.question_token.span));
                (ExprKind::Try(value), span)
            }
            syn::Expr::Tuple(tuple) => {
                (ExprKind::Tuple(self.list(&tuple.elems)), self.span(tuple.paren_token.span.join()))
            }
            syn::Expr::Array(array) => (
                ExprKind::Array(self.list(&array.elems)),
                self.span(array.bracket_token.span.join()),
            ),
            syn::Expr::Repeat(repeat) => (
                ExprKind::Repeat(self.pair(&repeat.expr, &repeat.len).0),
                self.span(repeat.bracket_token.span.join()),
            ),
            _ => return None,
        })
    }

    /// A construct that opens with a keyword. Its span is that of its head.
    fn control(&mut self, expr: &syn::Expr) -> Option<Read> {
        Some(match expr {
            syn::Expr::Block(block) => {
                let body = self.block(&block.block);
                let span = body.span;
                (ExprKind::Block(self.label(&block.label), body.into()), span)
            }
            syn::Expr::Const(block) => (
                ExprKind::Block(None, self.block(&block.block).into()),
                self.span(block.const_token.span),
            ),
            syn::Expr::If(branch) => self.branch(branch),
            syn::Expr::Match(choice) => {
                let value = self.boxed(&choice.expr);
                let span = self.span(choice.match_token.span).to(value.span);
                (
                    ExprKind::Match(value, choice.arms.iter().map(|arm| self.arm(arm)).collect()),
                    span,
                )
            }
            syn::Expr::ForLoop(looped) => self.for_loop(looped),
            syn::Expr::While(looped) => {
                let (condition, body) = (self.boxed(&looped.cond), self.block(&looped.body));
                let span = self.span(looped.while_token.span).to(condition.span);
                (ExprKind::Loop(self.label(&looped.label), Some(condition), body.into()), span)
            }
            syn::Expr::Loop(looped) => (
                ExprKind::Loop(self.label(&looped.label), None, self.block(&looped.body).into()),
                self.span(looped.loop_token.span),
            ),
            syn::Expr::Break(exit) => {
                let value = exit.expr.as_ref().map(|value| self.boxed(value));
                let label = exit.label.as_ref().map(|label| self.lifetime(label));
                (ExprKind::Break(label, value), self.span(exit.break_token.span))
            }
            syn::Expr::Continue(exit) => (
                ExprKind::Continue(exit.label.as_ref().map(|label| self.lifetime(label))),
                self.span(exit.continue_token.span),
            ),
            syn::Expr::Return(exit) => (
                ExprKind::Return(exit.expr.as_ref().map(|value| self.boxed(value))),
                self.span(exit.return_token.span),
            ),
            _ => return None,
        })
    }

    fn branch(&mut self, branch: &syn::ExprIf) -> Read {
        let condition = self.boxed(&branch.cond);
        let span = self.span(branch.if_token.span).to(condition.span);
        let then = self.block(&branch.then_branch);
        let otherwise = branch.else_branch.as_ref().map(|(_, arm)| self.boxed(arm));
        (ExprKind::If(condition, then.into(), otherwise), span)
    }

    fn for_loop(&mut self, looped: &syn::ExprForLoop) -> Read {
        let read = For {
            label: self.label(&looped.label),
            parallel: attributes::find(&looped.attrs, "parallel").is_some(),
            pattern: self.pattern(&looped.pat),
            source: self.expr(&looped.expr),
            body: self.block(&looped.body),
        };
        let span = self.span(looped.for_token.span).to(read.source.span);
        (ExprKind::For(read.into()), span)
    }

    fn refuse_expr(&mut self, expr: &syn::Expr) -> Span {
        const BLOCK: &str = "use a plain block";
        let (node, construct, help): (&dyn Spanned, _, _) = match expr {
            syn::Expr::Closure(_) => (expr, "`async` closures", "remove `async`"),
            syn::Expr::Async(block) => (&block.async_token, "`async` blocks", BLOCK),
            syn::Expr::TryBlock(block) => (&block.try_token, "`try` blocks", BLOCK),
            syn::Expr::Unsafe(block) => (&block.unsafe_token, "`unsafe` blocks", BLOCK),
            syn::Expr::Await(wait) => (&wait.await_token, "`.await`", "remove it"),
            syn::Expr::RawAddr(_) => (expr, "raw pointers", "borrow with `&` or `&mut`"),
            _ => (expr, "expressions of this form", "remove it"),
        };
        self.refuse(node, construct, help)
    }

    /// A literal, with the span of the minus sign before it.
    pub(super) fn literal(&mut self, literal: &syn::Lit, minus: Option<Span>) -> Expr {
        let span = self.span(literal.span());
        let span = minus.map_or(span, |minus| minus.to(span));
        let signed = |digits| format!("{}{digits}", if minus.is_some() { "-" } else { "" });
        let suffix = Some(literal.suffix()).filter(|suffix| !suffix.is_empty());
        let is_float = suffix.and_then(Scalar::from_name).is_some_and(Scalar::is_float);
        let number = |number| ExprKind::Number(number, suffix.map(Into::into));
        let kind = match literal {
            syn::Lit::Int(int) if is_float => {
                number(Number::Float(signed(int.base10_digits()).into()))
            }
            // What is too large for this is too large for every type.
            syn::Lit::Int(int) => {
                number(Number::Int(signed(int.base10_digits()).parse().unwrap_or(i128::MAX)))
            }
            syn::Lit::Float(float) => number(Number::Float(signed(float.base10_digits()).into())),
            syn::Lit::Byte(value) => byte(value.value()),
            syn::Lit::ByteStr(text) => {
                let array = Expr { kind: ExprKind::Array(bytes(text, span).collect()), span };
                ExprKind::Borrow(Mutability::ReadOnly, array.into())
            }
            syn::Lit::Bool(truth) => ExprKind::Bool(truth.value),
            syn::Lit::Str(text) => ExprKind::Text(text.value().into()),
            _ => {
                self.refuse(literal, "characters", "use bytes, such as `b'a'`");
                ExprKind::Error
            }
        };
        Expr { kind, span }
    }

    pub(super) fn range(&mut self, range: &syn::ExprRange) -> Expr {
        let [start, end] =
            [&range.start, &range.end].map(|bound| bound.as_ref().map(|bound| self.boxed(bound)));
        let dots = self.span(range.limits.span());
        let [first, last] = [&start, &end].map(|bound| bound.as_ref().map_or(dots, |at| at.span));
        let inclusive = matches!(range.limits, syn::RangeLimits::Closed(_));
        Expr { kind: ExprKind::Range(Range { start, end, inclusive }), span: first.to(last) }
    }

    fn unary(&mut self, unary: &syn::ExprUnary) -> Read {
        let sign = self.span(unary.op.span());
        if let (syn::UnOp::Neg(_), syn::Expr::Lit(literal)) = (&unary.op, &*unary.expr)
            && let syn::Lit::Int(_) | syn::Lit::Float(_) = literal.lit
        {
            let Expr { kind, span } = self.literal(&literal.lit, Some(sign));
            return (kind, span);
        }
        let operand = self.boxed(&unary.expr);
        let span = sign.to(operand.span);
        match unary.op {
            syn::UnOp::Deref(_) => (ExprKind::Deref(operand), span),
            syn::UnOp::Not(_) => (ExprKind::Unary(UnaryOp::Not, operand), span),
            _ => (ExprKind::Unary(UnaryOp::Neg, operand), span),
        }
    }

    fn binary(&mut self, binary: &syn::ExprBinary) -> Read {
        let (pair, span) = self.pair(&binary.left, &binary.right);
        macro_rules! operators {
            ($($plain:ident $assign:ident $op:ident,)* ; $($compare:ident)*) => {
                match binary.op {
                    $(syn::BinOp::$plain(_) => {
                        ExprKind::Binary(Operator::Arithmetic(BinaryOp::$op), pair)
                    }
                    syn::BinOp::$assign(_) => ExprKind::Assign(Some(BinaryOp::$op), pair),)*
                    $(syn::BinOp::$compare(_) => {
                        ExprKind::Binary(Operator::Compare(CompareOp::$compare), pair)
                    })*
                    syn::BinOp::And(_) => ExprKind::Binary(Operator::And, pair),
                    syn::BinOp::Or(_) => ExprKind::Binary(Operator::Or, pair),
                    _ => {
                        self.refuse(&binary.op, "such operator", "use a method");
                        ExprKind::Error
                    }
                }
            };
        }
        let kind = operators! {
            Add AddAssign Add, Sub SubAssign Sub, Mul MulAssign Mul, Div DivAssign Div,
            Rem RemAssign Rem, BitAnd BitAndAssign And, BitOr BitOrAssign Or,
            BitXor BitXorAssign Xor, Shl ShlAssign Shl, Shr ShrAssign Shr,;
            Eq Ne Lt Le Gt Ge
        };
        (kind, span)
    }

    pub(super) fn path_expr(&mut self, path: &syn::ExprPath) -> Expr {
        let path = self.path(path.qself.as_ref(), &path.path);
        Expr { span: path.span, kind: ExprKind::Path(path) }
    }

    fn call(&mut self, call: &syn::ExprCall) -> Read {
        let callee = self.boxed(&call.func);
        let span = callee.span.to(self.span(call.paren_token.span.join()));
        (ExprKind::Call(callee, self.list(&call.args)), span)
    }

    fn closure(&mut self, closure: &syn::ExprClosure) -> Read {
        let earlier = self.mentions.len();
        let read = Closure {
            is_move: closure.capture.is_some(),
            params: closure.inputs.iter().map(|param| self.typed_pattern(param)).collect(),
            result: self.result(&closure.output),
            body: self.expr(&closure.body),
            mentions: self.mentions[earlier..].into(),
        };
        let span = self.span(closure.inputs_begin.span).to(self.span(closure.inputs_end.span));
        (ExprKind::Closure(read.into()), span)
    }

    fn method(&mut self, call: &syn::ExprMethodCall) -> Read {
        let method = Method {
            receiver: self.expr(&call.receiver),
            name: self.ident(&call.method),
            generics: call
                .turbofish
                .as_ref()
                .map_or(Vec::new(), |list| self.generic_arguments(list).0),
            arguments: self.list(&call.args),
        };
        let span = method.receiver.span.to(self.span(call.paren_token.span.join()));
        (ExprKind::Method(method.into()), span)
    }

    fn struct_literal(&mut self, literal: &syn::ExprStruct) -> Read {
        let path = self.path(literal.qself.as_ref(), &literal.path);
        let span = path.span.to(self.span(literal.brace_token.span.join()));
        let field = |field: &syn::FieldValue| (self.member(&field.member), self.expr(&field.expr));
        let fields = literal.fields.iter().map(field).collect();
        (
            ExprKind::Struct(
                path.into(),
                fields,
                literal.rest.as_ref().map(|rest| self.boxed(rest)),
            ),
            span,
        )
    }

    pub(super) fn member(&self, member: &syn::Member) -> Ident {
        match member {
            syn::Member::Named(name) => self.ident(name),
            syn::Member::Unnamed(part) => {
                Ident { text: part.index.to_string().into(), span: self.span(part.span) }
            }
        }
    }

    fn lifetime(&self, name: &syn::Lifetime) -> Ident {
        let span = self.span(name.apostrophe).to(self.span(name.ident.span()));
        Ident { text: name.to_string().into(), span }
    }

    fn label(&self, label: &Option<syn::Label>) -> Option<Ident> {
        label.as_ref().map(|label| self.lifetime(&label.name))
    }

    pub(super) fn block(&mut self, block: &syn::Block) -> Block {
        let items = block.stmts.iter().filter_map(|statement| match statement {
            syn::Stmt::Item(item) => Some(item),
            _ => None,
        });
        let items: Vec<_> = items.collect();
        let (outer, has_items) = (self.module, !items.is_empty() && self.fixed.is_none());
        let scope = has_items.then(|| self.add_module(None));
        if let Some(scope) = scope {
            self.fill_module(scope, items);
            self.module = scope;
        }
        let mut statements: Vec<_> =
            block.stmts.iter().filter_map(|at| self.statement(at)).collect();
        self.module = outer;
        let tail = match statements.pop_if(|last| matches!(last, Statement::Braced(_))) {
            Some(Statement::Braced(tail)) => Some(tail.into()),
            _ => None,
        };
        Block { scope, statements, tail, span: self.span(block.brace_token.span.join()) }
    }

    fn statement(&mut self, statement: &syn::Stmt) -> Option<Statement> {
        Some(match statement {
            syn::Stmt::Local(local) => {
                let ((pattern, ty), init) = (self.typed_pattern(&local.pat), local.init.as_ref());
                let value = init.map(|init| self.expr(&init.expr));
                let otherwise = init.and_then(|init| Some(self.expr(&init.diverge.as_ref()?.1)));
                Statement::Let(Let { pattern, ty, value, otherwise }.into())
            }
            // A `;` that stands alone.
            syn::Stmt::Expr(syn::Expr::Verbatim(tokens), _) if tokens.is_empty() => return None,
            syn::Stmt::Expr(expr, Some(_)) => Statement::Dropped(self.expr(expr)),
            syn::Stmt::Expr(expr, None) => Statement::Braced(self.expr(expr)),
            syn::Stmt::Macro(call) if call.semi_token.is_none() => {
                Statement::Braced(self.invocation(&call.mac))
            }
            syn::Stmt::Macro(call) => Statement::Dropped(self.invocation(&call.mac)),
            syn::Stmt::Item(_) => return None,
        })
    }
}
