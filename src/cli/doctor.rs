//! `mini-ork doctor`: whether a run could start here, and what is missing if not.
//!
//! It calls no model, and creates neither a run home nor a database.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::fs::{Access, access};
use serde::Serialize;
use serde_json::json;

use super::records::PlaceArgs;
use super::terminal::mark;
use crate::config::{Agents, Environment, Home, Provider, Safety, Warning, yaml};
use crate::door::exit::Exit;
use crate::door::operator::{ConfigArg, Operator};
use crate::engine::{self, Catalog};
use crate::lanes::Lanes;
use crate::recipe::Recipe;
use crate::sandbox::{Command, Egress, Network, Sandbox};
use crate::secrets;
use crate::store::{Archive, Database, Store};
use crate::text::{one_line, printable};
use crate::verdict::Outcome;
use crate::workspace::Checkout;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    place: PlaceArgs,
    #[command(flatten)]
    config: ConfigArg,
}

#[derive(Serialize)]
struct Check {
    name: String,
    status: Status,
    detail: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    Warning,
    Failed,
}

#[derive(Default)]
struct Checks(Vec<Check>);

pub async fn run(args: Args, env: &Environment) -> Result<Exit> {
    let mut checks = Checks::default();
    let checkout = checks.repository(&args.place.repo);
    match Operator::new(env, args.config, checkout.as_ref()) {
        Ok(operator) => checks.installation(&operator).await,
        Err(error) => checks.fail("settings", &error),
    }
    let is_ready = checks.0.iter().all(|check| check.status != Status::Failed);
    args.place.print(&json!({"ok": is_ready, "checks": checks.0}), || Ok(checks.render()))?;
    Ok(if is_ready { Exit::Done } else { Exit::BadInput })
}

impl Checks {
    fn repository(&mut self, dir: &Path) -> Option<Checkout> {
        let checkout = match Checkout::discover(dir) {
            Ok(checkout) => checkout,
            // The service needs none.
            Err(error) if dir == "." => {
                self.add("repository", Status::Warning, &error.to_string());
                return None;
            }
            Err(error) => {
                self.fail("repository", &error);
                return None;
            }
        };
        let mut warnings = Vec::new();
        let described = checkout.resolve("HEAD").and_then(|head| {
            engine::settings_at(checkout.repo(), head, &mut warnings)?;
            Ok(format!("{} at {}", checkout.root().display(), head.short()))
        });
        self.note("repository", described, &warnings);
        Some(checkout)
    }

    async fn installation(&mut self, operator: &Operator<'_>) {
        let (env, home) = (operator.env, operator.home.dir());
        self.note("run home", writable(home, "MINI_ORK_HOME"), &[]);
        self.note("database", database(operator).await, &[]);
        let safety: Option<Safety> = self.settings(operator, "safety.yaml", yaml::parse_or_default);
        let agents = self.settings(operator, "agents.yaml", Agents::parse).and_then(|agents| {
            agents.complete(env).inspect_err(|error| self.fail("providers", error)).ok()
        });
        for warning in operator.unread_files() {
            self.add("agents.yaml", Status::Warning, &warning);
        }
        self.note("network", network(env), &[]);
        let sandbox = match safety {
            Some(safety) => self.sandbox(operator, &safety).await,
            None => None,
        };
        if let Some(sandbox) = &sandbox {
            match version(sandbox, &["git".to_owned()]).await {
                Ok(version) => self.add("git", Status::Ok, &version),
                Err(_) => {
                    self.add("git", Status::Warning, "agents and some tests need git; install it");
                }
            }
        }
        if let Some(agents) = agents {
            self.lanes(&agents, &operator.home).unwrap_or_else(|error| self.fail("lanes", &error));
            self.providers(&Lanes::new(agents, env), sandbox.as_ref()).await;
        }
    }

