//! The built-in agent: a model, a few tools and a loop.

mod chat;
mod context;
mod edit;
mod journal;
mod responses;
mod tools;

use anyhow::Result;
use genai::chat::{ChatMessage, ChatRequest, MessageContent, ToolCall, ToolResponse};

use self::chat::{Chat, Heard};
use self::context::Context;
use self::journal::Journal;
use self::tools::{Call, Tools};
use super::gateway::{Fault, Pass};
use super::{Attempt, Briefing, NoAnswer};
use crate::text::digest;

const SYSTEM: &str = include_str!("prompts/system.md");
const HAND_OVER: &str = include_str!("prompts/hand-over.md");
const CUT_OFF: &str =
    "That message was too long and was dropped, with its tool calls. Take smaller steps.";
const IN_CIRCLES: &str = "\n[This call has now given the same result three times in a row. Another \
                          would too. Try something else, or finish.]";
const NEARLY_OVER: &str = "\n[You have ten turns left. Bring the work to an end, and answer.]";
/// Each result is bounded, and with this so is a turn.
const MAX_CALLS_PER_TURN: usize = 12;

pub struct Agent<'a> {
    attempt: &'a Attempt<'a>,
    chat: Chat<'a>,
    tools: Tools<'a>,
    system: String,
    context: Context,
    journal: Journal,
    turns: u32,
    /// The last call with its result, and how often in a row it has been made.
    repeated: (String, usize),
}

impl<'a> Agent<'a> {
    pub fn new(attempt: &'a Attempt<'a>, pass: &'a Pass<'a>, briefing: Briefing) -> Result<Self> {
        let system = format!("{SYSTEM}\n{}", briefing.text).trim_end().to_owned();
        let (endpoint, provider) = (pass.endpoint, attempt.record().provider.clone());
        let setting = (provider, endpoint.api, &endpoint.model, endpoint.context_tokens);
        let name = digest(format!("{setting:?}{system}{}", attempt.prompt));
        let journal = Journal::open(attempt.assignment.journal.join(&name[..16]))?;
        if journal.is_replaying() {
            attempt.announce("going on with the conversation that was interrupted");
        }
        Ok(Self {
            attempt,
            chat: Chat::new(pass)?,
            tools: Tools::new(attempt),
            system,
            context: Context::new(briefing.images, endpoint.context_tokens),
            journal,
            turns: 0,
            repeated: (String::new(), 0),
        })
    }

    /// Carries the conversation on until the model answers without calling a tool.
    pub async fn reply_to(&mut self, message: String) -> Result<String> {
        self.tell(message)?;
        loop {
            match self.listen().await? {
                Heard::Message { content, .. } => {
                    if let Some(answer) = self.act_on(content).await? {
                        return Ok(answer);
                    }
                    if self.context.is_nearly_full() {
                        self.hand_over().await?;
                    }
                }
                // Half an edit would be taken for a whole one, and half a thought for the answer.
                Heard::CutOff => {
                    self.say(ChatMessage::assistant("(cut off)"))?;
                    self.tell(CUT_OFF.to_owned())?;
                }
                Heard::TooLong if self.context.can_be_shortened() => {
                    self.context.start_afresh(None);
                }
                // Anthropic and Gemini have no error type of its own for that.
                Heard::Invalid(_) if self.context.is_long() && self.context.can_be_shortened() => {
                    self.context.start_afresh(None);
                }
                Heard::Invalid(_) if self.turns == 1 && !self.context.images.is_empty() => {
                    self.attempt.announce("the request was refused; trying without the images");
                    self.context.start_without_images();
                }
                Heard::TooLong => return self.fail(&Fault::TooLong.to_string()),
                Heard::Invalid(cause) => return self.fail(&cause),
                Heard::Declined => return self.fail("the model declined the task"),
            }
        }
    }

    /// For a conversation that has come to a dead end, where replaying it would only lead again.
    pub fn forget(&self) -> Result<()> {
        self.journal.remove()
    }

    fn fail<T>(&self, cause: &str) -> Result<T> {
        self.forget()?;
        Err(NoAnswer::failed(cause))
    }

