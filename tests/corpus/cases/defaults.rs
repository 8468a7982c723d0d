//! `Default`, derived and written, and `..base`: a controller and its settings.

#[derive(Clone, Copy)]
struct Gains {
    proportional: f32,
    integral: f32,
    limit: f32,
}

impl Default for Gains {
    fn default() -> Self {
        Self { proportional: 0.8, integral: 0.1, limit: 1.0 }
    }
}

#[derive(Clone, Copy, Default)]
struct Controller {
    gains: Gains,
    sum: f32,
    last_errors: [f32; 2],
    steps: (u32, u32),
    has_saturated: bool,
}

fn step(state: Controller, error: f32) -> Controller {
    let Gains { proportional, integral, limit } = state.gains;
    let (free, saturated) = state.steps;
    if (proportional * error + integral * state.sum).abs() > limit {
        return Controller { has_saturated: true, steps: (free, saturated + 1), ..state };
    }
    let last_errors = [error, state.last_errors[0]];
    Controller { sum: state.sum + error, last_errors, steps: (free + 1, saturated), ..state }
}

pub fn run(ints: &[i32], floats: &[f32], out: &mut [u32]) {
    let tight = Gains { limit: floats[0].abs(), ..Gains::default() };
    let mut state = if ints[0] > 0 {
        Controller { gains: tight, ..Default::default() }
    } else {
        Controller::default()
    };
    for i in 0..4 {
        state = step(state, floats[2 * i + 1]);
    }
    out[0] = state.sum.to_bits();
    out[1] = state.last_errors[1].to_bits();
    out[2] = state.steps.0 * 10 + state.steps.1;
    out[3] = state.has_saturated as u32 + u32::default();
}
