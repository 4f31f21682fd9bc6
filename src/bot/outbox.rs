//! Writing to GitHub exactly once, though any answer may be lost and the process may die.

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::markdown::fitted;
use crate::github::{CheckRun, Client, Error};
use crate::store::{Attempt, Store};
use crate::text::digest;
use crate::workspace::CommitId;

pub struct Outbox<'a> {
    pub store: &'a Store,
    pub github: &'a Client,
}

impl Outbox<'_> {
    /// Runs `send` unless the write that `marker` names has landed. If that is in doubt, `find`
    /// looks for it on GitHub first.
    pub async fn once<T: Serialize + DeserializeOwned + Sync>(
        &self,
        marker: &str,
        find: impl Future<Output = Result<Option<T>, Error>>,
        send: impl Future<Output = Result<T, Error>>,
    ) -> Result<T> {
        let found = match self.store.begin_write(marker).await? {
            Attempt::Landed(result) => return Ok(result),
            Attempt::InDoubt => find.await?,
            Attempt::First => None,
        };
        let result = match found {
            Some(result) => result,
            None => send.await?,
        };
        self.store.remember(marker, &result).await?;
        Ok(result)
    }

    /// For a write that does no harm twice, and is only not worth repeating.
    pub async fn at_least_once(
        &self,
        marker: &str,
        send: impl Future<Output = Result<(), Error>>,
    ) -> Result<()> {
        self.once(marker, async { Ok(None) }, async { send.await.map(|()| true) }).await.map(drop)
    }

    /// Returns the comment's id.
    pub async fn comment(&self, marker: &str, number: i64, text: &str) -> Result<i64> {
        let find = async {
            let comments = self.github.comments(number).await?;
            let by_bots = comments
                .into_iter()
                .filter(|comment| comment.user.as_ref().is_some_and(crate::github::User::is_bot));
            Ok(by_bots
                .into_iter()
                .find(|comment| comment.body.contains(&tag(marker)))
                .map(|comment| comment.id))
        };
        let send =
            async { Ok(self.github.create_comment(number, &marked(marker, text)).await?.id) };
        self.once(marker, find, send).await
    }

    /// Returns the check run's id.
    pub async fn check_run(&self, marker: &str, head: CommitId, check: &CheckRun) -> Result<i64> {
        let external_id = digest(marker);
        let (find, send) = (
            self.github.find_check_run(head, &external_id),
            self.github.create_check_run(head, &external_id, check),
        );
        self.once(marker, find, send).await
    }
}

/// `text` as a comment's body, by which the comment can be found again.
pub fn marked(marker: &str, text: &str) -> String {
    format!("{}\n\n{}", fitted(text).trim_end(), tag(marker))
}

fn tag(marker: &str) -> String {
    format!("<!-- mini-ork {} -->", &digest(marker)[..24])
}
