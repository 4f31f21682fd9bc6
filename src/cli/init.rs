//! `mini-ork init`

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::terminal::{self, warn};
use crate::config::RepoSettings;
use crate::door::exit::Exit;
use crate::fault::bad_input;
use crate::text::patterns;
use crate::workspace::Checkout;

const SETTINGS: &str = include_str!("init/settings.yml");
const WORKFLOW: &str = include_str!("init/workflow.yml");
const WORKFLOW_PATHS: [&str; 2] =
    [".github/workflows/mini-ork.yml", ".github/workflows/mini-ork.yaml"];

/// Stands for the Action in the template. A release build knows where it was published.
const PLACEHOLDER: &str = "OWNER/mini-ork@VERSION";
const PUBLISHED_AS: Option<&str> = option_env!("MINI_ORK_ACTION");

const NEXT_STEPS: &str = "
Once that is on your default branch, every pull request gets a verdict. For work on issues too:
  1. Add the secret ANTHROPIC_API_KEY (Settings, Secrets and variables, Actions).
  2. Allow GitHub Actions to create pull requests (Settings, Actions, General).
  3. Create the label `mini-ork`, and put it on an issue.";

patterns! {
    ACTION = r"^[\w.-]+/[\w./-]+@[\w./-]+$";
}

#[derive(clap::Args)]
pub struct Args {
    /// The repository's checkout
    #[arg(long, value_name = "DIR", default_value = ".")]
    repo: PathBuf,
    /// Where the workflow gets mini-ork from [default: the release that this binary is from]
    #[arg(long, value_name = "OWNER/NAME@REF")]
    action: Option<String>,
}

pub fn run(args: &Args) -> Result<Exit> {
    let action = args.action.as_deref().or(PUBLISHED_AS).unwrap_or(PLACEHOLDER);
    if !ACTION.is_match(action) {
        return Err(bad_input!("--action {action}: write it as in a `uses:` line, OWNER/NAME@REF"));
    }
    let checkout = Checkout::discover(&args.repo)?;
    write_new(checkout.root(), RepoSettings::PATHS, SETTINGS)?;
    if write_new(checkout.root(), WORKFLOW_PATHS, &WORKFLOW.replace(PLACEHOLDER, action))? {
        terminal::print(NEXT_STEPS)?;
        if action == PLACEHOLDER {
            warn(&format!(
                "this binary is from no release, so the workflow says `{PLACEHOLDER}`; replace that with a repository and a ref that hold mini-ork"
            ));
        }
    }
    Ok(Exit::Done)
}

/// Writes the file under the first of its `names`, unless it has any of them. Says which it did.
fn write_new(root: &Path, names: [&str; 2], text: &str) -> Result<bool> {
    if let Some(name) = names.iter().find(|name| root.join(name).symlink_metadata().is_ok()) {
        terminal::print(&format!("Kept {name}, which exists already."))?;
        return Ok(false);
    }
    let (name, file) = (names[0], root.join(names[0]));
    let write = || {
        file.parent().map(fs::create_dir_all).transpose()?;
        File::create_new(&file)?.write_all(text.as_bytes())
    };
    write().map_err(|error| bad_input!("cannot write {}: {error}", file.display()))?;
    terminal::print(&format!("Wrote {name}."))?;
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_of_the_settings_has_an_effect_also_when_uncommented() {
        let uncommented = regex::Regex::new(r"# ([a-z_]+: )").unwrap().replace_all(SETTINGS, "$1");
        for text in [SETTINGS, &uncommented] {
            let mut warnings = Vec::new();
            RepoSettings::parse("f", text, &mut warnings).unwrap();
            assert_eq!(warnings, [""; 0]);
        }
    }

    #[test]
    fn the_readme_shows_the_whole_workflow() {
        assert!(include_str!("../../README.md").contains(WORKFLOW));
    }
}
