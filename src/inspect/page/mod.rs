//! One self-contained HTML page, as a function of plain data.
//!
//! The page holds that data as JSON, and its scripts make elements of it, so text stays text. The
//! lines of each tab are in an element of their own, which is read only when the tab is opened.

mod buttons;
mod places;
mod sources;
mod trails;

use serde::Serialize;
use serde_json::{Value, json};
use similar::DiffTag;
use trilby_backends::{Line, LineKind, Listing};
use trilby_ir::{InlinedCalls, SourceLine, print};
use trilby_passes::explain::Views;

use self::places::Places;
use self::sources::Sources;
use self::trails::Trails;
use super::lines::Lines;
use super::{Explanation, Remark, Section, diff};

/// All that a page shows.
pub(super) struct Page<'a> {
    /// The kernel's name.
    pub(super) name: &'a str,
    pub(super) source: &'a Lines<'a>,
    /// The line at which it is declared.
    pub(super) start: SourceLine,
    pub(super) defines: &'a [(String, String)],
    /// The calls that every span here refers to.
    pub(super) calls: &'a InlinedCalls,
    pub(super) views: &'a Views,
    pub(super) explanation: &'a Explanation,
    pub(super) stages: &'a [Stage<'a>],
    pub(super) code: &'a [Code<'a>],
}

/// A step of the compiler. It need not follow the one before it, nor have a name of its own.
pub(super) struct Stage<'a> {
    pub(super) name: &'a str,
    /// The device whose launch adds it, unless every kernel goes through it.
    pub(super) device: Option<&'a str>,
    pub(super) description: &'a str,
    pub(super) before: &'a print::Listing,
    pub(super) after: &'a print::Listing,
}

/// A form of the generated code.
pub(super) struct Code<'a> {
    pub(super) name: &'a str,
    /// The device that it is for. Its tab follows that device's stages.
    pub(super) device: Option<&'a str>,
    pub(super) description: &'a str,
    /// Its lines, or why there are none.
    pub(super) listing: Result<Listing, String>,
}

impl Page<'_> {
    pub(super) fn html(&self) -> String {
        let sources = Sources::new(self.source);
        let mut texts =
            Texts { places: Places::new(self.calls, &sources), elements: Vec::new(), latest: None };
        let mut tabs = vec![explanation_tab(self.explanation, &sources)];
        for stages in self.stages.chunk_by(|a, b| a.device == b.device) {
            tabs.extend(stages.iter().map(|stage| texts.stage_tab(stage)));
            let own = self.code.iter().filter(|code| code.device == stages[0].device);
            tabs.extend(own.map(|code| texts.code_tab(code)));
        }
        let mut trails = Trails::new(self.views, self.calls, &sources);
        let buttons = buttons::of(&sources, self.views, &mut trails);
        let start = sources.number(self.start);
        let used = texts.places.all.iter().map(|&[line, _]| line).chain([start]);
        let page = json!({
            "name": self.name,
            "file": self.explanation.file,
            "files": sources.files_with(used),
            "start": start,
            "defines": self.defines,
            "places": texts.places.all,
            "steps": trails.steps,
            "buttons": buttons,
            "tabs": tabs,
        });
        format!(
            include_str!("page.html"),
            style = include_str!("page.css"),
            data = element("page", &page) + &texts.elements.concat(),
            script = concat!(
                include_str!("text.js"),
                include_str!("rows.js"),
                include_str!("tabs.js"),
                include_str!("page.js")
            ),
        )
    }
}

/// JSON in an element. Only a `<` could end that, and JSON has those only in strings.
fn element(id: &str, data: &impl Serialize) -> String {
    let json = serde_json::to_string(data).expect("it is lists, numbers and text");
    format!("<script type=application/json id={id}>{}</script>\n", json.replace('<', "\\u003c"))
}

fn explanation_tab(explanation: &Explanation, sources: &Sources) -> Value {
    let remark = |Remark { place, source, sentences, .. }: &Remark| json!({ "line": sources.number(*place), "source": source, "sentences": sentences });
    let section = |Section { title, remarks }: &Section| json!({ "title": title, "remarks": remarks.iter().map(remark).collect::<Vec<_>>() });
    let sections: Vec<_> = explanation.sections.iter().map(section).collect();
    json!({ "kind": "explanation", "name": "explain", "device": null, "sections": sections })
}

/// The lines of a tab, as columns, which take less room than rows would.
#[derive(Serialize)]
struct Columns<'a> {
    texts: Vec<&'a str>,
    places: Vec<u32>,
    /// For generated code, a letter for each line's kind, which is a capital on a fault path.
    kinds: String,
    depths: Vec<u32>,
}

/// Writes the lines of the tabs.
struct Texts<'a> {
    places: Places<'a>,
    elements: Vec<String>,
    /// The printed kernel in the last element. Most stages start from it, and many change nothing.
    latest: Option<&'a print::Listing>,
}

impl<'a> Texts<'a> {
    fn stage_tab(
        &mut self,
        &Stage { name, device, description, before, after }: &Stage<'a>,
    ) -> Value {
        let operations = if before == after { Vec::new() } else { diff::operations(before, after) };
        let changes = operations.iter().map(|operation| operation.as_tag_tuple());
        let changes = changes.filter(|(tag, ..)| *tag != DiffTag::Equal);
        let changes: Vec<_> =
            changes.map(|(_, old, new)| [old.len(), new.start, new.len()]).collect();
        json!({
            "kind": "stage",
            "device": device,
            "name": name,
            "description": description,
            "before": self.printed(before),
            "after": self.printed(after),
            "changes": changes,
        })
    }

    fn printed(&mut self, listing: &'a print::Listing) -> usize {
        if self.latest != Some(listing) {
            let (texts, places) =
                listing.lines.iter().map(|(text, span)| (&**text, self.places.of(*span))).unzip();
            self.add(&Columns { texts, places, kinds: String::new(), depths: Vec::new() });
            self.latest = Some(listing);
        }
        self.elements.len() - 1
    }

    fn code_tab(&mut self, Code { name, device, description, listing }: &Code) -> Value {
        let lines = match listing {
            Ok(listing) => &listing.lines,
            Err(reason) => {
                return json!({ "kind": "absent", "name": name, "device": device, "reason": reason });
            }
        };
        let (texts, places) =
            lines.iter().map(|line| (&*line.text, self.places.of(line.span))).unzip();
        let (kinds, depths) = lines.iter().map(|line| (letter(line), line.loop_depth)).unzip();
        self.add(&Columns { texts, places, kinds, depths });
        json!({ "kind": "code", "name": name, "device": device, "description": description, "lines": self.elements.len() - 1 })
    }

    fn add(&mut self, columns: &Columns) {
        self.latest = None;
        self.elements.push(element(&format!("lines-{}", self.elements.len()), columns));
    }
}

fn letter(line: &Line) -> char {
    let letter = match line.kind {
        LineKind::Heading => 'h',
        LineKind::Declaration => 'd',
        LineKind::Label => 'b',
        LineKind::LoopHeader => 'l',
        LineKind::Instruction => 'i',
    };
    if line.is_fault_path { letter.to_ascii_uppercase() } else { letter }
}
