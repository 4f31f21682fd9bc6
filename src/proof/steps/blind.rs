//! Tests that a model wrote from the kickoff alone. They can prove a change or hold it back, and
//! never refute it.
//!
//! The suite runs without them. Each file is then tried by itself on the base and on the change, so
//! that a broken one spoils nothing else.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::trial::{Trial, if_measured, those};
use crate::proof::diff::Diff;
use crate::proof::lab::{Job, Overrun};
use crate::proof::layout::Role;
use crate::proof::ruling::{Ruling, Step, Stop, first_of, quoting};
use crate::proof::runners::{Results, Runner, Status, TestId, TestSet};
use crate::proof::syntax::{Language, Parsed};
use crate::proof::{BlindKind, BlindTest};
use crate::verdict::{Finding, Level, Obstacle, Outcome};
use crate::workspace::{Content, TreeId};

const NEXT_STEP: &str = "Make it pass, or have a person decide whether that test is right.";

impl Trial<'_> {
    /// `changed` are the base's tests that the new source does not pass as they were written.
    pub async fn prove_fix_with_blind_tests(&mut self, changed: &TestSet) -> Step<Ruling> {
        let (mut files, mut blind) = (Vec::new(), BTreeMap::new());
        for file in &self.change.blind_tests {
            let mended = self.screen(file).await?;
            files.extend((!mended.is_empty()).then_some(file));
            blind.extend(mended.into_iter().map(|test| (test, file.kind)));
        }
        if files.is_empty() {
            return self.prove_fix(changed).await;
        }

        let is_replaced = |test: &TestId| files.iter().any(|file| test.group == file.path);
        let own = self.outcome.iter().filter(|(test, _)| !is_replaced(test));
        let all = own.chain(blind.keys().map(|test| (test, Status::Passed)));
        let outcome: Results = all.map(|(test, status)| (test.clone(), status)).collect();
        let trees = [self.diff.base, self.laid_over(self.diff.head, &files)?];
        let diff =
            Diff::new(&self.diff.repo, trees, self.lab.projects(), [&self.baseline, &outcome])?;
        let results = [self.baseline.clone(), Arc::new(outcome)];
        let fresh = Trial::new(
            self.brief,
            self.lab,
            self.change,
            &diff,
            results,
            self.evidence,
            self.doubts,
        );
        let mut trial = Trial { blind, flakes: self.flakes.clone(), ..fresh };
        let ruling = trial.prove_fix(changed).await.or_else(Stop::into_ruling)?;
        match ruling.outcome() {
            // A blind file may have broken the harness, so the change must do that without it.
            Outcome::Failed => self.prove_fix(changed).await,
            _ => Ok(ruling),
        }
    }

    /// The name of `test`, which says so if it is a blind one.
    pub fn label(&self, test: &TestId) -> String {
        self.blind.get(test).map_or_else(|| test.to_string(), |kind| format!("{test} ({kind})"))
    }

    /// The tests in `file` that fail on the base and pass on the change. One that passes on neither
    /// raises a doubt.
    async fn screen(&mut self, file: &BlindTest) -> Step<TestSet> {
        let kind = file.kind;
        let Some(wanted) = self.selection_of(file)? else {
            self.note(format!("A blind test, {kind}, was left out: it must be a new test file that parses, for a runner that can select it."));
            return Ok(TestSet::new());
        };
        let before = self.run_laid_over(self.diff.base, file, &wanted).await?;
        let mut failing = before.iter().flat_map(|results| results.with(Status::Failed));
        if !failing.any(|test| is_in(&test, &wanted) || self.is_breakdown(&test)) {
            self.note(format!("A blind test, {kind}, was left out: it does not fail on the base."));
            return Ok(TestSet::new());
        }
        let before = before.unwrap_or_default();
        let after = self.run_laid_over(self.diff.head, file, &wanted).await?.unwrap_or_default();

        // Where the file does not load on the base, only the change shows what is in it.
        let reported = before.iter().chain(after.iter()).map(|(test, _)| test);
        let own = reported.filter(|test| !test.name.is_empty() && is_in(test, &wanted));
        let unsound = |test: &&TestId| matches!(before.status(test), None | Some(Status::Failed));
        let tests: TestSet = own.filter(unsound).cloned().collect();
        let mended = those(&tests, |test| after.passed(test));
        if mended.is_empty() || mended != tests {
            self.doubts.push(still_fails(file, &(&tests - &mended), &after));
        }
        Ok(mended)
    }

    /// A failure outside any test, such as a build's, that the base does not have by itself.
    fn is_breakdown(&self, test: &TestId) -> bool {
        test.name.is_empty() && !self.baseline.failed(test)
    }

    async fn run_laid_over(
        &mut self,
        tree: TreeId,
        file: &BlindTest,
        tests: &TestSet,
    ) -> Result<Option<Results>> {
        let job = self.job(self.laid_over(tree, &[file])?, tests);
        let job = Job { overrun: Overrun::Fails, ..job };
        if tree == self.diff.base {
            if_measured(self.lab.run_apart(&job).await)
        } else {
            if_measured(self.lab.run(&job).await)
        }
    }

    fn laid_over(&self, tree: TreeId, files: &[&BlindTest]) -> Result<TreeId> {
        let content = |file: &&BlindTest| (file.path.clone(), Content::Bytes(file.content.clone()));
        self.diff.repo.edit(tree, files.iter().map(content))
    }

    /// What to ask the suite's runner for, to get the tests in `file` and no others.
    fn selection_of(&self, file: &BlindTest) -> Result<Option<TestSet>> {
        let BlindTest { path, content, .. } = file;
        let parsed = Parsed::new(path, String::from_utf8_lossy(content));
        let Some(parsed) = parsed.filter(|parsed| !parsed.root().has_error()) else {
            return Ok(None);
        };
        let is_within = !path.split('/').any(|part| matches!(part, "" | "." | ".." | ".git"));
        if !is_within
            || Role::of(path) != Role::Test
            || self.diff.repo.read(self.diff.base, path)?.is_some()
        {
            return Ok(None);
        }
        let neighbours = self.outcome.iter().map(|(test, _)| test).filter(|test| {
            Path::new(path).starts_with(&test.project) && selects(test.runner, parsed.language)
        });
        let Some(neighbour) = neighbours.max_by_key(|test| test.project.len()) else {
            return Ok(None);
        };
        let test = |group: &str, name: String| TestId {
            group: group.to_owned(),
            name,
            ..neighbour.clone()
        };
        let titles = parsed.definitions().into_iter().map(|found| found.title);
        let tests: TestSet = match neighbour.runner {
            // These two select by title, and name a test's package or program in place of its file.
            Runner::Go => titles
                .filter(|title| title.starts_with("Test"))
                .map(|title| test("", title))
                .collect(),
            Runner::Cargo => {
                let program = path.rfind("tests/").map_or(path.as_str(), |at| &path[at..]);
                titles.map(|title| test(program, title)).collect()
            }
            _ => [test(path, String::new())].into(),
        };
        Ok((!tests.is_empty()).then_some(tests))
    }
}

