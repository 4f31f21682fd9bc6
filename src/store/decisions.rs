//! People's decisions about runs, kept in the audit log.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sqlx::Row;

use super::{RunId, Store, json_column, lease, now};
use crate::workspace::CommitId;

#[derive(Debug, Clone, PartialEq)]
pub struct Decision {
    pub actor: String,
    pub choice: Choice,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "action", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Choice {
    /// Holds for this commit and no other.
    Approve {
        head: CommitId,
        /// The commit that the person saw, if this is the same patch on a newer base.
        carried_from: Option<CommitId>,
    },
    /// A push to the branch, which ends every approval before it.
    Push {
        head: CommitId,
    },
    Reject {
        reason: Option<String>,
    },
    /// Stops the run, until it is resumed.
    Cancel,
    Resume {
        /// What the run had spent, if it had failed. Its recovery budget counts from the first of these.
        failed_at_usd: Option<f64>,
    },
    /// Lets a run go on past a [`Question`](super::Question). The text may be empty.
    Answer {
        question: String,
        text: String,
    },
    /// A record only: a revision with `accepts_test_changes` is what has the effect.
    AcceptTests {
        head: CommitId,
    },
    /// Lets a commit that is not refuted be approved without a proof.
    Waive {
        head: CommitId,
        reason: String,
    },
}

/// All of one run's, oldest first.
#[derive(Debug, Default)]
pub struct Decisions(Vec<Decision>);

impl Decisions {
    /// Those who have approved `commit` since the last push, each once, newest first.
    pub fn approvers(&self, commit: CommitId) -> Vec<&str> {
        let mut approvers: Vec<&str> = Vec::new();
        for Decision { actor, choice } in self.since_last_push() {
            let is_new = !approvers.iter().any(|known| known.eq_ignore_ascii_case(actor));
            if is_new && matches!(choice, Choice::Approve { head, .. } if *head == commit) {
                approvers.push(actor);
            }
        }
        approvers
    }

    /// Whether `commit` has an approval, and nobody has stopped the run.
    pub fn releases(&self, commit: CommitId) -> bool {
        self.stop().is_none() && !self.approvers(commit).is_empty()
    }

    pub fn waiver(&self, commit: CommitId) -> Option<&Decision> {
        self.since_last_push()
            .find(|it| matches!(it.choice, Choice::Waive { head, .. } if head == commit))
    }

    pub fn rejection(&self) -> Option<&Decision> {
        self.0.iter().find(|it| matches!(it.choice, Choice::Reject { .. }))
    }

    /// The rejection, or a cancellation that nobody has undone.
    pub fn stop(&self) -> Option<&Decision> {
        let last =
            self.0.iter().rfind(|it| matches!(it.choice, Choice::Cancel | Choice::Resume { .. }));
        self.rejection().or(last.filter(|it| it.choice == Choice::Cancel))
    }

    pub fn answer(&self, id: &str) -> Option<&str> {
        self.0.iter().find_map(|it| match &it.choice {
            Choice::Answer { question, text } if question == id => Some(text.as_str()),
            _ => None,
        })
    }

    pub fn answer_count(&self) -> usize {
        self.0.iter().filter(|it| matches!(it.choice, Choice::Answer { .. })).count()
    }

    pub fn spent_before_recovery(&self) -> Option<f64> {
        self.0.iter().find_map(|it| match it.choice {
            Choice::Resume { failed_at_usd } => failed_at_usd,
            _ => None,
        })
    }

    fn since_last_push(&self) -> impl Iterator<Item = &Decision> {
        self.0.iter().rev().take_while(|it| !matches!(it.choice, Choice::Push { .. }))
    }
}

impl Store {
    /// Records a decision once for its `cause`, and wakes the run.
    pub async fn decide(&self, run: &RunId, cause: &str, decision: &Decision) -> Result<()> {
        let mut writing = self.pool.begin().await?;
        sqlx::query(
            "INSERT INTO audit_log (id, run_id, actor, action, detail, created_at)
             VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING",
        )
        .bind(cause)
        .bind(run.as_str())
        .bind(&decision.actor)
        .bind(<&str>::from(&decision.choice))
        .bind(serde_json::to_string(&decision.choice)?)
        .bind(now())
        .execute(&mut *writing)
        .await?;
        lease::wake(&mut writing, run).await?;
        Ok(writing.commit().await?)
    }

    pub async fn rejection(&self, run: &RunId) -> Result<Option<Decision>> {
        Ok(self.decisions(run).await?.rejection().cloned())
    }

    pub async fn has_decided(&self, cause: &str) -> Result<bool> {
        let query = sqlx::query("SELECT id FROM audit_log WHERE id = $1").bind(cause);
        Ok(query.fetch_optional(&self.pool).await?.is_some())
    }

    pub async fn decisions(&self, run: &RunId) -> Result<Decisions> {
        let query = sqlx::query(
            "SELECT actor, detail FROM audit_log WHERE run_id = $1 ORDER BY created_at",
        );
        let rows = query.bind(run.as_str()).fetch_all(&self.pool).await?;
        rows.iter()
            .map(|row| {
                Ok(Decision { actor: row.try_get("actor")?, choice: json_column(row, "detail")? })
            })
            .collect::<Result<_>>()
            .map(Decisions)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commit(digit: &str) -> CommitId {
        digit.repeat(40).parse().unwrap()
    }

    fn approval(head: CommitId) -> Choice {
        Choice::Approve { head, carried_from: None }
    }

    fn made(choices: &[(&str, Choice)]) -> Decisions {
        let decision = |(actor, choice): &(&str, Choice)| Decision {
            actor: (*actor).to_owned(),
            choice: choice.clone(),
        };
        Decisions(choices.iter().map(decision).collect())
    }

    #[test]
    fn each_person_counts_once_for_the_commit_that_they_approved() {
        let (one, other) = (commit("1"), commit("2"));
        let decisions = made(&[
            ("ada", approval(one)),
            ("grace", approval(other)),
            ("ADA", approval(one)),
            ("alan", Choice::AcceptTests { head: one }),
            ("barbara", approval(one)),
        ]);
        assert_eq!(decisions.approvers(one), ["barbara", "ADA"]);
    }

    #[test]
    fn an_approval_releases_until_a_push_or_a_stop() {
        let head = commit("1");
        let (resume, reject) =
            (Choice::Resume { failed_at_usd: None }, Choice::Reject { reason: None });
        for (choices, releases) in [
            (vec![], false),
            (vec![approval(head)], true),
            (vec![approval(commit("2"))], false),
            (vec![approval(head), Choice::Push { head }], false),
            (vec![Choice::Push { head }, approval(head)], true),
            (vec![Choice::Cancel, approval(head)], false),
            (vec![approval(head), Choice::Cancel, resume.clone()], true),
            (vec![approval(head), resume.clone(), Choice::Cancel], false),
            (vec![reject, resume, approval(head)], false),
        ] {
            let choices: Vec<_> = choices.into_iter().map(|choice| ("ada", choice)).collect();
            assert_eq!(made(&choices).releases(head), releases, "{choices:?}");
        }
    }

    #[test]
    fn a_waiver_holds_for_its_commit_until_a_push() {
        let head = commit("1");
        let waiver = ("ada", Choice::Waive { head, reason: "trivial".to_owned() });
        let granted = made(std::slice::from_ref(&waiver));
        assert!(granted.waiver(head).is_some() && granted.waiver(commit("2")).is_none());
        assert!(made(&[waiver, ("a push", Choice::Push { head })]).waiver(head).is_none());
    }
}
