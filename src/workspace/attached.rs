//! What a tree only points at: its submodules' files, and the content of its Git LFS files.
//!
//! The host fetches both into a directory of the mirror's. A worktree shows whatever is there in
//! place of the pointer, and a snapshot keeps the pointer.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::{Odb, Oid};

use super::trees::{self, FILE, Listing, SUBMODULE};
use super::{CommitId, Repo, TreeId};
use crate::text::patterns;

const MAX_POINTER_BYTES: usize = 1024;
/// Submodules within submodules, which could otherwise go round in a circle.
pub const MAX_NESTING: usize = 3;

patterns! {
    POINTER = r"\Aversion https://git-lfs\.github\.com/spec/v1\noid sha256:([0-9a-f]{64})\nsize (\d{1,19})\n\z";
    MODULE_KEY = r#"(?m)^\s*(path|url)\s*=\s*"?(.*?)"?\s*$"#;
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct LfsPointer {
    /// The SHA-256 of the content.
    pub oid: String,
    pub size: u64,
}

pub struct Submodule {
    pub path: String,
    pub url: String,
    pub commit: CommitId,
}

pub struct Attached {
    dir: PathBuf,
    /// Holds the commits of all submodules. Absent until one has been fetched.
    modules: Option<Repo>,
}

impl LfsPointer {
    pub(super) fn parse(blob: &[u8]) -> Option<Self> {
        let text = str::from_utf8(blob.get(..MAX_POINTER_BYTES).unwrap_or(blob)).ok()?;
        let parts = POINTER.captures(text.starts_with("version ").then_some(text)?)?;
        Some(Self { oid: parts[1].to_owned(), size: parts[2].parse().ok()? })
    }
}

impl Repo {
    pub fn attached(&self) -> Attached {
        let dir = self.history().with_file_name("mini-ork-attached");
        Attached { modules: Repo::open(&dir.join("modules.git")).ok(), dir }
    }

    /// Those of `tree`, at the addresses that the `.gitmodules` of `trusted` gives.
    pub fn submodules(&self, tree: TreeId, trusted: TreeId) -> Result<Vec<Submodule>> {
        let Some(text) = self.read_text(trusted, ".gitmodules")? else { return Ok(Vec::new()) };
        let mut submodules = Vec::new();
        for section in text.split("[submodule") {
            let value = |key| {
                Some(MODULE_KEY.captures_iter(section).find(|it| &it[1] == key)?[2].to_owned())
            };
            let Some((path, url)) = value("path").zip(value("url")) else { continue };
            let entry = self.with(|git| trees::leaf_at(git, tree, Path::new(&path)))?;
            let entry = entry.filter(|entry| entry.mode == SUBMODULE);
            submodules.extend(entry.map(|it| Submodule { commit: CommitId(it.id), path, url }));
        }
        Ok(submodules)
    }

    /// Empty unless one of the tree's `.gitattributes` speaks of LFS.
    pub fn lfs_pointers(&self, tree: TreeId) -> Result<Vec<LfsPointer>> {
        self.with(|git| {
            let (listing, odb) = (trees::list(git, tree)?, git.odb()?);
            let mut uses_lfs = false;
            for (_, entry) in listing
                .iter()
                .filter(|(path, entry)| path.ends_with(".gitattributes") && entry.mode == FILE)
            {
                uses_lfs |= String::from_utf8_lossy(git.find_blob(entry.id)?.content())
                    .contains("filter=lfs");
            }
            let mut pointers = Vec::new();
            for (_, entry) in
                listing.iter().filter(|(_, entry)| uses_lfs && entry.mode != SUBMODULE)
            {
                if odb.read_header(entry.id)?.0 < MAX_POINTER_BYTES {
                    pointers.extend(LfsPointer::parse(git.find_blob(entry.id)?.content()));
                }
            }
            pointers.sort();
            pointers.dedup();
            Ok(pointers)
        })
    }
}

impl Attached {
    /// The repository to fetch submodules' commits into.
    pub fn modules(&self) -> Result<Repo> {
        Repo::mirror(&self.dir.join("modules.git"))
    }

    /// Where the content of `pointer` is, or is to be put.
    pub fn lfs_file(&self, pointer: &LfsPointer) -> PathBuf {
        self.dir.join("lfs").join(&pointer.oid)
    }

    /// Puts the files of each fetched submodule in its place. Returns those places.
    pub(super) fn expand(&self, listing: &mut Listing) -> Result<Vec<PathBuf>> {
        let (Some(modules), mut places) = (&self.modules, Vec::new()) else {
            return Ok(Vec::new());
        };
        for _ in 0..MAX_NESTING {
            let links = listing.iter().filter(|(_, entry)| entry.mode == SUBMODULE);
            for (place, commit) in
                links.map(|(path, entry)| (path.clone(), CommitId(entry.id))).collect::<Vec<_>>()
            {
                if modules.has(commit)? {
                    let tree = modules.tree_of(commit)?;
                    let files = modules.with(|git| trees::list(git, tree))?;
                    listing.retain(|(path, _)| *path != place);
                    listing
                        .extend(files.into_iter().map(|(path, entry)| (place.join(path), entry)));
                    places.push(place);
                }
            }
        }
        Ok(places)
    }

    /// What the file whose blob is `id` holds in a worktree.
    pub(super) fn content(&self, objects: &Odb<'_>, id: Oid) -> Result<Vec<u8>> {
        let read = |objects: &Odb<'_>| Ok(objects.read(id)?.data().to_vec());
        let blob = match (read(objects), &self.modules) {
            (Err(_), Some(modules)) => modules.with(|git| read(&git.odb()?))?,
            (blob, _) => blob?,
        };
        match LfsPointer::parse(&blob).map(|pointer| self.lfs_file(&pointer)) {
            Some(file) if file.exists() => Ok(fs::read(file)?),
            _ => Ok(blob),
        }
    }
}
