//! From labels as people write them, in cells or as the names of folders, to class numbers.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};

use super::Setup;

/// What the two answers of a model with one score are called.
const NO_AND_YES: [&str; 2] = ["no, false, negative", "yes, true, positive"];

#[derive(Debug, Clone)]
pub struct Label {
    pub text: String,
    /// Where it stands, as in `labels.csv line 12`.
    pub place: String,
}

/// What may be each input's class.
pub enum Written {
    Cells(Vec<Option<Label>>),
    /// The folders that the inputs lie in, which need not be named after classes.
    Folders(Vec<String>),
}

struct Classes {
    count: Option<usize>,
    /// The classes with each whole name, and with each of its parts between commas.
    names: [BTreeMap<String, BTreeSet<usize>>; 2],
}

/// Each input's class. `scores` is how many the model gives, where it says so.
pub fn resolve(setup: &mut Setup, written: &Written, scores: Option<usize>) -> Result<Vec<Option<usize>>> {
    let classes = Classes::read(setup, scores)?;
    let (truth, origin) = match written {
        Written::Cells(cells) => {
            let truth = classes.of_cells(cells).map_err(|error| setup.model.place.key("inputs").blame(error))?;
            (truth, "the label column")
        }
        Written::Folders(folders) => (classes.of_folders(folders, &mut setup.warnings), "the folders' names"),
    };
    let known = truth.iter().flatten().count();
    setup.defaults.push(format!("labels = {}", if known == 0 { "none" } else { origin }));
    if (1..truth.len()).contains(&known) {
        setup
            .warnings
            .push(format!("only {known} of {} inputs have a label, and top1_truth covers those", truth.len()));
    }
    Ok(truth)
}

