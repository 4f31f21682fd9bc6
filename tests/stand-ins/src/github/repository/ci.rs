//! Check runs and commit statuses.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::{Repository, render};
use crate::github::courier::Receipt;
use crate::github::records::{
    Annotation, CheckRun, CheckStatus, CommitStatus, Conclusion, StatusState,
};
use crate::github::refusal::Refusal;
use crate::github::site::{App, now};

/// The schema counts characters, but GitHub counts bytes.
const LONGEST_TEXT_BYTES: usize = 65_535;
const LONGEST_ANNOTATION_TITLE_CHARS: usize = 255;

/// An App's check runs on one commit, or those of one run of a workflow.
pub struct Suite {
    pub id: u64,
    pub app: App,
    pub sha: String,
    pub created_at: Timestamp,
    /// Then it is unfinished even if all its check runs have ended.
    pub has_jobs_to_come: bool,
}

#[derive(Default, Deserialize)]
pub struct CheckChange {
    pub name: Option<String>,
    pub external_id: Option<String>,
    pub details_url: Option<String>,
    pub status: Option<CheckStatus>,
    pub conclusion: Option<Conclusion>,
    pub completed_at: Option<Timestamp>,
    pub output: Option<Output>,
    pub actions: Option<Vec<Button>>,
}

#[derive(Deserialize)]
pub struct Button {
    identifier: String,
}

#[derive(Deserialize)]
pub struct Output {
    title: Option<String>,
    summary: String,
    text: Option<String>,
    #[serde(default)]
    annotations: Vec<Annotation>,
}

impl CheckChange {
    fn apply_to(self, run: &mut CheckRun) -> Result<(), Refusal> {
        match (self.conclusion, self.status) {
            (Some(conclusion), _) => {
                (run.status, run.conclusion) = (CheckStatus::Completed, Some(conclusion));
                run.completed_at = self.completed_at.or_else(|| Some(now()));
            }
            (None, status)
                if status == Some(CheckStatus::Completed) || self.completed_at.is_some() =>
            {
                return Err(Refusal::invalid_field("CheckRun", "conclusion"));
            }
            (None, Some(status)) => {
                (run.status, run.conclusion, run.completed_at) = (status, None, None);
            }
            (None, None) => {}
        }
        if let Some(name) = self.name {
            run.name = name;
        }
        if let Some(buttons) = self.actions {
            run.buttons = buttons.into_iter().map(|button| button.identifier).collect();
        }
        run.external_id = self.external_id.or(run.external_id.take());
        run.details_url = self.details_url.or(run.details_url.take());
        self.output.map_or(Ok(()), |output| output.apply_to(run))
    }
}

impl Output {
    fn apply_to(self, run: &mut CheckRun) -> Result<(), Refusal> {
        let text = self.text.unwrap_or_default();
        for (field, value) in [("summary", &self.summary), ("text", &text)] {
            if value.len() > LONGEST_TEXT_BYTES {
                let message = format!("{field} exceeds a maximum bytesize of {LONGEST_TEXT_BYTES}");
                return Err(Refusal::custom("CheckRun", &message));
            }
        }
        if !self.annotations.iter().all(is_valid) {
            return Err(Refusal::invalid_field("CheckRun", "annotations"));
        }
        if let Some(title) = self.title {
            run.title = title;
        }
        (run.summary, run.text) = (self.summary, text);
        // GitHub appends, so a repeated update shows its annotations twice.
        run.annotations.extend(self.annotations);
        Ok(())
    }
}

fn is_valid(annotation: &Annotation) -> bool {
    let title = annotation.title.as_deref().unwrap_or_default();
    (1..=annotation.end_line).contains(&annotation.start_line)
        && annotation.message.len() <= LONGEST_TEXT_BYTES
        && title.chars().count() <= LONGEST_ANNOTATION_TITLE_CHARS
}

impl Repository {
    pub fn commit(&self, rev: &str) -> Result<String, Refusal> {
        let missing = || Refusal::new(422, format!("No commit found for SHA: {rev}"));
        self.git.commit_of(rev).ok_or_else(missing)
    }

