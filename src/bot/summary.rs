//! A run's result, for a job to put in its summary, its outputs and its exit code.

use anyhow::Result;

use super::markdown::{block, line};
use super::{Place, checks, report, status};
use crate::github::Annotation;
use crate::store::{Run, RunId};
use crate::verdict::Verdict;

pub struct Summary {
    pub run: Run,
    pub verdict: Verdict,
    pub is_waived: bool,
    /// The verdict and its reason, on one line of plain text.
    pub title: String,
    pub markdown: String,
    pub pull: Option<i64>,
    /// Those that no check run shows.
    pub annotations: Vec<Annotation>,
}

pub fn failure(cause: &str) -> String {
    format!("### mini-ork cannot go on\n\n{}", block(cause))
}

pub fn nothing_to_do(why: &str) -> String {
    format!("mini-ork has nothing to do. {}", line(why))
}

impl Place {
    /// For a run that belongs to an issue or a pull request.
    pub async fn summary(&self, id: &RunId) -> Result<Summary> {
        let (run, issue) = (self.store.run(id).await?, self.store.issue_run(id).await?);
        let Some(candidate) = issue.candidate else {
            let markdown = status::text(self, id).await?;
            return Ok(Summary {
                markdown,
                annotations: Vec::new(),
                ..self.summary_of(run, issue.pull)
            });
        };
        let waiver = self.waiver_of(&run).await?;
        let report = self.report_of(&run);
        let title = checks::title(&report, waiver.as_ref());
        let markdown = report::certification(&run, &report, waiver.as_ref());
        let mut summary = self.summary_of(run, Some(candidate.number));
        if self.store.recall(&checks::posted_slot(id)).await? == Some(true) {
            summary.annotations.clear();
        }
        Ok(Summary { is_waived: waiver.is_some(), title, markdown, ..summary })
    }

    pub(super) fn summary_of(&self, run: Run, pull: Option<i64>) -> Summary {
        let report = self.report_of(&run);
        Summary {
            verdict: report.verdict,
            is_waived: false,
            title: checks::title(&report, None),
            markdown: report::full(&run, &report, &[]),
            pull,
            annotations: report.gates.iter().flat_map(checks::annotations).collect(),
            run,
        }
    }
}
