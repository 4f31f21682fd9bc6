//! A run's page.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use url::Url;

use super::diff::Diff;
use super::files::{Excerpt, Files};
use super::graph::Graph;
use super::layout::Layout;
use super::timeline::{self, Entry};
use super::{Frame, Origin, html};
use crate::engine::Report;
use crate::store::{self, Judgement, NodeCost, Run, RunDir, RunId, Store};
use crate::verdict::{Hold, Hunk, Verdict};

const MAX_ENTRIES: usize = 500;
const MAX_PATCH_BYTES: usize = 8 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// Someone who could read the run directory itself.
    Operator,
    /// Someone who can read the repository.
    Reader,
}

#[derive(Serialize)]
pub struct RunPage {
    /// The [`Report`], whose verdict is UNVERIFIED until there is one.
    #[serde(flatten)]
    report: Value,
    is_judged: bool,
    /// Its status, or `interrupted`.
    standing: String,
    /// `gc` has removed its events and files.
    is_collected: bool,
    /// The scope gate refused the patch, which may hold a secret. So may what models said of it.
    is_withheld: bool,
    title: String,
    created_at: Timestamp,
    #[serde(flatten)]
    origin: Option<Origin>,
    hunks: HunkCount,
    #[serde(flatten)]
    change: Option<Change>,
    graph: Graph,
    timeline: Vec<Entry>,
    /// The oldest.
    timeline_left_out: usize,
    logs: Vec<Log>,
    kickoff: Option<Excerpt>,
    prompts: Vec<Exchange>,
    costs: Vec<NodeCost>,
    children: Vec<Child>,
    #[serde(skip)]
    idle_gates: Vec<String>,
    #[serde(skip)]
    files: Files,
}

#[derive(Serialize)]
struct HunkCount {
    held: usize,
    all: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Change {
    Diff(Diff),
    /// One that is too large to lay out, or that a masked secret has spoiled.
    Patch(Excerpt),
}

#[derive(Serialize)]
struct Log {
    gate: String,
    #[serde(flatten)]
    excerpt: Excerpt,
}

/// What a node's model was asked in one round, and its last word.
#[derive(Serialize)]
struct Exchange {
    node: String,
    round: u32,
    prompt: Excerpt,
    answer: Option<Excerpt>,
}

#[derive(Serialize)]
struct Child {
    run_id: RunId,
    recipe: String,
    standing: String,
    verdict: Option<Verdict>,
    cost_usd: f64,
}

impl RunPage {
    /// What it is called among a run's files.
    pub const FILE: &str = "page.html";

    /// `server` is GitHub's, for links.
    pub async fn load(store: &Store, run: &Run, audience: Audience, server: &Url) -> Result<Self> {
        let id = &run.id;
        let (events, decisions) = (store.dated_events(id).await?, store.dated_decisions(id).await?);
        let mut timeline = timeline::of(&events, &decisions, run.is_held.then(Timestamp::now));
        let mut files = Files::of(store, id).await?;
        // The first plan.json is not written atomically, so a reader may find half of it.
        let plan = files.read(RunDir::PLAN).await?.and_then(|it| serde_json::from_slice(&it).ok());
        let graph = Graph::of(plan, run, &timeline);
        let timeline_left_out = timeline.len().saturating_sub(MAX_ENTRIES);
        timeline.drain(..timeline_left_out);

        let mut report = Report::of(run, &store.dir_of(id));
        let is_unchecked = |it: &Judgement| it.head.is_some() && !it.is_within_scope();
        let is_withheld =
            audience == Audience::Reader && run.judgement.as_ref().is_some_and(is_unchecked);
        let hunks = report.evidence().map_or(&[][..], |evidence| &evidence.hunks);
        let held = hunks.iter().filter(|hunk| matches!(hunk.hold, Hold::Held { .. })).count();
        let logs = logs(&mut files, &report).await?;
        let kickoff = run.request.kickoff.as_ref();
        let (change, prompts) = if is_withheld {
            (None, Vec::new())
        } else {
            let patch = files.read(RunDir::PATCH).await?.filter(|_| report.head.is_some());
            (patch.map(|patch| Change::of(&patch, hunks)), exchanges(&mut files, &timeline).await?)
        };
        let spoken = prompts.iter().flat_map(|it| [Some(&it.prompt), it.answer.as_ref()]).flatten();
        let excerpts = logs.iter().map(|log| &log.excerpt).chain(spoken);
        let patch = change.is_some().then(|| RunDir::PATCH.to_owned());
        report.files = patch.into_iter().chain(excerpts.map(|it| it.path.clone())).collect();
        let idle = report.gates.iter().filter(|gate| gate.is_idle());

        Ok(Self {
            report: serde_json::to_value(&report)?,
            is_judged: run.judgement.is_some(),
            standing: run.standing(),
            is_collected: run.is_collected,
            is_withheld,
            title: run.request.title.clone(),
            created_at: run.created_at,
            origin: store.thread_of(id).await?.map(|it| Origin::of(&it, server)).transpose()?,
            hunks: HunkCount { held, all: hunks.len() },
            kickoff: kickoff.map(|text| Excerpt::of(RunDir::KICKOFF.to_owned(), text.as_bytes())),
            costs: store.node_costs(id).await?,
            children: store.children(run).await?.iter().map(Child::of).collect(),
            idle_gates: idle.map(|gate| gate.name.clone()).collect(),
            change,
            graph,
            timeline,
            timeline_left_out,
            logs,
            prompts,
            files,
        })
    }

