//! The `#[parallel]` loops that a work-item is in: the trees of their variables, and which of the
//! work-item's own accesses they leave unordered.

use trilby_ir::BinaryOp;
use trilby_ir::reduction::Tree;

use super::datum::Datum;

/// They are innermost last.
#[derive(Clone, Default)]
pub(super) struct ParallelLoops {
    open: Vec<Open>,
    /// Counts the iterations that have begun and the loops that have ended.
    clock: u64,
}

#[derive(Clone)]
struct Open {
    /// The first value of each variable, and a tree for each of its lanes.
    variables: Vec<(Datum, Vec<Tree>)>,
    /// The clock when its first iteration began, and when the one in hand did.
    first: u64,
    current: u64,
}

impl ParallelLoops {
    /// Becomes that of a new work-item.
    pub(super) fn clear(&mut self) {
        self.open.clear();
        self.clock = 0;
    }

    /// A loop begins, with variables that have these operators and values.
    pub(super) fn fork<'d>(&mut self, variables: impl Iterator<Item = (BinaryOp, &'d Datum)>) {
        let variable = |(op, first): (BinaryOp, &Datum)| {
            (first.clone(), first.leaves().iter().filter_map(|it| Tree::new(op, it.ty())).collect())
        };
        let first = self.clock + 1;
        self.open.push(Open {
            variables: variables.map(variable).collect(),
            first,
            current: first,
        });
    }

    fn innermost(&mut self) -> &mut Open {
        self.open.last_mut().expect("a loop has begun")
    }

    /// An iteration begins. Gives what each variable starts from.
    pub(super) fn restart(&mut self) -> Vec<Datum> {
        self.clock += 1;
        self.innermost().current = self.clock;
        let variables = self.innermost().variables.iter();
        variables.map(|(first, trees)| first.like(trees.iter().map(Tree::identity))).collect()
    }

    pub(super) fn gather<'d>(&mut self, terms: impl Iterator<Item = &'d Datum>) {
        for ((_, trees), term) in self.innermost().variables.iter_mut().zip(terms) {
            trees.iter_mut().zip(term.leaves()).for_each(|(tree, &lane)| tree.push(lane));
        }
    }

    /// The loop has ended. Gives the result of each variable.
    pub(super) fn join(&mut self) -> Vec<Datum> {
        self.clock += 1;
        let result = |(first, trees): (Datum, Vec<Tree>)| {
            first.like(trees.into_iter().zip(first.leaves()).map(|(tree, &lane)| tree.finish(lane)))
        };
        self.open.pop().into_iter().flat_map(|it| it.variables).map(result).collect()
    }

    pub(super) fn now(&self) -> u64 {
        self.clock
    }

    /// Whether the moment `then` was in another iteration of a loop that is still open.
    pub(super) fn is_beside(&self, then: u64) -> bool {
        self.open.iter().any(|open| (open.first..open.current).contains(&then))
    }
}
