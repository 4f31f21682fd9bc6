//! One worktree in the sandbox, with a log of everything that ran there.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::proof::Brief;
use crate::proof::project::{self, Project};
use crate::sandbox::{Access, Command, Finished, Mount, Sandbox, View};
use crate::workspace::{Worktree, remove_all};

/// A directory of the host's, shown within the tree or the home.
#[derive(Debug, Clone)]
pub struct Loan {
    pub source: PathBuf,
    pub place: Place,
    pub access: Access,
}

#[derive(Debug, Clone)]
pub enum Place {
    Tree(PathBuf),
    Home(PathBuf),
}

impl Loan {
    pub fn grant(&self, sandbox: &Sandbox, worktree: &mut Worktree, view: &mut View) -> Result<()> {
        if let Place::Tree(path) = &self.place {
            worktree.keep(path);
        }
        let target = self.target(sandbox, view);
        if sandbox.isolates() {
            view.mounts.push(Mount::new(&self.source, target, self.access));
            return Ok(());
        }
        let link = || {
            target.parent().map(fs::create_dir_all).transpose()?;
            remove_all(&target)?;
            std::os::unix::fs::symlink(&self.source, &target)
        };
        link().with_context(|| format!("linking {}", target.display()))
    }

    pub fn withdraw(&self, sandbox: &Sandbox, worktree: &mut Worktree, view: &mut View) {
        if let Place::Tree(path) = &self.place {
            worktree.release(path);
        }
        let target = self.target(sandbox, view);
        view.mounts.retain(|mount| mount.target != target);
    }

    fn target(&self, sandbox: &Sandbox, view: &View) -> PathBuf {
        match &self.place {
            Place::Tree(path) => view.shown_at.join(path),
            Place::Home(path) => sandbox.home_in(view).join(path),
        }
    }
}

pub struct Stage {
    pub sandbox: Sandbox,
    pub worktree: Worktree,
    pub view: View,
    pub log: PathBuf,
}

impl Stage {
    pub fn new(brief: &Brief, log: &Path) -> Result<Self> {
        let worktree = Worktree::create(&brief.repo, &brief.scratch.join("tree"), brief.base)?;
        let mut view =
            brief.sandbox.enclose(&worktree, &brief.shown_at, &brief.scratch.join("home"))?;
        equip(&mut view, brief);
        Ok(Self { sandbox: brief.sandbox.clone(), worktree, view, log: log.to_owned() })
    }

    pub fn grant(&mut self, loan: &Loan) -> Result<()> {
        loan.grant(&self.sandbox, &mut self.worktree, &mut self.view)
    }

    pub fn home(&self) -> &Path {
        self.sandbox.home_in(&self.view)
    }

    /// Runs `command`, whose two streams reach `on_output` as one, and logs it as `label`.
    pub async fn run(
        &self,
        label: &str,
        command: &Command,
        mut on_output: impl FnMut(&[u8]) + Send,
    ) -> Result<Finished> {
        let finished =
            self.sandbox.stream(&self.view, command, |_, bytes| on_output(bytes)).await?;
        let Finished { exit, duration, output, .. } = &finished;
        let tree = self.worktree.tree().short();
        let entry = format!(
            "$ {label}\n{}\n[tree {tree}: {exit} after {duration:.2?}]\n\n",
            output.trim_end()
        );
        let append = || {
            self.log.parent().map(fs::create_dir_all).transpose()?;
            File::options().create(true).append(true).open(&self.log)?.write_all(entry.as_bytes())
        };
        append().with_context(|| format!("writing {}", self.log.display()))?;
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
