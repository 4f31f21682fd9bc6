//! `mini-ork improve`: benchmarking each candidate beside the current version, and ruling on it.

mod commission;
mod tasks;
mod trial;

use std::collections::{HashMap, HashSet};

use anyhow::Result;

pub use self::commission::{Commission, Ground, Improved};
use self::tasks::BenchTask;
use self::trial::{Contestant, Stop};
use super::{Catalog, Engine};
use crate::fault::is_bad_input;
use crate::learning::promotion::{self, Pair, Score};
use crate::learning::{candidates, registry};
use crate::recipe::{Amendment, Recipe, Selection};
use crate::store::{Memory, Ruling, Version, VersionStatus};

struct Benchmark<'a> {
    engine: &'a Engine,
    ground: &'a Ground<'a>,
    commission: &'a Commission<'a>,
    scratch: tempfile::TempDir,
    report: Improved,
    /// The current version's, by its recipe and id, the task and the repetition. Candidates share them.
    baseline: HashMap<(String, String, usize), Score>,
    /// The merged tasks that the current version can no longer be tried on.
    dropped: HashSet<String>,
}

impl Engine {
    pub async fn improve(
        &self,
        ground: &Ground<'_>,
        commission: &Commission<'_>,
    ) -> Result<Improved> {
        let (memory, repo) = (ground.store.memory(ground.repository), &ground.site.repo);
        let catalog = Catalog::new(&self.home, repo, ground.tip)?;
        let load = |name: &str| catalog.choose("", Some(name), &mut Vec::new());
        let named = commission.recipe.map(load).transpose()?.map(|(recipe, _)| recipe);
        let mut only = None;
        if let Some((recipe, edited)) = named.as_ref().zip(commission.edited.as_ref()) {
            let candidate =
                candidates::by_hand(&recipe.name, Amendment::between(&recipe.bundle, edited)?)?;
            memory.propose(&candidate).await?;
            only = Some(candidate.id);
        }
        let budget_usd = commission.budget_usd.unwrap_or(self.lanes.budget().improve_usd);
        // There `gc` finds what a killed benchmark leaves.
        std::fs::create_dir_all(self.home.cache())?;
        let mut benchmark = Benchmark {
            engine: self,
            ground,
            commission,
            scratch: tempfile::TempDir::with_prefix_in("improve-", self.home.cache())?,
            report: Improved { budget_usd, ..Improved::default() },
            baseline: HashMap::new(),
            dropped: HashSet::new(),
        };
        let mut versions =
            memory.versions(named.as_ref().map(|recipe| recipe.name.as_str())).await?;
        versions.retain(|version| only.as_ref().is_none_or(|id| *id == version.id));
        for version in versions {
            let version = match load(&version.recipe) {
                Ok((written, selection))
                    if registry::awaits_benchmark(
                        &version,
                        &registry::digest_of(&written.bundle),
                    ) =>
                {
                    Box::pin(benchmark.consider(version, &written, &selection)).await?
                }
                Err(error) if version.status == VersionStatus::Candidate => {
                    benchmark.quarantine(version, unmeasured(&format!("{error:#}"))).await?
                }
                _ if only.is_some() => version,
                _ => continue,
            };
            benchmark.report.candidates.push(version);
        }
        Ok(benchmark.report)
    }
}

