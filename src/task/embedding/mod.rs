//! Task `embedding`: each input becomes one vector, and arms are compared by cosine.

mod pooling;

use anyhow::{Result, ensure};

use super::columns::COLUMN;
use super::image::IMAGE;
use super::items::Items;
use super::setup::OUTPUT;
use super::text::{SentenceFiles, TOKENIZER, TextEncoder};
use super::{Kind, Setup, Task, vectors};
use crate::analysis::{Tally, metric};
use crate::data::TextItem;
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
    vectors: Vectors,
}

/// How an input's outputs become one vector.
pub(super) struct Vectors {
    pub output: String,
    batch: usize,
    pooler: Pooler,
    /// How many of a vector's first values count, where the model's own files cut it.
    kept_values: Option<usize>,
}

impl Vectors {
    /// A model of images has no `files`.
    pub(super) fn open(setup: &mut Setup, files: Option<&SentenceFiles>) -> Result<Self> {
        let output = setup.output(match files {
            Some(_) => &["sentence_embedding", "text_embeds", "last_hidden_state", "token_embeddings"],
            None => &["image_embeds", "pooler_output", "last_hidden_state"],
        })?;
        let pooler = Pooler::choose(setup, output, files.and_then(|files| files.modules.as_deref()))?;
        let kept_values = files.and_then(|files| files.kept_values).filter(|_| !setup.model.keys.has(&POOLING));
        setup
            .defaults
            .extend(kept_values.map(|count| format!("vector = its first {count} values (the model's truncate_dim)")));
        Ok(Self { output: output.name.clone(), batch: setup.batch(), pooler, kept_values })
    }

    /// The baseline's and the arm's, for this `text` or else for an image.
    pub(super) fn pair(
        &self,
        baseline: &Tensors,
        arm: &Tensors,
        text: Option<(&TextItem, &TextEncoder)>,
    ) -> Result<[Vec<f64>; 2]> {
        let (baseline, arm) = vectors::pair(&self.output, baseline, arm)?;
        if self.pooler.pools(baseline) {
            vectors::ensure_batch_first(&self.output, baseline, self.batch)?;
        }
        // No patch of an image is padding.
        let positions =
            text.map_or(Ok(0..usize::MAX), |(text, encoder)| encoder.positions(text, self.pooler.with_prompt))?;
        let vector = |output| -> Result<Vec<f64>> {
            let mut vector = self.pooler.pool(output, positions.clone())?;
            vector.truncate(self.kept_values.unwrap_or(usize::MAX));
            Ok(vector)
        };
        let both = [vector(baseline)?, vector(arm)?];
        ensure!(
            both[0].len() > 1,
            "`{}` is not a vector, so it has no cosine; set `output`, or choose the task `classification`",
            self.output
        );
        Ok(both)
    }
}

fn open(setup: &mut Setup) -> Result<Box<dyn Task>> {
    let (items, _) = Items::open(setup)?;
    let vectors =
        Vectors::open(setup, if let Items::Texts(_, encoder) = &items { Some(&encoder.files) } else { None })?;
    Ok(Box::new(Embedding { items, vectors }))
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
        Some(vec![self.vectors.output.clone()])
    }

    fn score(&self, index: usize, baseline: &Tensors, arm: &Tensors, tally: &mut Tally) -> Result<()> {
        let text =
            if let Items::Texts(texts, encoder) = &self.items { Some((&texts[index], &**encoder)) } else { None };
        let [baseline, arm] = self.vectors.pair(baseline, arm, text)?;
        let cosine = vectors::cosine(baseline.iter().copied(), arm.into_iter());
        tally.add(metric::COSINE_MEAN, cosine);
        tally.add(metric::COSINE_MIN, cosine);
        if baseline.iter().all(|&value| value == 0.0) {
            tally.note_blank("a zero vector");
        }
        Ok(())
    }
}
