//! A library for `LD_PRELOAD` that kills its process at a chosen commit point.
//!
//! Everything that mini-ork makes durable (SQLite, git objects, evidence) ends in `fsync` or
//! `fdatasync`. The process dies at call number `KILL_AT_SYNC`, counted from 1. Until then nothing
//! is synced: a killed process loses none of what it has written, and the tests are quicker for it.

// Replacing functions of the C library cannot be done otherwise.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, Ordering};

const SIGKILL: c_int = 9;
static CALLS: AtomicU32 = AtomicU32::new(0);

unsafe extern "C" {
    safe fn raise(signal: c_int) -> c_int;
}

#[unsafe(no_mangle)]
pub extern "C" fn fsync(_: c_int) -> c_int {
    let call = CALLS.fetch_add(1, Ordering::SeqCst) + 1;
    if std::env::var("KILL_AT_SYNC").is_ok_and(|chosen| chosen == call.to_string()) {
        raise(SIGKILL);
    }
    0
}

#[unsafe(no_mangle)]
pub extern "C" fn fdatasync(file: c_int) -> c_int {
    fsync(file)
}
