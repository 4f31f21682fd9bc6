//! A merge queue with room for one pull request.

use serde_json::json;

use super::Repository;
use crate::github::refusal::Refusal;
use crate::github::site::now;

pub struct QueueEntry {
    number: u64,
    pub head_sha: String,
}

impl Repository {
    pub fn enqueue(&mut self, number: u64, sender: &str) -> Result<String, Refusal> {
        let pull = self.pull(number)?.clone();
        let obstacle = match self.broken_branch_rule(&pull) {
            _ if self.queue.is_some() => Some("Pull request is already in the queue".to_owned()),
            rule => rule,
        };
        let tree = self.merged_tree(&pull).filter(|_| obstacle.is_none());
        let tree = tree.ok_or_else(|| Refusal::new(422, obstacle.unwrap_or_default()))?;
        let sha = self.git.commit_tree(&tree, &[&pull.base_sha, &pull.head_sha], "Merge group");
        let head_ref =
            format!("refs/heads/gh-readonly-queue/{}/pr-{number}-{}", pull.base, pull.base_sha);
        self.git.set_ref(&head_ref, &sha);
        self.queue = Some(QueueEntry { number, head_sha: sha.clone() });
        let person = json!({ "name": "GitHub", "email": "noreply@github.invalid" });
        let group = json!({
            "head_sha": sha,
            "head_ref": head_ref,
            "base_sha": pull.base_sha,
            "base_ref": format!("refs/heads/{}", pull.base),
            "head_commit": { "id": sha, "timestamp": now(), "author": person, "committer": person },
        });
        self.announce(
            "merge_group",
            sender,
            json!({ "action": "checks_requested", "merge_group": group }),
        );
        Ok(sha)
    }

    pub fn is_queued(&self, number: u64) -> bool {
        self.queue.as_ref().is_some_and(|entry| entry.number == number)
    }

    pub fn dequeue(&mut self, number: u64) -> Result<(), Refusal> {
        let entry = self.queue.take_if(|entry| entry.number == number);
        entry.map(drop).ok_or_else(|| Refusal::new(422, "Pull request is not in the queue"))
    }

    /// Merges the entry if the required checks have passed on the queue's own commit.
    pub fn advance_queue(&mut self) -> Result<(), Refusal> {
        let passed = |entry: &QueueEntry| {
            self.rules.required_checks.iter().all(|name| self.has_passed(&entry.head_sha, name))
        };
        if self.queue.as_ref().is_some_and(passed)
            && let Some(QueueEntry { number, head_sha }) = self.queue.take()
        {
            self.land(number, "github-merge-queue[bot]", head_sha)?;
        }
        Ok(())
    }
}
