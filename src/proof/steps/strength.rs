//! Strength: which hunks would a test miss, if they were gone or wrong?

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::Result;
use regex::Regex;

use super::trial::{REPEATS, Trial, those};
use super::witness::Witnesses;
use crate::proof::diff::{Hunk, Kind};
use crate::proof::pattern;
use crate::proof::ruling::Step;
use crate::proof::runners::{Results, Status, TestId, TestSet};
use crate::proof::syntax::{Mutant, Parsed, mentions, module_name};
use crate::verdict::Hold;
use crate::workspace::{ChangeKind, TreeId};

const MAX_MUTANTS: usize = 20;
/// Once one hunk is held the verdict is settled, and the rest get only this much time.
const SPARE_TIME_FLOOR: Duration = Duration::from_secs(5);
const SPARE_TIME_DIVISOR: u32 = 10;

/// How interpreters say that a name does not exist, as opposed to its giving a wrong answer.
static MISSING_NAME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x) (?: has\ no\ attribute | cannot\ import\ name | unexpected\ keyword\ argument | export\ named | NameError:\ name ) \s ['"](\w+)
        | (\w+)\)?\ is\ not\ (?:a\ function|defined|a\ constructor)
        | (\w+)\(\)\ takes\ .*\ given"#,
    )
});
/// Any sign that a test checks something, and does not merely run it.
static CHECK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)assert|expect|should|raise|throw|reject|panic|check|verify|match|snapshot|require\.|fail|equal|unwrap|\b\w?t\.(?:[a-df-z]|e[^n])|\(t,|self\._|>>>",
    )
});

/// Lines to mutate, with the tests that may notice.
pub struct Target {
    pub path: String,
    pub text: String,
    pub mutants: VecDeque<Mutant>,
    pub judges: TestSet,
    /// `None` until a mutant of it has run.
    pub hold: Option<Hold>,
}

impl Target {
    pub fn new(path: &str, file: Option<&Parsed>, lines: &Range<usize>, judges: TestSet) -> Self {
        let mutants: VecDeque<_> = file.iter().flat_map(|file| file.mutants(lines)).collect();
        let hold = mutants.is_empty().then(|| unproven("it has nothing that can be mutated"));
        let text = file.map(|file| file.text.clone()).unwrap_or_default();
        Self { path: path.to_owned(), text, mutants, judges, hold }
    }
}

/// The state of one search for held lines.
pub struct Search {
    /// Tests that have failed without the change, or on a mutant, every time.
    pub witnesses: TestSet,
    /// Tests that have passed on the change every time.
    pub reliable: TestSet,
    pub is_proven: bool,
    /// Whether a run that might have held something hung or was killed.
    pub has_lost_a_run: bool,
    spare_time_end: Instant,
}

impl Search {
    fn is_over(&self) -> bool {
        self.is_proven && Instant::now() > self.spare_time_end
    }
}

