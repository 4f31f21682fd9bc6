//! The one distinction that every door draws between errors: whose move it is.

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