/// Whether `runner` runs tests in `language`, and can be told which.
fn selects(runner: Runner, language: Language) -> bool {
    match language {
        Language::Python => matches!(runner, Runner::Pytest | Runner::Unittest),
        Language::Rust => runner == Runner::Cargo,
        Language::Go => runner == Runner::Go,
        Language::JavaScript | Language::TypeScript | Language::Tsx => {
            matches!(
                runner,
                Runner::Node | Runner::Jest | Runner::Vitest | Runner::Mocha | Runner::Tape
            )
        }
    }
}

/// A runner may run more than was selected.
fn is_in(test: &TestId, selection: &TestSet) -> bool {
    selection.iter().any(|wanted| {
        if wanted.name.is_empty() {
            wanted.group == test.group
        } else {
            wanted.title() == test.title()
        }
    })
}

/// `unfixed` is empty if the file did not load.
fn still_fails(file: &BlindTest, unfixed: &TestSet, results: &Results) -> Ruling {
    if file.kind == BlindKind::Variation {
        let summary = "A hidden variation of the reproduction still fails with the change.";
        let advice = "Solve the problem for every input that the issue covers, and not only for its example.";
        let finding = Finding::new(Level::Failure, format!("{summary} {advice}"));
        return Ruling::unmeasured(summary, NEXT_STEP)
            .because(Obstacle::FailedVariation)
            .with([finding]);
    }
    let subject = if unfixed.is_empty() { file.path.clone() } else { first_of(unfixed, "test") };
    let summary = format!("The reproduction, {subject}, still fails with the change.");
    let details: Vec<_> =
        unfixed.iter().map(|test| results.detail(test)).filter(|why| !why.is_empty()).collect();
    let output = if details.is_empty() { results.details().collect() } else { details.join("\n") };
    let finding = quoting(Level::Failure, &summary, &output);
    Ruling::unmeasured(summary, NEXT_STEP).with([finding])
}
