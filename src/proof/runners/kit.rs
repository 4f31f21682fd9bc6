//! The reporters and shims that go into the sandbox, and the variables that put them to work.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};

use super::{Runner, Selection, TestId, TestSet};
use crate::workspace::remove_all;

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/proof/runners/kit");
const SHIM: &str = include_str!("kit/shim.sh");
const SHIMMED: [&str; 5] = ["cargo", "node", "pytest", "python", "python3"];
/// More names than this would not fit in a command line.
const MAX_NAMED_TESTS: usize = 500;

/// A directory with `tools`, to be shown read-only, and `reports`, which a run writes.
pub struct Kit {
    on_host: PathBuf,
    shown_at: PathBuf,
}

impl Kit {
    pub const TOOLS: &str = "tools";
    pub const REPORTS: &str = "reports";

    /// A program that `is_installed` denies gets no shim, since scripts choose by what they find.
    pub fn install(
        on_host: PathBuf,
        shown_at: PathBuf,
        is_installed: impl Fn(&str) -> bool,
    ) -> Result<Self> {
        let tools = on_host.join(Self::TOOLS);
        let install = || {
            fs::create_dir_all(tools.join("bin"))?;
            fs::create_dir_all(on_host.join(Self::REPORTS))?;
            FILES.extract(&tools)?;
            for name in SHIMMED.iter().filter(|name| is_installed(name)) {
                let shim = tools.join("bin").join(name);
                fs::write(&shim, SHIM)?;
                fs::set_permissions(shim, Permissions::from_mode(0o755))?;
            }
            std::io::Result::Ok(())
        };
        install().with_context(|| format!("writing {}", tools.display()))?;
        Ok(Self { on_host, shown_at })
    }

    pub fn reports(&self) -> PathBuf {
        self.on_host.join(Self::REPORTS)
    }

    pub fn events(&self) -> PathBuf {
        self.reports().join("events")
    }

    /// Empties the reports, and returns the shell commands that prepare for a run of `selection`
    /// in the tree shown at `root`.
    pub fn prepare(&self, root: &Path, selection: &Selection) -> Result<String> {
        let selected = match selection {
            Selection::Only(tests) => Some(tests),
            Selection::All => None,
        };
        let prepare = || {
            remove_all(&self.reports())?;
            fs::create_dir(self.reports())?;
            fs::write(self.events(), "")?;
            fs::write(
                self.reports().join("selection"),
                serde_json::to_vec(&selected.map(by_group))?,
            )
        };
        prepare().with_context(|| format!("writing {}", self.reports().display()))?;

        let of = |runners: &[Runner]| -> Vec<&TestId> {
            selected.into_iter().flatten().filter(|test| runners.contains(&test.runner)).collect()
        };
        let rust = of(&[Runner::Cargo, Runner::Rustdoc]);
        let (tools, reports) = (self.tools(), self.shown_at.join(Self::REPORTS));
        let reports = reports.display();
        let set = [
            ("MINI_ORK_ROOT", root.display().to_string()),
            ("MINI_ORK_EVENTS", format!("{reports}/events")),
            ("MINI_ORK_SELECTION", format!("{reports}/selection")),
            ("MINI_ORK_TEST_RESULTS_DIR", reports.to_string()),
            ("MINI_ORK_CARGO_TARGETS", cargo_targets(&rust)),
            ("MINI_ORK_CARGO_TESTS", filters(&rust).unwrap_or_default().join(" ")),
            ("NEXTEST_STATUS_LEVEL", "skip".to_owned()),
            ("NEXTEST_RETRIES", "0".to_owned()),
            // A mutant must not bless its own output.
            ("INSTA_UPDATE", "no".to_owned()),
        ];
        let prepended = [
            ("PATH", format!("{tools}/bin"), ':'),
            ("PYTHONPATH", tools.clone(), ':'),
            ("NODE_OPTIONS", format!("--require \"{tools}/preload.cjs\""), ' '),
            ("GOFLAGS", go_flags(&of(&[Runner::Go])), ' '),
        ];
        let mut script = Vec::new();
        for (name, value) in set {
            script.push(format!("export {name}={}", shlex::try_quote(&value)?));
        }
        for (name, value, gap) in prepended {
            let value = shlex::try_quote(&value)?;
            script.push(format!("export {name}={value}\"${{{name}:+{gap}${name}}}\""));
        }
        Ok(script.join("\n"))
    }

    /// Keeps the reporters on the import path of a `command` that sets its own.
    pub fn instrument(&self, command: &str) -> Result<String> {
        let tools = self.tools();
        Ok(command.replace("PYTHONPATH=", &format!("PYTHONPATH={}:", shlex::try_quote(&tools)?)))
    }

    fn tools(&self) -> String {
        self.shown_at.join(Self::TOOLS).display().to_string()
    }
}

fn by_group(tests: &TestSet) -> BTreeMap<&str, Vec<&str>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for test in tests {
        groups.entry(test.group.as_str()).or_default().push(test.name.as_str());
    }
    groups
}

/// The tests' own names, if these are enough to pick them out and safe in a list of words.
fn filters<'a>(tests: &[&'a TestId]) -> Option<Vec<&'a str>> {
    let is_word =
        |title: &&str| !title.is_empty() && title.chars().all(|c| c.is_alphanumeric() || c == '_');
    let titles: BTreeSet<_> = tests.iter().map(|test| test.title()).collect();
    let fits = (1..=MAX_NAMED_TESTS).contains(&titles.len()) && titles.iter().all(is_word);
    fits.then(|| titles.into_iter().collect())
}

fn go_flags(tests: &[&TestId]) -> String {
    let run = filters(tests).map(|names| format!(" -run=^({})$", names.join("|")));
    format!("-v -count=1{}", run.unwrap_or_default())
}

/// Cargo's options for building only the programs that hold `tests`. Empty stands for all.
fn cargo_targets(tests: &[&TestId]) -> String {
    let options: Option<BTreeSet<_>> = tests.iter().map(|test| cargo_target(test)).collect();
    match options {
        Some(options) if options.len() == 1 || !options.contains("--doc") => {
            Vec::from_iter(options).join(" ")
        }
        _ => String::new(),
    }
}

fn cargo_target(test: &TestId) -> Option<String> {
    // nextest writes `package::target`, and `cargo test` the target's file.
    let target = test.group.split_once("::").map(|(_, target)| target);
    let file = test.group.strip_prefix("tests/");
    match target.or(file.and_then(|file| file.split(['/', '.']).next())) {
        _ if test.runner == Runner::Rustdoc => Some("--doc".to_owned()),
        _ if target.unwrap_or(&test.group).starts_with("bin/") => Some("--bins".to_owned()),
        Some(name) if !name.contains(['/', ' ']) => Some(format!("--test {name}")),
        None if !test.group.contains(['/', '.']) => Some("--lib".to_owned()),
        _ => None,
    }
}
