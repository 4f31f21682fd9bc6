//! The artifacts that nodes leave, and who is given them.

use std::collections::HashMap;

use crate::config::yaml::{ListOr, TextOr};
use crate::recipe::bundle::inner_path;
use crate::recipe::faults::Sheet;
use crate::recipe::written::{self, Visibility};
use crate::recipe::{Check, Graph, Input, NodeId, Port, PortKind, Role};
use crate::verdict::Need;

use super::nodes::fault_in_name;

/// An input as a node declares it.
struct Socket {
    key: String,
    name: String,
    need: Need,
    takes_many: bool,
}

pub fn outputs(sheet: &Sheet<'_>, key: &str, node: &written::Node, role: &Role) -> Vec<Port> {
    let at = |part: &dyn std::fmt::Display| format!("{key}.outputs.{part}");
    let port = |key: String, name: Option<&String>, path: Option<&String>, kind, visibility| {
        let Some((name, path)) = name.zip(path) else {
            return sheet.refuse(&key, "an output needs both a `name` and a `path`");
        };
        let Some(path) = inner_path(path) else {
            return sheet
                .refuse(&key, format!("`{path}` leaves the run's directory; make it relative"));
        };
        let kind = kind_of(sheet, &key, &path, kind);
        Some(Port { name: name.clone(), path, kind, visibility })
    };
    let ports: Vec<_> = match &node.outputs {
        None => return Vec::new(),
        Some(ListOr::List(outputs)) => (0..)
            .zip(outputs)
            .filter_map(|(index, out)| {
                port(
                    at(&index),
                    out.name.as_ref(),
                    out.path.as_ref(),
                    out.kind.as_deref(),
                    out.visibility,
                )
            })
            .collect(),
        Some(ListOr::Map(outputs)) => outputs
            .iter()
            .filter_map(|(name, output)| match output {
                TextOr::Text(path) => {
                    port(at(name), Some(name), Some(path), None, Visibility::Consumer)
                }
                TextOr::Map(out) => port(
                    at(name),
                    Some(name),
                    out.path.as_ref(),
                    out.kind.as_deref(),
                    out.visibility,
                ),
            })
            .collect(),
    };
    let can_write = role.ask().is_some() || matches!(role, Role::Check(Check::Scripts { .. }));
    if !ports.is_empty() && (!can_write || role.follows_verdict()) {
        sheet.error(
            &format!("{key}.outputs"),
            format!("`{}` can have no outputs; remove them", node.name),
        );
    }
    ports
}

fn kind_of(sheet: &Sheet<'_>, key: &str, path: &str, written: Option<&str>) -> PortKind {
    let name = path.rsplit('/').next().unwrap_or(path);
    let by_name = match (name, name.rsplit_once('.').map(|(_, ending)| ending)) {
        ("plan.json", _) => PortKind::Plan,
        ("implementer-summary.json", _) => PortKind::Summary,
        (_, Some("patch" | "diff")) => PortKind::Patch,
        (_, Some("json")) => PortKind::Json,
        _ => PortKind::File,
    };
    match written {
        Some("json") if by_name == PortKind::File => PortKind::Json,
        None | Some("file" | "text" | "markdown" | "json") => by_name,
        Some("plan") => PortKind::Plan,
        Some("patch" | "diff") => PortKind::Patch,
        Some("summary") => PortKind::Summary,
        Some(other) => {
            let message =
                format!("the kind `{other}` has no effect; use file, json, plan, patch or summary");
            sheet.warn(&format!("{key}.kind"), message);
            by_name
        }
    }
}

/// Joins outputs to inputs, and knows at the end what was left unjoined.
pub struct Wiring<'a> {
    sheet: &'a Sheet<'a>,
    sockets: Vec<Vec<Socket>>,
}

impl<'a> Wiring<'a> {
    pub fn new(sheet: &'a Sheet<'a>, nodes: &[written::Node]) -> Self {
        let sockets = nodes.iter().enumerate().map(|(index, node)| sockets(sheet, index, node));
        Self { sheet, sockets: sockets.collect() }
    }

