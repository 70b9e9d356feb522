//! The keys of the task `kernel`: buffers, and how much to dispatch. Their sizes may name `dims`.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use toml::Value;

use crate::document::Place;
use crate::wire::DType;

/// A whole number, a name in `dims`, or several joined by `*` and `/`. Division rounds up.
#[derive(Debug, Clone)]
pub struct Extent(pub String);

impl Extent {
    fn terms(&self) -> impl Iterator<Item = &str> {
        self.0.split(['*', '/']).map(str::trim)
    }

    pub fn uses(&self, dimension: &str) -> bool {
        self.terms().any(|term| term == dimension)
    }

    pub fn size(&self, dims: &BTreeMap<String, usize>) -> Result<usize> {
        let mut size = 1_usize;
        for (operator, term) in ["*"].into_iter().chain(self.0.matches(['*', '/'])).zip(self.terms()) {
            let value = term.parse().ok().or(dims.get(term).copied()).with_context(|| {
                format!("`{term}` is neither a whole number nor a name in `dims`; sizes are like `3` or `width / 4`")
            })?;
            ensure!(value > 0, "a size cannot be 0");
            size = match operator {
                "*" => size.checked_mul(value).with_context(|| format!("`{}` is too large", self.0))?,
                _ => size.div_ceil(value),
            };
        }
        Ok(size)
    }
}

/// What a pass does with a buffer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    In,
    Out,
    InOut,
    Scratch,
}

/// Such as `inout f32[3, height, width]`.
#[derive(Debug, Clone)]
pub struct Binding {
    pub role: Option<Role>,
    pub dtype: DType,
    pub shape: Vec<Extent>,
}

impl Binding {
    fn parse(text: &str) -> Result<Self> {
        let form = "write a type and a shape, as in \"f32[3, height, width]\"";
        let (words, shape) = text.trim().strip_suffix(']').and_then(|text| text.split_once('[')).context(form)?;
        let words = words.to_lowercase();
        let (role, dtype) = match words.split_whitespace().collect::<Vec<_>>()[..] {
            [dtype] => (None, dtype),
            ["in", dtype] => (Some(Role::In), dtype),
            ["out", dtype] => (Some(Role::Out), dtype),
            ["inout", dtype] => (Some(Role::InOut), dtype),
            ["scratch", dtype] => (Some(Role::Scratch), dtype),
            _ => bail!("{form}; before them may stand `in`, `out`, `inout` or `scratch`"),
        };
        let dtype = serde_json::from_value(dtype.into()).ok().with_context(|| {
            format!("there is no type `{dtype}`; name that of one number, such as f32, f16, u32, i32 or u8")
        })?;
        let axes = shape.split(',').filter(|_| !shape.trim().is_empty());
        Ok(Self { role, dtype, shape: axes.map(|axis| Extent(axis.to_owned())).collect() })
    }
}

pub(crate) fn bindings(written: IndexMap<String, String>, place: &Place) -> Result<IndexMap<String, Binding>> {
    let parse = |(name, text): (String, String)| {
        let binding = Binding::parse(&text).map_err(|error| place.key(&name).blame(error))?;
        Ok((name, binding))
    };
    written.into_iter().map(parse).collect()
}

/// As written: one size, or a list of up to three.
#[derive(Debug, Clone, Deserialize)]
#[serde(transparent)]
pub struct Axes(Value);

impl JsonSchema for Axes {
    fn schema_name() -> Cow<'static, str> {
        "Axes".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let item = json_schema!({ "type": ["integer", "string"] });
        json_schema!({ "type": ["integer", "string", "array"], "items": item, "minItems": 1, "maxItems": 3 })
    }
}

/// How much to dispatch along x, y and z.
#[derive(Debug, Clone)]
pub struct Grid {
    pub axes: Vec<Extent>,
    /// Whether the axes count invocations, and not workgroups.
    pub of_invocations: bool,
    pub place: Place,
}

/// What a model says of its dispatch, or a variant over that.
#[derive(Debug, Clone, Default)]
pub struct DispatchKeys {
    pub entry: Option<(String, Place)>,
    pub grid: Option<Grid>,
}

impl DispatchKeys {
    /// `place` is the table that holds the keys.
    pub fn check(
        entry: Option<&String>,
        workgroups: Option<&Axes>,
        invocations: Option<&Axes>,
        place: &Place,
    ) -> Result<Self> {
        let both = workgroups.is_some() && invocations.is_some();
        place.key("invocations").name().ensure(!both, "give `workgroups` or `invocations`, not both")?;
        let grid = workgroups.or(invocations).map(|Axes(written)| {
            let place = place.key(if workgroups.is_some() { "workgroups" } else { "invocations" });
            let items = written.as_array().map_or(std::slice::from_ref(written), Vec::as_slice);
            let extent = |item: &Value| item.as_str().map(str::to_owned).or(item.as_integer().map(|n| n.to_string()));
            let axes = items.iter().map(|item| extent(item).map(Extent)).collect::<Option<Vec<_>>>();
            let form = || place.error("write one size or a list of up to three, as in 64 or [\"width\", \"height\"]");
            let axes = axes.filter(|axes| (1..=3).contains(&axes.len())).ok_or_else(form)?;
            anyhow::Ok(Grid { axes, of_invocations: invocations.is_some(), place })
        });
        Ok(Self { entry: entry.map(|name| (name.clone(), place.key("entry"))), grid: grid.transpose()? })
    }

    pub fn over(&self, other: &Self) -> Self {
        Self { entry: self.entry.clone().or(other.entry.clone()), grid: self.grid.clone().or(other.grid.clone()) }
    }
}

/// All that a plan says of one arm's shader.
pub struct KernelKeys<'a> {
    pub dims: &'a BTreeMap<String, usize>,
    pub bindings: IndexMap<String, Binding>,
    pub dispatch: DispatchKeys,
    /// The model's table.
    pub place: &'a Place,
}

/// For a command or task that takes ONNX models.
pub(crate) fn refuse_shader(file: &str) -> Result<()> {
    ensure!(
        !file.to_lowercase().ends_with(".wgsl"),
        "{file} is a WGSL kernel. Kernels need a plan, with task = \"kernel\", the shapes of their `bindings`, and \
         `invocations`; see docs/kernels.md"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_worked_out_from_the_left_and_division_rounds_up() {
        let size = |text: &str| Extent(text.into()).size(&BTreeMap::from([("n".into(), 10)])).ok();
        assert_eq!(["7", "n", " n / 4 ", "n*n/3", "n / 4 * 4"].map(size), [7, 10, 3, 34, 12].map(Some));
        assert_eq!(["", "m", "n / 0", "-1", "n + 1", "n *", "18446744073709551615 * n"].map(size), [None; 7]);
    }
}
