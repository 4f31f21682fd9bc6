//! What only GitHub can tell memory: merges, closings and reverts.

use anyhow::Result;

use super::markdown::{code, line};
use super::{Bot, Place, report};
use crate::engine::{Commission, Ground, Improved, Report};
use crate::learning::fates;
use crate::store::{Fate, IssueRun, RepoKey};
use crate::workspace::CommitId;

impl Place {
    pub fn key(&self) -> RepoKey {
        RepoKey::github(self.id())
    }

    /// Looks through the base branch, if any patch may have been merged or reverted there.
    pub async fn look_for_fates(&self) -> Result<()> {
        if !fates::watched(self.store.memory(&self.key())).await?.is_empty() {
            self.review_history(self.base().await?.tip).await;
        }
        Ok(())
    }

    /// What is missed now is found the next time, so trouble here stops nothing.
    pub(super) async fn review_history(&self, tip: CommitId) {
        let review =
            async { fates::review(self.store.memory(&self.key()), &self.mirror()?, tip).await };
        if let Err(error) = review.await {
            tracing::warn!("cannot look for merges and reverts: {error:#}");
        }
    }

    /// For a run that has ended, and left the merge to people.
    pub(super) async fn note_fate(&self, run: &IssueRun) -> Result<()> {
        let Some(number) = run.pull else { return Ok(()) };
        let pull = self.github.pull(number).await?;
        if pull.is_open() {
            return Ok(());
        }
        let fate = if pull.is_merged() { Fate::Merged } else { Fate::Rejected };
        fates::settle(self.store.memory(&self.key()), &run.run, fate, pull.merged_as()).await
    }
}

impl Bot {
    pub async fn improve(&self, place: &Place, commission: &Commission<'_>) -> Result<Improved> {
        let (tip, repository) = (place.base().await?.tip, &place.key());
        place.review_history(tip).await;
        let site = &place.site_on(place.mirror()?, tip).await?;
        let merged = self
            .store
            .memory(repository)
            .merged_tasks(commission.recipe, commission.trials)
            .await?;
        for base in merged.iter().map(|task| task.base).chain([tip]) {
            if site.repo.has(base)? {
                place.attach(&site.repo, base, None).await?;
            }
        }
        let ground = Ground {
            store: &self.store,
            repository,
            site,
            tip,
            test_command: place.test_command(),
        };
        self.engine.improve(&ground, commission).await
    }
}

/// What a run was given from memory, for someone who asks.
pub fn context(report: &Report<'_>) -> String {
    let mut parts = Vec::new();
    for pack in report.lessons {
        let nodes: Vec<_> = pack.nodes.iter().take(5).map(|node| code(node)).collect();
        let lessons = pack.lessons.iter().map(|it| {
            format!("{} ({}): {}", code(&it.id), line(&it.namespace.to_string()), line(&it.text))
        });
        parts.push(report::list(
            &format!("Lessons given to {}", nodes.join(", ")),
            &lessons.collect::<Vec<_>>(),
        ));
    }
    if parts.is_empty() {
        parts.push("It has been given no lessons from earlier runs.".to_owned());
    }
    let routes: Vec<_> = report.routes.iter().map(|route| line(&route.to_string())).collect();
    parts.extend((!routes.is_empty()).then(|| report::list("Routing", &routes)));
    parts.join("\n\n")
}

/// For a job's summary.
pub fn improvements(improved: &Improved) -> String {
    let lines: Vec<_> = improved
        .candidates
        .iter()
        .map(|it| {
            let what = line(&format!("{}, {}: {}", it.recipe, it.status, it.amendment));
            format!("- {} {what}\n  - {}", code(&it.id), line(&it.reason))
        })
        .collect();
    format!("### mini-ork improve\n\n{}\n\n{}", lines.join("\n"), line(&improved.conclusion()))
}
