//! A user who writes recipes, with a shell script for an agent.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::{Project, Ran};

/// What each type of node does unless a test says otherwise.
const USUAL_AGENT: &str = r#"
*:planner:*) echo '{"objective": "Finish it.", "verifier_contract": {"checks": [{"id": "a", "description": "It is done."}]}}' ;;
*:implementer:*) echo done >state.txt; echo "Finished it." ;;
*:reviewer:*) echo '{"approved": true}' ;;
*) echo "What $MINI_ORK_NODE found." ;;
"#;
const SCRIPTS: &[(&str, &str)] = &[
    ("done.sh", "grep -q done state.txt\n"),
    ("pass.sh", "true\n"),
    ("fail.sh", "echo 'It is wrong.'; exit 1\n"),
];

pub struct Workshop {
    pub project: Project,
}

impl Workshop {
    /// The recipe `own`, with `done.sh`, `pass.sh` and `fail.sh`. There is no sandbox, so that nodes
    /// can leave a trace in the directory `$OUTSIDE`.
    pub fn new(workflow: &str) -> Self {
        let shop = Self { project: Project::new(&[("state.txt", "open\n")]) };
        shop.project.write_outside("kickoff.md", "# Finish it\n\nThe state must be done.\n");
        shop.recipe("own", workflow);
        shop.safety("sandbox: none");
        shop.budget("");
        shop.agent("");
        shop
    }

    /// A checkout of the fixture of a built-in recipe's probe, whose kickoff is the probe. It has a sandbox.
    pub fn probing(recipe: &str, probe: &str) -> Self {
        let probes =
            PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("recipes").join(recipe).join("probes");
        let shop = Self::new("");
        shop.safety("");
        let copied = Command::new("cp")
            .arg("-r")
            .arg(probes.join("fixtures").join(probe).join("."))
            .arg(&shop.project.dir)
            .status();
        assert!(copied.is_ok_and(|status| status.success()), "{recipe} has no fixture {probe}");
        shop.project.commit(&[]);
        fs::copy(probes.join(format!("{probe}.md")), shop.project.outside("kickoff.md"))
            .expect("a probe");
        shop
    }

    pub fn recipe(&self, name: &str, workflow: &str) {
        for (path, content) in SCRIPTS.iter().chain([&("workflow.yaml", workflow)]) {
            self.project.write_outside(&format!("home/recipes/{name}/{path}"), content);
        }
    }

    /// A file of the recipe `own`.
    pub fn file(&self, path: &str, content: &str) {
        self.project.write_outside(&format!("home/recipes/own/{path}"), &self.expand(content));
    }

    /// `arms` of a shell `case` on `<node>:<type>:<round>`. The prompt is in `$prompt`.
    pub fn agent(&self, arms: &str) {
        let script = format!(
            "prompt=$(cat)\n{{ echo \"$MINI_ORK_NODE:$MINI_ORK_ROUND\" >>$OUTSIDE/trace; }} 2>/dev/null\n\
             case $MINI_ORK_NODE:$MINI_ORK_NODE_TYPE:$MINI_ORK_ROUND in\n{arms}{USUAL_AGENT}esac\n"
        );
        self.project.write_outside("agent/agent.sh", &self.expand(&script));
    }

    pub fn safety(&self, yaml: &str) {
        self.project.write_outside("home/config/safety.yaml", yaml);
    }

    pub fn budget(&self, yaml: &str) {
        let agents = format!(
            "providers: {{sh: {{kind: executable, command: [sh, $OUTSIDE/agent/agent.sh]}}}}\nbudget: {{{yaml}}}"
        );
        self.project.write_outside("home/config/agents.yaml", &self.expand(&agents));
    }

    fn expand(&self, text: &str) -> String {
        text.replace("$OUTSIDE/", &self.project.outside("").to_string_lossy())
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.project.mini_ork(args);
        command.env("MINI_ORK_HOME", self.project.outside("home")).env("USER", "ada");
        command
    }

    pub fn cli(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    /// The exit code and the object of a command with `--json`.
    pub fn json(&self, args: &[&str]) -> (i32, Value) {
        let ran = Ran::of(self.command(args).arg("--json"));
        (ran.code, ran.json())
    }

    pub fn run(&self) -> (i32, Value) {
        self.json(&["run", "own", "../kickoff.md"])
    }

    pub fn spawn(&self, flags: &[&str]) -> Child {
        let mut command = self.command(&["run", "own", "../kickoff.md", "--json"]);
        command
            .args(flags)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .expect("the binary is built")
    }

    /// The id of the newest run that is no child, if there is one.
    pub fn find_id(&self) -> Option<String> {
        let runs = self.json(&["runs"]).1;
        let run = runs["runs"].as_array()?.iter().find(|run| run["parent"].is_null())?;
        run["run_id"].as_str().map(str::to_owned)
    }

    pub fn id(&self) -> String {
        self.find_id().expect("a run")
    }

    pub fn resume(&self, flags: &[&str]) -> Ran {
        Ran::of(self.command(&["run", "--json", "--resume", &self.id()]).args(flags))
    }

    /// The agents that have started, as `<node>:<round>`.
    pub fn trace(&self) -> Vec<String> {
        let trace = fs::read_to_string(self.project.outside("trace")).unwrap_or_default();
        trace.lines().map(str::to_owned).collect()
    }

    pub fn evidence(&self, path: &str) -> PathBuf {
        self.project.outside("home/runs").join(self.id()).join(path)
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.evidence(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    pub fn note(&self) -> PathBuf {
        self.project.outside(&format!("home/INBOX/{}.md", self.id()))
    }

    pub fn branches(&self) -> String {
        super::redacted(&self.project.git(&[
            "branch",
            "--list",
            "--format=%(refname:short)",
            "mini-ork*",
        ]))
    }

    pub fn wait_until(&self, what: &str, has_happened: impl Fn(&Self) -> bool) {
        let start = Instant::now();
        while !has_happened(self) {
            assert!(start.elapsed() < Duration::from_mins(1), "it never happened that {what}");
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

/// A report's status and verdict, and a line for each gate.
pub fn gates(report: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let gates = report["gates"].as_array().into_iter().flatten();
    let gates = gates.map(|gate| {
        format!("{} ({}): {}", text(&gate["name"]), text(&gate["outcome"]), text(&gate["summary"]))
    });
    let head = format!(
        "{} {} {}",
        text(&report["status"]),
        text(&report["verdict"]),
        text(&report["note"])
    );
    super::redacted(
        &std::iter::once(head.trim_end().to_owned()).chain(gates).collect::<Vec<_>>().join("\n"),
    )
}
