//! The run home: where state, evidence and the operator's settings live.

use std::fs;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use super::Environment;

const GITIGNORE: &str = "/*\n!/recipes/\n!/metamorphic-spec.json\n";
const BY_PEOPLE: &[&str] =
    &[".gitignore", "README.md", "config", "kickoffs", "metamorphic-spec.json", "recipes"];

#[derive(Debug, Clone)]
pub struct Home(PathBuf);

impl Home {
    /// What its operator or the set-up page wrote, as opposed to its runs.
    pub const SETTINGS: [&str; 5] = ["config", "recipes", "app.json", "app.pem", "operator-token"];

    pub fn at(dir: &Path) -> Result<Self> {
        Ok(Self(std::path::absolute(dir)?))
    }

    /// `MINI_ORK_HOME`, or `.mini-ork` in `project`.
    pub fn locate(env: &Environment, project: &Path) -> Result<Self> {
        Self::at(&env.path("MINI_ORK_HOME").unwrap_or_else(|| project.join(".mini-ork")))
    }

    /// Only its owner may look inside, since evidence quotes private code.
    pub fn create(&self) -> Result<()> {
        let gitignore = self.0.join(".gitignore");
        if gitignore.symlink_metadata().is_ok() {
            return Ok(());
        }
        let created = fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.0);
        created.and_then(|()| fs::write(gitignore, GITIGNORE)).with_context(|| {
            format!("cannot create the run home {}; set MINI_ORK_HOME to move it", self.0.display())
        })
    }

    /// A file with `content` on disk that only its owner can read, to be given its name.
    pub(super) fn private_draft(&self, content: &str) -> Result<NamedTempFile> {
        let mut draft = NamedTempFile::new_in(&self.0)?;
        draft.write_all(content.as_bytes())?;
        draft.as_file().sync_all()?;
        Ok(draft)
    }

    /// Whether `path` is one that mini-ork writes and later trusts, as opposed to one that people do.
    pub fn is_state(&self, path: &Path) -> bool {
        let is_written_by_people =
            |relative: &Path| BY_PEOPLE.iter().any(|name| relative.starts_with(name));
        path.strip_prefix(&self.0).is_ok_and(|relative| !is_written_by_people(relative))
    }

    pub fn dir(&self) -> &Path {
        &self.0
    }

    pub fn database(&self) -> PathBuf {
        self.0.join("state.db")
    }

    pub fn config(&self) -> PathBuf {
        self.0.join("config")
    }

    pub fn recipes(&self) -> PathBuf {
        self.0.join("recipes")
    }

    pub fn runs(&self) -> PathBuf {
        self.0.join("runs")
    }

    /// Where a run leaves word for a person.
    pub fn inbox_note(&self, run: &str) -> PathBuf {
        self.0.join(format!("INBOX/{run}.md"))
    }

    pub fn mirrors(&self) -> PathBuf {
        self.0.join("mirrors")
    }

    /// Results that can be measured again, so deleting them costs only time.
    pub fn cache(&self) -> PathBuf {
        self.0.join("cache")
    }
}