    /// The whole of a file, if the page shows any of it.
    pub async fn file(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let is_in_files =
            self.report["files"].as_array().is_some_and(|all| all.contains(&path.into()));
        let is_shown = is_in_files || self.kickoff.as_ref().is_some_and(|it| it.path == path);
        if is_shown { self.files.read(path).await } else { Ok(None) }
    }

    /// With no `frame` it stands alone: it has no script, and no link to another page of ours.
    pub fn html(&self, frame: Option<&Frame>) -> Result<String> {
        let steps = self.timeline.iter().filter_map(|entry| entry.step.as_ref());
        let worked = steps.map(|step| step.after_seconds + step.seconds).fold(0.0, f64::max);
        let view = json!({"layout": Layout::of(&self.graph), "worked": worked, "idle_gates": self.idle_gates});
        html::render("run.html", frame, self, &view)
    }
}

async fn logs(files: &mut Files, report: &Report<'_>) -> Result<Vec<Log>> {
    let names = report.gates.iter().map(|gate| gate.name.clone());
    let mut logs = Vec::new();
    for gate in names.chain([store::Step::Preflight.to_string()]) {
        let excerpt = files.excerpt(RunDir::log_name(&gate)).await?;
        logs.extend(excerpt.map(|excerpt| Log { gate, excerpt }));
    }
    Ok(logs)
}

async fn exchanges(files: &mut Files, timeline: &[Entry]) -> Result<Vec<Exchange>> {
    let mut exchanges: Vec<Exchange> = Vec::new();
    for step in timeline.iter().filter_map(|entry| entry.step.as_ref()) {
        let (node, round) = (step.node.clone(), step.round);
        let path = |name| RunDir::node_file(&node, round, name);
        if exchanges.iter().all(|known| known.prompt.path != path("prompt.md"))
            && let Some(prompt) = files.excerpt(path("prompt.md")).await?
        {
            let answer = files.excerpt(path("output.md")).await?;
            exchanges.push(Exchange { node, round, prompt, answer });
        }
    }
    Ok(exchanges)
}

impl Change {
    fn of(patch: &[u8], hunks: &[Hunk]) -> Self {
        let diff = (patch.len() <= MAX_PATCH_BYTES).then(|| Diff::parse(patch, hunks).ok());
        diff.flatten()
            .map_or_else(|| Self::Patch(Excerpt::of(RunDir::PATCH.to_owned(), patch)), Self::Diff)
    }
}

impl Child {
    fn of(run: &Run) -> Self {
        Self {
            run_id: run.id.clone(),
            recipe: run.recipe.clone(),
            standing: run.standing(),
            verdict: run.judgement.as_ref().map(Judgement::verdict),
            cost_usd: run.cost_usd,
        }
    }
}
