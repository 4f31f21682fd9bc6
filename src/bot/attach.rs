//! Fetching the submodules and LFS objects that a run's tests may need.
//!
//! What the base must do without, the change does without too. Otherwise a test would fail on the
//! one and pass on the other for no reason but that.

use anyhow::Result;

use super::Place;
use crate::config::Warning;
use crate::github::Error;
use crate::workspace::{
    CommitId, MAX_NESTING, Remote, Repo, Submodule, TreeId, is_forbidden, is_missing,
};

const MAX_LFS_BYTES: u64 = 2 << 30;

impl Place {
    /// Returns a warning for each thing that cannot be had.
    pub(super) async fn attach(
        &self,
        repo: &Repo,
        base: CommitId,
        head: Option<CommitId>,
    ) -> Result<Vec<Warning>> {
        let trusted = repo.tree_of(base)?;
        let (mut lacking, mut warnings) = (Vec::new(), Vec::new());
        let mut has_lfs = true;
        for tree in [Ok(trusted)].into_iter().chain(head.map(|head| repo.tree_of(head))) {
            let tree = tree?;
            for submodule in repo.submodules(tree, trusted)? {
                if !lacking.contains(&submodule.path)
                    && let Some(why) = self
                        .fetch_submodule(repo, &submodule, &self.github.web_url(""), MAX_NESTING)
                        .await?
                {
                    warnings
                        .push(format!("The submodule `{}` is left empty: {why}.", submodule.path));
                    lacking.push(submodule.path);
                }
            }
            if has_lfs && let Some(why) = self.fetch_lfs(repo, tree).await? {
                warnings.push(format!("Git LFS files are left as pointers: {why}."));
                has_lfs = false;
            }
        }
        Ok(warnings)
    }

    /// With the repository's own token, so that no repository gets to read another private one.
    async fn fetch_submodule(
        &self,
        repo: &Repo,
        submodule: &Submodule,
        parent: &str,
        depth: usize,
    ) -> Result<Option<String>> {
        let Some(url) = on_this_server(parent, &submodule.url) else {
            return Ok(Some("it is on another server".to_owned()));
        };
        let modules = repo.attached().modules()?;
        if !modules.has(submodule.commit)? {
            let remote = Remote { url: url.clone(), ..self.github.remote().await? };
            match modules.fetch_shallow(&remote, &[submodule.commit]) {
                Err(error) if is_missing(&error) || is_forbidden(&error) => {
                    return Ok(Some(format!(
                        "{url} does not have its commit, or this repository's token cannot read it"
                    )));
                }
                fetched => fetched?,
            }
        }
        let tree = modules.tree_of(submodule.commit)?;
        for inner in modules.submodules(tree, tree)?.iter().filter(|_| depth > 1) {
            if let Some(why) = Box::pin(self.fetch_submodule(repo, inner, &url, depth - 1)).await? {
                tracing::warn!(
                    "the submodule {}/{} is left empty: {why}",
                    submodule.path,
                    inner.path
                );
            }
        }
        Ok(None)
    }

    async fn fetch_lfs(&self, repo: &Repo, tree: TreeId) -> Result<Option<String>> {
        let (attached, pointers) = (repo.attached(), repo.lfs_pointers(tree)?);
        if pointers.iter().fold(0, |sum: u64, pointer| sum.saturating_add(pointer.size))
            > MAX_LFS_BYTES
        {
            return Ok(Some(format!(
                "together they are over the limit of {} GiB",
                MAX_LFS_BYTES >> 30
            )));
        }
        let mut wanted: Vec<_> =
            pointers.iter().map(|it| (it.clone(), attached.lfs_file(it))).collect();
        wanted.retain(|(_, file)| !file.exists());
        if wanted.is_empty() {
            return Ok(None);
        }
        match self.github.download_lfs(&wanted).await {
            Err(error) if matches!(error.downcast_ref(), Some(Error::Refused { .. })) => {
                Ok(Some(error.to_string()))
            }
            downloaded => downloaded.map(|()| None),
        }
    }
}

/// The address of a submodule of the repository at `parent`, if that is on the same server.
fn on_this_server(parent: &str, written: &str) -> Option<String> {
    let parent = url::Url::parse(&format!("{parent}/")).ok()?;
    let host = parent.host_str()?;
    let by_ssh = [format!("git@{host}:"), format!("ssh://git@{host}/")];
    let path = by_ssh.iter().find_map(|prefix| written.strip_prefix(prefix));
    let url = parent.join(&path.map_or(written.to_owned(), |path| format!("/{path}"))).ok()?;
    (url.origin() == parent.origin()).then(|| url.as_str().trim_end_matches('/').to_owned())
}

#[cfg(test)]
mod tests {
    use super::on_this_server;

    #[test]
    fn a_token_goes_to_its_own_server_and_no_other() {
        let resolve = |written| on_this_server("https://github.com/acme/app", written);
        for written in [
            "../lib.git",
            "git@github.com:acme/lib.git",
            "ssh://git@github.com/acme/lib.git",
            "https://github.com/acme/lib.git/",
        ] {
            assert_eq!(resolve(written).as_deref(), Some("https://github.com/acme/lib.git"));
        }
        for written in [
            "https://github.com.example/a",
            "http://github.com/a",
            "//example.com/a",
            "git@github.com:/example.com/a",
            "git@example.com:a",
            "file:///etc",
        ] {
            assert!(
                resolve(written).is_none_or(|url| url.starts_with("https://github.com/")),
                "{written}"
            );
        }
    }
}
