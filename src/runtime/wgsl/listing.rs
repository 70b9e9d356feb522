//! A shader's text, compiled, with its mistakes shown at their line.

use anyhow::{Error, Result};
use wgpu::naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use wgpu::naga::{Module, Span, front};

use crate::document::error_in;

/// A shader's text, under the name that the plan gives it.
pub(crate) struct Listing<'a> {
    pub name: &'a str,
    pub text: &'a str,
}

impl Listing<'_> {
    pub(crate) fn error(&self, span: Option<Span>, message: String) -> Error {
        error_in(self.name, self.text, span.and_then(Span::to_range), message)
    }

    /// With every capability: what an adapter lacks is found when the arm loads on it.
    pub(crate) fn compile(&self) -> Result<(Module, ModuleInfo)> {
        let module = front::wgsl::parse_str(self.text).map_err(|error| {
            let labels =
                error.labels().map(|(_, label)| label).take(1).filter(|label| !error.message().contains(label));
            let words: Vec<&str> = [error.message()].into_iter().chain(labels).chain(error.notes()).collect();
            self.error(error.labels().next().map(|(span, _)| span), words.join("; "))
        })?;
        let info = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module).map_err(|error| {
            // The spans run from the whole function inwards.
            let span = error.spans().last().map(|(span, _)| *span);
            self.error(span, format!("{:#}", Error::new(error.into_inner())))
        })?;
        Ok((module, info))
    }
}
