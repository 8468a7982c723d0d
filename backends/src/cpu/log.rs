//! Collects the faults and prints of one launch, from all threads.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use smallvec::SmallVec;

use crate::sites::Sites;
use crate::{Error, Report};

/// A site, and the bits of its operands.
type Record = (u32, SmallVec<[u64; 4]>);

/// A work-item's z, y and x, which is the order of reports.
type Item = [u32; 3];

pub(super) struct Log<'a> {
    sites: &'a Sites,
    records: Mutex<Records>,
}

#[derive(Default)]
struct Records {
    fault: Option<(Item, Record)>,
    /// The first lines by work-item, and then by arrival, so that threads make no difference.
    lines: BTreeMap<(Item, usize), Record>,
    printed: usize,
}

impl<'a> Log<'a> {
    pub(super) fn new(sites: &'a Sites) -> Log<'a> {
        Log { sites, records: Mutex::default() }
    }

    pub(super) fn print(&self, item: Item, record: Record) {
        let mut records = self.records.lock().unwrap_or_else(PoisonError::into_inner);
        records.printed += 1;
        let arrival = records.printed;
        records.lines.insert((item, arrival), record);
        if records.lines.len() > Report::PRINTED_LINES {
            records.lines.pop_last();
        }
    }

    pub(super) fn fault(&self, item: Item, record: Record) {
        let mut records = self.records.lock().unwrap_or_else(PoisonError::into_inner);
        if records.fault.as_ref().is_none_or(|(lowest, _)| item < *lowest) {
            records.fault = Some((item, record));
        }
    }

    /// What was printed, or the fault of the lowest work-item.
    pub(super) fn finish(self) -> Result<Report, Error> {
        let records = self.records.into_inner().unwrap_or_else(PoisonError::into_inner);
        if let Some(([z, y, x], (site, operands))) = records.fault {
            return Err(self.sites.fault(site, &operands, [x, y, z]).into());
        }
        let lines = records.lines.values().map(|(site, operands)| self.sites.line(*site, operands));
        let printed_cut = records.printed > Report::PRINTED_LINES;
        Ok(Report { printed: lines.collect(), printed_cut, ..Report::default() })
    }
}
