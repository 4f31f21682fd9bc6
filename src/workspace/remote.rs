//! Fetching and pushing over HTTP.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::sync::Once;

use anyhow::{Context, Result};
use git2::{
    AutotagOption, Cred, Direction, ErrorClass, ErrorCode, FetchOptions, ProxyOptions, PushOptions,
    RemoteCallbacks,
};
use secrecy::{ExposeSecret, SecretString};

use super::{CommitId, Repo};
use crate::fault::bad_input;
use crate::text::digest;

const WHOLE_HISTORY: i32 = 0;

/// The token goes into no URL and no file.
pub struct Remote {
    pub url: String,
    pub token: SecretString,
}

/// The server would not take a push. Trying again will not help.
#[derive(Debug, thiserror::Error)]
pub enum PushRefused {
    #[error("the branch is at {0}, which is not the commit that the push was to replace")]
    BranchMoved(CommitId),
    #[error("{0}")]
    ByServer(String),
}

/// Whether a fetch or a push failed for want of a connection.
pub fn is_unreachable(error: &anyhow::Error) -> bool {
    let class = error.downcast_ref().map(git2::Error::class);
    matches!(class, Some(ErrorClass::Net | ErrorClass::Os | ErrorClass::Ssl))
}

/// Whether a fetch or a push failed because the token does not allow it.
pub fn is_forbidden(error: &anyhow::Error) -> bool {
    http_status(error) == Some(403)
        || error.downcast_ref().map(git2::Error::code) == Some(ErrorCode::Auth)
}

/// Whether a fetch failed because there is no such repository or commit, or none that the token may see.
pub fn is_missing(error: &anyhow::Error) -> bool {
    // In a shallow fetch, libgit2 does not expect the server's "not our ref", and says only that.
    let lacks_commit = |error: &git2::Error| {
        ["not our ref", "unexpected packet type"]
            .iter()
            .any(|words| error.message().contains(words))
    };
    http_status(error) == Some(404) || error.downcast_ref().is_some_and(lacks_commit)
}

pub fn is_server_error(error: &anyhow::Error) -> bool {
    http_status(error).is_some_and(|status| status >= 500)
}

/// libgit2 keeps it only as the last word of its message.
fn http_status(error: &anyhow::Error) -> Option<u16> {
    let error =
        error.downcast_ref::<git2::Error>().filter(|error| error.class() == ErrorClass::Http)?;
    error.message().rsplit(' ').next()?.parse().ok()
}

impl Repo {
    /// Fetches `branch` and returns its tip.
    pub fn fetch(&self, remote: &Remote, branch: &str) -> Result<CommitId> {
        let tip = self.fetch_ref(remote, &format!("refs/heads/{branch}"))?;
        tip.ok_or_else(|| bad_input!("there is no branch `{branch}` in {}", remote.url))
    }

    /// Fetches a ref by its full name, if the remote has it.
    pub fn fetch_ref(&self, remote: &Remote, reference: &str) -> Result<Option<CommitId>> {
        Ok(self.download(remote, &[reference.to_owned()], WHOLE_HISTORY)?.remove(reference))
    }

    /// Fetches a commit that no branch need lead to any more.
    pub fn fetch_commit(&self, remote: &Remote, commit: CommitId) -> Result<()> {
        self.download(remote, &[commit.to_string()], WHOLE_HISTORY).map(drop)
    }

    /// Fetches these commits without their history.
    pub fn fetch_shallow(&self, remote: &Remote, commits: &[CommitId]) -> Result<()> {
        let ids: BTreeSet<_> = commits.iter().map(CommitId::to_string).collect();
        self.download(remote, &Vec::from_iter(ids), 1).map(drop)
    }

    /// The names of all the remote's refs.
    pub fn remote_refs(&self, remote: &Remote) -> Result<Vec<String>> {
        self.with(|git| {
            let mut origin = git.remote_anonymous(&remote.url)?;
            let (callbacks, proxy) = (Some(remote.callbacks()), Some(system_proxy()));
            let connection = origin.connect_auth(Direction::Fetch, callbacks, proxy)?;
            Ok(connection.list()?.iter().map(|head| head.name().to_owned()).collect())
        })
        .with_context(|| format!("listing {}", remote.url))
    }

