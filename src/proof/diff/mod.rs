//! A change taken apart, without running it: its source hunks, its edits to the test side, and
//! the trees that hold one without the other.

mod catalog;
mod file;
mod hunk;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

pub use self::catalog::{Catalog, Located};
pub use self::file::{FileDiff, Version, line_number};
pub use self::hunk::{Hunk, Inert, Kind, comment_mark};
use super::layout::{Layout, Role};
use super::project::Project;
use super::runners::Results;
use crate::verdict::{self, Hold};
use crate::workspace::{ChangeKind, Content, FileChange, Repo, TreeId};

pub struct Diff {
    pub repo: Repo,
    pub layout: Layout,
    pub base: TreeId,
    pub head: TreeId,
    /// The change's test side on the base's source.
    pub old_source: TreeId,
    pub changes: Vec<FileChange>,
    pub source: Vec<FileDiff>,
    pub test_side: Vec<FileDiff>,
    pub hunks: Vec<Hunk>,
}

impl Diff {
    /// The files in which the two trees' suites found tests are tests, whatever their paths say.
    pub fn new<'a>(
        repo: &Repo,
        [base, head]: [TreeId; 2],
        projects: &[Project],
        [baseline, outcome]: [&'a Results; 2],
    ) -> Result<Self> {
        let changes = repo.changes(base, head)?;
        // A change must not be able to move an existing file out of the source.
        let is_added = |path: &str| {
            changes.iter().any(|change| change.path == path && change.kind == ChangeKind::Added)
        };
        let files_of = |results: &'a Results| {
            results.iter().filter_map(|(test, _)| test.file()).collect::<BTreeSet<_>>()
        };
        let new_files = files_of(outcome).into_iter().filter(|path| is_added(path));
        let test_files = new_files.chain(files_of(baseline)).map(str::to_owned).collect();
        let mut harness = BTreeSet::new();
        for project in projects {
            harness.extend(project.harness_files(repo, base)?);
            harness.extend(
                project.harness_files(repo, head)?.into_iter().filter(|path| is_added(path)),
            );
        }
        let layout = Layout::new(repo, [base, head], &changes, harness, test_files)?;
        let (old_source, old_tests) = (layout.blend(base, head)?, layout.blend(head, base)?);
        let source =
            FileDiff::all(repo, old_source, head, |path| layout.role(path) == Role::Source)?;
        let test_side = FileDiff::all(repo, old_tests, head, |_| true)?;
        let hunks = hunk::hunks(&source);
        let repo = repo.clone();
        Ok(Self { repo, layout, base, head, old_source, changes, source, test_side, hunks })
    }

    pub fn file(&self, hunk: &Hunk) -> &FileDiff {
        &self.source[hunk.file]
    }

    /// The hunks that could alter what the code does.
    pub fn live_hunks(&self) -> impl Iterator<Item = &Hunk> {
        self.hunks.iter().filter(|hunk| !matches!(hunk.kind, Kind::Inert(Inert::Comment)))
    }

    /// Every line that the change adds to the test side.
    pub fn added_test_text(&self) -> String {
        self.test_side.iter().map(FileDiff::added).collect()
    }

    /// The head without `hunks`.
    pub fn revert<'a>(&self, hunks: impl IntoIterator<Item = &'a Hunk>) -> Result<TreeId> {
        let mut by_file: BTreeMap<_, Vec<_>> = BTreeMap::new();
        hunks.into_iter().for_each(|hunk| by_file.entry(hunk.file).or_default().push(&hunk.lines));
        let edits = by_file.into_iter().map(|(index, undone)| {
            let file = &self.source[index];
            // A new file is emptied and not removed, since being there is not behaviour.
            let content = match file.kind {
                ChangeKind::Added => file.undo(undone).into(),
                ChangeKind::Modified if !file.replacements.is_empty() && !file.is_garbled => {
                    file.undo(undone).into()
                }
                _ => Content::From(self.old_source),
            };
            (file.path.clone(), content)
        });
        self.repo.edit(self.head, edits)
    }

    pub fn report(&self, hunk: &Hunk, hold: Hold) -> verdict::Hunk {
        let (file, lines) = (self.file(hunk), &hunk.lines.new);
        // Where lines were only removed, the line before the gap stands for them.
        let last = lines.end.saturating_sub(1);
        let (first_line, last_line) = (line_number(lines.start.min(last)), line_number(last));
        verdict::Hunk { file: file.path.clone(), first_line, last_line, hold }
    }
}
