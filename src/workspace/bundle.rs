//! A commit as one file, which `git fetch` reads in any clone that has its base.

use anyhow::Result;
use git2::{Buf, ObjectFormat};

use super::{CommitId, Repo};

impl Repo {
    pub fn bundle(&self, base: CommitId, head: CommitId, branch: &str) -> Result<Vec<u8>> {
        self.with(|git| {
            let mut commits = git.revwalk()?;
            commits.push(head.0)?;
            commits.hide(base.0)?;
            let (mut builder, mut pack) = (git.packbuilder()?, Buf::new());
            builder.insert_walk(&mut commits)?;
            builder.write_buf(&mut pack)?;
            let version = if git.object_format() == ObjectFormat::Sha1 {
                "# v2 git bundle"
            } else {
                "# v3 git bundle\n@object-format=sha256"
            };
            let header = format!("{version}\n-{base}\n{head} refs/heads/{branch}\n\n");
            Ok([header.as_bytes(), &pack].concat())
        })
    }
}
