//! The compiler's findings in plain words.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use trilby_ir::Span;
use trilby_passes::explain::{Findings, Remarks};

use crate::Kernel;

/// What the compiler found in a kernel and did to it. It prints as `trilby dump --explain` does.
///
/// Its sentences are for people, and may change in any release.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    /// The file that holds the kernel.
    pub file: String,
    /// The views, the buffers, the checks, and then each device.
    pub sections: Vec<Section>,
}

/// One topic of an [`Explanation`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Section {
    /// Its heading.
    pub title: &'static str,
    /// What there is to say, in the order of the source.
    pub remarks: Vec<Remark>,
}

/// What there is to say about one line of source.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Remark {
    /// The line's number, unless this is about the whole kernel.
    pub line: Option<u32>,
    /// The line's text. A kernel from the builder has none.
    pub source: String,
    /// The sentences.
    pub sentences: Vec<String>,
}

impl Kernel {
    /// Where each view comes from, what is done to each buffer, what became of each check, and how
    /// each device runs the kernel. No device is needed.
    pub fn explain(&self) -> Explanation {
        self.explanation(&self.findings())
    }

    pub(super) fn findings(&self) -> Findings {
        let mut findings = Findings::default();
        let observe = |pass, kernel: &_| findings.observe(pass, kernel);
        trilby_passes::compile_observed(self.compiled().source().clone(), observe)
            .expect("it compiled before");
        findings
    }

    pub(super) fn explanation(&self, findings: &Findings) -> Explanation {
        let (compiled, lines) = (self.compiled(), self.lines());

        let checks = trilby_ir::limits::with_deep_stack(|| findings.checks(compiled.kernel()));
        let topics = [
            ("Views", findings.views.remarks(), "there are none"),
            ("Buffers", findings.buffers.clone(), "there are none"),
            ("Checks", checks, "none is needed"),
            #[cfg(feature = "cpu")]
            ("On the CPU", or_refusal(trilby_backends::cpu::explain(compiled)), ""),
            #[cfg(feature = "vulkan")]
            ("On a GPU", or_refusal(trilby_backends::vulkan::explain(compiled)), ""),
        ];
        let section = |(title, mut remarks, nothing): (_, Remarks, &str)| {
            if remarks.is_empty() {
                remarks.push((Span::NONE, nothing.into()));
            }
            Section { title, remarks: by_line(remarks, &lines) }
        };
        Explanation {
            file: compiled.source().file.to_string(),
            sections: topics.map(section).into(),
        }
    }
}

/// A back end that cannot compile the kernel says why.
#[cfg(any(feature = "cpu", feature = "vulkan"))]
fn or_refusal(remarks: Result<Remarks, trilby_backends::Error>) -> Remarks {
    remarks.unwrap_or_else(|error| vec![(Span::NONE, format!("it cannot run: {error}"))])
}

/// Inlining and unrolling repeat a sentence, which is then said once.
fn by_line(remarks: Remarks, lines: &[&str]) -> Vec<Remark> {
    let mut grouped = BTreeMap::<u32, Vec<String>>::new();
    let mut seen = HashSet::new();
    for (span, sentence) in remarks {
        if seen.insert((span.line, sentence.clone())) {
            grouped.entry(span.line).or_default().push(sentence);
        }
    }
    let remark = |(line, sentences): (u32, _)| {
        let source = line.checked_sub(1).and_then(|index| lines.get(index as usize));
        Remark {
            line: (line > 0).then_some(line),
            source: source.map_or("", |text| text.trim()).into(),
            sentences,
        }
    };
    grouped.into_iter().map(remark).collect()
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, section) in self.sections.iter().enumerate() {
            writeln!(f, "{}{}", if position == 0 { "" } else { "\n" }, section.title)?;
            for Remark { line, source, sentences } in &section.remarks {
                if let Some(line) = line {
                    writeln!(f, "  {}", format!("{}:{line}: {source}", self.file).trim_end())?;
                }
                let indent = if line.is_some() { "      " } else { "  " };
                sentences.iter().try_for_each(|sentence| writeln!(f, "{indent}{sentence}"))?;
            }
        }
        Ok(())
    }
}
