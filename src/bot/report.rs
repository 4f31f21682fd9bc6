//! A verdict in Markdown: the word first, then why, the evidence and what to do.

use anyhow::Result;

use super::Place;
use super::consent::{BINDING_DIGITS, Waiver};
use super::markdown::{block, closing_nothing, code, fitted, line};
use crate::engine::{Report, Site};
use crate::recipe::Recipe;
use crate::store::{Question, Run};
use crate::text::{count, patterns};
use crate::verdict::{
    Claim, Evidence, Finding, GateKind, GateResult, Hold, Obstacle, Outcome, Verdict,
};

const MAX_ITEMS: usize = 15;
const MAX_ITEMS_AT_A_GLANCE: usize = 5;
const MAX_FINDINGS: usize = 8;
const MAX_DESCRIPTION_BYTES: usize = 65_000;
const END_OF_OURS: &str = "<!-- mini-ork rewrites everything above this line -->";

patterns! {
    TEMPLATE = r"(?i)^(\.github/|docs/)?pull_request_template(\.md|\.txt)?$";
}

/// What a reader needs in ten seconds: the word, why, the witnesses and what is left unproven.
pub fn gist(report: &Report<'_>) -> Vec<String> {
    let mut parts = vec![format!("### {}", report.verdict), line(&report.reasons.join(" "))];
    parts.extend(findings(report.findings()));
    if let Some(evidence) = report.evidence() {
        let witnesses: Vec<_> = evidence.witnesses.iter().map(|test| code(test)).collect();
        let unproven = evidence.hunks.iter().filter(|hunk| !matches!(hunk.hold, Hold::Held { .. }));
        // Otherwise the findings have said this already.
        let unproven = unproven.filter(|_| report.verdict == Verdict::Proven);
        let unproven: Vec<_> = unproven.map(|hunk| code(&hunk.to_string())).collect();
        for (title, items) in [("Witnesses", witnesses), ("Unproven lines", unproven)] {
            parts.extend(
                (!items.is_empty()).then(|| capped_list(title, &items, MAX_ITEMS_AT_A_GLANCE)),
            );
        }
    }
    parts.extend(report.next_step.map(|step| format!("**To change that:** {}", line(step))));
    parts
}

pub fn footer(run: &Run, report: &Report<'_>) -> String {
    let commit = report.head.map(|head| format!("`{}` on `{}`", head.short(), report.base.short()));
    let by_agents = (run.recipe != Recipe::CERTIFY).then(|| {
        format!(
            "{} · {} · ${:.2}",
            code(&run.recipe_and_version()),
            count(report.rounds.max(1) as usize, "round"),
            report.cost_usd
        )
    });
    let took = run.worked.map(|time| match time.as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds => format!("{} min", seconds / 60),
    });
    let facts = [Some(format!("Run `{}`", report.run_id)), commit, by_agents, took];
    format!("<sub>{}</sub>", facts.into_iter().flatten().collect::<Vec<_>>().join(" · "))
}

pub fn findings<'a>(findings: impl Iterator<Item = &'a Finding>) -> Vec<String> {
    findings.take(MAX_FINDINGS).map(|finding| block(&finding.to_string())).collect()
}

/// `standing` says where the change stands, and whose move it is.
pub fn full(run: &Run, report: &Report<'_>, standing: &[String]) -> String {
    let mut parts = gist(report);
    // What a verdict does not show belongs beside it.
    parts.extend(
        report
            .evidence()
            .iter()
            .flat_map(|it| &it.notes)
            .take(MAX_ITEMS_AT_A_GLANCE)
            .map(|note| line(note)),
    );
    parts.extend_from_slice(standing);
    let refused: Vec<_> = report.refused_hosts.iter().map(|host| code(host)).collect();
    parts.extend((!refused.is_empty()).then(|| list(Report::REFUSED_HOSTS, &refused)));
    parts.extend(warnings(run));

    let (idle, gates): (Vec<_>, Vec<_>) = report.gates.iter().partition(|gate| gate.is_idle());
    let gates = gates.iter().filter(|gate| gate.kind != GateKind::Human);
    let gates = gates.map(|gate| {
        format!("{} **{}**: {}", mark(gate.outcome), line(&gate.name), line(&gate.summary))
    });
    let idle: Vec<_> = idle.iter().map(|gate| line(&gate.name)).collect();
    let idle = (!idle.is_empty()).then(|| format!("Not applicable here: {}.", idle.join(", ")));
    let mut details = vec![list("Gates", &gates.chain(idle).collect::<Vec<_>>())];
    details.extend(report.evidence().into_iter().flat_map(evidence));
    parts.push(format!(
        "<details><summary>All that was checked</summary>\n\n{}\n\n</details>",
        details.join("\n\n")
    ));
    parts.push(footer(run, report));
    parts.join("\n\n")
}

