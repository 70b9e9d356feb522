//! Task `embedding`: each input becomes one vector, and arms are compared by cosine.

mod pooling;

use anyhow::{Result, ensure};

use super::columns::COLUMN;
use super::image::IMAGE;
use super::items::Items;
use super::setup::OUTPUT;
use super::text::TOKENIZER;
use super::{Kind, Setup, Task, vectors};
use crate::analysis::{Tally, metric};
use crate::wire::Tensors;
use pooling::Pooler;
pub use pooling::{POOLING, Pooling};

pub(crate) static KIND: Kind = Kind {
    name: "embedding",
    keys: &[&IMAGE, &TOKENIZER, &POOLING, &OUTPUT, &COLUMN],
    graphs: &[],
    metrics: &[metric::COSINE_MEAN, metric::COSINE_MIN],
    open,
};

struct Embedding {
    items: Items,
    output: String,
    batch: usize,
    pooler: Pooler,
    /// How many of a vector's first values count, where the model's own files cut it.
    kept_values: Option<usize>,
}

fn open(setup: &mut Setup) -> Result<Box<dyn Task>> {
    let (items, _) = Items::open(setup)?;
    let (usual, files): (&[&str], _) = match &items {
        Items::Texts(_, encoder) => {
            (&["sentence_embedding", "text_embeds", "last_hidden_state", "token_embeddings"], Some(&encoder.files))
        }
        Items::Images(_) => (&["image_embeds", "pooler_output", "last_hidden_state"], None),
    };
    let output = setup.output(usual)?;
    let pooler = Pooler::choose(setup, output, files.and_then(|files| files.modules.as_deref()))?;
    let kept_values = files.and_then(|files| files.kept_values).filter(|_| !setup.model.keys.has(&POOLING));
    setup
        .defaults
        .extend(kept_values.map(|count| format!("vector = its first {count} values (the model's truncate_dim)")));
    Ok(Box::new(Embedding { items, output: output.name.clone(), batch: setup.batch(), pooler, kept_values }))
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
        if self.pooler.pools(baseline) {
            vectors::ensure_batch_first(&self.output, baseline, self.batch)?;
        }
        let positions = match &self.items {
            Items::Texts(texts, encoder) => encoder.positions(&texts[index], self.pooler.with_prompt)?,
            // No patch of an image is padding.
            Items::Images(_) => 0..usize::MAX,
        };
        let vector = |output| -> Result<Vec<f64>> {
            let mut vector = self.pooler.pool(output, positions.clone())?;
            vector.truncate(self.kept_values.unwrap_or(usize::MAX));
            Ok(vector)
        };
        let (baseline, arm) = (vector(baseline)?, vector(arm)?);
        ensure!(
            baseline.len() > 1,
            "`{}` is not a vector, so it has no cosine; set `output`, or choose the task `classification`",
            self.output
        );
        let cosine = vectors::cosine(baseline.iter().copied(), arm.into_iter());
        tally.add(metric::COSINE_MEAN, cosine);
        tally.add(metric::COSINE_MIN, cosine);
        if baseline.iter().all(|&value| value == 0.0) {
            tally.note_blank("a zero vector");
        }
        Ok(())
    }
}
