//! Whose memory a command is about: a checkout's, or that of a repository on GitHub.

use anyhow::Result;
use tempfile::TempDir;

use super::records::{PlaceArgs, Records};
use super::terminal::warn;
use crate::action::Share;
use crate::config::{Environment, Home};
use crate::engine::settings_at;
use crate::fault::bad_input;
use crate::github::{Client, Repository};
use crate::learning::fates;
use crate::store::{Database, Memory, RepoKey, Store};
use crate::workspace::Checkout;

#[derive(clap::Args)]
pub struct Whose {
    /// A repository that the service works on, in place of this checkout
    #[arg(long, value_name = "OWNER/NAME", global = true)]
    service: Option<String>,
    /// A repository that the Action works on, in place of this checkout. It needs `GITHUB_TOKEN`
    #[arg(long, value_name = "OWNER/NAME", global = true, conflicts_with = "service")]
    action: Option<String>,
    #[command(flatten)]
    pub place: PlaceArgs,
}

pub struct Learned {
    pub store: Store,
    pub repository: RepoKey,
    pub source: Source,
}

pub enum Source {
    Checkout(Checkout, Home),
    Service,
    Action { share: Box<Share>, _copy: TempDir },
}

impl Whose {
    pub async fn open(&self, env: &Environment) -> Result<Learned> {
        if let Some(name) = &self.action {
            return of_action(name, env).await;
        }
        let Records { checkout, home, store } = Records::open(&self.place, env).await?;
        if let Some(name) = &self.service {
            let repository = RepoKey::github(served(&store, name).await?.id);
            return Ok(Learned { store, repository, source: Source::Service });
        }
        let checkout = checkout.ok_or_else(|| {
            bad_input!("this is no checkout; name one with --repo, or a repository with --service or --action")
        })?;
        let repository = RepoKey::checkout(checkout.root());
        review_history(store.memory(&repository), &checkout).await;
        Ok(Learned { store, repository, source: Source::Checkout(checkout, home) })
    }
}

impl Learned {
    pub fn memory(&self) -> Memory<'_> {
        self.store.memory(&self.repository)
    }

    /// Makes a change last, where the database is only a copy.
    pub async fn save(&mut self) -> Result<()> {
        match &mut self.source {
            Source::Action { share, .. } => share.try_save().await,
            Source::Checkout(..) | Source::Service => Ok(()),
        }
    }
}

/// The repository of this name that the service has last had a run on.
pub async fn served(store: &Store, name: &str) -> Result<Repository> {
    let mut known = Vec::new();
    for described in store.served_repositories().await? {
        let repository: Repository = serde_json::from_str(&described)?;
        if repository.full_name.eq_ignore_ascii_case(name) {
            return Ok(repository);
        }
        known.push(repository.full_name);
    }
    let hint = if known.is_empty() {
        "set MINI_ORK_HOME and MINI_ORK_DB as the service has them".to_owned()
    } else {
        format!("it knows {}", crate::text::one_line(&known.join(", "), 300))
    };
    Err(bad_input!("this database has no run on {name}; {hint}"))
}

/// A local run leaves a branch, so only the base branch's history says what became of it.
pub async fn review_history(memory: Memory<'_>, checkout: &Checkout) {
    let review = async {
        if fates::watched(memory).await?.is_empty() {
            return Ok(());
        }
        let (repo, head) = (checkout.repo(), checkout.resolve("HEAD")?);
        let named = settings_at(repo, head, &mut Vec::new())?.base;
        // With no such branch, nothing was merged into it.
        let Ok(tip) = checkout.base_branch_tip(named.as_deref(), head) else { return Ok(()) };
        fates::review(memory, repo, tip).await
    };
    if let Err(error) = review.await {
        warn(&format!("cannot look for merges and reverts: {error:#}"));
    }
}

async fn of_action(name: &str, env: &Environment) -> Result<Learned> {
    let token = env.get("GITHUB_TOKEN").or(env.get("GH_TOKEN")).ok_or_else(|| {
        bad_input!("--action needs GITHUB_TOKEN, with access to the contents of {name}; `gh auth token` prints one")
    })?;
    let github = Client::for_name(token.into(), crate::github::Server::from_env(env)?, name).await;
    let github = github.map_err(|error| bad_input!("cannot reach {name}: {error:#}"))?;
    let dir = tempfile::tempdir()?;
    let home = Home::locate(&Environment::default(), dir.path())?;
    let store = Store::open(&Database::Sqlite(home.database()), &home).await?;
    let share = Share::open(&github, dir.path(), &store, "a terminal".to_owned()).await?;
    share.check_memory()?;
    let repository = RepoKey::github(github.repository().id);
    Ok(Learned { store, repository, source: Source::Action { share: share.into(), _copy: dir } })
}
