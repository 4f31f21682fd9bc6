//! The commands of an npm, pnpm or Yarn project.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::{Folder, Project, Setup};
use crate::config::Commands;
use crate::proof::layout::Role;
use crate::proof::syntax::{Language, mentions};

const BUILD_DIRS: [&str; 4] = ["dist", "build", "out", "lib"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Package {
    scripts: BTreeMap<String, String>,
    #[serde(rename = "packageManager")]
    manager: String,
    main: Value,
    exports: Value,
    workspaces: Value,
    dependencies: BTreeMap<String, Value>,
    dev_dependencies: BTreeMap<String, Value>,
}

impl Package {
    /// A manifest that does not parse is left for the package manager to refuse.
    fn read(folder: &Folder<'_>) -> Result<Self> {
        Ok(serde_json::from_str(&folder.read("package.json")?).unwrap_or_default())
    }
}

pub fn project(folder: &Folder<'_>) -> Result<Option<Project>> {
    let is_test = |file: &&str| {
        Language::of(file) == Some(Language::JavaScript) && Role::of(file) == Role::Test
    };
    let bare_runner = folder.files.iter().any(is_test).then(|| "node --test".to_owned());
    if !folder.has("package.json") {
        let commands = Commands { test: bare_runner, ..Commands::default() };
        return Ok(Some(Project { commands, ..Project::default() }));
    }
    let package = Package::read(folder)?;
    let (manager, install) = manager(folder, &package);
    let script = |name: &str| {
        let script =
            package.scripts.get(name).filter(|script| !script.contains("no test specified"));
        script.map(|_| format!("{manager} run {name}"))
    };
    let is_workspace = !package.workspaces.is_null() || folder.has("pnpm-workspace.yaml");
    let each_member = is_workspace.then(|| match manager {
        "pnpm" => "pnpm --recursive --no-bail run test".to_owned(),
        _ => "npm run test --workspaces --if-present".to_owned(),
    });
    let has_dependencies =
        is_workspace || !package.dependencies.is_empty() || !package.dev_dependencies.is_empty();
    let commands = Commands {
        setup: has_dependencies.then(|| install.to_owned()),
        build: script("build").filter(|_| is_workspace || needs_build(folder, &package)),
        test: script("test").or(each_member).or(bare_runner),
        typecheck: script("typecheck").or(script("type-check")),
        lint: script("lint"),
    };
    Ok(Some(Project { commands, setup: Setup::UnlessLent, ..Project::default() }))
}

pub fn test_scripts(folder: &Folder<'_>) -> Result<Vec<String>> {
    let scripts = Package::read(folder)?.scripts.into_iter();
    Ok(scripts.filter(|(name, _)| name.starts_with("test")).map(|(_, script)| script).collect())
}

fn manager(folder: &Folder<'_>, package: &Package) -> (&'static str, &'static str) {
    if folder.has("pnpm-lock.yaml") {
        ("pnpm", "pnpm install --frozen-lockfile")
    } else if package.manager.starts_with("pnpm") {
        ("pnpm", "pnpm install")
    } else if folder.has(".yarnrc.yml") {
        ("yarn", "yarn install --immutable")
    } else if folder.has("yarn.lock") {
        ("yarn", "yarn install --frozen-lockfile")
    } else if folder.has("package-lock.json") || folder.has("npm-shrinkwrap.json") {
        ("npm", "npm ci --no-audit --no-fund")
    } else {
        ("npm", "npm install --no-audit --no-fund --no-package-lock")
    }
}

/// Whether the tests may load output that is not in git, and do not build it themselves.
fn needs_build(folder: &Folder<'_>, package: &Package) -> bool {
    let script = |name: &str| package.scripts.get(name).map_or("", String::as_str);
    let (test, pretest) = (script("test"), script("pretest"));
    let builds_itself = [test, pretest].iter().any(|script| {
        script.contains("run build") || script.starts_with("tsc &&") || *script == "tsc"
    });
    let entries = format!("{} {} {test}", package.main, package.exports);
    let is_output =
        |dir: &&str| !folder.files.iter().any(|file| file.starts_with(&format!("{dir}/")));
    !builds_itself && BUILD_DIRS.iter().any(|dir| is_output(dir) && mentions(&entries, dir))
}