    async fn listen(&mut self) -> Result<Heard> {
        self.turns += 1;
        let heard = if let Some(heard) = self.journal.recall_model() {
            heard
        } else {
            let request = ChatRequest::new(self.context.messages.clone()).with_system(&self.system);
            let heard = self.chat.send(request.with_tools(self.tools.definitions())).await?;
            self.journal.note_model(&heard)?;
            heard
        };
        if let Heard::Message { tokens, .. } = heard {
            self.context.measure(tokens);
        }
        Ok(heard)
    }

    /// Runs the message's tool calls, or returns the answer that it is.
    async fn act_on(&mut self, content: MessageContent) -> Result<Option<String>> {
        let calls: Vec<_> = content.tool_calls().into_iter().cloned().collect();
        let text = content.joined_texts().unwrap_or_default();
        // The APIs refuse a conversation with an empty message or an empty part in it.
        let parts = content
            .into_iter()
            .filter(|part| part.as_text().is_none_or(|text| !text.trim().is_empty()));
        let content = MessageContent::from_parts(parts.collect::<Vec<_>>());
        let is_empty = calls.is_empty() && text.trim().is_empty();
        self.say(ChatMessage::assistant(if is_empty { "(no answer)".into() } else { content }))?;
        if calls.is_empty() {
            return Ok(Some(text));
        }

        let (mut results, mut answer) = (Vec::new(), None);
        for (index, written) in calls.iter().enumerate() {
            let result = match self.tools.parse(written) {
                _ if index >= MAX_CALLS_PER_TURN => {
                    format!("Error: not run; make at most {MAX_CALLS_PER_TURN} calls in a turn")
                }
                Err(fault) => format!("Error: {fault}"),
                Ok(Call::GiveUp { reason }) => answer.insert(format!("GIVE UP: {reason}")).clone(),
                Ok(call) => self.result_of(written, &call).await?,
            };
            results.push(ToolResponse::from_tool_call(written, result));
        }
        if let Some(last) = results.last_mut()
            && self.turns + 10 == self.attempt.assignment.meter.budget.max_turns
        {
            last.content.push_str(NEARLY_OVER);
        }
        self.say(ChatMessage::tool(MessageContent::from_tool_responses(results)))?;
        Ok(answer)
    }

    async fn result_of(&mut self, written: &ToolCall, call: &Call) -> Result<String> {
        let mut result = if let Some(earlier) = self.journal.recall_tool() {
            // The worktree was reset, so what changed it has to be done again.
            if call.may_write() && self.attempt.assignment.keeps_edits {
                self.tools.run(call).await?;
            }
            earlier
        } else {
            let result = self.tools.run(call).await?;
            self.journal.note_tool(&result)?;
            result
        };
        self.context.note_call(call.to_string(), &result);
        let this = digest(format!("{}{}{result}", written.fn_name, written.fn_arguments));
        let times = if this == self.repeated.0 { self.repeated.1 + 1 } else { 1 };
        self.repeated = (this, times);
        if times >= 3 {
            result.push_str(IN_CIRCLES);
        }
        Ok(result)
    }

    /// Has the model write notes for itself, and starts afresh from them.
    async fn hand_over(&mut self) -> Result<()> {
        self.attempt.announce("the conversation is long; going on from notes");
        self.tell(HAND_OVER.to_owned())?;
        let notes = match self.listen().await? {
            Heard::Message { content, .. } => content.into_joined_texts(),
            _ => None,
        };
        self.transcribe(&ChatMessage::assistant(notes.clone().unwrap_or_default()))?;
        self.context.start_afresh(notes);
        Ok(())
    }

    fn tell(&mut self, message: String) -> Result<()> {
        self.transcribe(&ChatMessage::user(&message))?;
        self.context.tell(message);
        Ok(())
    }

    fn say(&mut self, message: ChatMessage) -> Result<()> {
        self.transcribe(&message)?;
        self.context.messages.push(message);
        Ok(())
    }

    /// The transcript has what is being replayed already.
    fn transcribe(&self, message: &ChatMessage) -> Result<()> {
        if self.journal.is_replaying() { Ok(()) } else { self.attempt.transcribe(message) }
    }
}
