//! The secrets that this process holds, so that none is ever repeated.
//!
//! The list belongs to the process, as the secrets do: a token minted for one run must stay out of
//! every other run's log too.

use std::borrow::Cow;
use std::sync::{PoisonError, RwLock};

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use url::Url;
use uuid::Uuid;

use crate::config::Environment;

const MASK: &str = "[secret]";
/// Anything shorter is a placeholder such as `not-needed`, and may well stand in honest code.
const MIN_BYTES: usize = 12;
/// For a value that is only presumed secret, from its variable's name.
const MIN_PRESUMED_BYTES: usize = 16;
const NAME_ENDINGS: &[&str] =
    &["TOKEN", "SECRET", "PASSWORD", "API_KEY", "ACCESS_KEY", "PRIVATE_KEY", "SECRET_KEY"];

/// Longest first, so that a secret within another leaves no remainder.
static KNOWN: RwLock<Vec<String>> = RwLock::new(Vec::new());

/// A new secret, in hex, with 244 random bits.
pub fn generate() -> String {
    format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}

/// From now on, `secret` is recognised: as it is, and as JSON or a URL would spell it.
pub fn remember(secret: &str) {
    let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
    // A key file is quoted line by line, and its frame is the same in every key.
    let lines = secret.lines().map(str::trim);
    for line in lines.filter(|line| line.len() >= MIN_BYTES && !line.starts_with("-----")) {
        let in_json = line.replace('\\', r"\\").replace('"', "\\\"");
        let in_url = utf8_percent_encode(line, NON_ALPHANUMERIC).to_string();
        for spelling in [line.to_owned(), in_json, in_url] {
            if !known.contains(&spelling) {
                known.push(spelling);
            }
        }
    }
    known.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
}

/// Remembers the variables that are named like secrets, and the passwords in URLs.
pub fn remember_all(env: &Environment) {
    for (name, value) in env.variables() {
        let name = name.to_ascii_uppercase().replace('-', "_");
        let is_path = value.starts_with('/') && std::path::Path::new(value).exists();
        let is_named_so = NAME_ENDINGS.iter().any(|ending| name.ends_with(ending));
        if is_named_so && value.len() >= MIN_PRESUMED_BYTES && !is_path {
            remember(value);
        }
        if let Some(password) = Url::parse(value).ok().as_ref().and_then(Url::password) {
            remember(password);
            remember(&percent_decode_str(password).decode_utf8_lossy());
        }
    }
}

/// `text` with every known secret masked.
pub fn scrub(text: &str) -> Cow<'_, str> {
    let known = KNOWN.read().unwrap_or_else(PoisonError::into_inner);
    known.iter().fold(Cow::Borrowed(text), |text, secret| {
        if text.contains(secret) { text.replace(secret, MASK).into() } else { text }
    })
}

/// Like [`scrub`], for what need not be text. The other bytes stay exactly as they are.
pub fn scrub_bytes(bytes: &[u8]) -> Cow<'_, [u8]> {
    if !is_in_bytes(bytes) {
        return bytes.into();
    }
    let clean = |chunk: std::str::Utf8Chunk<'_>| {
        [scrub(chunk.valid()).as_bytes(), chunk.invalid()].concat()
    };
    bytes.utf8_chunks().flat_map(clean).collect()
}

/// `value` with every known secret masked, wherever in it they stand.
pub fn scrub_data<T: Serialize + DeserializeOwned>(value: T) -> serde_json::Result<T> {
    match scrub(&serde_json::to_string(&value)?) {
        Cow::Borrowed(_) => Ok(value),
        Cow::Owned(clean) => serde_json::from_str(&clean),
    }
}

fn is_in_bytes(bytes: &[u8]) -> bool {
    let known = KNOWN.read().unwrap_or_else(PoisonError::into_inner);
    !known.is_empty()
        && bytes
            .utf8_chunks()
            .any(|chunk| known.iter().any(|secret| chunk.valid().contains(secret)))
}

pub fn is_in(text: &str) -> bool {
    is_in_bytes(text.as_bytes())
}

/// A writer that masks secrets. Each write must hold whole lines.
pub struct Scrubbed<W>(pub W);

impl<W: std::io::Write> std::io::Write for Scrubbed<W> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.write_all(&scrub_bytes(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_however_it_is_quoted() {
        remember("made/up\"secret+1\n");
        let quoted = r#"made/up"secret+1 "made/up\"secret+1" ?k=made%2Fup%22secret%2B1"#;
        assert_eq!(scrub(quoted), r#"[secret] "[secret]" ?k=[secret]"#);
        assert_eq!(&*scrub_bytes(b"\xffmade/up\"secret+1\xfe"), b"\xff[secret]\xfe");
    }

    #[test]
    fn the_environment_gives_its_secrets_and_not_its_placeholders() {
        remember_all(&Environment::from_iter([
            ("DEPLOY_TOKEN", "made-up-deploy-token"),
            ("MINI_ORK_DB", "postgres://ork:made-up%20password@db/ork"),
            ("POSTGRES_PASSWORD", "postgres"),
            ("KEYBOARD_LAYOUT", "us-international-dvorak"),
        ]));
        assert_eq!(
            scrub("made-up-deploy-token, made-up password, postgres, us-international-dvorak"),
            "[secret], [secret], postgres, us-international-dvorak"
        );
    }
}
