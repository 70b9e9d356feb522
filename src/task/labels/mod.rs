//! From labels as people write them, in cells or as the names of folders, to class numbers.

mod classes;
mod folders;
mod names;

use std::path::PathBuf;

use anyhow::Result;
use indexmap::IndexSet;

use super::Setup;
use crate::task::keys::Key;
use classes::{Classes, LABEL_CHARACTERS};

pub(crate) static LABEL_OFFSET: Key<i64> = Key::whole(
    "label_offset",
    [-(i32::MAX as i64), i32::MAX as i64],
    "Added to each label's number: 1 where the model's first score is a background class, -1 where labels count from 1.",
);

/// What the two answers of a model with one score are called.
const NO_AND_YES: [&str; 2] = ["no, false, negative", "yes, true, positive"];
/// How R, pandas, Excel and databases write an empty cell.
const MISSING: &[&str] = &["NA", "N/A", "#N/A", "<NA>", "NaN", "NULL", "\\N"];

#[derive(Debug, Clone)]
pub struct Label {
    pub text: String,
    /// Where it stands, as in `labels.csv line 12`.
    pub place: String,
}

/// What may be each input's class.
pub(crate) enum Written {
    Cells(Vec<Option<Label>>),
    /// The inputs' paths, whose folders need not be named after classes.
    Folders(Vec<PathBuf>),
}

/// Each input's class. `scores` is how many the model gives, where it says so.
pub(crate) fn resolve(setup: &mut Setup, written: &Written, scores: Option<usize>) -> Result<Vec<Option<usize>>> {
    let (place, offset) = (&setup.model.place, setup.model.keys.cloned(&LABEL_OFFSET));
    let mut stated = names::read(setup)?;
    if !stated.names.is_empty() {
        setup.defaults.push(format!("class names = {}", stated.origin));
    } else if scores == Some(1) {
        stated.names.extend(NO_AND_YES.map(String::from).into_iter().enumerate());
    }
    let classes = Classes::new(scores.map(|scores| scores.max(2)), &stated, offset);
    let (truth, origin) = match written {
        Written::Cells(cells) => (of_cells(cells, &classes), "the label column"),
        Written::Folders(files) => (folders::classes_of(files, &classes, &mut setup.warnings), "the folders' names"),
    };
    let truth = truth.map_err(|error| place.key("inputs").blame(error))?;
    let known = truth.iter().flatten().count();
    let unused = "`label_offset` shifts labels, and no input has one";
    place.key("label_offset").ensure(offset.is_none() || known > 0, unused)?;
    setup.defaults.push(format!("labels = {}", if known == 0 { "none" } else { origin }));
    if (1..truth.len()).contains(&known) {
        setup
            .warnings
            .push(format!("only {known} of {} inputs have a label, and top1_truth covers those", truth.len()));
    }
    Ok(truth)
}

fn of_cells(cells: &[Option<Label>], classes: &Classes) -> Result<Vec<Option<usize>>> {
    let distinct: IndexSet<&str> = cells.iter().flatten().map(|label| label.text.as_str()).collect();
    let is_label = |text: &&str| !MISSING.iter().any(|mark| mark.eq_ignore_ascii_case(text)) || classes.is_name(text);
    let blame = |text: &str| {
        let first = cells.iter().flatten().find(|label| label.text == text).map_or("", |label| &label.place);
        format!("{first} has the label {:?}", format!("{text:.LABEL_CHARACTERS$}"))
    };
    let found = classes.of_all(&distinct.into_iter().filter(is_label).collect::<Vec<_>>(), blame)?;
    Ok(cells.iter().map(|cell| found.get(cell.as_ref()?.text.as_str()).copied()).collect())
}

#[cfg(test)]
mod tests {
    use super::names::Stated;
    use super::*;

    fn counted(count: usize, first: usize, names: &[&str], offset: Option<i64>) -> Classes {
        let names = (first..).zip(names.iter().map(ToString::to_string)).collect();
        Classes::new(Some(count), &Stated { origin: "config".into(), names }, offset)
    }

    fn classes(names: &[&str]) -> Classes {
        counted(names.len(), 0, names, None)
    }

    fn of(classes: &Classes, labels: &[&str]) -> Result<Vec<usize>> {
        let label = |text: &&str| Some(Label { text: text.to_string(), place: "here".into() });
        Ok(of_cells(&labels.iter().map(label).collect::<Vec<_>>(), classes)?.into_iter().flatten().collect())
    }

