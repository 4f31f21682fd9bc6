//! The built-in verifiers that run a document's examples and look up its citations.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;

use super::Task;
use super::probe::{Probe, Trial};
use super::scripts::TRIALS;
use crate::engine::benches::{Bench, Benches, Purpose};
use crate::engine::subject::Subject;
use crate::proof::prose::citations::{self, Source};
use crate::proof::prose::examples::{Example, Examples, Marking};
use crate::proof::prose::{Document, changed_documents};
use crate::sandbox::Network;
use crate::text::count;
use crate::verdict::{Finding, GateResult, Level, Outcome};
use crate::workspace::TreeId;

const TIME_LIMIT: Duration = Duration::from_mins(2);
const MAX_CITATIONS: usize = 500;
const MAX_FINDINGS: usize = 50;
const FETCH: &str = "curl --silent --show-error --location --compressed --globoff --max-time 60 \
                     --max-filesize 20000000 --proto =http,https --proto-redir =http,https \
                     --write-out %{http_code} --url";

/// Something in a document that did not hold, or could not be tried.
struct Fault {
    outcome: Outcome,
    finding: Finding,
}

/// An example that the change mends proves it. One that it merely adds does not: any line of code runs.
pub async fn examples<'a>(
    task: &Task<'a>,
    marking: Marking,
    subject: &Subject,
    benches: &'a Benches<'a>,
) -> Result<GateResult> {
    let base = task.session.site.repo.tree_of(subject.base)?;
    let (mut ran, mut passed_over, mut faults, mut mended) = (0, 0, Vec::new(), None);
    for Document { path, before, after } in
        changed_documents(&task.session.site.repo, base, subject.tree)?
    {
        let (old, new) = (
            Examples::in_document(&before, marking).runnable,
            Examples::in_document(&after, marking),
        );
        passed_over += new.passed_over;
        if new.runnable.is_empty() {
            continue;
        }
        let (mut on_change, mut on_base) =
            (benches.borrow(Purpose::Change).await?, benches.borrow(Purpose::Base).await?);
        let failing = run_in_order(task, &new.runnable, &mut on_change, subject.tree).await?;
        let failed_before = run_in_order(task, &old, &mut on_base, base).await?;
        ran += new.runnable.len() - failing.len();
        // Taking an example or its output away mends nothing.
        let with_output = |all: &[Example]| all.iter().filter(|it| it.expected.is_some()).count();
        let is_as_strict =
            new.runnable.len() >= old.len() && with_output(&new.runnable) >= with_output(&old);
        let mut is_mended = failing.is_empty() && is_as_strict && !failed_before.is_empty();
        for _ in 1..*TRIALS.start() {
            is_mended = is_mended
                && run_in_order(task, &new.runnable, &mut on_change, subject.tree)
                    .await?
                    .is_empty()
                && !run_in_order(task, &old, &mut on_base, base).await?.is_empty();
        }
        mended = mended.or(is_mended.then(|| path.clone()));
        let is_old = |it: &Example| {
            failed_before
                .iter()
                .any(|(old, _)| (&old.argv, &old.expected) == (&it.argv, &it.expected))
        };
        faults.extend(
            failing
                .iter()
                .filter(|(example, _)| !is_old(example))
                .map(|(example, trial)| fault_in(&path, example, trial)),
        );
    }
    let rest = match passed_over {
        0 => String::new(),
        blocks => format!(" Not run: {}.", count(blocks, "other code block")),
    };
    Ok(match (verdict_on(task, "An example", "Correct the example, or its output.", faults), mended) {
        (Some(gate), _) => gate,
        (None, Some(path)) => task.gate(Outcome::Proves, format!("An example in {path} fails without the change, and all of them run with it.{rest}")),
        (None, None) if ran == 0 => task.gate(Outcome::NotApplicable, format!("No example is meant to run.{rest}")),
        (None, None) => task.gate(Outcome::Passed, format!("{} ran as written.{rest}", count(ran, "example"))),
    })
}

/// Later examples may use the files that earlier ones wrote. Returns those that fail.
async fn run_in_order<'e>(
    task: &Task<'_>,
    examples: &'e [Example],
    bench: &mut Bench,
    tree: TreeId,
) -> Result<Vec<(&'e Example, Trial)>> {
    bench.worktree.switch(tree)?;
    let mut failing = Vec::new();
    for example in examples {
        let name = format!("the example at line {}", example.line);
        let probe = Probe {
            name: &name,
            argv: example.argv.clone(),
            time_limit: Some(TIME_LIMIT),
            ..Probe::default()
        };
        let trial = probe.run(task, bench).await?;
        if !trial.finished.exit.is_success()
            || !example.accepts(&String::from_utf8_lossy(&trial.stdout))
        {
            failing.push((example, trial));
        }
    }
    Ok(failing)
}

fn fault_in(path: &str, example: &Example, trial: &Trial) -> Fault {
    let exit = trial.finished.exit;
    let how = if exit.is_success() {
        "it prints something other than its `output` block".to_owned()
    } else {
        format!("it {exit}")
    };
    Fault {
        // A missing program may be this machine's lack, or a misspelling that another round can mend.
        outcome: if exit.is_unmeasured() { Outcome::Unmeasured } else { Outcome::Failed },
        finding: Finding::new(Level::Failure, format!("{how}\n{}", trial.excerpt()).trim_end())
            .at(path, Some(example.line)),
    }
}

