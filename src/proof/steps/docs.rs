//! The claim `docs`: only prose changed, and its links hold.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path};

use anyhow::Result;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::proof::diff::{COMMENT, Diff, Kind, line_number};
use crate::proof::layout::Role;
use crate::proof::ruling::{Ruling, Step, first_of};
use crate::text::patterns;
use crate::verdict::{Finding, Level, Outcome};
use crate::workspace::{Repo, TreeId};

patterns! {
    RST_LINK = r"<([^<>\s]*[^<>\s_])>`_|\.\. (?:image|include|literalinclude|figure):: (\S+)";
    HTML_ANCHOR = r#"\b(?:id|name)="([^"]+)""#;
}

pub fn proven() -> Ruling {
    Ruling::new(Outcome::Proves, "Only prose changed, and its links within the repository hold.")
}

pub fn check(diff: &Diff) -> Step<()> {
    let is_prose = |path: &str| {
        let mut hunks = diff.hunks.iter().filter(|hunk| diff.file(hunk).path == path).peekable();
        let is_comments =
            hunks.peek().is_some() && hunks.all(|hunk| matches!(hunk.kind, Kind::Inert(COMMENT)));
        diff.layout.role(path) == Role::Prose || is_comments && diff.test_side.is_empty()
    };
    let others: Vec<_> =
        diff.changes.iter().map(|change| &change.path).filter(|path| !is_prose(path)).collect();
    if diff.changes.is_empty() || !others.is_empty() {
        let what = if others.is_empty() { "nothing".to_owned() } else { first_of(others, "file") };
        let summary = format!("The change claims to alter only prose, but it alters {what}.");
        return Err(
            Ruling::vacuous(summary, "Judge it as a fix or a refactoring, or split it.").into()
        );
    }
    let before = broken_links(&diff.repo, diff.base)?;
    let mut broken = broken_links(&diff.repo, diff.head)?;
    broken.retain(|link, _| !before.contains_key(link));
    let Some((file, target)) = broken.keys().next() else { return Ok(()) };
    let summary = format!("With the change, the link from {file} to {target} leads nowhere.");
    let findings = broken.iter().map(|((file, target), line)| {
        Finding::new(Level::Failure, format!("The link to {target} leads nowhere."))
            .at(file, Some(*line))
    });
    Err(Ruling::failed(summary, "Correct the link, or restore what it led to.")
        .with(findings)
        .into())
}

/// The line of each broken link, by its file and target. Other sites cannot be reached from here.
fn broken_links(repo: &Repo, tree: TreeId) -> Result<BTreeMap<(String, String), u32>> {
    let paths = repo.paths(tree)?;
    let existing: BTreeSet<_> = paths.iter().flat_map(|path| Path::new(path).ancestors()).collect();
    let mut broken = BTreeMap::new();
    for file in paths.iter().filter(|path| Role::of(path) == Role::Prose) {
        let text = repo.read_text(tree, file)?.unwrap_or_default();
        for (offset, link) in links(file, &text) {
            let Some((target, anchor)) = resolve(file, &link) else { continue };
            let holds = match anchor.filter(|_| is_markdown(&target)) {
                _ if !existing.contains(Path::new(&target)) => false,
                Some(anchor) => {
                    anchors(&repo.read_text(tree, &target)?.unwrap_or_default()).contains(&anchor)
                }
                None => true,
            };
            if !holds {
                broken.insert(
                    (file.clone(), link),
                    line_number(text[..offset].matches('\n').count()),
                );
            }
        }
    }
    Ok(broken)
}

fn is_markdown(path: &str) -> bool {
    Path::new(path).extension().is_some_and(|kind| kind == "md" || kind == "markdown")
}

fn links(file: &str, text: &str) -> Vec<(usize, String)> {
    if !is_markdown(file) {
        let targets =
            RST_LINK.captures_iter(text).filter_map(|found| found.get(1).or(found.get(2)));
        return targets.map(|target| (target.start(), target.as_str().to_owned())).collect();
    }
    let link = |(event, range): (Event<'_>, std::ops::Range<usize>)| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
            Some((range.start, dest_url.into_string()))
        }
        _ => None,
    };
    Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES)
        .into_offset_iter()
        .filter_map(link)
        .collect()
}

/// The path and the anchor that `link` in `file` leads to, unless it leaves the repository.
fn resolve(file: &str, link: &str) -> Option<(String, Option<String>)> {
    const ROOT: &str = "/repository";
    let is_elsewhere = link.contains('@') || link.starts_with("//") || link.contains('{');
    let rooted = if link.starts_with('/') { format!("{ROOT}{link}") } else { link.to_owned() };
    let url = url::Url::from_file_path(Path::new(ROOT).join(file)).ok()?.join(&rooted).ok()?;
    let path = (url.scheme() == "file" && !is_elsewhere).then(|| url.to_file_path().ok())??;
    let within = path
        .strip_prefix(ROOT)
        .ok()?
        .components()
        .filter(|part| matches!(part, Component::Normal(_)));
    let anchor = url.fragment().filter(|anchor| !anchor.is_empty());
    let decode = |anchor: &str| {
        url::form_urlencoded::parse(anchor.as_bytes())
            .map(|(text, _)| text.to_lowercase())
            .collect()
    };
    Some((within.collect::<std::path::PathBuf>().display().to_string(), anchor.map(decode)))
}

/// The anchors that GitHub gives a page.
fn anchors(text: &str) -> BTreeSet<String> {
    let mut anchors: BTreeSet<_> =
        HTML_ANCHOR.captures_iter(text).map(|found| found[1].to_lowercase()).collect();
    let mut heading = None;
    for event in Parser::new(text) {
        match (event, &mut heading) {
            (Event::Start(Tag::Heading { .. }), _) => heading = Some(String::new()),
            (Event::Text(text) | Event::Code(text), Some(heading)) => heading.push_str(&text),
            (Event::End(TagEnd::Heading(_)), Some(title)) => {
                let is_dropped = |c: char| !c.is_alphanumeric() && !matches!(c, ' ' | '-' | '_');
                let slug = title.to_lowercase().replace(is_dropped, "").replace(' ', "-");
                let numbered = (1..=anchors.len()).map(|repeat| format!("{slug}-{repeat}"));
                let free =
                    [slug.clone()].into_iter().chain(numbered).find(|name| !anchors.contains(name));
                anchors.extend(free);
                heading = None;
            }
            _ => {}
        }
    }
    anchors
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_lead_where_github_takes_them() {
        let to =
            |path: &str, anchor: Option<&str>| Some((path.to_owned(), anchor.map(str::to_owned)));
        assert_eq!(resolve("docs/a.md", "../b%20c.md#Top"), to("b c.md", Some("top")));
        assert_eq!(resolve("docs/a.md", "/src/"), to("src", None));
        assert_eq!(resolve("docs/a.md", "#é"), to("docs/a.md", Some("é")));
        assert_eq!(resolve("README.md", "../../issues"), None);
        assert_eq!(resolve("README.md", "https://example.invalid/a"), None);
    }

    #[test]
    fn repeated_headings_are_numbered() {
        let anchors = anchors("# Set-up, `now`!\n## Use\n## Use\n");
        assert_eq!(Vec::from_iter(anchors), ["set-up-now", "use", "use-1"]);
    }
}
