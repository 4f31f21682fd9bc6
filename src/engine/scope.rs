//! The scope gate: which files the bot's patch may touch.

use std::fmt;

use anyhow::Result;
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::secrets;
use super::session::Session;
use super::subject::Subject;
use crate::fault::bad_input;
use crate::kickoff::{Pattern, Scope};
use crate::proof::is_test_side;
use crate::store::Overlay;
use crate::text::{count, one_line};
use crate::verdict::{Finding, GateKind, GateResult, Level, Outcome};
use crate::workspace::{ChangeKind, CommitId, FileChange, Repo};

/// More than this is a build's output, not a patch.
const MAX_FILES: usize = 3_000;
const MAX_FINDINGS: usize = 50;

pub struct Rules {
    /// Empty if everything is allowed.
    allowed: Paths,
    denied: Paths,
    protected: Paths,
    is_exclusive: bool,
}

/// A name without a slash matches in any directory, and a directory covers all that is in it.
struct Paths {
    written: Vec<String>,
    globs: GlobSet,
}

enum Standing {
    Allowed,
    /// A test that is run but not committed.
    EvidenceOnly,
    Refused(&'static str),
}

impl Rules {
    pub fn of(session: &Session<'_>, base: CommitId) -> Result<Self> {
        let repo = &session.site.repo;
        let (scope, protected) = (&session.kickoff.scope, session.site.settings.protected());
        let is_unsure =
            scope.allowed.iter().chain(&scope.denied).any(|pattern| !pattern.is_surely_a_path);
        let files = if is_unsure { repo.paths(repo.tree_of(base)?)? } else { Vec::new() };
        Self::new(scope, &protected, &files)
    }

    fn new(scope: &Scope, protected: &[String], files: &[String]) -> Result<Self> {
        const KICKOFF: &str = "the kickoff's Scope";
        let counts = |pattern: &&Pattern| {
            let names_a_file = |paths: Paths| files.iter().any(|file| paths.cover(file));
            pattern.is_surely_a_path
                || Paths::new(KICKOFF, vec![pattern.text.clone()]).is_ok_and(names_a_file)
        };
        let paths = |patterns: &[Pattern]| {
            Paths::new(
                KICKOFF,
                patterns.iter().filter(counts).map(|pattern| pattern.text.clone()).collect(),
            )
        };
        Ok(Self {
            allowed: paths(&scope.allowed)?,
            denied: paths(&scope.denied)?,
            protected: Paths::new("`protected`", protected.to_vec())?,
            is_exclusive: scope.is_exclusive,
        })
    }

    pub fn evidence_only(&self, changes: &[FileChange]) -> Vec<String> {
        let tests =
            changes.iter().filter(|change| matches!(self.standing(change), Standing::EvidenceOnly));
        tests.map(|change| change.path.clone()).collect()
    }

    /// `clashes` are the paths that nodes have taken from each other.
    pub fn check(&self, repo: &Repo, subject: &Subject, clashes: &[Finding]) -> Result<GateResult> {
        let base = repo.tree_of(subject.scoped_from)?;
        let gate =
            |outcome, summary: String| GateResult::new("scope", GateKind::Scope, outcome, summary);
        let changes = repo.changes(base, subject.tree)?;
        if changes.len() > MAX_FILES {
            return Ok(gate(
                Outcome::Failed,
                format!("The patch changes {} files, and the limit is {MAX_FILES}.", changes.len()),
            ));
        }
        let refused = changes.iter().filter_map(|change| match self.standing(change) {
            Standing::Refused(why) => {
                Some(Finding::new(Level::Failure, why).at(&change.path, None))
            }
            Standing::Allowed | Standing::EvidenceOnly => None,
        });
        let added = repo.added_lines(base, subject.tree)?;
        let leaks = added.iter().filter_map(|line| {
            let message = format!("adds what looks like {}", secrets::kind_in(&line.text)?);
            Some(Finding::new(Level::Failure, message).at(&line.path, Some(line.number)))
        });
        let leaks_in_names =
            changes.iter().filter(|it| crate::secrets::is_in(&it.path)).map(|it| {
                Finding::new(Level::Failure, format!("is named after {}", secrets::OURS))
                    .at(&it.path, None)
            });
        let dependencies = added.iter().filter_map(|line| {
            let message = format!(
                "uses {}, which the scope keeps out of the commit",
                left_out_file_in(&line.text, subject.overlay.as_ref()?)?
            );
            Some(Finding::new(Level::Failure, message).at(&line.path, Some(line.number)))
        });
        let findings: Vec<_> = clashes
            .iter()
            .cloned()
            .chain(refused)
            .chain(leaks)
            .chain(leaks_in_names)
            .chain(dependencies)
            .take(MAX_FINDINGS)
            .collect();
        Ok(match (findings.first(), &subject.overlay) {
            (Some(first), _) => gate(
                Outcome::Failed,
                format!("The patch is refused at {}.", one_line(&first.to_string(), 300)),
            )
            .with_findings(findings)
            .with_next_step(format!(
                "Keep secrets out of the patch and stay within the scope, or widen it. {self}"
            )),
            (None, None) => gate(
                Outcome::Passed,
                format!("{} changed, within the scope.", count(changes.len(), "file")),
            ),
            (None, Some(overlay)) => {
                let tests = one_line(&overlay.paths.join(", "), 300);
                gate(
                    Outcome::Passed,
                    format!(
                        "{} changed, within the scope; run as evidence but not committed: {tests}.",
                        count(changes.len(), "file")
                    ),
                )
            }
        })
    }

