//! The providers, through whole runs: their APIs, their failures and their budget.

mod agent;
mod apis;
mod blind;
mod faults;
mod gateway;
mod secrets;

use serde_json::Value;
use sqlx::Connection;
use stand_ins::model::{Reply, Request};

use crate::support::{Terminal, stats};

fn gives_up() -> Reply {
    Reply::text("GIVE UP: enough")
}

/// The implementer's last request, which holds its whole conversation.
fn conversation(user: &Terminal) -> Request {
    stats::requests_of(&user.model, stats::IMPLEMENTER).pop().expect("a request")
}

fn reason(report: &Value) -> &str {
    report["reasons"][0].as_str().expect("a reason")
}

/// The one text column of each row, as a user would query the run home.
pub async fn query(user: &Terminal, sql: &'static str) -> Vec<String> {
    let url = format!("sqlite://{}", user.project.dir.join(".mini-ork/state.db").display());
    let mut database = sqlx::SqliteConnection::connect(&url).await.expect("a database");
    sqlx::query_scalar(sql).fetch_all(&mut database).await.expect("a valid query")
}
