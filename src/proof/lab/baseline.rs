//! The suite on the untouched base, and the first run of a change.

use std::sync::Arc;
use std::time::Duration;

use super::cache::{Cache, Record};
use super::run::Run;
use super::stage::Stage;
use super::{Lab, builds};
use crate::fault::NO_SPACE;
use crate::proof::project::Project;
use crate::proof::ruling::{Ruling, Step, Stop, full_disk, quoting};
use crate::proof::runners::{Results, Runner, Selection, Status, TestId};
use crate::sandbox::Exit;
use crate::text::digest;
use crate::verdict::Level;
use crate::workspace::TreeId;

/// A quicker build is not worth the copying.
const SLOW_BUILD: Duration = Duration::from_secs(5);
/// A change whose suite takes longer than both of these is taken to hang.
const HANG_FLOOR: Duration = Duration::from_mins(3);
const HANG_FACTOR: u32 = 10;

impl Lab {
    /// The base's results, for the projects in focus. They may be red.
    pub async fn baseline(&mut self) -> Step<Arc<Results>> {
        self.main.install_if_required().await?;
        let (base, focus) = (self.main.base, self.main.focus.clone());
        let mut all = Results::default();
        for project in focus.tested_projects() {
            if !self.baselines.contains_key(&project.dir) {
                let stage = self.stage_for(base).await?;
                let results = stage.measure_base(project).await?;
                self.needs_setup |= stage.installation.is_some();
                self.suite_time += results.duration();
                self.baselines.insert(project.dir.clone(), results);
            }
            all.absorb(&project.dir, self.baselines[&project.dir].clone());
        }
        Ok(self.remember(base, Selection::All, all))
    }

    /// The suite on a change, with the dependencies that the change asks for.
    pub async fn suite(&mut self, head: TreeId) -> Step<Arc<Results>> {
        self.stage_for(head).await?.follow_manifests(head).await?;
        if let Some(known) = self.recall(head, &Selection::All) {
            return Ok(known);
        }
        let has_new_dependencies = self.main.dependencies_differ(self.main.base, head)?;
        // New dependencies may take any time to compile.
        let limit = (!has_new_dependencies).then(|| HANG_FLOOR.max(self.suite_time * HANG_FACTOR));
        let (mut all, focus) = (Results::default(), self.main.focus.clone());
        for project in focus.tested_projects() {
            let mut run = self.main.run_tests(project, head, &Selection::All, limit).await?;
            if has_new_dependencies && run.lacks_dependencies() {
                run = self.retry_with_new_dependencies(project, head, run).await?;
            }
            if run.results.details().any(|detail| detail.contains(NO_SPACE)) {
                return Err(full_disk().into());
            }
            self.suite_time = self.suite_time.max(run.finished.duration);
            all.absorb(&project.dir, self.main.measured(run, head)?);
        }
        Ok(self.remember(head, Selection::All, all))
    }

    async fn retry_with_new_dependencies(
        &mut self,
        project: &Project,
        head: TreeId,
        run: Run,
    ) -> Step<Run> {
        if self.main.can_install() {
            self.main.install(head).await?;
            return self.main.run_tests(project, head, &Selection::All, None).await;
        }
        let was_lacking = self
            .baselines
            .get(&project.dir)
            .is_some_and(|base| !base.with(Status::Failed).is_empty());
        if self.main.installation.is_some() || was_lacking {
            return Ok(run);
        }
        let ruling = Ruling::unmeasured(
            "The change alters the dependencies, and its tests lack one that is not installed.",
            "Install the change's dependencies, or set `commands.setup` in .github/mini-ork.yml.",
        );
        Err(ruling
            .with([quoting(Level::Warning, "The tests printed:", &run.finished.output)])
            .into())
    }
}

impl Stage {
    async fn measure_base(&mut self, project: &Project) -> Step<Results> {
        let key = self.cache_key(project);
        if let Some(record) = Cache(&self.brief.cache).record(&key)
            && let Some(results) = self.still_true(project, record).await?
        {
            return Ok(results);
        }
        let mut run = self.run_tests(project, self.base, &Selection::All, None).await?;
        if run.lacks_dependencies() && self.can_install() {
            match self.install(self.base).await {
                Ok(()) => run = self.run_tests(project, self.base, &Selection::All, None).await?,
                // Most of the suite does without, so what it lacks are old failures.
                Err(Stop::Ruled(_)) if !run.results.with(Status::Passed).is_empty() => {}
                Err(stop) => return Err(stop),
            }
        }
        let duration = run.finished.duration;
        // The change may be what brings the script that the command names.
        if run.finished.exit == Exit::Code(127) && !run.results.has_known_runner() {
            let missing = TestId::new(Runner::Unknown, "a missing program", "");
            return Ok(Results::failing([missing], &run.finished.output));
        }
        let results = self.measured(run, self.base)?;
        if self.is_pristine
            && results.has_known_runner()
            && !results.with(Status::Passed).is_empty()
        {
            let tests = results.iter().map(|(test, status)| (test.clone(), status)).collect();
            let (cache, needed_setup) = (Cache(&self.brief.cache), self.installation.is_some());
            let overwritten = results.overwritten.clone();
            cache.save_record(&key, &Record { tests, duration, needed_setup, overwritten })?;
            if duration > SLOW_BUILD {
                cache.save_builds(&self.dir.join(builds::DIR))?;
            }
        }
        Ok(results)
    }

    /// An old failure excuses a new one, so a recorded failure must be seen again to count.
    async fn still_true(&mut self, project: &Project, record: Record) -> Step<Option<Results>> {
        if record.needed_setup && self.can_install() {
            self.install(self.base).await?;
        }
        let mut results: Results = record.tests.into_iter().collect();
        results.overwritten = record.overwritten;
        let failures = results.with(Status::Failed);
        if !failures.is_empty() {
            let run = self.run_tests(project, self.base, &Selection::of(&failures), None).await?;
            if !failures.iter().all(|test| run.results.failed(test)) {
                return Ok(None);
            }
        }
        Ok(Some(results.taking(record.duration)))
    }

    fn cache_key(&self, project: &Project) -> String {
        let (settings, path) = (&self.brief.settings, self.brief.env.search_path());
        let surroundings = (&settings.env, &settings.services, path, &self.brief.shown_at);
        digest(format!("{} {} {project:?} {surroundings:?}", env!("CARGO_PKG_VERSION"), self.base))
    }
}