/// Files are read from the base, so that a report cannot bring its own source.
pub async fn citations<'a>(
    task: &Task<'a>,
    subject: &Subject,
    benches: &'a Benches<'a>,
) -> Result<GateResult> {
    let repo = &task.session.site.repo;
    let base = repo.tree_of(subject.base)?;
    let documents = changed_documents(repo, base, subject.tree)?;
    let cited: Vec<_> = documents
        .iter()
        .flat_map(|it| citations::added(it).into_iter().map(|cited| (&it.path, cited)))
        .collect();
    if cited.is_empty() || cited.len() > MAX_CITATIONS {
        let summary = format!(
            "The change adds {}, and a proof needs from 1 to {MAX_CITATIONS}.",
            count(cited.len(), "citation")
        );
        let next_step =
            "Support each claim with a footnote such as [^1]: src/a.py:12 \"its exact words\".";
        let finding = Finding::new(Level::Warning, next_step);
        return Ok(task
            .gate(Outcome::Vacuous, summary)
            .with_findings(vec![finding])
            .with_next_step(next_step));
    }
    let (mut faults, mut pages) = (Vec::new(), HashMap::new());
    for (path, (line, citation)) in &cited {
        let wrong = |why: String| (Outcome::Failed, why);
        let content = match citation.as_ref().map(|citation| &citation.source) {
            Err(fault) => Err(wrong(fault.clone())),
            Ok(Source::File { path, .. }) => {
                let content = repo.read_text(base, path)?;
                content.ok_or_else(|| wrong(format!("the repository has no file {path}")))
            }
            Ok(Source::Url(url)) => {
                if !pages.contains_key(url) {
                    pages.insert(url, fetch(task, url, benches).await?);
                }
                pages[url].clone()
            }
        };
        let found = content.and_then(|content| {
            citation.iter().try_for_each(|it| it.check_against(&content)).map_err(wrong)
        });
        if let Err((outcome, why)) = found {
            faults.push(Fault {
                outcome,
                finding: Finding::new(Level::Failure, why).at(*path, Some(*line)),
            });
        }
    }
    let next_step =
        "Quote only what the source says, and cite only sources that can be read from here.";
    Ok(verdict_on(task, "A citation", next_step, faults).unwrap_or_else(|| {
        let summary = format!(
            "It adds {}, and each quotation is in its source. Not checked: that the quotations support the claims, and claims that cite nothing.",
            count(cited.len(), "citation")
        );
        task.gate(Outcome::Proves, summary)
    }))
}

/// From inside the sandbox, since a model chose the address. Only a page that is not there is the report's fault.
async fn fetch<'a>(
    task: &Task<'a>,
    url: &str,
    benches: &'a Benches<'a>,
) -> Result<Result<String, (Outcome, String)>> {
    let argv = FETCH.split_whitespace().chain([url]).map(str::to_owned).collect();
    let probe = Probe { name: url, argv, network: Network::AllowedHosts, ..Probe::default() };
    let Trial { finished, stdout } =
        probe.run(task, &*benches.borrow(Purpose::Base).await?).await?;
    let (page, status) = stdout.split_at(stdout.len().saturating_sub(3));
    let unmeasured = |why: String| Err((Outcome::Unmeasured, why));
    Ok(match (finished.refused_hosts.first(), status) {
        (Some(host), _) => unmeasured(format!(
            "{url} was not fetched; add {host} to `allowed_hosts` in safety.yaml"
        )),
        _ if finished.exit == crate::sandbox::Exit::Code(127) => {
            unmeasured(format!("{url} was not fetched; install curl"))
        }
        _ if !finished.exit.is_success() => {
            unmeasured(format!("{url} was not fetched: curl {}", finished.exit))
        }
        (None, b"404" | b"410") => Err((Outcome::Failed, format!("there is no page at {url}"))),
        (None, b"200") if page.starts_with(b"%PDF") => {
            unmeasured(format!("{url} is a PDF, whose text is not read"))
        }
        (None, b"200") => Ok(String::from_utf8_lossy(page).into_owned()),
        (None, status) => {
            unmeasured(format!("{url} answers with {}", String::from_utf8_lossy(status)))
        }
    })
}

/// A failure outranks what could not be tried.
fn verdict_on(
    task: &Task<'_>,
    what: &str,
    next_step: &str,
    mut faults: Vec<Fault>,
) -> Option<GateResult> {
    faults.sort_by_key(|fault| fault.outcome != Outcome::Failed);
    let Fault { outcome, finding } = faults.first()?;
    let verb = if *outcome == Outcome::Failed { "does not hold" } else { "could not be checked" };
    let first = finding.to_string();
    let gate = task
        .gate(*outcome, format!("{what} {verb}, at {}.", first.lines().next().unwrap_or_default()));
    Some(
        gate.with_findings(faults.into_iter().take(MAX_FINDINGS).map(|it| it.finding).collect())
            .with_next_step(next_step),
    )
}
