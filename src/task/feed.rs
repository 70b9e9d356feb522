//! The plan's `feed`: inputs that are set to a constant.

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Value;

use super::Setup;
use super::keys::Key;
use crate::data::fit;
use crate::signature::Port;
use crate::text::unknown;
use crate::wire::{DType, Tensor};

pub(crate) static FEED: Key<Feed, toml::Table> = Key::checked(
    "feed",
    "Inputs that are set to a constant, by name. A single value fills the input's shape.",
    |Feed(table), _| Ok(table),
);

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("additionalProperties" = { "type": ["number", "boolean", "array"] }))]
pub(crate) struct Feed(#[schemars(with = "serde_json::Map<String, serde_json::Value>")] toml::Table);

/// One input's constant: a scalar, which fills the input's shape, or an array of that shape.
#[derive(Clone)]
pub(crate) struct Constant {
    pub port: Port,
    pub value: Tensor,
}

/// The plan's constants, each for one of `ports` or for an input that only another arm has.
pub(crate) fn constants(setup: &Setup, ports: &[Port]) -> Result<Vec<Constant>> {
    let others = setup.others.iter().flat_map(|other| &other.inputs);
    let ports: Vec<&Port> = ports.iter().chain(others).collect();
    let constant = |(name, value): (&String, &Value)| {
        let place = setup.model.place.key("feed").key(name);
        place.name().ensure(!ports.is_empty(), "the model has no input to feed")?;
        let Some(port) = ports.iter().find(|port| port.name == *name) else {
            let names: indexmap::IndexSet<&str> = ports.iter().map(|port| port.name.as_str()).collect();
            return Err(place.name().error(unknown("input", name, &Vec::from_iter(names))));
        };
        Constant::new(port, value).with_context(|| format!("cannot feed `{name}`")).map_err(|error| place.blame(error))
    };
    setup.model.keys.get(&FEED).into_iter().flatten().map(constant).collect()
}

impl Constant {
    pub(crate) fn new(port: &Port, written: &Value) -> Result<Self> {
        let firsts = std::iter::successors(Some(written), |value| value.as_array()?.first());
        let shape: Vec<usize> = firsts.filter_map(|value| value.as_array().map(Vec::len)).collect();
        let mut leaves = Vec::new();
        flatten(written, &shape, &mut leaves)?;
        if !shape.is_empty() {
            fit::shape(port, &shape)?;
        }
        let mut data = Vec::new();
        let mut dtype = fit::dtype(port)?;
        // Whole numbers go apart from floats, which cannot hold every one of 64 bits.
        let wide = if dtype.is_float() || leaves.iter().any(|leaf| leaf.is_float()) { DType::F64 } else { DType::I64 };
        for leaf in leaves {
            let tensor = number(leaf)?.cast(wide)?;
            data.extend_from_slice(tensor.bytes());
            dtype = wide;
        }
        Ok(Self { port: port.clone(), value: fit::convert(port, Tensor::from_bytes(dtype, shape, data)?)? })
    }

    pub(crate) fn is_scalar(&self) -> bool {
        self.value.shape().is_empty()
    }

    /// The input's value. `shape` is asked only for a scalar, and only where the model declares one.
    pub(crate) fn tensor(&self, shape: impl FnOnce(&Port) -> Result<Vec<usize>>) -> Result<Tensor> {
        if !self.is_scalar() || self.port.shape.is_none() {
            return Ok(self.value.clone());
        }
        let (dtype, shape) = (self.value.dtype(), shape(&self.port)?);
        let bytes = Tensor::byte_len(dtype, &shape).with_context(|| format!("input `{}`", self.port.name))?;
        Tensor::from_bytes(dtype, shape, self.value.bytes().repeat(bytes / dtype.size()))
    }
}

fn flatten<'a>(value: &'a Value, shape: &[usize], leaves: &mut Vec<&'a Value>) -> Result<()> {
    match (value.as_array(), shape) {
        (None, []) => leaves.push(value),
        (Some(items), [length, rest @ ..]) if items.len() == *length => {
            items.iter().try_for_each(|item| flatten(item, rest, leaves))?;
        }
        _ => bail!("its lists differ in length or depth"),
    }
    Ok(())
}

fn number(value: &Value) -> Result<Tensor> {
    match *value {
        Value::Integer(whole) => Tensor::from_bytes(DType::I64, Vec::new(), whole.to_le_bytes().into()),
        Value::Boolean(yes) => Tensor::from_bytes(DType::Bool, Vec::new(), vec![yes.into()]),
        Value::Float(float) => {
            ensure!(!float.is_nan(), "nan would make every output unfit to compare");
            Tensor::from_values(DType::F64, Vec::new(), [float])
        }
        Value::Table(_) => bail!("it is a table; an input's name that holds a dot goes in quotes"),
        _ => bail!("{value} is not a number, true, false or a list of them"),
    }
}
