//! Answering commands: who may give one, and which run it is for.

use anyhow::Result;
use jiff::SignedDuration;

use super::command::{self, Command, HELP};
use super::markdown::code;
use super::orders::Order;
use super::start::{self, Wish};
use super::{Arrival, Bot, Place, merge, status};
use crate::event::Status;
use crate::github::{Comment, Issue};
use crate::kickoff::Kickoff;
use crate::store::{Choice, Decision, IssueRun, Question, RunId};
use crate::workspace::CommitId;

const NO_RUN: &str = "I have no run here. To start one on an issue, put my label on it (by default `mini-ork`), or comment `/mini-ork run`.";

/// A comment, a review or a pressed button.
#[derive(Clone, Copy)]
pub struct Said<'a> {
    pub arrival: &'a Arrival<'a>,
    pub number: i64,
    pub comment: &'a Comment,
    /// Absent on a pull request.
    pub issue: Option<&'a Issue>,
}

/// One command of a writer's.
pub struct Asked<'a> {
    pub place: &'a Place,
    pub said: Said<'a>,
    /// Among the commands of its comment.
    pub position: usize,
    /// Names both the decision and the reply.
    pub marker: String,
}

pub struct Reply {
    pub text: String,
    /// The commit to which this reply binds a waiver, or an acceptance of changed tests.
    pub binds: Option<CommitId>,
}

impl<T: Into<String>> From<T> for Reply {
    fn from(text: T) -> Self {
        Self { text: text.into(), binds: None }
    }
}

pub async fn on_comment(bot: &Bot, place: &Place, said: Said<'_>) -> Result<()> {
    let Said { arrival, number, comment, .. } = said;
    let mut commands = command::parse(&comment.body);
    if commands.is_empty() {
        if !is_answer(place, number, comment).await? {
            return Ok(());
        }
        commands.push(Command::Answer);
    }
    if !place.github.can_write(&arrival.notice.sender).await? {
        // One answer in all, and only where we are at work, so that strangers cannot flood a thread.
        if !place.store.runs_on(place.id(), number).await?.is_empty() {
            let text =
                "Only people with write access to this repository can give me commands or answers.";
            place
                .outbox()
                .comment(&format!("{}/outsiders/{number}", place.id()), number, text)
                .await?;
        }
        return Ok(());
    }
    for (position, command) in commands.into_iter().enumerate() {
        let asked = Asked { place, said, position, marker: format!("{}/{position}", arrival.id) };
        if let (Command::Run(recipe), Some(issue)) = (&command, said.issue) {
            let (at, is_found_late) = (asked.at(), arrival.notice.is_found_late);
            let wish = Wish {
                id: &asked.marker,
                issue,
                label: None,
                recipe: recipe.clone(),
                at,
                is_found_late,
            };
            start::grant(bot, place, &wish, place.base().await).await?;
            continue;
        }
        let Reply { text, binds } = asked.obey(command).await?;
        let marker =
            binds.map_or(asked.marker, |head| super::consent::binding(comment, position, head));
        place.outbox().comment(&marker, number, &text).await?;
    }
    Ok(())
}

/// A button is the command of its name, given on the commit that its check run is about.
pub async fn on_button(
    bot: &Bot,
    place: &Place,
    arrival: &Arrival<'_>,
    head: CommitId,
    button: Option<&str>,
) -> Result<()> {
    let Some(run) = place.store.runs_judging(place.id(), head).await?.pop() else { return Ok(()) };
    let run = place.store.issue_run(&run).await?;
    let body = format!("/mini-ork {}", button.unwrap_or("verify"));
    let comment = Comment { body, commit_id: Some(head), ..Comment::default() };
    let number = run.pull.unwrap_or(run.issue);
    on_comment(bot, place, Said { arrival, number, comment: &comment, issue: None }).await
}

/// Whether a comment with no command comes while the run waits for an answer, and after its question.
pub async fn is_answer(place: &Place, number: i64, comment: &Comment) -> Result<bool> {
    let Some(run) = place.store.runs_on(place.id(), number).await?.into_iter().next() else {
        return Ok(false);
    };
    // GitHub dates a comment to the second.
    let written = comment.created_at.map(|at| at + SignedDuration::from_secs(1));
    let is_later = written >= place.store.settled_at(&run.run).await?;
    Ok(is_later
        && open_question(place, &run.run).await?.is_some_and(|question| !question.is_review))
}

pub async fn open_question(place: &Place, id: &RunId) -> Result<Option<Question>> {
    let (run, decisions) = (place.store.run(id).await?, place.store.decisions(id).await?);
    let question = run.judgement.and_then(|judgement| judgement.question);
    Ok(question.filter(|it| run.status == Status::Waiting && decisions.answer(&it.id).is_none()))
}

