//! Driving one run on a user's checkout.

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::progress::Progress;
use super::records::{PlaceArgs, Records};
use super::terminal::{self, warn_of};
use crate::config::{Environment, Home};
use crate::door::exit::Exit;
use crate::door::operator::{ConfigArg, Operator};
use crate::door::signals::cancel_on_signal;
use crate::engine::{self, Delivery, Engine, Job, Report, Site};
use crate::event::Status;
use crate::fault::{bad_input, is_full_disk};
use crate::lanes::Lanes;
use crate::store::{Entry, Lease, NewRun, Revision, Run, RunDir, RunId, Store};
use crate::text::digest;
use crate::verdict::Verdict;
use crate::workspace::{Checkout, CommitId};

#[derive(clap::Args)]
pub struct LocalArgs {
    #[command(flatten)]
    pub place: PlaceArgs,
    #[command(flatten)]
    pub config: ConfigArg,
}

pub struct Local<'a> {
    pub checkout: Checkout,
    pub operator: Operator<'a>,
    pub place: PlaceArgs,
    /// Is cancelled by a signal.
    pub cancel: CancellationToken,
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
    pub fn open(LocalArgs { place, config }: LocalArgs, env: &'a Environment) -> Result<Self> {
        let checkout = Checkout::discover(&place.repo)?;
        let operator = Operator::new(env, config, Some(&checkout))?;
        Ok(Self { checkout, operator, place, cancel: cancel_on_signal()? })
    }

    /// For a run that `mini-ork run` started: on this checkout if it has the run's base, and else
    /// where it began.
    pub async fn reopen(
        args: LocalArgs,
        env: &'a Environment,
        id: &RunId,
    ) -> Result<(Self, Store, Run)> {
        let LocalArgs { place, config } = args;
        let Records { checkout, home, store } = Records::open(&place, env).await?;
        let run = store.run(id).await?;
        let Some(launch) = &run.request.launch else {
            return Err(match &run.request.lineage {
                Some(lineage) => {
                    bad_input!("{id} is a child run; name the run at its top, {}", lineage.root)
                }
                None => bad_input!(
                    "{id} was not started by `mini-ork run`; start it again, or answer it on GitHub"
                ),
            });
        };
        if run.is_collected {
            return Err(bad_input!("`gc` has removed the evidence of {id}; start a new run"));
        }
        let checkout =
            checkout.filter(|checkout| checkout.repo().tree_of(run.request.base).is_ok());
        let checkout = checkout.map_or_else(|| Checkout::discover(&launch.checkout), Ok)?;
        let mut operator = Operator::new(env, config.or(launch.config.clone()), Some(&checkout))?;
        operator.home = home;
        Ok((Self { checkout, operator, place, cancel: cancel_on_signal()? }, store, run))
    }

    pub fn home(&self) -> &Home {
        &self.operator.home
    }

    /// A site whose new objects go to `run`'s directory, with the settings that `base` has.
    pub fn site(&self, run: &RunId, base: CommitId) -> Result<Site> {
        let whole = self.whole_site(base)?;
        let repo = whole.repo.lend(&RunDir::of(self.home(), run).objects())?;
        Ok(Site { repo: repo.showing_only_bases(whole.cache.join("bases.git")), ..whole })
    }

    /// A site on the user's own repository, which no run may be given.
    pub fn whole_site(&self, base: CommitId) -> Result<Site> {
        let mut warnings = Vec::new();
        let settings = engine::settings_at(self.checkout.repo(), base, &mut warnings)?;
        warn_of(&warnings);
        self.home().create()?;
        let root = self.checkout.root();
        let cache = self.home().cache().join(&digest(root.as_os_str().as_encoded_bytes())[..16]);
        Ok(Site {
            repo: self.checkout.repo().clone(),
            settings,
            checkout: Some(root.to_owned()),
            cache,
        })
    }

    pub async fn store(&self) -> Result<Store> {
        Store::configured(self.operator.env, self.home()).await
    }

    pub async fn engine(&self, lanes: Lanes) -> Result<Engine> {
        let (env, home) = (self.operator.env.clone(), self.home().clone());
        let sandbox = self.operator.sandbox(&Store::private_paths(&env, &home)?).await?;
        Ok(Engine { home, env, sandbox, lanes })
    }

    /// Records the run and drives it.
    pub async fn start(&self, store: &Store, order: Order<'_>) -> Result<Run> {
        let Order { run, site, lanes, revision, delivery } = order;
        let (engine, id) = (self.engine(lanes).await?, run.id);
        store.queue_run(run).await?;
        let lease = store.claim(id).await?;
        if let Some(revision) = &revision {
            lease.write(&[Entry::Revision(revision)]).await?;
        }
        self.drive(&engine, lease, site, delivery).await
    }

    /// Drives the run, with live progress, until it rests or is interrupted.
    pub async fn drive(
        &self,
        engine: &Engine,
        lease: Lease,
        site: &Site,
        delivery: Option<&dyn Delivery>,
    ) -> Result<Run> {
        let progress = Progress::start();
        let job = Job {
            lease: &lease,
            site,
            delivery,
            observer: progress.observer(),
            cancel: self.cancel.clone(),
        };
        let driven = Box::pin(engine.drive(job)).await;
        drop(progress);
        // The run's worktrees are gone by now, so there is room again to record the end.
        let driven = match driven {
            Err(error)
                if is_full_disk(&error)
                    && lease.store().run(lease.run_id()).await?.judgement.is_none() =>
            {
                engine
                    .end(
                        &lease,
                        Status::Failed,
                        Some("The disk is full. Free some space, and try again."),
                    )
                    .await
            }
            Err(error) => {
                let ended = engine.end(&lease, Status::Failed, Some(&format!("{error:#}"))).await;
                if let Err(error) = ended {
                    tracing::warn!("cannot record the failure: {error:#}");
                }
                Err(error)
            }
            ended => ended,
        };
        lease.release(None).await?;
        driven.map(|run| Run { is_held: false, ..run })
    }

    /// Zero is only for a run that has done all that it was to do.
    pub async fn report(&self, store: Store, run: &Run) -> Result<Exit> {
        store.close().await;
        let dir = RunDir::of(self.home(), &run.id);
        let report = Report::of(run, &dir);
        self.place.print(&report, || Ok(terminal::render(run, &report, &dir)?))?;
        Ok(match (run.status, report.verdict) {
            (Status::Cancelled, _) if self.cancel.is_cancelled() => Exit::Interrupted,
            (Status::Cancelled, _) => Exit::Verdict(Verdict::Unverified),
            (Status::Rejected, _) => Exit::Verdict(Verdict::Refuted),
            (Status::Published, verdict) => Exit::Verdict(verdict),
            (Status::Waiting, _) | (_, Verdict::Proven) => Exit::Waiting,
            (_, verdict) => Exit::Verdict(verdict),
        })
    }
}
