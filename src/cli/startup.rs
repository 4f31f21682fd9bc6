//! What must be settled while the process still has one thread.

use std::env;

const CERTIFICATES: &str = "SSL_CERT_FILE";

/// libgit2 parses the system's certificates as it starts, which takes longer than a whole small run.
/// A command in which it opens no connection starts it with none.
#[expect(unsafe_code, reason = "libgit2 takes this from the environment alone")]
pub fn start_git_offline() -> anyhow::Result<()> {
    let original = env::var_os(CERTIFICATES);
    // SAFETY: no other thread exists yet, here or below.
    unsafe { env::set_var(CERTIFICATES, "/dev/null") };
    let started = crate::workspace::start_git();
    match original {
        Some(path) => unsafe { env::set_var(CERTIFICATES, path) },
        None => unsafe { env::remove_var(CERTIFICATES) },
    }
    started
}
