//! The one way in which YAML is read.

mod lines;
mod shapes;

use std::cell::LazyCell;

use anyhow::Result;
use serde::de::DeserializeOwned;

pub use self::lines::Lines;
pub use self::shapes::{ListOr, OneOrMany, TextOr, or_default};
use super::Warning;
use crate::fault::bad_input;

const MAX_BYTES: usize = 4 << 20;

/// The names under which a file is looked for, since people end it with `.yml` too.
pub fn spellings(name: &str) -> [String; 2] {
    [name.to_owned(), name.replace(".yaml", ".yml")]
}

/// Parses `text`, which came from `file`, and warns of every key that `T` has no use for.
pub fn parse<T: DeserializeOwned>(
    file: &str,
    text: &str,
    warnings: &mut Vec<Warning>,
) -> Result<T> {
    if text.len() > MAX_BYTES {
        return Err(bad_input!("{file} is larger than the limit of {} MiB", MAX_BYTES >> 20));
    }
    // Windows PowerShell writes UTF-16, in which every other byte of such a file is zero.
    if text.contains('\0') {
        return Err(bad_input!("{file} is not UTF-8; save it as that"));
    }
    let options = serde_saphyr::options! {
        strict_booleans: true,
        // The default lets an alias bomb run for seconds before it is refused.
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 20_000 },
    };
    let lines = LazyCell::new(|| Lines::of(text));
    serde_saphyr::with_deserializer_from_str_with_options(text, options, |document| {
        serde_ignored::deserialize(document, |key| {
            let key = key.to_string().replace("?.", "");
            warnings.push(format!("{file}:{}: `{key}` has no effect", lines.find(&key)));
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
