//! A recipe's files, wherever they came from.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use include_dir::{Dir, DirEntry, include_dir};

use crate::fault::bad_input;
use crate::text::digest;

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/recipes");

/// Read the same however an editor saved them. A shell would choke on a carriage return.
const TEXT_ENDINGS: &[&str] = &[".yaml", ".yml", ".md", ".txt", ".sh", ".bash", ".py"];

/// Cheap to clone.
#[derive(Debug, Clone)]
pub struct Bundle {
    /// Names the directory in messages.
    pub place: String,
    files: Arc<BTreeMap<String, Vec<u8>>>,
}

impl Bundle {
    pub const MAX_BYTES: u64 = 32 << 20;

    pub fn new(place: &str, files: impl IntoIterator<Item = (String, Vec<u8>)>) -> Self {
        let plain = |(path, content): (String, Vec<u8>)| {
            let text =
                std::str::from_utf8(&content).map(|text| text.trim_start_matches('\u{feff}'));
            let is_text = |text: &&str| {
                text.starts_with("#!") || TEXT_ENDINGS.iter().any(|ending| path.ends_with(ending))
            };
            let text = text.ok().filter(is_text).map(|text| text.replace("\r\n", "\n"));
            (path, text.map_or(content, String::into_bytes))
        };
        Self { place: place.to_owned(), files: Arc::new(files.into_iter().map(plain).collect()) }
    }

    pub fn built_in_names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.dirs().filter_map(|dir| dir.path().to_str())
    }

    pub fn built_in(name: &str) -> Option<Self> {
        let root = BUILT_IN.dirs().find(|dir| dir.path() == Path::new(name))?;
        let (mut pending, mut files): (Vec<_>, _) = (root.entries().iter().collect(), Vec::new());
        while let Some(entry) = pending.pop() {
            match entry {
                DirEntry::Dir(dir) => pending.extend(dir.entries()),
                DirEntry::File(file) => {
                    let path = file.path().strip_prefix(name).ok()?.to_str()?;
                    files.push((path.to_owned(), file.contents().to_vec()));
                }
            }
        }
        Some(Self::new(name, files))
    }

    pub fn read(dir: &Path) -> Result<Self> {
        let place = dir.components().as_path().display().to_string();
        let unreadable = |error: &dyn std::fmt::Display| bad_input!("cannot read {place}: {error}");
        let (mut files, mut bytes) = (Vec::new(), 0);
        let mut walk = ignore::WalkBuilder::new(dir);
        walk.standard_filters(false).filter_entry(|entry| {
            entry.file_name() != ".git" && entry.file_name() != "__pycache__"
        });
        for entry in walk.build() {
            let entry = entry.map_err(|error| unreadable(&error))?;
            if entry.depth() > 0 && entry.path_is_symlink() {
                return Err(Self::has_link(&entry.path().display().to_string()));
            }
            if !entry.file_type().is_some_and(|kind| kind.is_file()) {
                continue;
            }
            bytes += entry.metadata().map_err(|error| unreadable(&error))?.len();
            if bytes > Self::MAX_BYTES {
                return Err(Self::too_large(&place));
            }
            let path = entry.path().strip_prefix(dir)?.to_string_lossy().into_owned();
            files.push((path, fs::read(entry.path()).map_err(|error| unreadable(&error))?));
        }
        Ok(Self::new(&place, files))
    }

    pub fn has_link(place: &str) -> anyhow::Error {
        bad_input!(
            "{place} is a link, which could lead out of the recipe; put the file itself there"
        )
    }

    pub fn too_large(place: &str) -> anyhow::Error {
        bad_input!("the recipe {place} is larger than the limit of {} MiB", Self::MAX_BYTES >> 20)
    }

    pub fn get(&self, path: &str) -> Option<&[u8]> {
        self.files.get(path).map(Vec::as_slice)
    }

    pub fn has_dir(&self, dir: &str) -> bool {
        let prefix = format!("{dir}/");
        self.files.range(prefix.clone()..).next().is_some_and(|(path, _)| path.starts_with(&prefix))
    }

    /// The recipe that is kept in this one's directory `dir`.
    pub fn within(&self, dir: &str) -> Result<Self> {
        let named = dir;
        let dir = inner_path(named).filter(|dir| !dir.contains('/') && self.has_dir(dir));
        let dir = dir.ok_or_else(|| {
            bad_input!(
                "{} has no directory `{named}` at its top, for a child run to follow",
                self.place
            )
        })?;
        let own = |(path, content): (&str, &[u8])| {
            Some((path.strip_prefix(&dir)?.strip_prefix('/')?.to_owned(), content.to_vec()))
        };
        Ok(Self::new(&format!("{}/{dir}", self.place), self.files().filter_map(own)))
    }

    pub fn files(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.files.iter().map(|(path, content)| (path.as_str(), content.as_slice()))
    }

    /// With other text at some paths. A file with none is removed.
    #[must_use]
    pub fn with(&self, changes: BTreeMap<String, Option<String>>) -> Self {
        let mut files = (*self.files).clone();
        files.retain(|path, _| !changes.contains_key(path));
        let written = changes
            .into_iter()
            .filter_map(|(path, text)| Some((inner_path(&path)?, text?.into_bytes())));
        Self::new(&self.place, files.into_iter().chain(written))
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.files == other.files
    }

    /// Changes with the name or content of any file that `counts`.
    pub fn digest(&self, counts: impl Fn(&str) -> bool) -> String {
        let files = self.files().filter(|(path, _)| counts(path));
        digest(files.map(|(path, content)| digest(path) + &digest(content)).collect::<String>())
    }
}

/// `path` as a bundle names it, unless it could lead outside.
pub fn inner_path(path: &str) -> Option<String> {
    let names: Vec<_> = path.split(['/', '\\']).filter(|name| !matches!(*name, "" | ".")).collect();
    let stays = !path.starts_with(['/', '\\']) && !names.is_empty() && !names.contains(&"..");
    stays.then(|| names.join("/"))
}
