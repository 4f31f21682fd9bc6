//! Planting tests that must fail, to see that the change's harness and source can report a failure.

use std::collections::BTreeSet;

use uuid::Uuid;

use super::trial::{Trial, those};
use crate::proof::diff::{Located, line_number};
use crate::proof::ruling::{Ruling, Step};
use crate::proof::runners::{Runner, TestId, TestSet};
use crate::proof::syntax::Language;
use crate::text::{digest, patterns};
use crate::verdict::{Finding, Level};
use crate::workspace::TreeId;

patterns! {
    EQUAL = r"(?x-u) \b( (?:self|s?t|assert) \. (?:strict\.)?
        (?:assert(?:Equal|Is) | (?:deep)?(?:[sS]trict)?[eE]quals? | same | is) | assert_eq! ) \(";
    TRUE = r"(?m-u)(\b(?:self|s?t|assert)\.(?:assertTrue|ok)|^\s*assert)\(";
    EXPECT = r"\)\.(toBe|toEqual|toStrictEqual|to(?:\.deep)?\.equal|to\.eql)\(";
    TESTIFY = r"((?:assert|require)\.Equal)\(t,";
}
const MAX_ANCHORS_TRIED: usize = 20;

/// The change with failing tests beside one that passes.
pub struct Planting {
    pub tree: TreeId,
    /// The planted tests, and those that they were to be run with.
    pub tests: TestSet,
    titles: Vec<String>,
    anchor: TestId,
    located: Located,
}

impl Trial<'_> {
    /// Plants beside one of `preferred`, or else beside any test that passes.
    pub fn plant(&mut self, preferred: &TestSet) -> Step<Option<Planting>> {
        let Some((anchor, located)) = self.anchor(preferred)? else { return Ok(None) };
        let head = self.diff.head;
        let text = self.diff.repo.read_text(head, &located.file)?.unwrap_or_default();
        let (titles, code) = failing_tests(&anchor, &located, self.nonce);
        let mut lines: Vec<_> = text.split_inclusive('\n').collect();
        lines.insert(located.definition.lines.start, &code);
        let tree = self.diff.repo.edit(head, [(located.file.clone(), lines.concat().into())])?;

        let mut tests: TestSet = titles.iter().map(|title| anchor.sibling(title)).collect();
        tests.extend(preferred.iter().chain([&anchor]).cloned());
        Ok(Some(Planting { tree, tests, titles, anchor, located }))
    }

    /// Returns the planted tree if all of `preferred` passed on it: it can then stand in for the
    /// change, which saves a build.
    pub async fn check_planted(&mut self, preferred: &TestSet) -> Step<Option<TreeId>> {
        let Some(Planting { tree, tests, titles, anchor, located }) = self.plant(preferred)? else {
            self.note("No failing test could be planted to check the harness, since no test's definition was found.");
            return Ok(None);
        };
        let results = self.attempt(tree, &tests).await?.unwrap_or_default();
        let is_planted = |test: &TestId| titles.iter().any(|title| test.name.contains(title));
        let planted: TestSet =
            results.iter().map(|(test, _)| test.clone()).filter(is_planted).collect();
        let finding = |level, message| {
            Finding::new(level, message)
                .at(&located.file, Some(line_number(located.definition.lines.start)))
        };
        let next_step = "Remove whatever alters how tests are found, checked or reported.";
        let commands =
            self.lab.projects().iter().filter_map(|project| project.commands.test.as_ref());
        let is_picked_by_name =
            commands.into_iter().any(|command| command.contains(anchor.title()));

        if !those(&planted, |test| results.passed(test)).is_empty() {
            let summary =
                "With the change, a test that was planted to fail is reported as passing.";
            return Err(Ruling::failed(summary, next_step)
                .with([finding(Level::Failure, summary)])
                .into());
        } else if planted.iter().any(|test| results.failed(test)) {
            self.say("integrity: a planted failure is reported".to_owned());
        } else if results.passed(&anchor) && !is_picked_by_name {
            let summary = "With the change, a failing test that was planted beside a passing one is not reported.";
            self.doubts.push(
                Ruling::unmeasured(summary, next_step).with([finding(Level::Failure, summary)]),
            );
        } else {
            self.note("The test that was planted to check the harness did not run.");
        }
        Ok(preferred.iter().all(|test| results.passed(test)).then_some(tree))
    }

    /// For a change with no witness: it is suspect only if it alters the test side.
    pub async fn check_harness(&mut self) -> Step<()> {
        if !self.diff.test_side.is_empty() {
            let touched = self.touched_tests()?;
            self.check_planted(&touched).await?;
        }
        Ok(())
    }

    fn anchor(&mut self, preferred: &TestSet) -> Step<Option<(TestId, Located)>> {
        let others = self.passing();
        let can_anchor = |test: &&TestId| {
            // What a blind test's file does to its neighbours is not the change's doing.
            !self.blind.contains_key(test)
                && !test.is_doctest()
                && !matches!(test.runner, Runner::Junit | Runner::Unknown)
        };
        let tried = |tests: &TestSet| {
            tests.iter().filter(can_anchor).take(MAX_ANCHORS_TRIED).cloned().collect::<Vec<_>>()
        };
        for test in tried(preferred).into_iter().chain(tried(&others)) {
            let located = self.catalog.locate(self.diff.head, &test)?;
            if let Some(located) = located.filter(starts_its_line) {
                return Ok(Some((test, located)));
            }
        }
        Ok(None)
    }
}

