//! A model's classes, and which of them a label means.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use unicode_normalization::UnicodeNormalization;

use super::names::Stated;

/// ImageNet's thousand classes and a background, which TensorFlow's models put first. Lists of labels come both ways.
const IMAGENET_WITH_BACKGROUND: usize = 1001;
/// A longer label is shown, and searched for a slip, only this far.
pub(crate) const LABEL_CHARACTERS: usize = 100;

pub(crate) struct Classes {
    count: Option<usize>,
    /// The plan's `label_offset`.
    offset: Option<i64>,
    /// The classes with each whole name, and with each of its parts between commas.
    names: [BTreeMap<String, BTreeSet<usize>>; 2],
    /// Why no label can be matched to a score until the plan has `label_offset`.
    doubt: Option<String>,
}

/// Names are the same whatever their letter case and whatever parts their words.
fn plain(name: &str) -> String {
    let name = name.nfkc().collect::<String>().to_lowercase();
    let spaced = name.replace(|c| c == '_' || (c == '-' && !name.starts_with('-')), " ");
    spaced.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Spreadsheets and pandas write a whole number as `3.0` or `3,00`, and NumPy as `3.00e+00`.
pub(crate) fn number(text: &str) -> Option<i64> {
    let scientific = text.parse::<f64>().ok().filter(|_| text.contains(['e', 'E'])).map(|value| value.to_string());
    let text = scientific.as_deref().unwrap_or(text);
    let (whole, fraction) = text.split_once(['.', ',']).unwrap_or((text, "0"));
    whole.parse().ok().filter(|_| fraction.bytes().all(|digit| digit == b'0'))
}

impl Classes {
    pub(crate) fn new(count: Option<usize>, Stated { origin, names: stated }: &Stated, offset: Option<i64>) -> Self {
        let numbers: BTreeSet<usize> = stated.iter().map(|(class, _)| *class).collect();
        // Names that end at the last score are numbered as the scores are, whatever they leave out.
        let misfit = numbers.last().zip(count).filter(|&(&last, count)| last != count - 1);
        // transformers writes these for a model that was given no names.
        let are_made_up = stated.iter().all(|(_, name)| name.starts_with("LABEL_"));
        let doubt = misfit.filter(|_| offset.is_none() && !are_made_up).map(|(last, count)| {
            format!(
                "the model gives {count} scores, but {origin} names {} classes, up to number {last}, so it is \
                 unclear which score is which class; in a plan, set `label_offset` to what must be added to a class's \
                 number: 1 if the first score is a background, 0 if the numbers are right, -1 if they count from 1",
                numbers.len()
            )
        });
        let shift = misfit.and(offset).unwrap_or(0);
        let mut names: [BTreeMap<_, BTreeSet<_>>; 2] = Default::default();
        for (class, name) in stated {
            let Some(class) = class.checked_add_signed(shift as isize) else { continue };
            names[0].entry(plain(name)).or_default().insert(class);
            for part in name.split(',') {
                names[1].entry(plain(part)).or_default().insert(class);
            }
        }
        Self { count, offset, names, doubt }
    }

    fn named(&self, text: &str) -> Option<&BTreeSet<usize>> {
        let text = plain(text);
        self.names.iter().find_map(|names| names.get(&text))
    }

    pub(crate) fn is_name(&self, text: &str) -> bool {
        self.named(text).is_some()
    }

    /// The name with the fewest edits from `text`, and their count.
    pub(crate) fn nearest(&self, text: &str) -> Option<(usize, &str)> {
        let wanted = plain(&format!("{text:.LABEL_CHARACTERS$}"));
        self.names[1].keys().map(|name| (strsim::osa_distance(&wanted, name), name.as_str())).min()
    }

    /// Whether this is a class's number, or would be if the classes counted from 1.
    pub(crate) fn is_near_range(&self, number: i64) -> bool {
        let class = usize::try_from(number.saturating_add(self.offset.unwrap_or(0)));
        class.is_ok_and(|class| self.count.is_none_or(|count| class <= count))
    }

    /// The class of each of these labels. `blame` says where one stands.
    pub(crate) fn of_all<'a>(
        &self,
        labels: &[&'a str],
        blame: impl Fn(&str) -> String,
    ) -> Result<BTreeMap<&'a str, usize>> {
        if let Some(doubt) = self.doubt.as_ref().filter(|_| !labels.is_empty()) {
            bail!("{doubt}");
        }
        // Classes can be called `1` to `5`, so a number is a name where every label is one.
        let as_name = |text: &str| number(text).map_or(text.to_owned(), |number| number.to_string());
        let all_are_names = (self.offset.is_none() || labels.iter().all(|text| number(text).is_none()))
            && labels.iter().all(|text| self.is_name(text) || self.is_name(&as_name(text)));
        let (mut found, mut highest) = (BTreeMap::new(), None);
        for &text in labels {
            let class = match number(text).filter(|_| !all_are_names) {
                Some(number) => self.by_number(number, text).inspect(|&class| highest = highest.max(Some(class))),
                None if self.is_name(text) => self.by_name(text),
                None => self.by_name(&as_name(text)),
            };
            found.insert(text, class.map_err(|error| error.context(blame(text)))?);
        }
        let may_be_shifted = highest.is_some_and(|highest| highest < IMAGENET_WITH_BACKGROUND - 1);
        ensure!(
            self.count != Some(IMAGENET_WITH_BACKGROUND) || self.offset.is_some() || !may_be_shifted,
            "the model gives {IMAGENET_WITH_BACKGROUND} scores, as those do that put a background before ImageNet's \
             classes; in a plan, set `label_offset = 1` if the labels call the tench 0, or 0 if they count the background"
        );
        Ok(found)
    }

    fn by_number(&self, number: i64, written: &str) -> Result<usize> {
        let thousands =
            Some(written.replace(['.', ','], "")).filter(|all| *all == format!("{number}000") && number > 0);
        let may_be_thousands = thousands.is_some() && self.is_near_range(number.saturating_mul(1000));
        ensure!(!may_be_thousands, "that may be {number} or {number}000; write it with no point or comma");
        let last = self.count.map_or(usize::MAX, |count| count - 1);
        let class = usize::try_from(number.saturating_add(self.offset.unwrap_or(0))).ok();
        if let Some(class) = class.filter(|&class| class <= last) {
            return Ok(class);
        }
        let range = self.count.map(|_| format!(" to {last}")).unwrap_or_default();
        let advice = match self.offset {
            Some(offset) => format!(", and `label_offset` adds {offset}"),
            None if class == self.count => "; if the labels count from 1, set `label_offset = -1` in a plan".into(),
            None => String::new(),
        };
        bail!("the model's classes are numbered from 0{range}{advice}")
    }

    fn by_name(&self, text: &str) -> Result<usize> {
        match self.named(text).map(|classes| classes.iter().copied().collect::<Vec<_>>()).as_deref() {
            Some(&[class]) => {
                let is_scored = self.count.is_none_or(|count| class < count);
                ensure!(is_scored, "that is class {class}, for which the model gives no score");
                Ok(class)
            }
            Some(several) => {
                bail!("the classes {several:?} share that name; write the number of the one that is meant")
            }
            None => match self.nearest(text) {
                Some((_, nearest)) => bail!("no class has that name; the nearest is {nearest:?}"),
                None => bail!("write class numbers, or put a config.json with `id2label` beside the model"),
            },
        }
    }
}