    fn standing(&self, FileChange { path, kind }: &FileChange) -> Standing {
        let is_test = *kind != ChangeKind::Deleted && is_test_side(path);
        let is_denied = self.denied.cover(path) && !self.allowed.written.contains(path);
        let is_named = self.allowed.written.is_empty() || self.allowed.cover(path);
        if self.protected.cover(path) {
            Standing::Refused("it is protected")
        } else if !is_denied && (is_named || is_test && !self.is_exclusive) {
            Standing::Allowed
        } else if is_test && *kind == ChangeKind::Added {
            Standing::EvidenceOnly
        } else if is_test {
            Standing::Refused("it is outside the kickoff's scope; put new tests in a new file")
        } else {
            Standing::Refused("it is outside the kickoff's scope")
        }
    }
}

/// A test that is left out of the commit cannot be something that the committed code needs.
fn left_out_file_in<'a>(line: &str, overlay: &'a Overlay) -> Option<&'a String> {
    let words: Vec<_> = line.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).collect();
    let names = |path: &&String| {
        let mut parts = path.rsplit_once('.').map_or(path.as_str(), |(stem, _)| stem).rsplit('/');
        let stem = parts.next().unwrap_or_default();
        // A name as plain as `data` counts only beside that of its directory.
        words.contains(&stem) && parts.next().is_none_or(|dir| words.contains(&dir))
    };
    overlay.paths.iter().find(names)
}

/// The rules in words, for agents and people alike.
impl fmt::Display for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.allowed.written.join(", "), self.is_exclusive) {
            (allowed, _) if allowed.is_empty() => f.write_str("The patch may change any file")?,
            (allowed, false) => {
                write!(f, "The patch may add tests, and otherwise change only {allowed}")?;
            }
            (allowed, true) => write!(
                f,
                "The patch may add test files, which are run but not committed, and otherwise change only {allowed}"
            )?,
        }
        match [&self.denied.written[..], &self.protected.written[..]].concat().join(", ") {
            forbidden if forbidden.is_empty() => f.write_str("."),
            forbidden => write!(f, "; never {forbidden}."),
        }
    }
}

impl Paths {
    fn new(source: &str, written: Vec<String>) -> Result<Self> {
        let mut globs = GlobSetBuilder::new();
        for pattern in &written {
            let path = pattern.trim_start_matches("./").trim_matches('/');
            let anywhere = if pattern.trim_end_matches('/').contains('/') { "" } else { "**/" };
            // `pages/[id].tsx` is more often a file's name than a class of characters.
            for form in [path, &globset::escape(path)] {
                for glob in [format!("{anywhere}{form}"), format!("{anywhere}{form}/**")] {
                    let glob = GlobBuilder::new(&glob).literal_separator(true).build();
                    globs.add(glob.map_err(|error| {
                        bad_input!(
                            "{source} has `{pattern}`, which is not a glob: {}",
                            error.kind()
                        )
                    })?);
                }
            }
        }
        Ok(Self { written, globs: globs.build()? })
    }

    fn cover(&self, path: &str) -> bool {
        self.globs.is_match(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::RepoSettings;
    use crate::kickoff::Kickoff;

    fn standing(scope: &str, path: &str) -> &'static str {
        let scope = Kickoff::parse("k", &format!("## Scope\n\n{scope}")).unwrap().scope;
        let rules =
            Rules::new(&scope, &RepoSettings::default().protected(), &["src/lexer/mod.py".into()])
                .unwrap();
        match rules.standing(&FileChange { path: path.into(), kind: ChangeKind::Added }) {
            Standing::Allowed => "allowed",
            Standing::EvidenceOnly => "evidence",
            Standing::Refused(_) => "refused",
        }
    }

    #[test]
    fn the_scope_binds_source_and_leaves_room_for_tests() {
        for (scope, path, expected) in [
            ("The I/O layer.", "src/a.py", "allowed"),
            ("The I/O layer.", ".github/workflows/ci.yml", "refused"),
            ("`.github/`", ".github/mini-ork.yml", "refused"),
            ("`lexer`", "src/lexer/new.py", "allowed"),
            ("`lexer`", "src/parser.py", "refused"),
            ("`src/*.py`", "src/deep/a.py", "refused"),
            ("`pages/[id].tsx`", "pages/[id].tsx", "allowed"),
            ("`src/` except `src/gen/`", "src/gen/a.py", "refused"),
            ("`a.py`", "tests/test_a.py", "allowed"),
            ("`a.py` and nothing else", "tests/test_a.py", "evidence"),
        ] {
            assert_eq!(standing(scope, path), expected, "{path} under {scope}");
        }
    }
}
