//! What a pass changed, as a unified diff.
//!
//! The printer numbers values in order, so one new operation renames all that follow. Lines are
//! therefore matched without those numbers, and a match stands if its names stand for the same
//! values.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::algorithms::{Capture, DiffHook, Replace};
use similar::udiff::UnifiedHunkHeader;
use similar::{Algorithm, DiffOp, DiffTag};
use trilby_ir::Span;
use trilby_ir::print::Listing;

use crate::Dump;

/// Unchanged lines on each side of a change.
const CONTEXT: usize = 2;

impl Dump {
    /// What has changed since `earlier`, as the hunks of a unified diff. A line whose values have
    /// only been renumbered is no change, so this may be empty although the texts differ.
    pub fn diff(&self, earlier: &Dump) -> String {
        let (before, after) = (&earlier.listing, &self.listing);
        let marked = |mark: char, lines: &[(String, Span)]| -> String {
            lines.iter().map(|(line, _)| format!("{mark}{line}\n")).collect()
        };
        let mut text = String::new();
        for hunk in similar::group_diff_ops(operations(before, after), CONTEXT) {
            text += &format!("{}\n", UnifiedHunkHeader::new(&hunk));
            for (tag, old, new) in hunk.iter().map(DiffOp::as_tag_tuple) {
                if tag != DiffTag::Equal {
                    text += &marked('-', &before.lines[old]);
                }
                text += &marked(if tag == DiffTag::Equal { ' ' } else { '+' }, &after.lines[new]);
            }
        }
        text
    }
}

/// The stretches of lines that are equal and that are changed, in order.
pub(super) fn operations(before: &Listing, after: &Listing) -> Vec<DiffOp> {
    let (old_keys, new_keys) = (keys(before), keys(after));
    // Past the deadline a diff is still right, only not the shortest.
    let deadline = Some(Instant::now() + Duration::from_secs(1));
    let matched =
        similar::capture_diff_slices_deadline(Algorithm::Myers, &old_keys, &new_keys, deadline);
    let (mut renaming, mut merged) = (Renaming::default(), Replace::new(Capture::new()));
    for operation in matched {
        let (DiffTag::Equal, old, new) = operation.as_tag_tuple() else {
            let Ok(()) = change(&mut merged, operation.old_range(), operation.new_range());
            continue;
        };
        for (old, new) in old.zip(new) {
            let Ok(()) = match renaming.explains(&before.lines[old].0, &after.lines[new].0) {
                true => merged.equal(old, new, 1),
                false => change(&mut merged, old..old + 1, new..new + 1),
            };
        }
    }
    let Ok(()) = merged.finish();
    merged.into_inner().into_ops()
}

/// Reports a change in two parts, because those are what `Replace` joins with their neighbours.
fn change<H: DiffHook>(hook: &mut H, old: Range<usize>, new: Range<usize>) -> Result<(), H::Error> {
    hook.delete(old.start, old.len(), new.start)?;
    hook.insert(old.end, new.start, new.len())
}

/// Each line without the numbers in its names, and with its place in the source.
fn keys(listing: &Listing) -> Vec<(String, Span)> {
    listing.lines.iter().map(|(line, span)| (words(line).map(stem).collect(), *span)).collect()
}

/// The names and numbers of a line, and what stands between them.
fn words(line: &str) -> impl Iterator<Item = &str> {
    let is_mark = |symbol: char| !symbol.is_alphanumeric() && symbol != '_';
    line.split_inclusive(is_mark).flat_map(move |piece| {
        <[&str; 2]>::from(piece.split_at(piece.trim_end_matches(is_mark).len()))
    })
}

/// `v` for `v12`, and `sum` for `sum_3`.
fn stem(word: &str) -> &str {
    let unnumbered = word.trim_end_matches(|symbol: char| symbol.is_ascii_digit());
    if unnumbered == "v" { unnumbered } else { unnumbered.strip_suffix('_').unwrap_or(word) }
}

/// What each name of one function has become, and what each new name was.
#[derive(Default)]
struct Renaming<'a> {
    forward: HashMap<&'a str, &'a str>,
    backward: HashMap<&'a str, &'a str>,
}

impl<'a> Renaming<'a> {
    /// Whether two lines with one key differ only by the renaming, which learns from them.
    fn explains(&mut self, old: &'a str, new: &'a str) -> bool {
        if old.starts_with("fn ") {
            *self = Renaming::default();
        }
        let mut agrees = true;
        for (old, new) in words(old).zip(words(new)) {
            if !self.forward.contains_key(old) && !self.backward.contains_key(new) {
                self.forward.insert(old, new);
                self.backward.insert(new, old);
            }
            agrees &= self.forward.get(old) == Some(&new);
        }
        agrees
    }
}
