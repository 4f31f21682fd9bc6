//! Issues, and their history. To this part of the API, a pull request is an issue too.

use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::json;

use super::{Client, Error, User};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Issue {
    pub number: i64,
    pub title: String,
    pub body: Option<String>,
    pub state: Option<String>,
    pub updated_at: Option<Timestamp>,
    #[serde(default)]
    pub labels: Vec<Label>,
    #[serde(default, deserialize_with = "is_present", skip_serializing_if = "std::ops::Not::not")]
    #[serde(rename = "pull_request")]
    pub is_pull: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Label {
    pub name: String,
}

/// An entry in an issue's history.
#[derive(Debug, Deserialize)]
pub struct IssueEvent {
    pub id: i64,
    #[serde(rename = "event")]
    pub kind: IssueEventKind,
    pub actor: Option<User>,
    pub created_at: Timestamp,
    pub label: Option<Label>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IssueEventKind {
    Labeled,
    Unlabeled,
    Closed,
    Renamed,
    #[serde(other)]
    Other,
}

/// A change to an issue's title or text.
#[derive(Debug, Deserialize)]
pub struct Edit {
    #[serde(rename = "editedAt")]
    pub at: Timestamp,
    /// Absent if the account is gone.
    pub editor: Option<User>,
}

fn is_present<'de, D: Deserializer<'de>>(field: D) -> Result<bool, D::Error> {
    Ok(Option::<IgnoredAny>::deserialize(field)?.is_some())
}

impl Issue {
    pub fn is_closed(&self) -> bool {
        self.state.as_deref() == Some("closed")
    }
}

impl Client {
    pub async fn issue(&self, number: i64) -> Result<Issue, Error> {
        self.get(&format!("/issues/{number}")).await
    }

    pub async fn open_issues(&self) -> Result<Vec<Issue>, Error> {
        self.list("/issues?state=open", |page| page).await
    }

    pub async fn issues_changed_since(&self, since: Timestamp) -> Result<Vec<Issue>, Error> {
        self.list(&format!("/issues?state=all&since={since:.0}"), |page| page).await
    }

    /// Oldest first.
    pub async fn issue_events(&self, number: i64) -> Result<Vec<IssueEvent>, Error> {
        self.list(&format!("/issues/{number}/events"), |page| page).await
    }

    /// The latest edits of the text, and every change of the title.
    pub async fn edits(&self, number: i64) -> Result<Vec<Edit>, Error> {
        const QUERY: &str = "query($owner: String!, $name: String!, $number: Int!) {
            repository(owner: $owner, name: $name) { issue(number: $number) { createdAt
                userContentEdits(first: 20) { nodes { editedAt editor { login } } } } } }";
        let (owner, name) = self.repository.owner_and_name();
        let variables = json!({"owner": owner, "name": name, "number": number});
        let answer = self.graphql(QUERY, variables).await?;
        let issue = &answer["repository"]["issue"];
        // An issue that was edited lists its first text as an edit too.
        let nodes = issue["userContentEdits"]["nodes"].as_array().into_iter().flatten();
        let mut edits = nodes
            .filter(|edit| edit["editedAt"] != issue["createdAt"])
            .map(|edit| Edit::deserialize(edit).map_err(Error::unavailable))
            .collect::<Result<Vec<_>, _>>()?;
        let events = self.issue_events(number).await?.into_iter();
        let renames = events.filter(|event| event.kind == IssueEventKind::Renamed);
        edits.extend(renames.map(|event| Edit { at: event.created_at, editor: event.actor }));
        Ok(edits)
    }
}
