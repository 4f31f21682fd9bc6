//! What passes between nodes through their ports, and what each kind of artifact must be.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::Task;
use super::given::Handover;
use crate::engine::benches::{Bench, show};
use crate::recipe::{Plan, Port, PortKind};
use crate::sandbox::{Access, Mount, View};
use crate::store::{Artifact, Output, RunDir};
use crate::text::{digest, shorten};
use crate::verdict::Need;
use crate::workspace::{ChangeKind, FileChange, is_patch, remove_all};

const MAX_BYTES: u64 = 64 << 20;
const MAX_BYTES_IN_PROMPT: usize = 100_000;

/// A port with the content that was left for it.
pub type Filled<'a> = (&'a Port, Vec<u8>);

pub fn read(dir: &RunDir, output: &Output) -> Result<Vec<u8>> {
    let Output { file, sha256, .. } = output;
    let content = fs::read(dir.path().join(file))
        .with_context(|| format!("the artifact {file} is missing"))?;
    ensure!(
        digest(&content) == *sha256,
        "the artifact {file} was altered: its hash is not the manifest's"
    );
    Ok(content)
}

/// Checks each input's hash and copies it to the node's own directory. Returns their text, by port.
pub fn receive(task: &Task<'_>) -> Result<BTreeMap<String, String>> {
    let (dir, mut texts) = (&task.session.dir, BTreeMap::<_, String>::new());
    if !task.given.inputs.is_empty() {
        remove_all(&dir.path().join(inputs_dir(task)))?;
    }
    for Handover { port, producer, need, output } in &task.given.inputs {
        let output = match (output, need) {
            (Some(output), _) => output,
            (None, Need::Optional) => continue,
            (None, Need::Required) => bail!("`{producer}` left nothing for its input `{port}`"),
        };
        let content = read(dir, output)?;
        dir.jot(&format!("{}/{port}/{}", inputs_dir(task), output.port.path), &content)?;
        let text = texts.entry(port.clone()).or_default();
        if task.given.inputs.iter().filter(|input| input.port == *port).count() > 1 {
            text.extend([if text.is_empty() { "" } else { "\n\n" }, "From ", producer, ":\n\n"]);
        }
        text.push_str(&shorten(String::from_utf8_lossy(&content).trim_end(), MAX_BYTES_IN_PROMPT));
    }
    Ok(texts)
}

fn inputs_dir(task: &Task<'_>) -> String {
    format!("workspace/inputs/{}", task.node.name)
}

/// The bench as this node sees it: with its own inputs, and nothing else of the run.
pub fn view(task: &Task<'_>, bench: &Bench) -> Result<View> {
    let (session, mut view) = (task.session, bench.view.clone());
    let in_run = |path: &str| Some(session.dir.path().join(path)).filter(|path| path.exists());
    let is_script = !task.node.role.scripts().is_empty();
    let places = [
        ("MINI_ORK_RUN_DIR", "out", Some(bench.desk.clone())),
        (
            "MINI_ORK_INPUTS",
            "inputs",
            task.given.inputs.first().and_then(|_| in_run(&inputs_dir(task))),
        ),
        ("MINI_ORK_CHANGES_PATH", "changes", is_script.then(|| list_changes(task)).transpose()?),
        ("MINI_ORK_RECIPE_DIR", "recipe", is_script.then(|| session.dir.recipe())),
        (
            "MINI_ORK_KICKOFF_PATH",
            RunDir::KICKOFF,
            is_script.then(|| in_run(RunDir::KICKOFF)).flatten(),
        ),
        (
            "MINI_ORK_PLAN_PATH",
            RunDir::PLAN,
            task.given.plan.as_ref().filter(|_| is_script).and_then(|_| in_run(RunDir::PLAN)),
        ),
    ];
    view.env.extend(task.node.env.clone());
    for (variable, name, source) in places {
        if let Some(source) = source {
            let access = if source == bench.desk { Access::ReadWrite } else { Access::ReadOnly };
            show(&session.engine.sandbox, &mut view, variable, Mount::new(source, name, access));
        }
    }
    Ok(view)
}

