//! Fetching and pushing over HTTP.

use std::cell::RefCell;
use std::sync::Once;

use anyhow::{Context, Result};
use git2::{
    AutotagOption, Cred, ErrorClass, FetchOptions, ProxyOptions, PushOptions, RemoteCallbacks,
};
use secrecy::{ExposeSecret, SecretString};

use super::{CommitId, Repo};
use crate::fault::bad_input;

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

impl Repo {
    /// Fetches `branch` and returns its tip.
    pub fn fetch(&self, remote: &Remote, branch: &str) -> Result<CommitId> {
        let reference = format!("refs/heads/{branch}");
        self.with(|git| {
            let _only_fetcher = super::files::lock_beside(self.dir())?;
            let mut options = FetchOptions::new();
            options.remote_callbacks(remote.callbacks()).proxy_options(system_proxy());
            options.download_tags(AutotagOption::None).update_fetchhead(false);
            // Branches `a` and `a/b` cannot both be refs, and a remote may have each in its time.
            let kept_as = format!("refs/fetched/{}", crate::text::digest(branch));
            let mut origin = git.remote_anonymous(&remote.url)?;
            origin.fetch(&[format!("+{reference}:{kept_as}")], Some(&mut options), None)?;
            let tip = origin
                .list()?
                .iter()
                .find(|head| head.name() == reference)
                .map(git2::RemoteHead::oid);
            tip.map(CommitId).ok_or_else(|| bad_input!("there is no branch `{branch}`"))
        })
        .with_context(|| format!("fetching {}", remote.url))
    }

    /// Moves `branch` to `commit`, only if it is now absent or at `replaces`.
    pub fn push(
        &self,
        remote: &Remote,
        commit: CommitId,
        branch: &str,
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
            let refspec = format!("+{commit}:refs/heads/{branch}");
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
        result.with_context(|| format!("pushing `{branch}`"))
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
