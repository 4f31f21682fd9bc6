//! `mini-ork certify`

use std::path::PathBuf;

use anyhow::Result;

use super::choices::one_of;
use super::local::{Local, LocalArgs, Order};
use crate::config::Environment;
use crate::door::exit::Exit;
use crate::door::kickoff::read_kickoff;
use crate::engine::{self, Site};
use crate::fault::bad_input;
use crate::kickoff::Kickoff;
use crate::lanes::Lanes;
use crate::recipe::Recipe;
use crate::store::{NewRun, Request, Revision, RunDir, RunId};
use crate::verdict::Claim;
use crate::workspace::{Author, Checkout, CommitId, remove_all};

#[derive(clap::Args)]
pub struct Args {
    /// What the change is to be merged into [default: the default branch]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// The change [default: the working tree, with its untracked files]
    #[arg(long, value_name = "REV")]
    head: Option<String>,
    /// A shell command that runs the tests [default: from the settings, else detected]
    #[arg(long, value_name = "CMD")]
    test_cmd: Option<String>,
    /// What the change says of itself
    #[arg(long, default_value_t, value_parser = one_of::<Claim>())]
    claim: Claim,
    /// The issue that the change is for. A test that it names may change
    #[arg(long, value_name = "TEXT", conflicts_with = "issue_file")]
    issue: Option<String>,
    /// The same, from a file
    #[arg(long, value_name = "FILE")]
    issue_file: Option<PathBuf>,
    /// Accept that existing tests were rewritten or deleted
    #[arg(long)]
    accept_test_changes: bool,
    #[command(flatten)]
    local: LocalArgs,
}

pub async fn run(args: Args, env: &Environment) -> Result<Exit> {
    let issue = args.issue.map(|text| Kickoff::parse("--issue", &text));
    let issue = issue.or_else(|| args.issue_file.as_deref().map(read_kickoff)).transpose()?;
    let local = Local::open(args.local, env)?;
    let checkout = &local.checkout;
    let tip = checkout.resolve(args.head.as_deref().unwrap_or("HEAD"))?;
    let target = match &args.base {
        Some(revision) => checkout.resolve(revision)?,
        None => default_target(checkout, tip)?,
    };
    // Against a base that has moved on, the change would seem to undo everything since the fork.
    let base = checkout.repo().merge_base(target, tip)?.unwrap_or(target);

    let id = RunId::generate();
    let site = local.site(&id, target)?;
    let head = if args.head.is_some() { tip } else { commit_working_tree(checkout, &site, tip)? };
    if site.repo.tree_of(head)? == site.repo.tree_of(base)? {
        remove_all(RunDir::of(local.home(), &id).path())?;
        let change = args.head.map_or("the working tree".to_owned(), |head| format!("`{head}`"));
        return Err(bad_input!(
            "the change is empty: {change} has the same files as its base, {}; name an older one with --base",
            base.short()
        ));
    }

    let title = issue
        .as_ref()
        .map_or_else(|| format!("{}..{}", base.short(), head.short()), |issue| issue.title.clone());
    let request = Request {
        settings_from: target,
        claim: args.claim,
        test_command: args.test_cmd,
        accepts_test_changes: args.accept_test_changes,
        ..Request::new(title, issue.map(|issue| issue.text), base)
    };
    let revision = Some(Revision::new(base, head));
    let run = NewRun { id: &id, recipe: Recipe::CERTIFY, request: &request };
    let order = Order { run, site: &site, lanes: Lanes::default(), revision, delivery: None };
    let store = local.store().await?;
    let run = local.start(&store, order).await?;
    local.report(store, &run).await
}

/// The default branch, unless its own settings name another base.
fn default_target(checkout: &Checkout, head: CommitId) -> Result<CommitId> {
    let default = checkout.base_branch_tip(None, head)?;
    let settings = engine::settings_at(checkout.repo(), default, &mut Vec::new())?;
    settings.base.map_or(Ok(default), |branch| checkout.base_branch_tip(Some(&branch), head))
}

fn commit_working_tree(checkout: &Checkout, site: &Site, head: CommitId) -> Result<CommitId> {
    let tree = checkout.working_tree(&site.repo)?;
    if tree == site.repo.tree_of(head)? {
        return Ok(head);
    }
    site.repo.commit(tree, &[head], &Author::mini_ork(jiff::Timestamp::now()), "The working tree\n")
}
