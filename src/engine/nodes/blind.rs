//! Tests that are written from the kickoff alone, on the base, by a conversation of their own.
//!
//! They are evidence, and never part of the patch.

use anyhow::Result;

use super::agents::{Owed, converse};
use super::{Made, Product, Task, artifacts};
use crate::engine::benches::{Benches, Purpose};
use crate::proof::{self, BlindKind, is_test_side};
use crate::recipe::{Ask, Writes};
use crate::store::{BlindTest, Kept, RunDir};
use crate::text::digest;
use crate::verdict::{GateResult, Outcome};
use crate::workspace::ChangeKind;

/// Each costs the judge two runs.
const MAX_FILES: usize = 3;
const MAX_FILE_BYTES: usize = 32_000;

pub async fn write<'a>(
    task: &Task<'a>,
    ask: &Ask,
    writes: Writes,
    benches: &'a Benches<'a>,
) -> Result<Made> {
    // A home, a stash or a build cache would show this writer the patch, and the next round its tests.
    let purpose = if writes == Writes::Variations { Purpose::Hidden } else { Purpose::Agent };
    let mut bench = benches.borrow(purpose).await?;
    let read = |answer: &str| Ok(((), Owed::FilesOr(answer.to_owned())));
    let ((), filled) = converse(task, ask, benches, &mut bench, read).await?;

    let (repo, tree) = (&task.session.site.repo, bench.worktree.snapshot()?);
    let mut tests = Vec::new();
    for change in repo.changes(task.given.tree, tree)? {
        if change.kind != ChangeKind::Added
            || !is_test_side(&change.path)
            || tests.len() == MAX_FILES
        {
            continue;
        }
        let text = repo.read(tree, &change.path)?.and_then(|bytes| String::from_utf8(bytes).ok());
        let Some(text) = text.filter(|text| (1..=MAX_FILE_BYTES).contains(&text.trim().len()))
        else {
            continue;
        };
        let kept = match writes {
            Writes::Reproduction => Kept::Reproduction { text },
            Writes::Variations => {
                let file =
                    task.session.dir.write(&task.file(&format!("tests/{}", change.path)), text)?;
                Kept::Variation { file: file.path, sha256: file.sha256 }
            }
        };
        tests.push(BlindTest { path: change.path, kept });
    }
    Ok(Made { outputs: artifacts::keep(task, filled)?, ..Product::Tests(tests).into() })
}

/// Absent for a variation whose file is not on this machine, or has been altered.
pub fn for_judge(dir: &RunDir, BlindTest { path, kept }: &BlindTest) -> Option<proof::BlindTest> {
    let (kind, content) = match kept {
        Kept::Reproduction { text } => (BlindKind::Reproduction, text.clone().into_bytes()),
        Kept::Variation { file, sha256 } => {
            let content = std::fs::read(dir.path().join(file)).ok();
            (BlindKind::Variation, content.filter(|content| digest(content) == *sha256)?)
        }
    };
    Some(proof::BlindTest { path: path.clone(), content, kind })
}

/// Says so in `gate`. Losing a variation must not turn its failure into a pass.
pub fn without_variations(task: &Task<'_>, mut gate: GateResult) -> GateResult {
    if task.given.failed_variation.is_some() && gate.outcome != Outcome::Failed {
        let summary =
            "A hidden variation failed on this very code, and its file is not here to run again.";
        return task
            .gate(Outcome::Unmeasured, summary)
            .with_next_step("Change the patch, or start a new run.");
    }
    if let Some(evidence) = &mut gate.evidence {
        evidence
            .notes
            .push("The hidden variations were not run: their files are not here.".to_owned());
    }
    gate
}
