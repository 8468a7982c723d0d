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
#[derive(Clone, Copy)]
pub(super) struct Loan {
    /// As far as it was known when the loan was made.
    pub(super) mutability: Mutability,
    /// A type as it is written has none.
    node: Option<NodeIndex>,
}

impl Loan {
    pub(super) fn written(mutability: Mutability) -> Loan {
        Loan { mutability, node: None }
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

    /// Notes that a view is copied from `from` to `to`.
    pub(super) fn flow(&mut self, from: Loan, to: Loan, span: Span) {
        self.link(from, to, Edge { span, restricts: true });
    }

    /// Notes that a helper may give back, as `result`, a view of its `argument`.
    pub(super) fn pass_through(&mut self, argument: Loan, result: Loan, span: Span) {
        self.link(argument, result, Edge { span, restricts: false });
    }

    fn link(&mut self, from: Loan, to: Loan, edge: Edge) {
        if let (Some(from), Some(to)) = (from.node, to.node) {
            self.graph.add_edge(from, to, edge);
        }
    }

    /// Notes that the code at `span` needs `loan` to be mutable, in order to `action` it.
    pub(super) fn write(&mut self, loan: Loan, span: Span, action: &'static str) {
        self.writes.extend(loan.node.map(|node| (node, span, action)));
    }

    /// What `loan` allows. That is final after [`Loans::solve`].
    pub(super) fn mutability(&self, loan: Loan) -> Mutability {
        match loan.node {
            Some(node) if self.graph[node].read_only.is_some() => Mutability::ReadOnly,
            _ => loan.mutability,
        }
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

    /// Spreads the facts, and reports what breaks them.
    pub(super) fn solve(&mut self, errors: &mut Errors) {
        self.spread_read_only(errors);
        for &(node, span, action) in &self.writes {
            if let Some(cause) = &self.graph[node].read_only {
                errors.push(cause.error(span, action));
            }
        }
        self.check_owners(errors);
    }

    /// Earlier causes go first and replace later ones, so that a parameter gets the blame.
    fn spread_read_only(&mut self, errors: &mut Errors) {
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

    /// The shortest-lived owners go first, so that each node is visited once.
    fn check_owners(&self, errors: &mut Errors) {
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