/// Whether a like statement can go on the lines before it.
fn starts_its_line(test: &Located) -> bool {
    let is_script =
        !matches!(Language::of(&test.file), Some(Language::Python | Language::Rust | Language::Go));
    match &test.definition.declarer {
        Some(declarer) => {
            !declarer.contains('(')
                && test.text.trim_start().trim_start_matches("await ").starts_with(declarer)
        }
        None => !is_script,
    }
}

/// The titles and the code of tests that fail: one bare, and one through each assertion that
/// `located` uses. They are named after it, so that a filter which takes it takes them too.
fn failing_tests(anchor: &TestId, located: &Located, nonce: Uuid) -> (Vec<String>, String) {
    let Located { file, definition, text } = located;
    let language = Language::of(file);
    let bare = match language {
        Some(Language::Python) => "assert 1 > 2",
        Some(Language::Rust) => r#"assert!("1".len() > 2)"#,
        Some(Language::Go) => r#"t.Errorf("1 < 2")"#,
        _ => "throw new Error('1 < 2')",
    };
    let mut failures = BTreeSet::from([bare.to_owned()]);
    let false_uses = [
        (&EQUAL, "$1(1, 2)"),
        (&TRUE, "$1(1 > 2)"),
        (&EXPECT, "expect(1).$1(2)"),
        (&TESTIFY, "$1(t, 1, 2)"),
    ];
    for (assertion, template) in false_uses {
        for found in assertion.captures_iter(text) {
            let mut failure = String::new();
            found.expand(template, &mut failure);
            failures.insert(failure.trim().to_owned());
        }
    }
    let indent = &text[..text.len() - text.trim_start().len()];
    let parameter = definition.first_parameter.as_deref();
    let titled = failures.into_iter().map(|failure| {
        let title = format!("{}_{:.8}", definition.title, digest(format!("{nonce} {failure}")));
        let code = match (language, &definition.declarer) {
            (Some(Language::Python), _) => {
                let receiver = parameter.filter(|name| *name == "self").unwrap_or_default();
                format!("def {title}({receiver}):\n{indent}    {failure}")
            }
            (Some(Language::Rust), _) => format!("#[test] fn {title}() {{ {failure}; }}"),
            (Some(Language::Go), _) => format!("func {title}(t *testing.T) {{ {failure} }}"),
            (_, declarer) => {
                let (declarer, quoted) = (
                    declarer.as_deref().unwrap_or("test"),
                    serde_json::Value::from(title.as_str()),
                );
                // Elsewhere, a parameter would be a callback that the runner waits for.
                let t = parameter
                    .filter(|_| matches!(anchor.runner, Runner::Tape | Runner::Tap | Runner::Node))
                    .unwrap_or_default();
                let end = if t.is_empty() || anchor.runner == Runner::Node {
                    String::new()
                } else {
                    format!("{t}.end();")
                };
                let wait = if text.trim_start().starts_with("await ") { "await " } else { "" };
                format!(";{wait}{declarer}({quoted}, function ({t}) {{ {failure}; {end} }});")
            }
        };
        (title, format!("{indent}{code}\n"))
    });
    titled.unzip()
}
