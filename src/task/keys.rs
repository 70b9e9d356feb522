//! The keys that a plan's model has for its task. Each is declared once, beside the code that reads it.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::data::Named;
use crate::document::{self, Mistakes, Place, TextOr, Values};

/// A key that is written as a `W`, and is a `T` once it has been checked.
pub struct Key<W, T = W> {
    name: &'static str,
    /// Its description in the JSON Schema.
    about: &'static str,
    /// The least and the most that a number may be.
    range: Option<[i64; 2]>,
    check: fn(W, &mut Reading) -> Result<T>,
}

/// Where a key stands, while it is checked.
pub struct Reading<'a> {
    pub place: Place,
    name: &'static str,
    range: Option<[i64; 2]>,
    base: &'a Path,
    files: &'a mut Vec<Named>,
}

impl Reading<'_> {
    /// A file that the key names. Naming it here keeps commands from overwriting it, and tells a farm when it changes.
    pub fn file(&mut self, written: String) -> Result<Named> {
        let named = Named::new(written, self.place.clone(), self.base)?;
        self.files.push(named.clone());
        Ok(named)
    }

    /// Files, folders and globs, as `inputs` names them.
    pub(crate) fn files(&mut self, written: TextOr<Vec<String>>) -> Result<Vec<Named>> {
        let named = Named::all(written, self.name, self.place.clone(), self.base)?;
        self.files.extend(named.iter().cloned());
        Ok(named)
    }
}

impl<W> Key<W> {
    /// One that takes any value of its type.
    pub const fn plain(name: &'static str, about: &'static str) -> Self {
        Self::checked(name, about, |value, _| Ok(value))
    }
}

impl<T: TryFrom<i64>> Key<i64, T> {
    pub const fn whole(name: &'static str, range: [i64; 2], about: &'static str) -> Self {
        let check = |value, key: &mut Reading| {
            let [least, most] = key.range.unwrap_or_default();
            document::whole(value, least..=most, &format!("`{}`", key.name), &key.place)
        };
        Self { name, about, range: Some(range), check }
    }
}

impl<W, T> Key<W, T> {
    pub const fn checked(name: &'static str, about: &'static str, check: fn(W, &mut Reading) -> Result<T>) -> Self {
        Self { name, about, range: None, check }
    }
}

type Checked = Arc<dyn Any + Send + Sync>;

/// A key of any type, as a task lists it.
pub trait AnyKey: Sync {
    fn name(&self) -> &'static str;

    fn schema(&self) -> Value;

    fn read(&self, values: &Values, place: Place, base: &Path, files: &mut Vec<Named>) -> Result<Checked>;
}

impl<W: DeserializeOwned + JsonSchema, T: Any + Send + Sync> AnyKey for Key<W, T> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn schema(&self) -> Value {
        let mut schema = document::schema_for::<W>();
        schema.as_object_mut().into_iter().for_each(|all| all.retain(|key, _| key != "$schema" && key != "title"));
        schema["description"] = self.about.into();
        if let Some([least, most]) = self.range {
            (schema["minimum"], schema["maximum"]) = (least.into(), most.into());
        }
        schema
    }

    fn read(&self, values: &Values, place: Place, base: &Path, files: &mut Vec<Named>) -> Result<Checked> {
        let written = values.at(&place)?;
        Ok(Arc::new((self.check)(written, &mut Reading { place, name: self.name, range: self.range, base, files })?))
    }
}

/// What one model says with its task's keys.
#[derive(Clone)]
pub struct Keys {
    /// Has every key that the task takes.
    values: BTreeMap<&'static str, Option<Checked>>,
    pub files: Vec<Named>,
}

impl Keys {
    /// For a model that writes none of them.
    pub(crate) fn unset(keys: &[&dyn AnyKey]) -> Self {
        Self { values: keys.iter().map(|key| (key.name(), None)).collect(), files: Vec::new() }
    }

    /// `model` is the place of the model's table, and `base` the plan's folder.
    pub fn read(keys: &[&dyn AnyKey], values: &Values, model: &Place, base: &Path) -> Result<Self> {
        let mut read = Self::unset(keys);
        let mut mistakes = Mistakes::default();
        for key in keys.iter().filter(|key| model.keys().any(|name| name == key.name())) {
            read.values
                .insert(key.name(), mistakes.note(key.read(values, model.key(key.name()), base, &mut read.files)));
        }
        mistakes.finish(Some(read))
    }

    pub fn get<W, T: Any>(&self, key: &Key<W, T>) -> Option<&T> {
        self.values.get(key.name)?.as_ref()?.downcast_ref()
    }

    pub fn cloned<W, T: Any + Clone>(&self, key: &Key<W, T>) -> Option<T> {
        self.get(key).cloned()
    }

    pub fn text(&self, key: &Key<String>) -> Option<&str> {
        self.get(key).map(String::as_str)
    }

    pub fn has<W, T: Any>(&self, key: &Key<W, T>) -> bool {
        self.get(key).is_some()
    }

    /// Whether the model's task takes this key.
    pub fn takes<W, T>(&self, key: &Key<W, T>) -> bool {
        self.values.contains_key(key.name)
    }

    /// For inputs that are only fed, and need no labels.
    pub(crate) fn without_labels(mut self) -> Self {
        self.values.iter_mut().filter(|(name, _)| name.starts_with("label")).for_each(|(_, value)| *value = None);
        self
    }

    pub fn set<W, T: Any + Send + Sync>(&mut self, key: &Key<W, T>, value: T) {
        self.values.insert(key.name, Some(Arc::new(value)));
    }
}

impl fmt::Debug for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.values.iter().filter_map(|(name, value)| value.as_ref().and(Some(name)))).finish()
    }
}
