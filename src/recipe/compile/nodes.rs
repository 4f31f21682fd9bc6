//! Turning written nodes into ones that can run.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use strum::VariantNames;

use super::ports;
use crate::recipe::faults::Sheet;
use crate::recipe::prompt::VARIABLES;
use crate::recipe::written::{self, NodeKind, Workflow};
use crate::recipe::{Ask, Builtin, Check, Duty, Node, NodeType, Prompt, Role, Script, Voice};
use crate::text::digest;
use crate::verdict::Need;

const MAX_NAME_CHARS: usize = 64;
/// GitHub shows these beside the gates, under the same prefix.
const CHECK_RUN_NAMES: &[&str] = &["verdict", "approval"];

pub struct Reader<'a> {
    sheet: &'a Sheet<'a>,
    workflow: &'a Workflow,
    /// By path, so that a file that many nodes share is read, and faulted, once.
    prompts: HashMap<String, Option<Arc<Prompt>>>,
}

impl<'a> Reader<'a> {
    pub fn new(sheet: &'a Sheet<'a>, workflow: &'a Workflow) -> Self {
        Self { sheet, workflow, prompts: HashMap::new() }
    }

    /// `key` is the node's place in the file, such as `nodes.3`.
    pub fn node(&mut self, key: &str, written: &written::Node) -> Node {
        let (sheet, workflow, name) = (self.sheet, self.workflow, &written.name);
        if let Some(fault) = fault_in_name(name) {
            sheet.error(&format!("{key}.name"), fault);
        }
        let role = self.role(key, written);
        warn_of_idle_keys(sheet, key, written, &role);
        let is_optional = written.optional
            || matches!(role, Role::Reviewer(_, Voice::Advice) | Role::TestWriter(..));
        let seconds = written.timeout_minutes.filter(|minutes| *minutes > 0.0).map(|m| m * 60.0);
        let env =
            written.env.iter().filter_map(|(name, value)| Some((name.clone(), value.clone()?)));
        Node {
            description: written.description.clone(),
            need: if is_optional { Need::Optional } else { Need::Required },
            dispatch: written.dispatch_mode.unwrap_or(workflow.dispatch_mode),
            continues_on_fail: written.continue_on_fail.unwrap_or(workflow.continue_on_fail),
            is_reviewed: workflow.review_after_nodes.contains(name),
            seals: written.seals,
            remit: written.edits,
            time_limit: seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
            env: env.collect(),
            outputs: ports::outputs(sheet, key, written, &role),
            ..Node::new(name.clone(), role)
        }
    }

    /// What cannot be read has been recorded as an error, so the recipe will not run. It gets a
    /// blank in its place, so that the faults in its edges are found too.
    fn role(&mut self, key: &str, written: &written::Node) -> Role {
        let sheet = self.sheet;
        let needed = |field: &str, value: &Option<String>, what: &str| {
            let lacks =
                || sheet.refuse(key, format!("`{}` needs a `{field}`: {what}", written.name));
            given(value.as_ref()).map(str::to_owned).or_else(lacks)
        };
        let mut ask = |part| self.ask(key, written, part);
        match written.kind {
            NodeKind::Planner => Role::Planner(ask(NodeType::Planner)),
            NodeKind::Researcher => match written.writes {
                Some(writes) => Role::TestWriter(ask(NodeType::Researcher), writes),
                None => Role::Researcher(ask(NodeType::Researcher)),
            },
            NodeKind::Implementer => Role::Implementer(ask(NodeType::Implementer)),
            NodeKind::Reviewer => Role::Reviewer(ask(NodeType::Reviewer), Voice::Veto),
            NodeKind::Eval => Role::Reviewer(ask(NodeType::Reviewer), Voice::Advice),
            NodeKind::Reflector => Role::Reflector(ask(NodeType::Reflector)),
            NodeKind::Publisher => Role::Publisher,
            NodeKind::Rollback => Role::Rollback,
            NodeKind::Verifier => {
                let named = needed(
                    "verifier_ref",
                    &written.verifier_ref,
                    "a script in the recipe, or `builtin:tests`",
                );
                let (key, has_network) = (format!("{key}.verifier_ref"), written.network);
                let check = named.and_then(|named| verifier(sheet, &key, &named, has_network));
                Role::Check(check.unwrap_or(Check::Scripts {
                    scripts: Vec::new(),
                    duty: Duty::Guard,
                    has_network,
                }))
            }
            NodeKind::Subgraph => {
                let recipe = needed(
                    "recipe",
                    &written.recipe,
                    "the name of the one that its child run follows",
                );
                let kickoff = given(written.kickoff.as_ref());
                let kickoff =
                    kickoff.and_then(|named| self.prompt(&format!("{key}.kickoff"), named));
                Role::Child { recipe: recipe.unwrap_or_default(), kickoff }
            }
        }
    }

    fn ask(&mut self, key: &str, written: &written::Node, part: NodeType) -> Ask {
        let writes = written.writes.filter(|_| part == NodeType::Researcher);
        let usual = writes.map_or_else(
            || format!("prompts/{}.md", written.kind),
            |writes| format!("prompts/{writes}.md"),
        );
        let prompt = match given(written.prompt_ref.as_ref()) {
            Some(named) => self.prompt(&format!("{key}.prompt_ref"), named),
            None if self.sheet.bundle.get(&usual).is_some() => self.prompt(key, &usual),
            None => self.template(usual, Prompt::default_for(part, writes).as_bytes()),
        };
        let lane = given(written.model_lane.as_ref())
            .map_or_else(|| written.kind.to_string(), str::to_owned);
        Ask { part, lane, prompt: prompt.unwrap_or_default() }
    }

