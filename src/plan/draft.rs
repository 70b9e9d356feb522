//! A plan of one model that a command is writing.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use toml_writer::{ToTomlKey, ToTomlValue};

use super::{Plan, resolve};
use crate::files;

/// Files are `hf:` names, or paths as typed: absolute, or relative to the current folder.
#[derive(Debug, Clone, Default)]
pub struct Draft {
    pub title: Option<String>,
    pub model: String,
    pub task: Option<String>,
    pub backends: Vec<String>,
    /// Each one's name and file. The first is the baseline.
    pub variants: Vec<(String, String)>,
    pub inputs: Vec<String>,
    pub tokenizer: Option<String>,
    /// Several sizes, like several `threads`, are a sweep.
    pub dims: Vec<(String, Vec<usize>)>,
    pub threads: Vec<usize>,
    pub time_limit: Option<String>,
    pub precision: Option<f64>,
    pub choose: Option<String>,
    /// Keys, each with its value as typed.
    pub require: Vec<(String, String)>,
    pub budget: Vec<(String, String)>,
}

impl Draft {
    /// Pairs each file with a name: its stem, numbered where stems are equal.
    pub fn name_variants(files: &[String]) -> Vec<(String, String)> {
        let stems: Vec<_> = files.iter().map(|file| stem(file)).collect();
        let is_shared = |stem: &String| stems.iter().filter(|other| *other == stem).count() > 1;
        let mut taken: HashSet<_> = stems.iter().filter(|stem| !is_shared(stem)).cloned().collect();
        let names = stems.iter().map(|stem| {
            let mut numbered = (1..).map(|number| format!("{stem}-{number}"));
            let name = is_shared(stem).then(|| numbered.find(|name| taken.insert(name.clone())));
            name.flatten().unwrap_or_else(|| stem.clone())
        });
        names.zip(files.iter().cloned()).collect()
    }

    /// The text of a plan file that is to stand in `plan_folder`.
    pub fn to_toml(&self, plan_folder: &Path) -> Result<String> {
        self.write(|file| Self::seen_from(plan_folder, file))
    }

    /// Writes the drafts, of which only the first may have a title or a protocol, as one plan. No other file is replaced.
    pub fn save(drafts: &[Self], path: &Path) -> Result<()> {
        let parts = drafts.iter().map(|draft| draft.to_toml(path.parent().unwrap_or(Path::new(""))));
        let text = parts.collect::<Result<Vec<_>>>()?.join("\n");
        let saved =
            files::create_new(path, text.as_bytes())? || std::fs::read(path).is_ok_and(|old| old == text.as_bytes());
        ensure!(saved, "{} exists and holds something else; choose another name for --save-plan", path.display());
        Ok(())
    }

    /// The plan, through the same checks as a file. Its errors and places show no line.
    pub fn resolve(&self, plugins: &Path) -> Result<Plan> {
        resolve::resolve(&self.write(|file| Ok(file.to_owned()))?, None, [Path::new(""), plugins])
    }

    /// How a plan in `plan_folder` names a file that was typed in the current folder.
    pub(crate) fn seen_from(plan_folder: &Path, file: &str) -> Result<String> {
        if file.starts_with("hf:") || (file == super::recipe::RANDOM && !Path::new(file).exists()) {
            return Ok(file.to_owned());
        }
        let path = if Path::new(file).has_root() { file.into() } else { relative(plan_folder, Path::new(file))? };
        let text =
            path.to_str().with_context(|| format!("a plan cannot name {}, which is not Unicode", path.display()))?;
        let text = text.replace(std::path::MAIN_SEPARATOR, "/");
        Ok(if text.is_empty() || text.starts_with("hf:") || text.starts_with('~') { format!("./{text}") } else { text })
    }

