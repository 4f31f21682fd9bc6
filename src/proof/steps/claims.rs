//! What it takes to prove a fix, a refactoring or new tests.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::search::{MAX_MUTANTS, Search, Subject, Target, unproven};
use super::trial::{Trial, those};
use super::witness::Witnesses;
use crate::proof::BlindKind;
use crate::proof::diff::{Inert, Kind};
use crate::proof::layout::{Role, test_lines};
use crate::proof::ruling::{Ruling, Step, first_of};
use crate::proof::runners::{Status, TestSet};
use crate::proof::syntax::{Language, Parsed, mentions, module_name, overlap, words};
use crate::text::count;
use crate::verdict::{Finding, Hold, Level, Outcome};

const ADD_A_TEST: &str =
    "Add a test that calls the changed code, fails without the change and passes with it.";
/// A slower suite is not run whole on each mutant of a refactoring.
const QUICK_SUITE: Duration = Duration::from_secs(5);

impl Trial<'_> {
    /// `changed` are the base's tests that the new source does not pass as they were written.
    pub async fn prove_fix(&mut self, changed: &TestSet) -> Step<Ruling> {
        self.mark_hunks("no test fails without the change");
        if self.diff.live_hunks().next().is_none() {
            self.check_harness().await?;
            return Ok(Ruling::vacuous(
                "The change alters no code, so there is no fix to prove.",
                "If it adds only tests or documentation, claim that (`--claim tests`, `--claim docs`).",
            ));
        }
        let mut witnesses = self.find_witnesses(changed).await?;
        if witnesses.all().is_empty() {
            return Ok(Ruling::vacuous(
                "The suite passes, but no test fails without the change.",
                ADD_A_TEST,
            ));
        }
        let readers = self.text_readers(&witnesses.all()).await?;
        witnesses = witnesses.without(&readers);
        if !readers.is_empty() {
            let reason = format!(
                "{} checks the text of the source, and not what it does.",
                first_of(&readers, "test")
            );
            if witnesses.all().is_empty() {
                return Ok(Ruling::vacuous(reason, ADD_A_TEST));
            }
            self.note(reason);
        }
        let witnesses = self.apart_from_unread_code(witnesses).await?;
        self.check_special_cases(&witnesses.all())?;
        let search = self.hold_hunks(&witnesses).await?;
        self.note_authorship(&search.witnesses);
        Ok(self.conclude(
            &search,
            |test| format!("{test} fails without the change and passes with it"),
            "The tests notice that the change is there, but none checks what its code does.",
            "Add a test that calls the changed code and asserts on its result.",
        ))
    }

    pub async fn prove_refactor(&mut self) -> Step<Ruling> {
        let diff = self.diff;
        self.mark_hunks("the base's tests do not reach it");
        let passing = &self.passing() & &self.baseline.with(Status::Passed);
        let unchanged = Arc::new(&passing - &self.touched_tests()?);
        self.check_planted(&TestSet::new()).await?;
        let mut hunks: Vec<_> = diff.hunks.iter().enumerate().collect();
        hunks.retain(|(_, hunk)| !matches!(hunk.kind, Kind::Inert(Inert::Comment)));
        let mut targets = Vec::new();
        for in_one_file in hunks.chunk_by(|(_, one), (_, other)| one.file == other.file) {
            let file = diff.file(in_one_file[0].1);
            let judges = self.likely_to_reach(&file.path, &unchanged)?;
            let subject = Subject::new(&file.path, file.new.parsed.as_ref(), judges);
            targets.extend(in_one_file.iter().map(|(_, hunk)| subject.target(&hunk.lines.new)));
        }
        let mut search = self.search(&Witnesses::default());
        self.mutate(&mut targets, &mut search).await?;
        for ((index, _), target) in hunks.into_iter().zip(targets) {
            self.evidence.hunks[index].hold = target.hold;
        }
        Ok(self.conclude(
            &search,
            |test| format!("The base's tests pass unchanged, and {test} catches a mutant of the changed lines"),
            "The base's tests pass, but none of them catches a mutant of the changed lines.",
            "Add tests of this code first, in a change of their own.",
        ))
    }

    pub async fn prove_tests(&mut self) -> Step<Ruling> {
        if let Some(hunk) = self.diff.live_hunks().next() {
            let summary = format!(
                "The change claims to add only tests, but it alters {}.",
                self.diff.file(hunk).path
            );
            return Ok(Ruling::vacuous(
                summary,
                "Judge it as a fix or a refactoring, or split it.",
            ));
        }
        let new = self.touched_tests()?;
        self.check_planted(&new).await?;
        if new.is_empty() {
            return Ok(Ruling::vacuous(
                "The change adds no test that runs and passes.",
                "Add one that the test command finds.",
            ));
        }
        let mut targets = self.code_under_test(&new)?;
        let mut search = self.search(&Witnesses::default());
        self.mutate(&mut targets, &mut search).await?;
        Ok(self.conclude(
            &search,
            |test| format!("The new tests pass, and {test} catches a mutant of the code"),
            "The new tests pass, but none of them catches a mutant of the code that they name.",
            "Make them call the code and assert on its results.",
        ))
    }

    fn mark_hunks(&mut self, why: &str) {
        let hunks = self.diff.hunks.iter();
        let marked = hunks.map(|hunk| {
            self.diff.report(
                hunk,
                unproven(if let Kind::Inert(own) = hunk.kind { own.into() } else { why }),
            )
        });
        self.evidence.hunks = marked.collect();
    }

    fn conclude(
        &mut self,
        search: &Search,
        proof: impl Fn(String) -> String,
        lack: &str,
        next_step: &str,
    ) -> Ruling {
        let mut witnesses = Vec::from_iter(&search.witnesses);
        witnesses.sort_by_key(|test| self.blind.get(test) != Some(&BlindKind::Reproduction));
        self.evidence.witnesses = witnesses.iter().map(|test| self.label(test)).collect();
        let hunks = &self.evidence.hunks;
        let holders: Vec<_> = hunks
            .iter()
            .filter_map(|hunk| if let Hold::Held { test } = &hunk.hold { Some(test) } else { None })
            .collect();
        let held = format!("{} of {}", holders.len(), count(hunks.len(), "hunk"));
        self.say(format!("strength: {held} held"));
        if search.is_proven {
            witnesses.sort_by_key(|test| !holders.contains(&&test.to_string()));
            let extent =
                if holders.is_empty() { String::new() } else { format!("; tests hold {held}") };
            return Ruling::new(
                Outcome::Proves,
                format!("{}{extent}.", proof(first_of(witnesses, "test"))),
            );
        }
        let findings = hunks.iter().map(|hunk| {
            Finding::new(Level::Warning, hunk.hold.to_string())
                .at(&hunk.file, Some(hunk.first_line))
        });
        if search.has_lost_a_run {
            let summary = "No test was seen to hold a changed line, and some of the runs that might have shown it did not finish.";
            return Ruling::unmeasured(summary, next_step).with(findings);
        }
        let unreached = hunks.iter().filter(|hunk| hunk.hold == Hold::NotReached).count();
        if unreached > 0 {
            let summary = format!(
                "No test was seen to hold a changed line, and the limit of {MAX_MUTANTS} mutants left {} untried.",
                count(unreached, "hunk")
            );
            let next_step = format!("{next_step} If there is such a test, split the change.");
            return Ruling::unmeasured(summary, next_step).with(findings);
        }
        Ruling::vacuous(lack, next_step).with(findings)
    }

    /// Only a test that was written from the issue alone speaks for the issue.
    fn note_authorship(&mut self, witnesses: &TestSet) {
        if witnesses.is_empty() || witnesses.iter().any(|test| self.blind.contains_key(test)) {
            return;
        }
        let whose = if witnesses.iter().any(|test| self.baseline.failed(test)) {
            "include tests that the base fails"
        } else {
            "are the change's own tests"
        };
        self.note(format!(
            "The witnesses {whose}: this proves what they check, not that the issue is solved."
        ));
    }

    /// Of a slow suite, the tests whose files name the module at `path`, if there are any.
    fn likely_to_reach(&self, path: &str, tests: &Arc<TestSet>) -> Result<Arc<TestSet>> {
        if self.lab.suite_time() < QUICK_SUITE {
            return Ok(tests.clone());
        }
        let module = module_name(path);
        let mut groups: Vec<_> = tests.iter().map(|test| &test.group).collect();
        groups.dedup();
        let mut naming = HashSet::new();
        for group in groups.into_iter().filter(|group| Language::of(group).is_some()) {
            let text = self.diff.repo.read_text(self.diff.head, group)?.unwrap_or_default();
            naming.extend(mentions(&text, module).then_some(group));
        }
        let likely =
            those(tests, |test| naming.contains(&test.group) || test.to_string().contains(module));
        Ok(if likely.is_empty() { tests.clone() } else { likely.into() })
    }

    /// The source's functions that `tests` name, or else all those in the modules that they name.
    fn code_under_test(&mut self, tests: &TestSet) -> Result<Vec<Target>> {
        let diff = self.diff;
        let (code, judges) = (self.text_of(tests)?, Arc::new(tests.clone()));
        let called: HashSet<_> = words(&code).collect();
        let imported: HashSet<_> =
            diff.test_side.iter().flat_map(|it| words(&it.new.text)).collect();
        let (mut named, mut nearby) = (Vec::new(), Vec::new());
        for path in diff.repo.paths(diff.head)? {
            if diff.layout.role(&path) != Role::Source || Language::of(&path).is_none() {
                continue;
            }
            let text = diff.repo.read_text(diff.head, &path)?.unwrap_or_default();
            let is_imported = imported.contains(module_name(&path));
            let may_be_tested = is_imported || words(&text).any(|word| called.contains(word));
            let Some(file) = may_be_tested.then(|| Parsed::new(&path, text)).flatten() else {
                continue;
            };
            let inline_tests = test_lines(&file);
            let subject = Subject::new(&path, Some(&file), judges.clone());
            for function in file.functions() {
                let is_named = called.contains(function.name.as_str());
                if (is_named || is_imported)
                    && !inline_tests.iter().any(|test| overlap(test, &function.lines))
                {
                    let target = subject.target(&function.lines);
                    if is_named { &mut named } else { &mut nearby }.push((!is_imported, target));
                }
            }
        }
        let mut targets = if named.is_empty() { nearby } else { named };
        targets.sort_by_key(|(is_far, _)| *is_far);
        Ok(targets.into_iter().map(|(_, target)| target).collect())
    }
}
