//! Suite: does the change break a test?

use anyhow::Result;

use super::trial::{REPEATS, Trial, names, those};
use crate::proof::lab::{Lab, lacks_dependency};
use crate::proof::layout::Role;
use crate::proof::ruling::{Ruling, Step, first_of, quoting};
use crate::proof::runners::{Results, Selection, Status, TestId, TestSet};
use crate::proof::syntax::Language;
use crate::text::{one_line, patterns};
use crate::verdict::{Level, Obstacle, Outcome};
use crate::workspace::{Content, TreeId};

patterns! {
    /// Some runners fail when they find nothing to run.
    NO_TESTS = r"(?i-u)no tests ran|no test(s| files) found";
    /// But a path in the command that is not there is a mistake in the command.
    NO_SUCH_PATH = r"(?i-u)file or directory not found";
}

/// A failure refutes once it has been seen three times.
const RETRIES: usize = 2;
/// How often the base is tried for a failure of its own, before the change is blamed for a steady
/// failure or for an occasional one.
const BASE_TRIES_IF_STEADY: usize = 4;
const BASE_TRIES_IF_OCCASIONAL: usize = 16;

pub fn require_command(lab: &Lab) -> Step<()> {
    if lab.projects().iter().any(|project| project.commands.test.is_some()) {
        return Ok(());
    }
    Err(Ruling::unmeasured(
        "No test command is set, and none could be detected.",
        "Set `commands.test` in .github/mini-ork.yml, or pass `--test-cmd`.",
    )
    .into())
}

/// Stops if the base's suite broke down before any test, which says more about the machine than
/// about the code. An unknown runner that fails may just be red.
pub fn require_runnable(baseline: &Results) -> Step<()> {
    let output: String = baseline.details().take(3).collect();
    let may_be_red = baseline.failed(&TestId::command())
        && !baseline.has_known_runner()
        && !lacks_dependency(&output);
    if !may_be_red && never_got_to_a_test(baseline) {
        Err(does_not_run(baseline).into())
    } else {
        Ok(())
    }
}

fn never_got_to_a_test(results: &Results) -> bool {
    let is_breakdown =
        |(test, status): (&TestId, Status)| test.name.is_empty() && status == Status::Failed;
    let found_none =
        results.details().any(|output| NO_TESTS.is_match(output) && !NO_SUCH_PATH.is_match(output))
            && results.iter().all(|(test, _)| test.is_command());
    !found_none && results.iter().next().is_some() && results.iter().all(is_breakdown)
}

fn does_not_run(results: &Results) -> Ruling {
    let output: String = results.details().take(3).collect();
    let last_words = one_line(output.trim_end().lines().last().unwrap_or("no output"), 160);
    Ruling::unmeasured(
        format!("The test command fails on the base before any test has passed ({last_words})."),
        "Check the test command and its dependencies (`commands` in .github/mini-ork.yml, or `--test-cmd`).",
    )
    .with([quoting(Level::Warning, "The tests printed:", &output)])
}

