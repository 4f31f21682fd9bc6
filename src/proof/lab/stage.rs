//! One worktree in the sandbox, with its own home, builds and dependencies.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::builds;
use super::loan::{Loan, Place};
use super::setup::Installation;
use super::supplies::Supplies;
use crate::proof::Brief;
use crate::proof::project::{self, Project};
use crate::proof::ruling::{Ruling, Step};
use crate::proof::runners::Kit;
use crate::sandbox::{Access, Command, Finished, View};
use crate::workspace::{TreeId, Worktree};

pub const HOME: &str = "home";
const KIT: &str = ".mini-ork";

/// What the stages have in common during one judgement.
pub struct Focus {
    pub projects: Vec<Project>,
    pub log: PathBuf,
    pub deadline: Instant,
}

pub struct Stage {
    pub brief: Arc<Brief>,
    pub base: TreeId,
    pub focus: Arc<Focus>,
    pub dir: PathBuf,
    pub worktree: Worktree,
    pub view: View,
    pub kit: Kit,
    pub supplies: Supplies,
    pub installation: Option<Installation>,
    /// The tree whose build output is here.
    pub built: Option<TreeId>,
    /// Whether only the base's code has run here, so that what is here can be trusted and shared.
    pub is_pristine: bool,
}

impl Focus {
    pub fn new(brief: &Brief, projects: Vec<Project>, log: &Path) -> Arc<Self> {
        let deadline = Instant::now() + brief.settings.certify.time_limit.0;
        Arc::new(Self { projects, log: log.to_owned(), deadline })
    }

    pub fn tested_projects(&self) -> impl Iterator<Item = &Project> {
        self.projects.iter().filter(|project| project.commands.test.is_some())
    }
}

impl Stage {
    /// Any builds that it starts from must be in `dir` already, so that every source file is newer.
    pub fn new(
        brief: &Arc<Brief>,
        dir: PathBuf,
        all_projects: &[Project],
        focus: &Arc<Focus>,
    ) -> Result<Self> {
        let Brief { sandbox, repo, .. } = &**brief;
        let mut worktree = Worktree::create(repo, &dir.join("tree"), brief.base)?;
        let mut view = sandbox.enclose(&worktree, &brief.shown_at, &dir.join(HOME))?;
        let (base, tracked) = (worktree.tree(), repo.paths(worktree.tree())?);
        equip(&mut view, brief);

        let kit_dir = dir.join("kit");
        let is_installed = |program: &str| brief.env.find_program(program).is_some();
        let kit = Kit::install(kit_dir.clone(), sandbox.home_in(&view).join(KIT), is_installed)?;
        let kit_parts = [(Kit::TOOLS, Access::ReadOnly), (Kit::REPORTS, Access::ReadWrite)];
        let kit_loans = kit_parts.map(|(name, access)| Loan {
            source: kit_dir.join(name),
            place: Place::Home(Path::new(KIT).join(name)),
            access,
        });
        let build_loans = builds::loans(&dir.join(builds::DIR), &tracked, all_projects)?;
        for loan in build_loans.iter().chain(&kit_loans) {
            loan.grant(sandbox, &mut worktree, &mut view)?;
        }
        builds::bytecode(&tracked).for_each(|path| worktree.keep(path));
        if builds::is_small_crate(worktree.dir(), &tracked) {
            view.env.entry("CARGO_INCREMENTAL".to_owned()).or_insert("0".to_owned());
        }
        let supplies = Supplies::borrowed(brief, &tracked)?;
        supplies.grant(sandbox, &mut worktree, &mut view)?;

        Ok(Self {
            brief: brief.clone(),
            base,
            focus: focus.clone(),
            dir,
            worktree,
            view,
            kit,
            supplies,
            installation: None,
            built: None,
            is_pristine: true,
        })
    }

    /// `script` for `project`'s directory, with its errors on standard output to keep their order.
    pub fn command(
        &self,
        project: &Project,
        script: &str,
        limit: Option<Duration>,
    ) -> Step<Command> {
        let remaining =
            self.focus.deadline.checked_duration_since(Instant::now()).ok_or_else(|| {
                let next_step = "Raise `certify.time_limit` in .github/mini-ork.yml.";
                Ruling::unmeasured("The time limit for judging one change ran out.", next_step)
            })?;
        // A directory that a tree lacks is the tests' failure, and not the sandbox's.
        let dir = project::quote(&format!("./{}", project.dir));
        Ok(Command {
            env: search_paths(project, &self.view, &self.brief),
            time_limit: Some(limit.map_or(remaining, |limit| limit.min(remaining))),
            ..Command::shell(&format!("exec 2>&1\ncd {dir} || exit\n{script}"))
        })
    }

    /// Runs `command`, whose two streams reach `on_output` as one, and logs it as `label`.
    pub async fn execute(
        &self,
        label: &str,
        command: &Command,
        mut on_output: impl FnMut(&[u8]) + Send,
    ) -> Result<Finished> {
        let finished =
            self.brief.sandbox.stream(&self.view, command, |_, bytes| on_output(bytes)).await?;
        let Finished { exit, duration, output, .. } = &finished;
        let (tree, log) = (self.worktree.tree().short(), &self.focus.log);
        let entry = format!(
            "$ {label}\n{}\n[tree {tree}: {exit} after {duration:.2?}]\n\n",
            output.trim_end()
        );
        let append = || {
            log.parent().map(fs::create_dir_all).transpose()?;
            File::options().create(true).append(true).open(log)?.write_all(entry.as_bytes())
        };
        append().with_context(|| format!("writing {}", log.display()))?;
        Ok(finished)
    }
}

/// Gives `view` the repository's variables and the tools that the operator's command names.
pub fn equip(view: &mut View, brief: &Brief) {
    // Debug information is a large part of a build's time, and of its size.
    view.env.insert("CARGO_PROFILE_DEV_DEBUG".to_owned(), "0".to_owned());
    view.env.extend(brief.settings.env.clone());
    view.tools.extend(brief.test_command.iter().flat_map(|command| project::named_paths(command)));
}

/// The search paths that put `project`'s own packages and tools first.
pub fn search_paths(project: &Project, view: &View, brief: &Brief) -> BTreeMap<String, String> {
    let inside = |path: &str| view.shown_at.join(path).components().as_path().display().to_string();
    let set = |name: &str| brief.settings.env.get(name).cloned();
    let host_path =
        || brief.env.search_path().into_iter().map(|dir| dir.display().to_string()).collect();
    let mut own = vec![project.path(".venv/bin"), project.path("venv/bin"), ".venv/bin".to_owned()];
    own.push(project.path("node_modules/.bin"));
    let programs = own
        .iter()
        .map(|dir| inside(dir))
        .chain(set("PATH").map_or_else(host_path, |path| vec![path]));
    let modules = project.import_dirs.iter().map(|dir| inside(dir)).chain(set("PYTHONPATH"));
    let lists = [("PATH", programs.collect::<Vec<_>>()), ("PYTHONPATH", modules.collect())];
    let lists = lists.into_iter().filter(|(_, list)| !list.is_empty());
    lists.map(|(name, list)| (name.to_owned(), list.join(":"))).collect()
}
