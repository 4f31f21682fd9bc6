//! A node that is a run of its own, on the parent's work so far and out of the parent's budget.

use std::fmt::Write;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::{Edit, Made, Product, Task, agents};
use crate::engine::session::Session;
use crate::engine::{Catalog, Engine, Job, Report, Site, keep_recipe, recipe_of};
use crate::event::Event;
use crate::kickoff::Kickoff;
use crate::recipe::Prompt;
use crate::store::{Lineage, NewRun, Point, Request, Run, RunDir, RunId};
use crate::verdict::{GateResult, Need, Outcome, Verdict};
use crate::workspace::CommitId;

pub async fn run(
    task: &Task<'_>,
    recipe: &str,
    kickoff: Option<&Prompt>,
    base: CommitId,
) -> Result<Made> {
    let Session { engine, lease, site, run: parent, scratch, .. } = task.session;
    let Point::Node(key) = &task.point else { anyhow::bail!("a child run needs a node") };
    let id = parent.id.child(&format!("{} {} {}", key.node, key.round, key.input_hash));
    let is_first_edit = task.given.tree == site.repo.tree_of(base)?;
    let start = if is_first_edit { base } else { task.session.commit(task.given.tree, base)? };
    if lease.store().find_run(&id).await?.is_none() {
        queue(task, &id, recipe, kickoff, start).await?;
    }

    let child_lease = lease.claim_child(&id).await?;
    // The child's base is in no history that a sandbox is otherwise shown.
    let repo = site.repo.clone().showing_only_bases(scratch.join(format!("{id}.git")));
    let child_site = Site { repo, ..(*site).clone() };
    let (observer, name) = (task.session.observer.clone(), task.node.name.clone());
    let relay =
        move |event: &Event| observer(&Event::Activity { detail: format!("{name}: {event}") });
    // Stopping the parent drops this, and then ends its children.
    let job = Job {
        lease: &child_lease,
        site: &child_site,
        delivery: None,
        observer: Arc::new(relay),
        cancel: CancellationToken::new(),
    };
    let child = drive(engine, job).await;
    child_lease.release(None).await?;
    let child = child?;

    let judgement = child
        .judgement
        .as_ref()
        .with_context(|| format!("the child run {id} was {}", child.status))?;
    let own_approvals = recipe_of(&child, &engine.home, &site.repo)?.policy.approvals;
    let tree = match (&judgement.overlay, judgement.head) {
        (Some(overlay), _) => Some(overlay.tree),
        (None, head) => head.map(|head| site.repo.tree_of(head)).transpose()?,
    };
    let account = judgement.account.clone().unwrap_or_default();
    let edit =
        tree.map(|tree| Edit { tree, account, summary: format!("is the work of the run {id}") });
    // The child's proof is the parent's only if it is about the same base and the same commit's tree.
    let may_prove = is_first_edit && judgement.overlay.is_none();
    let gate = Box::new(gate_of(task, &child, may_prove));
    if task.node.need == Need::Optional
        && !matches!(gate.outcome, Outcome::Proves | Outcome::Passed)
    {
        let dropped =
            task.gate(Outcome::NotApplicable, format!("Its work is dropped. {}", gate.summary));
        return Ok(Product::Child { edit: None, gate: dropped.into(), approvals: 0 }.into());
    }
    Ok(Product::Child { edit, gate, approvals: own_approvals.max(judgement.carried.approvals) }
        .into())
}

/// Boxed, because it is how driving a run comes to contain itself.
fn drive<'a>(engine: &'a Engine, job: Job<'a>) -> BoxFuture<'a, Result<Run>> {
    engine.drive(job).boxed()
}

async fn queue(
    task: &Task<'_>,
    id: &RunId,
    recipe: &str,
    kickoff: Option<&Prompt>,
    start: CommitId,
) -> Result<()> {
    let Session { engine, lease, site, run: parent, .. } = task.session;
    let lineage = lineage(task.session, &task.node.name)?;
    // Siblings may start together, so they count and are queued one at a time.
    let _turn = task.session.births.lock().await;
    let (others, limit) =
        (lease.store().descendants(&lineage.root).await?.len(), lineage.max_children);
    ensure!(
        others < limit as usize,
        "one more child run would pass `recursion.max_children`, which is {limit}"
    );

    let values = agents::common_values(task)?;
    let mut text = kickoff
        .map_or_else(|| Ok(task.session.kickoff.text.clone()), |template| template.fill(&values))?;
    for GateResult { summary, findings, .. } in task.given.refusals.iter() {
        write!(text, "\n\n# The last attempt was refused\n\n{summary}\n")?;
        findings.iter().try_for_each(|finding| write!(text, "\n{finding}\n"))?;
    }
    let Kickoff { text, title, .. } = Kickoff::parse("the child's kickoff", &text)?;
    let catalog = Catalog::new(&engine.home, &site.repo, parent.request.settings_from)?;
    let (recipe, selection) = catalog.choose_child(
        &text,
        recipe,
        &task.session.recipe,
        &parent.request.selection.origin,
    )?;
    keep_recipe(&RunDir::of(&engine.home, id), &recipe.bundle)?;
    let request = Request {
        settings_from: parent.request.settings_from,
        selection,
        lineage: Some(lineage),
        repository: parent.request.repository.clone(),
        trial: parent.request.trial,
        ..Request::new(title, Some(text), start)
    };
    lease.store().queue_run(NewRun { id, recipe: &recipe.name, request: &request }).await
}

/// A recipe can lower the caps that it inherits, and not raise them.
fn lineage(session: &Session<'_>, node: &str) -> Result<Lineage> {
    let (policy, above) = (&session.recipe.policy, session.run.request.lineage.as_ref());
    let generations =
        above.map_or(policy.max_depth, |above| above.generations_left.min(policy.max_depth));
    Ok(Lineage {
        parent: session.run.id.clone(),
        node: node.to_owned(),
        root: above.map_or(&session.run.id, |above| &above.root).clone(),
        generations_left: generations
            .checked_sub(1)
            .context("its child run would be deeper than `recursion.max_depth`")?,
        max_children: above
            .map_or(policy.max_children, |above| above.max_children.min(policy.max_children)),
        budget_usd: policy
            .budget_usd
            .into_iter()
            .chain(above.and_then(|above| above.budget_usd))
            .reduce(f64::min),
    })
}

fn gate_of(task: &Task<'_>, child: &Run, may_prove: bool) -> GateResult {
    let report = Report::of(child, &RunDir::of(&task.session.engine.home, &child.id));
    let held = report.gates.iter().find(|gate| gate.holds_delivery());
    let (outcome, why) = match (report.verdict, held) {
        (Verdict::Refuted, _) => (Outcome::Failed, None),
        (Verdict::Unverified, _) => (Outcome::Unmeasured, None),
        (_, Some(held)) => (Outcome::Unmeasured, Some(held.summary.clone())),
        (Verdict::Vacuous, None) => (Outcome::Vacuous, None),
        (Verdict::Proven, None) => {
            (if may_prove { Outcome::Proves } else { Outcome::Passed }, None)
        }
    };
    let why = why.unwrap_or_else(|| report.reasons.join(" "));
    GateResult {
        findings: report.findings().cloned().collect(),
        next_step: report.next_step.map(str::to_owned),
        obstacle: report.obstacle(),
        evidence: report.evidence().cloned(),
        ..task.gate(outcome, format!("The child run {} is {}: {why}", child.id, report.verdict))
    }
}
