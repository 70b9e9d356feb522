//! The files in which sentence-transformers says how a model is used.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::TOKENIZER;
use crate::assets::Source;
use crate::task::Setup;

const MODULES: &str = "modules.json";
pub(crate) const USUAL_POOLING: &str = "1_Pooling/config.json";
const TRANSFORMER: &str = "sentence_bert_config.json";
const MODEL: &str = "config_sentence_transformers.json";
/// Where the transformer's settings may give the longest text, the weightiest first.
const LENGTH_KEYS: &[&str] = &[
    "/processing_kwargs/text/max_length",
    "/processor_kwargs/model_max_length",
    "/tokenizer_args/model_max_length",
    "/max_seq_length",
];

#[derive(Default)]
pub(crate) struct SentenceFiles {
    /// What follows the transformer, in order. `None` where no file says.
    pub modules: Option<Vec<Module>>,
    pub max_tokens: Option<(usize, Source)>,
    pub lower_case: bool,
    /// What goes before every text.
    pub prompt: String,
    /// Those for particular uses, by name.
    pub prompts: std::collections::BTreeMap<String, String>,
    /// How many of a vector's first values are used.
    pub kept_values: Option<usize>,
}

pub(crate) struct Module {
    /// The name of its class, such as `Pooling`.
    pub kind: String,
    /// Its settings, which may not have been downloaded.
    pub config: Source,
}

#[derive(Deserialize)]
struct Listed {
    #[serde(default)]
    path: String,
    r#type: String,
}

impl SentenceFiles {
    /// From beside the baseline or one folder up, else from beside the tokenizer that the plan names.
    pub(crate) fn read(setup: &Setup) -> Result<Self> {
        let Some(top) = top(setup)? else { return Ok(Self::default()) };
        let inside = |folder: &str, name: &str| top.sibling(format!("{folder}/{name}").trim_start_matches('/'));
        let (mut modules, mut transformer) = (None, top.sibling(TRANSFORMER));
        if let Some(list) = setup.read_json(&top)? {
            let listed = Vec::<Listed>::deserialize(list).with_context(|| format!("{top} is not a list of modules"))?;
            let module = |listed: &Listed| Module {
                kind: listed.r#type.rsplit('.').next().unwrap_or_default().to_owned(),
                config: inside(&listed.path, "config.json"),
            };
            transformer = inside(listed.first().map_or("", |first| &first.path), TRANSFORMER);
            modules = Some(listed.iter().skip(1).map(module).collect());
        } else if setup.store.fetch_optional(&top.sibling(USUAL_POOLING))?.is_some() {
            modules = Some(vec![Module { kind: "Pooling".into(), config: top.sibling(USUAL_POOLING) }]);
        }

        let settings = setup.read_json(&transformer)?.unwrap_or_default();
        ensure!(
            settings.pointer("/modality_config/message").is_none(),
            "{transformer} has each text put through a chat template, which benchctl cannot do; give the tokens as \
             arrays, under task `tensors`"
        );
        let max_tokens = LENGTH_KEYS.iter().find_map(|key| super::limit(settings.pointer(key)?));
        let model = setup.read_json(&top.sibling(MODEL))?.unwrap_or_default();
        Ok(Self {
            modules,
            max_tokens: max_tokens.map(|tokens| (tokens, transformer)),
            lower_case: settings["do_lower_case"] == true,
            prompt: default_prompt(&model).with_context(|| format!("cannot follow {}", top.sibling(MODEL)))?,
            prompts: Deserialize::deserialize(&model["prompts"]).unwrap_or_default(),
            kept_values: super::limit(&model["truncate_dim"]),
        })
    }
}

/// Where `modules.json` is, or would be if all the model's files had been downloaded.
fn top(setup: &Setup) -> Result<Option<Source>> {
    let marks = [(MODULES, ""), (USUAL_POOLING, "../"), (TRANSFORMER, "")];
    for (mark, up) in marks {
        if let Some(found) = setup.find_beside_baseline(mark)? {
            return Ok(Some(found.sibling(&format!("{up}{MODULES}"))));
        }
    }
    let Some(tokenizer) = setup.model.keys.get(&TOKENIZER) else { return Ok(None) };
    for (mark, _) in marks {
        if setup.store.fetch_optional(&tokenizer.source.sibling(mark))?.is_some() {
            return Ok(Some(tokenizer.source.sibling(MODULES)));
        }
    }
    Ok(None)
}

fn default_prompt(model: &Value) -> Result<String> {
    let Some(name) = model["default_prompt_name"].as_str() else { return Ok(String::new()) };
    let prompt =
        model["prompts"].get(name).with_context(|| format!("its default prompt {name:?} is not in `prompts`"))?;
    Ok(prompt.as_str().unwrap_or_default().to_owned())
}
