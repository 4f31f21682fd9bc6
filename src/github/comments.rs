//! Comments on issues and pull requests.

use axum::http::Method;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::{Client, Error, User};

#[derive(Debug, Deserialize)]
pub struct Comment {
    pub id: i64,
    #[serde(default)]
    pub body: String,
    pub user: Option<User>,
    pub updated_at: Option<Timestamp>,
}

impl Client {
    pub async fn comments(&self, number: i64) -> Result<Vec<Comment>, Error> {
        self.list(&format!("/issues/{number}/comments"), |page| page).await
    }

    pub async fn create_comment(&self, number: i64, body: &str) -> Result<Comment, Error> {
        self.write(Method::POST, &format!("/issues/{number}/comments"), json!({"body": body})).await
    }

    pub async fn edit_comment(&self, id: i64, body: &str) -> Result<Comment, Error> {
        self.write(Method::PATCH, &format!("/issues/comments/{id}"), json!({"body": body})).await
    }
}
