//! What must be in place before a run may spend anything.

use anyhow::Result;

use super::markdown::closing_nothing;
use super::place::Base;
use super::{Bot, Place};
use crate::config::Warning;
use crate::engine::Catalog;
use crate::github::Permission;
use crate::kickoff::Kickoff;
use crate::learning::registry;
use crate::recipe::Recipe;
use crate::store::Request;

/// The bot's own set-up is at fault, as opposed to an issue or a repository's settings.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unready(String);

impl Unready {
    /// Names the permissions, and where a job or an App gets them.
    pub fn lacking(permissions: &[Permission], is_job: bool) -> Self {
        let names: Vec<_> = permissions.iter().map(ToString::to_string).collect();
        Self(if is_job {
            format!(
                "The job's token lacks a permission. Add to the job:\n\npermissions:\n  {}",
                names.join("\n  ")
            )
        } else {
            format!(
                "The App lacks a permission ({}). Add it on the App's settings page, and accept it for this installation.",
                names.join(", ")
            )
        })
    }
}

impl Bot {
    /// Chooses the recipe, unless it is `named`, and checks that it can be followed.
    pub(super) async fn request(
        &self,
        place: &Place,
        base: &Base,
        kickoff: Kickoff,
        named: Option<&str>,
    ) -> Result<(Recipe, Request)> {
        let (mirror, mut warnings) = (place.mirror()?, base.warnings.clone());
        let (recipe, selection) = Catalog::new(&place.home, &mirror, base.tip)?.choose(
            &kickoff.text,
            named,
            &mut warnings,
        )?;
        place.review_history(base.tip).await;
        let repository = place.key();
        let (recipe, selection) =
            registry::in_force(place.store.memory(&repository), recipe, selection).await?;
        warnings.extend(self.check_lanes(&recipe)?);
        warnings.extend(place.attach(&mirror, base.tip, None).await?);
        let request = Request {
            selection,
            warnings,
            test_command: place.test_command(),
            repository: Some(repository),
            ..Request::new(closing_nothing(&kickoff.title), Some(kickoff.text), base.tip)
        };
        Ok((recipe, request))
    }

    fn check_lanes(&self, recipe: &Recipe) -> Result<Vec<Warning>> {
        self.engine.lanes.check(recipe.lanes()).map_err(|error| {
            let mut message = format!("{error:#}");
            if self.workflow.is_some() {
                let mut words = message.split([' ', ',', ';']);
                let is_variable = |word: &&str| word.contains('_') && **word == word.to_uppercase();
                if let Some(key) = words.find(is_variable) {
                    message = format!(
                        "{message}\n\nAdd the secret {key} to the repository, and this to the step:\n\nenv:\n  {key}: ${{{{ secrets.{key} }}}}"
                    );
                }
            }
            Unready(message).into()
        })
    }
}

impl Place {
    pub(super) async fn check_permissions(&self) -> Result<()> {
        match self.github.missing_permissions().await?.as_slice() {
            [] => Ok(()),
            [Permission::Checks] if self.workflow.as_ref().is_some_and(|it| !it.has_job_token) => {
                let why = "The input `token` must be a GitHub App's, with `checks: write`. A person's cannot post check runs.";
                Err(Unready(why.to_owned()).into())
            }
            missing => Err(Unready::lacking(missing, self.workflow.is_some()).into()),
        }
    }
}
