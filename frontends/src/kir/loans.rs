//! Where each view of a function may come from.
//!
//! Every reference in a type is a node of a graph, with an edge wherever a view is copied. Two
//! facts spread along the edges: that a view is read-only, and that it refers to a variable of
//! some block. So a variable that is ever given a read-only view is read-only, and an error can
//! name the buffer that made it so.

use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;
use rustc_hash::FxHashSet;
use trilby_ir::{Diagnostic, Mutability, Name, Span};

use super::errors::{Errors, error};

/// The `&` or `&mut` of one reference.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Loan {
    /// As far as it was known when the loan was made.
    pub(super) mutability: Mutability,
    /// A frozen type has none.
    node: Option<NodeIndex>,
}

impl Loan {
    pub(super) fn written(mutability: Mutability) -> Loan {
        Loan { mutability, node: None }
    }

    pub(super) fn is_read_only(self) -> bool {
        self.mutability == Mutability::ReadOnly
    }
}

/// Why something cannot be stored to.
#[derive(Clone, Copy)]
pub(super) enum Reason {
    Declared,
    Borrowed,
    Constant,
    Immutable,
    OutsideParallel,
    /// A type says `&`, at no place that can be named.
    Typed,
}

/// Something read-only, and the place that makes it so.
#[derive(Clone)]
pub(super) struct Cause {
    pub(super) name: Name,
    pub(super) span: Span,
    pub(super) reason: Reason,
}

impl Cause {
    /// The error of trying to `action` it at `span`.
    pub(super) fn error(&self, span: Span, action: &str) -> Diagnostic {
        let name = &self.name;
        let (what, label, help) = match self.reason {
            Reason::Typed => {
                let help = "take it as `&mut`, as `iter_mut` and `get_mut` do";
                return error(span, format!("cannot {action} what is behind a `&`"), help);
            }
            Reason::Declared => {
                ("read-only", "it is declared here", format!("declare `{name}` with `&mut`"))
            }
            Reason::Borrowed => {
                ("borrowed read-only", "it is borrowed here", "borrow it with `&mut`".into())
            }
            Reason::Constant => (
                "a constant",
                "it is declared here",
                format!("change a copy: `let mut copy = {name};`"),
            ),
            Reason::Immutable => {
                ("not `mut`", "it is declared here", format!("declare it as `mut {name}`"))
            }
            Reason::OutsideParallel => (
                "declared outside the `#[parallel]` loops",
                "it is declared here",
                trilby_ir::builder::ACCEPTED_FORMS.into(),
            ),
        };
        error(span, format!("cannot {action} `{name}`, which is {what}"), help)
            .with_label(self.span, label)
    }
}

/// A variable whose memory ends with its block.
#[derive(Clone)]
pub(super) struct Owner {
    pub(super) name: Name,
    pub(super) span: Span,
    /// How many blocks are round it.
    pub(super) depth: usize,
}

/// What is known of a loan before anything spreads.
#[derive(Default)]
pub(super) struct Facts {
    pub(super) read_only: Option<Cause>,
    /// Whether its type says `&mut`, so that it refuses a read-only view.
    pub(super) demands_mutable: bool,
    pub(super) owner: Option<Owner>,
    /// The depth of the block that keeps the view, unless it is only passing.
    pub(super) kept_at: Option<usize>,
}

struct Edge {
    span: Span,
    /// False across a call, where the signature says what the result allows.
    restricts: bool,
}

#[derive(Default)]
pub(super) struct Loans {
    graph: DiGraph<Facts, Edge>,
    /// Each loan that is written through, with the place and the verb for an error.
    writes: Vec<(NodeIndex, Span, &'static str)>,
}

impl Loans {
    pub(super) fn add(&mut self, mutability: Mutability, facts: Facts) -> Loan {
        Loan { mutability, node: Some(self.graph.add_node(facts)) }
    }

    /// A loan that allows just what its type says. `cause` explains a `&`.
    pub(super) fn declared(
        &mut self,
        mutability: Mutability,
        cause: Cause,
        kept_at: Option<usize>,
    ) -> Loan {
        let demands_mutable = mutability == Mutability::Mutable;
        let read_only = (!demands_mutable).then_some(cause);
        self.add(mutability, Facts { read_only, demands_mutable, kept_at, owner: None })
    }

    /// `loan`, with a node.
    fn live(&mut self, loan: Loan) -> Loan {
        let cause = || Cause { name: "".into(), span: Span::NONE, reason: Reason::Typed };
        if loan.node.is_some() { loan } else { self.declared(loan.mutability, cause(), None) }
    }

