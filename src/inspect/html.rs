//! Gathers what the page shows of a kernel.

use super::page::{Code, Page, Stage};
use crate::{Dump, Emit, Kernel};

impl Kernel {
    /// A web page with the source, the [explanation](Kernel::explain), what each pass changed, and
    /// the generated code. It needs no other file and no network.
    pub fn html(&self) -> String {
        let (findings, dumps) = (self.findings(), self.dumps());
        let stages = dumps.array_windows().filter_map(|[before, after]: &[Dump; 2]| {
            let (name, description) = after.pass.map(|pass| (pass.name, pass.description))?;
            Some(Stage { name, description, before: &before.listing, after: &after.listing })
        });
        let code = [
            ("clif", "Cranelift's IR for this processor", Emit::Clif),
            ("asm", "the instructions for this processor", Emit::Assembly),
            ("spirv", "the shader for a usual GPU", Emit::SpirvText),
        ];
        let code = code.map(|(name, description, form)| Code {
            name,
            description,
            listing: self.listing(form).map_err(|error| error.to_string()),
        });
        let page = Page {
            name: self.name(),
            source: &self.lines(),
            start: self.compiled().source().function.span.line,
            defines: self.defines(),
            calls: &self.compiled().kernel().calls,
            views: &findings.views,
            explanation: &self.explanation(&findings),
            stages: &stages.collect::<Vec<_>>(),
            code: &code,
        };
        page.html()
    }
}
