//! The pages that are made from the program's own schemas and help. `make docs` writes them.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::{BINARY, Ran};

const FILES: [(&str, &str, &str); 3] = [
    (
        "settings",
        ".github/mini-ork.yml",
        "A repository's own, read from its base branch. See [repositories.md](repositories.md) and [bot.md](bot.md#settings).",
    ),
    ("agents", "agents.yaml", "The operator's models and budgets. See [models.md](models.md)."),
    ("safety", "safety.yaml", "The operator's sandbox and limits. See [security.md](security.md)."),
];

#[test]
fn the_configuration_page_has_every_key() {
    let mut page = vec![
        "# Configuration\n\nEvery file is optional, and a key that has no effect draws a warning. A length of time is\n\
         written `90s` or `1h 30m`. `mini-ork schema` prints a file's JSON Schema, for an editor.".to_owned(),
    ];
    for (name, file, about) in FILES {
        let schema = mini_ork(&["schema", name]).json();
        let rows = rows(&schema, &schema, "").join("\n");
        page.push(format!(
            "## {file}\n\n{about}\n\n| Key | Default | Meaning |\n|---|---|---|\n{rows}"
        ));
    }
    expect_page("configuration.md", &page);
}

#[test]
fn the_command_reference_has_every_flag() {
    let intro = "# Command reference\n\nThis is what `--help` prints. [cli.md](cli.md) explains the commands.";
    expect_page("cli-reference.md", &[vec![intro.to_owned()], help(&[])].concat());
}

fn mini_ork(args: &[&str]) -> Ran {
    Ran::of(Command::new(BINARY).env_clear().args(args))
}

fn expect_page(name: &str, sections: &[String]) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(name);
    let page = format!("<!-- Written by `make docs`. -->\n\n{}\n", sections.join("\n\n"));
    if std::env::var_os("MINI_ORK_WRITE_DOCS").is_some() {
        std::fs::write(&path, &page).expect("a written page");
    }
    let committed = std::fs::read_to_string(path).unwrap_or_default();
    assert!(committed == page, "docs/{name} is out of date; run `make docs`");
}

/// A section for `command`, and for each command below it.
fn help(command: &[&str]) -> Vec<String> {
    let text = mini_ork(&[command, &["--help"]].concat()).stdout;
    let listed = text.lines().skip_while(|line| *line != "Commands:").skip(1);
    let below = listed.map_while(|line| line.split_whitespace().next()).filter(|it| *it != "help");
    let title = [&["mini-ork"], command].concat().join(" ");
    let lines: Vec<_> = text.lines().map(str::trim_end).collect();
    let own = format!("## {title}\n\n```text\n{}\n```", lines.join("\n"));
    [own].into_iter().chain(below.flat_map(|name| help(&[command, &[name]].concat()))).collect()
}

/// A row for each key at or below `path`, whose schema is `field`.
fn rows(root: &Value, field: &Value, path: &str) -> Vec<String> {
    let shape = resolved(root, field);
    let ways_in = [(shape, ""), (&shape["additionalProperties"], ".NAME"), (&shape["items"], "[]")];
    for (inner, step) in ways_in {
        if let Some(keys) = resolved(root, inner)["properties"].as_object() {
            let below = |(key, field)| {
                rows(root, field, format!("{path}{step}.{key}").trim_start_matches('.'))
            };
            return keys.iter().flat_map(below).collect();
        }
    }
    let meaning =
        field["description"].as_str().unwrap_or_else(|| panic!("`{path}` has no doc comment"));
    let variants = shape["oneOf"].as_array().into_iter().flatten().chain([shape]);
    let choices =
        variants.flat_map(|it| it["enum"].as_array().cloned().unwrap_or(vec![it["const"].clone()]));
    let choices: Vec<_> = choices.filter_map(|it| Some(format!("`{}`", it.as_str()?))).collect();
    let choices =
        if choices.is_empty() { String::new() } else { format!(" One of {}.", choices.join(", ")) };
    let default = match &field["default"] {
        Value::String(text) => format!("`{text}`"),
        Value::Number(number) => format!("`{}`", number.to_string().trim_end_matches(".0")),
        _ => String::new(),
    };
    vec![format!("| `{path}` | {default} | {}{choices} |", meaning.replace('\n', " "))]
}

/// Looks through references, and through the wrapping of an optional value.
fn resolved<'a>(root: &'a Value, schema: &'a Value) -> &'a Value {
    let named = schema["$ref"].as_str().and_then(|name| root.pointer(name.strip_prefix('#')?));
    let inner = named.or(schema.pointer("/allOf/0")).or(schema.pointer("/anyOf/0"));
    inner.map_or(schema, |inner| resolved(root, inner))
}
