//! Pull requests, from opening to closing.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Repository, check_body_length, edit_text};
use crate::github::courier::Receipt;
use crate::github::records::{Pull, State};
use crate::github::refusal::Refusal;
use crate::github::site::now;

const RESOURCE: &str = "PullRequest";
const LONGEST_TITLE_CHARS: usize = 256;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NewPull {
    pub title: String,
    pub body: String,
    /// `branch` or `owner:branch`.
    pub head: String,
    pub base: String,
    pub draft: bool,
    /// The name of `head` in the fork that it stands for.
    #[serde(skip)]
    pub fork_branch: Option<String>,
}

#[derive(Deserialize)]
pub struct PullChange {
    title: Option<String>,
    body: Option<String>,
    state: Option<State>,
}

impl Repository {
    pub fn pull(&self, number: u64) -> Result<&Pull, Refusal> {
        self.pulls.get(&number).ok_or_else(Refusal::not_found)
    }

    pub(super) fn pull_mut(&mut self, number: u64) -> Result<&mut Pull, Refusal> {
        self.pulls.get_mut(&number).ok_or_else(Refusal::not_found)
    }

    pub fn open_pull(&mut self, author: &str, new: NewPull) -> Result<u64, Refusal> {
        let NewPull { title, body, head, base, draft, fork_branch } = new;
        check_title(&title)?;
        check_body_length(RESOURCE, &body)?;
        let head = head.strip_prefix(&format!("{}:", self.owner)).unwrap_or(&head).to_owned();
        let (head_sha, base_sha) = self.proposable_tips(&head, &base)?;
        if draft {
            self.check_drafts_allowed()?;
        }

        let number = self.next_number();
        self.git.set_ref(&head_ref(number), &head_sha);
        let pull = Pull {
            id: self.site.next_id(),
            number,
            author: author.to_owned(),
            title,
            body,
            state: State::Open,
            draft,
            is_from_fork: fork_branch.is_some(),
            pushed_at: now(),
            labels: Vec::new(),
            head: fork_branch.unwrap_or(head),
            head_sha,
            base,
            base_sha,
            merge_commit_sha: None,
            merged_by: None,
            created_at: now(),
            edited_at: now(),
            closed_at: None,
        };
        self.pulls.insert(number, pull);
        self.announce_pull(number, author, json!({ "action": "opened" }));
        Ok(number)
    }

    /// The tips of both branches, if a pull request between them may be opened.
    fn proposable_tips(&self, head: &str, base: &str) -> Result<(String, String), Refusal> {
        let tip = |field, branch| {
            self.git.branch(branch).ok_or_else(|| Refusal::invalid_field(RESOURCE, field))
        };
        let (head_sha, base_sha) = (tip("head", head)?, tip("base", base)?);
        let is_open = self.open_pulls().any(|pull| pull.head == head && pull.base == base);
        let obstacle = match self.git.merge_base(&base_sha, &head_sha) {
            _ if is_open => format!("A pull request already exists for {}:{head}.", self.owner),
            None => format!("The {head} branch has no history in common with {base}"),
            Some(common) if common == head_sha => format!("No commits between {base} and {head}"),
            Some(_) => return Ok((head_sha, base_sha)),
        };
        Err(Refusal::custom(RESOURCE, &obstacle))
    }

    pub fn update_pull(
        &mut self,
        number: u64,
        sender: &str,
        change: PullChange,
    ) -> Result<(), Refusal> {
        change.title.as_deref().map_or(Ok(()), check_title)?;
        check_body_length(RESOURCE, change.body.as_deref().unwrap_or_default())?;
        match (self.pull(number)?.state, change.state) {
            (State::Open, Some(State::Closed)) => drop(self.close_pull(number, sender)?),
            (State::Closed, Some(State::Open)) => self.reopen_pull(number, sender)?,
            _ => {}
        }
        let pull = self.pull_mut(number)?;
        let changes = edit_text((&mut pull.title, change.title), (&mut pull.body, change.body));
        if changes != json!({}) {
            pull.edited_at = now();
            self.announce_pull(number, sender, json!({ "action": "edited", "changes": changes }));
        }
        Ok(())
    }

