//! First plans, commented for someone who has not seen one.

use std::path::Path;

use anyhow::Result;
use toml_writer::{ToTomlKey, ToTomlValue};

use super::{Draft, draft};
use crate::signature::{Port, Signature};
use crate::task::guess::{Guess, Takes, guess};
use crate::task::{KINDS, dims};

/// A decoder has a hundred inputs, which would bury the plan.
const MAX_PORTS_SHOWN: usize = 12;

const STARTER: &str = r#"# Compares two files of one model. Both are fetched on the first run, about 115 MB in all.
# For a model of your own: benchctl init MODEL.onnx
title = "MiniLM: is int8 worth shipping?"

[models.minilm]
task = "embedding"                  # score each variant's vectors against the baseline's
baseline = "fp32"                   # the variant that the others are compared with
inputs = "starter-sentences.txt"    # one text a line; paths are relative to this file
tokenizer = "hf:Xenova/all-MiniLM-L6-v2/tokenizer.json"
# The run exits with status 1 unless these hold. Add time_max = 0.9 to require speed too.
require = { cosine_min = 0.95, size_max = 0.5 }

[models.minilm.variants]
fp32 = "hf:Xenova/all-MiniLM-L6-v2/onnx/model.onnx"
int8 = "hf:Xenova/all-MiniLM-L6-v2/onnx/model_quantized.onnx"
"#;

const SENTENCES: &str = "\
The ferry leaves at seven, unless the fog is still on the water.
How do I change the address on my account?
Let the dough rest for an hour before you shape it.
The update drains my battery twice as fast as before.
She planted beans along the south wall of the garden.
Prices rose more slowly in the second half of the year.
Turn left at the bakery and follow the river to the bridge.
A short nap after lunch helps some people concentrate.
Where can I download last month's invoice?
The second act drags, but the ending is worth the wait.
Tighten the bolts in a star pattern, a little at a time.
Rain is likely by evening, with gusts along the coast.
We moved the meeting to Thursday because two people are away.
Owls can turn their heads much further than we can.
The parcel was marked as delivered, but it never arrived.
He saved the penalty with his fingertips in the last minute.
";

const SENTENCES_FILE: &str = "starter-sentences.txt";
const TEXT_INPUTS: &[(&str, &str)] = &[(SENTENCES_FILE, SENTENCES)];

pub struct Scaffold {
    /// The plan's file name, without `.toml`.
    pub stem: String,
    pub plan: String,
    /// Files that the plan needs beside it, by name.
    pub inputs: &'static [(&'static str, &'static str)],
    pub guessed: Option<Guess>,
}

impl Scaffold {
    /// A comparison that needs nothing of the user's.
    pub fn starter() -> Self {
        Self { stem: "starter".to_owned(), plan: STARTER.to_owned(), inputs: TEXT_INPUTS, guessed: None }
    }

    /// A plan, to stand in `plan_folder`, for a model as it was typed in the current folder.
    /// It runs as it is, so the guessed task is switched on only where no files of the user's are needed.
    pub(crate) fn for_model(
        file: &str,
        signature: &Signature,
        has_tokenizer: bool,
        plan_folder: &Path,
    ) -> Result<Self> {
        let stem = draft::stem(file);
        let name = stem.to_toml_key();
        let path = Draft::seen_from(plan_folder, file)?.to_toml_value();
        let (inputs, outputs) = (ports(&signature.inputs), ports(&signature.outputs));
        let sizes = dims::free(&signature.inputs);
        let sizes: Vec<_> = sizes.iter().map(|(name, size)| format!("{} = {size}", name.to_toml_key())).collect();
        let dims = match sizes.join(", ") {
            sizes if sizes.is_empty() => sizes,
            sizes => format!(
                "# The model leaves these sizes free. Set them to those that you ship with.\ndims = {{ {sizes} }}\n"
            ),
        };
        let guessed = guess(signature);
        let ready = guessed.filter(|guess| guess.takes == Takes::Text && has_tokenizer);
        let (task, bound) = match ready {
            Some(Guess { task, .. }) => (
                format!(
                    "task = \"{task}\"    # guessed from the model's inputs and outputs\n\
                     inputs = \"{SENTENCES_FILE}\"    # one text a line; accuracy means more on your own\n"
                ),
                if task == "embedding" { "cosine_mean_min = 0.99" } else { "top1_agreement_min = 0.95" },
            ),
            None => (
                format!("task = \"tensors\"    # compare raw outputs\n{dims}{}", real_inputs(guessed)),
                "cosine_min = 0.99",
            ),
        };
        let evidence = match ready {
            Some(_) => "",
            None => {
                "# A requirement on accuracy needs `inputs`: your own, or inputs = \"random\" if made-up ones will do.\n"
            }
        };
        let plan = format!(
            r#"# Paths are relative to this file. `benchctl check` on it shows every default.
#
# The model takes
{inputs}# and gives
{outputs}
[protocol]
threads = 1    # for each variant that does not set its own

[models.{name}]
{task}baseline = "original"    # the variant that the others are compared with
# Set a floor on accuracy, and `benchctl tune` on this plan finds the fastest file that keeps it. It needs a dozen inputs
# or more. `benchctl run` then exits with status 1 if a second variant misses the floor.
# require = {{ {bound} }}
{evidence}
[models.{name}.variants]
original = {path}
# Add what to compare it with: another file, or the same file under other settings.
# int8 = {{ from = "original", quantize = "int8-dynamic" }}
# other = "model_int8.onnx"
# two-threads = {{ path = {path}, threads = 2 }}
"#
        );
        Ok(Self { stem, plan, inputs: if ready.is_some() { TEXT_INPUTS } else { &[] }, guessed })
    }
}

/// Comments that say how to leave random inputs behind.
fn real_inputs(guessed: Option<Guess>) -> String {
    let Some(Guess { task, takes }) = guessed else {
        return "# Inputs are seeded random values. Accuracy means more on real ones:\n# inputs = \"inputs.npz\"\n"
            .into();
    };
    let keys = match (task, takes) {
        ("speech", _) => "# inputs = \"clips\"\n# and give each variant as { encoder = \"…\", decoder = \"…\" }\n",
        (_, Takes::Recordings) => "# inputs = \"clips\"\n",
        (_, Takes::Images) => "# inputs = \"photos\"\n",
        (_, Takes::Text) => "# inputs = \"sentences.txt\"\n# tokenizer = \"tokenizer.json\"\n",
    };
    let figure =
        KINDS.iter().find(|kind| kind.name == task).and_then(|kind| kind.metrics.first()).map(|metric| metric.name);
    let mut keys = keys.to_owned();
    if let Some(figure) = figure.filter(|_| task != "embedding") {
        keys += &format!("# That task has figures of its own to require, such as `{figure}`, and no cosine.\n");
    }
    if takes == Takes::Images {
        keys += "# Unless the model's own files say how its images are normalised, give `mean` and `std` in `image`.\n";
    }
    format!(
        "# Inputs are seeded random values. To learn the cost in quality on your own {}, replace the above with:\n\
         # task = \"{task}\"\n{keys}",
        takes.words()
    )
}

/// A comment line for each port.
fn ports(ports: &[Port]) -> String {
    let mut lines: Vec<_> = ports.iter().take(MAX_PORTS_SHOWN).map(Port::to_string).collect();
    if ports.len() > MAX_PORTS_SHOWN {
        lines.push(format!("and {} more", ports.len() - MAX_PORTS_SHOWN));
    }
    lines.iter().map(|line| format!("#   {}\n", line.replace(char::is_control, " "))).collect()
}
