//! What the tests share.

mod conversation;
mod dice;
mod project;
mod runner;
mod servers;
pub mod stats;
mod terminal;
mod workshop;

use std::path::{Path, PathBuf};
use std::process::Command;

pub use conversation::Conversation;
pub use dice::Dice;
pub use project::Project;
pub use runner::{BOT_PERMISSIONS, CERTIFY_PERMISSIONS, Job, READ_ONLY};
pub use servers::{Postgres, Seaweed, query};
pub use stand_ins::deployment::toolchain_env;
pub use terminal::Terminal;
pub use workshop::{Workshop, gates};

pub const BINARY: &str = env!("CARGO_BIN_EXE_mini-ork");

/// Something that `.ci/install-runners` has installed.
pub fn tool(path: &str) -> PathBuf {
    let tool = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/tools").join(path);
    assert!(tool.exists(), "{} is missing; run .ci/install-runners", tool.display());
    tool
}

/// `program` with a cleared environment and `home` as its home directory.
pub fn isolated(program: &str, home: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(toolchain_env()).env("HOME", home).env("GIT_CONFIG_NOSYSTEM", "1");
    command
}

/// `text` without what differs from one run to the next.
pub fn redacted(text: &str) -> String {
    let temp = regex::escape(&std::env::temp_dir().join(".tmp").to_string_lossy());
    let changing = [
        (r"\d{8}-\d{6}-[0-9a-f]{6}", "[run]"),
        (r"\b[0-9a-f]{7}([0-9a-f]{5})?\b", "[sha]"),
        (r" · \d+ s</sub>", " · [time]</sub>"),
        (r"\$\d+\.\d\d", "[cost]"),
        (&format!(r"{temp}\w+"), "[tmp]"),
    ];
    changing.into_iter().fold(text.to_owned(), |text, (pattern, name)| {
        regex::Regex::new(pattern).expect("a valid pattern").replace_all(&text, name).into_owned()
    })
}

/// A finished command, for assertions and snapshots.
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        command.output().expect("the binary is built").into()
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}: {}\n{}", self.stdout, self.stderr))
    }

    /// The message of a command that must have refused its input.
    pub fn refusal(&self) -> String {
        assert_eq!((self.code, self.stdout.as_str()), (64, ""), "{}", self.stderr);
        redacted(self.stderr.trim_end())
    }
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().expect("an exit code"),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}
