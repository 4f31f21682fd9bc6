//! What people write on issues and pull requests: comments, reviews and a review's remarks on lines.

use axum::http::Method;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Client, Error, User};
use crate::workspace::CommitId;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Comment {
    pub id: i64,
    #[serde(default)]
    pub node_id: Box<str>,
    #[serde(default, deserialize_with = "crate::config::yaml::or_default")]
    pub body: String,
    pub user: Option<User>,
    /// Absent for a review that has not been sent yet.
    #[serde(alias = "submitted_at")]
    pub created_at: Option<Timestamp>,
    pub updated_at: Option<Timestamp>,
    /// The commit that a review was of.
    pub commit_id: Option<CommitId>,
    /// The file and line of a remark. One on a line that has since changed has only the file.
    pub path: Option<String>,
    pub line: Option<u32>,
}

impl Comment {
    /// Comments, reviews and remarks are numbered apart, so the id alone names none of them.
    pub fn key(&self) -> String {
        let kind = match (&self.path, self.commit_id) {
            (Some(_), _) => "remark",
            (None, Some(_)) => "review",
            (None, None) => "comment",
        };
        format!("{kind}/{}", self.id)
    }

    pub fn is_by_bot(&self) -> bool {
        self.user.as_ref().is_some_and(User::is_bot)
    }
}

impl Client {
    pub async fn comments(&self, number: i64) -> Result<Vec<Comment>, Error> {
        self.list(&format!("/issues/{number}/comments"), |page| page).await
    }

    /// A pull request's comments, reviews and remarks on lines, oldest first.
    pub async fn discussion(&self, number: i64) -> Result<Vec<Comment>, Error> {
        let mut all = self.comments(number).await?;
        for part in ["comments", "reviews"] {
            let listed = self.list(&format!("/pulls/{number}/{part}"), |page| page).await;
            all.extend(Error::unless_refused(listed)?.unwrap_or_default());
        }
        all.retain(|comment| comment.created_at.is_some());
        all.sort_by_key(|comment| comment.created_at);
        Ok(all)
    }

    /// Whether its text may have changed since it was sent. Any writer can edit anyone's.
    pub async fn may_be_edited(&self, comment: &Comment) -> Result<bool, Error> {
        // REST dates no edit of a review, and moves a remark's date when its review is sent.
        const QUERY: &str =
            "query($id: ID!) { node(id: $id) { ... on Comment { publishedAt lastEditedAt } } }";
        if comment.path.is_none() && comment.commit_id.is_none() {
            return Ok(comment.updated_at > comment.created_at);
        }
        let answer = self.graphql(QUERY, json!({"id": comment.node_id})).await;
        let answer = Error::unless_refused(answer)?.unwrap_or_default();
        let date = |name: &str| answer["node"][name].as_str()?.parse::<Timestamp>().ok();
        Ok(date("publishedAt").is_none_or(|sent| date("lastEditedAt") > Some(sent)))
    }

    pub async fn create_comment(&self, number: i64, body: &str) -> Result<Comment, Error> {
        self.write(Method::POST, &format!("/issues/{number}/comments"), json!({"body": body})).await
    }

    pub async fn edit_comment(&self, id: i64, body: &str) -> Result<Comment, Error> {
        self.write(Method::PATCH, &format!("/issues/comments/{id}"), json!({"body": body})).await
    }
}
