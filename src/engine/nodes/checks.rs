//! The gates that need no model and no script of the recipe's.

use std::path::Path;

use anyhow::Result;

use super::{Made, Task, benchmark, blind, documents, scripts};
use crate::engine::benches::Benches;
use crate::engine::scope;
use crate::engine::subject::Subject;
use crate::proof::prose::examples::Marking;
use crate::proof::prose::links;
use crate::proof::{Change, Guard, Judge, TestChanges};
use crate::recipe::{Builtin, Check, Contract};
use crate::store::RunDir;
use crate::text::one_line;
use crate::verdict::{Claim, Finding, GateResult, Level, Outcome};
use crate::workspace::ChangeKind;

const MAX_FINDINGS: usize = 50;
const UNCOMMITTED_TESTS: &str = "The uncommitted tests are the implementer's own: they show what \
                                 they check, not that the issue is solved.";

/// Changes when what the check does changes.
pub fn definition(check: &Check, contract: &Contract) -> String {
    match check {
        Check::Builtin(builtin) => builtin.to_string(),
        Check::Scope | Check::Scripts { .. } => String::new(),
        Check::Contract => {
            let globs = [&contract.files, &contract.allowed].map(|globs| written(globs));
            serde_json::json!([contract.wanted_files(), globs, contract.max_bytes]).to_string()
        }
    }
}

fn written(globs: &[globset::GlobMatcher]) -> String {
    globs.iter().map(|it| it.glob().glob()).collect::<Vec<_>>().join(", ")
}

pub async fn run<'a>(task: &Task<'a>, check: &Check, benches: &'a Benches<'a>) -> Result<Made> {
    let session = task.session;
    let gate = match (check, &task.given.subject) {
        (Check::Scripts { scripts, duty, has_network }, _) => {
            return scripts::verify(task, scripts, *duty, *has_network, benches).await;
        }
        (_, None) => task.gate(Outcome::Vacuous, "There is no change to judge."),
        (Check::Scope, Some(subject)) => scope::Rules::of(session, subject.base)?.check(
            &session.site.repo,
            subject,
            &task.given.clashes,
        )?,
        (Check::Contract, Some(subject)) => contract(task, subject)?,
        (Check::Builtin(builtin), Some(subject)) => {
            Box::pin(verify(task, *builtin, subject, benches)).await?
        }
    };
    Ok(task.own(gate).into())
}

async fn verify<'a>(
    task: &Task<'a>,
    builtin: Builtin,
    subject: &Subject,
    benches: &'a Benches<'a>,
) -> Result<GateResult> {
    let (session, request) = (task.session, &task.session.run.request);
    let blind = &task.given.blind_tests;
    let change = Change {
        head: subject.tree,
        claim: if builtin == Builtin::Refactor { Claim::Refactor } else { request.claim },
        has_scenarios: builtin == Builtin::Scenarios,
        test_changes: if task.given.accepts_test_changes {
            TestChanges::Accepted
        } else {
            TestChanges::Questioned
        },
        issue: request.kickoff.clone(),
        blind_tests: blind.iter().filter_map(|test| blind::for_judge(&session.dir, test)).collect(),
        extra_tests: subject.extra_tests(&session.site.repo)?,
    };
    let log = session.dir.path().join(RunDir::log_name(&task.node.name));
    Ok(match builtin {
        Builtin::Tests | Builtin::Refactor | Builtin::Scenarios => {
            let gate = Box::pin(tests(&mut *benches.judge().await?, &change, &log)).await?;
            let has_all = change.blind_tests.len() == blind.len();
            if has_all { gate } else { blind::without_variations(task, gate) }
        }
        Builtin::Typecheck => benches.judge().await?.guard(Guard::Typecheck, &change, &log).await?,
        Builtin::Lint => benches.judge().await?.guard(Guard::Lint, &change, &log).await?,
        Builtin::Metamorphic => benches.judge().await?.metamorphic(&change, &log).await?,
        Builtin::Plan => scripts::plan_checks(task, benches).await?,
        Builtin::Links => links::judge(
            &session.site.repo,
            session.site.repo.tree_of(subject.base)?,
            subject.tree,
        )?,
        Builtin::Examples => documents::examples(task, Marking::OptIn, subject, benches).await?,
        Builtin::Samples => documents::examples(task, Marking::OptOut, subject, benches).await?,
        Builtin::Citations => documents::citations(task, subject, benches).await?,
        Builtin::Benchmark => benchmark::compare(task, subject, benches).await?,
    })
}

/// What is delivered lacks the extra tests, so it must also stand without them.
async fn tests(judge: &mut Judge, change: &Change, log: &Path) -> Result<GateResult> {
    if change.extra_tests.is_empty() {
        return judge.tests(change, log).await;
    }
    let alone = judge
        .tests(&Change { extra_tests: Vec::new(), blind_tests: Vec::new(), ..change.clone() }, log)
        .await?;
    if alone.bars_proof() {
        return Ok(alone);
    }
    let mut gate = judge.tests(change, log).await?;
    if let Some(evidence) = &mut gate.evidence {
        evidence.notes.push(UNCOMMITTED_TESTS.to_owned());
    }
    Ok(gate)
}

fn contract(task: &Task<'_>, subject: &Subject) -> Result<GateResult> {
    let (repo, contract) = (&task.session.site.repo, &task.session.recipe.contract);
    let (mut lacks, allowed) = (Vec::new(), written(&contract.allowed));
    let mut written = Vec::new();
    for change in repo.changes(repo.tree_of(subject.base)?, subject.tree)? {
        if !allowed.is_empty() && !contract.allowed.iter().any(|glob| glob.is_match(&change.path)) {
            lacks.push(format!(
                "it changes {}, and this recipe can verify only {allowed}",
                change.path
            ));
        }
        let content = if change.kind == ChangeKind::Deleted {
            None
        } else {
            repo.read(subject.tree, &change.path)?
        };
        written.extend(
            content.filter(|content| !content.trim_ascii().is_empty()).map(|_| change.path),
        );
    }
    if let Some((kind, endings)) = contract.wanted_files() {
        let ending = |path: &String| {
            Path::new(path).extension().unwrap_or_default().to_string_lossy().to_lowercase()
        };
        if !written.iter().any(|path| endings.contains(&ending(path).as_str())) {
            lacks.push(format!("it writes no {kind}"));
        }
    }
    let unwritten =
        contract.files.iter().filter(|file| !written.iter().any(|path| file.is_match(path)));
    lacks.extend(unwritten.map(|file| format!("it does not write {}", file.glob())));
    if let Some(max_bytes) = contract.max_bytes {
        let bytes = task.session.patch(subject.base, subject.tree)?.len();
        lacks.extend(
            (bytes > max_bytes)
                .then(|| format!("it has {bytes} bytes, and the limit is {max_bytes}")),
        );
    }
    if lacks.is_empty() {
        return Ok(task.gate(Outcome::Passed, "The patch is what the artifact contract asks for."));
    }
    let summary =
        format!("The patch breaks the artifact contract: {}.", one_line(&lacks.join("; "), 300));
    let findings = lacks
        .into_iter()
        .take(MAX_FINDINGS)
        .map(|lack| Finding::new(Level::Failure, lack))
        .collect();
    Ok(task
        .gate(Outcome::Failed, summary)
        .with_findings(findings)
        .with_next_step("Make what the contract asks for."))
}
