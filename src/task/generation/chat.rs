//! Puts a prompt through the tokenizer's chat template, as Transformers does for a user's turn.

use anyhow::{Context, Result, anyhow};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Error, ErrorKind};
use serde_json::{Value, json};

use crate::assets::Source;
use crate::files::read_text;
use crate::task::Setup;

const NAME: &str = "chat";
/// Thousands of times what a template needs for one turn.
const MOST_INSTRUCTIONS: u64 = 1_000_000;

pub(super) struct Chat {
    environment: Environment<'static>,
    /// The special tokens' texts.
    variables: Value,
}

/// A token is written as its text, or as a table that holds it.
pub(super) fn token_text(token: &Value) -> Option<&str> {
    token.as_str().or(token["content"].as_str())
}

impl Chat {
    /// `config` is the tokenizer's. A file of its own outranks it.
    pub(super) fn read(setup: &mut Setup, tokenizer: &Source, config: &Value) -> Result<Self> {
        let [own, shared] = ["chat_template.jinja", "tokenizer_config.json"].map(|name| tokenizer.sibling(name));
        let listed = config["chat_template"].as_array().and_then(|all| all.iter().find(|one| one["name"] == "default"));
        let written = listed.map_or(&config["chat_template"], |one| &one["template"]).as_str();
        let (source, template) = match (setup.store.fetch_optional(&own)?, written) {
            (Some(path), _) => (own, read_text(&path)?),
            (None, Some(template)) => (shared, template.to_owned()),
            (None, None) => anyhow::bail!(
                "`chat` needs the model's chat template, but there is no {own}, and no `chat_template` in {shared}; \
                 a base model has none, so leave `chat` out"
            ),
        };
        setup.defaults.push(format!("chat template = \"{source}\""));
        Self::new(&template, config).with_context(|| format!("cannot read the chat template in {source}"))
    }

    fn new(template: &str, config: &Value) -> Result<Self> {
        let mut environment = Environment::new();
        environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        environment.set_fuel(Some(MOST_INSTRUCTIONS));
        environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment
            .add_function("raise_exception", |why: String| Err::<(), _>(Error::new(ErrorKind::InvalidOperation, why)));
        // Today's date would make each day's inputs new ones.
        environment.add_function("strftime_now", |format: String| {
            jiff::fmt::strtime::format(&format, jiff::civil::date(2025, 1, 1).at(0, 0, 0, 0))
                .map_err(|error| Error::new(ErrorKind::InvalidOperation, error.to_string()))
        });
        // Transformers' own block, which only marks the assistant's words.
        let marks = regex::Regex::new(r"(\{%[-+]?\s*(?:end)?)generation(\s*[-+]?%\})")?;
        environment.add_template_owned(
            NAME,
            marks.replace_all(&template.replace("\r\n", "\n"), "${1}with${2}").into_owned(),
        )?;
        let tokens = config.as_object().into_iter().flatten().filter(|(key, _)| key.ends_with("_token"));
        let mut variables = Value::from_iter(tokens.filter_map(|(key, token)| Some((key, token_text(token)?))));
        (variables["add_generation_prompt"], variables["tools"], variables["documents"]) =
            (json!(true), json!(null), json!(null));
        Ok(Self { environment, variables })
    }

    pub(super) fn apply(&self, prompt: &str) -> Result<String> {
        let mut variables = self.variables.clone();
        variables["messages"] = json!([{ "role": "user", "content": prompt }]);
        let rendered = self.environment.get_template(NAME)?.render(minijinja::value::Serde(variables));
        rendered.map_err(|error| anyhow!("the chat template fails on it: {error}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_has_pythons_methods_and_transformers_additions() {
        let template = "{{ bos_token }}\n  {% for one in messages %}\n{% generation %}<{{ one.content.strip() }}>{% endgeneration %}\n\
                        {% endfor %}{% if add_generation_prompt and tools is none %}{{ strftime_now('%Y') }}{% endif %}";
        let chat = Chat::new(template, &json!({ "bos_token": { "content": "<s>" } })).unwrap();
        assert_eq!(chat.apply(" a & b ").unwrap(), "<s>\n<a & b>2025");
        let refusing = Chat::new("{{ raise_exception('no system turn') }}", &json!({})).unwrap();
        assert!(refusing.apply("a").unwrap_err().to_string().contains("no system turn"));
    }

    #[test]
    fn a_damaged_template_is_applied_or_refused() {
        let template = "{% for one in messages[0:] %}{% if loop.first %}{{ strftime_now('%d %b') }}{% endif %}\
                        {{ one['role'] + ' ' * 2 + one.content.split(' ')[-1] | trim }}{% endfor %}";
        crate::mutants::fuzz(template.as_bytes(), |bytes| {
            Chat::new(&String::from_utf8_lossy(bytes), &json!({})).and_then(|chat| chat.apply("a b")).is_ok()
        });
    }
}
