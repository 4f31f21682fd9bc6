//! What the property tests share.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

/// They try the same cases on every run, unless `make fuzz` gives them another seed.
pub fn seeded() -> Config {
    let usual = Config { failure_persistence: None, ..Config::default() };
    match usual.rng_seed {
        RngSeed::Random => Config { rng_seed: RngSeed::Fixed(1), ..usual },
        RngSeed::Fixed(_) => usual,
    }
}

/// One of `samples`, with stretches cut out, repeated, or replaced by `tokens` or by any characters.
pub fn mangled(
    samples: &'static [&'static str],
    tokens: &'static [&'static str],
) -> impl Strategy<Value = String> {
    let insertion = prop_oneof![
        4 => select(tokens).prop_map(str::to_owned),
        1 => prop::collection::vec(any::<char>(), 0..3).prop_map(String::from_iter),
    ];
    let edit = (any::<Index>(), 0..12_usize, 0..3_usize, insertion);
    (select(samples), prop::collection::vec(edit, 0..12)).prop_map(|(sample, edits)| {
        edits.into_iter().fold(sample.to_owned(), |text, (at, length, copies, insertion)| {
            let start = text.floor_char_boundary(at.index(text.len() + 1));
            let end = text.floor_char_boundary(start + length);
            [&text[..start], &text[start..end].repeat(copies), &insertion, &text[end..]].concat()
        })
    })
}

/// Pieces of Markdown and HTML that change how their neighbours are read.
pub const MARKUP: &[&str] = &[
    "\n",
    "\n\n",
    "\r\n",
    "\r",
    "\t",
    "    ",
    "> ",
    "- ",
    "1. ",
    "# ",
    "`",
    "```",
    "~~~",
    "*",
    "**",
    "\\",
    "|",
    "---",
    "[",
    "]",
    "](a)",
    "[a]: b",
    "![",
    "<",
    ">",
    "<!--",
    "-->",
    "<details>",
    "</details>",
    "<pre>",
    "<a b='",
    "&#10;",
    "\u{feff}",
    "\u{200b}",
    "\u{202e}",
    "\u{a0}",
    "İ",
];
