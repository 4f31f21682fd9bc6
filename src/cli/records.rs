//! A run home, for the commands that need no checkout.

use std::path::PathBuf;

use anyhow::Result;

use super::terminal;
use crate::config::{Environment, Home};
use crate::door::operator::{ConfigArg, Operator};
use crate::store::Store;
use crate::workspace::Checkout;

#[derive(clap::Args)]
pub struct PlaceArgs {
    /// The repository's checkout
    #[arg(long, value_name = "DIR", default_value = ".", global = true)]
    pub repo: PathBuf,
    /// Print one JSON object on stdout
    #[arg(long, global = true)]
    pub json: bool,
}

pub struct Records {
    pub checkout: Option<Checkout>,
    pub home: Home,
    pub store: Store,
}

impl PlaceArgs {
    /// The checkout, if there is one, and the run home.
    pub fn locate(&self, env: &Environment) -> Result<(Option<Checkout>, Home)> {
        let checkout =
            self.repo.as_os_str().ne(".").then(|| Checkout::discover(&self.repo)).transpose()?;
        let checkout = checkout.or_else(|| Checkout::discover(&self.repo).ok());
        let home = Operator::new(env, ConfigArg::default(), checkout.as_ref())?.home;
        Ok((checkout, home))
    }

    pub fn print(
        &self,
        value: &impl serde::Serialize,
        text: impl FnOnce() -> Result<String>,
    ) -> Result<()> {
        Ok(terminal::print(&if self.json {
            serde_json::to_string_pretty(value)?
        } else {
            text()?
        })?)
    }
}

impl Records {
    pub async fn open(place: &PlaceArgs, env: &Environment) -> Result<Self> {
        let (checkout, home) = place.locate(env)?;
        anyhow::ensure!(
            checkout.is_some() || home.dir().exists() || env.get("MINI_ORK_HOME").is_some(),
            crate::fault::BadInput(
                "there is no run home here; name a checkout with --repo, or set MINI_ORK_HOME"
                    .to_owned()
            )
        );
        let store = Store::configured(env, &home).await?;
        Ok(Self { checkout, home, store })
    }
}

/// Whom the audit log names for what is done at this terminal.
pub fn user(env: &Environment) -> String {
    env.get("USER").or(env.get("LOGNAME")).unwrap_or("the operator").to_owned()
}
