//! Telling the person at the door of trouble.

use std::io::{self, Write};

use console::style;

use crate::config::Warning;
use crate::text::printable;

/// A line on stderr. If nobody reads that any more, a run must go on all the same.
pub fn say(line: &str) {
    io::stderr().write_all(format!("{line}\n").as_bytes()).ok();
}

pub fn warn(message: &str) {
    say(&format!("{} {}", style("warning:").for_stderr().yellow(), printable(message)));
}

pub fn warn_of(warnings: &[Warning]) {
    for warning in warnings {
        warn(warning);
    }
}
