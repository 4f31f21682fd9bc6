//! What an agent is given beside its prompt: the repository's instructions, and the kickoff's images.

use anyhow::Result;

use super::Attempt;
use super::images::{self, Image, Sources};
use crate::config::Environment;
use crate::sandbox::Egress;
use crate::secrets;
use crate::text::shorten;

const INSTRUCTION_FILES: &[&str] = &["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md"];
const MAX_INSTRUCTION_BYTES: usize = 32 << 10;

pub struct Briefing {
    /// To follow a system prompt. It may be empty.
    pub text: String,
    pub images: Vec<Image>,
}

impl Briefing {
    pub async fn gather(attempt: &Attempt<'_>, egress: &Egress, env: &Environment) -> Result<Self> {
        let (repo, base) = attempt.assignment.base;
        let tree = repo.tree_of(base)?;
        // Whatever cannot be read as a file, such as a directory, is not one of these.
        let read = |path: &str| repo.read(tree, path.trim_start_matches("./")).ok().flatten();

        let mut text = instructions(&read).map_or_else(String::new, |(file, content)| {
            let content = shorten(&content, MAX_INSTRUCTION_BYTES);
            format!(
                "The repository's maintainers keep the notes below for agents. Follow them where \
                 they do not conflict with your task.\n\n<notes file=\"{file}\">\n{content}\n</notes>\n"
            )
        });
        let sources = Sources { egress, github: env.url("GITHUB_SERVER_URL")?, read: &read };
        let (images, missing) = images::load(attempt.assignment.kickoff, &sources).await;
        if missing > 0 {
            attempt.announce(&format!("{missing} of the kickoff's images could not be loaded"));
            text += "\nSome of the kickoff's images could not be loaded. Do not guess what they show.\n";
        }
        Ok(Self { text: secrets::scrub(&text).into_owned(), images })
    }
}

/// The first instruction file, with a link or an `@file` line replaced by the file that it names.
fn instructions(read: &impl Fn(&str) -> Option<Vec<u8>>) -> Option<(&'static str, String)> {
    const MAX_IMPORTS: usize = 16;
    let text = |path: &str| {
        let content = String::from_utf8_lossy(&read(path)?).replace("\r\n", "\n");
        Some(content.trim_start_matches('\u{feff}').trim().to_owned())
            .filter(|text| !text.is_empty())
    };
    let (file, content) = INSTRUCTION_FILES.iter().find_map(|&file| Some((file, text(file)?)))?;
    // In git, a link is a file that holds its target's path.
    let content = text(&content).unwrap_or(content);
    let mut imports = 0..MAX_IMPORTS;
    let lines = content.lines().map(|line| {
        let import = line.trim().strip_prefix('@').filter(|_| imports.next().is_some());
        import.and_then(text).unwrap_or_else(|| line.to_owned())
    });
    Some((file, lines.collect::<Vec<_>>().join("\n")))
}

#[cfg(test)]
mod tests {
    use super::instructions;

    fn of(files: &[(&str, &str)]) -> Option<(&'static str, String)> {
        instructions(&|path| Some(files.iter().find(|file| file.0 == path)?.1.into()))
    }

    #[test]
    fn links_and_imports_lead_to_the_notes_themselves() {
        let linked = [("AGENTS.md", "CLAUDE.md"), ("CLAUDE.md", "\u{feff}Use tabs.\r\n")];
        assert_eq!(of(&linked), Some(("AGENTS.md", "Use tabs.".into())));
        let importing = [("CLAUDE.md", "@docs/style.md\n@someone"), ("docs/style.md", "Use tabs.")];
        assert_eq!(of(&importing), Some(("CLAUDE.md", "Use tabs.\n@someone".into())));
        assert_eq!(of(&[("AGENTS.md", "\n")]), None);
    }
}
