//! One run of a project's tests, and whether it measured anything.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::stage::Stage;
use super::{Job, Overrun, services};
use crate::fault::NO_SPACE;
use crate::proof::project::Project;
use crate::proof::ruling::{Ruling, Step, full_disk, quoting};
use crate::proof::runners::{Collector, Results, Runner, Selection, Status, TestId};
use crate::sandbox::{Command, Exit, Finished, Limit};
use crate::secrets;
use crate::text::{one_line, patterns};
use crate::verdict::Level;
use crate::workspace::{Survey, TreeId};

patterns! {
    /// What package managers and runtimes say when a dependency is not installed.
    LACK = "No module named|PackageNotFoundError|Cannot find (module|package)|Failed to spawn\
         |Failed to resolve import|no matching package|failed to download|offline mode\
         |but --offline was specified|module lookup disabled|: (command )?not found";
    /// What make, cargo and go say of a program of theirs that is missing or was killed.
    INDIRECT_TROUBLE = r"(?m)^make.*\] (Error 1(27|37)|Killed)$|\(signal: 9, SIGKILL: kill\)$|^signal: killed$";
}
const FULL_DISK_BYTES: u64 = 64 << 20;
const MAX_SEARCHED_FILES: usize = 50_000;

pub struct Run {
    pub results: Results,
    pub finished: Finished,
}

impl Run {
    pub fn lacks_dependencies(&self) -> bool {
        let mut complaints = self.results.details().chain([self.finished.output.as_str()]);
        !self.finished.exit.is_success() && complaints.any(lacks_dependency)
    }
}

pub fn lacks_dependency(output: &str) -> bool {
    LACK.is_match(output)
}

impl Stage {
    /// Runs `job` in each project that has some of its tests.
    pub async fn run(&mut self, job: &Job) -> Step<Results> {
        let (Job { tree, selection, limit, overrun }, focus) = (job, self.focus.clone());
        let mut all = Results::default();
        for project in focus.tested_projects() {
            let own = selection.within(&project.dir);
            if own == Selection::of([]) {
                continue;
            }
            let run = self.run_tests(project, *tree, &own, Some(*limit)).await?;
            let Finished { exit, duration, .. } = run.finished;
            let has_overrun = exit == Exit::Stopped(Limit::Time) && duration >= *limit;
            let results = match (own, overrun) {
                (Selection::Only(tests), Overrun::Fails) if has_overrun => {
                    Results::failing(tests, &format!("It did not finish in {limit:.0?}."))
                        .taking(duration)
                }
                _ => self.measured(run, *tree)?,
            };
            all.absorb(&project.dir, results);
        }
        Ok(all)
    }

    /// Runs a command other than the tests on `tree`, which is set up and built first.
    pub async fn check(
        &mut self,
        project: &Project,
        tree: TreeId,
        what: &str,
        script: &str,
    ) -> Step<Finished> {
        loop {
            self.follow_manifests(tree).await?;
            let finished = match self.show(tree, None).await? {
                Some(failed_build) => failed_build,
                None => self.execute_whole(what, &self.command(project, script, None)?).await?,
            };
            let run = Run { results: Results::default(), finished };
            if !(run.lacks_dependencies() && self.can_install()) {
                self.check_measured(&run.finished, what, tree)?;
                return Ok(run.finished);
            }
            self.install(self.base).await?;
        }
    }

    /// The output is compared or parsed, so its middle is not left out.
    async fn execute_whole(&self, what: &str, command: &Command) -> Result<Finished> {
        let mut whole = Vec::new();
        let finished = self.execute(what, command, |bytes| whole.extend_from_slice(bytes)).await?;
        let output = secrets::scrub(&String::from_utf8_lossy(&whole)).into_owned();
        Ok(Finished { output, ..finished })
    }

    /// Builds `tree` if need be, and runs `project`'s tests on it.
    pub async fn run_tests(
        &mut self,
        project: &Project,
        tree: TreeId,
        selection: &Selection,
        limit: Option<Duration>,
    ) -> Step<Run> {
        if let Some(finished) = self.show(tree, limit).await? {
            let build = TestId::new(Runner::Unknown, "the build", "");
            return Ok(Run { results: Results::failing([build], &finished.output), finished });
        }
        let test = project.commands.test.as_deref().unwrap_or_default();
        let script = [
            services::start(&self.brief.settings.services),
            self.kit.prepare(&self.view.shown_at, selection)?,
            self.kit.instrument(test)?,
        ];
        let command = self.command(project, &script.join("\n"), limit)?;
        let (mut collector, started) = (Collector::new(), SystemTime::now());
        let finished = self.execute(test, &command, |bytes| collector.read_output(bytes)).await?;
        let mut results =
            collector.finish(&self.kit.events(), || self.xml_written_since(started))?;
        if !finished.exit.is_success() && results.with(Status::Failed).is_empty() {
            results.fail(TestId::command(), &finished.output);
        } else if !results.has_known_runner() {
            results.record(TestId::command(), Status::Passed);
        }
        if *selection == Selection::All {
            let Survey { altered, missing, .. } = self.worktree.survey()?;
            let paths = altered.iter().chain(&missing);
            results.overwritten.extend(paths.map(|path| path.to_string_lossy().into_owned()));
        }
        Ok(Run { results, finished })
    }

