//! The meaningful fields of GitHub's JSON objects. The schemas supply the rest.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Repository;
use crate::github::records::{CheckRun, Comment, CommitStatus, Issue, MergeMethod, Pull};
use crate::github::site::{App, now};

/// An id that is the same wherever the name appears.
fn id_of(name: &str) -> u32 {
    let digest = Sha256::digest(name);
    u32::from_be_bytes([0, digest[0], digest[1], digest[2]])
}

/// GitHub sends null for text that is empty.
fn text(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

pub fn user(login: &str) -> Value {
    let kind = if login.ends_with("[bot]") { "Bot" } else { "User" };
    // The schema allows a null `gravatar_id`, but GitHub sends an empty one and clients rely on it.
    json!({ "login": login, "id": id_of(login), "type": kind, "gravatar_id": "" })
}

pub fn app(app: App) -> Value {
    json!({
        "id": app.id(),
        "client_id": app.client_id(),
        "slug": app.slug(),
        "name": app.slug(),
        "owner": user("acme"),
        "html_url": format!("https://github.invalid/apps/{}", app.slug()),
        "permissions": permissions(),
    })
}

pub fn permissions() -> Value {
    json!({
        "checks": "write",
        "contents": "write",
        "issues": "write",
        "metadata": "read",
        "pull_requests": "write",
        "statuses": "read",
    })
}

pub fn label(name: &str) -> Value {
    json!({ "id": id_of(name), "name": name, "color": "ededed" })
}

pub fn status(status: &CommitStatus) -> Value {
    json!({ "id": status.id, "context": status.context, "state": status.state })
}

impl Repository {
    fn api_url(&self, path: &str) -> String {
        format!("{}/repos/{}{path}", self.site.api_url, self.full_name())
    }

    fn html_url(&self, path: &str) -> String {
        format!("{}/{}{path}", self.site.server_url, self.full_name())
    }

    pub fn to_json(&self) -> Value {
        json!({
            "id": self.id,
            "node_id": format!("R_{}", self.id),
            "name": self.name,
            "full_name": self.full_name(),
            "owner": user(&self.owner),
            "private": !self.is_public,
            "visibility": if self.is_public { "public" } else { "private" },
            "default_branch": self.default_branch,
            "pushed_at": now(),
            "url": self.api_url(""),
            "html_url": self.html_url(""),
            "clone_url": self.html_url(".git"),
        })
    }

    /// With the merge settings, which only a request for the repository itself is sure to show.
    pub fn to_full_json(&self) -> Value {
        let mut json = self.to_json();
        for (field, method) in [
            ("allow_merge_commit", MergeMethod::Merge),
            ("allow_squash_merge", MergeMethod::Squash),
            ("allow_rebase_merge", MergeMethod::Rebase),
        ] {
            json[field] = self.rules.merge_methods.contains(&method).into();
        }
        json
    }

    pub fn issue_json(&self, issue: &Issue) -> Value {
        let number = issue.number;
        let mut json = json!({
            "id": issue.id,
            "node_id": format!("I_{}", issue.id),
            "number": number,
            "user": user(&issue.author),
            "title": issue.title,
            "body": text(&issue.body),
            "labels": issue.labels.iter().map(|name| label(name)).collect::<Value>(),
            "assignees": [],
            "state": issue.state,
            "comments": self.comments_on(number).count(),
            "author_association": "NONE",
            "created_at": issue.created_at,
            "updated_at": issue.updated_at,
            "url": self.api_url(&format!("/issues/{number}")),
            "html_url": self.html_url(&format!("/issues/{number}")),
        });
        if let Some(pull) = self.pulls.get(&number) {
            json["draft"] = pull.draft.into();
            json["pull_request"] = json!({
                "url": self.api_url(&format!("/pulls/{number}")),
                "html_url": self.html_url(&format!("/pull/{number}")),
                "diff_url": self.html_url(&format!("/pull/{number}.diff")),
                "patch_url": self.html_url(&format!("/pull/{number}.patch")),
                "merged_at": pull.closed_at.filter(|_| pull.is_merged()),
            });
        }
        json
    }

    pub fn comment_json(&self, comment: &Comment) -> Value {
        let Comment { id, number, .. } = comment;
        let is_the_products = comment.author == App::Product.login();
        json!({
            "id": id,
            "node_id": format!("IC_{id}"),
            "user": user(&comment.author),
            "body": comment.body,
            "performed_via_github_app": is_the_products.then(|| app(App::Product)),
            "author_association": "NONE",
            "created_at": comment.created_at,
            "updated_at": comment.updated_at,
            "url": self.api_url(&format!("/issues/comments/{id}")),
            "issue_url": self.api_url(&format!("/issues/{number}")),
            "html_url": self.html_url(&format!("/issues/{number}#issuecomment-{id}")),
        })
    }

    /// As in a list, which does not say `merged` or `mergeable`.
    pub fn listed_pull_json(&self, pull: &Pull) -> Value {
        let number = pull.number;
        let end = |branch: &str, sha: &str| {
            json!({
                "ref": branch,
                "sha": sha,
                "label": format!("{}:{branch}", self.owner),
                "user": user(&self.owner),
                "repo": self.to_json(),
            })
        };
        let mut head = end(&pull.head, &pull.head_sha);
        if pull.is_from_fork {
            head["repo"]["id"] = id_of(&pull.author).into();
            head["repo"]["pushed_at"] = json!(pull.pushed_at);
        }
        json!({
            "id": pull.id,
            "labels": pull.labels.iter().map(|name| label(name)).collect::<Value>(),
            "node_id": pull.node_id(),
            "number": number,
            "user": user(&pull.author),
            "title": pull.title,
            "body": text(&pull.body),
            "state": pull.state,
            "draft": pull.draft,
            "head": head,
            "base": end(&pull.base, &pull.base_sha),
            "merge_commit_sha": pull.merge_commit_sha,
            "author_association": "NONE",
            "created_at": pull.created_at,
            "updated_at": pull.closed_at.unwrap_or(pull.edited_at),
            "closed_at": pull.closed_at,
            "merged_at": pull.closed_at.filter(|_| pull.is_merged()),
            "url": self.api_url(&format!("/pulls/{number}")),
            "html_url": self.html_url(&format!("/pull/{number}")),
        })
    }

    /// Mergeability is unknown here, as it is on GitHub until somebody asks for the pull request.
    pub fn pull_json(&self, pull: &Pull) -> Value {
        let mut json = self.listed_pull_json(pull);
        json["merged"] = pull.is_merged().into();
        json["merged_by"] = pull.merged_by.as_deref().map(user).into();
        json["mergeable"] = Value::Null;
        json["mergeable_state"] = "unknown".into();
        json
    }

    pub fn check_run_json(&self, run: &CheckRun) -> Value {
        let id = run.id;
        let html_url = self.html_url(&format!("/runs/{id}"));
        let end = |branch: &str, sha: &str| json!({ "ref": branch, "sha": sha, "repo": { "id": self.id, "name": self.name } });
        let pulls = self.open_pulls().filter(|pull| pull.head_sha == run.head_sha).map(|pull| {
            json!({
                "id": pull.id,
                "number": pull.number,
                "head": end(&pull.head, &pull.head_sha),
                "base": end(&pull.base, &pull.base_sha),
            })
        });
        json!({
            "id": id,
            "node_id": format!("CR_{id}"),
            "app": app(App::with_id(run.app_id)),
            "name": run.name,
            "head_sha": run.head_sha,
            "external_id": run.external_id.as_deref().unwrap_or_default(),
            "status": run.status,
            "conclusion": run.conclusion,
            "output": {
                "title": text(&run.title),
                "summary": text(&run.summary),
                "text": text(&run.text),
                "annotations_count": run.annotations.len(),
            },
            "check_suite": { "id": run.suite },
            "pull_requests": pulls.collect::<Value>(),
            "started_at": run.started_at,
            "completed_at": run.completed_at,
            "url": self.api_url(&format!("/check-runs/{id}")),
            "details_url": run.details_url.as_ref().unwrap_or(&html_url),
            "html_url": html_url,
        })
    }
}
