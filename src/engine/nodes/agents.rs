//! The nodes that a model plays.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use serde_json::{Value, json};

use super::answers::{self, Planned, Review, reason_for_giving_up};
use super::artifacts::{self, Filled};
use super::{Edit, Halt, Made, Product, Task};
use crate::config::Budget;
use crate::engine::benches::{Bench, Benches, Purpose};
use crate::engine::session::Session;
use crate::lanes::{Assignment, Meter};
use crate::recipe::{Ask, NodeType, Port, PortKind, Role, Voice};
use crate::store::{Artifact, RepoKey, RunDir};
use crate::text::{count, one_line, shorten};
use crate::workspace::remove_all;

const MAX_DIFF_BYTES: usize = 200_000;
const MAX_ACCOUNT_BYTES: usize = 4_000;
const MAX_NOTES_BYTES: usize = 32_000;

pub async fn plan<'a>(
    task: &Task<'a>,
    ask: &Ask,
    benches: &'a Benches<'a>,
    files: &mut Vec<Artifact>,
) -> Result<Made> {
    let mut bench = benches.borrow(Purpose::Agent).await?;
    let read = |answer: &str| {
        let planned = Planned::read(answer, task.given.may_ask)?;
        let content = match &planned {
            Planned::Plan(plan) => Some(json!(plan).to_string()),
            Planned::Question(_) => None,
        };
        Ok((planned, content.map_or(Owed::Nothing, Owed::FilesOr)))
    };
    let (planned, filled) = converse(task, ask, benches, &mut bench, read).await?;
    let plan = match planned {
        Planned::Plan(plan) => plan,
        Planned::Question(question) => return Ok(Product::Question(question).into()),
    };
    files.push(task.session.dir.write_json(RunDir::PLAN, &task.session.plan_file(Some(&plan)))?);
    Ok(Made { outputs: artifacts::keep(task, filled)?, ..Product::Plan(plan).into() })
}

pub async fn research<'a>(task: &Task<'a>, ask: &Ask, benches: &'a Benches<'a>) -> Result<Made> {
    let mut bench = benches.borrow(Purpose::Agent).await?;
    let read = |answer: &str| {
        Ok((shorten(answer.trim(), MAX_NOTES_BYTES).into_owned(), Owed::FilesOr(answer.to_owned())))
    };
    let (notes, filled) = converse(task, ask, benches, &mut bench, read).await?;
    Ok(Made { outputs: artifacts::keep(task, filled)?, ..Product::Notes(notes).into() })
}

/// The patch is what is in the worktree, whatever the implementer says of it.
pub async fn implement<'a>(
    task: &Task<'a>,
    ask: &Ask,
    benches: &'a Benches<'a>,
    files: &mut Vec<Artifact>,
) -> Result<Made> {
    let (session, name) = (task.session, &task.node.name);
    let halt = |cause| Ok(Product::Halt(Halt::new(cause, Halt::CLARIFY)).into());
    let mut bench = benches.borrow(Purpose::Agent).await?;
    bench.unsaved_work_of = Some(&task.node.name);
    let read = |answer: &str| {
        let owed = if reason_for_giving_up(answer).is_some() { Owed::Nothing } else { Owed::Files };
        Ok((answer.trim().to_owned(), owed))
    };
    let (account, mut filled) = converse(task, ask, benches, &mut bench, read).await?;
    if let Some(reason) = reason_for_giving_up(&account) {
        return halt(format!("The {name} gave up: {}", one_line(reason, 1000)));
    }
    bench.unsaved_work_of = None;
    let tree = bench.worktree.snapshot()?;
    let changes = session.site.repo.changes(session.site.repo.tree_of(benches.base)?, tree)?;
    // In a later round it may stand by its work.
    if changes.is_empty() || tree == task.given.tree && task.given.refusals.is_empty() {
        return halt(format!("The {name} finished without changing any file."));
    }

    let account = shorten(&account, MAX_ACCOUNT_BYTES).into_owned();
    let paths: Vec<_> = changes.into_iter().map(|change| change.path).collect();
    let patch = session.patch(benches.base, tree)?;
    let summary = json!({"status": "implemented", "node": name, "round": task.round, "files_changed": paths, "rationale": account});
    files.push(session.dir.write(&task.file(RunDir::PATCH), &patch)?);
    files.push(session.dir.write_json("implementer-summary.json", &summary)?);
    for port in task.node.outputs.iter().filter(|port| is_made_by_us(ask, port)) {
        filled.push((
            port,
            if port.kind == PortKind::Patch {
                patch.clone()
            } else {
                format!("{summary:#}\n").into()
            },
        ));
    }
    let summary =
        format!("changed {}: {}", count(paths.len(), "file"), one_line(&paths.join(", "), 200));
    Ok(Made {
        outputs: artifacts::keep(task, filled)?,
        ..Product::Edit(Edit { tree, account, summary }).into()
    })
}

/// The reviewer sees the kickoff, the diff and the evidence, but not the implementer's account.
pub async fn review<'a>(
    task: &Task<'a>,
    ask: &Ask,
    voice: Voice,
    benches: &'a Benches<'a>,
) -> Result<Made> {
    if let Some(earlier) =
        task.given.earlier_review.as_ref().filter(|_| task.node.outputs.is_empty())
    {
        return Ok(earlier.clone().into());
    }
    let mut bench = benches.borrow(Purpose::Agent).await?;
    let read = |answer: &str| {
        let json = answers::last_object(answer)?;
        let content = json.to_string();
        Ok(((Review::from_json(json.clone())?, json), Owed::FilesOr(content)))
    };
    let ((review, json), filled) = converse(task, ask, benches, &mut bench, read).await?;
    let gate = Box::new(task.own(review.into_gate(voice)));
    Ok(Made {
        outputs: artifacts::keep(task, filled)?,
        ..Product::Gate { gate, answer: Some(json) }.into()
    })
}

