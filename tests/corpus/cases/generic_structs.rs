//! Generic structs, enums and aliases: a delay line of any type and length.

struct Delay<T, const N: usize = 2> {
    slots: [T; N],
    next: usize,
}

impl<T: Copy, const N: usize> Delay<T, N> {
    fn new(fill: T) -> Self {
        Delay { slots: [fill; N], next: 0 }
    }

    /// Gives the value from `N` calls ago.
    fn push(&mut self, value: T) -> T {
        let oldest = self.slots[self.next];
        self.slots[self.next] = value;
        self.next = (self.next + 1) % N;
        oldest
    }
}

impl Delay<f32, 3> {
    fn mean(&self) -> f32 {
        (self.slots[0] + self.slots[1] + self.slots[2]) / 3.0
    }
}

#[derive(Clone, Copy)]
struct Stamped<T> {
    time: usize,
    value: T,
}

#[derive(Clone, Copy)]
enum Either<L, R> {
    Left(L),
    Right(R),
}

type Event<T> = Stamped<Either<T, f32>>;

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    let mut recent = Delay::<_, 3>::new(0.0);
    let mut events: Delay<Event<i32>> = Delay::new(Stamped { time: 0, value: Either::Left(0) });
    for time in 0..8 {
        recent.push(floats[time]);
        let value = match ints[time] {
            ..0 => Either::Right(recent.mean()),
            count => Either::Left(count),
        };
        let old = events.push(Stamped { time, value });
        out[old.time] = match old.value {
            Either::Left(count) => count as u32,
            Either::Right(mean) => mean.to_bits(),
        };
    }
}
