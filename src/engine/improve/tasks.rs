//! What a benchmark is made of: the recipe's probes, and the repository's merged runs.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;

use super::Benchmark;
use crate::engine::{Site, settings_at};
use crate::kickoff::Kickoff;
use crate::recipe::{PROBES, Recipe};
use crate::store::{PastTask, Request, Version};
use crate::text::digest;
use crate::workspace::{Author, CommitId, Content, Repo};

pub struct BenchTask {
    /// The probe's, or the merged run's id.
    pub name: String,
    kickoff: String,
    start: Start,
}

enum Start {
    /// A probe's own small repository. One that has no files is tried on the base branch.
    Fixture(Vec<(String, Vec<u8>)>),
    Merged {
        base: CommitId,
        tests: BTreeMap<String, String>,
    },
}

/// A run that the candidate was learned from would give it the answer, and is left out.
pub async fn of(
    benchmark: &Benchmark<'_>,
    written: &Recipe,
    candidate: &Version,
) -> Result<Vec<BenchTask>> {
    let (memory, mut tasks) = (benchmark.memory(), probes(written));
    let teachers = match &candidate.pattern {
        Some(pattern) => memory.teachers_of(pattern).await?,
        None => Vec::new(),
    };
    let merged = memory.merged_tasks(Some(&written.name), benchmark.commission.trials).await?;
    for PastTask { run, kickoff, base, tests, .. } in merged {
        if !teachers.contains(&run) && benchmark.ground.site.repo.has(base)? {
            tasks.push(BenchTask {
                name: run.to_string(),
                kickoff,
                start: Start::Merged { base, tests },
            });
        }
    }
    Ok(tasks)
}

fn probes(recipe: &Recipe) -> Vec<BenchTask> {
    let probe = |(path, kickoff): (&str, &[u8])| {
        let name = path.strip_prefix(PROBES)?.strip_suffix(".md")?;
        if name.contains('/') || name.eq_ignore_ascii_case("readme") {
            return None;
        }
        let dir = format!("{PROBES}fixtures/{name}/");
        let own = |(path, content): (&str, &[u8])| {
            Some((path.strip_prefix(&dir)?.to_owned(), content.to_vec()))
        };
        Some(BenchTask {
            name: name.to_owned(),
            kickoff: String::from_utf8_lossy(kickoff).into_owned(),
            start: Start::Fixture(recipe.bundle.files().filter_map(own).collect()),
        })
    };
    recipe.bundle.files().filter_map(probe).collect()
}

impl BenchTask {
    pub fn is_probe(&self) -> bool {
        matches!(self.start, Start::Fixture(_))
    }

    /// By path. No agent is shown them.
    pub fn hidden_tests(&self) -> Option<&BTreeMap<String, String>> {
        match &self.start {
            Start::Merged { tests, .. } => Some(tests).filter(|tests| !tests.is_empty()),
            Start::Fixture(_) => None,
        }
    }

    /// The place and the request of one trial, whose new objects go to `objects`.
    pub fn set(&self, benchmark: &Benchmark<'_>, objects: &Path) -> Result<(Site, Request)> {
        let (ground, own) = (benchmark.ground, benchmark.scratch.path().join(digest(&self.name)));
        std::fs::create_dir_all(&own)?;
        let Kickoff { title, text, .. } = Kickoff::parse(&self.name, &self.kickoff)?;
        // The rest of the history holds the merged patch.
        let lend = |history: &Repo| {
            anyhow::Ok(history.lend(objects)?.showing_only_bases(own.join("bases.git")))
        };
        let base = match &self.start {
            Start::Merged { base, .. } => *base,
            Start::Fixture(files) if files.is_empty() => ground.tip,
            Start::Fixture(files) => {
                let repo = lend(&Repo::mirror(&own.join("empty.git"))?)?;
                let files =
                    files.iter().map(|(path, bytes)| (path.clone(), Content::Bytes(bytes.clone())));
                let tree = repo.edit(repo.flat_tree(&BTreeMap::new())?, files)?;
                let base =
                    repo.commit(tree, &[], &Author::mini_ork(Timestamp::UNIX_EPOCH), &self.name)?;
                let settings = settings_at(&repo, base, &mut Vec::new())?;
                let site = Site { repo, settings, checkout: None, cache: own.join("cache") };
                return Ok((site, Request::new(title, Some(text), base)));
            }
        };
        let (settings_from, test_command) = (ground.tip, ground.test_command.clone());
        let request =
            Request { settings_from, test_command, ..Request::new(title, Some(text), base) };
        Ok((Site { repo: lend(&ground.site.repo)?, ..ground.site.clone() }, request))
    }
}
