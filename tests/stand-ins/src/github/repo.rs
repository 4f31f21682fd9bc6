//! A test's handle on one repository.

use std::path::PathBuf;
use std::sync::Arc;

use super::courier::Delivery;
use super::records::{
    CheckRun, CheckStatus, Comment, Conclusion, Issue, MergeMethod, Pull, Role, StatusState,
};
use super::refusal::Refusal;
use super::repository::{CheckChange, MergeRequest, NewPull, Repository};
use super::site::App;
use crate::shared::Shared;

/// Cheap to clone.
#[derive(Clone)]
pub struct Repo(pub(super) Shared<Repository>);

/// Settings.
impl Repo {
    pub(super) fn new(repository: Shared<Repository>) -> Self {
        Self(repository)
    }

    /// A user who was never granted a role is unknown: asking for their permission gets 404.
    pub fn grant(&self, user: &str, role: Role) {
        self.0.lock().roles.insert(user.to_owned(), role);
    }

    /// Refuses merges until a check run or status of each name has passed on the head.
    pub fn require_checks(&self, names: &[&str]) {
        self.0.lock().rules.required_checks = names.iter().map(ToString::to_string).collect();
    }

    /// Refuses every merge, as a branch rule does.
    pub fn refuse_merges(&self, message: &str) {
        self.0.lock().rules.merge_refusal = Some(message.to_owned());
    }

    pub fn allow_merge_methods(&self, methods: &[MergeMethod]) {
        self.0.lock().rules.merge_methods = methods.to_vec();
    }

    /// Refuses to merge but through the queue.
    pub fn require_merge_queue(&self) {
        self.0.lock().rules.requires_queue = true;
    }

    pub fn require_linear_history(&self) {
        self.0.lock().rules.requires_linear_history = true;
    }

    /// Refuses unsigned commits on every branch.
    pub fn require_signatures(&self) {
        let mut repository = self.0.lock();
        repository.rules.requires_signatures = true;
        repository.git.require_signatures();
    }

    /// As where "Allow GitHub Actions to create and approve pull requests" is off.
    pub fn forbid_pulls_by_actions(&self) {
        self.0.lock().rules.forbids_pulls_by_actions = true;
    }

    pub fn make_public(&self) {
        self.0.lock().is_public = true;
    }

    pub fn refuse_drafts(&self) {
        self.0.lock().rules.allows_drafts = false;
    }

    /// Declines every push over HTTP, from a `pre-receive` hook.
    pub fn refuse_pushes(&self, message: &str) {
        self.0.lock().git.refuse_pushes(message);
    }
}

/// What people and other Apps do. Each returns once the product has answered its webhooks. Roles
/// are not consulted, because on GitHub even an outsider can cause a label.
impl Repo {
    pub async fn open_issue(&self, user: &str, title: &str, body: &str) -> u64 {
        self.act(|repository| Ok(repository.open_issue(user, title, body))).await
    }

    pub async fn label(&self, issue: u64, user: &str, label: &str) -> Delivery {
        self.act(|repository| repository.label(issue, user, label)).await.delivered().await
    }

    pub async fn edit_issue(&self, issue: u64, user: &str, title: &str, body: &str) -> Delivery {
        let receipt = self.act(|repository| repository.edit_issue(issue, user, title, body)).await;
        receipt.delivered().await
    }

    /// Comments on an issue or a pull request.
    pub async fn comment(&self, number: u64, user: &str, text: &str) -> Delivery {
        let (_, receipt) = self.act(|repository| repository.add_comment(number, user, text)).await;
        receipt.delivered().await
    }

    /// Comments as `name[bot]`.
    pub async fn comment_as_bot(&self, number: u64, name: &str, text: &str) -> Delivery {
        self.comment(number, &format!("{}[bot]", name.trim_end_matches("[bot]")), text).await
    }

    pub async fn edit_comment(&self, id: u64, user: &str, text: &str) -> Delivery {
        let (_, receipt) = self.act(|repository| repository.edit_comment(id, user, text)).await;
        receipt.delivered().await
    }

    /// Commits `(path, content)` pairs on top of `branch`, which starts from the default branch if
    /// it is new. Returns the commit's id.
    pub async fn push(&self, user: &str, branch: &str, files: &[(&str, &str)]) -> String {
        self.act(|repository| {
            let git = &repository.git;
            let parent = git.branch(branch).or_else(|| git.branch(&repository.default_branch));
            let sha = git.commit_files(user, branch, parent.as_deref(), files);
            repository.follow_branches(user);
            Ok(sha)
        })
        .await
    }

    pub async fn force_push(&self, user: &str, branch: &str, sha: &str) {
        self.act(|repository| {
            repository.git.set_ref(&format!("refs/heads/{branch}"), sha);
            repository.follow_branches(user);
            Ok(())
        })
        .await;
    }

