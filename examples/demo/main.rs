//! The main job from label to merge, in the terminal: `make demo`.
//!
//! The service, git, the sandbox and the tests are real. GitHub is a stand-in on loopback, and the
//! model's side of the conversation is a recording, unless `--live` is given.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use console::style;
use stand_ins::deployment::Deployment;
use stand_ins::github::{Conclusion, Pull, Repo, Role};
use stand_ins::model::Reply;

const PROJECT: &[(&str, &str)] = &[
    ("stats.py", include_str!("project/stats.py")),
    ("tests/test_stats.py", include_str!("project/tests/test_stats.py")),
    (".github/mini-ork.yml", include_str!("project/.github/mini-ork.yml")),
];
const ISSUE: &str = include_str!("../../recipes/code-fix/example-kickoff.md");
const RECORDING: &str = include_str!("recording.json");
const MAINTAINER: &str = "maintainer";

#[derive(Parser)]
struct Args {
    /// Call a real model, with the Anthropic or OpenAI key in the environment. This costs money
    #[arg(long)]
    live: bool,
}

#[tokio::main]
async fn main() -> Result<()> {
    let binary = std::env::current_exe()?.with_file_name("../mini-ork");
    let mut deployment = Deployment::new(binary).await;
    println!("The service, git, the sandbox and the tests are real. GitHub is a local stand-in.");
    if Args::parse().live {
        use_live_model(&mut deployment)?;
    } else {
        println!(
            "The model's replies are a recording, written for this demo; `make demo-live` uses your API key."
        );
        for (role, replies) in serde_json::from_str::<BTreeMap<String, Vec<Reply>>>(RECORDING)? {
            deployment.model.script(&role, replies);
        }
    }
    deployment.env.insert("MINI_ORK_LOG".to_owned(), "warn,mini_ork=debug".to_owned());
    deployment.serve(&[]).await;

    let repo = deployment.github.create_repo("demo/stats", "main", PROJECT);
    repo.grant(MAINTAINER, Role::Write);
    let (title, body) =
        ISSUE.trim_start_matches("# ").split_once("\n\n").context("the issue has a title")?;
    let issue = repo.open_issue("reporter", title, body).await;
    heading(&format!("A maintainer labels issue #{issue} `mini-ork`: {title}"));
    repo.label(issue, MAINTAINER, "mini-ork").await;
    follow_the_run(&deployment).await;

    let Some(pull) = repo.pulls().pop() else { bail!("the run ended without a pull request") };
    show_pull(&repo, &pull)?;
    ensure!(!pull.draft, "the patch is not PROVEN, so it cannot be approved");

    heading("The maintainer comments `/mini-ork approve`");
    repo.comment(pull.number, MAINTAINER, "/mini-ork approve").await;
    deployment.until("the merge", || repo.pull(pull.number).merge_commit_sha).await;
    let (merged, verified) = (repo.tree_of("main"), repo.tree_of(&pull.head_sha));
    ensure!(merged == verified, "main has the tree {merged}, and the verified one is {verified}");
    println!("  Merged. The tree on main is {merged:.7}, the very one that was verified.");
    Ok(())
}

fn use_live_model(deployment: &mut Deployment) -> Result<()> {
    deployment.env.retain(|name, _| !name.starts_with("ANTHROPIC_"));
    let names = ["ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "OPENAI_API_KEY", "OPENAI_BASE_URL"];
    deployment.env.extend(
        names.iter().filter_map(|&name| Some((name.to_owned(), std::env::var(name).ok()?))),
    );
    ensure!(
        deployment.env.keys().any(|name| name.ends_with("_API_KEY")),
        "--live needs ANTHROPIC_API_KEY or OPENAI_API_KEY"
    );
    println!("The model is live, and the run may spend up to $5.");
    Ok(())
}

/// Shows the run's lines of the service's log as they come, until the run rests.
async fn follow_the_run(deployment: &Deployment) {
    let mut shown = 0;
    loop {
        let next = || {
            Some(deployment.log().split_inclusive('\n').nth(shown)?.strip_suffix('\n')?.to_owned())
        };
        let line = deployment.until("the run goes on", next).await;
        shown += 1;
        let Some((prefix, message)) =
            line.split_once("}: ").filter(|(prefix, _)| prefix.contains("run{"))
        else {
            continue;
        };
        if ["waiting", "escalated", "failed", "giving up"]
            .iter()
            .any(|status| message.starts_with(status))
        {
            return;
        }
        match message {
            "implementer started, round 2" => {
                println!("  The findings go back for a second round.");
            }
            _ if message.contains(" started, round ") => {}
            _ if prefix.contains("DEBUG") => println!("      {}", style(message).dim()),
            _ if message.contains(" (failed): ") => println!("  {}", style(message).red()),
            _ if message.contains(" (proves): ") => println!("  {}", style(message).green()),
            _ => println!("  {message}"),
        }
    }
}

fn show_pull(repo: &Repo, pull: &Pull) -> Result<()> {
    heading(&format!("mini-ork opens pull request #{} from {}", pull.number, pull.head));
    let mut diff = std::process::Command::new("git");
    let diff = diff
        .arg("--git-dir")
        .arg(repo.git_dir())
        .args(["diff", "--no-ext-diff", "-U1", "main", &pull.head_sha])
        .output()?;
    for line in String::from_utf8_lossy(&diff.stdout)
        .lines()
        .filter(|line| !line.starts_with(['d', 'i']) && !line.starts_with("---"))
    {
        match line.chars().next() {
            Some('+') => println!("  {}", style(line).green()),
            Some('-') => println!("  {}", style(line).red()),
            _ => println!("  {}", style(line).dim()),
        }
    }
    println!();
    for check in repo.check_runs(&pull.head_sha) {
        let mark = match check.conclusion {
            Some(Conclusion::Success) => style("✓").green(),
            Some(Conclusion::Failure) => style("✗").red(),
            _ => style("!").yellow(),
        };
        println!("  {mark} {:<20} {}", check.name, check.title);
    }
    Ok(())
}

fn heading(text: &str) {
    println!("\n{}", style(text).bold());
}