    /// `key` is the edge's place in the file.
    pub fn bind(
        &self,
        graph: &mut Graph,
        key: &str,
        edge: &written::Edge,
        [from, to]: [NodeId; 2],
    ) {
        let (output, input) = match (&edge.from_output, &edge.to_input) {
            (None, None) => return,
            (Some(output), Some(input)) => (output, input),
            _ => {
                return self
                    .sheet
                    .error(key, "an edge needs both `from_output` and `to_input`, or neither");
            }
        };
        let port = graph[from].outputs.iter().find(|port| port.name == *output);
        let socket = self.sockets[to.index()].iter().find(|socket| socket.name == *input);
        let (producer, consumer) = (&edge.from, &edge.to);
        let fault = match (port, socket) {
            (None, _) => {
                format!("`{producer}` has no output `{output}`; declare it under `outputs`")
            }
            (_, None) => format!("`{consumer}` has no input `{input}`; declare it under `inputs`"),
            (Some(port), _)
                if port.visibility == Visibility::SystemOnly
                    && !matches!(graph[to].role, Role::Check(_)) =>
            {
                format!(
                    "`{output}` is system_only, and `{consumer}` is no script; give it to a verifier"
                )
            }
            (Some(port), _)
                if port.kind == PortKind::Summary
                    && matches!(graph[to].role, Role::Reviewer(..)) =>
            {
                format!(
                    "`{consumer}` is a reviewer, and may not see the implementer's account; give it the patch"
                )
            }
            (_, Some(socket))
                if !socket.takes_many
                    && graph[to].inputs.iter().any(|bound| bound.name == *input) =>
            {
                format!("the input `{input}` of `{consumer}` is bound twice; mark it `many: true`")
            }
            (_, Some(socket)) => {
                let input =
                    Input { name: input.clone(), from, output: output.clone(), need: socket.need };
                return graph[to].inputs.push(input);
            }
        };
        self.sheet.error(key, fault);
    }

    pub fn finish(self, graph: &Graph) {
        let mut owners = HashMap::new();
        for (id, sockets) in graph.ids().zip(&self.sockets) {
            let node = &graph[id];
            let is_unbound =
                |socket: &&Socket| node.inputs.iter().all(|input| input.name != socket.name);
            for Socket { key, name, .. } in
                sockets.iter().filter(is_unbound).filter(|socket| socket.need == Need::Required)
            {
                let message = format!(
                    "the input `{name}` of `{}` is unbound; add an edge with `from_output` and `to_input: {name}`, or mark it `required: false`",
                    node.name
                );
                self.sheet.error(key, message);
            }
            for Port { path, .. } in &node.outputs {
                if let Some(other) = owners.insert(path, &node.name) {
                    let message =
                        format!("`{other}` and `{}` both write `{path}`; rename one", node.name);
                    self.sheet.error(&format!("nodes.{}.outputs", id.index()), message);
                }
            }
        }
    }
}

fn sockets(sheet: &Sheet<'_>, index: usize, node: &written::Node) -> Vec<Socket> {
    let socket =
        |part: &dyn std::fmt::Display, name: Option<&String>, input: Option<&written::Input>| {
            let key = format!("nodes.{index}.inputs.{part}");
            let name = name.cloned().unwrap_or_default();
            if let Some(fault) = fault_in_name(&name) {
                sheet.error(&key, fault);
            }
            let is_required = input.and_then(|input| input.required).unwrap_or(true);
            let need = if is_required { Need::Required } else { Need::Optional };
            Socket { key, name, need, takes_many: input.is_some_and(|input| input.many) }
        };
    match &node.inputs {
        None => Vec::new(),
        Some(ListOr::Map(inputs)) => {
            inputs.iter().map(|(name, input)| socket(name, Some(name), input.as_ref())).collect()
        }
        Some(ListOr::List(inputs)) => (0..)
            .zip(inputs)
            .map(|(position, input)| match input {
                TextOr::Text(name) => socket(&position, Some(name), None),
                TextOr::Map(input) => socket(&position, input.name.as_ref(), Some(input)),
            })
            .collect(),
    }
}
