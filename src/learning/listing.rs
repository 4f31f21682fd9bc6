//! The eight namespaces in one form, for people. Five hold lessons, and three hold measurements.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::teach::{has_faded, is_pattern};
use crate::store::{AgentTotal, BenchmarkResult, Lesson, Memory, Namespace, RunId, Version};

/// Of a namespace of measurements, only so many of the newest are searched.
const MAX_MEASUREMENTS: u32 = 2_000;

#[derive(Debug, Serialize)]
pub struct Entry {
    pub id: String,
    pub namespace: Namespace,
    pub text: String,
    /// The last that wrote it.
    pub run: Option<RunId>,
    /// A lesson's.
    #[serde(flatten)]
    pub evidence: Option<Evidence>,
}

#[derive(Debug, Serialize)]
pub struct Evidence {
    pub node: String,
    pub agent_version: String,
    pub created_at: Timestamp,
    pub seen: i64,
    pub helped: i64,
    pub missed: i64,
    pub weight: f64,
    pub is_pattern: bool,
    pub has_faded: bool,
}

/// At most `limit` that hold all of `words`.
pub async fn entries(
    memory: Memory<'_>,
    namespace: Namespace,
    words: &[String],
    limit: u32,
) -> Result<Vec<Entry>> {
    let measurements = match namespace {
        Namespace::Workflow => {
            memory.versions(None).await?.into_iter().rev().map(of_version).collect()
        }
        Namespace::AgentPerformance => {
            memory.agent_totals().await?.into_iter().map(of_agent).collect::<Result<_>>()?
        }
        Namespace::Benchmark => {
            let tasks = memory.merged_tasks(None, MAX_MEASUREMENTS).await?.into_iter();
            let tasks = tasks.map(|it| {
                (
                    it.run.to_string(),
                    format!("A task for {}: {}", it.recipe, it.title),
                    Some(it.run),
                )
            });
            let results = memory.benchmark_results(MAX_MEASUREMENTS).await?;
            tasks.chain(results.into_iter().map(of_result)).collect::<Vec<_>>()
        }
        _ => {
            return Ok(memory
                .lessons(namespace, words, limit)
                .await?
                .into_iter()
                .map(of_lesson)
                .collect());
        }
    };
    let holds_all = |(id, text, _): &Measurement| {
        let all = format!("{id} {text}").to_lowercase();
        words.iter().all(|word| all.contains(&word.to_lowercase()))
    };
    let found = measurements.into_iter().filter(holds_all).take(limit as usize);
    Ok(found.map(|(id, text, run)| Entry { id, namespace, text, run, evidence: None }).collect())
}

/// Its id, its text and its run.
type Measurement = (String, String, Option<RunId>);

fn of_version(Version { id, recipe, amendment, run, status, .. }: Version) -> Measurement {
    (id, format!("{recipe}, {status}: {amendment}"), run)
}

fn of_agent(total: AgentTotal) -> Result<Measurement> {
    let AgentTotal { recipe, role, provider, model, runs, successes, cost_usd, last_run } = total;
    let text = format!(
        "{model} as the {role} of {recipe}: {successes} of {runs} proven, for ${cost_usd:.2}"
    );
    Ok((provider, text, Some(last_run.parse()?)))
}

fn of_result(result: BenchmarkResult) -> Measurement {
    let BenchmarkResult { run, recipe, version, task, is_solved, cost_usd } = result;
    let version = if version.is_empty() { "as written" } else { &version };
    let word = if is_solved { "solved" } else { "failed" };
    (run.to_string(), format!("{recipe} {version} {word} {task}, for ${cost_usd:.2}"), Some(run))
}

fn of_lesson(lesson: Lesson) -> Entry {
    let (is_pattern, has_faded, text) = (is_pattern(&lesson), has_faded(&lesson), lesson.wording());
    let Lesson {
        id,
        namespace,
        node,
        run,
        agent_version,
        created_at,
        seen,
        helped,
        missed,
        weight,
        ..
    } = lesson;
    let evidence = Evidence {
        node,
        agent_version,
        created_at,
        seen,
        helped,
        missed,
        weight,
        is_pattern,
        has_faded,
    };
    Entry { id, namespace, text, run: Some(run), evidence: Some(evidence) }
}
