//! A run on a kickoff file. It has no issue and no state, so it ends at a pull request for people.

use anyhow::Result;
use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use super::checks::{self, Approval};
use super::markdown::{code, line};
use super::outbox::Opened;
use super::place::Base;
use super::{Bot, Place, Summary, report, work};
use crate::config::DeliveryKind;
use crate::engine::{Delivered, Delivery, Job, Site};
use crate::github::{Error, NewPull};
use crate::kickoff::Kickoff;
use crate::store::{NewRun, Run, RunDir, RunId};
use crate::workspace::{CommitId, PushRefused, is_forbidden};

/// Delivers a proven patch as far as the job's token allows.
struct Offer<'a> {
    place: &'a Place,
    site: &'a Site,
    base_branch: &'a str,
}

impl Bot {
    pub async fn run_errand(
        &self,
        place: &Place,
        base: Base,
        kickoff: Kickoff,
        recipe: Option<&str>,
        cancel: CancellationToken,
    ) -> Result<Summary> {
        let (recipe, request) = self.request(place, &base, kickoff, recipe).await?;
        let id = RunId::generate();
        self.store.queue_run(NewRun { id: &id, recipe: &recipe.name, request: &request }).await?;
        let (lease, site) = (self.store.claim(&id).await?, place.site(&id, base.tip).await?);
        let offer = Offer { place, site: &site, base_branch: &base.branch };
        let observer = work::logger(place);
        let job = Job { lease: &lease, site: &site, delivery: Some(&offer), observer, cancel };
        let run = self.engine.drive(job).await?;

        let pull = self.store.recall::<Opened>(&pull_slot(&id)).await?.map(|pull| pull.number);
        let fate = match (pull, &run.branch) {
            (Some(pull), _) => format!("The patch is in #{pull}."),
            (None, Some(branch)) => report::compare_link(place, &base.branch, branch),
            (None, None) => format!("Any patch is in the evidence, as {}.", code(RunDir::PATCH)),
        };
        let note = run.note.as_deref().map_or_default(line);
        let report = place.report_of(&run);
        let markdown = report::full(&run, &report, &[format!("{note} {fate}").trim().to_owned()]);
        Ok(Summary { markdown, annotations: Vec::new(), ..place.summary_of(run, pull) })
    }
}

#[async_trait]
impl Delivery for Offer<'_> {
    fn approvals(&self) -> usize {
        0
    }

    /// A schedule that opened a draft for every failure would soon be switched off.
    async fn propose(&self, _: &Run, _: CommitId) -> Result<()> {
        Ok(())
    }

    async fn deliver(&self, run: &Run, head: CommitId, kind: DeliveryKind) -> Result<Delivered> {
        if kind == DeliveryKind::Bundle {
            return Ok(Delivered::Done { branch: None, note: None });
        }
        let (remote, branch) = (self.place.github.remote().await?, format!("mini-ork/{}", run.id));
        match self.site.repo.push(&remote, head, &branch, None) {
            Err(error) if is_forbidden(&error) || error.is::<PushRefused>() => {
                let note = format!(
                    "It was not pushed ({error:#}). For a pull request, the job needs `contents: write` and `pull-requests: write`."
                );
                return Ok(Delivered::Done { branch: None, note: Some(note) });
            }
            pushed => pushed?,
        }
        let note = match self.open(run, head, &branch).await {
            Err(error) if matches!(error.downcast_ref(), Some(Error::Refused { .. })) => {
                Some(format!("{error:#}."))
            }
            opened => opened.map(|()| None)?,
        };
        Ok(Delivered::Done { branch: Some(branch), note })
    }
}

impl Offer<'_> {
    async fn open(&self, run: &Run, head: CommitId, branch: &str) -> Result<()> {
        let place = self.place;
        let report = place.report_of(run);
        let body = report::pull_request(run, &report, None, &[]);
        let body = report::with_template(&body, self.site, run)?;
        let title = &run.request.title;
        let new =
            NewPull { title, body: &body, head: branch, base: self.base_branch, draft: false };
        place.outbox().pull(&pull_slot(&run.id), new).await?;
        for check in checks::of(place, run, &report, None, Approval::NotNeeded) {
            let marker = checks::marker(run.id.as_str(), &check);
            place.outbox().check_run(&marker, head, &check).await?;
        }
        Ok(())
    }
}

fn pull_slot(run: &RunId) -> String {
    format!("{run}/pull")
}
