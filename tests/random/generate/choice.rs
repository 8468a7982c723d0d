//! Random choices that stay as they are when another part of the program is pruned.
//!
//! That is how a failing program shrinks: it is written again with less in it, so it is still
//! well-typed and free of races.

use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;

use super::Generator;

/// A statement, an expression or a variable. It is also the seed of the choices inside it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Node(u64);

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Generator<'_> {
    pub(super) fn next_node(&mut self) -> Node {
        Node(self.rng.u64(..))
    }

    /// Makes a part that the shrinker may prune, unless it has.
    pub(super) fn node<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let node = self.next_node();
        self.node_of(node, make)
    }

    /// The same, for the one part that belongs to the variable `node`.
    pub(super) fn node_of<T>(
        &mut self,
        node: Node,
        make: impl FnOnce(&mut Self) -> T,
    ) -> Option<T> {
        if self.pruned.contains(&node) {
            return None;
        }
        let outer = std::mem::replace(&mut self.rng, Rng::with_seed(node.0));
        let made = make(self);
        self.rng = outer;
        self.nodes.push(node);
        Some(made)
    }

    /// The choices about `name`, which do not depend on who asks first.
    pub(super) fn rng_of(&self, name: &str) -> Rng {
        Rng::with_seed(hash((self.seed, name)))
    }

    /// One of `candidates`, and the same one if others go away.
    pub(super) fn elect<T>(&mut self, candidates: Vec<(Node, T)>) -> Option<T> {
        let salt = self.next_node();
        candidates.into_iter().max_by_key(|(node, _)| hash((salt, node))).map(|(_, winner)| winner)
    }

    pub(super) fn below(&mut self, count: usize) -> usize {
        self.rng.usize(..count)
    }

    pub(super) fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    pub(super) fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())].clone()
    }
}
