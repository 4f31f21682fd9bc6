//! The human gate away from GitHub: a note in `INBOX/`, and what a person writes into it.

use std::fs;
use std::io::ErrorKind;

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};

use super::local::Local;
use super::records::user;
use crate::config::Home;
use crate::engine::{Report, leave_note, quoted};
use crate::event::Status;
use crate::store::{Choice, Decision, Judgement, Run, RunDir, RunId, Store};
use crate::text::{one_line, patterns};
use crate::verdict::GateKind;
use crate::workspace::remove_all;

patterns! {
    REPLY = r"(?i)^[\s\u{feff}]*[*`]*(approve|reject|answer)(?:e?d)?[*`]*(?:[\s:.,!]+|$)(?:by\s+([^:]+?)[\s*`]*(?::\s*|$))?(.*?)\s*$";
}

#[derive(Debug, PartialEq, Eq)]
pub enum Post {
    Nothing,
    /// With what is wrong.
    Unclear(String),
    Answered,
    TimedOut,
}

/// A line of a person's.
#[derive(Debug, PartialEq, Eq)]
struct Reply<'a> {
    line: &'a str,
    says: Says,
    by: Option<&'a str>,
    text: &'a str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Says {
    Approve,
    Reject,
    Answer,
    /// It begins like an answer, but may be a remark such as "approve only if".
    Unclear,
}

/// Leaves the note of a run that waits for a person.
pub fn post(local: &Local<'_>, run: &Run) -> Result<()> {
    let Some(judgement) = run.judgement.as_ref().filter(|_| run.status == Status::Waiting) else {
        return Ok(());
    };
    let (id, dir) = (&run.id, RunDir::of(local.home(), &run.id));
    let (title, evidence) = (one_line(&run.request.title, 200), dir.path().display());
    let (heading, matter, yes) = match &judgement.question {
        Some(question) if question.is_review => (
            format!("The work of `{}` needs a look", question.node),
            quoted(&question.text),
            format!(
                "`APPROVE`, with your choice or advice after it, or run `mini-ork approve {id} --answer '...'`"
            ),
        ),
        Some(question) => (
            format!("`{}` has a question", question.node),
            quoted(&question.text),
            format!("`ANSWER` and your answer, or run `mini-ork approve {id} --answer '...'`"),
        ),
        None => {
            let human = judgement.gates.iter().filter(|gate| gate.kind == GateKind::Human);
            let lines: Vec<_> = Report::of(run, &dir)
                .reasons
                .into_iter()
                .chain(human.map(|gate| gate.summary.clone()))
                .collect();
            (
                format!("{} and waiting for approval", judgement.verdict()),
                format!(
                    "{}\n\nThe patch is {evidence}/{}.",
                    quoted(&lines.join("\n\n")),
                    RunDir::PATCH
                ),
                format!("`APPROVE` or `APPROVE by <name>`, or run `mini-ork approve {id}`"),
            )
        }
    };
    let limit = local
        .operator
        .safety()?
        .human_gate
        .timeout()
        .and_then(|limit| SignedDuration::try_from(limit).ok());
    let limit =
        limit.map_or_default(|limit| format!(" With no answer in {limit:#}, it is cancelled."));
    let note = format!(
        "# {heading}: {title}\n\n{matter}\n\nThe evidence is in {evidence}.\n\n## Your answer\n\n\
         - To go on, start a line below with {yes}.\n\
         - To end the run, start one with `REJECT` and your reason, or run `mini-ork reject {id}`.\n\n\
         This file is read by `mini-ork run --resume {id}`, and by a run with `--wait`.{limit}\n\n"
    );
    leave_note(local.home(), id, &note)
}

/// A note must go before its run moves on, or an answer in it might be taken for one to the next.
pub fn withdraw(home: &Home, run: &RunId) -> Result<()> {
    let note = home.inbox_note(run.as_str());
    remove_all(&note).with_context(|| format!("removing {}", note.display()))
}

/// Records what a person wrote in time, or that the time has run out.
pub async fn collect(local: &Local<'_>, store: &Store, run: &Run) -> Result<Post> {
    let is_waiting = run.status == Status::Waiting;
    let Some(judgement) =
        run.judgement.as_ref().filter(|_| is_waiting || run.status == Status::Escalated)
    else {
        return Ok(Post::Nothing);
    };
    let since = store.settled_at(&run.id).await?.filter(|_| is_waiting);
    let limit = local.operator.safety()?.human_gate.timeout();
    let deadline = since.zip(limit).and_then(|(since, limit)| since.checked_add(limit).ok());
    let is_late = |time: Timestamp| deadline.is_some_and(|deadline| time > deadline);

    let file = local.home().inbox_note(run.id.as_str());
    let text = match fs::read(&file) {
        Ok(_) if is_late(file.metadata()?.modified()?.try_into()?) => Vec::new(),
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        text => text.with_context(|| format!("reading {}", file.display()))?,
    };
    let text = String::from_utf8_lossy(&text);
    let replies = Reply::all_in(&text);
    let lets_it_go_on = |reply: &Reply<'_>| match reply.says {
        Says::Approve => is_waiting,
        Says::Answer => is_waiting && judgement.question.is_some(),
        Says::Reject | Says::Unclear => false,
    };
    let actor =
        |reply: &Reply<'_>| reply.by.map_or_else(|| user(local.operator.env), str::to_owned);
    let mut post = if replies.is_empty() { Post::Nothing } else { Post::Answered };
    if let Some(reply) = replies.iter().find(|reply| reply.says == Says::Reject) {
        reject(
            store,
            run,
            actor(reply),
            Some(reply.text.to_owned()).filter(|text| !text.is_empty()),
        )
        .await?;
    } else if let Some(doubt) = replies.iter().find(|reply| !lets_it_go_on(reply)) {
        // One line that may be an objection holds back all the others.
        let fix = if is_waiting {
            "write APPROVE or REJECT in capitals"
        } else {
            "only a run that waits can be approved"
        };
        let complaint = format!(
            "{}: nothing in it counts while it has `{}`; {fix}",
            file.display(),
            one_line(doubt.line, 80)
        );
        post = Post::Unclear(complaint);
    } else {
        for reply in &replies {
            approve(store, run, judgement, actor(reply), reply.text).await?;
        }
    }
    if post != Post::Answered
        && is_late(Timestamp::now())
        && !was_answered(store, run, judgement).await?
    {
        let decision =
            Decision { actor: "the time-out of the human gate".to_owned(), choice: Choice::Cancel };
        store
            .decide(&run.id, &format!("{}/time-out/{}", run.id, Timestamp::now()), &decision)
            .await?;
        post = Post::TimedOut;
    }
    Ok(post)
}

