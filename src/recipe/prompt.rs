//! Prompts are templates. What a node must know and its template leaves out is added below it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde_json::{Value, json};

use super::{NodeType, Writes};
use crate::text::digest;

/// What a template may use. The first two are the same.
pub const VARIABLES: &[&str] = &[
    "kickoff",
    "KICKOFF_CONTENT",
    "node",
    "description",
    "round",
    "scope",
    "test_command",
    "plan",
    "research",
    "reproduction",
    "inputs",
    "outputs",
    "answers",
    "lessons",
    "refusals",
    "diff",
    "gates",
    "verdict",
];
const APPENDIX: &str = "appendix";
/// Ends a template that loops for ever.
const MAX_STEPS: u64 = 1_000_000;

static TEMPLATES: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Chainable);
    templates.set_fuel(Some(MAX_STEPS));
    templates.set_syntax(SyntaxConfig::builder().trim_blocks(true).build().expect("a syntax"));
    let appendix = include_str!("prompts/appendix.md");
    templates.add_template(APPENDIX, appendix).expect("a valid template");
    templates
});

#[derive(Debug, Default)]
pub struct Prompt {
    place: String,
    template: String,
    uses: BTreeSet<String>,
    pub digest: String,
}

impl Prompt {
    pub(super) fn new(place: String, template: String) -> Result<Self, minijinja::Error> {
        let mut uses: BTreeSet<_> = TEMPLATES
            .template_from_str(&template)?
            .undeclared_variables(false)
            .into_iter()
            .collect();
        uses.retain(|name| TEMPLATES.globals().all(|(global, _)| global != name));
        if uses.contains("KICKOFF_CONTENT") {
            uses.insert("kickoff".to_owned());
        }
        Ok(Self { place, digest: digest(&template), template, uses })
    }

    pub(super) fn default_for(part: NodeType, writes: Option<Writes>) -> &'static str {
        match (part, writes) {
            (_, Some(Writes::Reproduction)) => include_str!("prompts/reproduction.md"),
            (_, Some(Writes::Variations)) => include_str!("prompts/variations.md"),
            (NodeType::Planner, None) => include_str!("prompts/planner.md"),
            (NodeType::Researcher, None) => include_str!("prompts/researcher.md"),
            (NodeType::Implementer, None) => include_str!("prompts/implementer.md"),
            (NodeType::Reviewer, None) => include_str!("prompts/reviewer.md"),
            (NodeType::Reflector, None) => include_str!("prompts/reflector.md"),
        }
    }

    pub(super) fn template(&self) -> &str {
        &self.template
    }

    /// The variables that will be empty, each with the line on which it first stands.
    pub(super) fn unknown_variables(&self) -> impl Iterator<Item = (&str, usize)> {
        let unknown = self.uses.iter().filter(|name| !VARIABLES.contains(&name.as_str()));
        unknown.map(|name| {
            let line = self.template.lines().position(|line| line.contains(name.as_str()));
            (name.as_str(), line.unwrap_or(0) + 1)
        })
    }

    /// The template alone. Values are inserted as text: a kickoff that looks like a template is not one.
    pub fn fill(&self, values: &BTreeMap<&str, Value>) -> Result<String> {
        let filled = TEMPLATES.render_str(&self.template, Serde(values));
        filled.with_context(|| format!("rendering {}", self.place))
    }

    /// The template, then the values that it has no place for, and the form of the answer.
    pub fn brief(&self, part: NodeType, mut values: BTreeMap<&str, Value>) -> Result<String> {
        let own = self.fill(&values)?;
        values.retain(|name, _| !self.uses.contains(*name));
        let states_form = match part {
            NodeType::Planner => self.template.contains("\"verifier_contract\""),
            NodeType::Reviewer => self.template.contains("\"approved\""),
            NodeType::Implementer => self.template.contains("GIVE UP"),
            NodeType::Researcher | NodeType::Reflector => true,
        };
        if !states_form {
            values.insert("form", json!(part.to_string()));
        }
        let appendix = TEMPLATES.get_template(APPENDIX)?.render(Serde(&values))?;
        Ok(format!("{}\n{appendix}", own.trim_end()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn brief(template: &str) -> String {
        let values = [("kickoff", json!("Use {{ 1 + 1 }}")), ("inputs", json!({"notes": "§"}))];
        let prompt = Prompt::new("p.md".into(), template.into()).unwrap();
        prompt.brief(NodeType::Reviewer, values.into()).unwrap()
    }

    #[test]
    fn a_node_is_told_each_thing_once_whether_or_not_its_template_asks() {
        for template in ["Review.", "{{ kickoff }} {{ inputs.notes }} \"approved\""] {
            let brief = brief(template);
            assert_eq!(brief.matches("Use {{ 1 + 1 }}").count(), 1, "{brief}");
            assert_eq!(brief.matches('§').count(), 1, "{brief}");
            assert_eq!(brief.matches("\"approved\"").count(), 1, "{brief}");
        }
    }

    #[test]
    fn a_template_cannot_loop_for_ever() {
        let template =
            "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}";
        assert!(Prompt::new("p.md".into(), template.into()).unwrap().fill(&[].into()).is_err());
    }
}
