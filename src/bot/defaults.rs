//! An owner's settings for all its repositories, from the repository that it names `.github`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::Place;
use crate::config::{RepoSettings, Warning};
use crate::engine::settings_at;
use crate::text::digest;
use crate::workspace::{CommitId, Repo, is_forbidden, is_missing};

/// One event has the settings read several times.
const FRESH_FOR: Duration = Duration::from_secs(30);

/// The tip of each owner's `.github`, and when that was looked up.
#[derive(Clone, Default)]
pub struct OwnerTips(Arc<Mutex<HashMap<String, Looked>>>);

type Looked = (Instant, Option<CommitId>);

impl Place {
    /// The settings that `commit` has, with the owner's for the keys that it leaves out.
    pub(super) async fn settings(
        &self,
        commit: CommitId,
        warnings: &mut Vec<Warning>,
    ) -> Result<RepoSettings> {
        let own = settings_at(&self.mirror()?, commit, warnings)?;
        let (owner, _) = self.github.repository().owner_and_name();
        let mirror =
            Repo::mirror(&self.home.mirrors().join(format!("owner-{:.16}.git", digest(owner))))?;
        let Some(tip) = self.owner_tip(owner, &mirror).await? else { return Ok(own) };
        for path in RepoSettings::PATHS.into_iter().chain(["mini-ork.yml"]) {
            if let Some(text) = mirror.read_text(mirror.tree_of(tip)?, path)? {
                return Ok(own.or(RepoSettings::parse(
                    &format!("{owner}/.github: {path}"),
                    &text,
                    warnings,
                )?));
            }
        }
        Ok(own)
    }

    async fn owner_tip(&self, owner: &str, mirror: &Repo) -> Result<Option<CommitId>> {
        let known = || self.owner_tips.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, tip)) = known().get(owner).filter(|(at, _)| at.elapsed() < FRESH_FOR) {
            return Ok(*tip);
        }
        let tip = match self.github.sibling_remote(".github").await? {
            Some(remote) => match mirror.fetch_ref(&remote, "HEAD") {
                Err(error) if is_missing(&error) || is_forbidden(&error) => None,
                tip => tip?,
            },
            None => None,
        };
        known().insert(owner.to_owned(), (Instant::now(), tip));
        Ok(tip)
    }
}