    /// Puts `tree` on the stage, clean and built. Returns the build that failed, if one did.
    async fn show(&mut self, tree: TreeId, limit: Option<Duration>) -> Step<Option<Finished>> {
        self.is_pristine &= tree == self.base;
        if self.built == Some(tree) {
            return Ok(None);
        }
        self.built = None;
        self.worktree.switch(tree)?;
        let builds = self
            .focus
            .projects
            .iter()
            .filter_map(|part| Some((part, part.commands.build.as_ref()?)));
        let builds: Vec<_> = builds.collect();
        for (project, build) in &builds {
            let finished =
                self.execute(build, &self.command(project, build, limit)?, |_| {}).await?;
            if !finished.exit.is_success() {
                return Ok(Some(finished));
            }
        }
        // With nothing to build, every run starts from a clean tree.
        self.built = (!builds.is_empty()).then_some(tree);
        Ok(None)
    }

    pub fn measured(&self, run: Run, tree: TreeId) -> Step<Results> {
        self.check_measured(&run.finished, "The test command", tree)?;
        if run.results.has_overflowed() {
            let summary = "The suite reports more tests than can be held.";
            let next_step = "Split the suite with `projects` in .github/mini-ork.yml.";
            return Err(Ruling::unmeasured(summary, next_step).into());
        }
        Ok(run.results.taking(run.finished.duration))
    }

    /// Stops the judgement if a command never got to give its answer on `tree`.
    fn check_measured(&self, finished: &Finished, what: &str, tree: TreeId) -> Step<()> {
        let Finished { exit, output, .. } = finished;
        if output.contains(NO_SPACE) && self.is_disk_full() {
            return Err(full_disk().into());
        }
        let is_indirect = !exit.is_success() && INDIRECT_TROUBLE.is_match(output);
        if !exit.is_unmeasured() && !is_indirect {
            return Ok(());
        }
        let last_words = one_line(output.trim_end().lines().last().unwrap_or("killed"), 160);
        let (cause, next_step) = match exit {
            Exit::Stopped(Limit::Time) => (
                "it did not finish in time".to_owned(),
                "Look for a hang; if it is only slow, raise `certify.time_limit` or the operator's `limits.time`.",
            ),
            Exit::Stopped(_) => {
                (format!("it {exit}"), "Make it use less, or raise `limits` in safety.yaml.")
            }
            Exit::Code(_) => (
                format!("it {exit} ({last_words})"),
                "Install what is missing or correct the command (`--test-cmd`, or .github/mini-ork.yml), and try again.",
            ),
        };
        let place = match exit {
            // What is missing is missing for every tree.
            Exit::Code(126 | 127) => "",
            _ if tree == self.base => " on the base",
            _ => " with the change",
        };
        let ruling =
            Ruling::unmeasured(format!("{what} gave no answer{place}: {cause}."), next_step);
        Err(ruling.with([quoting(Level::Warning, "It printed:", output)]).into())
    }

    fn is_disk_full(&self) -> bool {
        let disk = rustix::fs::statvfs(&self.brief.scratch);
        disk.is_ok_and(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) < FULL_DISK_BYTES)
    }

    /// XML files that the command wrote. A tracked file is never a report: a change could forge it.
    fn xml_written_since(&self, start: SystemTime) -> Result<Vec<PathBuf>> {
        // The kernel dates files by a clock that may lag by a tick.
        let start = start - Duration::from_millis(20);
        let tree = self.worktree.dir();
        let mut pending: Vec<_> =
            self.worktree.survey()?.strays.iter().map(|path| tree.join(path)).collect();
        pending.push(self.kit.reports());
        let mut reports = Vec::new();
        for _ in 0..MAX_SEARCHED_FILES {
            let Some(path) = pending.pop() else { break };
            let metadata = path.symlink_metadata()?;
            if metadata.is_dir() {
                pending.extend(fs::read_dir(path)?.flatten().map(|entry| entry.path()));
            } else if is_xml(&path) && metadata.modified()? >= start {
                reports.push(path);
            }
        }
        Ok(reports)
    }
}

fn is_xml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "xml")
}
