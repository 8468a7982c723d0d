//! One self-contained HTML page about a kernel.
//!
//! All text is written here, escaped, as elements; the script only shows and marks them. An
//! element that belongs to a line of source says so in `data-line`.

mod markup;
mod source;

use similar::{DiffOp, DiffTag};
use trilby_ir::Span;

use self::markup::{code, escaped, prose};
use super::{Explanation, diff};
use crate::{Dump, Emit, Kernel};

/// A tab, and what it shows.
struct Panel {
    name: &'static str,
    /// Whether it is a pass that changed nothing.
    is_idle: bool,
    html: String,
}

impl Kernel {
    /// A web page with the source, the [explanation](Kernel::explain), what each pass changed, and
    /// the generated code. It needs no other file and no network.
    pub fn html(&self) -> String {
        let (findings, dumps) = (self.findings(), self.dumps());
        let explanation = self.explanation(&findings);
        let forms = [("clif", Emit::Clif), ("asm", Emit::Assembly), ("spirv", Emit::SpirvText)];
        let panels: Vec<Panel> = [explained(&explanation)]
            .into_iter()
            .chain(dumps.array_windows().filter_map(changed))
            .chain(forms.map(|(name, form)| self.generated(name, form)))
            .collect();
        let lines = dumps.iter().flat_map(|dump| &dump.listing.lines).map(|(_, span)| span.line);
        format!(
            include_str!("page.html"),
            name = escaped(self.name()),
            file = escaped(
                &self
                    .defines()
                    .iter()
                    .fold(explanation.file.clone(), |all, (name, value)| format!(
                        "{all}, {name} = {value}"
                    ))
            ),
            start = self.compiled().source().function.span.line,
            source = source::lines(&self.lines(), &lines.collect(), &findings.views),
            views = source::views(&findings.views),
            tabs = panels.iter().map(Panel::tab).collect::<String>(),
            panels = panels.iter().map(Panel::section).collect::<String>(),
            style = include_str!("page.css"),
            script = include_str!("page.js"),
        )
    }

    fn generated(&self, name: &'static str, form: Emit) -> Panel {
        let html = match self.emit(form) {
            Ok(text) => format!("<pre>{}</pre>", escaped(&String::from_utf8_lossy(&text))),
            Err(error) => format!("<pre class=note>{}</pre>", escaped(&error.to_string())),
        };
        Panel { name, is_idle: false, html }
    }
}

impl Panel {
    fn tab(&self) -> String {
        let (name, class) = (self.name, if self.is_idle { " class=idle" } else { "" });
        format!("<button role=tab id=tab-{name} aria-controls=panel-{name}{class}>{name}</button>")
    }

    fn section(&self) -> String {
        let Panel { name, html, .. } = self;
        format!(
            "<section role=tabpanel id=panel-{name} aria-labelledby=tab-{name} tabindex=0>{html}</section>\n"
        )
    }
}

fn explained(explanation: &Explanation) -> Panel {
    let mut html = String::new();
    for section in &explanation.sections {
        html += &format!("<h2>{}</h2>", section.title);
        for remark in &section.remarks {
            let items: String =
                remark.sentences.iter().map(|text| format!("<li>{}", prose(text))).collect();
            html += &match remark.line {
                Some(line) => format!(
                    "<div class=remark data-line={line}><p><i>{line}</i> {}</p><ul>{items}</ul></div>",
                    code(&remark.source)
                ),
                None => format!("<div class=remark><ul>{items}</ul></div>"),
            };
        }
    }
    Panel { name: "explain", is_idle: false, html }
}

fn changed([before, after]: &[Dump; 2]) -> Option<Panel> {
    let pass = after.pass?;
    let operations = diff::operations(&before.listing, &after.listing);
    let is_idle = operations.iter().all(|operation| operation.tag() == DiffTag::Equal);
    let mut html = format!("<h2>{}</h2><p class=note>{}</p>", pass.name, prose(pass.description));
    if is_idle {
        html += "<p class=note>It changed nothing in this kernel.</p>";
    } else {
        html += "<table><thead><tr><th>before<th>after<tbody>\n";
        html.extend(operations.iter().map(|operation| rows(operation, before, after)));
        html += "</table>";
    }
    Some(Panel { name: pass.name, is_idle, html })
}

fn rows(operation: &DiffOp, before: &Dump, after: &Dump) -> String {
    let (tag, old, new) = operation.as_tag_tuple();
    let (old, new) = (&before.listing.lines[old], &after.listing.lines[new]);
    let cell = |line: Option<&(String, Span)>, change: &str| match line {
        None => "<td>".into(),
        Some((text, span)) => {
            let class =
                if tag == DiffTag::Equal { String::new() } else { format!(" class={change}") };
            let line =
                if span.line == 0 { String::new() } else { format!(" data-line={}", span.line) };
            format!("<td{class}{line}>{}", code(text))
        }
    };
    let row =
        |row| format!("<tr>{}{}\n", cell(old.get(row), "removed"), cell(new.get(row), "added"));
    (0..old.len().max(new.len())).map(row).collect()
}
