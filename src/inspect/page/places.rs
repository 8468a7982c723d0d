//! Numbers the places that code comes from: a line of source, in one inlined call of its helper.

use std::collections::HashMap;

use trilby_ir::{InlinedAt, InlinedCalls, Span};

use super::sources::Sources;

pub(super) struct Places<'a> {
    /// Each place's line, and the place of the call that it lies in, which comes earlier here.
    /// Place 0 is nowhere.
    pub(super) all: Vec<[u32; 2]>,
    numbers: HashMap<(u32, Option<InlinedAt>), u32>,
    calls: &'a InlinedCalls,
    sources: &'a Sources<'a>,
}

impl<'a> Places<'a> {
    pub(super) fn new(calls: &'a InlinedCalls, sources: &'a Sources) -> Places<'a> {
        Places { all: vec![[0, 0]], numbers: HashMap::from([((0, None), 0)]), calls, sources }
    }

    pub(super) fn of(&mut self, span: Span) -> u32 {
        let line = self.sources.number(span.first_line());
        let key = (line, span.inlined_at);
        self.numbers.get(&key).copied().unwrap_or_else(|| {
            let call = span.inlined_at.map_or(0, |call| self.of(self.calls.get(call).span));
            self.all.push([line, call]);
            *self.numbers.entry(key).or_insert(self.all.len() as u32 - 1)
        })
    }
}
