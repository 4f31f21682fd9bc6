//! Installing dependencies, for the base and for a change that alters them.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::builds;
use super::cache::copy_all;
use super::stage::{Stage, equip, search_paths};
use super::supplies::{Supplies, is_dependency_folder};
use crate::fault::NO_SPACE;
use crate::proof::layout::Role;
use crate::proof::project::{Project, Setup};
use crate::proof::ruling::{Ruling, Step, full_disk, quoting};
use crate::sandbox::{Access, Finished, Network, View};
use crate::text::{one_line, patterns};
use crate::verdict::Level;
use crate::workspace::{FileChange, TreeId, Worktree};

patterns! {
    /// A manifest's first version is the project's own.
    OWN_VERSION = r#"(?m)^[ \t]*"?version"? *[:=].*"#;
}

/// What set-up has left in the worktree.
pub struct Installation {
    tree: TreeId,
    project_dirs: Vec<String>,
    paths: Vec<PathBuf>,
}

impl Stage {
    /// Runs the base's set-up, if the projects are known to need it.
    pub async fn install_if_required(&mut self) -> Step<()> {
        let is_required = |project: &Project| match project.setup {
            _ if project.commands.setup.is_none() => false,
            Setup::Always => true,
            Setup::UnlessLent => !self.supplies.cover(project),
            Setup::OnDemand => false,
        };
        if self.installation.is_some() || self.focus.projects.iter().any(is_required) {
            let is_done = self.installation.as_ref().is_some_and(|done| self.is_complete(done));
            if !is_done {
                self.install(self.base).await?;
            }
        }
        Ok(())
    }

    /// Makes what is installed match the manifests of `tree`.
    pub async fn follow_manifests(&mut self, tree: TreeId) -> Step<()> {
        match &self.installation {
            Some(done) if self.dependencies_differ(done.tree, tree)? => self.install(tree).await,
            _ => Ok(()),
        }
    }

    pub fn can_install(&self) -> bool {
        self.installation.is_none()
            && self.focus.projects.iter().any(|part| part.commands.setup.is_some())
    }

    pub fn dependencies_differ(&self, one: TreeId, other: TreeId) -> Result<bool> {
        let repo = &self.brief.repo;
        for FileChange { path, .. } in repo.changes(one, other)? {
            let gist = |tree| -> Result<_> {
                Ok(repo
                    .read_text(tree, &path)?
                    .map(|text| OWN_VERSION.replace(&text, "").into_owned()))
            };
            match Role::of(&path) {
                Role::Lock => return Ok(true),
                Role::Manifest if gist(one)? != gist(other)? => return Ok(true),
                _ => {}
            }
        }
        Ok(false)
    }

    fn is_complete(&self, done: &Installation) -> bool {
        self.focus.projects.iter().all(|project| done.project_dirs.contains(&project.dir))
    }

    /// After a failure, the borrowed dependencies are in place again.
    pub async fn install(&mut self, tree: TreeId) -> Step<()> {
        let previous = self.installation.take().map_or_default(|done| done.paths);
        for path in &previous {
            self.worktree.release(path);
        }
        // Only the base's own code may write to what other runs will read.
        self.is_pristine &= tree == self.base;
        let owner = if self.is_pristine { &self.brief.cache } else { &self.dir };
        let downloads = owner.join("downloads");
        self.supply(Supplies::downloading(&downloads)?)?;
        self.built = None;
        self.worktree.switch(tree)?;

        if let Err(stop) = self.run_setup(tree).await {
            self.supply(Supplies::borrowed(&self.brief, &self.brief.repo.paths(self.base)?)?)?;
            return Err(stop);
        }
        // A change's set-up may leave dependencies behind, but no new files of other kinds.
        let mut paths = self.worktree.survey()?.strays;
        paths.retain(|path| {
            tree == self.base || is_dependency_folder(path) || previous.contains(path)
        });
        for path in &paths {
            self.worktree.keep(path);
        }
        let project_dirs = self.focus.projects.iter().map(|project| project.dir.clone()).collect();
        self.installation = Some(Installation { tree, project_dirs, paths });
        Ok(self.supply(Supplies::downloaded(&downloads, Access::ReadOnly)?)?)
    }

    async fn run_setup(&self, tree: TreeId) -> Step<()> {
        for project in &self.focus.projects {
            let Some(setup) = &project.commands.setup else { continue };
            (self.brief.progress)(format!("set-up: {}", project.at_root(setup)));
            let mut command = self.command(project, setup, None)?;
            command.network = Network::AllowedHosts;
            let finished = self.execute(setup, &command, |_| {}).await?;
            if !finished.exit.is_success() {
                let whose = if tree == self.base { "base" } else { "change" };
                return Err(setup_failure(setup, whose, &finished).into());
            }
        }
        Ok(())
    }

    fn supply(&mut self, supplies: Supplies) -> Result<()> {
        let Self { worktree, view, .. } = self;
        self.supplies.withdraw(&self.brief, worktree, view);
        self.supplies = supplies;
        self.supplies.grant(&self.brief.sandbox, worktree, view)
    }

    pub fn installed_paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.installation.iter().flat_map(|done| &done.paths)
    }

    /// Whether set-up made files, such as a build's output, that no later command renews.
    pub fn may_hold_stale_output(&self) -> bool {
        let is_record =
            |path: &Path| path.extension().is_some_and(|kind| kind == "egg-info" || kind == "lock");
        self.installed_paths().any(|path| !is_dependency_folder(path) && !is_record(path))
    }

    /// Gives another worktree read-only loans of what is borrowed, and copies of what is installed.
    pub fn share_dependencies(&self, worktree: &mut Worktree, view: &mut View) -> Result<()> {
        self.supplies.grant(&self.brief.sandbox, worktree, view)?;
        for path in self.installed_paths() {
            let (from, to) = (self.worktree.dir().join(path), worktree.dir().join(path));
            if from.symlink_metadata().is_ok() && to.parent().is_some_and(Path::is_dir) {
                copy_all(&from, &to)?;
            }
            worktree.keep(path);
        }
        Ok(())
    }

    /// Makes an agent's worktree fit to run the tests.
    pub fn furnish(&self, worktree: &mut Worktree, view: &mut View) -> Result<()> {
        let brief = &self.brief;
        equip(view, brief);
        self.share_dependencies(worktree, view)?;
        let own = tempfile::tempdir_in(&brief.scratch)?.keep().join("builds");
        if self.is_pristine {
            copy_all(&self.dir.join(builds::DIR), &own)?;
        }
        for loan in builds::loans(&own, &brief.repo.paths(self.base)?, &self.focus.projects)? {
            loan.grant(&brief.sandbox, worktree, view)?;
        }
        if let Some(project) = self.focus.tested_projects().next() {
            view.env.extend(search_paths(project, view, brief));
        }
        Ok(())
    }
}

fn setup_failure(command: &str, whose: &str, finished: &Finished) -> Ruling {
    if finished.output.contains(NO_SPACE) {
        return full_disk();
    }
    let next_step = match finished.refused_hosts.as_slice() {
        [] => "Install the tool that is missing, or set `commands.setup` in .github/mini-ork.yml."
            .to_owned(),
        hosts => format!(
            "Add {} to `allowed_hosts` in safety.yaml, if set-up needs it.",
            hosts.join(", ")
        ),
    };
    let summary =
        format!("Set-up of the {whose} (`{}`) {}.", one_line(command, 100), finished.exit);
    Ruling::unmeasured(summary, next_step).with([quoting(
        Level::Warning,
        "Set-up printed:",
        &finished.output,
    )])
}
