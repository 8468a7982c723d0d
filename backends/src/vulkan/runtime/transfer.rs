//! Copies between the host and a device, in chunks, so that the host's copying overlaps the device's.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::batch::STAGING_BYTES;
use super::context::lock;
use super::memory::{Buffer, Span};
use super::stream::Stream;
use crate::Error;

/// The chunks of a download that are under way at once.
const CHUNKS_AHEAD: usize = 3;

pub(super) fn upload(
    stream: &Stream,
    to: &Arc<Buffer>,
    offset: u64,
    bytes: &[u8],
) -> Result<(), Error> {
    let mut done = 0;
    while done < bytes.len() {
        done += stream.append(|batch| batch.upload(to, offset + done as u64, &bytes[done..]))?.0;
    }
    Ok(())
}

/// The host memory that downloads pass through, when none is using it.
#[derive(Default)]
pub(super) struct Transfers(Mutex<Vec<Arc<Buffer>>>);

impl Transfers {
    pub(super) fn download(
        &self,
        stream: &Stream,
        from: &Arc<Buffer>,
        offset: u64,
        bytes: &mut [u8],
    ) -> Result<(), Error> {
        if bytes.is_empty() {
            return stream.finish();
        }
        let starts = (offset..).step_by(STAGING_BYTES as usize);
        let mut chunks = bytes.chunks_mut(STAGING_BYTES as usize).zip(starts);
        let mut under_way = VecDeque::new();
        loop {
            for (chunk, start) in chunks.by_ref().take(CHUNKS_AHEAD - under_way.len()) {
                let spare = lock(&self.0).pop();
                let staging =
                    spare.map_or_else(|| Buffer::on_host(&stream.context, STAGING_BYTES), Ok)?;
                let source = Span::new(from, start, chunk.len() as u64);
                let ((), number) = stream.append(|batch| {
                    batch.download(&source, &Span::whole(&staging));
                    Ok(())
                })?;
                under_way.push_back((number, staging, chunk));
            }
            let Some((number, staging, chunk)) = under_way.pop_front() else { return Ok(()) };
            stream.wait(number)?;
            // SAFETY: the device's copy is over, and no other download has the buffer.
            chunk.copy_from_slice(unsafe { staging.read(0, chunk.len()) });
            let mut spare = lock(&self.0);
            if spare.len() < CHUNKS_AHEAD {
                spare.push(staging);
            }
        }
    }
}
