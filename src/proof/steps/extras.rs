//! Tests that the implementer wrote and the change leaves out. They can never refute it.

use super::trial::{job, those};
use crate::proof::diff::Diff;
use crate::proof::lab::Lab;
use crate::proof::ruling::{Ruling, Step, Stop, first_of, quoting};
use crate::proof::runners::{Results, Selection, Status};
use crate::proof::{Change, is_test_side};
use crate::verdict::Level;
use crate::workspace::{Content, Repo, TreeId};

/// The change's tree with its extra tests, if they pass there and so can serve as evidence, and
/// otherwise without them.
pub async fn lay_over(
    repo: &Repo,
    lab: &mut Lab,
    base: TreeId,
    change: &Change,
    baseline: &Results,
    doubts: &mut Vec<Ruling>,
) -> Step<TreeId> {
    let existing = repo.paths(change.head)?;
    let tests = change
        .extra_tests
        .iter()
        .filter(|(path, _)| is_test_side(path) && !existing.contains(path));
    let files = tests.map(|(path, content)| (path.clone(), Content::Bytes(content.clone())));
    let tree = repo.edit(change.head, files)?;
    if tree == change.head {
        return Ok(change.head);
    }
    let results = match lab.suite(tree).await {
        Ok(results) => results,
        Err(Stop::Ruled(unmeasured)) => {
            doubts.push(unmeasured);
            return Ok(change.head);
        }
        Err(fault) => return Err(fault),
    };
    let new_failures = those(&results.with(Status::Failed), |test| !baseline.failed(test));
    if new_failures.is_empty() {
        return Ok(tree);
    }

    let without = lab.suite(change.head).await?;
    let own = those(&new_failures, |test| without.status(test).is_none());
    let old_source =
        Diff::new(repo, [base, tree], lab.projects(), [baseline, &results])?.old_source;
    let before = lab.results(&job(lab, old_source, Selection::of(&own))).await?;
    let unfixed = those(&own, |test| !before.passed(test));
    if !unfixed.is_empty() {
        let summary = format!(
            "{}, which is not part of the change, still fails with it.",
            first_of(&unfixed, "test")
        );
        let findings = unfixed
            .iter()
            .map(|test| quoting(Level::Failure, &format!("{test} fails:"), results.detail(test)));
        let next_step = "Make it pass, or have a person decide whether that test is right.";
        doubts.push(Ruling::unmeasured(summary, next_step).with(findings));
    }
    Ok(change.head)
}
