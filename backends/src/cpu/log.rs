//! Collects the faults and prints of one launch, from all threads.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use smallvec::SmallVec;

use crate::deadline::Deadline;
use crate::sites::Sites;
use crate::sync::lock;
use crate::{Error, Report};

/// A site, and the bits of its operands.
type Record = (u32, SmallVec<[u64; 4]>);

/// A work-item's z, y and x, which is the order of reports.
type Item = [u32; 3];

pub(super) struct Log<'a> {
    sites: &'a Sites,
    deadline: Deadline,
    records: Mutex<Records>,
}

#[derive(Default)]
struct Records {
    fault: Option<(Item, Record)>,
    /// The first lines by work-item, and then by arrival, so that threads make no difference.
    lines: BTreeMap<(Item, usize), Record>,
    printed: usize,
    /// Whether work was left undone because the time was up.
    is_expired: bool,
}

impl<'a> Log<'a> {
    pub(super) fn new(sites: &'a Sites, time_limit: Option<Duration>) -> Log<'a> {
        Log { sites, deadline: Deadline::after(time_limit), records: Mutex::default() }
    }

    pub(super) fn print(&self, item: Item, record: Record) {
        let mut records = lock(&self.records);
        records.printed += 1;
        let arrival = records.printed;
        records.lines.insert((item, arrival), record);
        if records.lines.len() > Report::PRINTED_LINES {
            records.lines.pop_last();
        }
    }

    /// Gives whether it is a fault, which a look at the clock is only once the time is up.
    pub(super) fn fault(&self, item: Item, record: Record) -> bool {
        if self.sites.is_safepoint(record.0) && !self.deadline.has_passed() {
            return false;
        }
        let mut records = lock(&self.records);
        if records.fault.as_ref().is_none_or(|(lowest, _)| item < *lowest) {
            records.fault = Some((item, record));
        }
        true
    }

    /// Gives whether the time is up, and then makes that the launch's fault unless it has one.
    pub(super) fn expire(&self) -> bool {
        let has_passed = self.deadline.has_passed();
        if has_passed {
            lock(&self.records).is_expired = true;
        }
        has_passed
    }

    /// What was printed, or the fault of the lowest work-item.
    pub(super) fn finish(self) -> Result<Report, Error> {
        let records = self.records.into_inner().unwrap_or_else(PoisonError::into_inner);
        if let Some(([z, y, x], (site, operands))) = records.fault {
            return Err(self.sites.fault(site, &operands, [x, y, z]).into());
        }
        if records.is_expired {
            return Err(self.sites.expiry().into());
        }
        let lines = records.lines.values().map(|(site, operands)| self.sites.line(*site, operands));
        let printed_cut = records.printed > Report::PRINTED_LINES;
        Ok(Report { printed: lines.collect(), printed_cut, ..Report::default() })
    }
}