/// Names are the same whatever their letter case and whatever parts their words.
fn plain(name: &str) -> String {
    name.to_lowercase()
        .replace('_', " ")
        .replace(|c| c == '-' && !name.starts_with('-'), " ")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

/// Spreadsheets and pandas write a whole number as `3.0` or `3,0` in a column that has gaps, and NumPy as `3.00e+00`.
fn number(text: &str) -> Option<usize> {
    let scientific = text.parse::<f64>().ok().filter(|_| text.contains(['e', 'E'])).map(|value| value.to_string());
    scientific.as_deref().or(text.strip_suffix(".0")).or(text.strip_suffix(",0")).unwrap_or(text).parse().ok()
}

impl Classes {
    fn read(setup: &mut Setup, scores: Option<usize>) -> Result<Self> {
        let count = scores.map(|scores| scores.max(2));
        let mut names = Vec::new();
        if let Some(source) = setup.find_beside_baseline("config.json")? {
            let config = setup.read_json(&source)?.unwrap_or_default();
            let stated = config["id2label"].as_object().into_iter().flatten();
            names.extend(stated.filter_map(|(class, name)| Some((class.parse().ok()?, name.as_str()?.to_owned()))));
            // One name is for a model's one score, and does not say which answer it means.
            if names.len() < 2 {
                names.clear();
            } else if let Some(count) = count.filter(|&count| count != names.len()) {
                let stated = std::mem::take(&mut names).len();
                setup
                    .warnings
                    .push(format!("{source} names {stated} classes and the model has {count}, so it is not used"));
            } else {
                setup.defaults.push(format!("class names = id2label in \"{source}\""));
            }
        }
        if scores == Some(1) && names.is_empty() {
            names.extend(NO_AND_YES.map(String::from).into_iter().enumerate());
        }
        Ok(Self::new(count, &names))
    }

    fn new(count: Option<usize>, stated: &[(usize, String)]) -> Self {
        let mut names: [BTreeMap<_, BTreeSet<_>>; 2] = Default::default();
        for (class, name) in stated {
            names[0].entry(plain(name)).or_default().insert(*class);
            for part in name.split(',') {
                names[1].entry(plain(part)).or_default().insert(*class);
            }
        }
        Self { count, names }
    }

    fn named(&self, text: &str) -> Option<&BTreeSet<usize>> {
        let text = plain(text);
        self.names.iter().find_map(|names| names.get(&text))
    }

    /// Classes can be called `1` to `5`, so a number is a name where every label is one.
    fn find(&self, text: &str, all_are_names: bool) -> Result<usize> {
        if let Some(class) = number(text).filter(|_| !all_are_names) {
            let last = self.count.map_or(usize::MAX, |count| count - 1);
            ensure!(class <= last, "the model's classes are numbered from 0 to {last}");
            return Ok(class);
        }
        let wanted = plain(text);
        let closeness = |name: &&String| (strsim::jaro_winkler(&wanted, name) * 1000.0) as u32;
        match self.named(text).map(|classes| classes.iter().copied().collect::<Vec<_>>()).as_deref() {
            Some(&[class]) => Ok(class),
            Some(several) => {
                bail!("the classes {several:?} share that name; write the number of the one that is meant")
            }
            None => match self.names[1].keys().max_by_key(closeness) {
                Some(nearest) => bail!("no class has that name; the nearest is {nearest:?}"),
                None => bail!("write class numbers, or put a config.json with `id2label` beside the model"),
            },
        }
    }

    fn of_cells(&self, cells: &[Option<Label>]) -> Result<Vec<Option<usize>>> {
        let all_are_names = cells.iter().flatten().all(|label| self.named(&label.text).is_some());
        let class = |Label { text, place }: &Label| {
            self.find(text, all_are_names).with_context(|| format!("{place} has the label {text:?}"))
        };
        cells.iter().map(|cell| cell.as_ref().map(class).transpose()).collect()
    }

    fn of_folders(&self, folders: &[String], warnings: &mut Vec<String>) -> Vec<Option<usize>> {
        let distinct: BTreeSet<&str> = folders.iter().map(String::as_str).collect();
        let all_are_names = distinct.iter().all(|name| self.named(name).is_some());
        let found: BTreeMap<_, _> = distinct.iter().map(|&name| (name, self.find(name, all_are_names))).collect();
        // Folders are also numbered for batches and dates, so numbers count only where several folders all are classes.
        let numbers_count = found.len() > 1 && found.values().all(Result::is_ok);
        if !numbers_count && distinct.iter().all(|name| self.named(name).is_none()) {
            return vec![None; folders.len()];
        }
        if let Some((name, Err(why))) = found.iter().find(|(_, class)| class.is_err()) {
            warnings.push(format!("the images in the folder {name:?} have no label: {why}"));
        }
        folders.iter().map(|name| found.get(name.as_str())?.as_ref().ok().copied()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn classes(names: &[&str]) -> Classes {
        Classes::new(Some(names.len()), &names.iter().map(ToString::to_string).enumerate().collect::<Vec<_>>())
    }

    fn of(classes: &Classes, labels: &[&str]) -> Result<Vec<usize>> {
        let label = |text: &&str| Some(Label { text: text.to_string(), place: "here".into() });
        Ok(classes.of_cells(&labels.iter().map(label).collect::<Vec<_>>())?.into_iter().flatten().collect())
    }

    #[test]
    fn a_label_is_a_number_a_name_or_one_of_its_synonyms() {
        let known = classes(&["tabby, tabby cat", "crane", "crane", "maillot", "maillot, tank suit"]);
        assert_eq!(of(&known, &["Tabby_Cat", "2.00e+00", "1.0", "maillot", "tank-suit"]).unwrap(), [0, 2, 1, 3, 4]);
        for (label, why) in [("crane", "[1, 2] share"), ("5", "from 0 to 4"), ("taby", "nearest is \"tabby\"")] {
            assert!(format!("{:#}", of(&known, &[label]).unwrap_err()).contains(why), "{label}");
        }
    }

    #[test]
    fn classes_that_are_called_by_numbers_go_by_name() {
        assert_eq!(of(&classes(&["1", "2", "3"]), &["1", "3"]).unwrap(), [0, 2]);
        assert_eq!(of(&classes(&["1", "2", "3"]), &["0", "2"]).unwrap(), [0, 2]);
        assert_eq!(of(&classes(&["-1", "0", "1"]), &["1", "-1"]).unwrap(), [2, 0]);
    }

    #[test]
    fn folders_are_labels_only_where_they_look_it() {
        let known = classes(&["cat", "dog"]);
        let of = |folders: &[&str]| {
            let mut warnings = Vec::new();
            let truth = known.of_folders(&folders.iter().map(ToString::to_string).collect::<Vec<_>>(), &mut warnings);
            (truth, warnings.len())
        };
        assert_eq!(of(&["Dog", "cat"]), (vec![Some(1), Some(0)], 0));
        assert_eq!(of(&["1", "0"]), (vec![Some(1), Some(0)], 0));
        assert_eq!(of(&["dog", "cats"]), (vec![Some(1), None], 1));
        assert_eq!(of(&["1", "1"]), (vec![None, None], 0));
        assert_eq!(of(&["1", "2024"]), (vec![None, None], 0));
    }
}