impl Benchmark<'_> {
    fn memory(&self) -> Memory<'_> {
        self.ground.store.memory(self.ground.repository)
    }

    /// Returns the candidate as it stands afterwards.
    async fn consider(
        &mut self,
        version: Version,
        written: &Recipe,
        selection: &Selection,
    ) -> Result<Version> {
        let digest = registry::digest_of(&written.bundle);
        let mut in_force = self.memory().versions(Some(&written.name)).await?;
        in_force.retain(|version| registry::is_in_force(version, &digest));
        // Another benchmark may have got there first.
        if let Some(promoted) = in_force.iter().find(|it| it.id == version.id) {
            return Ok(promoted.clone());
        }
        let current = Contestant::new(written, selection, registry::edition(&in_force))?;
        let candidate = match Contestant::new(
            written,
            selection,
            registry::edition(in_force.iter().chain([&version])),
        ) {
            Err(error) if is_bad_input(&error) => {
                return self.quarantine(version, format!("It does not load: {error:#}")).await;
            }
            candidate => candidate?,
        };
        if let Some(weakness) = candidate.recipe.weakness_beside(&current.recipe) {
            return self.quarantine(version, format!("It weakens a gate: {weakness}.")).await;
        }
        if let Amendment::Lane { node, .. } = &version.amendment
            && let Some(ask) = current
                .recipe
                .graph
                .nodes()
                .find(|it| it.name == *node)
                .and_then(|it| it.role.ask())
            && self.engine.lanes.agents().is_pinned(&ask.lane)
        {
            return self.quarantine(version, format!("The lane `{}` is pinned.", ask.lane)).await;
        }
        if self.report.stopped.is_none() && self.report.cost_usd >= self.report.budget_usd {
            self.report.stopped = Some(self.out_of_budget());
        }
        if self.report.stopped.is_some() {
            return Ok(Version { status: VersionStatus::Candidate, ..version });
        }
        self.engine.lanes.check(current.recipe.lanes())?;
        (self.commission.progress)(format!(
            "{} {}: {}",
            version.recipe, version.id, version.amendment
        ));
        let tasks = tasks::of(self, written, &version).await?;
        let ruling = match self.compare(&tasks, &current, &candidate).await? {
            Ok(pairs) if pairs.len() < self.commission.trials as usize => promotion::decide(&pairs)
                .map_err(|why| format!("{why} The remaining trials could not have promoted it.")),
            Ok(pairs) => promotion::decide(&pairs),
            Err(Stop::Interrupted) => {
                self.report.stopped = Some("It was interrupted.".to_owned());
                return Ok(version);
            }
            Err(Stop::OverBudget(why) | Stop::Unmeasured(why)) => Err(unmeasured(&why)),
        };
        match ruling {
            Ok(reason) => self.promote(version, reason, &digest, &in_force).await,
            Err(reason) => self.quarantine(version, reason).await,
        }
    }

    /// Goes round the tasks until there are pairs enough, or the candidate can no longer win.
    async fn compare(
        &mut self,
        tasks: &[BenchTask],
        current: &Contestant,
        candidate: &Contestant,
    ) -> Result<Result<Vec<Pair>, Stop>> {
        let probes = tasks.iter().filter(|task| task.is_probe()).count();
        let (wanted, mut pairs) = (probes.max(self.commission.trials as usize), Vec::new());
        for repetition in 0.. {
            let before = pairs.len();
            for task in tasks {
                if pairs.len() == wanted
                    || !promotion::is_worth_going_on(&pairs, wanted - pairs.len())
                {
                    return Ok(Ok(pairs));
                }
                let current = match self.baseline(task, current, repetition).await? {
                    Ok(Some(score)) => score,
                    Ok(None) => continue,
                    Err(stop) => return Ok(Err(stop)),
                };
                let candidate = match self.attempt(task, candidate).await? {
                    Ok(score) => score,
                    Err(stop) => return Ok(Err(stop)),
                };
                pairs.push(Pair {
                    probe: task.is_probe().then(|| task.name.clone()),
                    current,
                    candidate,
                });
            }
            if pairs.len() == before {
                break;
            }
        }
        let why = "The recipe has no probe, and there is no merged run that it can be tried on";
        Ok(Err(Stop::Unmeasured(why.to_owned())))
    }

    /// `None` for a merged task that has gone stale, which must not cost every candidate its chance.
    async fn baseline(
        &mut self,
        task: &BenchTask,
        current: &Contestant,
        repetition: usize,
    ) -> Result<Result<Option<Score>, Stop>> {
        let key =
            (format!("{} {}", current.recipe.name, current.id()), task.name.clone(), repetition);
        if self.dropped.contains(&task.name) || self.baseline.contains_key(&key) {
            return Ok(Ok(self.baseline.get(&key).copied()));
        }
        Ok(match self.attempt(task, current).await? {
            Ok(score) => Ok(Some(*self.baseline.entry(key).or_insert(score))),
            Err(Stop::Unmeasured(why)) if !task.is_probe() => {
                (self.commission.progress)(format!("  leaving out {}: {why}", task.name));
                self.dropped.insert(task.name.clone());
                Ok(None)
            }
            Err(Stop::Unmeasured(why)) => {
                self.report.stopped =
                    Some(format!("The current version cannot be measured: {why}"));
                Err(Stop::Unmeasured(why))
            }
            Err(stop) => Err(stop),
        })
    }

    /// Another machine may have changed the version in force, which this was then not measured against.
    async fn promote(
        &mut self,
        version: Version,
        reason: String,
        digest: &str,
        beaten: &[Version],
    ) -> Result<Version> {
        let still_holds = |now: &[Version]| {
            let in_force = now.iter().filter(|it| registry::is_in_force(it, digest));
            in_force.map(|it| &it.id).eq(beaten.iter().map(|it| &it.id))
                && now
                    .iter()
                    .any(|it| it.id == version.id && registry::awaits_benchmark(it, digest))
        };
        let (status, actor) = (VersionStatus::Promoted, self.commission.actor);
        let ruling = Ruling { status, reason: &reason, recipe_digest: digest, actor };
        if self.memory().rule(&version.recipe, &[&version.id], &ruling, still_holds).await? {
            return Ok(Version { status, reason, ..version });
        }
        self.report.stopped =
            Some(format!("The versions of {} changed during the benchmark.", version.recipe));
        Ok(version)
    }

    async fn quarantine(&self, version: Version, reason: String) -> Result<Version> {
        let (status, actor) = (VersionStatus::Quarantined, self.commission.actor);
        let reason = crate::text::one_line(&reason, 1_000);
        let ruling = Ruling { status, reason: &reason, recipe_digest: "", actor };
        let is_unchanged = |now: &[Version]| {
            let stands = |it: &Version| {
                (it.status, &it.recipe_digest) == (version.status, &version.recipe_digest)
            };
            now.iter().any(|it| it.id == version.id && stands(it))
        };
        let is_ruled =
            self.memory().rule(&version.recipe, &[&version.id], &ruling, is_unchanged).await?;
        Ok(if is_ruled { Version { status, reason, ..version } } else { version })
    }

    fn out_of_budget(&self) -> String {
        format!("The budget of ${:.2} is spent.", self.report.budget_usd)
    }
}

fn unmeasured(why: &str) -> String {
    format!("Its benchmark could not run. {}.", why.trim_end_matches('.'))
}
