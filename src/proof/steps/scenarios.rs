//! Where tests were written as a specification, each must fail without the change and pass with it.

use super::trial::{Trial, those};
use crate::proof::ruling::{Ruling, Step, first_of};
use crate::proof::runners::{Status, TestSet};
use crate::text::count;
use crate::verdict::Level;

impl Trial<'_> {
    /// The suite has passed, so no scenario fails with the change.
    pub async fn check_scenarios(&mut self) -> Step<()> {
        let is_new = |test: &_| self.baseline.status(test).is_none();
        let scenarios: TestSet =
            self.outcome.iter().map(|(test, _)| test.clone()).filter(is_new).collect();
        if scenarios.is_empty() {
            let next_step = "Write each scenario as a new test, where the test command finds it and reports it by name.";
            return Err(Ruling::vacuous("No scenario ran.", next_step).into());
        }
        let before = self.results(self.diff.revert(&self.diff.hunks)?, &scenarios).await?;
        let unrun = those(&scenarios, |test| {
            !self.outcome.passed(test) || before.status(test) == Some(Status::Skipped)
        });
        let idle = those(&scenarios, |test| before.passed(test));
        for (tests, fault) in
            [(unrun, "is skipped or does not pass"), (idle, "passes without the feature")]
        {
            if !tests.is_empty() {
                let summary = format!("The scenario {} {fault}.", first_of(&tests, "scenario"));
                let findings =
                    self.findings(Level::Warning, &tests, &format!("{fault}."), &before)?;
                let next_step = "Have each scenario assert something that only the feature makes true, or remove it.";
                return Err(Ruling::vacuous(summary, next_step).with(findings).into());
            }
        }
        self.note(format!(
            "Of {}, none passes without the change and all pass with it.",
            count(scenarios.len(), "scenario")
        ));
        Ok(())
    }
}