impl Trial<'_> {
    pub async fn check_suite(&mut self) -> Step<()> {
        let (outcome, head) = (self.outcome.clone(), self.diff.head);
        let failures = outcome.with(Status::Failed);
        let old_failures = those(&failures, |test| self.baseline.failed(test));
        self.evidence.old_failures = names(&old_failures);
        let (all, listed) = (old_failures.len(), self.evidence.old_failures.len());
        if listed < all {
            self.note(format!(
                "{all} tests already fail on the base, and {listed} of them are listed."
            ));
        }
        let has_passes = |results: &Results| !results.with(Status::Passed).is_empty();
        if never_got_to_a_test(&self.baseline) && never_got_to_a_test(&outcome) {
            return Err(does_not_run(&self.baseline).into());
        }

        let broken = self.regressions(head, &outcome).await?;
        if !broken.is_empty() {
            let findings =
                self.findings(Level::Failure, &broken, "fails with the change:", &outcome)?;
            let subject = first_of(&broken, "test");
            let summary = if broken.iter().all(|test| test.name.is_empty()) {
                format!(
                    "With the change, {subject} fails outside any test, which it does not on the base."
                )
            } else {
                format!("{subject} fails with the change.")
            };
            return Err(Ruling::failed(summary, "Change the code so that it passes.")
                .with(findings)
                .into());
        }
        let is_silenced = self.baseline.has_known_runner() && !outcome.has_known_runner();
        if has_passes(&self.baseline)
            && (is_silenced || !has_passes(&outcome))
            && failures.is_empty()
        {
            let summary = "The change stops the tests from running: none passes with it, though the base's do.";
            let next_step = "Remove whatever ends the run early or leaves the tests out.";
            let finding = quoting(Level::Failure, summary, "");
            return Err(Ruling::failed(summary, next_step).with([finding]).into());
        }
        if self.passing().is_empty() && self.flakes.is_empty() {
            let ruling =
                Ruling::vacuous("No test passes with the change.", "Add a test of what it does.");
            return Err(ruling.because(Obstacle::NoTestPasses).into());
        }
        if !outcome.has_known_runner() {
            self.note("The test runner is not a known one, so only its exit code was read.");
        }
        if self.lab.borrows_for(head)? {
            self.note("The change edits a manifest or a lock file, and was tested with the dependencies that the checkout has installed.");
        }
        Ok(())
    }

    /// The failures in `results` that are `tree`'s own doing. Flakes are set apart on the way.
    pub async fn regressions(&mut self, tree: TreeId, results: &Results) -> Step<TestSet> {
        let new = those(&results.with(Status::Failed), |test| {
            !self.baseline.failed(test) && !self.flakes.contains(test)
        });
        let mut steady = self.always(Status::Failed, tree, &new, RETRIES).await?;
        // A test that passes alone may fail every time after the others.
        let mut occasional = &new - &steady;
        let mut in_company = occasional.clone();
        for _ in 0..RETRIES {
            if !in_company.is_empty() {
                let results = self.rerun(tree, Selection::All).await?;
                in_company.retain(|test| results.failed(test));
            }
        }
        occasional = &occasional - &in_company;
        steady.extend(in_company);

        let excused = self.failing_on_base(&steady, BASE_TRIES_IF_STEADY).await?;
        // Flaking on the base does not excuse never passing again.
        let never_passes = self.always(Status::Failed, tree, &excused.sometimes, REPEATS).await?;
        let flaky = &excused.sometimes - &never_passes;
        self.evidence.old_failures.extend(names(&excused.always));
        steady = &(&steady - &excused.always) - &flaky;
        self.set_apart_as_flaky(flaky.into_iter().chain(occasional.clone()));

        if steady.is_empty() {
            let excused = self.failing_on_base(&occasional, BASE_TRIES_IF_OCCASIONAL).await?;
            let unsettled = those(&occasional, |test| {
                self.baseline.passed(test)
                    && !excused.sometimes.contains(test)
                    && !excused.always.contains(test)
            });
            if !unsettled.is_empty() {
                let summary = format!(
                    "{} failed once with the change and then passed, and never fails on the base.",
                    first_of(&unsettled, "test")
                );
                let findings =
                    self.findings(Level::Warning, &unsettled, "failed once:", results)?;
                self.doubts.push(
                    Ruling::unmeasured(summary, "Find what makes it flaky, or try again.")
                        .with(findings),
                );
            }
        }
        Ok(steady)
    }

    /// Tries again those of `tests` that passed on the base.
    async fn failing_on_base(&mut self, tests: &TestSet, tries: usize) -> Step<BaseFailures> {
        let tests = those(tests, |test| self.baseline.passed(test));
        let (mut failed, mut passed) = (TestSet::new(), TestSet::new());
        for _ in 0..tries {
            if (&failed & &passed) == tests {
                break;
            }
            let results = self.rerun(self.diff.base, Selection::of(&tests)).await?;
            failed.extend(those(&tests, |test| results.failed(test)));
            passed.extend(those(&tests, |test| results.passed(test)));
        }
        // Failing alone may only mean needing the other tests, so the whole suite decides.
        let mut always = &failed - &passed;
        if !always.is_empty() {
            let results = self.rerun(self.diff.base, Selection::All).await?;
            always.retain(|test| results.failed(test));
        }
        Ok(BaseFailures { sometimes: &failed & &passed, always })
    }

    /// Turns an unfavourable `ruling` into no ruling if the tests load some other copy of the code,
    /// as they can without a sandbox or from a stale build.
    pub async fn unless_blind(&mut self, ruling: Ruling) -> Result<Ruling> {
        let is_unfavourable = matches!(ruling.outcome(), Outcome::Failed | Outcome::Vacuous);
        let may_be_blind = !self.brief.sandbox.isolates() || self.lab.may_hold_stale_output();
        let passing = self.passing();
        if !is_unfavourable || !may_be_blind || passing.is_empty() {
            return Ok(ruling);
        }
        let mut source = self.diff.repo.paths(self.diff.head)?;
        source.retain(|path| {
            self.diff.layout.role(path) == Role::Source && Language::of(path).is_some()
        });
        if source.is_empty() {
            return Ok(ruling);
        }
        let wrecked = source.into_iter().map(|path| (path, Content::Bytes(b")(".into())));
        let tree = self.diff.repo.edit(self.diff.head, wrecked)?;
        self.needs_whole_suite = true;
        let results = self.attempt(tree, &passing).await?;
        if !results.is_some_and(|results| results.iter().eq(self.outcome.iter())) {
            return Ok(ruling);
        }
        Ok(Ruling::unmeasured(
            "The tests do not load the source: their results stay the same when it is destroyed.",
            "Test the files themselves and not an installed or built copy; `commands.build` in .github/mini-ork.yml renews a build.",
        ))
    }
}

struct BaseFailures {
    sometimes: TestSet,
    always: TestSet,
}