/// What an answer obliges its node to leave on its ports.
pub(super) enum Owed {
    Nothing,
    Files,
    /// A file for each, or this text for the only one.
    FilesOr(String),
}

/// An implementer's patch and summary are taken from git, not from its word.
fn is_made_by_us(ask: &Ask, port: &Port) -> bool {
    ask.part == NodeType::Implementer && matches!(port.kind, PortKind::Patch | PortKind::Summary)
}

/// Starts a new conversation at a bench that holds nothing of the last one's.
pub(super) async fn converse<'a, T>(
    task: &Task<'a>,
    ask: &Ask,
    benches: &Benches<'_>,
    bench: &mut Bench,
    read: impl Fn(&str) -> Result<(T, Owed), String>,
) -> Result<(T, Vec<Filled<'a>>)> {
    let (Session { engine, lease, site, run, kickoff, dir, ceiling, .. }, node) =
        (task.session, task.node);
    let ports: Vec<_> = node.outputs.iter().filter(|port| !is_made_by_us(ask, port)).collect();
    let mut values = values(task, benches).await?;
    if ask.part == NodeType::Implementer || ports.len() > 1 {
        values.insert("outputs", json!(ports));
    }
    let prompt = ask.prompt.brief(ask.part, values)?;

    let (view, on_activity) = (artifacts::view(task, bench)?, task.session.on_activity());
    // A writer of tests may share a researcher's lane, but not its route.
    let (is_routed, cache) = (!node.sets_the_measure(), site.cache.to_string_lossy());
    let assignment = Assignment {
        node: &node.name,
        node_type: ask.part,
        keeps_edits: node.role.edits() || matches!(node.role, Role::TestWriter(..)),
        lane: &ask.lane,
        routed_to: task.session.context().provider_for(ask.part, &ask.lane).filter(|_| is_routed),
        round: task.round,
        prompt: &prompt,
        kickoff: &kickoff.text,
        base: (&site.repo, run.request.settings_from),
        sandbox: &engine.sandbox,
        view: &view,
        meter: Meter {
            store: lease.store(),
            run: &run.id,
            repository: run.request.repository.as_ref().map_or(&cache, RepoKey::as_str),
            budget: Budget { per_run_usd: ceiling.usd, ..engine.lanes.budget() },
        },
        transcript: dir.path().join(task.file("transcript.jsonl")),
        journal: dir.path().join(task.file(RunDir::JOURNAL)),
        on_activity: &*on_activity,
        on_dispatch: &|dispatch| task.dispatches().push(dispatch),
    };
    let Bench { worktree, desk, .. } = bench;
    let reset = || {
        worktree.switch(task.given.tree).and_then(|()| artifacts::clear_desk(desk, &node.outputs))
    };
    let read_all = |answer: &str| {
        let (value, owed) = read(answer)?;
        let filled = match owed {
            Owed::Nothing => Vec::new(),
            Owed::Files => artifacts::gather(desk, &ports, None)?,
            Owed::FilesOr(text) => artifacts::gather(desk, &ports, Some(text.as_bytes()))?,
        };
        Ok((answer.to_owned(), value, filled))
    };
    let asking = async {
        // The agent is started first, so that the prompt is filed while it loads.
        let filing = async { dir.jot(&task.file("prompt.md"), &prompt) };
        let (answer, filed) =
            tokio::join!(biased; engine.lanes.ask(&assignment, reset, read_all), filing);
        filed.and(answer)
    };
    let (answer, value, filled) = match node.time_limit {
        Some(limit) => {
            let answered = tokio::time::timeout(limit, asking).await;
            answered.map_err(|_| anyhow!("it ran past its `timeout_minutes`"))??
        }
        None => asking.await?,
    };
    dir.jot(&task.file("output.md"), answer)?;
    remove_all(&assignment.journal)?;
    Ok((value, filled))
}

async fn values(task: &Task<'_>, benches: &Benches<'_>) -> Result<BTreeMap<&'static str, Value>> {
    let (given, rules) = (&task.given, benches.house_rules().await?);
    let mut values = common_values(task)?;
    values.extend([("scope", json!(rules.scope)), ("test_command", json!(rules.test_command))]);
    if matches!(task.node.role, Role::TestWriter(..)) {
        values.remove("scope");
    }
    values.extend([("gates", json!(given.evidence)), ("verdict", json!(given.verdict))]);
    values.insert("lessons", json!(task.session.context().lessons_of(&task.node.name)));
    if given.subject.is_some() {
        let diff = task.session.patch(benches.base, given.tree)?;
        values.insert("diff", json!(shorten(&String::from_utf8_lossy(&diff), MAX_DIFF_BYTES)));
    }
    Ok(values)
}

/// What both a prompt and a child's kickoff may use.
pub fn common_values(task: &Task<'_>) -> Result<BTreeMap<&'static str, Value>> {
    let (given, kickoff) = (&task.given, &task.session.kickoff.text);
    Ok(BTreeMap::from([
        ("kickoff", json!(kickoff)),
        ("KICKOFF_CONTENT", json!(kickoff)),
        ("node", json!(task.node.name)),
        ("description", json!(task.node.description.as_deref().unwrap_or_default())),
        ("round", json!(task.round)),
        ("plan", json!(given.plan)),
        ("research", json!(given.research)),
        ("reproduction", json!(given.blind_tests)),
        ("inputs", json!(artifacts::receive(task)?)),
        ("answers", json!(given.answers)),
        ("refusals", json!(*given.refusals)),
    ]))
}
