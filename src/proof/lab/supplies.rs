//! The dependencies that tests are given: the user's own, or those that set-up downloaded.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::loan::{Loan, Place};
use crate::proof::Brief;
use crate::proof::project::Project;
use crate::sandbox::{Access, Sandbox, View};
use crate::workspace::{Checkout, Worktree};

const DOWNLOADS: &str = ".mini-ork/downloads";
const FOLDERS: [&str; 4] = ["node_modules", ".venv", "venv", "vendor"];

/// Tests have no network, and these keep their tools from waiting for it or installing anything.
const OFFLINE: [(&str, &str); 5] = [
    ("CARGO_NET_OFFLINE", "true"),
    ("GOPROXY", "off"),
    ("UV_NO_SYNC", "1"),
    ("npm_config_update_notifier", "false"),
    ("POETRY_VIRTUALENVS_IN_PROJECT", "true"),
];

#[derive(Debug, Clone, Default)]
pub struct Supplies {
    loans: Vec<Loan>,
    /// Variables that name a place in the home.
    home_variables: BTreeMap<&'static str, PathBuf>,
    variables: BTreeMap<&'static str, &'static str>,
}

impl Supplies {
    /// The checkout's dependency folders and the user's package caches, read-only.
    pub fn borrowed(brief: &Brief, tracked: &[String]) -> Result<Self> {
        let mut supplies = Self { variables: OFFLINE.into(), ..Self::default() };
        let Some(checkout) = &brief.checkout else { return Ok(supplies) };
        let manifests = ["package.json", "pyproject.toml", "setup.py", "requirements.txt"];
        let files = tracked
            .iter()
            .map(Path::new)
            .filter(|file| manifests.iter().any(|name| file.ends_with(name)));
        let dirs: BTreeSet<_> = files.filter_map(Path::parent).chain([Path::new("")]).collect();
        let usual = dirs.into_iter().flat_map(|dir| FOLDERS.map(|name| dir.join(name)));
        let entries = fs::read_dir(checkout).into_iter().flatten().flatten();
        let environments = entries.filter(|entry| is_virtual_environment(&entry.path()));
        let folders: BTreeSet<_> =
            usual.chain(environments.map(|entry| entry.file_name().into())).collect();
        // The checkout may be of the change, which must not supply a runner or a link to elsewhere.
        let mut committed = Checkout::discover(checkout)?.tracked()?;
        committed.extend(tracked.iter().map(|file| checkout.join(file)));
        for folder in folders {
            let source = checkout.join(&folder);
            let overlaps = |file: &PathBuf| file.starts_with(&source) || source.starts_with(file);
            if source.exists() && !committed.iter().any(overlaps) {
                supplies.lend(&source, Place::Tree(folder));
            }
        }
        let in_home = |name: &str| Some(brief.env.path("HOME")?.join(name));
        let cargo = brief.env.path("CARGO_HOME").or_else(|| in_home(".cargo"));
        for (cargo, part) in cargo.iter().flat_map(|cargo| [(cargo, "registry"), (cargo, "git")]) {
            supplies.lend(&cargo.join(part), Place::Home(Path::new(".cargo").join(part)));
        }
        let go_path = brief.env.path("GOPATH").or_else(|| in_home("go"));
        if let Some(modules) = brief.env.path("GOMODCACHE").or(go_path.map(|go| go.join("pkg/mod")))
        {
            supplies.lend(&modules, Place::Home("go/pkg/mod".into()));
        }
        Ok(supplies)
    }

    /// For set-up, which fills `downloads`.
    pub fn downloading(downloads: &Path) -> Result<Self> {
        let mut supplies = Self::downloaded(downloads, Access::ReadWrite)?;
        let caches = [
            "PIP_CACHE_DIR",
            "UV_CACHE_DIR",
            "POETRY_CACHE_DIR",
            "YARN_CACHE_FOLDER",
            "npm_config_cache",
        ];
        supplies
            .home_variables
            .extend(caches.map(|name| (name, Path::new(DOWNLOADS).join(name.to_lowercase()))));
        supplies.variables = BTreeMap::from([
            ("GOFLAGS", "-modcacherw"),
            ("UV_LINK_MODE", "copy"),
            ("UV_COMPILE_BYTECODE", "1"),
            ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
            ("POETRY_VIRTUALENVS_IN_PROJECT", "true"),
        ]);
        Ok(supplies)
    }

    /// For after set-up. Cargo and Go use their packages where they were downloaded.
    pub fn downloaded(downloads: &Path, access: Access) -> Result<Self> {
        fs::create_dir_all(downloads)
            .with_context(|| format!("creating {}", downloads.display()))?;
        let homes = [("CARGO_HOME", "cargo"), ("GOMODCACHE", "go")];
        Ok(Self {
            loans: vec![Loan {
                source: downloads.to_owned(),
                place: Place::Home(DOWNLOADS.into()),
                access,
            }],
            home_variables: homes.map(|(name, dir)| (name, Path::new(DOWNLOADS).join(dir))).into(),
            variables: OFFLINE.into(),
        })
    }

    fn lend(&mut self, folder: &Path, place: Place) {
        if let Some(source) = folder.canonicalize().ok().filter(|source| source.is_dir()) {
            self.loans.push(Loan { source, place, access: Access::ReadOnly });
        }
    }

    /// Whether a dependency folder is lent at `project` or above it.
    pub fn cover(&self, project: &Project) -> bool {
        self.loans.iter().any(|loan| match &loan.place {
            Place::Tree(folder) => {
                folder.parent().is_some_and(|dir| Path::new(&project.dir).starts_with(dir))
            }
            Place::Home(_) => false,
        })
    }

    pub fn grant(&self, sandbox: &Sandbox, worktree: &mut Worktree, view: &mut View) -> Result<()> {
        for loan in &self.loans {
            loan.grant(sandbox, worktree, view)?;
            // A virtual environment links to an interpreter that lives elsewhere.
            view.tools
                .extend(is_virtual_environment(&loan.source).then(|| loan.source.join("bin")));
        }
        let home = sandbox.home_in(view).to_owned();
        let places = self
            .home_variables
            .iter()
            .map(|(name, dir)| (*name, home.join(dir).display().to_string()));
        let values = self.variables.iter().map(|(name, value)| (*name, (*value).to_owned()));
        for (name, value) in places.chain(values) {
            view.env.entry(name.to_owned()).or_insert(value);
        }
        Ok(())
    }

    /// Takes back what [`Self::grant`] gave, leaving the variables that the repository sets.
    pub fn withdraw(&self, brief: &Brief, worktree: &mut Worktree, view: &mut View) {
        self.loans.iter().for_each(|loan| loan.withdraw(&brief.sandbox, worktree, view));
        let is_ours = |name: &str| {
            self.variables.contains_key(name) || self.home_variables.contains_key(name)
        };
        view.env.retain(|name, _| !is_ours(name) || brief.settings.env.contains_key(name));
    }
}

fn is_virtual_environment(dir: &Path) -> bool {
    dir.join("pyvenv.cfg").is_file()
}

/// Whether `path` is where a package manager installs.
pub fn is_dependency_folder(path: &Path) -> bool {
    FOLDERS.iter().any(|name| path.ends_with(name))
}
