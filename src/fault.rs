//! The distinction that every door draws between errors: whose move it is.

/// Something a person supplied is wrong, and the message says how to mend it.
///
/// Any other error is a fault of ours or of the machine.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadInput(pub String);

/// Builds an [`anyhow::Error`] that holds a [`BadInput`].
macro_rules! bad_input {
    ($($message:tt)*) => { anyhow::Error::new($crate::fault::BadInput(format!($($message)*))) };
}
pub(crate) use bad_input;

/// Whether `error`, under whatever context, is a person's to mend.
pub fn is_bad_input(error: &anyhow::Error) -> bool {
    error.is::<BadInput>()
}

/// How the system words a full disk.
pub const NO_SPACE: &str = "No space left on device";

/// A full disk is the machine's state, and neither our fault nor a change's.
pub fn is_full_disk(error: &anyhow::Error) -> bool {
    // libgit2 and SQLite keep only a message.
    let said = format!("{error:#}");
    [NO_SPACE, "Disk quota exceeded", "disk is full"].iter().any(|words| said.contains(words))
}
