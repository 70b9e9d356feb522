//! A decoder's key-value cache: which output feeds each input, and its shape while it is empty.

use anyhow::{Context, Result, ensure};

use super::Configs;
use crate::signature::{Dim, Port, Signature};
use crate::wire::Supply;

/// From the model's config, for an export that only names them.
#[derive(Clone, Copy, Default)]
pub(crate) struct CacheSizes {
    heads: Option<usize>,
    width: Option<usize>,
}

impl CacheSizes {
    pub(crate) fn of(configs: &Configs) -> Result<Self> {
        let all_heads = configs.first_number(&["num_attention_heads", "n_head"])?;
        let each = configs
            .first_number(&["hidden_size", "n_embd"])?
            .zip(all_heads)
            .and_then(|(all, heads)| all.checked_div(heads));
        Ok(Self {
            heads: configs.number("num_key_value_heads")?.or(all_heads),
            width: configs.number("head_dim")?.or(each),
        })
    }

    /// The size of an axis with this name, or `None` if the name is of neither.
    fn named(self, name: &str) -> Option<(Option<usize>, &'static str)> {
        let has = |words: &[&str]| words.iter().any(|word| name.to_lowercase().contains(word));
        match () {
            () if has(&["cache_dim", "head_dim", "head_size", "per_head"]) => Some((self.width, "head_dim")),
            () if has(&["heads"]) => Some((self.heads, "num_key_value_heads")),
            () => None,
        }
    }
}

pub(super) fn supply(port: &Port, first: &Signature, sizes: CacheSizes) -> Result<Supply> {
    let rest = port.name.trim_start_matches("past").trim_start_matches("_key_values");
    let names = [format!("present{rest}"), format!("present_key_values{rest}")];
    let output = names.iter().find(|name| first.outputs.iter().any(|port| port.name == **name)).with_context(|| {
        format!(
            "the decoder takes `{}` but gives no `{}`; a decoder that cannot start by itself belongs in `decoder_with_past`",
            port.name, names[0]
        )
    })?;
    let size = |(axis, dim): (usize, &Dim)| match dim {
        Dim::Fixed(size) => Ok(*size),
        _ if axis == 0 => Ok(1),
        Dim::Named(name) => sizes.named(name).map_or(Ok(0), |(size, key)| {
            size.with_context(|| format!("the cache `{port}` needs `{key}`; put the model's config.json beside it"))
        }),
        Dim::Unknown => Ok(0),
    };
    let empty = port.shape.iter().flatten().enumerate().map(size).collect::<Result<Vec<_>>>()?;
    let free = empty.iter().filter(|&&size| size == 0).count();
    ensure!(free == 1, "the cache `{port}` must have one free axis, its length, besides the batch");
    // Cross-attention looks at the encoder's output, which does not change; a merged decoder gives it only once.
    let once = port.name.contains("encoder") || port.name.contains("cross");
    Ok(Supply::Cache { output: output.clone(), empty, once })
}
