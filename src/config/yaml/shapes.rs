//! Values that people write in more than one shape.
//!
//! `#[serde(untagged)]` would hide both the keys that have no effect and the place of an error.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_untagged::UntaggedEnumVisitor;

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
pub enum ListOr<Item, Map> {
    List(Vec<Item>),
    Map(Map),
}

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
pub enum TextOr<Map> {
    Text(String),
    Map(Map),
}

impl<'de, Item: Deserialize<'de>, Map: Deserialize<'de>> Deserialize<'de> for ListOr<Item, Map> {
    fn deserialize<D: Deserializer<'de>>(value: D) -> Result<Self, D::Error> {
        UntaggedEnumVisitor::new()
            .seq(|list| list.deserialize().map(Self::List))
            .map(|map| map.deserialize().map(Self::Map))
            .deserialize(value)
    }
}

impl<'de, Map: Deserialize<'de>> Deserialize<'de> for TextOr<Map> {
    fn deserialize<D: Deserializer<'de>>(value: D) -> Result<Self, D::Error> {
        UntaggedEnumVisitor::new()
            .string(|text| Ok(Self::Text(text.to_owned())))
            .map(|map| map.deserialize().map(Self::Map))
            .deserialize(value)
    }
}

/// For a key that stands with nothing under it, as when its entries are commented out.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    value: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(value)?.unwrap_or_default())
}

/// A name, or a list of names.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a name or a list of names")]
pub enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

impl From<OneOrMany> for Vec<String> {
    fn from(names: OneOrMany) -> Self {
        match names {
            OneOrMany::One(name) => vec![name],
            OneOrMany::Many(names) => names,
        }
    }
}