    pub fn close_pull(&mut self, number: u64, sender: &str) -> Result<Receipt, Refusal> {
        let pull = self.pull_mut(number)?;
        if pull.state == State::Closed {
            return Err(Refusal::custom(RESOURCE, "The pull request is already closed"));
        }
        (pull.state, pull.closed_at) = (State::Closed, Some(now()));
        Ok(self.announce_pull(number, sender, json!({ "action": "closed" })))
    }

    fn reopen_pull(&mut self, number: u64, sender: &str) -> Result<(), Refusal> {
        let pull = self.pull(number)?;
        if pull.is_merged() {
            return Err(Refusal::custom(RESOURCE, "A merged pull request cannot be reopened"));
        }
        let (head_sha, base_sha) = self.proposable_tips(&pull.head, &pull.base)?;
        self.git.set_ref(&head_ref(number), &head_sha);
        let pull = self.pull_mut(number)?;
        (pull.state, pull.closed_at) = (State::Open, None);
        (pull.head_sha, pull.base_sha) = (head_sha, base_sha);
        self.announce_pull(number, sender, json!({ "action": "reopened" }));
        Ok(())
    }

    pub fn set_draft(&mut self, number: u64, sender: &str, draft: bool) -> Result<(), Refusal> {
        if draft {
            self.check_drafts_allowed()?;
        }
        let pull = self.pull_mut(number)?;
        if pull.state == State::Closed {
            return Err(Refusal::custom(RESOURCE, "The pull request is closed"));
        }
        if std::mem::replace(&mut pull.draft, draft) != draft {
            let action = if draft { "converted_to_draft" } else { "ready_for_review" };
            self.announce_pull(number, sender, json!({ "action": action }));
        }
        Ok(())
    }

    /// A person takes longer than a test does, so the push is dated after all that came before it.
    pub fn move_fork(&mut self, number: u64, sha: &str) -> Result<Receipt, Refusal> {
        let pull = self.pull_mut(number)?;
        let before = std::mem::replace(&mut pull.head_sha, sha.to_owned());
        pull.pushed_at = now() + jiff::SignedDuration::from_secs(1);
        let author = pull.author.clone();
        self.git.set_ref(&head_ref(number), sha);
        let payload = json!({ "action": "synchronize", "before": before, "after": sha });
        Ok(self.announce_pull(number, &author, payload))
    }

    /// Brings the open pull requests up to date after `pusher` has moved or deleted branches.
    pub fn follow_branches(&mut self, pusher: &str) {
        let open: Vec<Pull> = self.open_pulls().cloned().collect();
        for old in open {
            let number = old.number;
            let head = if old.is_from_fork {
                Some(old.head_sha.clone())
            } else {
                self.git.branch(&old.head)
            };
            let tips = head.zip(self.git.branch(&old.base));
            let Some((head_sha, base_sha)) = tips else {
                self.close_pull(number, pusher).expect("the pull request is open");
                continue;
            };
            let (before, after) = (old.head_sha.clone(), head_sha.clone());
            self.pulls.insert(number, Pull { head_sha, base_sha, ..old });
            if before != after {
                self.git.set_ref(&head_ref(number), &after);
                let payload = json!({ "action": "synchronize", "before": before, "after": after });
                self.announce_pull(number, pusher, payload);
            }
        }
    }

    pub(super) fn open_pulls(&self) -> impl Iterator<Item = &Pull> {
        self.pulls.values().filter(|pull| pull.state == State::Open)
    }

    fn check_drafts_allowed(&self) -> Result<(), Refusal> {
        if self.rules.allows_drafts {
            return Ok(());
        }
        Err(Refusal::custom(RESOURCE, "Draft pull requests are not supported in this repository."))
    }

    pub(super) fn announce_pull(&self, number: u64, sender: &str, mut payload: Value) -> Receipt {
        payload["number"] = number.into();
        payload["pull_request"] = self.pull_json(&self.pulls[&number]);
        self.announce("pull_request", sender, payload)
    }
}

fn head_ref(number: u64) -> String {
    format!("refs/pull/{number}/head")
}

fn check_title(title: &str) -> Result<(), Refusal> {
    if title.trim().is_empty() || title.chars().count() > LONGEST_TITLE_CHARS {
        return Err(Refusal::invalid_field(RESOURCE, "title"));
    }
    Ok(())
}
