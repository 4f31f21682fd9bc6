//! Imports point down the list of layers, and only the doors touch the outside.

use std::path::Path;

use regex::Regex;

const DOORS: &[&str] = &["cli", "service", "action", "door", "lib", "main"];
const SKILLS: &[&str] = &["proof", "lanes", "learning"];
const LAYERS: &[&[&str]] = &[
    &["cli", "lib", "main"],
    &["service", "action"],
    &["door"],
    &["pages"],
    &["bot"],
    &["github", "engine"],
    SKILLS,
    &["sandbox", "workspace", "store"],
    &["kickoff", "recipe", "verdict", "event", "config", "fault", "secrets", "text"],
];

/// Each source file's path, top-level module and text, up to its tests.
fn sources() -> Vec<(String, String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = ignore::Walk::new(&root)
        .flatten()
        .filter(|file| file.path().extension().is_some_and(|ending| ending == "rs"));
    let read = |file: ignore::DirEntry| {
        let path = file
            .path()
            .strip_prefix(&root)
            .expect("a path under src")
            .to_string_lossy()
            .into_owned();
        let text = std::fs::read_to_string(file.path()).expect("a source file");
        let first =
            |text: &str, separator| text.split(separator).next().unwrap_or_default().to_owned();
        (path.clone(), first(&first(&path, "/"), "."), first(&text, "\n#[cfg(test)]\n"))
    };
    files.map(read).collect()
}

#[test]
fn no_module_imports_from_above_or_from_a_sibling_that_it_must_not_know() {
    let layer = |module: &str| {
        LAYERS
            .iter()
            .position(|layer| layer.contains(&module))
            .unwrap_or_else(|| panic!("`{module}` is in no layer"))
    };
    let import = Regex::new(r"\bcrate::(\w+|\{)").unwrap();
    for (path, module, text) in sources() {
        for used in import
            .captures_iter(&text)
            .map(|found| found[1].to_owned())
            .filter(|used| *used != module)
        {
            let keeps_apart =
                SKILLS.contains(&module.as_str()) || matches!(module.as_str(), "engine" | "github");
            assert!(
                layer(&used) > layer(&module) || layer(&used) == layer(&module) && !keeps_apart,
                "{path} imports {used}"
            );
        }
    }
}

#[test]
fn only_the_doors_print_or_read_the_environment() {
    let outside =
        Regex::new(r"(?m)(^|=>|[;{|])\s*(e?print(ln)?|dbg)!|\bio::std(out|err)\(|\benv::(var|vars|var_os|vars_os|args)\(").unwrap();
    for (path, module, text) in sources() {
        assert!(DOORS.contains(&module.as_str()) || !outside.is_match(&text), "{path}");
    }
}
