//! The run home: where state, evidence and the operator's settings live.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Environment;

/// Recipes are meant to be committed; everything else here is state.
const GITIGNORE: &str = "/*\n!/recipes/\n";

#[derive(Debug, Clone)]
pub struct Home(PathBuf);

impl Home {
    /// `MINI_ORK_HOME`, or `.mini-ork` in `project`.
    pub fn locate(env: &Environment, project: &Path) -> Result<Self> {
        let dir = env.path("MINI_ORK_HOME").unwrap_or_else(|| project.join(".mini-ork"));
        Ok(Self(std::path::absolute(dir)?))
    }

    pub fn create(&self) -> Result<()> {
        let gitignore = self.0.join(".gitignore");
        if !gitignore.exists() {
            fs::create_dir_all(&self.0)
                .and_then(|()| fs::write(gitignore, GITIGNORE))
                .with_context(|| {
                    let dir = self.0.display();
                    format!("cannot create the run home {dir}; set MINI_ORK_HOME to move it")
                })?;
        }
        Ok(())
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

    pub fn runs(&self) -> PathBuf {
        self.0.join("runs")
    }

    pub fn inbox(&self) -> PathBuf {
        self.0.join("INBOX")
    }

    pub fn mirrors(&self) -> PathBuf {
        self.0.join("mirrors")
    }

    /// Results that can be measured again, so deleting them costs only time.
    pub fn cache(&self) -> PathBuf {
        self.0.join("cache")
    }
}
