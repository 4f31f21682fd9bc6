//! A run's events and people's decisions as one story, in which a node's start and end are one entry.

use jiff::Timestamp;
use serde::Serialize;

use crate::event::Event;
use crate::store::{Choice, Decision};
use crate::text::one_line;
use crate::verdict::{GateResult, Outcome};

const MAX_TEXT_CHARS: usize = 400;

/// Where a node stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Pending,
    Running,
    /// For a person, or for other checks.
    Waiting,
    Done,
    /// It could not finish, or the run ended under it.
    Stopped,
    NotRun,
    #[serde(untagged)]
    Gate(Outcome),
}

impl State {
    pub fn of(gate: &GateResult) -> Self {
        Self::Gate(if gate.is_idle() { Outcome::NotApplicable } else { gate.outcome })
    }

    /// Whether it is a gate's that was not satisfied.
    pub fn objects(self) -> bool {
        matches!(self, Self::Gate(Outcome::Failed | Outcome::Vacuous | Outcome::Unmeasured))
    }
}

#[derive(Debug, Serialize)]
pub struct Entry {
    pub at: Timestamp,
    pub text: String,
    /// Absent for a verdict, a status or a person's decision.
    #[serde(flatten)]
    pub step: Option<Step>,
}

/// One execution of a node.
#[derive(Debug, Serialize)]
pub struct Step {
    pub node: String,
    pub round: u32,
    pub state: State,
    pub seconds: f64,
    /// How long the run had worked when this began. Time in which no node worked is left out, since
    /// a day's wait for approval would dwarf all the rest.
    pub after_seconds: f64,
}

/// `now` is given for a run that a process is at work on.
pub fn of(
    events: &[(Timestamp, Event)],
    decisions: &[(Timestamp, Decision)],
    now: Option<Timestamp>,
) -> Vec<Entry> {
    let mut story = Story::default();
    for (at, event) in events {
        story.add(*at, event);
    }
    match now {
        Some(now) => story.end_all(now, State::Running),
        None => story.stop_all(),
    }
    let mut entries = story.entries;
    entries.extend(decisions.iter().map(|(at, decision)| remark(*at, &worded(decision))));
    entries.sort_by_key(|entry| entry.at);
    place_steps(&mut entries);
    entries
}

#[derive(Default)]
struct Story {
    entries: Vec<Entry>,
    /// The entries whose nodes have not ended.
    open: Vec<usize>,
    /// The last sign of life.
    latest: Timestamp,
}

impl Story {
    fn add(&mut self, at: Timestamp, event: &Event) {
        match event {
            Event::NodeStarted { node, round } => {
                // Its process died, and this is the next one's start.
                if self.find_open(node).is_some() {
                    self.stop_all();
                }
                self.start(at, node, *round);
            }
            Event::NodeFinished { node, round, summary } => {
                self.end(at, node, *round, State::Done, summary);
            }
            Event::NodeFailed { node, round, cause } => {
                self.end(at, node, *round, State::Stopped, cause);
            }
            Event::Gate { round, gate } => {
                self.end(at, &gate.name, *round, State::of(gate), &gate.summary);
            }
            Event::Judged { .. } | Event::Settled { .. } => {
                self.end_all(at, State::Stopped);
                self.entries.push(remark(at, &event.to_string()));
            }
            _ => self.entries.push(remark(at, &event.to_string())),
        }
        self.latest = at;
    }

    fn start(&mut self, at: Timestamp, node: &str, round: u32) -> usize {
        let (node, state) = (node.to_owned(), State::Running);
        let step = Step { node, round, state, seconds: 0.0, after_seconds: 0.0 };
        self.open.push(self.entries.len());
        self.entries.push(Entry { at, text: String::new(), step: Some(step) });
        self.open.len() - 1
    }

    fn end(&mut self, at: Timestamp, node: &str, round: u32, state: State, text: &str) {
        let open = self.find_open(node).unwrap_or_else(|| self.start(at, node, round));
        let entry = &mut self.entries[self.open.remove(open)];
        entry.text = one_line(text, MAX_TEXT_CHARS);
        entry.last_until(at, state);
    }

    fn end_all(&mut self, at: Timestamp, state: State) {
        for index in self.open.drain(..) {
            self.entries[index].last_until(at, state);
        }
    }

    fn stop_all(&mut self) {
        self.end_all(self.latest, State::Stopped);
    }

    fn find_open(&self, node: &str) -> Option<usize> {
        let is_it = |step: &Step| step.node == node;
        self.open.iter().position(|index| self.entries[*index].step.as_ref().is_some_and(is_it))
    }
}

impl Entry {
    fn last_until(&mut self, end: Timestamp, state: State) {
        if let Some(step) = &mut self.step {
            (step.state, step.seconds) =
                (state, end.duration_since(self.at).as_secs_f64().max(0.0));
        }
    }
}

fn place_steps(entries: &mut [Entry]) {
    let Some(origin) = entries.first().map(|entry| entry.at) else { return };
    let (mut busy_until, mut idle) = (0.0_f64, 0.0);
    for Entry { at, step, .. } in entries {
        let Some(step) = step else { continue };
        let start = at.duration_since(origin).as_secs_f64();
        idle += (start - busy_until).max(0.0);
        busy_until = busy_until.max(start + step.seconds);
        step.after_seconds = ((start - idle).max(0.0) * 1000.0).round() / 1000.0;
    }
}

fn remark(at: Timestamp, text: &str) -> Entry {
    Entry { at, text: one_line(text, MAX_TEXT_CHARS), step: None }
}

fn worded(Decision { actor, choice }: &Decision) -> String {
    let deed = match choice {
        Choice::Approve { head, .. } => format!("approved {}", head.short()),
        Choice::Push { head } => format!("pushed {}", head.short()),
        Choice::Reject { reason: Some(reason) } => format!("rejected it: {reason}"),
        Choice::Reject { reason: None } => "rejected it".to_owned(),
        Choice::Cancel => "cancelled it".to_owned(),
        Choice::Resume { .. } => "resumed it".to_owned(),
        Choice::Answer { text, .. } => format!("answered: {text}"),
        Choice::AcceptTests { head } => format!("accepted the changed tests of {}", head.short()),
        Choice::Waive { head, reason } => format!("waived the proof of {}: {reason}", head.short()),
    };
    format!("{actor} {deed}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_overlap_a_crash_stops_them_and_idle_time_takes_no_room() {
        let start = |node: &str| Event::NodeStarted { node: node.into(), round: 1 };
        let end = |node: &str| Event::NodeFinished {
            node: node.into(),
            round: 1,
            summary: String::new(),
        };
        let at = |second| Timestamp::from_second(second).unwrap();
        let events = [(0, start("a")), (1, start("b")), (4, end("a")), (900, start("b"))];

        let entries = of(&events.map(|(second, event)| (at(second), event)), &[], Some(at(905)));

        let steps = entries.into_iter().filter_map(|entry| entry.step);
        let told = steps
            .map(|it| format!("{} {:?} {}+{}", it.node, it.state, it.after_seconds, it.seconds));
        assert_eq!(told.collect::<Vec<_>>(), ["a Done 0+4", "b Stopped 1+3", "b Running 4+5"]);
    }
}
