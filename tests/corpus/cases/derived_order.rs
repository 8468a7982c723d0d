//! Derived `PartialEq`, `PartialOrd` and `Ord`: field by field, variant by variant, and with NaN.

use std::cmp::Ordering;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    Idle,
    Normal(u8),
    Urgent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Job {
    priority: Priority,
    deadline: i32,
}

#[derive(PartialEq, PartialOrd)]
struct Score {
    margin: f32,
    moves: [i32; 2],
}

fn job(kind: i32, deadline: i32) -> Job {
    let priority = match kind & 3 {
        0 => Priority::Idle,
        3 => Priority::Urgent,
        level => Priority::Normal(level as u8),
    };
    Job { priority, deadline: deadline / 30 }
}

fn score(margin: i32, moves: &[i32]) -> Score {
    let margin = if margin < -35 { f32::NAN } else { (margin / 40) as f32 };
    Score { margin, moves: [moves[0] / 40, moves[1] / 40] }
}

pub fn run(ints: &[i32], _: &[f32], out: &mut [u32]) {
    let (a, b) = (job(ints[0], ints[1]), job(ints[2], ints[3]));
    out[0] = (a == b) as u32;
    out[1] = (a.priority != b.priority) as u32;
    out[2] = (a < b) as u32 + 2 * (a.priority >= Priority::Normal(2)) as u32;
    out[3] = a.cmp(&b) as i32 as u32;
    out[4] = a.max(b).deadline as u32;
    out[5] = std::cmp::min(a, b).deadline as u32;

    let (c, d) = (score(ints[4], &ints[5..]), score(ints[7], &ints[8..]));
    out[6] = (c == d) as u32 + 2 * (c <= d) as u32 + 4 * (c > d) as u32;
    out[7] = match c.partial_cmp(&d) {
        None => 0,
        Some(Ordering::Equal) => 1,
        Some(_) => 2,
    };
    out[8] = ((a.deadline, ints[10]) < (b.deadline, ints[11])) as u32;
}
