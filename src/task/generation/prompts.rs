//! From a prompt's text to the tokens that every arm starts from.

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;
use tokenizers::Tokenizer;

use super::chat::{Chat, token_text};
use super::corpus::Corpus;
use crate::assets::Source;
use crate::task::decoder::Configs;
use crate::task::keys::Key;
use crate::task::{Setup, items};

pub(super) static CHAT: Key<bool> =
    Key::plain("chat", "Whether each prompt goes through the tokenizer's chat template, as a user's turn.");

/// With no `inputs`, so many of the corpus's windows lend their first tokens, and so many of those.
const FROM_CORPUS: [usize; 2] = [4, 32];

pub(super) struct Prompt {
    pub name: String,
    pub tokens: Vec<u32>,
}

/// `config` is the tokenizer's.
pub(super) fn read(
    setup: &mut Setup,
    (tokenizer, source): (&Tokenizer, &Source),
    (config, configs): (&Value, &Configs),
    corpus: Option<&Corpus>,
) -> Result<Vec<Prompt>> {
    let (model, is_chat) = (setup.model, setup.model.keys.get(&CHAT) == Some(&true));
    if let Some(corpus) = corpus.filter(|_| model.inputs.is_empty() && !is_chat) {
        let [count, length] = [FROM_CORPUS[0].min(corpus.count()), FROM_CORPUS[1].min(corpus.window / 2)];
        setup.defaults.push(format!("prompts = the first {length} tokens of {count} of the corpus's windows"));
        let prompt = |index| Prompt {
            name: format!("the prompt in {}", corpus.name(index)),
            tokens: corpus.tokens(index)[..length].to_vec(),
        };
        return Ok((0..count).map(prompt).collect());
    }
    let texts = items::texts(setup, "a text file with one prompt a line, or a CSV file")?;
    let chat = is_chat.then(|| Chat::read(setup, source, config)).transpose();
    let chat = chat.map_err(|error| model.place.key("chat").blame(error))?;
    let mut first = None;
    // A template writes every special token itself.
    if config["add_bos_token"] == true && !is_chat {
        let token = token_text(&config["bos_token"]).and_then(|token| tokenizer.token_to_id(token));
        let token = token.or(configs.tokens("bos_token_id")?.first().copied());
        let token =
            token.context("tokenizer_config.json sets `add_bos_token`, but no file says which token that is")?;
        setup.defaults.push(format!("first token = {token}"));
        first = Some(token);
    }
    let encode = |text: String| {
        let text = chat.as_ref().map_or(Ok(text.clone()), |chat| chat.apply(&text))?;
        let encoding = tokenizer.encode_fast(text, !is_chat).map_err(|error| anyhow!("cannot tokenize it: {error}"))?;
        ensure!(!encoding.is_empty(), "it gives no tokens");
        let missing = first.filter(|first| encoding.get_ids().first() != Some(first));
        Ok([missing.as_slice(), encoding.get_ids()].concat())
    };
    let prompts = texts
        .into_iter()
        .map(|item| Ok(Prompt { tokens: encode(item.text).with_context(|| item.name.clone())?, name: item.name }));
    prompts.collect()
}
