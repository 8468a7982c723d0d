//! Runs a launch that has a time limit.
//!
//! Its long loops look at a word now and then, and a timer sets that word. It lies in the device's
//! own memory, where the host can map that: a GPU keeps a word of host memory in its cache, and would
//! never see the change. A launch without such loops is long only if it has many parts, so the clock
//! is read between those.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use super::call::Call;
use super::memory::Buffer;
use super::receipt::Receipt;
use super::stream::Stream;
use crate::deadline::Deadline;
use crate::launch::Ticket;
use crate::sites::Sites;
use crate::{Completion, Error};

/// Runs `call`, whose shader watches `expired`, and waits for it.
pub(super) fn run(
    stream: &Arc<Stream>,
    call: &Call,
    expired: &Buffer,
    limit: Duration,
    sites: &Sites,
) -> Result<Completion, Error> {
    // The time of earlier work does not count.
    stream.finish()?;
    let deadline = Deadline::after(Some(limit));
    thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        let timer = move || {
            if ended.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
                expired.raise_flag();
            }
        };
        let started = thread::Builder::new().spawn_scoped(scope, timer);
        started.map_err(|error| Error::Limit(format!("cannot start a thread: {error}")))?;
        let mut receipt = Receipt::new(stream);
        for part in call.parts(call.forecast()) {
            if part.first != [0; 3] && deadline.has_passed() {
                return Ok(Completion::done(Err(sites.expiry().into())));
            }
            stream.launch_part(call, &part, &mut receipt)?;
            if receipt.wait().is_err() {
                break;
            }
        }
        Ok(receipt.into())
    })
}
