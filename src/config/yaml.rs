//! The one way in which YAML is read.

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

use super::Warning;
use crate::fault::bad_input;

const MAX_BYTES: usize = 4 << 20;

/// Parses `text`, which came from `file`, and warns of every key that `T` has no use for.
pub fn parse<T: DeserializeOwned>(
    file: &str,
    text: &str,
    warnings: &mut Vec<Warning>,
) -> Result<T> {
    if text.len() > MAX_BYTES {
        return Err(bad_input!("{file} is larger than the limit of {} MiB", MAX_BYTES >> 20));
    }
    let options = serde_saphyr::options! {
        strict_booleans: true,
        // The default lets an alias bomb run for seconds before it is refused.
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 20_000 },
    };
    serde_saphyr::with_deserializer_from_str_with_options(text, options, |document| {
        serde_ignored::deserialize(document, |key| {
            let key = key.to_string().replace("?.", "");
            warnings.push(format!("{file}: `{key}` has no effect"));
        })
    })
    .map_err(|error| {
        bad_input!(
            "{file}: {}",
            error.to_string().trim_start_matches("error: ").replace("<input>", file)
        )
    })
}

/// Like [`parse`], for a file in which every key is optional, so that it may be empty.
pub fn parse_or_default<T: DeserializeOwned + Default>(
    file: &str,
    text: &str,
    warnings: &mut Vec<Warning>,
) -> Result<T> {
    Ok(parse::<Option<T>>(file, text, warnings)?.unwrap_or_default())
}

/// For a key that stands with nothing under it, as when its entries are commented out.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    value: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(value)?.unwrap_or_default())
}

/// A name, or a list of names.
#[derive(Deserialize)]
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
