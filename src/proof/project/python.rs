//! The commands of a pip, uv or Poetry project. All three install into `.venv`.

use anyhow::Result;
use toml::{Table, Value};

use super::{Folder, Project, Setup, quote, within};
use crate::config::Commands;
use crate::proof::layout::Role;
use crate::proof::syntax::Language;

/// What extras, dependency groups and requirement files for testing are usually called.
const TEST_NAMES: [&str; 4] = ["test", "tests", "testing", "dev"];
const MAX_SAMPLED_TESTS: usize = 20;

pub fn project(folder: &Folder<'_>) -> Result<Option<Project>> {
    let tests: Vec<_> = python_files(folder).filter(|file| Role::of(file) == Role::Test).collect();
    let manifests = ["pyproject.toml", "setup.py", "requirements.txt"];
    if tests.is_empty() && !manifests.iter().any(|name| folder.has(name)) {
        return Ok(None);
    }
    // One that does not parse is left for the installer to refuse.
    let pyproject: Table = folder.read("pyproject.toml")?.parse().unwrap_or_default();
    let uses_pytest = uses_pytest(folder, &tests)?;
    let (setup, install) = if folder.has("uv.lock") {
        (Setup::UnlessLent, uv_install(&pyproject))
    } else if folder.has("poetry.lock") {
        (Setup::UnlessLent, "poetry install --no-interaction --compile --all-extras".to_owned())
    } else {
        (Setup::OnDemand, pip_install(folder, &pyproject, uses_pytest)?)
    };
    let loose_dir = ["tests", "test"].into_iter().find(|dir| {
        tests.iter().any(|file| file.starts_with(&format!("{dir}/")))
            && !folder.has(&format!("{dir}/__init__.py"))
    });
    let test = match loose_dir {
        _ if uses_pytest => "python3 -m pytest".to_owned(),
        Some(dir) => format!("python3 -m unittest discover -s {dir}"),
        None => "python3 -m unittest".to_owned(),
    };
    let commands = Commands { setup: Some(install), test: Some(test), ..Commands::default() };
    Ok(Some(Project { commands, setup, ..Project::default() }))
}

/// These go first on the import path, so that no installed copy of the project is tested instead.
pub fn import_dirs(folder: &Folder<'_>) -> Vec<String> {
    let has_src =
        python_files(folder).any(|file| file.starts_with("src/")) && !folder.has("src/__init__.py");
    // A package's own directory is no import root: its modules would hide the standard library's.
    let has_root = python_files(folder).next().is_some() && !folder.has("__init__.py");
    let dirs = [(has_src, "src"), (has_root, "")].into_iter().filter(|(has, _)| *has);
    dirs.map(|(_, dir)| within(folder.dir, dir)).collect()
}

fn python_files<'a>(folder: &Folder<'a>) -> impl Iterator<Item = &'a str> {
    folder.files.iter().copied().filter(|file| Language::of(file) == Some(Language::Python))
}

/// pytest runs unittest's tests too, so unittest is chosen only where nothing speaks of pytest.
fn uses_pytest(folder: &Folder<'_>, tests: &[&str]) -> Result<bool> {
    if tests.is_empty()
        || folder
            .files
            .iter()
            .any(|file| file.ends_with("conftest.py") || file.starts_with("pytest."))
    {
        return Ok(true);
    }
    let settings =
        folder.files.iter().filter(|file| Role::of(file) == Role::Manifest || **file == "tox.ini");
    for file in settings.chain(tests).take(2 * MAX_SAMPLED_TESTS) {
        let text = folder.read(file)?;
        let is_plain_class = |line: &str| line.starts_with("class Test") && !line.contains('(');
        if text.contains("pytest")
            || text.lines().any(|line| line.starts_with("def test") || is_plain_class(line))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The entries of the table at `path` that are named for testing.
fn for_testing<'a>(pyproject: &'a Table, path: &[&str]) -> Vec<(&'static str, &'a Value)> {
    let table = path.iter().try_fold(pyproject, |table, key| table.get(*key)?.as_table());
    TEST_NAMES.into_iter().filter_map(|name| Some((name, table?.get(name)?))).collect()
}

fn uv_install(pyproject: &Table) -> String {
    let mut words = vec!["uv sync --frozen --all-packages"];
    for (name, _) in for_testing(pyproject, &["project", "optional-dependencies"]) {
        words.extend(["--extra", name]);
    }
    for (name, _) in for_testing(pyproject, &["dependency-groups"]) {
        words.extend(["--group", name]);
    }
    words.join(" ")
}

fn pip_install(folder: &Folder<'_>, pyproject: &Table, uses_pytest: bool) -> Result<String> {
    let mut wanted = Vec::new();
    if folder.has("setup.py")
        || pyproject.contains_key("project")
        || pyproject.contains_key("build-system")
    {
        let declared = for_testing(pyproject, &["project", "optional-dependencies"]);
        let legacy = folder.read("setup.py")? + &folder.read("setup.cfg")?;
        // pip only warns of an extra that does not exist.
        let extra = declared.first().map(|(name, _)| *name);
        let extra = extra.or(legacy.contains("extras_require").then_some("test,tests,testing"));
        wanted.push(extra.map_or("-e .".to_owned(), |extra| format!("-e '.[{extra}]'")));
    }
    let groups = for_testing(pyproject, &["dependency-groups"]);
    let group = groups.first().and_then(|(_, group)| group.as_array()).into_iter().flatten();
    wanted.extend(group.filter_map(Value::as_str).map(quote));
    let mut lists = TEST_NAMES.iter().flat_map(|name| {
        [
            "requirements-{}.txt",
            "requirements_{}.txt",
            "{}-requirements.txt",
            "requirements/{}.txt",
            "{}/requirements.txt",
        ]
        .map(|form| form.replace("{}", name))
    });
    let lists =
        ["requirements.txt".to_owned()].into_iter().chain(lists.find(|file| folder.has(file)));
    wanted.extend(lists.filter(|file| folder.has(file)).map(|file| format!("-r {file}")));
    wanted.extend(uses_pytest.then(|| "pytest".to_owned()));
    let install = format!(" && .venv/bin/python -m pip install --quiet {}", wanted.join(" "));
    Ok(format!("python3 -m venv .venv{}", if wanted.is_empty() { "" } else { &install }))
}
