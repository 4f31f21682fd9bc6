//! Small things done to text: fitting it into a space, making it safe to print, naming it.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

/// Declares regular expressions that are compiled on first use.
macro_rules! patterns {
    ($($(#[$doc:meta])* $name:ident = $pattern:literal;)*) => {$(
        $(#[$doc])*
        static $name: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($pattern).expect("a valid pattern"));
    )*};
}
pub(crate) use patterns;

/// Cuts the middle out of `text` so that it takes at most `max_bytes`, keeping both ends.
pub fn shorten(text: &str, max_bytes: usize) -> Cow<'_, str> {
    const GAP: &str = "\n[…]\n";
    if text.len() <= max_bytes {
        return text.into();
    }
    let room = max_bytes.saturating_sub(GAP.len());
    let head = &text[..text.floor_char_boundary(room / 3)];
    let tail = &text[text.ceil_char_boundary(text.len() - (room - head.len()))..];
    format!("{head}{GAP}{tail}").into()
}

/// Puts `text` on one line of at most `max_chars`, with nothing that a terminal would obey.
pub fn one_line(text: &str, max_chars: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    if line.chars().count() <= max_chars {
        return line;
    }
    line.chars().take(max_chars.saturating_sub(1)).chain(['…']).collect()
}

/// Replaces the characters that a terminal would obey, keeping lines and tabs.
pub fn printable(text: &str) -> String {
    let is_obeyed = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
    text.replace("\r\n", "\n").replace(is_obeyed, "\u{fffd}")
}

/// `1 test`, `2 tests`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The SHA-256 of `content`, in hex.
pub fn digest(content: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(content))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortening_keeps_both_ends_within_the_byte_limit() {
        let text = format!("start{}end", "é".repeat(500));
        let short = shorten(&text, 101);
        assert!(short.len() <= 101 && short.starts_with("start") && short.ends_with("end"));
    }

    #[test]
    fn a_line_loses_its_breaks_and_escapes() {
        assert_eq!(one_line("red\x1b[31m\r\n  alert", 80), "red [31m alert");
        assert_eq!(one_line("abcdef", 4), "abc…");
    }
}
