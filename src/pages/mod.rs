//! The evidence pages. Each is one value, which is both its JSON and what its template is given.
//!
//! Nothing here knows of HTTP or of who may see what, so the service, `show --html` and the Action
//! all get the same page.
//!
//! | Module | Job |
//! |---|---|
//! | `list`, `query` | `/runs`, and what it is asked for |
//! | `run` | one run, put together from `timeline`, `graph`, `diff` and `files` |
//! | `layout` | where the graph's dots and lines go |
//! | `html` | the templates, and keeping text as text |

mod diff;
mod files;
mod graph;
mod html;
mod layout;
mod list;
mod query;
mod run;
mod timeline;

use anyhow::Result;
use serde::Serialize;
use url::Url;

pub use self::html::{Frame, POLICY, SignInPage, notice};
pub use self::list::ListPage;
pub use self::query::ListQuery;
pub use self::run::{Audience, RunPage};
use crate::github::Repository;
use crate::store::Thread;

/// Where on GitHub a run belongs.
#[derive(Serialize)]
struct Origin {
    repository: String,
    repository_url: String,
    issue: Option<i64>,
    pull: Option<i64>,
}

impl Origin {
    fn of(thread: &Thread, server: &Url) -> Result<Self> {
        let Repository { full_name, .. } = serde_json::from_str(&thread.repository)?;
        Ok(Self {
            repository_url: format!("{}/{full_name}", server.as_str().trim_end_matches('/')),
            repository: full_name,
            issue: thread.issue,
            pull: thread.pull,
        })
    }
}
