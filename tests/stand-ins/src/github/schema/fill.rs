//! GitHub's objects have up to a hundred required fields. The stand-in states those that mean
//! something, and takes placeholders for the rest from the schema.

use serde_json::{Value, json};

pub(super) fn required_fields(schema: &Value, value: &mut Value) {
    for part in applicable_parts(schema) {
        required_fields(part, value);
    }
    match value {
        Value::Array(items) => {
            for item in items {
                required_fields(&schema["items"], item);
            }
        }
        Value::Object(fields) => {
            let properties = &schema["properties"];
            for name in list(&schema["required"]).iter().filter_map(Value::as_str) {
                fields.entry(name).or_insert_with(|| placeholder(name, &properties[name]));
            }
            for (name, field) in fields {
                required_fields(&properties[name], field);
            }
        }
        _ => {}
    }
}

/// Every part of an `allOf`, and the first choice other than null of an `anyOf` or `oneOf`.
fn applicable_parts(schema: &Value) -> impl Iterator<Item = &Value> {
    list(&schema["allOf"]).iter().chain(choices(schema).find(|choice| choice["type"] != "null"))
}

fn choices(schema: &Value) -> impl Iterator<Item = &Value> {
    list(&schema["anyOf"]).iter().chain(list(&schema["oneOf"]))
}

fn placeholder(name: &str, schema: &Value) -> Value {
    let types = list(&schema["type"]);
    if types.contains(&json!("null")) || choices(schema).any(|choice| choice["type"] == "null") {
        return Value::Null;
    }
    if let Some(choice) = schema["enum"].get(0) {
        return choice.clone();
    }
    if let Some(part) = applicable_parts(schema).next() {
        return placeholder(name, part);
    }
    match types.first().and_then(Value::as_str) {
        Some("object") => json!({}),
        Some("array") => json!([]),
        Some("boolean") => json!(false),
        Some("integer" | "number") => json!(0),
        Some("string") => json!(placeholder_text(name, schema["format"].as_str())),
        _ => Value::Null,
    }
}

/// Clients parse links and times even where the schema gives them no format.
fn placeholder_text(name: &str, format: Option<&str>) -> &'static str {
    if name.ends_with("url") || name == "href" || matches!(format, Some("uri" | "uri-template")) {
        "https://github.invalid/"
    } else if name.ends_with("_at") || format == Some("date-time") {
        "2020-01-01T00:00:00Z"
    } else {
        ""
    }
}

/// A keyword's values, whether it has none, one or an array of them.
fn list(keyword: &Value) -> &[Value] {
    match keyword {
        Value::Null => &[],
        Value::Array(values) => values,
        one => std::slice::from_ref(one),
    }
}
