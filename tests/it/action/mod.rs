//! `mini-ork action` as GitHub's runner would start it. `heavy/act.rs` runs `action.yml` itself.

pub mod bot;
mod certify;
mod first_run;
mod guards;
mod safety;

use crate::support::{CERTIFY_PERMISSIONS, Conversation, Job, stats};

/// A person opens a pull request with these `files`.
async fn propose(talk: &Conversation, files: &[(&str, &str)]) -> Job {
    let branch = format!("change-{}", talk.repo.pulls().len());
    talk.repo.push("reporter", &branch, files).await;
    talk.repo.open_pull("reporter", &branch, "A change", "").await;
    talk.job_for_last("pull_request", &CERTIFY_PERMISSIONS).await
}

async fn propose_fix_with_test(talk: &Conversation) -> Job {
    propose(talk, &[("stats.py", &stats::fixed_source()), stats::NEW_TEST]).await
}

/// The repository, with these settings beside its test command.
async fn with_settings(settings: &str) -> Conversation {
    let talk = Conversation::prepare(stats::FILES).await;
    let text = format!("{}{settings}", stats::SETTINGS);
    talk.repo.push("writer", "main", &[(".github/mini-ork.yml", &text)]).await;
    talk
}