    /// Notes that a view is copied from `from` to `to`.
    pub(super) fn flow(&mut self, from: Loan, to: Loan, span: Span) {
        let (from, to) = (self.live(from), self.live(to));
        self.link(from, to, Edge { span, restricts: true });
        // A trait may depend on `&` or `&mut`, and so cannot wait for the facts to spread.
        if let (Some(from), Some(to)) = (from.node, to.node)
            && !self.graph[to].demands_mutable
            && self.graph[to].read_only.is_none()
        {
            self.graph[to].read_only = self.graph[from].read_only.clone();
        }
    }

    /// Notes that a function may pass on, as `result`, a view of its `argument`.
    pub(super) fn pass_through(&mut self, argument: Loan, result: Loan, span: Span) {
        self.link(argument, result, Edge { span, restricts: false });
    }

    /// `loan`, which may be a view of any of `sources`.
    pub(super) fn derived(&mut self, loan: Loan, sources: &[Loan], span: Span) -> Loan {
        let loan = self.live(loan);
        sources.iter().for_each(|&source| self.pass_through(source, loan, span));
        loan
    }

    fn link(&mut self, from: Loan, to: Loan, edge: Edge) {
        if let (Some(from), Some(to)) = (from.node, to.node) {
            self.graph.add_edge(from, to, edge);
        }
    }

    /// Notes that the code at `span` needs `loan` to be mutable, in order to `action` it.
    pub(super) fn write(&mut self, loan: Loan, span: Span, action: &'static str) {
        let loan = self.live(loan);
        self.writes.extend(loan.node.map(|node| (node, span, action)));
    }

    /// What `loan` allows, with no node. That is final after [`Loans::check_writes`].
    pub(super) fn frozen(&self, loan: Loan) -> Loan {
        Loan::written(match loan.node {
            Some(node) if self.graph[node].read_only.is_some() => Mutability::ReadOnly,
            _ => loan.mutability,
        })
    }

    /// Whether its type says `&mut`.
    pub(super) fn demands_mutable(&self, loan: Loan) -> bool {
        loan.node.map_or(!loan.is_read_only(), |node| self.graph[node].demands_mutable)
    }

    /// A test of whether a loan may end up in one of `results`.
    pub(super) fn reaching(&self, results: &[Loan]) -> impl Fn(Loan) -> bool + use<> {
        let mut pending: Vec<_> = results.iter().filter_map(|loan| loan.node).collect();
        let mut seen = FxHashSet::default();
        while let Some(node) = pending.pop() {
            if seen.insert(node) {
                pending.extend(self.graph.neighbors_directed(node, Direction::Incoming));
            }
        }
        move |loan| loan.node.is_some_and(|node| seen.contains(&node))
    }

    /// Settles which loans are read-only, and reports the stores through them.
    pub(super) fn check_writes(&mut self, errors: &Errors) {
        self.spread_read_only(errors);
        for &(node, span, action) in &self.writes {
            if let Some(cause) = &self.graph[node].read_only {
                errors.push(cause.error(span, action));
            }
        }
    }

    /// Earlier causes go first and replace later ones, so that a parameter gets the blame.
    fn spread_read_only(&mut self, errors: &Errors) {
        let mut seen = FxHashSet::default();
        for root in self.graph.node_indices() {
            let Some(cause) = self.graph[root].read_only.clone() else { continue };
            let mut pending = vec![root];
            while let Some(node) = pending.pop() {
                if !seen.insert(node) {
                    continue;
                }
                self.graph[node].read_only = Some(cause.clone());
                for edge in self.graph.edges(node).filter(|edge| edge.weight().restricts) {
                    if self.graph[edge.target()].demands_mutable {
                        errors.push(cause.error(edge.weight().span, "make a `&mut` view of"));
                    } else {
                        pending.push(edge.target());
                    }
                }
            }
        }
    }

    /// Reports the views that outlive their variables. The shortest-lived owners go first, so that
    /// each node is visited once.
    pub(super) fn check_owners(&self, errors: &Errors) {
        let owned = |node: NodeIndex| Some((node, self.graph[node].owner.as_ref()?));
        let mut owners: Vec<(NodeIndex, &Owner)> =
            self.graph.node_indices().filter_map(owned).collect();
        owners.sort_by_key(|(_, owner)| std::cmp::Reverse(owner.depth));
        let mut seen = FxHashSet::default();
        for (root, Owner { name, span, depth }) in owners {
            let mut pending = vec![root];
            while let Some(node) = pending.pop() {
                for edge in self.graph.edges(node) {
                    if self.graph[edge.target()].kept_at.is_some_and(|kept| kept < *depth) {
                        let message = format!("this view would outlive `{name}`");
                        let help = format!("declare `{name}` further out, or copy its value");
                        let found = error(edge.weight().span, message, help);
                        errors.push(found.with_label(*span, "it lives to the end of its block"));
                    } else if seen.insert(edge.target()) {
                        pending.push(edge.target());
                    }
                }
            }
        }
    }
}
