//! Starts the last work that was queued, while its caller is busy with something else.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use super::stream::Stream;
use crate::Error;

/// A thread in [`Stream::feed`]. It has ended once this is dropped.
pub(super) struct Feeder {
    stream: Arc<Stream>,
    thread: Option<JoinHandle<()>>,
}

impl Feeder {
    pub(super) fn start(stream: &Arc<Stream>) -> Result<Feeder, Error> {
        let fed = stream.clone();
        let thread = thread::Builder::new().name("trilby-vulkan".into()).spawn(move || fed.feed());
        let thread =
            thread.map_err(|error| Error::Limit(format!("cannot start a thread: {error}")))?;
        Ok(Feeder { stream: stream.clone(), thread: Some(thread) })
    }
}

impl Drop for Feeder {
    fn drop(&mut self) {
        self.stream.stop_feeding();
        _ = self.thread.take().map(JoinHandle::join);
    }
}
