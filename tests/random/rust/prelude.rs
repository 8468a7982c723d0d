/// A number that depends on every part of a value.
trait Key {
    fn key(&self) -> i32;

    fn is_like(&self, period: i32) -> bool {
        self.key().rem_euclid(period) == 0
    }
}

fn mix(a: i32, b: i32) -> i32 {
    a.wrapping_mul(31).wrapping_add(b)
}

impl Key for bool {
    fn key(&self) -> i32 {
        *self as i32
    }
}

impl<T: Key + ?Sized> Key for &T {
    fn key(&self) -> i32 {
        (**self).key()
    }
}

impl<T: Key + ?Sized> Key for &mut T {
    fn key(&self) -> i32 {
        T::key(self)
    }
}

impl<T: Key> Key for [T] {
    fn key(&self) -> i32 {
        self.iter().fold(1, |all, x| mix(all, x.key()))
    }
}

impl<T: Key, const N: usize> Key for [T; N] {
    fn key(&self) -> i32 {
        mix(N as i32, self[..].key())
    }
}

impl<A: Key, B: Key> Key for (A, B) {
    fn key(&self) -> i32 {
        mix(self.0.key(), self.1.key())
    }
}

impl<T: Key> Key for Option<T> {
    fn key(&self) -> i32 {
        self.as_ref().map_or(-7, |x| mix(1, x.key()))
    }
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Either<A, B> {
    Left(A),
    Right { value: B },
    Neither,
}

impl<A: Key, B: Key> Key for Either<A, B> {
    fn key(&self) -> i32 {
        match self {
            Self::Left(a) => mix(2, a.key()),
            Self::Right { value } => mix(3, value.key()),
            Self::Neither => 4,
        }
    }
}

fn choose<T>(is_first: bool, first: T, second: T) -> T {
    if is_first { first } else { second }
}

fn twice<T>(start: T, mut step: impl FnMut(T) -> T) -> T {
    let middle = step(start);
    step(middle)
}

fn constant<T: Copy>(value: T) -> impl Fn() -> T {
    move || value
}

/// An iterator that has only what Rust asks for.
#[derive(Clone)]
struct Span(i32, i32);

impl Iterator for Span {
    type Item = i32;

    fn next(&mut self) -> Option<i32> {
        (self.0 < self.1).then(|| {
            self.0 += 1;
            self.0 - 1
        })
    }
}

impl DoubleEndedIterator for Span {
    fn next_back(&mut self) -> Option<i32> {
        (self.0 < self.1).then(|| {
            self.1 -= 1;
            self.1
        })
    }
}