    /// Proposes `branch` for the default branch.
    pub async fn open_pull(&self, user: &str, branch: &str, title: &str, body: &str) -> u64 {
        self.act(|repository| {
            let new = NewPull {
                title: title.to_owned(),
                body: body.to_owned(),
                head: branch.to_owned(),
                base: repository.default_branch.clone(),
                ..NewPull::default()
            };
            repository.open_pull(user, new)
        })
        .await
    }

    pub async fn close_pull(&self, number: u64, user: &str) -> Delivery {
        self.act(|repository| repository.close_pull(number, user)).await.delivered().await
    }

    /// Merges by the first method allowed. The branch rules bind people too.
    pub async fn merge_pull(&self, number: u64, user: &str) -> Delivery {
        let merge = |repository: &mut Repository| {
            let merge_method = repository.rules.merge_methods.first().copied().unwrap_or_default();
            let request = MergeRequest { merge_method, ..MergeRequest::default() };
            repository.merge_pull(number, user, &request)
        };
        self.act(merge).await.delivered().await
    }

    /// Reports as another App's CI: moves its unfinished run of that name on, or starts one.
    pub async fn report_check(
        &self,
        sha: &str,
        name: &str,
        status: CheckStatus,
        conclusion: Option<Conclusion>,
    ) {
        let app = App::OtherCi;
        let change = CheckChange {
            name: Some(name.to_owned()),
            status: Some(status),
            conclusion,
            ..CheckChange::default()
        };
        self.act(|repository| {
            let unfinished = repository
                .check_runs_on(sha)
                .find(|run| run.app_id == app.id() && run.name == name && run.conclusion.is_none())
                .map(|run| run.id);
            match unfinished {
                Some(id) => repository.update_check_run(app, id, change),
                None => repository.create_check_run(app, sha, change).map(drop),
            }
        })
        .await;
    }

    /// Starts a run of the other App's workflow, which its next check runs belong to.
    pub fn start_workflow(&self, sha: &str) {
        self.0.lock().open_suite(App::OtherCi, sha).has_jobs_to_come = true;
    }

    /// Lets each workflow end with the jobs that it has.
    pub fn queue_last_jobs(&self) {
        self.0.lock().suites.iter_mut().for_each(|suite| suite.has_jobs_to_come = false);
    }

    /// Fails a job of Actions, whose log the API then serves.
    pub async fn fail_job(&self, sha: &str, name: &str, log: &str) {
        self.report_check(sha, name, CheckStatus::Completed, Some(Conclusion::Failure)).await;
        let mut repository = self.0.lock();
        let id = repository.check_runs_on(sha).next_back().expect("it was just reported").id;
        repository.job_logs.insert(id, log.to_owned());
    }

    pub async fn report_status(&self, sha: &str, context: &str, state: StatusState) -> Delivery {
        self.act(|repository| repository.set_status(sha, context, state)).await.delivered().await
    }

    pub(super) async fn act<T>(
        &self,
        action: impl FnOnce(&mut Repository) -> Result<T, Refusal>,
    ) -> T {
        let outcome = action(&mut self.0.lock()).expect("GitHub allows what the test does");
        let site = Arc::clone(&self.0.lock().site);
        site.courier.history().await;
        outcome
    }
}

/// What a test can see.
impl Repo {
    pub fn id(&self) -> u64 {
        self.0.lock().id
    }

    pub fn full_name(&self) -> String {
        self.0.lock().full_name()
    }

    pub fn issue(&self, number: u64) -> Issue {
        self.0.lock().issue(number).unwrap_or_else(|_| panic!("there is no issue #{number}"))
    }

    /// On an issue or a pull request, oldest first.
    pub fn comments(&self, number: u64) -> Vec<Comment> {
        self.0.lock().comments_on(number).cloned().collect()
    }

    /// Open and closed, oldest first.
    pub fn pulls(&self) -> Vec<Pull> {
        self.0.lock().pulls.values().cloned().collect()
    }

    pub fn pull(&self, number: u64) -> Pull {
        let pull = self.0.lock().pull(number).cloned();
        pull.unwrap_or_else(|_| panic!("there is no pull request #{number}"))
    }

    /// Of every App, oldest first, including those that a later run of the same name hides.
    pub fn check_runs(&self, sha: &str) -> Vec<CheckRun> {
        self.0.lock().check_runs_on(sha).cloned().collect()
    }

    /// The id of the branch's tip.
    pub fn branch(&self, name: &str) -> Option<String> {
        self.0.lock().git.branch(name)
    }

    /// The names of the refs under `prefix`.
    pub fn refs(&self, prefix: &str) -> Vec<String> {
        self.0.lock().git.refs(prefix)
    }

    pub fn tree_of(&self, rev: &str) -> String {
        self.0.lock().git.tree_of(rev)
    }

    pub fn parents_of(&self, rev: &str) -> Vec<String> {
        self.0.lock().git.parents_of(rev)
    }

    pub fn file(&self, rev: &str, path: &str) -> Option<String> {
        self.0.lock().git.file(rev, path)
    }

    /// The bare repository, for reading. Pull requests do not notice writes made there.
    pub fn git_dir(&self) -> PathBuf {
        self.0.lock().git.dir().to_owned()
    }
}
