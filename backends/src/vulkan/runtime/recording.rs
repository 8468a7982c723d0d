//! Launches that are recorded once and submitted many times.

use std::sync::{Arc, Mutex};

use super::batch::Batch;
use super::call::Call;
use super::stream::{Shelf, Stream};
use crate::backend::Replay;
use crate::{Completion, Error};

/// Each replay in flight has a batch to itself, so that it has its own faults and times. Another
/// is recorded only when all are in flight.
pub(super) struct Recorded {
    stream: Arc<Stream>,
    calls: Vec<Call>,
    shelf: Arc<Shelf>,
    barriers: usize,
}

impl Recorded {
    pub(super) fn new(stream: Arc<Stream>, mut calls: Vec<Call>) -> Result<Recorded, Error> {
        calls.iter_mut().enumerate().for_each(|(number, call)| call.number = number);
        let batch = record(&stream, &calls)?;
        let (barriers, shelf) = (batch.conflicts(), Arc::new(Mutex::new(vec![batch])));
        Ok(Recorded { stream, calls, shelf, barriers })
    }
}

fn record(stream: &Stream, calls: &[Call]) -> Result<Batch, Error> {
    let mut batch = Batch::new(&stream.context)?;
    batch.begin(ash::vk::CommandBufferUsageFlags::empty())?;
    calls.iter().try_for_each(|call| batch.launch(call))?;
    batch.end().map(|()| batch)
}

impl Replay for Recorded {
    fn replay(&self) -> Result<Completion, Error> {
        self.stream.replay(&self.shelf, || record(&self.stream, &self.calls))
    }

    fn barriers(&self) -> usize {
        self.barriers
    }
}
