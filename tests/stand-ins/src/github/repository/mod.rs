//! One repository and GitHub's rules for it. The API and the test's people both act through these
//! methods, so a change has the same effects and webhooks whoever makes it.

mod ci;
mod issues;
mod merge;
mod pulls;
mod queue;
pub(super) mod render;
mod reviews;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::{Value, json};

pub(super) use self::ci::CheckChange;
pub(super) use self::merge::{MergeRequest, MergeableState};
pub(super) use self::pulls::NewPull;
use super::courier::{Delivery, Receipt, Signature, webhook_name};
use super::git::Git;
use super::records::{CheckRun, Comment, CommitStatus, Issue, IssueEvent, MergeMethod, Pull, Role};
use super::refusal::Refusal;
use super::schema;
use super::site::{INSTALLATION_ID, Site};

/// GitHub's limit on the body of a comment or pull request. It says characters; counting bytes is
/// the safe reading.
const LONGEST_BODY_BYTES: usize = 65_536;

pub(super) struct Repository {
    pub site: Arc<Site>,
    pub id: u64,
    pub owner: String,
    pub name: String,
    pub default_branch: String,
    /// Then any token can fetch it.
    pub is_public: bool,
    pub git: Git,
    pub rules: Rules,
    pub roles: HashMap<String, Role>,
    pub issues: BTreeMap<u64, Issue>,
    pub pulls: BTreeMap<u64, Pull>,
    pub comments: BTreeMap<u64, Comment>,
    pub check_runs: BTreeMap<u64, CheckRun>,
    pub suites: Vec<ci::Suite>,
    pub statuses: Vec<CommitStatus>,
    /// The commits on which a workflow waits for approval to run.
    pub held_workflows: Vec<String>,
    pub history: Vec<IssueEvent>,
    /// When each review or remark was last edited, by its node id. REST does not show it.
    pub review_edits: HashMap<String, jiff::Timestamp>,
    pub reviews: Vec<reviews::Written>,
    pub remarks: Vec<reviews::Written>,
    /// By the id of the job's check run.
    pub job_logs: HashMap<u64, String>,
    pub queue: Option<queue::QueueEntry>,
}

#[expect(clippy::struct_excessive_bools, reason = "these are independent switches")]
pub(super) struct Rules {
    pub merge_methods: Vec<MergeMethod>,
    pub required_checks: Vec<String>,
    pub merge_refusal: Option<String>,
    pub allows_drafts: bool,
    pub requires_queue: bool,
    pub requires_linear_history: bool,
    pub requires_signatures: bool,
    pub forbids_pulls_by_actions: bool,
}

impl Repository {
    pub fn new(site: &Arc<Site>, full_name: &str, default_branch: &str) -> Self {
        let (owner, name) = full_name.split_once('/').expect("a repository is named owner/name");
        Self {
            site: Arc::clone(site),
            id: site.next_id(),
            owner: owner.to_owned(),
            name: name.to_owned(),
            default_branch: default_branch.to_owned(),
            is_public: false,
            git: Git::init(default_branch),
            rules: Rules {
                merge_methods: vec![MergeMethod::Merge, MergeMethod::Squash, MergeMethod::Rebase],
                required_checks: Vec::new(),
                merge_refusal: None,
                allows_drafts: true,
                requires_queue: false,
                requires_linear_history: false,
                requires_signatures: false,
                forbids_pulls_by_actions: false,
            },
            roles: HashMap::new(),
            issues: BTreeMap::new(),
            pulls: BTreeMap::new(),
            comments: BTreeMap::new(),
            check_runs: BTreeMap::new(),
            statuses: Vec::new(),
            suites: Vec::new(),
            held_workflows: Vec::new(),
            history: Vec::new(),
            review_edits: HashMap::new(),
            reviews: Vec::new(),
            remarks: Vec::new(),
            job_logs: HashMap::new(),
            queue: None,
        }
    }

    pub fn full_name(&self) -> String {
        format!("{}/{}", self.owner, self.name)
    }

    /// Issues and pull requests are numbered together.
    fn next_number(&self) -> u64 {
        self.issues.keys().chain(self.pulls.keys()).max().map_or(1, |last| last + 1)
    }

    /// Sends a webhook, adding the fields that all of them have.
    pub fn announce(&self, event: &str, sender: &str, mut payload: Value) -> Receipt {
        payload["repository"] = self.to_json();
        payload["sender"] = render::user(sender);
        payload["installation"] = json!({ "id": INSTALLATION_ID });

        let name = webhook_name(event, &payload);
        let problems = schema::webhook(&name).complete(&mut payload);
        self.site.report(&format!("webhook {name}"), &problems);
        let delivery = Delivery::new(event, payload.to_string().into_bytes());
        self.site.courier.post(delivery, Signature::Valid)
    }
}

fn check_body_length(resource: &str, body: &str) -> Result<(), Refusal> {
    if body.len() > LONGEST_BODY_BYTES {
        return Err(Refusal::custom(resource, "body is too long (maximum is 65536 characters)"));
    }
    Ok(())
}

/// Sets the title and body that are given. Returns the `changes` of an `edited` webhook, which hold
/// the old text.
fn edit_text(title: (&mut String, Option<String>), body: (&mut String, Option<String>)) -> Value {
    [("title", title), ("body", body)]
        .into_iter()
        .filter_map(|(field, (text, new))| {
            let new = new.filter(|new| new != text)?;
            Some((field, json!({ "from": std::mem::replace(text, new) })))
        })
        .collect()
}
