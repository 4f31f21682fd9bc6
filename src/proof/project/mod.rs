//! The parts of a repository, and the commands that set each up and test it.

mod detect;
mod node;
mod python;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use self::detect::Folder;
use super::layout::Role;
use crate::config::{Commands, RepoSettings};
use crate::workspace::{Repo, TreeId};

#[derive(Debug, Clone, Default)]
pub struct Project {
    /// Empty for the repository's root.
    pub dir: String,
    pub commands: Commands,
    pub setup: Setup,
    /// Where its Python packages are, relative to the tree.
    pub import_dirs: Vec<String>,
}

/// When a project's set-up command runs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Setup {
    /// The repository asks for it.
    Always,
    /// Unless the user's checkout has the dependencies to lend.
    UnlessLent,
    /// Only once the tests turn out to lack something.
    #[default]
    OnDemand,
}

/// The projects of `base`. An operator's `test_command` tests the repository as one.
pub fn discover(
    repo: &Repo,
    base: TreeId,
    settings: &RepoSettings,
    test_command: Option<&str>,
) -> Result<Vec<Project>> {
    let paths = repo.paths(base)?;
    let folder = |dir| Folder::new(repo, base, dir, &paths);
    if let Some(command) = test_command {
        let commands = Commands { test: Some(command.to_owned()), ..settings.commands.clone() };
        let mut project = complete(&folder(""), &commands)?;
        if !named_paths(command).is_empty() {
            // The command brings its own tools.
            project.commands.setup = commands.setup;
        }
        return Ok(vec![project]);
    }
    if !settings.projects.is_empty() {
        // The root's own commands serve them all, as a workspace's set-up does.
        let root = Project {
            commands: settings.commands.clone(),
            setup: Setup::Always,
            ..Project::default()
        };
        let parts =
            settings.projects.iter().map(|part| complete(&folder(part.dir()), &part.commands));
        return [Ok(root)].into_iter().chain(parts).collect();
    }
    let root = complete(&folder(""), &settings.commands)?;
    let nested = if folder("").has_manifest() { Vec::new() } else { outermost_manifests(&paths) };
    if nested.is_empty() || settings.commands.test.is_some() {
        return Ok(vec![root]);
    }
    nested.into_iter().map(|dir| complete(&folder(dir), &Commands::default())).collect()
}

fn outermost_manifests(paths: &[String]) -> Vec<&str> {
    let manifests = paths.iter().filter(|path| Role::of(path) == Role::Manifest);
    let dirs = manifests.filter_map(|path| path.rsplit_once('/'));
    let dirs: BTreeSet<_> =
        dirs.filter(|(_, name)| detect::MANIFESTS.contains(name)).map(|(dir, _)| dir).collect();
    let is_outermost = |dir: &&str| {
        let is_aside = dir.split('/').any(|name| matches!(name, "docs" | "examples"));
        !is_aside && !dirs.iter().any(|outer| outer != dir && Path::new(dir).starts_with(outer))
    };
    dirs.iter().copied().filter(is_outermost).collect()
}

/// Detects the commands that `given` leaves out.
fn complete(folder: &Folder<'_>, given: &Commands) -> Result<Project> {
    let detected = detect::project(folder)?;
    let setup = match (&given.setup, &given.test) {
        (Some(_), _) => Setup::Always,
        (None, Some(_)) => Setup::OnDemand,
        (None, None) => detected.setup,
    };
    let (given, found) = (given.clone(), detected.commands);
    let commands = Commands {
        setup: given.setup.or(found.setup),
        build: given.build.or(found.build),
        test: given.test.or(found.test),
        typecheck: given.typecheck.or(found.typecheck),
        lint: given.lint.or(found.lint),
    };
    Ok(Project {
        dir: folder.dir.to_owned(),
        commands,
        setup,
        import_dirs: python::import_dirs(folder),
    })
}

impl Project {
    /// A path of the project's, relative to the tree.
    pub fn path(&self, name: &str) -> String {
        within(&self.dir, name)
    }

    pub fn holds(&self, path: &str) -> bool {
        Path::new(path).starts_with(&self.dir)
    }

    /// `command` as it would be typed at the repository's root.
    pub fn at_root(&self, command: &str) -> String {
        if self.dir.is_empty() {
            command.to_owned()
        } else {
            format!("(cd {} && {command})", quote(&self.dir))
        }
    }

    /// The files that start or configure the tests, whatever they are called: those that the test
    /// command, a test script of `package.json` or the Makefile's test rules run or load.
    pub fn harness_files(&self, repo: &Repo, tree: TreeId) -> Result<BTreeSet<String>> {
        const LOADERS: &str = "sh bash . source node python python3 perl ruby env exec \
                               --require -r --import -c --config && || ; |";
        let folder = Folder::new(repo, tree, &self.dir, &[]);
        let mut commands = node::test_scripts(&folder)?;
        commands.extend(detect::make_test_recipe(&folder)?);
        commands.extend(self.commands.test.clone());
        let mut files = BTreeSet::new();
        for words in commands.iter().filter_map(|command| shlex::split(command)) {
            let is_loader = |word: &str| LOADERS.split_whitespace().any(|loader| loader == word);
            let loaded = words.windows(2).filter(|pair| is_loader(&pair[0])).map(|pair| &pair[1]);
            files.extend(words.first().into_iter().chain(loaded).map(|file| self.path(file)));
        }
        Ok(files)
    }
}

/// The projects that a change to `paths` may break. A file outside every project may be used by
/// any of them.
pub fn affected<'a>(projects: &'a [Project], paths: &[&str]) -> Vec<&'a Project> {
    let paths: Vec<_> = paths.iter().filter(|path| Role::of(path) != Role::Prose).collect();
    let is_shared = |path: &&&str| {
        !projects.iter().any(|project| project.commands.test.is_some() && project.holds(path))
    };
    let affects_all = paths.is_empty() || paths.iter().any(is_shared);
    let is_affected =
        |project: &&Project| affects_all || paths.iter().any(|path| project.holds(path));
    projects.iter().filter(is_affected).collect()
}

/// The absolute paths in a shell command, also as `NAME=path` and in lists.
pub fn named_paths(command: &str) -> Vec<PathBuf> {
    let words = shlex::split(command).unwrap_or_default();
    let parts = words.iter().flat_map(|word| word.split(['=', ':', ';', ' ']));
    let is_named =
        |path: &PathBuf| path.is_absolute() && path.parent().is_some() && !path.starts_with("/dev");
    parts.map(PathBuf::from).filter(is_named).collect()
}

fn within(dir: &str, name: &str) -> String {
    let name = name.trim_start_matches("./");
    if dir.is_empty() { name.to_owned() } else { format!("{dir}/{name}") }
}

/// One word for the shell.
pub fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}
