//! What `run`, `certify` and `replay` share: driving one run on a user's checkout.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::exit::Exit;
use super::operator::{ConfigArg, Operator};
use super::progress::Progress;
use super::signals::cancel_on_signal;
use super::terminal::{self, warn_of};
use crate::config::{Environment, Home};
use crate::engine::{self, Delivery, Engine, Job, Report, Site};
use crate::event::Status;
use crate::fault::{bad_input, is_full_disk};
use crate::kickoff::{self, Kickoff};
use crate::lanes::Lanes;
use crate::store::{Database, Entry, NewRun, Revision, Run, RunDir, RunId, Store};
use crate::text::digest;
use crate::workspace::{Checkout, CommitId};

#[derive(clap::Args)]
pub struct LocalArgs {
    /// The repository's checkout
    #[arg(long, value_name = "DIR", default_value = ".")]
    repo: PathBuf,
    /// Print one JSON object on stdout
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config: ConfigArg,
}

pub struct Local<'a> {
    pub checkout: Checkout,
    pub operator: Operator<'a>,
    json: bool,
}

/// A run that has not been recorded yet.
pub struct Order<'a> {
    pub run: NewRun<'a>,
    pub site: &'a Site,
    pub lanes: Lanes,
    pub revision: Option<Revision>,
    pub delivery: Option<&'a dyn Delivery>,
}

impl<'a> Local<'a> {
    pub fn open(args: LocalArgs, env: &'a Environment) -> Result<Self> {
        let checkout = Checkout::discover(&args.repo)?;
        let operator = Operator::new(env, args.config, Some(&checkout))?;
        Ok(Self { checkout, operator, json: args.json })
    }

    pub fn home(&self) -> &Home {
        &self.operator.home
    }

    /// A site whose new objects go to `run`'s directory, with the settings that `base` has.
    pub fn site(&self, run: &RunId, base: CommitId) -> Result<Site> {
        let mut warnings = Vec::new();
        let settings = engine::settings_at(self.checkout.repo(), base, &mut warnings)?;
        warn_of(&warnings);
        self.home().create()?;
        let root = self.checkout.root();
        let cache = self.home().cache().join(&digest(root.as_os_str().as_encoded_bytes())[..16]);
        let repo = self.checkout.repo().lend(&RunDir::of(self.home(), run).objects())?;
        Ok(Site {
            repo: repo.showing_only_bases(cache.join("bases.git")),
            settings,
            checkout: Some(root.to_owned()),
            cache,
        })
    }

    pub async fn store(&self) -> Result<Store> {
        Store::open(&Database::locate(self.operator.env, self.home())?, self.home()).await
    }

    /// Records the run and drives it, with live progress, until it ends or is interrupted.
    pub async fn drive(&self, store: &Store, order: Order<'_>) -> Result<Run> {
        let Order { run, site, lanes, revision, delivery } = order;
        let (env, home) = (self.operator.env.clone(), self.home().clone());
        let sandbox = self.operator.sandbox(&Database::locate(&env, &home)?.files()).await?;
        let engine = Engine { home, env, sandbox, lanes };
        let cancel = cancel_on_signal()?;

        let id = run.id.clone();
        store.queue_run(run).await?;
        let lease = store.claim(&id).await?;
        if let Some(revision) = &revision {
            lease.write(&[Entry::Revision(revision)]).await?;
        }
        let progress = Progress::start();
        let driven = engine
            .drive(Job { lease: &lease, site, delivery, observer: progress.observer(), cancel })
            .await;
        drop(progress);
        // The run's worktrees are gone by now, so there is room again to record the end.
        let driven = match driven {
            Err(error) if is_full_disk(&error) && store.run(&id).await?.judgement.is_none() => {
                engine
                    .end(
                        &lease,
                        Status::Failed,
                        Some("The disk is full. Free some space, and try again."),
                    )
                    .await
            }
            Err(error) => engine
                .end(&lease, Status::Failed, Some(&format!("{error:#}")))
                .await
                .and(Err(error)),
            ended => ended,
        };
        lease.release(None).await?;
        store.close().await;
        driven
    }

    pub fn report(&self, run: &Run) -> Result<Exit> {
        let dir = RunDir::of(self.home(), &run.id);
        let report = Report::of(run, &dir);
        terminal::print(&if self.json {
            serde_json::to_string_pretty(&report)?
        } else {
            terminal::render(&report, &dir)?
        })?;
        Ok(match run.status {
            Status::Cancelled => Exit::Interrupted,
            Status::Waiting => Exit::Waiting,
            _ => Exit::Verdict(report.verdict),
        })
    }
}

pub fn read_kickoff(path: &Path) -> Result<Kickoff> {
    let place = path.display().to_string();
    let unreadable = |error| bad_input!("cannot read {place}: {error}");
    let file = File::open(path).map_err(unreadable)?;
    // One byte past the limit is enough to have the file refused.
    let text =
        std::io::read_to_string(file.take(kickoff::MAX_BYTES as u64 + 1)).map_err(unreadable)?;
    Kickoff::parse(&place, &text)
}