    fn settings<T: Default>(
        &mut self,
        operator: &Operator<'_>,
        name: &str,
        parse: impl Fn(&str, &str, &mut Vec<Warning>) -> Result<T>,
    ) -> Option<T> {
        let mut warnings = Vec::new();
        let (described, settings) = match operator.read(name, parse, &mut warnings) {
            Ok(Some((file, settings))) => (Ok(file), Some(settings)),
            Ok(None) => (Ok("there is none, so the defaults hold".to_owned()), Some(T::default())),
            Err(error) => (Err(error), None),
        };
        self.note(name, described, &warnings);
        settings
    }

    async fn sandbox(&mut self, operator: &Operator<'_>, safety: &Safety) -> Option<Sandbox> {
        let sandbox = match operator.start_sandbox(safety, &[]).await {
            Ok(sandbox) => sandbox,
            Err(error) => {
                self.fail("sandbox", &error);
                return None;
            }
        };
        if sandbox.isolates() {
            let through_relay =
                Command { network: Network::AllowedHosts, ..Command::new(["true"]) };
            let described = output_of(&sandbox, through_relay, &[]).await;
            let described = described.context("mini-ork's own binary does not run in the sandbox");
            self.note("sandbox", described.map(|_| "bubblewrap starts".to_owned()), &[]);
        } else {
            let risk =
                "`sandbox: none`: agents and tests run as you, with your files and your network";
            self.add("sandbox", Status::Warning, risk);
        }
        Some(sandbox)
    }

    fn lanes(&mut self, agents: &Agents, home: &Home) -> Result<()> {
        let (recipe, _) =
            Catalog::without_repository(home).choose("", Some(Recipe::DEFAULT), &mut Vec::new())?;
        let lanes: BTreeSet<_> =
            recipe.graph.nodes().filter_map(|node| Some(node.role.ask()?.lane.as_str())).collect();
        for lane in lanes {
            let name = format!("lane {lane}");
            match agents.chain(lane) {
                Ok(chain) => {
                    let names: Vec<_> = chain.into_iter().map(|(name, _)| name).collect();
                    self.add(&name, Status::Ok, &names.join(", then "));
                }
                Err(error) if agents.providers().next().is_none() => {
                    self.add("lanes", Status::Warning, &format!("{error}. `certify` needs none"));
                    break;
                }
                Err(error) if recipe.lanes().any(|needed| needed == lane) => {
                    self.fail(&name, &error);
                }
                Err(error) => self.add(&name, Status::Warning, &error.to_string()),
            }
        }
        Ok(())
    }

    async fn providers(&mut self, lanes: &Lanes, sandbox: Option<&Sandbox>) {
        for (name, provider) in lanes.agents().providers() {
            let (described, warning) = match lanes.check_provider(name, provider) {
                Ok(warning) => (describe(provider, sandbox).await, warning),
                Err(error) => (Err(error), None),
            };
            self.note(&format!("provider {name}"), described, warning.as_slice());
        }
    }

    fn note(&mut self, name: &str, described: Result<String>, warnings: &[Warning]) {
        match described {
            Ok(detail) => self.add(name, Status::Ok, &detail),
            Err(error) => self.fail(name, &error),
        }
        for warning in warnings {
            self.add(name, Status::Warning, warning);
        }
    }

    fn fail(&mut self, name: &str, error: &anyhow::Error) {
        self.add(name, Status::Failed, &format!("{error:#}"));
    }

    fn add(&mut self, name: &str, status: Status, detail: &str) {
        let detail = printable(&secrets::scrub(detail));
        self.0.push(Check { name: printable(name), status, detail });
    }

    fn render(&self) -> String {
        let width = self.0.iter().map(|check| check.name.chars().count()).max().unwrap_or(0);
        let line = |Check { name, status, detail }: &Check| {
            let outcome = match status {
                Status::Ok => Outcome::Passed,
                Status::Warning => Outcome::Unmeasured,
                Status::Failed => Outcome::Failed,
            };
            let detail = detail.replace('\n', &format!("\n{:width$}    ", ""));
            format!("{} {name:width$}  {detail}\n", mark(outcome))
        };
        self.0.iter().map(line).collect()
    }
}

