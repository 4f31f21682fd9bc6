//! The nodes that a model plays: planner, implementer and reviewer.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::answers::{Plan, Review, reason_for_giving_up};
use super::benches::Benches;
use super::checks::Subject;
use super::scope;
use super::session::{Made, Session};
use crate::config::Budget;
use crate::event::Event;
use crate::lanes::{Assignment, Meter};
use crate::recipe::{Node, NodeType, Prompt};
use crate::store::{Artifact, RunDir};
use crate::text::{count, one_line, shorten};
use crate::verdict::{GateKind, GateResult, Outcome};
use crate::workspace::TreeId;

const MAX_DIFF_BYTES: usize = 200_000;
const MAX_ACCOUNT_BYTES: usize = 4_000;
const CLARIFY: &str = "Say more exactly what is wrong and what should happen, and start a new run.";

/// A node, and how far the walk has come.
pub struct Context<'a> {
    pub session: &'a Session<'a>,
    pub node: &'a Node,
    pub round: u32,
    pub plan: Option<&'a Plan>,
    pub subject: Option<&'a Subject>,
    pub gates: &'a [GateResult],
    pub refusal: Option<&'a GateResult>,
}

/// Why the agents cannot go on. It says nothing about any patch.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Halt {
    pub cause: String,
    pub next_step: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Patch {
    pub tree: TreeId,
    pub account: String,
}

impl Halt {
    pub const MEND: &str = "Mend that, and start a new run.";

    pub fn new(cause: String, next_step: &str) -> Self {
        Self { cause, next_step: next_step.to_owned() }
    }
}

pub async fn plan(
    context: &Context<'_>,
    prompt: &Prompt,
    benches: &mut Benches<'_>,
) -> Result<Result<Plan, Halt>> {
    let Context { session, node, round, .. } = *context;
    let work = async {
        let mut artifacts = Vec::new();
        let plan = context.ask(prompt, json!({}), benches, &mut artifacts, Plan::read).await;
        if let Ok(plan) = &plan {
            let nodes: Vec<_> = session
                .recipe
                .graph
                .nodes()
                .map(|node| json!({"name": node.name, "type": node.role.node_type().to_string()}))
                .collect();
            let mut file = json!(plan);
            (file["recipe"], file["nodes"], file["edges"]) =
                (json!(session.recipe.name), json!(nodes), json!(session.recipe.graph.all_edges()));
            artifacts.push(session.dir.write_json("plan.json", &file)?);
        }
        let plan = plan.map_err(|error| context.halt(&error));
        Ok(context.made(plan, artifacts, |plan| one_line(&plan.objective, 200)))
    };
    session.checkpointed(&node.name, round, &(context.tree()?, context.refusal), work).await
}

pub async fn implement(
    context: &Context<'_>,
    prompt: &Prompt,
    benches: &mut Benches<'_>,
) -> Result<Result<Patch, Halt>> {
    let Context { session, node, round, plan, refusal, .. } = *context;
    let (repo, base) = (&session.site.repo, session.run.request.base);
    let work = async {
        let mut artifacts = Vec::new();
        let values = json!({"plan": plan, "refusal": refusal});
        let answer = context
            .ask(prompt, values, benches, &mut artifacts, |answer| Ok(answer.trim().to_owned()))
            .await;
        let patch = match answer {
            Ok(account) => take_patch(context, account, benches).await?,
            Err(error) => Err(context.halt(&error)),
        };
        benches.salvage().await?;
        let mut files = Vec::new();
        if let Ok(Patch { tree, account }) = &patch {
            files.extend(
                repo.changes(repo.tree_of(base)?, *tree)?.into_iter().map(|change| change.path),
            );
            let summary = json!({"status": "implemented", "round": round, "files_changed": files, "rationale": account});
            artifacts.push(session.write_patch(
                &RunDir::node_file(&node.name, round, RunDir::PATCH),
                base,
                *tree,
            )?);
            artifacts.push(session.dir.write_json("implementer-summary.json", &summary)?);
        }
        Ok(context.made(patch, artifacts, |_| {
            format!("changed {}: {}", count(files.len(), "file"), one_line(&files.join(", "), 200))
        }))
    };
    session.checkpointed(&node.name, round, &(context.tree()?, plan, refusal), work).await
}

/// The patch is what is in the worktree, whatever the implementer says of it.
async fn take_patch(
    context: &Context<'_>,
    account: String,
    benches: &mut Benches<'_>,
) -> Result<Result<Patch, Halt>> {
    let Context { session, node, .. } = *context;
    if let Some(reason) = reason_for_giving_up(&account) {
        return Ok(Err(Halt::new(
            format!("The {} gave up: {}", node.name, one_line(reason, 1000)),
            CLARIFY,
        )));
    }
    let bench = benches.agents().await?;
    bench.has_unsaved_work = false;
    Ok(match bench.worktree.snapshot() {
        Ok(tree) if tree == session.site.repo.tree_of(session.run.request.base)? => Err(Halt::new(
            format!("The {} finished without changing any file.", node.name),
            CLARIFY,
        )),
        Ok(tree) => Ok(Patch { tree, account: shorten(&account, MAX_ACCOUNT_BYTES).into_owned() }),
        Err(error) => Err(context.halt(&error)),
    })
}