    /// Returns the tips of the refs among `sources`.
    fn download(
        &self,
        remote: &Remote,
        sources: &[String],
        depth: i32,
    ) -> Result<HashMap<String, CommitId>> {
        self.with(|git| {
            let _only_fetcher = super::files::lock_beside(self.dir())?;
            let mut options = FetchOptions::new();
            options.remote_callbacks(remote.callbacks()).proxy_options(system_proxy()).depth(depth);
            options.download_tags(AutotagOption::None).update_fetchhead(false);
            // Branches `a` and `a/b` cannot both be refs, and a remote may have each in its time.
            let refspec = |source| format!("+{source}:refs/fetched/{}", digest(source));
            let mut origin = git.remote_anonymous(&remote.url)?;
            let refspecs: Vec<_> = sources.iter().map(refspec).collect();
            origin.fetch(&refspecs, Some(&mut options), None)?;
            let heads =
                origin.list()?.iter().filter(|head| sources.iter().any(|s| s == head.name()));
            Ok(heads.map(|head| (head.name().to_owned(), CommitId(head.oid()))).collect())
        })
        .with_context(|| format!("fetching {}", remote.url))
    }

    pub fn delete_ref(&self, remote: &Remote, reference: &str) -> Result<()> {
        let mut options = PushOptions::new();
        options.remote_callbacks(remote.callbacks()).proxy_options(system_proxy());
        self.with(|git| {
            Ok(git
                .remote_anonymous(&remote.url)?
                .push(&[format!(":{reference}")], Some(&mut options))?)
        })
    }

    /// Moves `branch` to `commit`, only if it is now absent or at `replaces`.
    pub fn push(
        &self,
        remote: &Remote,
        commit: CommitId,
        branch: &str,
        replaces: Option<CommitId>,
    ) -> Result<()> {
        self.push_ref(remote, commit, &format!("refs/heads/{branch}"), replaces)
    }

    /// The same for any ref. It is never forced, so `commit` must descend from `replaces`.
    pub fn push_ref(
        &self,
        remote: &Remote,
        commit: CommitId,
        reference: &str,
        replaces: Option<CommitId>,
    ) -> Result<()> {
        let refusal = RefCell::new(None);
        let server_said = RefCell::new(Vec::new());
        let pushed = self.with(|git| {
            let mut callbacks = remote.callbacks();
            callbacks.push_negotiation(|updates| {
                let mut tips = updates.iter().map(|update| CommitId(update.src()));
                match tips.find(|tip| !tip.0.is_zero() && *tip != commit && Some(*tip) != replaces)
                {
                    Some(tip) => {
                        refusal.replace(Some(PushRefused::BranchMoved(tip)));
                        Err(git2::Error::from_str("the branch has moved"))
                    }
                    None => Ok(()),
                }
            });
            callbacks.sideband_progress(|text| {
                server_said.borrow_mut().extend_from_slice(text);
                true
            });
            // A refused ref is reported here alone: the push itself succeeds.
            callbacks.push_update_reference(|_, status| {
                refusal.replace(status.map(|reason| PushRefused::ByServer(reason.to_owned())));
                Ok(())
            });
            let mut options = PushOptions::new();
            options.remote_callbacks(callbacks).proxy_options(system_proxy());
            let refspec = format!("{commit}:{reference}");
            Ok(git.remote_anonymous(&remote.url)?.push(&[refspec], Some(&mut options))?)
        });
        let result = match refusal.into_inner() {
            Some(PushRefused::ByServer(reason)) => {
                let detail = String::from_utf8_lossy(&server_said.into_inner()).into_owned();
                Err(PushRefused::ByServer(format!("{reason} {detail}").trim().to_owned()).into())
            }
            Some(moved) => Err(moved.into()),
            None => pushed,
        };
        result.with_context(|| format!("pushing `{}`", reference.trim_start_matches("refs/heads/")))
    }
}

impl Remote {
    fn callbacks(&self) -> RemoteCallbacks<'_> {
        set_network_timeouts();
        let mut callbacks = RemoteCallbacks::new();
        callbacks.credentials(|_, _, _| {
            Cred::userpass_plaintext("x-access-token", self.token.expose_secret())
        });
        callbacks
    }
}

fn system_proxy() -> ProxyOptions<'static> {
    let mut options = ProxyOptions::new();
    options.auto();
    options
}

/// Without these, libgit2 waits for a silent server forever.
#[expect(unsafe_code, reason = "libgit2 has only global time-outs")]
fn set_network_timeouts() {
    static SET: Once = Once::new();
    SET.call_once(|| {
        // SAFETY: only connections read these options, and none opens before `SET` has completed.
        let set = unsafe {
            git2::opts::set_server_connect_timeout_in_milliseconds(30_000)
                .and(git2::opts::set_server_timeout_in_milliseconds(300_000))
        };
        if let Err(error) = set {
            tracing::warn!("git connections have no time-out: {error}");
        }
    });
}