    #[track_caller]
    fn refuses<T: std::fmt::Debug>(result: Result<T>, words: &str) {
        let message = format!("{:#}", result.unwrap_err());
        assert!(message.contains(words), "{message}");
    }

    #[test]
    fn a_label_is_a_number_a_name_or_one_of_its_synonyms() {
        let known = classes(&["tabby, tabby cat", "crane", "crane", "maillot", "maillot, tank suit"]);
        assert_eq!(of(&known, &["Tabby_Cat", "2.00e+00", "1.0", "maillot", "tank-suit"]).unwrap(), [0, 2, 1, 3, 4]);
        assert_eq!(of(&known, &["1.000", "2,00", "ｔａｂｂｙ"]).unwrap(), [1, 2, 0]);
        for (label, why) in [("crane", "[1, 2] share"), ("5", "from 0 to 4"), ("taby", "nearest is \"tabby\"")] {
            refuses(of(&known, &[label]), why);
        }
        refuses(of(&counted(2000, 0, &[], None), &["1,000"]), "may be 1 or 1000");
    }

    #[test]
    fn a_mark_for_a_missing_value_is_no_label_unless_a_class_is_called_so() {
        assert_eq!(of(&classes(&["eu", "us"]), &["NA", "us", "nan"]).unwrap(), [1]);
        assert_eq!(of(&classes(&["eu", "na"]), &["NA", "eu"]).unwrap(), [1, 0]);
    }

    #[test]
    fn classes_that_are_called_by_numbers_go_by_name() {
        assert_eq!(of(&classes(&["1", "2", "3"]), &["1", "3"]).unwrap(), [0, 2]);
        assert_eq!(of(&classes(&["1", "2", "3"]), &["1.0", "2.0"]).unwrap(), [0, 1]);
        assert_eq!(of(&classes(&["1", "2", "3"]), &["0", "2"]).unwrap(), [0, 2]);
        assert_eq!(of(&classes(&["-1", "0", "1"]), &["1", "-1"]).unwrap(), [2, 0]);
    }

    #[test]
    fn a_shift_is_never_guessed() {
        let names = ["a", "b"];
        for label in ["a", "0"] {
            refuses(of(&counted(3, 0, &names, None), &[label]), "`label_offset`");
            assert_eq!(of(&counted(3, 0, &names, Some(1)), &[label]).unwrap(), [1]);
            assert_eq!(of(&counted(3, 0, &names, Some(0)), &[label]).unwrap(), [0]);
        }
        assert_eq!(of(&counted(3, 1, &names, None), &["a", "2"]).unwrap(), [1, 2]);
        assert_eq!(of(&counted(2, 1, &names, Some(-1)), &["a", "2"]).unwrap(), [0, 1]);
        assert_eq!(of(&counted(2, 0, &names, Some(-1)), &["a", "2"]).unwrap(), [0, 1]);
        refuses(of(&classes(&names), &["1", "2"]), "`label_offset = -1`");
        refuses(of(&counted(1001, 0, &[], None), &["281"]), "`label_offset = 1`");
        assert_eq!(of(&counted(1001, 0, &[], None), &["281", "1000"]).unwrap(), [281, 1000]);
    }

    #[test]
    fn folders_are_labels_only_where_they_look_it() {
        let known = classes(&["cat", "dog"]);
        let of = |folders: &[&str]| {
            let files: Vec<_> = folders.iter().map(|folder| format!("photos/{folder}/x.png").into()).collect();
            let mut warnings = Vec::new();
            folders::classes_of(&files, &known, &mut warnings).map(|truth| (truth, warnings.len()))
        };
        assert_eq!(of(&["Dog", "cat"]).unwrap(), (vec![Some(1), Some(0)], 0));
        assert_eq!(of(&["1", "0"]).unwrap(), (vec![Some(1), Some(0)], 0));
        assert_eq!(of(&["dog/may", "cat/may", "."]).unwrap(), (vec![Some(1), Some(0), None], 0));
        assert_eq!(of(&["1", "1"]).unwrap(), (vec![None, None], 0));
        assert_eq!(of(&["1", "2024"]).unwrap(), (vec![None, None], 1));
        assert_eq!(of(&["day", "night"]).unwrap(), (vec![None, None], 1));
        refuses(of(&["dog", "cats"]), "\"cats\" is no class");
        refuses(of(&["dogs", "cats"]), "nearest is \"cat\"");
        refuses(of(&["0", "1", "other"]), "\"other\" is no class");
        refuses(of(&["1", "2"]), "`label_offset = -1`");
    }
}
