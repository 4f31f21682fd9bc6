//! A bare repository in a temporary directory, driven by the `git` program.

use std::fmt::Debug;
use std::io::Write as _;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::{env, fs, thread};

use tempfile::TempDir;

pub(super) struct Git(TempDir);

impl Git {
    pub fn init(default_branch: &str) -> Self {
        let git = Self(TempDir::with_prefix("stand-in-").expect("a temporary directory"));
        git.run(&["init", "--bare", "--template=", "--initial-branch", default_branch]);
        git
    }

    pub fn dir(&self) -> &Path {
        self.0.path()
    }

    /// `git`, untouched by the environment and settings of whoever runs the tests.
    pub fn command(&self) -> Command {
        let mut command = Command::new("git");
        command
            .current_dir(self.dir())
            .env_clear()
            .envs(env::var_os("PATH").map(|path| ("PATH", path)))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .args(["-c", "user.name=GitHub", "-c", "user.email=noreply@github.invalid"])
            // Background maintenance would race with the removal of the directory.
            .args(["-c", "maintenance.auto=false", "-c", "receive.autogc=false"]);
        command
    }

    fn run(&self, args: &[&str]) -> String {
        succeed(self.command().args(args), "")
    }

    /// For commands whose failure is an answer.
    fn ask(&self, args: &[&str]) -> Option<String> {
        let output = feed(self.command().args(args), b"");
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    }

    pub fn commit_of(&self, rev: &str) -> Option<String> {
        let sha = self.ask(&["rev-parse", "--verify", &format!("{rev}^{{commit}}")])?;
        Some(sha.trim_end().to_owned())
    }

    pub fn branch(&self, name: &str) -> Option<String> {
        self.commit_of(&format!("refs/heads/{name}"))
    }

    pub fn tree_of(&self, rev: &str) -> String {
        self.run(&["rev-parse", "--verify", &format!("{rev}^{{tree}}")])
    }

    pub fn parents_of(&self, rev: &str) -> Vec<String> {
        self.run(&["rev-parse", &format!("{rev}^@")]).lines().map(str::to_owned).collect()
    }

    pub fn message_of(&self, rev: &str) -> String {
        self.run(&["log", "-1", "--format=%B", rev])
    }

    pub fn file(&self, rev: &str, path: &str) -> Option<String> {
        self.ask(&["cat-file", "blob", &format!("{}:{path}", self.tree_of(rev))])
    }

    pub fn merge_base(&self, one: &str, other: &str) -> Option<String> {
        Some(self.ask(&["merge-base", one, other])?.trim_end().to_owned())
    }

    /// The commits that a rebase of `head` onto `base` replays, oldest first.
    pub fn commits_between(&self, base: &str, head: &str) -> Vec<String> {
        let range = format!("{base}..{head}");
        let commits = self.run(&["rev-list", "--reverse", "--topo-order", "--no-merges", &range]);
        commits.lines().map(str::to_owned).collect()
    }

    /// The tree of a three-way merge, or `None` on a conflict.
    pub fn merged_tree(&self, ancestor: &str, ours: &str, theirs: &str) -> Option<String> {
        const CONFLICT: i32 = 1;

        if self.tree_of(ancestor) == self.tree_of(ours) {
            return Some(self.tree_of(theirs));
        }
        // `merge-tree` needs no work tree, but takes an ancestor only from git 2.40 on.
        let scratch = tempfile::tempdir().expect("a temporary directory");
        let git = || {
            let mut git = self.command();
            git.env("GIT_DIR", self.dir()).env("GIT_WORK_TREE", ".").current_dir(scratch.path());
            git.env("GIT_INDEX_FILE", scratch.path().join(".git-index"));
            git
        };
        succeed(git().args(["read-tree", "--reset", "-u", ours]), "");
        let args = ["merge-recursive", ancestor, "--", ours, theirs];
        let output = feed(git().args(args), b"");
        (output.status.code() != Some(CONFLICT)).then(|| {
            stdout_of(&args, &output);
            succeed(git().arg("write-tree"), "")
        })
    }

    pub fn commit_tree(&self, tree: &str, parents: &[&str], message: &str) -> String {
        let parents = parents.iter().flat_map(|parent| ["-p", parent]);
        succeed(self.command().args(["commit-tree", tree]).args(parents), message)
    }