/// An answer may be on record that no process has lived to act on.
async fn was_answered(store: &Store, run: &Run, judgement: &Judgement) -> Result<bool> {
    let decisions = store.decisions(&run.id).await?;
    Ok(match &judgement.question {
        Some(question) => decisions.answer(&question.id).is_some(),
        None => judgement.gates.iter().any(|gate| {
            gate.kind == GateKind::Human && gate.outcome == crate::verdict::Outcome::Passed
        }),
    })
}

/// Answers the question if there is one, and otherwise approves the commit that was judged.
pub async fn approve(
    store: &Store,
    run: &Run,
    judgement: &Judgement,
    actor: String,
    text: &str,
) -> Result<()> {
    let (cause, choice) = if let Some(question) = &judgement.question {
        (
            format!("answer/{}", question.id),
            Choice::Answer { question: question.id.clone(), text: text.to_owned() },
        )
    } else {
        let head = judgement.head.context("the run has no patch")?;
        (format!("approve/{head}/{actor}"), Choice::Approve { head, carried_from: None })
    };
    store.decide(&run.id, &format!("{}/{cause}", run.id), &Decision { actor, choice }).await
}

pub async fn reject(store: &Store, run: &Run, actor: String, reason: Option<String>) -> Result<()> {
    let decision = Decision { actor, choice: Choice::Reject { reason } };
    store.decide(&run.id, &format!("{}/reject", run.id), &decision).await
}

impl<'a> Reply<'a> {
    fn all_in(note: &'a str) -> Vec<Self> {
        note.split(['\n', '\r']).filter_map(Self::read).collect()
    }

    /// A word in lower case counts only alone, since a sentence may begin with it.
    fn read(line: &'a str) -> Option<Self> {
        let parts = REPLY.captures(line)?;
        let (word, text) = (&parts[1], parts.get(3)?.as_str());
        let is_remark =
            !text.is_empty() && word != word.to_uppercase() && !word.eq_ignore_ascii_case("answer");
        let says = match word.to_lowercase().as_str() {
            "reject" if !is_remark => Says::Reject,
            _ if is_remark || text.contains("REJECT") => Says::Unclear,
            "answer" => Says::Answer,
            _ => Says::Approve,
        };
        Some(Self { line, says, by: parts.get(2).map(|name| name.as_str()), text })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn answers_as_people_type_them() {
        for (line, expected) in [
            ("\u{feff}APPROVE\r", Some((Says::Approve, None, ""))),
            ("  approved.", Some((Says::Approve, None, ""))),
            (
                "**APPROVE** by Ada L.: looks right",
                Some((Says::Approve, Some("Ada L."), "looks right")),
            ),
            ("`APPROVE by Ada`", Some((Says::Approve, Some("Ada"), ""))),
            ("`REJECT` too risky", Some((Says::Reject, None, "too risky"))),
            ("Answer: the second one", Some((Says::Answer, None, "the second one"))),
            ("REJECT too risky", Some((Says::Reject, None, "too risky"))),
            ("Approve only if CI is green", Some((Says::Unclear, None, "only if CI is green"))),
            ("APPROVE or REJECT", Some((Says::Unclear, None, "or REJECT"))),
            ("I do not APPROVE", None),
            ("APPROVERS: two", None),
        ] {
            assert_eq!(Reply::read(line).map(|it| (it.says, it.by, it.text)), expected, "{line}");
        }
    }

    #[test]
    fn an_answer_is_found_however_the_lines_end() {
        for ending in ["\n", "\r\n", "\r"] {
            let note = ["## Your answer", "", "REJECT too risky", ""].join(ending);
            let found: Vec<_> = Reply::all_in(&note).iter().map(|it| (it.says, it.text)).collect();
            assert_eq!(found, [(Says::Reject, "too risky")]);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_quoted_text_is_an_answer(text in "(APPROVE|REJECT|\n|\r|\u{85}| |\\*|`|x){0,8}") {
            prop_assert!(Reply::all_in(&quoted(&text)).is_empty());
        }
    }
}
