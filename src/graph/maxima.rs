//! The greatest number that was noted for any byte of a window: a segment tree over addresses.

use std::ops::Range;

use crate::storage::Window;

/// Each operation takes logarithmic time, however many other windows overlap its own.
#[derive(Clone)]
pub(super) struct Maxima<T> {
    /// Where any window starts or ends, in order. Leaf `n` is the bytes from bound `n` to the next.
    bounds: Vec<usize>,
    /// Node 1 is the root, and the children of node `n` are `2 * n` and `2 * n + 1`.
    nodes: Vec<Node<T>>,
}

#[derive(Clone, Copy)]
struct Node<T> {
    /// The greatest that was noted for all of its bytes at once.
    of_all: Option<T>,
    /// The greatest that was noted here or below.
    of_any: Option<T>,
}

const ROOT: usize = 1;

impl<T: Copy + Ord> Maxima<T> {
    /// Nothing is noted yet. Only these `windows` may be used.
    pub(super) fn new<'w>(windows: impl Iterator<Item = &'w Window>) -> Maxima<T> {
        let mut bounds: Vec<_> =
            windows.map(Window::addresses).flat_map(|bytes| [bytes.start, bytes.end]).collect();
        bounds.sort_unstable();
        bounds.dedup();
        let nodes = vec![Node { of_all: None, of_any: None }; 2 * bounds.len().next_power_of_two()];
        Maxima { bounds, nodes }
    }

    pub(super) fn note(&mut self, window: &Window, value: T) {
        self.raise(ROOT, self.all_leaves(), &self.leaves(window), Some(value));
    }

    pub(super) fn get(&self, window: &Window) -> Option<T> {
        self.greatest(ROOT, self.all_leaves(), &self.leaves(window))
    }

    fn all_leaves(&self) -> Range<usize> {
        0..self.nodes.len() / 2
    }

    fn leaves(&self, window: &Window) -> Range<usize> {
        let leaf = |address| self.bounds.binary_search(&address).expect("the window was given");
        leaf(window.addresses().start)..leaf(window.addresses().end)
    }

    fn raise(&mut self, number: usize, own: Range<usize>, wanted: &Range<usize>, value: Option<T>) {
        let shared = shared_leaves(&own, wanted);
        if shared == 0 {
            return;
        }
        let node = &mut self.nodes[number];
        node.of_any = node.of_any.max(value);
        if shared == own.len() {
            node.of_all = node.of_all.max(value);
        } else {
            children(number, own).for_each(|(child, half)| self.raise(child, half, wanted, value));
        }
    }

    fn greatest(&self, number: usize, own: Range<usize>, wanted: &Range<usize>) -> Option<T> {
        match shared_leaves(&own, wanted) {
            0 => None,
            shared if shared == own.len() => self.nodes[number].of_any,
            _ => children(number, own)
                .map(|(child, half)| self.greatest(child, half, wanted))
                .fold(self.nodes[number].of_all, Option::max),
        }
    }
}

fn shared_leaves(a: &Range<usize>, b: &Range<usize>) -> usize {
    a.end.min(b.end).saturating_sub(a.start.max(b.start))
}

fn children(number: usize, leaves: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
    let middle = leaves.start.midpoint(leaves.end);
    [(2 * number, leaves.start..middle), (2 * number + 1, middle..leaves.end)].into_iter()
}

#[test]
fn it_agrees_with_a_list_of_every_note() {
    let mut rng = fastrand::Rng::with_seed(5);
    let arrays = [(); 2].map(|()| Window::zeroed(trilby_ir::Type::I32, &[40]).unwrap());
    let mut slice = || {
        let start = rng.usize(..=40);
        (
            arrays[rng.usize(..2)]
                .slice(start, rng.usize(..=40 - start) / rng.usize(1..6))
                .unwrap(),
            rng.u8(..),
        )
    };
    for count in [1, 2, 5, 17, 200] {
        let notes: Vec<_> = (0..count).map(|_| slice()).collect();
        let mut maxima = Maxima::new(notes.iter().map(|(window, _)| window));
        for (number, (window, value)) in notes.iter().enumerate() {
            let earlier = notes[..number].iter().filter(|(other, _)| other.overlaps(window));
            assert_eq!(maxima.get(window), earlier.map(|&(_, value)| value).max());
            maxima.note(window, *value);
        }
    }
}
