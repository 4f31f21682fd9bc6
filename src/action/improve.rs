//! The Action as `mini-ork improve`, for a workflow's schedule.

use anyhow::Result;

use super::job::Job;
use crate::bot;
use crate::door::exit::Exit;
use crate::engine::Commission;

impl Job<'_> {
    pub async fn improve(&self) -> Result<Exit> {
        let place = self.place().await?;
        let bot =
            self.bot(&place, place.fetch(&self.github.repository().default_branch).await?).await?;
        let mut share = self.share(&place, self.own_name()).await?;
        share.check_memory()?;
        let commission = Commission {
            recipe: self.inputs.recipe.as_deref(),
            edited: None,
            budget_usd: self.inputs.budget_usd,
            trials: self.inputs.trials.unwrap_or(Commission::DEFAULT_TRIALS),
            actor: &self.workflow.url,
            progress: &|line| tracing::info!("{}", crate::text::one_line(&line, 500)),
            cancel: self.cancel.clone(),
        };
        let improved = share.kept_current(Box::pin(bot.improve(&place, &commission))).await;
        // Rulings that are not kept would be paid for again.
        share.try_save().await?;
        let improved = improved?;
        self.runner.output("cost-usd", &format!("{:.4}", improved.cost_usd))?;
        self.runner.summarise(&bot::improvements(&improved))?;
        Ok(if self.cancel.is_cancelled() { Exit::Interrupted } else { Exit::Done })
    }
}
