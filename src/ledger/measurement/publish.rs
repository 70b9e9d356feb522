//! Takes what is private out of a measurement, before it goes into an entry or a summary.

use std::path::{Component, Path};

use super::{MeasuredArm, Measurement};
use crate::analysis::Finding;
use crate::text::{is_absolute, without_paths};

/// Stands in a command for the user's inputs.
const INPUTS: &str = "INPUTS";

impl Measurement {
    /// A copy with no absolute path, input's name or line of a log. `root` is the workspace's.
    pub fn published(&self, root: &Path) -> Self {
        let mut copy = self.clone();
        copy.title = copy.title.as_deref().map(without_paths);
        for name in [&mut copy.model, &mut copy.device].into_iter().filter(|name| is_absolute(name)) {
            *name = file_name(name);
        }
        copy.command = command(&self.command);
        copy.environment.runtime = without_paths(&self.environment.runtime);
        copy.arms.iter_mut().for_each(|arm| arm.redact(root));
        for guess in copy.inputs.iter_mut().flat_map(|inputs| &mut inputs.guesses) {
            *guess = without_paths(guess);
        }
        copy
    }
}

impl MeasuredArm {
    fn redact(&mut self, root: &Path) {
        let findings = self.outcome.findings.iter_mut().flat_map(Finding::redactable);
        findings.chain(&mut self.outcome.error).for_each(|text| text.redact());
        self.runtime = self.runtime.as_deref().map(without_paths);
        let paths = std::mem::take(&mut self.paths);
        for (at, source) in self.sources.iter_mut().enumerate().filter(|(_, source)| leads_out(source)) {
            let inside = || {
                let file = paths.get(at)?.as_ref()?.canonicalize().ok()?;
                Some(file.strip_prefix(root.canonicalize().ok()?).ok()?.to_string_lossy().replace('\\', "/"))
            };
            match inside() {
                Some(relative) if is_absolute(source) => *source = relative,
                Some(_) => {}
                None => *source = file_name(source),
            }
        }
        let options = self.options.iter_mut().flat_map(|own| own.config.values_mut().chain(own.provider.values_mut()));
        options.filter(|value| is_absolute(value)).for_each(|value| *value = file_name(value));
    }
}

/// The commands give a file inside the workspace by its path from the root, so one that leads out lies elsewhere.
fn command(words: &[String]) -> Vec<String> {
    let flags = std::iter::once("").chain(words.iter().map(String::as_str));
    let word = |(flag, word): (&str, &String)| match flag {
        "--inputs" if word != "random" => INPUTS.to_owned(),
        "--pattern" | "--arm-pattern" | "--tag" => word.clone(),
        _ if leads_out(word) => file_name(word),
        _ => word.clone(),
    };
    flags.zip(words).map(word).collect()
}

fn leads_out(path: &str) -> bool {
    is_absolute(path)
        || Path::new(path).components().any(|part| matches!(part, Component::ParentDir | Component::RootDir))
}

fn file_name(path: &str) -> String {
    format!("…/{}", path.rsplit(['/', '\\']).next().unwrap_or_default())
}
