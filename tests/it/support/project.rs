//! A user's checkout in a temporary directory.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{BINARY, isolated};

pub struct Project {
    temp: TempDir,
    pub dir: PathBuf,
}

impl Project {
    /// A repository whose `main` has one commit, of `files`.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let temp = tempfile::tempdir().expect("a temporary directory");
        let project = Self { dir: temp.path().join("project"), temp };
        fs::create_dir(&project.dir).expect("the project's directory");
        project.git(&["init", "-q", "-b", "main"]);
        project.commit(files);
        project
    }

    /// A path outside the checkout, in the directory that serves as the user's home.
    pub fn outside(&self, name: &str) -> PathBuf {
        self.temp.path().join(name)
    }

    pub fn write(&self, files: &[(&str, &str)]) {
        for (path, content) in files {
            write_file(&self.dir.join(path), content);
        }
    }

    pub fn write_outside(&self, name: &str, content: &str) -> PathBuf {
        write_file(&self.outside(name), content);
        self.outside(name)
    }

    /// Commits `files` along with any other change, and returns the commit's id.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        self.write(files);
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", "Update"]);
        self.git(&["rev-parse", "HEAD"])
    }

    pub fn git(&self, args: &[&str]) -> String {
        let mut git = isolated("git", self.temp.path());
        git.current_dir(&self.dir).args([
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.invalid",
        ]);
        let output = git.args(args).output().expect("git is installed");
        assert!(
            output.status.success(),
            "git {args:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }

    /// The real binary, started in the checkout.
    pub fn mini_ork(&self, args: &[&str]) -> Command {
        let mut command = isolated(BINARY, self.temp.path());
        command.current_dir(&self.dir).args(args);
        command
    }
}

fn write_file(path: &Path, content: &str) {
    fs::create_dir_all(path.parent().expect("a file has a parent")).expect("a directory");
    fs::write(path, content).expect("a written file");
}
