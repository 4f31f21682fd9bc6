//! `/runs`: one page of runs, and what all that match come to.

use std::collections::BTreeSet;

use anyhow::Result;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use serde_json::json;
use url::Url;

use super::{Frame, ListQuery, Origin, html};
use crate::event::Status;
use crate::github::Repository;
use crate::recipe::{Bundle, Recipe};
use crate::store::{DayTally, ListedRun, Repositories, RunFilter, RunId, Store, TrackRecord};
use crate::verdict::Verdict;

const PAGE_SIZE: usize = 50;
const PERIODS: [u16; 3] = [7, 30, 90];
const DAY: SignedDuration = SignedDuration::from_hours(24);

#[derive(Serialize)]
pub struct ListPage {
    filter: ListQuery,
    runs: Vec<Row>,
    /// The query that gives the next page.
    older: Option<String>,
    /// Over the filter's days.
    total: Tally,
    days: Vec<Day>,
    /// For all time, since a fate may come long after its run.
    track_record: Record,
    /// Those with runs that the viewer may read.
    repositories: BTreeSet<String>,
}

#[derive(Serialize)]
struct Row {
    run_id: RunId,
    title: String,
    recipe: String,
    status: Status,
    verdict: Option<Verdict>,
    created_at: Timestamp,
    cost_usd: f64,
    #[serde(flatten)]
    origin: Option<Origin>,
}

#[derive(Serialize)]
struct Record {
    #[serde(flatten)]
    counts: TrackRecord,
    cost_per_merge_usd: Option<f64>,
}

impl Record {
    async fn of(store: &Store, repositories: &Repositories) -> Result<Self> {
        let all = store.track_records().await?.into_iter();
        let counts: TrackRecord =
            all.filter(|(key, _)| repositories.include(key.github_id())).map(|(_, it)| it).sum();
        Ok(Self { cost_per_merge_usd: counts.cost_per_merge_usd(), counts })
    }
}

#[derive(Serialize)]
struct Day {
    date: Date,
    #[serde(flatten)]
    tally: Tally,
}

#[derive(Default, Serialize)]
struct Tally {
    runs: u64,
    proven: u64,
    refuted: u64,
    vacuous: u64,
    unverified: u64,
    unjudged: u64,
    cost_usd: f64,
}

impl Tally {
    fn add(&mut self, more: &DayTally) {
        *match more.verdict {
            Some(Verdict::Proven) => &mut self.proven,
            Some(Verdict::Refuted) => &mut self.refuted,
            Some(Verdict::Vacuous) => &mut self.vacuous,
            Some(Verdict::Unverified) => &mut self.unverified,
            None => &mut self.unjudged,
        } += more.runs;
        self.runs += more.runs;
        self.cost_usd += more.cost_usd;
    }
}

impl ListPage {
    /// Nothing on the page depends on a run outside `readable`.
    pub async fn load(
        store: &Store,
        readable: &Repositories,
        query: ListQuery,
        server: &Url,
    ) -> Result<Self> {
        let known = store.repositories_with_runs().await?;
        let known = known.iter().map(|json| serde_json::from_str(json));
        let mut known: Vec<Repository> = known.collect::<Result<_, _>>()?;
        known.retain(|repository| readable.include(Some(repository.id)));
        let is_asked = |repository: &&Repository| {
            query
                .repository
                .as_ref()
                .is_none_or(|it| it.eq_ignore_ascii_case(&repository.full_name))
        };
        let repositories = match (readable, &query.repository) {
            (Repositories::All, None) => Repositories::All,
            _ => Repositories::Only(known.iter().filter(is_asked).map(|it| it.id).collect()),
        };
        let filter = RunFilter {
            repositories: &repositories,
            verdict: query.verdict,
            status: query.status,
            recipe: query.recipe.as_deref(),
            number: query.number,
        };

        let mut runs = store.list_runs(&filter, query.before.as_ref(), PAGE_SIZE + 1).await?;
        let has_more = runs.len() > PAGE_SIZE;
        runs.truncate(PAGE_SIZE);
        let before = runs.last().filter(|_| has_more).map(ListedRun::cursor);
        let older = before.is_some().then(|| ListQuery { before, ..query.clone() }.to_string());

        let today = Timestamp::now().as_second() / DAY.as_secs();
        let first_day = today + 1 - i64::from(query.days);
        let mut days: Vec<_> = (first_day..=today).map(Day::numbered).collect::<Result<_>>()?;
        let mut total = Tally::default();
        for tally in store.tally_runs(&filter, first_day).await? {
            // Another machine's clock may have reached tomorrow.
            days[usize::try_from(tally.day.min(today) - first_day)?].tally.add(&tally);
            total.add(&tally);
        }
        Ok(Self {
            runs: runs.into_iter().map(|run| Row::of(run, server)).collect::<Result<_>>()?,
            repositories: known.into_iter().map(|repository| repository.full_name).collect(),
            track_record: Record::of(store, &repositories).await?,
            filter: query,
            older,
            total,
            days,
        })
    }

    pub fn html(&self, frame: &Frame) -> Result<String> {
        let newest = ListQuery { before: None, ..self.filter.clone() };
        let periods = PERIODS.map(|days| (days, ListQuery { days, ..newest.clone() }.to_string()));
        let in_sight = self.runs.iter().map(|run| run.recipe.as_str());
        let mut recipes: BTreeSet<&str> = in_sight.chain(self.filter.recipe.as_deref()).collect();
        for name in Bundle::built_in_names().chain([Recipe::CERTIFY]) {
            recipes.insert(name);
        }
        let view = json!({
            "query": self.filter.to_string(),
            "newest": self.filter.before.as_ref().map(|_| newest.to_string()),
            "periods": periods,
            "recipes": recipes,
            "statuses": <Status as strum::VariantNames>::VARIANTS,
        });
        html::render("list.html", Some(frame), self, &view)
    }
}

impl Day {
    fn numbered(day: i64) -> Result<Self> {
        let start = Timestamp::from_second(day * DAY.as_secs())?;
        Ok(Self { date: TimeZone::UTC.to_datetime(start).date(), tally: Tally::default() })
    }
}

impl Row {
    fn of(run: ListedRun, server: &Url) -> Result<Self> {
        let ListedRun { id, title, recipe, status, verdict, created_at, cost_usd, thread } = run;
        let origin = thread.map(|thread| Origin::of(&thread, server)).transpose()?;
        Ok(Self { run_id: id, title, recipe, status, verdict, created_at, cost_usd, origin })
    }
}
