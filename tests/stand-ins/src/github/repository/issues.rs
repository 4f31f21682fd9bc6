//! Issues, and the comments on issues and pull requests.

use serde_json::{Value, json};

use super::{Repository, check_body_length, edit_text, render};
use crate::github::courier::Receipt;
use crate::github::records::{Comment, Issue, Pull, State};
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
        let Issue { labels, updated_at, .. } = self.issue_mut(number)?;
        // A person takes longer than a test does to put a label on again.
        *updated_at = now().max(*updated_at + jiff::SignedDuration::from_secs(1));
        labels.retain(|existing| existing != label);
        labels.push(label.to_owned());
        let payload = json!({ "action": "labeled", "label": render::label(label) });
        Ok(self.announce_issue(number, sender, payload))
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
        Ok(self.announce_issue(number, sender, json!({ "action": "edited", "changes": changes })))
    }

    /// Does nothing unless `number` is an open issue.
    pub(super) fn close_issue(&mut self, number: u64, sender: &str) {
        if let Some(issue) = self.issues.get_mut(&number)
            && issue.state == State::Open
        {
            issue.state = State::Closed;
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
        let comment = Comment { body: body.to_owned(), updated_at: now(), ..old.clone() };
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
