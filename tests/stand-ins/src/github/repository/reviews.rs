//! Reviews, and their remarks on lines.

use serde_json::{Value, json};

use super::{Repository, render};
use crate::github::courier::Receipt;
use crate::github::refusal::Refusal;
use crate::github::site::now;

/// A review or a remark, with the number of its pull request.
pub type Written = (u64, Value);

impl Repository {
    /// Rewrites every review and remark on a pull request, a second from now.
    pub fn edit_reviews(&mut self, number: u64, text: &str) {
        let all = self.reviews.iter_mut().chain(&mut self.remarks);
        for (_, written) in all.filter(|(pull, _)| *pull == number) {
            written["body"] = json!(text);
            let id = written["node_id"].as_str().expect("each has a node id").to_owned();
            self.review_edits.insert(id, now() + jiff::SignedDuration::from_secs(1));
        }
    }

    /// The dates that GraphQL has of a review or a remark.
    pub fn review_node(&self, id: &str) -> Option<Value> {
        let (_, it) =
            self.reviews.iter().chain(&self.remarks).find(|(_, it)| it["node_id"] == id)?;
        let sent = it.get("submitted_at").or(it.get("created_at"));
        Some(json!({ "publishedAt": sent, "lastEditedAt": self.review_edits.get(id) }))
    }

    /// Each remark is `(path, line, text)`.
    pub fn review(
        &mut self,
        number: u64,
        author: &str,
        body: &str,
        remarks: &[(&str, u64, &str)],
    ) -> Result<Receipt, Refusal> {
        let pull = self.pull(number)?.clone();
        let written = |text: &str| {
            let id = self.site.next_id();
            json!({
                "id": id,
                "node_id": format!("PRR_{id}"),
                "user": render::user(author),
                "body": text,
                "commit_id": pull.head_sha,
                "author_association": "NONE",
            })
        };
        let mut review = written(body);
        (review["submitted_at"], review["state"]) = (json!(now()), json!("commented"));
        for (path, line, text) in remarks {
            let mut remark = written(text);
            (remark["path"], remark["line"]) = (json!(path), json!(line));
            (remark["created_at"], remark["updated_at"]) = (json!(now()), json!(now()));
            self.remarks.push((number, remark));
        }
        self.reviews.push((number, review.clone()));
        let payload = json!({
            "action": "submitted",
            "review": review,
            "pull_request": self.listed_pull_json(&pull),
        });
        Ok(self.announce("pull_request_review", author, payload))
    }
}