    fn prompt(&mut self, key: &str, named: &str) -> Option<Arc<Prompt>> {
        let path = self.sheet.file(key, named)?;
        let content = self.sheet.bundle.get(&path)?;
        self.template(path, content)
    }

    fn template(&mut self, path: String, content: &[u8]) -> Option<Arc<Prompt>> {
        let sheet = self.sheet;
        let read = |path: &String| {
            let place = format!("{}/{path}", sheet.bundle.place);
            match Prompt::new(place.clone(), String::from_utf8_lossy(content).into_owned()) {
                Ok(prompt) => {
                    let unknown = prompt.unknown_variables().map(|(name, line)| {
                        let known = VARIABLES.join(", ");
                        format!("{place}:{line}: `{name}` is always empty; use one of {known}")
                    });
                    sheet.elsewhere().warnings.extend(unknown);
                    Some(Arc::new(prompt))
                }
                Err(error) => {
                    let (line, detail) = (error.line().unwrap_or(1), error.detail());
                    sheet.elsewhere().errors.push(format!(
                        "{place}:{line}: {}; put braces that are meant as text between {{% raw %}} and {{% endraw %}}",
                        detail.unwrap_or("this is no template")
                    ));
                    None
                }
            }
        };
        self.prompts.entry(path).or_insert_with_key(read).clone()
    }
}

/// A name becomes part of paths and of check runs' names.
pub fn fault_in_name(name: &str) -> Option<String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    if name.is_empty() || name.len() > MAX_NAME_CHARS || !name.chars().all(is_plain) {
        let name = crate::text::one_line(name, MAX_NAME_CHARS);
        return Some(format!(
            "`{name}` cannot be a name; use up to {MAX_NAME_CHARS} letters, digits, `_` and `-`"
        ));
    }
    CHECK_RUN_NAMES.contains(&name).then(|| format!("the name `{name}` is taken; choose another"))
}

pub fn verifier(sheet: &Sheet<'_>, key: &str, named: &str, has_network: bool) -> Option<Check> {
    let Some(builtin) = named.strip_prefix("builtin:") else {
        let scripts = vec![script(sheet, key, named)?];
        return Some(Check::Scripts { scripts, duty: Duty::Proof, has_network });
    };
    builtin.parse().ok().map(Check::Builtin).or_else(|| {
        let known = Builtin::VARIANTS.join(", builtin:");
        sheet.refuse(key, format!("there is no `{named}`; choose from builtin:{known}"))
    })
}

/// The first line chooses the interpreter, as it would if the file could be executed.
pub fn script(sheet: &Sheet<'_>, key: &str, named: &str) -> Option<Script> {
    let path = sheet.file(key, named)?;
    let content = sheet.bundle.get(&path)?;
    let text = String::from_utf8_lossy(content);
    if text.trim().is_empty() {
        return sheet.refuse(key, format!("`{named}` is empty, and would pass anything; write it"));
    }
    let by_ending = || match path.rsplit_once('.').map(|(_, ending)| ending) {
        Some("py") => "python3",
        Some("js" | "mjs" | "cjs") => "node",
        _ => "bash",
    };
    let first_line = text.lines().next().and_then(|line| line.strip_prefix("#!"));
    let interpreter = first_line.unwrap_or_else(by_ending).split_whitespace().map(str::to_owned);
    Some(Script { interpreter: interpreter.collect(), digest: digest(content), path })
}

fn given(value: Option<&String>) -> Option<&str> {
    value.map(String::as_str).filter(|value| !value.is_empty())
}

fn warn_of_idle_keys(sheet: &Sheet<'_>, key: &str, written: &written::Node, role: &Role) {
    let is_set = |value: &Option<String>| given(value.as_ref()).is_some();
    let (asks, is_child) = (role.ask().is_some(), matches!(role, Role::Child { .. }));
    let is_script = matches!(role, Role::Check(Check::Scripts { .. }));
    let is_check = role.gate_kind().is_some();
    let minutes = written.timeout_minutes.unwrap_or_default();
    let keys = [
        ("model_lane", is_set(&written.model_lane), asks),
        ("prompt_ref", is_set(&written.prompt_ref), asks),
        ("verifier_ref", is_set(&written.verifier_ref), matches!(role, Role::Check(_))),
        ("recipe", is_set(&written.recipe), is_child),
        ("kickoff", is_set(&written.kickoff), is_child),
        ("optional", written.optional, !role.follows_verdict()),
        ("continue_on_fail", written.continue_on_fail.is_some(), is_check),
        ("recheck", written.recheck.is_some(), matches!(role, Role::Check(_))),
        ("seals", written.seals, role.edits()),
        ("writes", written.writes.is_some(), matches!(role, Role::TestWriter(..))),
        ("edits", written.edits.is_some(), role.edits()),
        ("network", written.network, is_script),
        ("timeout_minutes", minutes != 0.0, (asks || is_script) && minutes > 0.0),
        ("env", !written.env.is_empty(), asks || is_script),
        ("inputs", written.inputs.is_some(), asks || is_script || is_child),
    ];
    for (field, ..) in keys.iter().filter(|(_, is_set, applies)| *is_set && !applies) {
        let message = format!("`{field}` has no effect on `{}`; remove it", written.name);
        sheet.warn(&format!("{key}.{field}"), message);
    }
    for name in written.env.iter().filter_map(|(name, value)| value.is_none().then_some(name)) {
        sheet.warn(
            &format!("{key}.env.{name}"),
            format!("`{name}` has no value, so it has no effect"),
        );
    }
}
