//! What Prometheus is told. No label names a repository, an owner or a run.

use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use anyhow::Result;
use axum::http::StatusCode;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use tokio::sync::Mutex;

use super::Crew;
use crate::github::{Quota, Quotas};
use crate::store::{Census, Store};

pub const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// Under Prometheus's own limit of 10 s.
const CENSUS_TIME_LIMIT: Duration = Duration::from_secs(5);
/// A census stands for so many times as long as it took, however often anyone asks.
const CENSUS_LIFE: u32 = 20;
const LONGEST_CENSUS_LIFE: Duration = Duration::from_secs(30);

type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    store: Store,
    quotas: Quotas,
    floor_bytes: Option<u64>,
    answers: Family<[(&'static str, u16); 1], Counter>,
    /// With the moment at which it is out of date.
    last_census: Mutex<Option<(Census, Instant)>>,
}

impl Metrics {
    pub fn new(store: Store, crew: Option<&Crew>) -> Self {
        Self {
            store,
            quotas: crew.map_or_default(|crew| crew.quotas.clone()),
            floor_bytes: crew.map(|crew| crew.upkeep.floor_bytes),
            answers: Family::default(),
            last_census: Mutex::default(),
        }
    }

    pub fn count_webhook(&self, answer: StatusCode) {
        self.answers.get_or_create(&[("status", answer.as_u16())]).inc();
    }

    pub async fn render(&self) -> Result<String> {
        let mut registry = Registry::with_prefix("mini_ork");
        let census = tokio::time::timeout(CENSUS_TIME_LIMIT, self.census()).await;
        let census = census.map_err(Into::into).flatten();
        let is_up = ConstGauge::new(i64::from(census.is_ok()));
        registry.register("database_up", "Whether the database has answered", is_up);
        match census {
            Ok(census) => register_census(&mut registry, census),
            Err(error) => tracing::warn!("the metrics lack the database's figures: {error:#}"),
        }
        self.register_own(&mut registry)?;
        let mut text = String::new();
        encode(&mut text, &registry)?;
        Ok(text)
    }

    async fn census(&self) -> Result<Census> {
        let mut last = self.last_census.lock().await;
        if let Some((census, _)) = last.as_ref().filter(|(_, end)| Instant::now() < *end) {
            return Ok(census.clone());
        }
        let started = Instant::now();
        let census = self.store.census().await?;
        let life = (started.elapsed() * CENSUS_LIFE).min(LONGEST_CENSUS_LIFE);
        *last = Some((census.clone(), started + life));
        Ok(census)
    }

    fn register_own(&self, registry: &mut Registry) -> Result<()> {
        let version = gauges([(vec![("version", env!("CARGO_PKG_VERSION").to_owned())], 1.0)]);
        registry.register("build_info", "The release that this process is", version);
        registry.register(
            "webhooks",
            "Webhooks that this process has answered",
            self.answers.clone(),
        );

        let quotas = self.quotas.now();
        let by_installation = |figure: fn(&Quota) -> u32| {
            let labelled = |(id, quota): (&u64, _)| {
                (vec![("installation", id.to_string())], f64::from(figure(quota)))
            };
            gauges(quotas.iter().map(labelled))
        };
        let (left, limit) = (by_installation(|it| it.remaining), by_installation(|it| it.limit));
        registry.register(
            "github_quota_remaining",
            "Requests that GitHub still allows this hour",
            left,
        );
        registry.register("github_quota_limit", "Requests that GitHub allows in an hour", limit);

        let free = ConstGauge::new(self.store.free_bytes()?);
        registry.register("disk_free_bytes", "Free space where the run home is", free);
        if let Some(floor) = self.floor_bytes.map(ConstGauge::new) {
            registry.register(
                "disk_floor_bytes",
                "The free space below which no run starts",
                floor,
            );
        }
        Ok(())
    }
}

#[expect(clippy::cast_precision_loss, reason = "Prometheus holds every figure as a float")]
fn register_census(registry: &mut Registry, census: Census) {
    let runs = census.runs.into_iter().map(|(status, verdict, count)| {
        let verdict = verdict.unwrap_or_else(|| "none".to_owned());
        (vec![("status", status), ("verdict", verdict)], count as f64)
    });
    registry.register("runs", "Runs by where they stand now", gauges(runs));

    let queues = [("runs", census.due_runs), ("webhooks", census.webhooks)]
        .map(|(name, backlog)| (vec![("queue", name.to_owned())], backlog));
    let depths = gauges(queues.clone().map(|(labels, backlog)| (labels, backlog.depth as f64)));
    let ages = gauges(queues.map(|(labels, backlog)| (labels, backlog.age.as_secs_f64())));
    registry.register("queue_depth", "What waits for a worker", depths);
    registry.register("queue_age_seconds", "How long the first in line has waited", ages);

    let (at_work, backing_off) = (census.runs_at_work, census.runs_backing_off);
    registry.register("runs_at_work", "Runs that a worker holds", ConstGauge::new(at_work));
    registry.register(
        "runs_backing_off",
        "Runs that pause after a fault",
        ConstGauge::new(backing_off),
    );

    let (ever, today) =
        (ConstCounter::new(census.spent_usd), ConstGauge::new(census.spent_today_usd));
    registry.register("spend_usd", "What models have been paid", ever);
    registry.register("spend_today_usd", "What models have been paid since midnight UTC", today);
}

fn gauges(
    values: impl IntoIterator<Item = (Labels, f64)>,
) -> Family<Labels, Gauge<f64, AtomicU64>> {
    let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
    for (labels, value) in values {
        family.get_or_create(&labels).set(value);
    }
    family
}
