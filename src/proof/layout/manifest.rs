//! The part of a manifest that belongs to the harness.

use std::collections::BTreeMap;

use serde_json::value::{RawValue, to_raw_value};
use toml::{Table, Value};

const PACKAGE_KEYS: &[&str] =
    &["scripts", "config", "jest", "mocha", "ava", "tap", "vitest", "c8", "nyc", "babel"];
const PYPROJECT_KEYS: &[&str] = &["tool.pytest", "tool.coverage", "tool.tox"];
const CARGO_KEYS: &[&str] = &[
    "dev-dependencies",
    "test",
    "package.autotests",
    "lib.test",
    "lib.doctest",
    "lib.harness",
    "profile.test",
    "workspace.default-members",
];

/// `source` with the harness of `tests`, or `None` if that is `source` itself.
///
/// A manifest that does not parse is left for its own tool to refuse.
pub fn blend(path: &str, source: &str, tests: Option<&str>) -> Option<String> {
    match path.rsplit('/').next()? {
        "package.json" => blend_json(source, tests?),
        // These two may be new only for the sake of their pytest settings.
        "pyproject.toml" => blend_toml(source, tests.unwrap_or_default(), PYPROJECT_KEYS),
        "setup.cfg" => blend_ini(source, tests.unwrap_or_default()),
        "Cargo.toml" => blend_toml(source, tests?, CARGO_KEYS),
        _ => None,
    }
}

/// Values stay as they were written, since the order of `exports` has a meaning.
fn blend_json(source: &str, tests: &str) -> Option<String> {
    let parse = |text| serde_json::from_str::<BTreeMap<String, Box<RawValue>>>(text).ok();
    let (mut blended, mut tests) = (parse(source)?, parse(tests)?);
    // Scripts that only the source's side has may be its build, so they stay.
    let scripts = |package: &BTreeMap<String, Box<RawValue>>| -> Option<BTreeMap<String, String>> {
        serde_json::from_str(package.get("scripts")?.get()).ok()
    };
    if let (Some(mut ours), Some(theirs)) = (scripts(&blended), scripts(&tests)) {
        let before = ours.clone();
        ours.retain(|name, _| !name.contains("test"));
        ours.extend(theirs);
        let unchanged = blended.get("scripts").filter(|_| ours == before).cloned();
        tests.insert("scripts".to_owned(), unchanged.or_else(|| to_raw_value(&ours).ok())?);
    }
    let mut differs = false;
    for &key in PACKAGE_KEYS {
        let (ours, theirs) = (blended.remove(key), tests.remove(key));
        differs |= ours.as_deref().map(RawValue::get) != theirs.as_deref().map(RawValue::get);
        blended.extend(theirs.map(|value| (key.to_owned(), value)));
    }
    differs.then(|| serde_json::to_string_pretty(&blended).ok())?
}

fn blend_toml(source: &str, tests: &str, keys: &[&str]) -> Option<String> {
    let (source, mut tests) = (source.parse::<Table>().ok()?, tests.parse::<Table>().ok()?);
    let mut blended = source.clone();
    for key in keys {
        let theirs = replace(&mut tests, key, None);
        replace(&mut blended, key, theirs);
    }
    (blended != source).then(|| blended.to_string())
}

/// Sets or removes the value at a dotted `key`, and returns the one that was there.
fn replace(table: &mut Table, key: &str, value: Option<Value>) -> Option<Value> {
    match (key.split_once('.'), value) {
        (None, Some(value)) => table.insert(key.to_owned(), value),
        (None, None) => table.remove(key),
        (Some((outer, rest)), None) => replace(table.get_mut(outer)?.as_table_mut()?, rest, None),
        (Some((outer, rest)), value) => {
            replace(table.entry(outer).or_insert(Table::new().into()).as_table_mut()?, rest, value)
        }
    }
}

fn blend_ini(source: &str, tests: &str) -> Option<String> {
    let split = |text: &str| -> (String, String) {
        let mut is_pytest = false;
        text.split_inclusive('\n').partition(|line| {
            if line.starts_with('[') {
                is_pytest = line.starts_with("[tool:pytest]");
            }
            is_pytest
        })
    };
    let ((ours, rest), (theirs, _)) = (split(source), split(tests));
    (ours != theirs).then(|| format!("{rest}\n{theirs}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_version_is_no_change_to_the_harness() {
        let package =
            |version| format!(r#"{{"version": "{version}", "scripts": {{"test": "t"}}}}"#);
        assert_eq!(blend("package.json", &package(1), Some(&package(2))), None);
        assert_eq!(
            blend("Cargo.toml", "package.version = '1'", Some("package.version = '2'")),
            None
        );
    }

    #[test]
    fn the_test_script_comes_from_the_tests_and_exports_keep_their_order() {
        let source = r#"{"exports": {"z": 1, "a": 2}, "scripts": {"test": "true", "gen": "g"}}"#;
        let blended =
            blend("package.json", source, Some(r#"{"scripts": {"test": "jest"}}"#)).unwrap();
        assert!(blended.contains(r#"{"z": 1, "a": 2}"#), "{blended}");
        assert!(blended.contains(r#"{"gen":"g","test":"jest"}"#), "{blended}");
    }

    #[test]
    fn options_that_only_the_source_has_are_dropped() {
        let source = "[project]\nname = 'a'\n[tool.pytest.ini_options]\naddopts = '-k nothing'\n";
        let blended = blend("pyproject.toml", source, None).unwrap();
        assert!(blended.contains("name") && !blended.contains("addopts"), "{blended}");
        let source = "[tool:pytest]\naddopts = -k nothing\n[metadata]\nname = a\n";
        assert_eq!(blend("setup.cfg", source, Some("")).unwrap(), "[metadata]\nname = a\n\n");
    }
}