/// What the patch changes, as `git diff --name-status` lists it. A script gets the same list on the base.
fn list_changes(task: &Task<'_>) -> Result<PathBuf> {
    let (repo, subject) = (&task.session.site.repo, task.given.subject.as_ref());
    let name = subject.map_or("none".to_owned(), |subject| subject.tree.to_string());
    let file = task.session.scratch.join(format!("changes-{name}"));
    if !file.exists() {
        let changes =
            subject.map(|it| repo.changes(repo.tree_of(it.base)?, it.tree)).transpose()?;
        let line = |FileChange { path, kind }| {
            let letter = match kind {
                ChangeKind::Added => "A",
                ChangeKind::Modified => "M",
                ChangeKind::Deleted => "D",
            };
            [letter, "\t", &path.replace('\n', "\\n"), "\n"].concat()
        };
        fs::write(&file, changes.into_iter().flatten().map(line).collect::<String>())?;
    }
    Ok(file)
}

/// Leaves nothing of the last node's, and a directory for each of `ports`.
pub fn clear_desk(desk: &Path, ports: &[Port]) -> Result<()> {
    for entry in fs::read_dir(desk)? {
        remove_all(&entry?.path())?;
    }
    for port in ports {
        desk.join(&port.path).parent().map(fs::create_dir_all).transpose()?;
    }
    Ok(())
}

/// What was written for each of `ports`. A node's only output may be its `answer` instead.
/// The error is worded for the node, which may be asked to mend it.
pub fn gather<'a>(
    desk: &Path,
    ports: &[&'a Port],
    answer: Option<&[u8]>,
) -> Result<Vec<Filled<'a>>, String> {
    let fill = |port: &&'a Port| {
        let Port { name, path, kind, .. } = port;
        let content = match written_at(desk, path) {
            Some(file) if file.metadata().is_ok_and(|file| file.len() > MAX_BYTES) => {
                return Err(format!(
                    "the output `{name}` is larger than the limit of {} MiB",
                    MAX_BYTES >> 20
                ));
            }
            Some(file) => fs::read(file)
                .map_err(|error| format!("the output `{name}` cannot be read: {error}"))?,
            None => answer.filter(|_| ports.len() == 1).unwrap_or_default().to_vec(),
        };
        if content.trim_ascii().is_empty() {
            return Err(format!(
                "the output `{name}` is missing or empty; write it to $MINI_ORK_RUN_DIR/{path}"
            ));
        }
        check(*kind, &content)
            .map_err(|fault| format!("the output `{name}` is malformed: {fault}"))?;
        Ok((*port, content))
    };
    ports.iter().map(fill).collect()
}

/// A link that a node leaves must not make the host read anything else.
fn written_at(desk: &Path, path: &str) -> Option<PathBuf> {
    let (file, desk) = (desk.join(path).canonicalize().ok()?, desk.canonicalize().ok()?);
    (file.starts_with(desk) && file.is_file()).then_some(file)
}

fn check(kind: PortKind, content: &[u8]) -> Result<(), String> {
    let json = || {
        serde_json::from_slice::<Value>(content).map_err(|error| format!("it is no JSON: {error}"))
    };
    let demand =
        |holds: bool, what: &str| if holds { Ok(()) } else { Err(format!("it must {what}")) };
    match kind {
        PortKind::File => Ok(()),
        PortKind::Json => json().map(drop),
        PortKind::Plan => Plan::from_json(json()?).map(drop),
        PortKind::Patch => demand(is_patch(content), "be a patch as `git diff` writes it"),
        PortKind::Summary => {
            let summary = json()?;
            let has_files =
                summary["files_changed"].as_array().is_some_and(|files| !files.is_empty());
            demand(
                summary["status"].is_string() && has_files,
                "have a `status` and a list of `files_changed`",
            )
        }
    }
}

/// Makes the outputs durable, since later nodes are resumed from them.
pub fn keep(task: &Task<'_>, filled: Vec<Filled<'_>>) -> Result<Vec<Output>> {
    let keep = |(port, content): Filled<'_>| {
        let file = task.file(&format!("artifacts/{}", port.path));
        let Artifact { path, sha256, bytes } = task.session.dir.write(&file, content)?;
        Ok(Output { port: port.clone(), file: path, sha256, bytes })
    };
    filled.into_iter().map(keep).collect()
}

/// Returns the records of the outputs. The manifest is for people: hashes are checked against the checkpoint.
pub fn write_manifest(task: &Task<'_>, outputs: &[Output]) -> Result<Vec<Artifact>> {
    if !outputs.is_empty() {
        let manifest = json!({"node": task.node.name, "round": task.round, "outputs": outputs});
        task.session.dir.jot(
            &format!("workspace/manifests/{}.outputs.json", task.node.name),
            format!("{manifest:#}\n"),
        )?;
    }
    let record = |it: &Output| Artifact {
        path: it.file.clone(),
        sha256: it.sha256.clone(),
        bytes: it.bytes,
    };
    Ok(outputs.iter().map(record).collect())
}
