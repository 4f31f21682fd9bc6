//! Reviews, and their remarks on lines.

use serde_json::{Value, json};

use super::{Repository, render};
use crate::github::courier::Receipt;
use crate::github::refusal::Refusal;
use crate::github::site::now;

/// A review or a remark, with the number of its pull request.
pub type Written = (u64, Value);

impl Repository {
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
            json!({
                "id": self.site.next_id(),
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
