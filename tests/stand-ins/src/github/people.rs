//! What people do beyond labelling, commenting and pushing.

use jiff::SignedDuration;
use serde_json::json;

use super::Repo;
use super::courier::Delivery;
use super::records::Pull;
use super::refusal::Refusal;
use super::repository::NewPull;

impl Repo {
    pub async fn unlabel(&self, issue: u64, user: &str, label: &str) -> Delivery {
        self.act(|repository| repository.unlabel(issue, user, label)).await.delivered().await
    }

    pub async fn close_issue(&self, issue: u64, user: &str) {
        self.act(|repository| {
            repository.close_issue(issue, user);
            Ok(())
        })
        .await;
    }

    /// Dates the edits of issues so far an hour back.
    pub fn let_edits_age(&self) {
        self.0.lock().age_edits(SignedDuration::from_hours(1));
    }

    /// Sends a review, with remarks as `(path, line, text)`.
    pub async fn review(
        &self,
        number: u64,
        user: &str,
        text: &str,
        remarks: &[(&str, u64, &str)],
    ) -> Delivery {
        self.act(|repository| repository.review(number, user, text, remarks))
            .await
            .delivered()
            .await
    }

    /// Rewrites every review and remark on a pull request, as any writer can.
    pub fn edit_reviews(&self, number: u64, text: &str) {
        self.0.lock().edit_reviews(number, text);
    }

    /// Has a workflow on this commit wait for approval to run.
    pub fn hold_workflow(&self, sha: &str) {
        self.0.lock().held_workflows.push(sha.to_owned());
    }

    pub fn approve_workflows(&self) {
        self.0.lock().held_workflows.clear();
    }

    /// Presses a button on the latest check run of that name or, with none, has it run again.
    pub async fn press(
        &self,
        sha: &str,
        check: &str,
        user: &str,
        button: Option<&str>,
    ) -> Delivery {
        let receipt = self.act(|repository| {
            let run = repository.check_runs_on(sha).rfind(|run| run.name == check);
            let has_button = |run: &&super::CheckRun| button.is_none_or(|it| run.buttons.iter().any(|own| own == it));
            let run = repository.check_run_json(run.filter(has_button).ok_or_else(Refusal::not_found)?);
            let payload = match button {
                Some(id) => json!({ "action": "requested_action", "check_run": run, "requested_action": { "identifier": id } }),
                None => json!({ "action": "rerequested", "check_run": run }),
            };
            Ok(repository.announce("check_run", user, payload))
        });
        receipt.await.delivered().await
    }

    /// Proposes a commit of `files` that no branch of this repository has.
    pub async fn open_pull_from_fork(
        &self,
        user: &str,
        branch: &str,
        files: &[(&str, &str)],
    ) -> Pull {
        self.act(|repository| {
            let (base, in_fork) = (repository.default_branch.clone(), format!("{user}/{branch}"));
            let parent = repository.git.branch(&base);
            repository.git.commit_files(user, &in_fork, parent.as_deref(), files);
            let (title, fork_branch) = ("From a fork".to_owned(), Some(branch.to_owned()));
            let new =
                NewPull { title, head: in_fork.clone(), base, fork_branch, ..NewPull::default() };
            let number = repository.open_pull(user, new)?;
            repository.git.delete_branch(&in_fork);
            repository.pull(number).cloned()
        })
        .await
    }

    /// Has the author of a pull request from a fork force its branch to `sha`.
    pub async fn move_fork(&self, number: u64, sha: &str) {
        self.act(|repository| repository.move_fork(number, sha)).await;
    }

    /// Puts a pull request in the merge queue, and returns the queue's commit.
    pub async fn enqueue(&self, number: u64, user: &str) -> String {
        self.act(|repository| repository.enqueue(number, user)).await
    }

    /// The merge queue's commit, if it has one.
    pub fn queued(&self) -> Option<String> {
        self.0.lock().queue.as_ref().map(|entry| entry.head_sha.clone())
    }

    /// Has the queue merge its entry, if the required checks have passed on that.
    pub async fn advance_queue(&self) {
        self.act(super::Repository::advance_queue).await;
    }
}
