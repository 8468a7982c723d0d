//! The ways from views back to their origins, with the calls that they cross.
//!
//! Views are found after inlining, when a helper's parameter and a call's result are no longer
//! values of their own. But two spans show which calls lie between them.

use std::collections::HashMap;

use serde::Serialize;
use trilby_ir::{CallSite, InlinedAt, InlinedCalls, Span};
use trilby_passes::explain::Views;

use super::sources::Sources;

/// A view, or a call that one passes through.
#[derive(Serialize)]
pub(super) struct Step {
    line: u32,
    text: String,
    /// The steps that lead on. A view that is chosen as the kernel runs has several.
    from: Vec<usize>,
}

/// Where a view crosses the edge of a helper.
pub(super) struct Crossing<'a> {
    pub(super) call: &'a CallSite,
    /// Whether the call gives the view. Otherwise the view is from outside the call.
    pub(super) is_result: bool,
    pub(super) view: usize,
    /// The first step of the way from the line of the call.
    pub(super) step: usize,
}

pub(super) struct Trails<'a> {
    /// The first are the views, in their order.
    pub(super) steps: Vec<Step>,
    pub(super) crossings: Vec<Crossing<'a>>,
    views: &'a Views,
    calls: &'a InlinedCalls,
    sources: &'a Sources<'a>,
    ways: HashMap<(Option<InlinedAt>, usize), usize>,
}

impl<'a> Trails<'a> {
    pub(super) fn new(
        views: &'a Views,
        calls: &'a InlinedCalls,
        sources: &'a Sources,
    ) -> Trails<'a> {
        let steps = views.all.iter().map(|view| Step {
            line: sources.number(view.span.first_line()),
            text: view.description.clone(),
            from: Vec::new(),
        });
        let mut trails = Trails {
            steps: steps.collect(),
            crossings: Vec::new(),
            views,
            calls,
            sources,
            ways: HashMap::new(),
        };
        for (number, view) in views.all.iter().enumerate() {
            trails.steps[number].from =
                view.from.iter().map(|&from| trails.way(view.span.inlined_at, from)).collect();
        }
        trails
    }

    /// The first step towards `view`, from the body of the call `here` or else from the kernel's own.
    pub(super) fn way(&mut self, here: Option<InlinedAt>, view: usize) -> usize {
        let (home, calls) = (self.views.all[view].span.inlined_at, self.calls);
        if let Some(step) = (here == home).then_some(view).or(self.ways.get(&(here, view)).copied())
        {
            return step;
        }
        let around = |call: InlinedAt| calls.get(call).span.inlined_at;
        let inward =
            std::iter::successors(home, |&call| around(call)).find(|&call| around(call) == here);
        let number = inward.or(here).expect("every call lies within the kernel");
        let (call, is_result) = (calls.get(number), inward.is_some());
        let next = self.way(if is_result { inward } else { around(number) }, view);
        let words = match is_result {
            true => "the result of",
            // A helper may name a table itself.
            false if self.views.all[view].span == Span::NONE => "used in",
            false => "passed to",
        };
        let (text, step) = (format!("{words} this call of `{}`", call.helper), self.steps.len());
        let line = self.sources.number(call.span.first_line());
        self.steps.push(Step { line, text, from: vec![next] });
        self.crossings.push(Crossing {
            call,
            is_result,
            view,
            step: if is_result { step } else { next },
        });
        *self.ways.entry((here, view)).or_insert(step)
    }
}