impl Asked<'_> {
    async fn obey(&self, command: Command) -> Result<Reply> {
        let run = match &command {
            Command::Help => return Ok(HELP.into()),
            Command::Misspelt { verb, nearest: Some(nearest) } => {
                return Ok(format!("I do not know {}. Did you mean `/mini-ork {nearest}`? Nothing was done.", code(verb)).into());
            }
            Command::Misspelt { verb, nearest: None } => {
                return Ok(format!("I do not know {}. These are my commands:\n\n{HELP}", code(verb)).into());
            }
            Command::WaiveWithoutReason => return Ok("Nothing was waived: say why, as in `/mini-ork waive only logging changes`.".into()),
            Command::Run(_) => return Ok("A run starts from an issue. On my own pull requests, `/mini-ork revise` has me go on.".into()),
            _ => self.place.run_on(self.said.number).await?,
        };
        let Some(run) = &run else {
            return if self.said.issue.is_some() {
                Ok(NO_RUN.into())
            } else {
                self.on_their_pull(command).await
            };
        };
        if command == Command::Status {
            return Ok(status::answer(self.place, &run.run).await?.into());
        }
        if !self.place.store.has_decided(&self.marker).await?
            && let Some(ended) = self.ended(run).await?
        {
            return Ok(format!("Nothing was {}: {ended}.", command.participle()).into());
        }
        let is_paused = open_question(self.place, &run.run).await?.is_some_and(|it| it.is_review);
        match command {
            Command::Approve(_) | Command::ApproveWith(_) if is_paused => self.answer(run).await,
            Command::ApproveWith(words) => Ok(format!(
                "Nothing was approved: {} is not a commit. Put `/mini-ork approve` on a line of its own.",
                code(&words)
            ).into()),
            Command::Approve(named) => self.approve(run, named).await,
            Command::Waive { commit, reason } => self.waive(run, commit, reason).await,
            Command::AcceptTests(named) => self.accept_tests(run, named).await,
            Command::Reject(reason) => self.reject(run, reason).await,
            Command::Cancel => self.cancel(run).await,
            Command::Answer => self.answer(run).await,
            Command::Revise => self.order(run, Order::Revise(self.words())).await,
            Command::Retry => self.order(run, Order::Retry).await,
            _ => self.order(run, Order::Verify).await,
        }
    }

    async fn reject(&self, run: &IssueRun, reason: Option<String>) -> Result<Reply> {
        self.decide(run, Choice::Reject { reason }).await?;
        Ok(Reply::from(if merge::is_under_way(self.place, &run.run).await? {
            "The merge had already begun. If it fails I close the pull request; if it lands, revert it."
        } else if run.pull.is_some() {
            "Rejected. I close the pull request; its branch and the evidence are kept."
        } else {
            "Rejected. The run stops, and its work is kept."
        }))
    }

    async fn cancel(&self, run: &IssueRun) -> Result<Reply> {
        self.decide(run, Choice::Cancel).await?;
        Ok(Reply::from(if merge::is_under_way(self.place, &run.run).await? {
            "The merge had already begun. If it lands, revert it."
        } else {
            "Cancelled. The work is kept, and `/mini-ork retry` takes it up again."
        }))
    }

    async fn answer(&self, run: &IssueRun) -> Result<Reply> {
        if !self.place.store.has_decided(&self.marker).await? {
            let Some(question) = open_question(self.place, &run.run).await? else {
                return Ok("I am not waiting for an answer.".into());
            };
            self.decide(run, Choice::Answer { question: question.id, text: self.words() }).await?;
        }
        Ok("Thank you. I go on with that.".into())
    }

    async fn ended(&self, run: &IssueRun) -> Result<Option<&'static str>> {
        let store = &self.place.store;
        Ok(match store.run(&run.run).await?.status {
            Status::Published => Some("this is delivered already"),
            _ if store.rejection(&run.run).await?.is_some() => Some("this run was rejected"),
            _ => None,
        })
    }

    /// All that a reader sees of the comment, but for the command itself.
    fn words(&self) -> String {
        let visible = Kickoff::parse("the comment", &self.said.comment.body);
        command::without_commands(&visible.map_or_default(|it| it.text))
    }

    pub fn at(&self) -> jiff::Timestamp {
        self.said.comment.created_at.unwrap_or(self.said.arrival.received_at)
    }

    pub fn login(&self) -> &str {
        &self.said.arrival.notice.sender.login
    }

    pub async fn decide(&self, run: &IssueRun, choice: Choice) -> Result<()> {
        let decision = Decision { actor: self.login().to_owned(), choice };
        self.place.store.decide(&run.run, &self.marker, &decision).await?;
        self.place.dequeue_if_unwanted(run).await.map(drop)
    }
}
