//! A `match` on a pair of enums, with guards and `|`: mouse gestures.

#[derive(Clone, Copy, PartialEq)]
enum State {
    Idle,
    Pressed { at: i32 },
    Dragging { from: i32, to: i32 },
}

#[derive(Clone, Copy)]
enum Event {
    Press(i32),
    Move(i32),
    Release,
    Cancel,
}

const SLACK: i32 = 20;

/// The next state, and the length of a drag that has ended.
fn next(state: State, event: Event) -> (State, i32) {
    match (state, event) {
        (_, Event::Cancel) | (State::Pressed { .. }, Event::Release) => (State::Idle, 0),
        (State::Idle, Event::Press(at)) => (State::Pressed { at }, 0),
        (State::Pressed { at }, Event::Move(to)) if (to - at).abs() < SLACK => (state, 0),
        (State::Pressed { at: from } | State::Dragging { from, .. }, Event::Move(to)) => {
            (State::Dragging { from, to }, 0)
        }
        (State::Dragging { from, to }, Event::Release) => (State::Idle, to - from),
        (unchanged, _) => (unchanged, 0),
    }
}

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    let mut state = State::Idle;
    for i in 0..16 {
        let event = match floats[i] {
            ..-0.4 => Event::Press(ints[i]),
            -0.4..0.5 => Event::Move(ints[i]),
            0.5..=0.9 => Event::Release,
            _ => Event::Cancel,
        };
        let (after, dragged) = next(state, event);
        (out[i], out[16 + i]) = (dragged as u32, (after != state) as u32);
        state = after;
    }
}
