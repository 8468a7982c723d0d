//! Launches that are recorded once and submitted many times.

use std::sync::{Arc, Mutex};

use super::batch::Batch;
use super::call::{Call, Part};
use super::context::lock;
use super::hazards::Hazards;
use super::pace::{Forecast, SUBMISSION};
use super::receipt::Receipt;
use super::stream::{Shelf, Stream};
use crate::backend::Replay;
use crate::{Completion, Error};

pub(super) struct Recorded {
    stream: Arc<Stream>,
    calls: Vec<Call>,
    schedule: Mutex<Schedule>,
}

/// The calls, cut into submissions by what was then expected of them.
struct Schedule {
    forecasts: Vec<Forecast>,
    submissions: Vec<Submission>,
}

/// Each replay in flight has a batch to itself, so that it has its own faults and times. Another
/// is recorded only when all are in flight.
#[derive(Default)]
struct Submission {
    /// Each, after the position of its call.
    parts: Vec<(usize, Part)>,
    seconds: f64,
    shelf: Arc<Shelf>,
}

impl Schedule {
    fn of(calls: &[Call]) -> Schedule {
        let forecasts: Vec<Forecast> = calls.iter().map(Call::forecast).collect();
        let mut submissions = Vec::<Submission>::new();
        for (number, (call, &forecast)) in calls.iter().zip(&forecasts).enumerate() {
            for part in call.parts(forecast) {
                let last = match submissions.last_mut() {
                    Some(last) if last.seconds + part.forecast.seconds <= SUBMISSION => last,
                    _ => submissions.push_mut(Submission::default()),
                };
                last.seconds += part.forecast.seconds;
                last.parts.push((number, part));
            }
        }
        Schedule { forecasts, submissions }
    }

    /// Whether what is now expected of `calls` asks for another schedule.
    fn is_stale(&self, calls: &[Call]) -> bool {
        let (mut then, mut now) = (0.0, 0.0);
        for (old, new) in self.forecasts.iter().zip(calls.iter().map(Call::forecast)) {
            if old.samples != new.samples {
                return true;
            }
            (then, now) = (then + old.seconds, now + new.seconds);
        }
        f64::max(then, now) > f64::max(1.5 * f64::min(then, now), SUBMISSION)
    }
}

impl Recorded {
    pub(super) fn new(stream: Arc<Stream>, calls: Vec<Call>) -> Result<Recorded, Error> {
        let recorded = Recorded { schedule: Mutex::new(Schedule::of(&calls)), stream, calls };
        for submission in &lock(&recorded.schedule).submissions {
            lock(&submission.shelf).push(recorded.record(submission)?);
        }
        Ok(recorded)
    }

    fn record(&self, submission: &Submission) -> Result<Batch, Error> {
        let mut batch = Batch::new(&self.stream.context)?;
        batch.begin(ash::vk::CommandBufferUsageFlags::empty())?;
        for (number, part) in &submission.parts {
            batch.launch(&self.calls[*number], part, *number)?;
        }
        batch.end().map(|()| batch)
    }
}

impl Replay for Recorded {
    fn replay(&self) -> Result<Completion, Error> {
        let (mut schedule, mut receipt) = (lock(&self.schedule), Receipt::new(&self.stream));
        if schedule.is_stale(&self.calls) {
            *schedule = Schedule::of(&self.calls);
        }
        for submission in &schedule.submissions {
            self.stream.replay(&submission.shelf, || self.record(submission), &mut receipt)?;
        }
        Ok(receipt.into())
    }

    fn barriers(&self) -> usize {
        let mut hazards = Hazards::default();
        self.calls.iter().filter(|call| hazards.admit(call.uses())).count()
    }
}
