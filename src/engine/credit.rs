//! Who and what took part in a run, so that its outcome can count for or against them.

use std::collections::HashMap;

use anyhow::Result;

use super::nodes::made_in;
use super::recipe_of;
use super::session::Session;
use crate::recipe::Recipe;
use crate::store::{AgentRun, Memory, Post, Provenance, Run, Store};

impl Session<'_> {
    /// Records which providers worked, in this run and those below it, and which lessons they were
    /// given. Returns the agent version of each of this run's nodes.
    pub async fn credit_agents(&self, memory: Memory<'_>) -> Result<HashMap<String, String>> {
        let (store, task) = (self.lease.store(), self.run.request.task_id());
        let mut agents = Vec::new();
        let credit = async |run: &Run, recipe: &Recipe, agents: &mut Vec<AgentRun>| {
            let versions = gather_agents(store, run, recipe, agents).await?;
            let mut given = Vec::new();
            for pack in &run.context.packs {
                let ran = pack.nodes.iter().find_map(|node| versions.get_key_value(node));
                let Some((node, agent_version)) = ran else { continue };
                let source = Provenance { run: &self.run.id, task: &task, node, agent_version };
                given.extend(pack.lessons.iter().map(|lesson| (lesson.id.as_str(), source)));
            }
            memory.note_given(&given).await?;
            anyhow::Ok(versions)
        };
        let own = credit(&self.current().await?, &self.recipe, &mut agents).await?;
        for id in store.descendants(&self.run.id).await? {
            let child = store.run(&id).await?;
            let recipe = recipe_of(&child, &self.engine.home, &self.site.repo)?;
            credit(&child, &recipe, &mut agents).await?;
        }
        memory.record_agents(&self.run.id, &agents).await?;
        Ok(own)
    }
}

/// Adds what each provider did in `run` to `agents`. Returns each node's last agent version.
async fn gather_agents(
    store: &Store,
    run: &Run,
    recipe: &Recipe,
    agents: &mut Vec<AgentRun>,
) -> Result<HashMap<String, String>> {
    let asks = recipe.graph.nodes().filter_map(|node| Some((&node.name, node.role.ask()?)));
    let (asks, mut versions): (HashMap<_, _>, _) = (asks.collect(), HashMap::new());
    for (node, made) in made_in(store, &run.id).await? {
        let Some(ask) = asks.get(&node) else { continue };
        for dispatch in made.dispatches {
            let (provider, has_answered) = (dispatch.provider, dispatch.failure.is_none());
            let model = dispatch.model.unwrap_or(dispatch.transport);
            let agent_version = format!("{provider}/{model}/{:.8}", ask.prompt.digest);
            versions.insert(node.clone(), agent_version.clone());
            let post = Post { recipe: recipe.name.clone(), role: ask.part, lane: dispatch.lane };
            if let Some(known) =
                agents.iter_mut().find(|it| it.post == post && it.provider == provider)
            {
                known.cost_usd += dispatch.cost_usd;
                known.has_answered &= has_answered;
            } else {
                let (node, cost_usd) = (node.clone(), dispatch.cost_usd);
                agents.push(AgentRun {
                    post,
                    provider,
                    model,
                    node,
                    agent_version,
                    has_answered,
                    cost_usd,
                });
            }
        }
    }
    Ok(versions)
}
