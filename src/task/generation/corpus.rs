//! A corpus: running text, cut into windows that are each scored from an empty cache.

use anyhow::{Context, Result, anyhow, ensure};
use tokenizers::Tokenizer;

use crate::data::{self, Named};
use crate::document::TextOr;
use crate::files::read_text;
use crate::task::Setup;
use crate::task::keys::Key;

pub(super) static CORPUS: Key<TextOr<Vec<String>>, Vec<Named>> =
    Key::checked("corpus", "Text files on which KL and perplexity are measured.", |written, key| key.files(written));
pub(super) static WINDOW: Key<i64, usize> =
    Key::whole("window", [2, 1 << 20], "The tokens in each window of the corpus. Default: 256.");
pub(super) static UNSCORED: Key<i64, usize> =
    Key::whole("unscored", [1, 1 << 20], "How many tokens at the start of each window are only context. Default: 1.");

const DEFAULT_WINDOW: usize = 256;
/// A tokenizer takes hundreds of bytes for each byte of its text, so it gets this many at a time.
const PIECE: usize = 32 << 10;
/// What it sees on each side of a piece, so that the tokens at a cut are those of the whole text.
const OVERLAP: usize = 2 << 10;

pub(super) struct Corpus {
    tokens: Vec<u32>,
    /// Each file's name, and where its tokens begin.
    files: Vec<(String, usize)>,
    pub window: usize,
    pub unscored: usize,
}

impl Corpus {
    /// `context` is the most tokens that the model can attend to.
    pub(super) fn read(setup: &mut Setup, tokenizer: &Tokenizer, context: Option<usize>) -> Result<Option<Self>> {
        let (keys, place) = (&setup.model.keys, &setup.model.place);
        let Some(named) = keys.get(&CORPUS) else {
            let stray = place.keys().find(|key| ["window", "unscored"].contains(key));
            return stray.map_or(Ok(None), |key| Err(place.key(key).name().error(format!("`{key}` needs `corpus`"))));
        };
        let window = setup.fill("window", keys.cloned(&WINDOW), DEFAULT_WINDOW.min(context.unwrap_or(usize::MAX)));
        let unscored = setup.fill("unscored", keys.cloned(&UNSCORED), 1);
        if let Some(context) = context.filter(|&context| window > context) {
            let message = format!("a window of {window} tokens is longer than the model's context of {context}");
            return Err(place.key("window").error(message));
        }
        let leaves_none = format!("`unscored` must be less than the window of {window} tokens, or none is scored");
        place.key("unscored").ensure(unscored < window, leaves_none)?;

        let mut corpus = Self { tokens: Vec::new(), files: Vec::new(), window, unscored };
        for file in data::expand(named, &["txt", "md", "raw"], setup.store)? {
            let mut add = || {
                let mut text = read_text(&file.path)?;
                ensure!(!text.trim().is_empty(), "it is empty");
                // A model is surprised by the line ends of Windows.
                text.retain(|letter| letter != '\r');
                corpus.files.push((file.label.clone(), corpus.tokens.len()));
                tokenize(&text, tokenizer, PIECE, &mut corpus.tokens)
            };
            add()
                .with_context(|| format!("cannot use the corpus {}", file.label))
                .map_err(|error| place.key("corpus").blame(error))?;
        }
        let count = corpus.tokens.len();
        let too_short = format!("the corpus has too few tokens to score: {count}, with `unscored` at {unscored}");
        place.key("corpus").ensure(count > unscored, too_short)?;
        corpus.window = window.min(count);
        setup
            .defaults
            .push(format!("corpus = {count} tokens, of which the last {} fill no window", count % corpus.window));
        Ok(Some(corpus))
    }

    pub(super) fn count(&self) -> usize {
        self.tokens.len() / self.window
    }

    pub(super) fn tokens(&self, index: usize) -> &[u32] {
        &self.tokens[index * self.window..][..self.window]
    }

    pub(super) fn name(&self, index: usize) -> String {
        let start = index * self.window;
        let (file, first) = &self.files[self.files.partition_point(|(_, first)| *first <= start) - 1];
        format!("{file} from token {}", start - first + 1)
    }
}

/// Each token belongs to the piece in which it starts.
fn tokenize(text: &str, tokenizer: &Tokenizer, piece: usize, tokens: &mut Vec<u32>) -> Result<()> {
    for from in (0..text.len()).step_by(piece) {
        let start = text.floor_char_boundary(from.saturating_sub(OVERLAP));
        let part = &text[start..text.ceil_char_boundary(from + piece + OVERLAP)];
        let encoding = tokenizer.encode(part, false).map_err(|error| anyhow!("cannot tokenize it: {error}"))?;
        let placed = encoding.get_ids().iter().zip(encoding.get_offsets());
        let is_own = |offset: usize| (from..from + piece).contains(&(start + offset).min(text.len() - 1));
        tokens.extend(placed.filter(|(_, offsets)| is_own(offsets.0)).map(|(id, _)| id));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_give_the_tokens_of_the_whole_text() {
        let tokenizer = serde_json::json!({
            "pre_tokenizer": { "type": "ByteLevel", "add_prefix_space": true, "trim_offsets": true },
            "post_processor": { "type": "ByteLevel", "add_prefix_space": true, "trim_offsets": true },
            "model": { "type": "BPE", "vocab": { "a": 0, "Ġ": 1, "aa": 2, "Ġaa": 3, "Ã": 4, "©": 5 }, "merges": ["a a", "Ġ aa"] },
        });
        let tokenizer: Tokenizer = tokenizer.to_string().parse().unwrap();
        let text: String = (0..1500).map(|word| "a".repeat(word % 7) + ["é", " ", "  "][word % 3]).collect();
        let mut tokens = Vec::new();
        tokenize(&text, &tokenizer, 401, &mut tokens).unwrap();
        assert_eq!(tokens, tokenizer.encode(&*text, false).unwrap().get_ids());
    }
}
