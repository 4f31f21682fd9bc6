//! A scripted model behind the APIs of Anthropic, OpenAI and Google, also as the clouds offer them.

mod anthropic;
mod gemini;
mod openai;
mod reply;
mod request;
mod responses;
mod rules;
mod schema;
mod serve;

use std::collections::VecDeque;

use anyhow::Context;

pub use self::reply::Reply;
pub use self::request::{Api, Message, Raw, Request, Speaker, ToolResult};
use crate::loopback::{Background, Port};
use crate::shared::Shared;

const API_KEY: &str = "made-up-model-key";

/// Serves until it is dropped.
pub struct ModelServer {
    url: String,
    state: Shared<State>,
    _server: Background,
}

#[derive(Default)]
struct State {
    scripts: Vec<Script>,
    /// By marker.
    standing_replies: Vec<(String, Reply)>,
    requests: Vec<Request>,
    violations: Vec<String>,
}

struct Script {
    marker: String,
    replies: VecDeque<Reply>,
}

impl ModelServer {
    pub async fn start() -> Self {
        let (port, state) = (Port::bind().await, Shared::<State>::default());
        Self { url: port.url(), _server: port.serve(serve::routes(state.clone())), state }
    }

    /// With no path.
    pub fn origin(&self) -> String {
        self.url.clone()
    }

    /// Ends in `/v1`.
    pub fn base_url(&self) -> String {
        format!("{}/v1", self.url)
    }

    pub fn api_key(&self) -> String {
        API_KEY.to_owned()
    }

    /// Queues replies for the requests that have `marker` in what is said before the model first
    /// speaks. Where several markers occur, the one scripted first serves the request, even once
    /// its replies are spent. Scripting a marker again adds to its queue.
    pub fn script(&self, marker: &str, replies: impl IntoIterator<Item = Reply>) {
        let scripts = &mut self.state.lock().scripts;
        match scripts.iter_mut().find(|script| script.marker == marker) {
            Some(script) => script.replies.extend(replies),
            None => scripts
                .push(Script { marker: marker.to_owned(), replies: replies.into_iter().collect() }),
        }
    }

    /// Gives `reply` to every request that has `marker`, unless that very marker has a script.
    pub fn always(&self, marker: &str, reply: Reply) {
        self.state.lock().standing_replies.push((marker.to_owned(), reply));
    }

    /// The well-formed requests that had the right key, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().requests.clone()
    }

    /// Each with its marker.
    pub fn unused_replies(&self) -> Vec<(String, Reply)> {
        let state = self.state.lock();
        let unused = state.scripts.iter().flat_map(|script| {
            script.replies.iter().map(|reply| (script.marker.clone(), reply.clone()))
        });
        unused.collect()
    }

    /// Requests that the real API would refuse as invalid, or that had no reply left.
    pub fn violations(&self) -> Vec<String> {
        self.state.lock().violations.clone()
    }
}

impl State {
    fn next_reply(&mut self, request: Request) -> anyhow::Result<Reply> {
        let is_unscripted =
            |marker: &str| self.scripts.iter().all(|script| script.marker != marker);
        let mut standing = self.standing_replies.iter();
        if let Some((_, reply)) =
            standing.find(|(marker, _)| request.has_marker(marker) && is_unscripted(marker))
        {
            self.requests.push(request);
            return Ok(reply.clone());
        }
        let script = self.scripts.iter_mut().find(|script| request.has_marker(&script.marker));
        let opening: String =
            request.opening().collect::<Vec<_>>().join(" ").trim().chars().take(200).collect();
        self.requests.push(request);
        let script = script.with_context(|| format!("no script's marker occurs in {opening:?}"))?;
        script.replies.pop_front().with_context(|| format!("no reply left for {:?}", script.marker))
    }
}
