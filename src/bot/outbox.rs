//! Writing to GitHub exactly once, though any answer may be lost and the process may die.

use anyhow::Result;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::markdown::fitted;
use crate::github::{Annotation, CheckRun, Client, Comment, Error, NewPull, Output, Pull};
use crate::store::{Attempt, Progress, Store};
use crate::text::digest;
use crate::workspace::CommitId;

pub struct Outbox<'a> {
    pub store: &'a Store,
    pub github: &'a Client,
    pub progress: &'a Progress,
    /// A job that died may have sent what it had no time to note, so a first try looks too.
    pub may_forget: bool,
}

/// A pull request of ours.
#[derive(Serialize, Deserialize)]
pub struct Opened {
    pub number: i64,
    /// By GitHub's clock.
    pub at: Option<Timestamp>,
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
            Attempt::First if !self.may_forget => None,
            Attempt::First | Attempt::InDoubt => find.await?,
        };
        let result = match found {
            Some(result) => result,
            None => send.await?,
        };
        self.store.remember(marker, &result).await?;
        self.progress.note();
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
            let mut by_bots = comments.into_iter().filter(Comment::is_by_bot);
            Ok(by_bots.find(|comment| is_marked(&comment.body, marker)).map(|comment| comment.id))
        };
        let send =
            async { Ok(self.github.create_comment(number, &marked(marker, text)).await?.id) };
        self.once(marker, find, send).await
    }

    pub async fn pull(&self, marker: &str, new: NewPull<'_>) -> Result<Opened> {
        let opened = |pull: Pull| Opened { number: pull.number, at: pull.created_at };
        let find = async { Ok(self.github.open_pull_from(new.head).await?.map(opened)) };
        self.once(marker, find, async { self.github.create_pull(new).await.map(opened) }).await
    }

    /// Returns the check run's id. One request takes only so many annotations, and each adds its own.
    pub async fn check_run(&self, marker: &str, head: CommitId, check: &CheckRun) -> Result<i64> {
        let external_id = digest(marker);
        let find = async |annotations: usize| {
            let found = self.github.find_check_run(head, &external_id).await?;
            Ok(found.filter(|found| found.annotations >= annotations).and_then(|found| found.id))
        };
        let mut batches = check.output.annotations.chunks(Output::MAX_ANNOTATIONS);
        let with = |batch: &[Annotation]| {
            let mut part = check.clone();
            part.output.annotations = batch.to_vec();
            part
        };
        let first = with(batches.next().unwrap_or_default());
        let create = self.github.create_check_run(head, &external_id, &first);
        let (id, mut sent) = (self.once(marker, find(0), create).await?, Output::MAX_ANNOTATIONS);
        for batch in batches {
            sent += batch.len();
            let add = async { self.github.update_check_run(id, &with(batch)).await.map(|()| id) };
            self.once(&format!("{marker}/{sent}"), find(sent), add).await?;
        }
        Ok(id)
    }
}

/// Whether `body` ends as [`marked`] ends it. Anywhere else, the tag could be a quotation.
pub fn is_marked(body: &str, marker: &str) -> bool {
    body.trim_end().ends_with(&tag(marker))
}

/// `text` as a comment's body, by which the comment can be found again.
pub fn marked(marker: &str, text: &str) -> String {
    format!("{}\n\n{}", fitted(text).trim_end(), tag(marker))
}

fn tag(marker: &str) -> String {
    format!("<!-- mini-ork {} -->", &digest(marker)[..24])
}