    fn write(&self, name_file: impl Fn(&str) -> Result<String>) -> Result<String> {
        check_distinct("variant", &self.variants)?;
        check_distinct("dimension", &self.dims)?;
        check_distinct("requirement", &self.require)?;
        check_distinct("budget", &self.budget)?;
        let text = |value: &Option<String>| value.as_ref().map(ToTomlValue::to_toml_value);
        let file = |typed: &String| anyhow::Ok(name_file(typed)?.to_toml_value());
        let list = |items: &[String]| (!items.is_empty()).then(|| format!("[{}]", items.join(", ")));

        let backends: Vec<_> = self.backends.iter().map(ToTomlValue::to_toml_value).collect();
        let inputs = self.inputs.iter().map(file).collect::<Result<Vec<_>>>()?;
        let numbers = |numbers: &[usize]| match numbers {
            [one] => Some(one.to_string()),
            _ => list(&numbers.iter().map(usize::to_string).collect::<Vec<_>>()),
        };
        let dims =
            self.dims.iter().filter_map(|(name, sizes)| Some(format!("{} = {}", name.to_toml_key(), numbers(sizes)?)));
        let dims: Vec<_> = dims.collect();
        let variants = self.variants.iter().map(|(name, typed)| Ok((name.as_str(), Some(file(typed)?))));
        let precision = self.precision.map(|precision| precision.to_toml_value());
        let protocol =
            [("threads", numbers(&self.threads)), ("time_limit", text(&self.time_limit)), ("precision", precision)];
        let model = [
            ("task", text(&self.task)),
            ("baseline", self.variants.first().map(|(name, _)| name.to_toml_value())),
            ("inputs", if let [only] = &inputs[..] { Some(only.clone()) } else { list(&inputs) }),
            ("tokenizer", self.tokenizer.as_ref().map(file).transpose()?),
            ("dims", (!dims.is_empty()).then(|| format!("{{ {} }}", dims.join(", ")))),
            ("choose", text(&self.choose)),
            ("require", inline_table(&self.require)),
            ("budget", inline_table(&self.budget)),
        ];
        let name = self.model.to_toml_key();
        let sections = [
            section("", &[("title", text(&self.title)), ("backends", list(&backends))]),
            section("[protocol]\n", &protocol),
            section(&format!("[models.{name}]\n"), &model),
            section(&format!("[models.{name}.variants]\n"), &variants.collect::<Result<Vec<_>>>()?),
        ];
        Ok(sections.into_iter().flatten().collect::<Vec<_>>().join("\n"))
    }
}

/// A value that is neither a number nor true or false is text.
fn inline_table(pairs: &[(String, String)]) -> Option<String> {
    let value = |typed: &String| match (typed.parse::<f64>(), typed.parse::<bool>()) {
        (Ok(number), _) => number.to_toml_value(),
        (_, Ok(flag)) => flag.to_toml_value(),
        _ => typed.to_toml_value(),
    };
    let pairs: Vec<_> = pairs.iter().map(|(key, typed)| format!("{} = {}", key.to_toml_key(), value(typed))).collect();
    (!pairs.is_empty()).then(|| format!("{{ {} }}", pairs.join(", ")))
}

/// A header and those keys that have a value, if any has.
fn section(header: &str, pairs: &[(&str, Option<String>)]) -> Option<String> {
    let lines = pairs.iter().filter_map(|(key, value)| Some(format!("{} = {}\n", key.to_toml_key(), value.as_ref()?)));
    let lines: String = lines.collect();
    (!lines.is_empty()).then(|| format!("{header}{lines}"))
}

fn check_distinct<T>(what: &str, pairs: &[(String, T)]) -> Result<()> {
    let mut seen = HashSet::new();
    for (name, _) in pairs {
        ensure!(seen.insert(name), "the {what} `{name}` is given twice");
    }
    Ok(())
}

/// A file's stem, made fit to name a variant.
pub fn stem(file: &str) -> String {
    let stem = Path::new(file).file_stem().unwrap_or_default().to_string_lossy();
    let stem = stem.trim().replace(|c: char| c == '@' || c.is_control(), "_");
    if stem.is_empty() { "model".to_owned() } else { stem }
}

/// The way from `folder` to `file`. Links in `folder` are followed, because the system follows them
/// when it meets `..`. Links in `file` are kept, as the user's own names for things.
fn relative(folder: &Path, file: &Path) -> Result<PathBuf> {
    let (from, mut to) = (real(folder)?, real(Path::new("."))?);
    let mut parts = file.components().filter(|part| *part != Component::CurDir).peekable();
    while parts.next_if_eq(&Component::ParentDir).is_some() {
        to.pop();
    }
    to.extend(parts);
    let common = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    if common == 0 {
        // Two Windows drives, with no way between them.
        return Ok(std::path::absolute(file)?);
    }
    Ok(from.components().skip(common).map(|_| Component::ParentDir).chain(to.components().skip(common)).collect())
}

/// A folder's absolute path without links. The folder need not exist yet.
fn real(folder: &Path) -> Result<PathBuf> {
    let whole = std::path::absolute(Path::new(".").join(folder)).context("cannot read the current folder")?;
    let existing = whole.ancestors().find_map(|top| Some((top.canonicalize().ok()?, whole.strip_prefix(top).ok()?)));
    let (mut path, rest) = existing.with_context(|| format!("no part of {} exists", whole.display()))?;
    for part in rest.components() {
        if part == Component::ParentDir {
            path.pop();
        } else {
            path.push(part);
        }
    }
    Ok(path)
}