    /// Oldest first.
    pub fn check_runs_on(&self, sha: &str) -> impl DoubleEndedIterator<Item = &CheckRun> {
        self.check_runs.values().filter(move |run| run.head_sha == sha)
    }

    pub fn open_suite(&mut self, app: App, sha: &str) -> &mut Suite {
        let (id, sha) = (self.site.next_id(), sha.to_owned());
        self.suites.push_mut(Suite { id, app, sha, created_at: now(), has_jobs_to_come: false })
    }

    pub fn create_check_run(
        &mut self,
        app: App,
        head_sha: &str,
        change: CheckChange,
    ) -> Result<u64, Refusal> {
        let head_sha = self.commit(head_sha)?;
        let latest = self.suites.iter().rfind(|it| it.app.id() == app.id() && it.sha == head_sha);
        let suite = match latest {
            Some(suite) => suite.id,
            None => self.open_suite(app, &head_sha).id,
        };
        let id = self.site.next_id();
        let mut run = CheckRun {
            id,
            app_id: app.id(),
            suite,
            name: String::new(),
            head_sha,
            external_id: None,
            details_url: None,
            status: CheckStatus::Queued,
            conclusion: None,
            title: String::new(),
            summary: String::new(),
            text: String::new(),
            annotations: Vec::new(),
            buttons: Vec::new(),
            started_at: now(),
            completed_at: None,
        };
        change.apply_to(&mut run)?;
        self.announce_check_run(&run, "created");
        if run.status == CheckStatus::Completed {
            self.announce_check_run(&run, "completed");
        }
        self.check_runs.insert(id, run);
        Ok(id)
    }

    pub fn update_check_run(
        &mut self,
        app: App,
        id: u64,
        change: CheckChange,
    ) -> Result<(), Refusal> {
        let mut run = self.check_runs.get(&id).ok_or_else(Refusal::not_found)?.clone();
        if run.app_id != app.id() {
            return Err(Refusal::new(403, "Resource not accessible by integration"));
        }
        let completes = change.conclusion.is_some();
        change.apply_to(&mut run)?;
        if completes {
            self.announce_check_run(&run, "completed");
        }
        self.check_runs.insert(id, run);
        Ok(())
    }

    fn announce_check_run(&self, run: &CheckRun, action: &str) {
        let payload = json!({ "action": action, "check_run": self.check_run_json(run) });
        self.announce("check_run", &App::with_id(run.app_id).login(), payload);
    }

    /// A status replaces the commit's earlier one of the same context.
    pub fn set_status(
        &mut self,
        sha: &str,
        context: &str,
        state: StatusState,
    ) -> Result<Receipt, Refusal> {
        let (id, sha) = (self.site.next_id(), self.commit(sha)?);
        let status = CommitStatus { id, sha: sha.clone(), context: context.to_owned(), state };
        let mut payload = render::status(&status);
        payload["name"] = self.full_name().into();
        let person = json!({ "name": "GitHub", "email": "noreply@github.invalid", "date": now() });
        payload["commit"] =
            json!({ "sha": sha, "commit": { "author": person, "committer": person } });
        payload["sha"] = json!(sha);

        self.statuses.retain(|old| old.sha != sha || old.context != context);
        self.statuses.push(status);
        Ok(self.announce("status", &App::OtherCi.login(), payload))
    }

    /// Whether a branch rule that requires `name` is satisfied, as it is by `neutral` and `skipped`.
    pub(super) fn has_passed(&self, sha: &str, name: &str) -> bool {
        use Conclusion::{Neutral, Skipped, Success};

        match self.check_runs_on(sha).rfind(|run| run.name == name) {
            Some(run) => matches!(run.conclusion, Some(Success | Neutral | Skipped)),
            None => self.statuses.iter().any(|status| {
                status.sha == sha && status.context == name && status.state == StatusState::Success
            }),
        }
    }
}