impl Trial<'_> {
    pub fn search(&self, witnesses: &Witnesses) -> Search {
        let spare_time = SPARE_TIME_FLOOR.max(self.lab.suite_time() / SPARE_TIME_DIVISOR);
        Search {
            witnesses: witnesses.failing.clone(),
            reliable: witnesses.all(),
            is_proven: false,
            has_lost_a_run: false,
            spare_time_end: Instant::now() + spare_time,
        }
    }

    /// Reverts each hunk, and mutates those that are new or cannot be reverted alone.
    pub async fn hold_hunks(&mut self, witnesses: &Witnesses) -> Step<Search> {
        let diff = self.diff;
        let mut texts = BTreeMap::new();
        for test in witnesses.all() {
            texts.insert(test.clone(), self.text_of(&test)?);
        }
        let indifferent = self.indifferent_to_code(&witnesses.all()).await?;
        let mut search = self.search(witnesses);
        let mut holds = vec![Hold::NotReached; diff.hunks.len()];
        let mut targets = Vec::new();
        let mut order: Vec<_> = diff.hunks.iter().enumerate().collect();
        order.sort_by_cached_key(|(_, hunk)| self.priority(hunk, &texts));
        for (index, hunk) in order {
            let mut judges =
                those(&witnesses.all(), |test| !self.restates(hunk, test, &texts[test]));
            if matches!(hunk.kind, Kind::Code) {
                judges = &judges - &indifferent;
            }
            holds[index] = match &hunk.kind {
                Kind::Inert(why) => unproven(why),
                Kind::Code if judges.is_empty() => unproven("no witness fails without it"),
                _ if judges.is_empty() => unproven("the witnesses only restate it"),
                _ if search.is_over() => Hold::NotReached,
                _ if let Some(hold) =
                    self.revert(hunk, &mut judges, &texts, &mut search).await? =>
                {
                    hold
                }
                _ => {
                    // A test that checks nothing fails on a mutant only by its crashing.
                    judges.retain(|test| {
                        test.name.is_empty() || test.is_doctest() || CHECK.is_match(&texts[test])
                    });
                    let file = diff.file(hunk);
                    targets.push((
                        index,
                        Target::new(&file.path, file.new.parsed.as_ref(), &hunk.lines.new, judges),
                    ));
                    continue;
                }
            };
        }
        let (indices, mut targets): (Vec<_>, Vec<_>) = targets.into_iter().unzip();
        self.mutate(&mut targets, &mut search).await?;
        for (index, target) in indices.into_iter().zip(targets) {
            holds[index] = target.hold.unwrap_or(Hold::NotReached);
        }
        self.evidence.hunks =
            diff.hunks.iter().zip(holds).map(|(hunk, hold)| diff.report(hunk, hold)).collect();
        Ok(search)
    }

    /// Tries the targets' mutants in turn, until each is held or the limits are reached.
    pub async fn mutate(&mut self, targets: &mut [Target], search: &mut Search) -> Step<()> {
        let mut queue: VecDeque<_> = targets.iter_mut().collect();
        let mut tried = 0;
        while let Some(target) =
            queue.pop_front().filter(|_| tried < MAX_MUTANTS && !search.is_over())
        {
            if target.judges.is_empty() {
                target.hold = Some(unproven("no test checks what it does"));
                continue;
            }
            let Some(mutant) = target.mutants.pop_front() else { continue };
            tried += 1;
            let edit = (target.path.clone(), mutant.apply(&target.text).into());
            let tree = self.diff.repo.edit(self.diff.head, [edit])?;
            let results = self.attempt(tree, &target.judges).await?;
            search.has_lost_a_run |= results.is_none();
            let failed = those(&target.judges, |test| {
                results.as_ref().is_some_and(|results| has_failed(results, test))
            });
            target.hold = self.hold_by(failed, tree, search).await?;
            if target.hold.is_none() {
                target.hold = Some(unproven("no test fails on a mutant of it"));
                queue.push_back(target);
            }
        }
        Ok(())
    }

    /// `None` if only mutants can tell; `judges` are then those that have yet to.
    async fn revert(
        &mut self,
        hunk: &Hunk,
        judges: &mut TestSet,
        texts: &BTreeMap<TestId, String>,
        search: &mut Search,
    ) -> Step<Option<Hold>> {
        let file = self.diff.file(hunk);
        if let Some(parsed) = &file.new.parsed {
            let undone = Parsed::new(&file.path, file.undo([&hunk.lines]));
            let breaks_syntax = undone
                .is_some_and(|undone| undone.root().has_error() && !parsed.root().has_error());
            if breaks_syntax
                || file.kind == ChangeKind::Added
                || matches!(hunk.kind, Kind::NewFunction(_))
            {
                return Ok(None);
            }
        }
        let tree = self.diff.revert([hunk])?;
        let Some(results) = self.attempt(tree, judges).await? else {
            search.has_lost_a_run = true;
            return Ok(None);
        };
        let failed = those(judges, |test| {
            has_failed(&results, test)
                && !self.misses_a_name(hunk, results.detail(test), &texts[test])
        });
        if let Some(hold) = self.hold_by(failed, tree, search).await? {
            return Ok(Some(hold));
        }
        judges.retain(|test| !results.passed(test));
        Ok(judges.is_empty().then(|| unproven("no witness fails without it")))
    }

    /// The first of `failed` that can be trusted to fail on `tree` and to pass on the change.
    async fn hold_by(
        &mut self,
        failed: TestSet,
        tree: TreeId,
        search: &mut Search,
    ) -> Step<Option<Hold>> {
        if search.witnesses.is_disjoint(&failed) {
            let repeats = if search.is_proven { 1 } else { REPEATS - 1 };
            let few = failed.iter().take(REPEATS).cloned().collect();
            let steady = self.always(Status::Failed, tree, &few, repeats).await?;
            let untried = &steady - &search.reliable;
            search
                .reliable
                .extend(self.always(Status::Passed, self.diff.head, &untried, repeats).await?);
            search.witnesses.extend(&steady & &search.reliable);
        }
        let holder = search.witnesses.intersection(&failed).next();
        search.is_proven |= holder.is_some();
        Ok(holder.map(|test| Hold::Held { test: test.to_string() }))
    }

    /// The witnesses that pass with all the changed code reverted together, and so owe their failure
    /// to something else. Reverting half of a rewrite breaks them too, which would look like a hold.
    async fn indifferent_to_code(&mut self, witnesses: &TestSet) -> Result<TestSet> {
        let diff = self.diff;
        let code: Vec<_> =
            diff.hunks.iter().filter(|hunk| matches!(hunk.kind, Kind::Code)).collect();
        if code.len() < 2 {
            return Ok(TestSet::new());
        }
        let results = self.attempt(diff.revert(code)?, witnesses).await?.unwrap_or_default();
        Ok(those(witnesses, |test| results.passed(test)))
    }

    /// Whether `witness`, whose code is `text`, says no more than the hunk does.
    fn restates(&self, hunk: &Hunk, witness: &TestId, text: &str) -> bool {
        let file = self.diff.file(hunk);
        let file_name = file.path.rsplit('/').next().unwrap_or_default();
        match &hunk.kind {
            Kind::Declaration(declared) => {
                let is_named = declared.names.iter().any(|name| mentions(text, name));
                let repeats = |value: &String| {
                    mentions(text, value)
                        || ['"', '\'']
                            .iter()
                            .any(|quote| text.contains(&format!("{quote}{value}{quote}")))
                };
                is_named && (!declared.is_active || declared.literals.iter().any(repeats))
            }
            Kind::NewFunction(name) => name == witness.title() && !witness.is_doctest(),
            Kind::Data => {
                text.contains(file_name) || self.diff.added_test_text().contains(file_name)
            }
            _ => file.kind == ChangeKind::Deleted && text.contains(file_name),
        }
    }

    /// Whether a failure says only that something which the hunk brings, and which the test or
    /// other new code asks for, is not there.
    fn misses_a_name(&self, hunk: &Hunk, failure: &str, test: &str) -> bool {
        let file = self.diff.file(hunk);
        let (added, removed) = (file.new.lines(&hunk.lines.new), file.old.lines(&hunk.lines.old));
        let others = self.diff.live_hunks().filter(|other| !std::ptr::eq(*other, hunk));
        let askers = others
            .map(|other| self.diff.file(other).new.lines(&other.lines.new))
            .collect::<String>()
            + test;
        let is_missing = |found: regex::Captures<'_>| {
            let name = found.iter().skip(1).flatten().next().map_or("", |name| name.as_str());
            let is_brought = !mentions(&removed, name) || found.get(3).is_some();
            is_brought && mentions(&added, name) && mentions(&askers, name)
        };
        file.new.parsed.is_some() && MISSING_NAME.captures_iter(failure).any(is_missing)
    }

    /// The likeliest to be held come first: code, and what the witnesses name.
    fn priority(&self, hunk: &Hunk, texts: &BTreeMap<TestId, String>) -> (u8, bool) {
        let is_named = |name: &str| texts.values().any(|text| mentions(text, name));
        match &hunk.kind {
            Kind::Code => (0, !is_named(module_name(&self.diff.file(hunk).path))),
            Kind::NewFunction(name) => (1, !is_named(name)),
            Kind::Declaration(_) => (2, false),
            Kind::Data | Kind::Inert(_) => (3, false),
        }
    }
}

/// The exit code of a known runner is no test: it also tells of code that does not compile.
fn has_failed(results: &Results, test: &TestId) -> bool {
    results.failed(test) && !(test.is_command() && results.has_known_runner())
}

pub fn unproven(why: &str) -> Hold {
    Hold::Unproven { why: why.to_owned() }
}
