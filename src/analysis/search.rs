//! Ranks documents for a query as they stream past, and scores the ranking. No document's vector is kept.

use std::collections::BTreeMap;

/// A document, by its place among the sorted ids.
pub(crate) type Document = usize;

/// One query, as the baseline and as an arm embed it.
#[derive(Debug, Clone)]
pub(crate) struct Search {
    /// Its number in the tally, and among the task's queries.
    pub input: usize,
    pub query: usize,
    vectors: [Vec<f32>; 2],
    /// The baseline's best documents, the arm's, and those of the baseline's index for the arm's query.
    best: [Vec<(f32, Document)>; 3],
}

/// Of length 1, or all zeros.
pub(crate) fn unit(vector: &[f64]) -> Vec<f32> {
    let length = vector.iter().map(|value| value * value).sum::<f64>().sqrt().max(f64::MIN_POSITIVE);
    vector.iter().map(|value| (value / length) as f32).collect()
}

/// In eight sums, which a processor adds at once.
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest), mut sums) = (a.as_chunks::<8>(), b.as_chunks::<8>(), [0.0; 8]);
    for (a, b) in a.iter().zip(b) {
        (0..8).for_each(|lane| sums[lane] += a[lane] * b[lane]);
    }
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

impl Search {
    pub(crate) fn new(input: usize, query: usize, vectors: [Vec<f32>; 2]) -> Self {
        Self { input, query, vectors, best: Default::default() }
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.vectors[0].iter().all(|&value| value == 0.0)
    }

    /// Of two documents that tie, the one with the later id comes first, as in trec_eval.
    pub(crate) fn meet(&mut self, document: Document, vectors: &[Vec<f32>; 2], k: usize) {
        for (best, [query, index]) in self.best.iter_mut().zip([[0, 0], [1, 1], [1, 0]]) {
            let found = (dot(&self.vectors[query], &vectors[index]), document);
            let place = best.partition_point(|other| *other > found);
            if place < k {
                best.truncate(k - 1);
                best.insert(place, found);
            }
        }
    }

    /// The arm's, the best first.
    pub(crate) fn results(&self) -> impl Iterator<Item = Document> {
        self.best[1].iter().map(|(_, document)| *document)
    }

    /// How many of the baseline's results the arm finds: with its own index, and with the baseline's.
    pub(crate) fn overlaps(&self) -> [f64; 2] {
        let theirs = std::collections::HashSet::<_>::from_iter(self.best[0].iter().map(|(_, document)| document));
        [1, 2].map(|own| self.best[own].iter().filter(|(_, document)| theirs.contains(document)).count() as f64)
    }

    /// Recall and nDCG, as trec_eval has them. `gains` are above 0.
    pub(crate) fn quality(&self, gains: &BTreeMap<Document, f64>) -> [f64; 2] {
        if gains.is_empty() {
            return [0.0; 2];
        }
        let found = Vec::from_iter(self.results().map(|document| gains.get(&document).copied().unwrap_or(0.0)));
        let mut ideal = Vec::from_iter(gains.values().copied());
        ideal.sort_by(|a, b| b.total_cmp(a));
        let discounted = |gains: &[f64]| {
            gains.iter().take(found.len()).zip(2..).map(|(gain, rank)| gain / f64::from(rank).log2()).sum::<f64>()
        };
        [
            found.iter().filter(|&&gain| gain > 0.0).count() as f64 / gains.len() as f64,
            discounted(&found) / discounted(&ideal),
        ]
    }
}