/// The reviewer sees the kickoff, the diff and the evidence, but not the implementer's account.
pub async fn review(
    context: &Context<'_>,
    prompt: &Prompt,
    subject: &Subject,
    benches: &mut Benches<'_>,
) -> Result<GateResult> {
    let Context { session, node, round, gates, .. } = *context;
    let work = async {
        let mut artifacts = Vec::new();
        let gate = if let Some(earlier) =
            subject.reviews.iter().find(|review| review.name == node.name)
        {
            earlier.clone()
        } else {
            let repo = &session.site.repo;
            let diff = repo.patch(repo.tree_of(subject.base)?, subject.tree_with_tests())?;
            let gates: Vec<_> = gates.iter().filter(|gate| !gate.is_idle()).collect();
            let values = json!({"diff": shorten(&String::from_utf8_lossy(&diff), MAX_DIFF_BYTES), "gates": gates});
            match context.ask(prompt, values, benches, &mut artifacts, Review::read).await {
                Ok(review) => review.into_gate(&node.name),
                Err(error) => {
                    let Halt { cause, next_step } = context.halt(&error);
                    GateResult::new(&node.name, GateKind::Reviewer, Outcome::Unmeasured, cause)
                        .with_next_step(next_step)
                }
            }
        };
        Ok(Made::of_gate(GateResult { need: node.need, ..gate }, round, artifacts))
    };
    session.checkpointed(&node.name, round, &subject.identity(), work).await
}

impl Context<'_> {
    /// The tree that the node finds in its worktree.
    fn tree(&self) -> Result<TreeId> {
        let base = || self.session.site.repo.tree_of(self.session.run.request.base);
        self.subject.map_or_else(base, |subject| Ok(subject.tree_with_tests()))
    }

    /// Starts a new conversation in a worktree that holds nothing of the last one's.
    async fn ask<T>(
        &self,
        prompt: &Prompt,
        mut values: serde_json::Value,
        benches: &mut Benches<'_>,
        artifacts: &mut Vec<Artifact>,
        read: fn(&str) -> Result<T, String>,
    ) -> Result<T> {
        let Session { engine, lease, site, run, kickoff, dir, .. } = self.session;
        let file = |name| RunDir::node_file(&self.node.name, self.round, name);
        values["kickoff"] = json!(kickoff.text);
        values["round"] = json!(self.round);
        values["scope"] = json!(scope::Rules::of(self.session, run.request.base)?.to_string());
        values["test_command"] = json!(benches.judge(run.request.base)?.test_command());
        let text = prompt.render(&values)?;
        artifacts.push(dir.write(&file("prompt.md"), &text)?);

        let (node_type, tree) = (self.node.role.node_type(), self.tree()?);
        let bench = benches.agents().await?;
        bench.has_unsaved_work = node_type == NodeType::Implementer;
        let budget = engine.lanes.budget();
        let per_run_usd =
            site.settings.budget_usd.map_or(budget.per_run_usd, |own| own.min(budget.per_run_usd));
        let on_activity = self.session.on_activity();
        let assignment = Assignment {
            node: &self.node.name,
            node_type,
            keeps_edits: node_type == NodeType::Implementer,
            lane: &prompt.lane,
            round: self.round,
            prompt: &text,
            kickoff: &kickoff.text,
            base: (&site.repo, run.request.base),
            sandbox: &engine.sandbox,
            view: &bench.view,
            meter: Meter {
                store: lease.store(),
                run: &run.id,
                repository: &site.cache.to_string_lossy(),
                budget: Budget { per_run_usd, ..budget },
            },
            transcript: dir.path().join(file("transcript.jsonl")),
            journal: dir.path().join(file("journal")),
            on_activity: &*on_activity,
            on_dispatch: &drop,
        };
        let (answer, value) = engine
            .lanes
            .ask(
                &assignment,
                || bench.worktree.switch(tree),
                |answer| Ok((answer.to_owned(), read(answer)?)),
            )
            .await?;
        artifacts.push(dir.write(&file("output.md"), answer)?);
        crate::workspace::remove_all(&assignment.journal)?;
        Ok(value)
    }

    fn halt(&self, error: &anyhow::Error) -> Halt {
        Halt::new(
            format!(
                "The {} could not finish: {}.",
                self.node.name,
                format!("{error:#}").trim_end_matches('.')
            ),
            Halt::MEND,
        )
    }

    fn made<T>(
        &self,
        output: Result<T, Halt>,
        artifacts: Vec<Artifact>,
        summary: impl FnOnce(&T) -> String,
    ) -> Made<Result<T, Halt>> {
        let (node, round) = (self.node.name.clone(), self.round);
        let event = match &output {
            Ok(output) => Event::NodeFinished { node, round, summary: summary(output) },
            Err(halt) => Event::NodeFailed { node, round, cause: halt.cause.clone() },
        };
        Made { output, artifacts, events: vec![event] }
    }
}
