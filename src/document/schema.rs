//! What a document's JSON Schema does beside helping editors: it knows every key and every keyword.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};
use toml::de::DeValue;

use super::Place;
use crate::text::{closest, unknown};

/// A JSON Schema in the draft that TOML editors read.
pub fn schema_for<T: JsonSchema>() -> serde_json::Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.with_transform(RecursiveTransform(drop_null)).into_generator().into_root_schema_for::<T>().to_value()
}

/// TOML has no null, so an editor should not offer one.
fn drop_null(schema: &mut Schema) {
    for (keyword, null) in [("type", json!("null")), ("enum", json!(null)), ("anyOf", json!({ "type": "null" }))] {
        if let Some(choices) = schema.get_mut(keyword).and_then(|value| value.as_array_mut()) {
            choices.retain(|choice| *choice != null);
        }
    }
}

/// A key that its table does not take.
pub(super) struct Unknown {
    pub place: Place,
    pub message: String,
    /// The key that was probably meant.
    pub meant: Option<Place>,
}

/// Takes unknown keys out, and takes a keyword, such as a task's name, in any letter case.
pub(super) fn conform(value: &mut DeValue<'_>, schema: &Value, top: &Place) -> Vec<Unknown> {
    let mut found = Vec::new();
    visit(value, schema, top, schema, &mut found);
    found
}

fn visit(value: &mut DeValue<'_>, schema: &Value, place: &Place, whole: &Value, found: &mut Vec<Unknown>) {
    let list = |keyword| schema[keyword].as_array().into_iter().flatten();
    list("anyOf").chain(list("oneOf")).for_each(|choice| visit(value, choice, place, whole, found));
    match value {
        _ if !schema.is_object() => {}
        DeValue::Table(table) => {
            let mut unknown = Vec::new();
            for (key, value) in table.iter_mut() {
                let name = key.get_ref().as_ref();
                match schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]) {
                    Value::Bool(false) => unknown.push(key.clone()),
                    inner => visit(value.get_mut(), inner, &place.key(name), whole, found),
                }
            }
            for key in unknown {
                table.remove(&key);
                found.push(explain_unknown(key.get_ref(), place, schema, whole));
            }
        }
        DeValue::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                visit(item.get_mut(), &schema["items"], &place.item(index), whole, found);
            }
        }
        DeValue::String(word) => {
            let mut keywords = list("enum").chain([&schema["const"]]).filter_map(Value::as_str);
            if let Some(keyword) = keywords.find(|keyword| keyword.eq_ignore_ascii_case(word)) {
                *word = keyword.to_owned().into();
            }
        }
        _ => {}
    }
}

fn explain_unknown(key: &str, place: &Place, table: &Value, whole: &Value) -> Unknown {
    let known: Vec<_> = table["properties"].as_object().into_iter().flat_map(|keys| keys.keys()).collect();
    let mut homes = Vec::new();
    find_homes(whole, key, &[], &mut homes);
    let meant = closest(key, &known).map(|meant| place.key(meant));
    let message = if !homes.is_empty() {
        format!("unknown key `{key}` here; it belongs {}", homes.join(" or "))
    } else if meant.is_none() && key.starts_with(|c: char| c.is_ascii_digit()) {
        format!("unknown key `{key}`; a name that holds a dot goes between quotes, as in \"v1.5\"")
    } else {
        unknown("key", key, &known)
    };
    Unknown { place: place.key(key), message, meant }
}

/// The tables that do take `key`.
fn find_homes(schema: &Value, key: &str, table: &[&str], found: &mut Vec<String>) {
    for (name, inner) in schema["properties"].as_object().into_iter().flatten() {
        match table {
            _ if name != key => find_homes(inner, key, &[table, &[name.as_str()]].concat(), found),
            [] => found.push("at the top of the file, before any [table]".to_owned()),
            _ => found.push(format!("in [{}]", table.join("."))),
        }
    }
    if let Some(inner) = schema.get("additionalProperties") {
        find_homes(inner, key, &[table, &["NAME"]].concat(), found);
    }
    schema["anyOf"].as_array().into_iter().flatten().for_each(|inner| find_homes(inner, key, table, found));
}
