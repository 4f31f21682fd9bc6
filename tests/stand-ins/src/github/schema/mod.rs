//! GitHub's published schemas, as extracted by `data/regenerate.py`.

mod fill;

use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

use jsonschema::{Draft, Validator};
use serde::Deserialize;
use serde_json::{Map, Value};

static PUBLISHED: LazyLock<Published> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../data/schemas.json"))
        .expect("the extracted schemas parse")
});

#[derive(Deserialize)]
struct Published {
    operations: HashMap<String, Operation>,
    webhooks: HashMap<String, Schema>,
    definitions: Map<String, Value>,
}

#[derive(Deserialize)]
pub(super) struct Operation {
    pub method: String,
    pub path: String,
    /// The names of its query parameters.
    pub query: Vec<String>,
    pub request: Option<RequestSchema>,
    pub responses: HashMap<u16, Schema>,
}

pub(super) fn operation(id: &str) -> &'static Operation {
    PUBLISHED.operations.get(id).unwrap_or_else(|| panic!("add {id} to data/regenerate.py"))
}

pub(super) fn webhook(name: &str) -> &'static Schema {
    PUBLISHED.webhooks.get(name).unwrap_or_else(|| panic!("add {name} to data/regenerate.py"))
}

/// The schema of something that GitHub sends. It is compiled on first use.
#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct Schema {
    source: Value,
    #[serde(skip)]
    compiled: OnceLock<(Value, Validator)>,
}

impl Schema {
    /// Adds the required fields that `message` lacks, then lists what is still wrong with it.
    pub fn complete(&self, message: &mut Value) -> Vec<String> {
        let (schema, validator) = self.compiled.get_or_init(|| {
            let schema = inlined(&self.source);
            let validator = compile(&schema);
            (schema, validator)
        });
        fill::required_fields(schema, message);
        problems(validator, message)
    }
}

/// The schema of a request body. It is stricter than GitHub, which ignores unknown properties and
/// so lets a misspelt optional one pass unnoticed.
#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct RequestSchema {
    source: Value,
    #[serde(skip)]
    compiled: OnceLock<Validator>,
}

impl RequestSchema {
    pub fn problems(&self, body: &Value) -> Vec<String> {
        let validator = self.compiled.get_or_init(|| {
            let mut schema = inlined(&self.source);
            forbid_unknown_properties(&mut schema);
            compile(&schema)
        });
        problems(validator, body)
    }
}

/// Replaces each `$ref` with its definition. None of the extracted ones is recursive.
fn inlined(schema: &Value) -> Value {
    match schema {
        Value::Object(keywords) => match keywords.get("$ref").and_then(Value::as_str) {
            Some(name) => inlined(&PUBLISHED.definitions[name]),
            None => keywords.iter().map(|(key, value)| (key.clone(), inlined(value))).collect(),
        },
        Value::Array(schemas) => schemas.iter().map(inlined).collect(),
        scalar => scalar.clone(),
    }
}

fn forbid_unknown_properties(schema: &mut Value) {
    if let Some(items) = schema.get_mut("items") {
        forbid_unknown_properties(items);
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.values_mut().for_each(forbid_unknown_properties);
        schema["additionalProperties"] = false.into();
    }
}

fn compile(schema: &Value) -> Validator {
    jsonschema::options()
        .with_draft(Draft::Draft7)
        .should_validate_formats(true)
        .build(schema)
        .expect("GitHub's schemas are valid")
}

fn problems(validator: &Validator, message: &Value) -> Vec<String> {
    validator
        .iter_errors(message)
        .map(|error| format!("{} at `{}`", error.masked(), error.instance_path()))
        .collect()
}
