//! Merging a pull request: what stands in the way, and the commits that result.

use serde::{Deserialize, Serialize};

use super::Repository;
use crate::github::courier::Receipt;
use crate::github::records::{MergeMethod, Pull, State};
use crate::github::refusal::Refusal;

const CLOSING_KEYWORDS: [&str; 9] =
    ["close", "closes", "closed", "fix", "fixes", "fixed", "resolve", "resolves", "resolved"];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct MergeRequest {
    /// The head that the caller expects.
    pub sha: Option<String>,
    pub merge_method: MergeMethod,
    pub commit_title: Option<String>,
    pub commit_message: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MergeableState {
    Clean,
    /// It conflicts with its base.
    Dirty,
    Draft,
    Blocked,
    /// It is closed.
    Unknown,
}

impl Repository {
    /// Returns the receipt of the pull request's `closed` webhook.
    pub fn merge_pull(
        &mut self,
        number: u64,
        sender: &str,
        request: &MergeRequest,
    ) -> Result<Receipt, Refusal> {
        let pull = self.pull(number)?.clone();
        self.check_merge(&pull, request)?;
        let sha = self.merge_commit(&pull, request).ok_or_else(not_mergeable)?;
        self.land(number, sender, sha)
    }

    /// Moves the base to `sha`, and closes what that closes.
    pub(super) fn land(
        &mut self,
        number: u64,
        sender: &str,
        sha: String,
    ) -> Result<Receipt, Refusal> {
        let pull = self.pull(number)?.clone();
        self.git.set_ref(&format!("refs/heads/{}", pull.base), &sha);

        let merged = self.pull_mut(number)?;
        (merged.merge_commit_sha, merged.merged_by) = (Some(sha), Some(sender.to_owned()));
        let receipt = self.close_pull(number, sender)?;
        if pull.base == self.default_branch {
            for issue in issues_closed_by(&pull.body) {
                self.close_issue(issue, sender);
            }
        }
        self.follow_branches(sender);
        Ok(receipt)
    }

    pub fn mergeable_state(&self, pull: &Pull) -> MergeableState {
        if pull.state == State::Closed {
            MergeableState::Unknown
        } else if self.merged_tree(pull).is_none() {
            MergeableState::Dirty
        } else if pull.draft {
            MergeableState::Draft
        } else if self.broken_branch_rule(pull).is_some() {
            MergeableState::Blocked
        } else {
            MergeableState::Clean
        }
    }

    fn check_merge(&self, pull: &Pull, request: &MergeRequest) -> Result<(), Refusal> {
        let method = request.merge_method;
        if pull.state == State::Closed {
            Err(not_mergeable())
        } else if request.sha.as_ref().is_some_and(|sha| *sha != pull.head_sha) {
            Err(Refusal::new(409, "Head branch was modified. Review and try the merge again."))
        } else if pull.draft {
            Err(Refusal::new(405, "Pull Request is still a draft"))
        } else if self.rules.requires_queue {
            Err(Refusal::new(405, "Changes must be made through the merge queue"))
        } else if self.rules.requires_linear_history && method == MergeMethod::Merge {
            Err(Refusal::new(405, "This branch must not contain merge commits."))
        } else if !self.rules.merge_methods.contains(&method) {
            let merges = match method {
                MergeMethod::Merge => "Merge commits",
                MergeMethod::Squash => "Squash merges",
                MergeMethod::Rebase => "Rebase merges",
            };
            Err(Refusal::new(405, format!("{merges} are not allowed on this repository.")))
        } else {
            self.broken_branch_rule(pull).map_or(Ok(()), |rule| Err(Refusal::new(405, rule)))
        }
    }

    pub(super) fn broken_branch_rule(&self, pull: &Pull) -> Option<String> {
        self.rules.merge_refusal.clone().or_else(|| {
            let mut required = self.rules.required_checks.iter();
            let unmet = required.find(|name| !self.has_passed(&pull.head_sha, name))?;
            Some(format!("Required status check \"{unmet}\" is expected."))
        })
    }

    pub(super) fn merged_tree(&self, pull: &Pull) -> Option<String> {
        let ancestor = self.git.merge_base(&pull.base_sha, &pull.head_sha)?;
        self.git.merged_tree(&ancestor, &pull.base_sha, &pull.head_sha)
    }

    /// The base branch's next tip, or `None` on a conflict.
    fn merge_commit(&self, pull: &Pull, request: &MergeRequest) -> Option<String> {
        let Pull { number, title, head, base_sha, head_sha, .. } = pull;
        let (parents, default_title): (&[&str], _) = match request.merge_method {
            MergeMethod::Merge => {
                (&[base_sha, head_sha], format!("Merge pull request #{number} from {head}"))
            }
            MergeMethod::Squash => (&[base_sha], format!("{title} (#{number})")),
            MergeMethod::Rebase => return self.rebase(pull),
        };
        let title = request.commit_title.as_ref().unwrap_or(&default_title);
        let body = request.commit_message.as_deref().unwrap_or_default();
        let message = format!("{title}\n\n{body}");
        Some(self.git.commit_tree(&self.merged_tree(pull)?, parents, message.trim_end()))
    }

    /// Like GitHub, makes new commits even where a fast-forward would do.
    fn rebase(&self, pull: &Pull) -> Option<String> {
        let commits = self.git.commits_between(&pull.base_sha, &pull.head_sha);
        commits.iter().try_fold(pull.base_sha.clone(), |tip, commit| {
            let tree = self.git.merged_tree(&format!("{commit}^"), &tip, commit)?;
            Some(self.git.commit_tree(&tree, &[&tip], &self.git.message_of(commit)))
        })
    }
}

fn not_mergeable() -> Refusal {
    Refusal::new(405, "Pull Request is not mergeable")
}

fn issues_closed_by(body: &str) -> Vec<u64> {
    let body = body.to_lowercase();
    let words: Vec<_> =
        body.split(|c: char| !c.is_alphanumeric() && c != '#').filter(|w| !w.is_empty()).collect();
    words
        .windows(2)
        .filter(|pair| CLOSING_KEYWORDS.contains(&pair[0]))
        .filter_map(|pair| pair[1].strip_prefix('#')?.parse().ok())
        .collect()
}