fn writable(dir: &Path, variable: &str) -> Result<String> {
    let nearest = dir.ancestors().find(|dir| dir.exists()).unwrap_or(dir);
    ensure!(
        nearest.is_dir() && access(nearest, Access::WRITE_OK | Access::EXEC_OK).is_ok(),
        "{} is not a directory that you can write to; mend that, or set {variable}",
        nearest.display()
    );
    Ok(format!(
        "{}{}",
        dir.display(),
        if nearest == dir { "" } else { ", which the first run creates" }
    ))
}

async fn database(operator: &Operator<'_>) -> Result<String> {
    let database = Database::locate(operator.env, &operator.home)?;
    let name = match &database {
        Database::Sqlite(file) if !file.exists() => {
            writable(file.parent().unwrap_or(file), "MINI_ORK_DB")?;
            return Ok(format!("{}, which the first run creates", file.display()));
        }
        Database::Sqlite(file) => file.display().to_string(),
        Database::Postgres(_) => "PostgreSQL, at MINI_ORK_DB".to_owned(),
    };
    Store::try_out(&database).await?;
    let Some(archive) = Archive::locate(operator.env)? else { return Ok(name) };
    archive.try_out().await.map(|()| format!("{name}, with evidence at MINI_ORK_EVIDENCE_URL"))
}

fn network(env: &Environment) -> Result<String> {
    let egress = Egress::new(env);
    egress.client()?;
    Ok(if egress.has_proxy() { "through the proxy that the environment names" } else { "direct" }
        .to_owned())
}

async fn describe(provider: &Provider, sandbox: Option<&Sandbox>) -> Result<String> {
    let mut facts = vec![provider.transport()];
    if let Some(endpoint) = provider.endpoint() {
        facts.extend(endpoint.model.name().map(Into::into));
        facts.extend(endpoint.url.host_str().map(|host| format!("at {host}")));
    }
    match (provider, sandbox) {
        (Provider::ClaudeCode { command, .. } | Provider::Codex { command, .. }, Some(sandbox)) => {
            facts.push(version(sandbox, command).await?);
        }
        // One in the repository is not there yet, and nothing says that it knows `--version`.
        (Provider::Executable { command, .. }, Some(sandbox))
            if command[0].starts_with('/') || !command[0].contains('/') =>
        {
            let lookup = Command::new(["sh", "-c", r#"test -x "$(command -v "$0")""#, &command[0]]);
            let found = output_of(sandbox, lookup, command).await.ok();
            found.with_context(|| {
                format!(
                    "`{}` is not a program on PATH; install it, or give its absolute path",
                    command[0]
                )
            })?;
        }
        _ => {}
    }
    Ok(facts.join(", "))
}

async fn version(sandbox: &Sandbox, argv: &[String]) -> Result<String> {
    let command = Command::new(argv.iter().map(String::as_str).chain(["--version"]));
    let output = output_of(sandbox, command, argv).await;
    let output = output.with_context(|| format!("`{} --version` fails in the sandbox", argv[0]))?;
    Ok(one_line(output.trim_end().lines().last().unwrap_or_default(), 100))
}

/// The absolute paths among `shown` are visible to the command.
async fn output_of(sandbox: &Sandbox, command: Command, shown: &[String]) -> Result<String> {
    let tools: Vec<_> = shown.iter().map(PathBuf::from).filter(|path| path.is_absolute()).collect();
    let command = Command { time_limit: Some(Duration::from_secs(30)), ..command };
    let finished = sandbox.try_out(&command, &tools).await?;
    ensure!(
        finished.exit.is_success(),
        "it {}: {}",
        finished.exit,
        one_line(&finished.output, 300)
    );
    Ok(finished.output)
}
