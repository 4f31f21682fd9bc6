//! Working out a project's commands from its manifests and lock files.

use anyhow::Result;

use super::{Project, node, python, within};
use crate::config::Commands;
use crate::proof::syntax::Language;
use crate::workspace::{Repo, TreeId};

pub const MANIFESTS: [&str; 6] =
    ["Cargo.toml", "go.mod", "package.json", "pyproject.toml", "setup.py", "requirements.txt"];

/// One directory of a tree.
pub struct Folder<'a> {
    repo: &'a Repo,
    tree: TreeId,
    pub dir: &'a str,
    /// Every file below it, relative to it.
    pub files: Vec<&'a str>,
}

impl<'a> Folder<'a> {
    pub fn new(repo: &'a Repo, tree: TreeId, dir: &'a str, paths: &'a [String]) -> Self {
        let prefix = within(dir, "");
        let files = paths.iter().filter_map(|path| path.strip_prefix(&prefix)).collect();
        Self { repo, tree, dir, files }
    }

    pub fn has(&self, name: &str) -> bool {
        self.files.contains(&name)
    }

    pub fn has_manifest(&self) -> bool {
        MANIFESTS.iter().any(|name| self.has(name))
    }

    /// Empty if there is no such file.
    pub fn read(&self, name: &str) -> Result<String> {
        Ok(self.repo.read_text(self.tree, &within(self.dir, name))?.unwrap_or_default())
    }

    fn count(&self, languages: &[Language]) -> usize {
        let is_written_in =
            |file: &&&str| Language::of(file).is_some_and(|its| languages.contains(&its));
        self.files.iter().filter(is_written_in).count()
    }
}

/// Of several ecosystems in one directory, the one with the most files is tested.
pub fn project(folder: &Folder<'_>) -> Result<Project> {
    use Language::{Go, JavaScript, Python, Rust, Tsx, TypeScript};
    let plain = |manifest: &str, setup: &str, test: &str| {
        let commands =
            Commands { setup: Some(setup.into()), test: Some(test.into()), ..Commands::default() };
        folder.has(manifest).then(|| Project { commands, ..Project::default() })
    };
    let candidates = [
        (folder.count(&[Python]), python::project(folder)?),
        (folder.count(&[JavaScript, TypeScript, Tsx]), node::project(folder)?),
        (folder.count(&[Go]), plain("go.mod", "go mod download", "go test ./...")),
        (folder.count(&[Rust]), plain("Cargo.toml", "cargo fetch", "cargo test --workspace")),
    ];
    let found = candidates.into_iter().filter_map(|(files, project)| Some((files, project?)));
    let best = found.max_by_key(|(files, project)| (project.commands.test.is_some(), *files));
    let mut project = best.map_or_default(|(_, project)| project);
    let is_a_guess = project.commands.test.is_none() || !folder.has_manifest();
    if is_a_guess && let Some(target) = make_test_target(&folder.read("Makefile")?) {
        project.commands.test = Some(format!("make {target}"));
    }
    Ok(project)
}

fn make_test_target(makefile: &str) -> Option<&'static str> {
    let has_rule =
        |target: &&str| makefile.lines().any(|line| line.starts_with(&format!("{target}:")));
    ["test", "check"].into_iter().find(has_rule)
}

/// The commands of the Makefile's rule for testing.
pub fn make_test_recipe(folder: &Folder<'_>) -> Result<Vec<String>> {
    let makefile = folder.read("Makefile")?;
    let Some(target) = make_test_target(&makefile) else { return Ok(Vec::new()) };
    let rule = makefile.lines().skip_while(|line| !line.starts_with(&format!("{target}:"))).skip(1);
    let recipe = rule.map_while(|line| line.strip_prefix('\t'));
    Ok(recipe.map(|line| line.trim_start_matches(['@', '-']).to_owned()).collect())
}
