//! Takes a keyword, such as a task's name, in any letter case. The schema says which values are keywords.

use serde_json::Value;
use toml::de::{DeTable, DeValue};

pub fn respell(table: &mut DeTable<'_>, schema: &Value) {
    for (key, value) in table.iter_mut() {
        let inner = schema["properties"].get(key.get_ref().as_ref()).unwrap_or(&schema["additionalProperties"]);
        respell_value(value.get_mut(), inner);
    }
}

fn respell_value(value: &mut DeValue<'_>, schema: &Value) {
    let list = |keyword| schema[keyword].as_array().into_iter().flatten();
    list("anyOf").chain(list("oneOf")).for_each(|choice| respell_value(value, choice));
    match value {
        DeValue::Table(table) => respell(table, schema),
        DeValue::Array(items) => items.iter_mut().for_each(|item| respell_value(item.get_mut(), &schema["items"])),
        DeValue::String(word) => {
            let mut keywords = list("enum").chain([&schema["const"]]).filter_map(Value::as_str);
            if let Some(keyword) = keywords.find(|keyword| keyword.eq_ignore_ascii_case(word)) {
                *word = keyword.to_owned().into();
            }
        }
        _ => {}
    }
}
