//! What one pass of an arm is made of.

use serde::{Deserialize, Serialize};

use super::Tensors;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Program {
    /// One run of the arm's only graph.
    #[default]
    Single,
    Decode(Box<Decode>),
    Stream(Stream),
    /// One run of each graph in turn. An input takes the earlier output of its name, or else follows the feeds.
    Sliced {
        outputs: Vec<String>,
    },
    Kernel(super::Kernel),
}

/// One run of the arm's only graph for each chunk of a recording. Inputs not named here follow the graph's feeds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stream {
    /// The job's tensor that has a row for each chunk: its context, then its samples.
    pub windows: String,
    /// The input that takes each row, and in what shape.
    pub input: String,
    pub shape: Vec<usize>,
    pub state: Vec<Carried>,
    /// The pass gives this output of all chunks, along a new first axis.
    pub output: String,
}

/// An output that is an input of the next chunk. For the first chunk, that is zeros of this shape.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Carried {
    pub output: String,
    pub input: String,
    pub shape: Vec<usize>,
}

impl Program {
    pub fn dispatch(&self) -> Option<&super::Dispatch> {
        if let Self::Kernel(kernel) = self { Some(&kernel.dispatch) } else { None }
    }

    /// The inputs and outputs that are a decoder's key-value cache.
    pub(crate) fn cache_names(&self) -> Vec<String> {
        let Self::Decode(decode) = self else { return Vec::new() };
        let names = decode.later.inputs.iter().filter_map(|(input, supply)| match supply {
            Supply::Cache { output, .. } => Some([input.clone(), output.clone()]),
            _ => None,
        });
        names.flatten().collect()
    }
}

/// A greedy decode loop, after an encoder if there is one. Graphs are indices into the arm's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Decode {
    pub encoder: Option<usize>,
    pub first: Stage,
    pub later: Stage,
    pub rules: Rules,
}

impl Decode {
    /// Input: the tokens that the decoder starts from.
    pub(crate) const PROMPT: &str = "prompt";
    /// Input: what the encoder takes. Each row is a window that is decoded by itself, in turn.
    pub(crate) const FEATURES: &str = "features";
    /// Optional input: the tokens of all languages. The likeliest to follow the prompt's first token, in the first
    /// window, is put after that token. This is no part of a pass.
    pub(crate) const LANGUAGES: &str = "languages";
    /// Optional input: tokens to go on with in place of the arm's own choices. With [`Self::LANGUAGES`] the first is
    /// the language, and it may be the only one.
    pub(crate) const FOLLOW: &str = "follow";
    /// Optional input: it makes the prompt a window of text, whose tokens after so many are scored. Nothing is decoded.
    pub(crate) const UNSCORED: &str = "unscored";
    /// Output for a window: minus the logarithm of each scored token's chance.
    pub(crate) const SURPRISE: &str = "surprise";
    /// Output of [`super::Step::Score`]: KL(baseline ‖ arm) at each step or scored token.
    pub(crate) const KL: &str = "kl";
    /// Output, with [`Self::LANGUAGES`]: the language that was detected or given.
    pub(crate) const LANGUAGE: &str = "language";
    /// Output: the language if there is one, then the arm's own choice at each step, the stop token included.
    pub(crate) const TOKENS: &str = "tokens";
    /// Output: the logit of each choice, or NaN where any logit of that step was NaN or +∞.
    pub(crate) const LOGITS: &str = "logits";
    /// Output: the most logits of one step that were −∞, among the tokens that are not suppressed.
    pub(crate) const MASKED: &str = "logits_at_minus_infinity";

    /// Whether the runtime takes tokens and keeps the cache itself, so that no graph is wired.
    pub(crate) fn is_own(&self) -> bool {
        self.first.inputs.is_empty()
    }

    /// A model may rule tokens out with −∞, so that is a fault only in an arm that does so more than the baseline.
    pub(crate) fn has_more_infinities(arm: &Tensors, baseline: &Tensors) -> bool {
        let masked = |outputs: &Tensors| outputs.get(Self::MASKED)?.values().next();
        masked(arm).zip(masked(baseline)).is_some_and(|(arm, baseline)| arm > baseline)
    }
}

/// Which tokens may be chosen, and when a window ends.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Rules {
    pub stop: Vec<u32>,
    pub suppress: Vec<u32>,
    /// Suppressed at the first step too.
    pub suppress_first: Vec<u32>,
    pub max_tokens: usize,
    /// No stop token is chosen before this many others.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min_tokens: Option<usize>,
    /// The logit of a token that is in the text already is divided by this, or multiplied where it is negative.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repetition_penalty: Option<f32>,
    /// No run of this many tokens may come twice.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub no_repeat: Option<usize>,
}

/// How to run the decoder for one token.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Stage {
    pub graph: usize,
    pub inputs: Vec<(String, Supply)>,
    pub logits: String,
}

/// What a decoder's input is given. The new tokens are the last one where there is a cache, else all of them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Supply {
    NewTokens,
    /// Ones, for all tokens so far.
    Mask,
    /// Of the new tokens, as `[1, n]`.
    Positions,
    /// The same, as `[n]`.
    CachePositions,
    /// Whether this is a later step.
    UseCache,
    /// How many of the last tokens' logits are wanted.
    Rows {
        rank: usize,
    },
    /// The encoder's output.
    Encoded,
    /// The latest value of `output`, or before there is one, a tensor of the shape `empty`. With
    /// `once`, the first step's value is kept throughout.
    Cache {
        output: String,
        empty: Vec<usize>,
        once: bool,
    },
}
