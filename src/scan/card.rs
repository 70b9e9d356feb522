//! What a model card's front matter claims.

use anyhow::{Result, anyhow};
use serde_json::Value;

use crate::assets::About;

#[derive(Debug, Clone, Default)]
pub(crate) struct Card {
    pub licences: Vec<String>,
    pub bases: Vec<String>,
    pub languages: Vec<String>,
    pub gated: bool,
}

impl Card {
    pub(crate) fn of_hub(about: &About) -> Self {
        let mut card = Self::of_data(&about.card);
        if card.licences.is_empty() {
            card.licences.extend(about.tags.iter().filter_map(|tag| tag.strip_prefix("license:").map(String::from)));
        }
        card.gated |= !matches!(about.gated, Value::Null | Value::Bool(false));
        card
    }

    /// `None` for a README that has no front matter, and so is no card.
    pub(crate) fn of_readme(text: &str) -> Result<Option<Self>> {
        let mut lines = text.trim_start().lines();
        if lines.next().map(str::trim_end) != Some("---") {
            return Ok(None);
        }
        let front = lines.take_while(|line| line.trim_end() != "---").collect::<Vec<_>>().join("\n");
        // `no` is Norwegian.
        let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
        let data = serde_saphyr::from_str_with_options(&front, options);
        Ok(Some(Self::of_data(&data.map_err(|error| anyhow!("its front matter is not YAML ({error})"))?)))
    }

    fn of_data(data: &Value) -> Self {
        let words = |key: &str| {
            let fields = data.as_object().into_iter().flatten().filter(|(name, _)| name.eq_ignore_ascii_case(key));
            let values = fields.flat_map(|(_, value)| value.as_array().map_or(std::slice::from_ref(value), |all| all));
            let words = values.filter_map(Value::as_str).map(str::trim).filter(|word| !word.is_empty());
            words.map(String::from).collect::<Vec<_>>()
        };
        let named = |licence: String| match words("license_name").first() {
            Some(name) if licence.eq_ignore_ascii_case("other") => format!("other ({name})"),
            _ => licence,
        };
        Self {
            licences: words("license").into_iter().map(named).collect(),
            bases: words("base_model"),
            languages: words("language"),
            gated: data.as_object().is_some_and(|data| data.keys().any(|key| key.starts_with("extra_gated"))),
        }
    }
}
