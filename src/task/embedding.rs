//! Task `embedding`: each input becomes one vector, and arms are compared by cosine.

use anyhow::{Result, bail, ensure};

use super::items::Items;
use super::{Kind, Setup, Task, vectors};
use crate::analysis::{Fold, Tally};
use crate::wire::{Tensor, Tensors};

pub static KIND: Kind = Kind {
    name: "embedding",
    keys: &["image", "tokenizer", "pooling", "output", "column"],
    graphs: &[],
    figures: &["cosine_mean", "cosine_min"],
    open,
};

/// How the vectors of a text's tokens become one vector.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Pooling {
    Mean,
    Cls,
    Last,
    None,
}

struct Embedding {
    items: Items,
    output: String,
    /// `None` leaves the choice to the output's rank, which the model does not state.
    pooling: Option<Pooling>,
}

fn open(setup: &mut Setup) -> Result<Box<dyn Task>> {
    let (items, _) = Items::open(setup)?;
    let output = setup.output(match items {
        Items::Texts(..) => &["sentence_embedding", "text_embeds", "last_hidden_state"],
        Items::Images(_) => &["image_embeds", "pooler_output", "last_hidden_state"],
    })?;
    let mut pooling = setup.model.keys.pooling;
    if let (None, Some(shape)) = (pooling, &output.shape) {
        let chosen = *pooling.insert(default_pooling(shape.len()));
        setup.defaults.push(format!("pooling = \"{chosen:?}\"").to_lowercase());
    }
    Ok(Box::new(Embedding { items, output: output.name.clone(), pooling }))
}

fn default_pooling(rank: usize) -> Pooling {
    if rank == 3 { Pooling::Mean } else { Pooling::None }
}

/// The vector of the batch's first row, from its first `tokens` tokens.
fn pool(output: &Tensor, pooling: Option<Pooling>, tokens: usize) -> Result<Vec<f64>> {
    let pooling = pooling.unwrap_or(default_pooling(output.shape().len()));
    if pooling == Pooling::None {
        return Ok(output.values().collect());
    }
    let &[batch, length, width] = output.shape() else {
        bail!("pooling needs an output of [batch, tokens, width], not {:?}; set pooling = \"none\"", output.shape());
    };
    let tokens = tokens.min(length);
    ensure!(batch * tokens * width > 0, "the output is empty: {:?}", output.shape());
    let rows = match pooling {
        Pooling::Cls => 0..1,
        Pooling::Last => tokens - 1..tokens,
        Pooling::Mean | Pooling::None => 0..tokens,
    };
    let mut mean = vec![0.0; width];
    for (at, value) in output.values().enumerate().take(rows.end * width).skip(rows.start * width) {
        mean[at % width] += value / rows.len() as f64;
    }
    Ok(mean)
}

impl Task for Embedding {
    fn count(&self) -> usize {
        self.items.count()
    }

    fn name(&self, index: usize) -> String {
        self.items.name(index)
    }

    fn input(&self, index: usize) -> Result<Tensors> {
        self.items.input(index)
    }

    fn outputs(&self) -> Option<Vec<String>> {
        Some(vec![self.output.clone()])
    }

    fn score(&self, index: usize, baseline: &Tensors, arm: &Tensors, tally: &mut Tally) -> Result<()> {
        let (baseline, arm) = vectors::pair(&self.output, baseline, arm)?;
        let tokens = match &self.items {
            Items::Texts(texts, encoder) => encoder.tokens(&texts[index].text)?,
            // No patch of an image is padding.
            Items::Images(_) => usize::MAX,
        };
        let (baseline, arm) = (pool(baseline, self.pooling, tokens)?, pool(arm, self.pooling, tokens)?);
        let cosine = vectors::cosine(baseline.iter().copied(), arm.into_iter());
        tally.add("cosine_mean", Fold::Mean, cosine);
        tally.add("cosine_min", Fold::Min, cosine);
        if baseline.iter().all(|&value| value == 0.0) {
            tally.note_blank("a zero vector");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::DType;

    #[test]
    fn pooling_leaves_out_the_padding() {
        let output = Tensor::from_values(DType::F32, vec![1, 3, 2], [1.0, 2.0, 3.0, 6.0, 100.0, 100.0]).unwrap();
        let pooled = |pooling| pool(&output, pooling, 2).unwrap();
        assert_eq!(pooled(None), [2.0, 4.0]);
        assert_eq!(pooled(Some(Pooling::Cls)), [1.0, 2.0]);
        assert_eq!(pooled(Some(Pooling::Last)), [3.0, 6.0]);
    }
}
