//! Issues, and the comments on issues and pull requests.

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::{Repository, check_body_length, edit_text, render};
use crate::github::courier::Receipt;
use crate::github::records::{Comment, Issue, IssueEvent, Pull, State};
use crate::github::refusal::Refusal;
use crate::github::site::now;

impl Repository {
    /// An issue, or a pull request seen as one.
    pub fn issue(&self, number: u64) -> Result<Issue, Refusal> {
        let pull = || self.pulls.get(&number).map(Pull::as_issue);
        self.issues.get(&number).cloned().or_else(pull).ok_or_else(Refusal::not_found)
    }

    pub fn comments_on(&self, number: u64) -> impl Iterator<Item = &Comment> {
        self.comments.values().filter(move |comment| comment.number == number)
    }

    pub fn open_issue(&mut self, author: &str, title: &str, body: &str) -> u64 {
        let number = self.next_number();
        let issue = Issue {
            id: self.site.next_id(),
            number,
            author: author.to_owned(),
            title: title.to_owned(),
            body: body.to_owned(),
            labels: Vec::new(),
            state: State::Open,
            created_at: now(),
            updated_at: now(),
        };
        self.issues.insert(number, issue);
        self.announce_issue(number, author, json!({ "action": "opened" }));
        number
    }

    pub fn label(&mut self, number: u64, sender: &str, label: &str) -> Result<Receipt, Refusal> {
        let payload = json!({ "action": "labeled", "label": render::label(label) });
        self.note(number, "labeled", sender, Some(label));
        if let Some(pull) = self.pulls.get_mut(&number) {
            pull.labels.push(label.to_owned());
            return Ok(self.announce_pull(number, sender, payload));
        }
        let labels = &mut self.issue_mut(number)?.labels;
        labels.retain(|existing| existing != label);
        labels.push(label.to_owned());
        Ok(self.announce_issue(number, sender, payload))
    }

    pub fn unlabel(&mut self, number: u64, sender: &str, label: &str) -> Result<Receipt, Refusal> {
        self.issue_mut(number)?.labels.retain(|existing| existing != label);
        self.note(number, "unlabeled", sender, Some(label));
        let payload = json!({ "action": "unlabeled", "label": render::label(label) });
        Ok(self.announce_issue(number, sender, payload))
    }

    pub fn age_edits(&mut self, age: SignedDuration) {
        for event in self.history.iter_mut().filter(|it| matches!(it.kind, "edited" | "renamed")) {
            event.created_at -= age;
        }
    }

    /// A person takes longer than a test does, so no two of an issue's events have one date.
    fn note(&mut self, number: u64, kind: &'static str, actor: &str, label: Option<&str>) {
        let last = self.history.iter().rfind(|event| event.number == number);
        let next = last.map(|last| last.created_at + SignedDuration::from_secs(1));
        let created_at = now().max(next.unwrap_or_default());
        if let Some(issue) = self.issues.get_mut(&number) {
            issue.updated_at = created_at;
        }
        let (id, actor, label) = (self.site.next_id(), actor.to_owned(), label.map(str::to_owned));
        self.history.push(IssueEvent { id, number, kind, actor, label, created_at });
    }

    pub fn edit_issue(
        &mut self,
        number: u64,
        sender: &str,
        title: &str,
        body: &str,
    ) -> Result<Receipt, Refusal> {
        let issue = self.issue_mut(number)?;
        let changes =
            edit_text((&mut issue.title, Some(title.into())), (&mut issue.body, Some(body.into())));
        for (field, kind) in [("title", "renamed"), ("body", "edited")] {
            if changes.get(field).is_some() {
                self.note(number, kind, sender, None);
            }
        }
        Ok(self.announce_issue(number, sender, json!({ "action": "edited", "changes": changes })))
    }

    /// Does nothing unless `number` is an open issue.
    pub fn close_issue(&mut self, number: u64, sender: &str) {
        if let Some(issue) = self.issues.get_mut(&number)
            && issue.state == State::Open
        {
            issue.state = State::Closed;
            self.note(number, "closed", sender, None);
            self.announce_issue(number, sender, json!({ "action": "closed" }));
        }
    }

    pub fn add_comment(
        &mut self,
        number: u64,
        author: &str,
        body: &str,
    ) -> Result<(Comment, Receipt), Refusal> {
        check_comment(body)?;
        let created_at = now();
        let comment = Comment {
            id: self.site.next_id(),
            number,
            author: author.to_owned(),
            body: body.to_owned(),
            created_at,
            updated_at: created_at,
        };
        self.save_comment(comment, author, json!({ "action": "created" }))
    }

    pub fn edit_comment(
        &mut self,
        id: u64,
        sender: &str,
        body: &str,
    ) -> Result<(Comment, Receipt), Refusal> {
        let old = self.comments.get(&id).ok_or_else(Refusal::not_found)?;
        check_comment(body)?;
        let payload = json!({ "action": "edited", "changes": { "body": { "from": old.body } } });
        let comment = Comment {
            body: body.to_owned(),
            updated_at: now().max(old.created_at + SignedDuration::from_secs(1)),
            ..old.clone()
        };
        self.save_comment(comment, sender, payload)
    }

    fn save_comment(
        &mut self,
        comment: Comment,
        sender: &str,
        mut payload: Value,
    ) -> Result<(Comment, Receipt), Refusal> {
        let issue = self.issue(comment.number)?;
        self.comments.insert(comment.id, comment.clone());
        payload["issue"] = self.issue_json(&issue);
        payload["comment"] = self.comment_json(&comment);
        Ok((comment, self.announce("issue_comment", sender, payload)))
    }

    fn issue_mut(&mut self, number: u64) -> Result<&mut Issue, Refusal> {
        self.issues.get_mut(&number).ok_or_else(Refusal::not_found)
    }

    fn announce_issue(&self, number: u64, sender: &str, mut payload: Value) -> Receipt {
        payload["issue"] = self.issue_json(&self.issues[&number]);
        self.announce("issues", sender, payload)
    }
}

fn check_comment(body: &str) -> Result<(), Refusal> {
    if body.trim().is_empty() {
        return Err(Refusal::custom("IssueComment", "Body cannot be blank"));
    }
    check_body_length("IssueComment", body)
}