    /// Commits `files` to `branch`, on top of `parent`. A file with a `#!` line is executable,
    /// and one that reads `Subproject commit ID` is a submodule.
    pub fn commit_files(
        &self,
        author: &str,
        branch: &str,
        parent: Option<&str>,
        files: &[(&str, &str)],
    ) -> String {
        let data = |text: &str| format!("data {}\n{text}", text.len());
        let mut script = vec![
            format!("commit refs/heads/{branch}"),
            format!("committer {author} <{author}@users.github.invalid> now"),
            data(if parent.is_some() { "Update files\n" } else { "Initial commit\n" }),
        ];
        script.extend(parent.map(|parent| format!("from {parent}")));
        for (path, content) in files {
            if let Some(commit) = content.strip_prefix("Subproject commit ") {
                script.push(format!("M 160000 {commit} {path}"));
                continue;
            }
            let mode = if content.starts_with("#!") { "755" } else { "644" };
            script.extend([format!("M {mode} inline {path}"), data(content)]);
        }
        let script = script.join("\n") + "\n";
        succeed(self.command().args(["fast-import", "--quiet", "--date-format=now"]), &script);
        self.branch(branch).expect("the commit made the branch")
    }

    pub fn import(&self, source: &Path, rev: &str, branch: &str) {
        let source = source.canonicalize().expect("the repository to import exists");
        let resolve = ["rev-parse", "--verify", &format!("{rev}^{{commit}}")];
        let sha = succeed(self.command().current_dir(&source).args(resolve), "");
        let fetch = ["fetch", "--quiet", "--no-tags", "--update-shallow"];
        let refspec = format!("{sha}:refs/heads/{branch}");
        succeed(self.command().args(fetch).arg(source).arg(refspec), "");
    }

    pub fn set_ref(&self, name: &str, sha: &str) {
        self.run(&["update-ref", name, sha]);
    }

    pub fn delete_branch(&self, name: &str) {
        self.run(&["update-ref", "-d", &format!("refs/heads/{name}")]);
    }

    pub fn has(&self, id: &str) -> bool {
        self.ask(&["cat-file", "-e", id]).is_some()
    }

    /// The names of the refs under `prefix`.
    pub fn refs(&self, prefix: &str) -> Vec<String> {
        self.run(&["for-each-ref", "--format=%(refname)", prefix])
            .lines()
            .map(str::to_owned)
            .collect()
    }

    /// Stands for a signature, in a place where a hook can see it.
    pub fn mark_signed(&self, sha: &str) {
        fs::write(self.dir().join(format!("signed-{sha}")), "")
            .expect("the repository is writable");
    }

    /// Declines a push that would bring a commit with no signature onto a branch.
    pub fn require_signatures(&self) {
        let script = r#"while read -r _ new ref; do case $ref in refs/heads/*)
            for sha in $(git rev-list "$new" --not --branches); do
                [ -f "signed-$sha" ] || { cat hooks/refusal >&2; exit 1; }
            done ;; esac; done"#;
        self.hook("Commits must have verified signatures.", script);
    }

    pub fn refuse_pushes(&self, message: &str) {
        self.hook(message, "cat hooks/refusal >&2; exit 1");
    }

    fn hook(&self, message: &str, script: &str) {
        let hooks = self.dir().join("hooks");
        let hook = hooks.join("pre-receive");
        fs::create_dir_all(&hooks)
            .and_then(|()| fs::write(hooks.join("refusal"), format!("{message}\n")))
            .and_then(|()| fs::write(&hook, format!("#!/bin/sh\n{script}\n")))
            .and_then(|()| fs::set_permissions(&hook, fs::Permissions::from_mode(0o755)))
            .expect("the repository is writable");
    }
}

/// Runs `command` to its end with `input` as its stdin.
pub(super) fn feed(command: &mut Command, input: &[u8]) -> Output {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().expect("git is installed");
    let mut stdin = child.stdin.take().expect("stdin is piped");
    thread::scope(|scope| {
        // Git may fill its output before it has read all its input, or never read it.
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().expect("git can be waited for")
    })
}

fn succeed(command: &mut Command, input: &str) -> String {
    let output = feed(command, input.as_bytes());
    stdout_of(&command.get_args(), &output)
}

fn stdout_of(args: &impl Debug, output: &Output) -> String {
    assert!(output.status.success(), "git {args:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
}
