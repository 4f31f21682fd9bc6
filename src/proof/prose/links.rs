//! Links and anchors within a repository.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path};

use anyhow::Result;
use percent_encoding::percent_decode_str;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::{is_markdown, line_at};
use crate::proof::layout::Role;
use crate::proof::ruling::Ruling;
use crate::text::{count, patterns};
use crate::verdict::{Finding, GateResult, Level, Outcome};
use crate::workspace::{Repo, TreeId};

const NOT_CHECKED: &str = "Links to other sites were not followed.";

/// The line of each broken link, by its file and target.
type Broken = BTreeMap<(String, String), u32>;

patterns! {
    RST_LINK = r"<([^<>\s]*[^<>\s_])>`_|\.\. (?:image|include|literalinclude|figure):: (\S+)";
    /// In HTML, or as `{#id}` after a heading, which site generators honour.
    WRITTEN_ANCHOR = r#"(?:\b(?:id|name)=["']|\{ ?#)([^"'}\s]+)"#;
}

/// A broken link that the base has too is not the change's. Mending one proves a change, but
/// removing it does not.
pub fn judge(repo: &Repo, base: TreeId, head: TreeId) -> Result<GateResult> {
    let (before, mut after) = (broken_links(repo, base)?, broken_links(repo, head)?);
    let mut mended = Vec::new();
    for link @ (file, _) in before.keys().filter(|link| !after.contains_key(*link)) {
        let number_in = |tree| {
            Ok::<_, anyhow::Error>(
                links(file, &repo.read_text(tree, file)?.unwrap_or_default()).len(),
            )
        };
        mended.extend((number_in(head)? >= number_in(base)?).then_some(link));
    }
    after.retain(|link, _| !before.contains_key(link));
    let ruling = refuse(&after).unwrap_or_else(|| match mended.first() {
        None => Ruling::new(Outcome::Passed, format!("No link or anchor within the repository broke. {NOT_CHECKED}")),
        Some((file, target)) => {
            let mended = count(mended.len(), "link");
            let summary = format!("It mends {mended} that led nowhere, such as {target} in {file}, and breaks none. {NOT_CHECKED}");
            Ruling::new(Outcome::Proves, summary)
        }
    });
    Ok(ruling.into_gate())
}

/// The ruling against a change that breaks a link, if it does.
pub(in crate::proof) fn newly_broken(
    repo: &Repo,
    base: TreeId,
    head: TreeId,
) -> Result<Option<Ruling>> {
    let (before, mut broken) = (broken_links(repo, base)?, broken_links(repo, head)?);
    broken.retain(|link, _| !before.contains_key(link));
    Ok(refuse(&broken))
}

fn refuse(broken: &Broken) -> Option<Ruling> {
    let (file, target) = broken.keys().next()?;
    let summary = format!("With the change, the link from {file} to {target} leads nowhere.");
    let findings = broken.iter().map(|((file, target), line)| {
        Finding::new(Level::Failure, format!("The link to {target} leads nowhere."))
            .at(file, Some(*line))
    });
    Some(Ruling::failed(summary, "Correct the link, or restore what it led to.").with(findings))
}

fn broken_links(repo: &Repo, tree: TreeId) -> Result<Broken> {
    let paths = repo.paths(tree)?;
    let existing: BTreeSet<_> = paths.iter().flat_map(|path| Path::new(path).ancestors()).collect();
    let (mut broken, mut pages) = (BTreeMap::new(), BTreeMap::new());
    for file in paths.iter().filter(|path| Role::of(path) == Role::Prose) {
        let text = repo.read_text(tree, file)?.unwrap_or_default();
        for (offset, link) in links(file, &text) {
            let Some((target, anchor)) = resolve(file, &link) else { continue };
            let holds = match anchor.filter(|_| is_markdown(&target)) {
                _ if !existing.contains(Path::new(&target)) => false,
                Some(anchor) => {
                    if !pages.contains_key(&target) {
                        let page = repo.read_text(tree, &target)?.unwrap_or_default();
                        pages.insert(target.clone(), anchors(&page));
                    }
                    pages[&target].contains(&anchor)
                }
                None => true,
            };
            if !holds {
                broken.insert((file.clone(), link), line_at(&text, offset));
            }
        }
    }
    Ok(broken)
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
    let decode = |anchor| percent_decode_str(anchor).decode_utf8_lossy().to_lowercase();
    Some((within.collect::<std::path::PathBuf>().display().to_string(), anchor.map(decode)))
}

/// The anchors that GitHub gives a page.
fn anchors(text: &str) -> BTreeSet<String> {
    let mut anchors: BTreeSet<_> =
        WRITTEN_ANCHOR.captures_iter(text).map(|found| found[1].to_lowercase()).collect();
    let mut heading = None;
    for event in Parser::new(text.trim_start_matches('\u{feff}')) {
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
        let anchors = anchors("\u{feff}# Set-up, `now`!\n## Use\n## Use\n\nText {#own}");
        assert_eq!(Vec::from_iter(anchors), ["own", "set-up-now", "use", "use-1"]);
    }
}