/// The verdict on someone's pull request, with the commands that would let it pass.
pub fn certification(run: &Run, report: &Report<'_>, waiver: Option<&Waiver>) -> String {
    let commit = report.head.map(|head| format!("{:.BINDING_DIGITS$}", head.to_string()));
    let claim = format!("It was judged on the claim `{}`.", run.request.claim);
    let standing = match (waiver, report.verdict, commit) {
        (Some(waiver), ..) => format!("{} {claim}", waiver.markdown()),
        (None, Verdict::Vacuous | Verdict::Unverified, Some(commit)) => {
            let accept = wants_tests_accepted(report)
                .then(|| format!("`/mini-ork accept-tests {commit}` or "));
            let refactor = (report.verdict == Verdict::Vacuous && run.request.claim == Claim::Fix)
                .then_some(", or label it `refactor`");
            format!(
                "{claim} Someone with write access can comment {}`/mini-ork waive {commit} <reason>`{}.",
                accept.unwrap_or_default(),
                refactor.unwrap_or_default()
            )
        }
        _ => claim,
    };
    full(run, report, &[standing])
}

pub fn wants_tests_accepted(report: &Report<'_>) -> bool {
    report.obstacle() == Some(Obstacle::ChangedTests)
}

pub fn question(question: &Question) -> String {
    if question.is_review {
        let work = block(&question.text);
        return format!(
            "The recipe has a person look at this before I go on:\n\n{work}\n\nComment `/mini-ork approve`, with your choice or anything to add, or `/mini-ork reject`."
        );
    }
    format!(
        "**I need to know one thing:** {}\n\nThe next comment here by someone with write access is my answer.",
        line(&question.text)
    )
}

pub fn warnings(run: &Run) -> Option<String> {
    let lines: Vec<_> = run.request.warnings.iter().map(|warning| line(warning)).collect();
    (!lines.is_empty()).then(|| list("Warnings", &lines))
}

/// For a branch from which we could not open a pull request.
pub fn compare_link(place: &Place, base: &str, branch: &str) -> String {
    let base: String = url::form_urlencoded::byte_serialize(base.as_bytes()).collect();
    let link = place.github.web_url(&format!("/compare/{base}...{branch}?expand=1"));
    format!(
        "The patch is on {}: [open its pull request]({link}). For me to open them, turn on **Allow GitHub Actions to create and approve pull requests** in [the repository's settings]({}).",
        code(branch),
        place.github.web_url("/settings/actions")
    )
}

pub fn gate(gate: &GateResult) -> String {
    let mut parts = vec![line(&gate.summary)];
    parts.extend(findings(gate.findings.iter()));
    parts.extend(gate.next_step.as_deref().map(line));
    parts.extend(gate.evidence.iter().flat_map(evidence));
    parts.join("\n\n")
}

/// Our part of a pull request's description.
pub fn pull_request(
    run: &Run,
    report: &Report<'_>,
    issue: Option<i64>,
    standing: &[String],
) -> String {
    let account = run.judgement.as_ref().and_then(|judgement| judgement.account.as_deref());
    let account = account.filter(|account| !account.is_empty()).map(|account| {
        format!("\n\n<details><summary>What the agent says it did (not evidence)</summary>\n\n{}\n\n</details>", block(account))
    });
    let body = fitted(&(full(run, report, standing) + &account.unwrap_or_default()));
    let closes = issue.map_or_default(|issue| format!("\n\nCloses #{issue}."));
    format!("{body}{closes}\n\n{END_OF_OURS}")
}

/// `ours`, and then the repository's template, for people to fill in.
pub fn with_template(ours: &str, site: &Site, run: &Run) -> Result<String> {
    let tree = site.repo.tree_of(run.request.base)?;
    let mut paths = site.repo.paths(tree)?;
    paths.retain(|path| TEMPLATE.is_match(path));
    // GitHub prefers `.github/`, which sorts first.
    let template = paths.first().map(|path| site.repo.read_text(tree, path)).transpose()?.flatten();
    Ok(match template.filter(|text| ours.len() + text.len() < MAX_DESCRIPTION_BYTES) {
        Some(text) => {
            format!("{ours}\n\n---\n\n{}", closing_nothing(text.trim_start_matches('\u{feff}')))
        }
        None => ours.to_owned(),
    })
}

/// `ours` in place of our part of `old`. What follows that is people's, and stays.
pub fn replacing(old: &str, ours: &str) -> String {
    let theirs = old
        .rsplit_once(END_OF_OURS)
        .map_or_else(|| format!("\n\n{old}"), |(_, theirs)| theirs.to_owned());
    let room = MAX_DESCRIPTION_BYTES.saturating_sub(ours.len());
    format!("{ours}{}", &theirs[..theirs.floor_char_boundary(room)])
}

pub fn mark(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Proves | Outcome::Passed => "✅",
        Outcome::Failed => "❌",
        Outcome::Unmeasured | Outcome::Vacuous => "⚠️",
        Outcome::NotApplicable => "➖",
    }
}

pub fn list(title: &str, items: &[String]) -> String {
    capped_list(title, items, MAX_ITEMS)
}

fn capped_list(title: &str, items: &[String], max: usize) -> String {
    let more = Some(items.len().saturating_sub(max))
        .filter(|more| *more > 0)
        .map(|more| format!("and {more} more"));
    let lines: Vec<_> =
        items.iter().take(max).chain(&more).map(|item| format!("- {item}")).collect();
    format!("**{title}**\n\n{}", lines.join("\n"))
}

fn evidence(evidence: &Evidence) -> Vec<String> {
    let section = |(title, lines): (&str, Vec<String>)| {
        let render = if title == Evidence::NOTES { line } else { code };
        list(title, &lines.iter().map(|item| render(item)).collect::<Vec<_>>())
    };
    evidence.sections().into_iter().map(section).collect()
}
