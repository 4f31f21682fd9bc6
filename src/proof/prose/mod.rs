//! What can be checked of a document: where its links lead, what it quotes, and the code in it.

pub mod citations;
pub mod examples;
pub mod links;

use std::path::Path;

use anyhow::Result;

use super::diff::line_number;
use crate::workspace::{ChangeKind, Repo, TreeId};

/// A Markdown file that a change writes.
pub struct Document {
    pub path: String,
    /// Empty if the file is new.
    pub before: String,
    pub after: String,
}

pub fn changed_documents(repo: &Repo, base: TreeId, head: TreeId) -> Result<Vec<Document>> {
    let mut changes = repo.changes(base, head)?;
    changes.retain(|change| change.kind != ChangeKind::Deleted && is_markdown(&change.path));
    let text = |tree, path: &str| {
        Ok::<_, anyhow::Error>(
            repo.read_text(tree, path)?
                .unwrap_or_default()
                .trim_start_matches('\u{feff}')
                .replace("\r\n", "\n"),
        )
    };
    let read =
        |path: String| Ok(Document { before: text(base, &path)?, after: text(head, &path)?, path });
    changes.into_iter().map(|change| read(change.path)).collect()
}

fn is_markdown(path: &str) -> bool {
    let endings = ["md", "mdx", "markdown"];
    Path::new(path)
        .extension()
        .is_some_and(|kind| endings.iter().any(|it| kind.eq_ignore_ascii_case(it)))
}

fn line_at(text: &str, offset: usize) -> u32 {
    line_number(text[..offset].matches('\n').count())
}
