//! A run's evidence as a directory that stands on its own, for a workflow's artifact.
//!
//! | File | Holds |
//! |---|---|
//! | those of the run directory | the patch, the report, the logs and the conversations |
//! | `page.html` | the run's page |
//! | `replay.json` | the request and the judgement |
//! | `objects.pack` | the judged commit, less what its base has |

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::bot::Place;
use crate::fault::bad_input;
use crate::pages::{Audience, RunPage};
use crate::recipe::Origin;
use crate::store::{Judgement, Request, Run, RunDir};
use crate::text::count;
use crate::workspace::{Links, Repo, copy_tree};

const RECORD: &str = "replay.json";
const PACK: &str = "objects.pack";

/// All that judging a run's commit again takes, beside its base.
#[derive(Serialize, Deserialize)]
pub struct Record {
    pub id: String,
    pub recipe: String,
    pub request: Request,
    pub judgement: Option<Judgement>,
}

impl Record {
    pub fn of(run: &Run) -> Self {
        let Run { id, recipe, request, judgement, .. } = run.clone();
        Self { id: id.to_string(), recipe, request, judgement }
    }

    /// Reads an unpacked artifact, or one run's directory in it, which it gives too. `None` if
    /// `path` is no directory.
    pub fn find(path: &Path) -> Result<Option<(Self, PathBuf)>> {
        let Ok(entries) = fs::read_dir(path) else { return Ok(None) };
        let mut dirs: Vec<_> =
            entries.flatten().map(|entry| entry.path()).chain([path.to_owned()]).collect();
        dirs.retain(|dir| dir.join(RECORD).is_file());
        let [dir] = dirs.as_slice() else {
            let runs = count(dirs.len(), "run");
            return Err(bad_input!(
                "{} has the evidence of {runs}; name a directory with one {RECORD}",
                path.display()
            ));
        };
        let file = dir.join(RECORD);
        let record: Self = serde_json::from_slice(&fs::read(&file)?)
            .map_err(|error| bad_input!("{} is damaged: {error}", file.display()))?;
        // Anyone's job may have written this, so it gets to name no directory of this machine.
        if matches!(record.request.selection.origin, Origin::Directory(_)) {
            return Err(bad_input!(
                "{} names a recipe that no job can have followed",
                file.display()
            ));
        }
        Ok(Some((record, dir.clone())))
    }

    /// Brings the judged commit from the artifact in `dir` into `repo`.
    pub fn unpack(dir: &Path, repo: &Repo) -> Result<()> {
        let file = dir.join(PACK);
        let unpacked = fs::read(&file).map_err(Into::into).and_then(|pack| repo.unpack(&pack));
        unpacked.map_err(|error| bad_input!("cannot read {}: {error}", file.display()))
    }
}

/// Copies what this job has of `run` into a directory under `into`. Says whether it had anything.
pub(super) async fn gather(place: &Place, run: &Run, into: &Path) -> Result<bool> {
    let (dir, target) = (RunDir::of(&place.home, &run.id), into.join(run.id.as_str()));
    if !dir.path().exists() {
        return Ok(false);
    }
    copy_tree(dir.path(), &target, &[dir.objects(), dir.scratch()], Links::Skip)?;
    if let Some(judgement) = &run.judgement {
        let repo = place.objects_of(&run.id)?;
        if repo.has(judgement.base)? {
            fs::write(target.join(PACK), repo.pack(judgement.base, &judgement.objects())?)?;
        }
    }
    fs::write(target.join(RECORD), serde_json::to_vec_pretty(&Record::of(run))?)?;
    let page = RunPage::load(&place.store, run, Audience::Operator, place.github.server());
    fs::write(target.join(RunPage::FILE), page.await?.html(None)?)?;
    Ok(true)
}
