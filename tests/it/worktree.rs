//! A worktree holds exactly the tree it is asked for, whatever was done to it.

use std::fs;
use std::os::unix::fs::symlink;
use std::time::Duration;

use mini_ork::workspace::{Checkout, Repo, TreeId, Worktree};

use crate::support::Project;

fn open(project: &Project) -> (Repo, Worktree) {
    let checkout = Checkout::discover(&project.dir).expect("a checkout");
    let repo = checkout.repo().lend(&project.outside("run.git")).expect("a run's repository");
    let head = checkout.resolve("HEAD").expect("a commit");
    let worktree = Worktree::create(&repo, &project.outside("tree"), head).expect("a worktree");
    (repo, worktree)
}

fn tree(project: &Project, revision: &str) -> TreeId {
    project.git(&["rev-parse", &format!("{revision}^{{tree}}")]).parse().expect("a tree id")
}

#[test]
fn a_snapshot_is_the_tree_that_git_would_write() {
    let project =
        Project::new(&[(".gitignore", "*.log\n"), ("a/one", "1"), ("two", "2\r\n"), ("gone", "")]);
    project.commit(&[("out/.gitkeep", "")]);
    project.commit(&[(".gitignore", "*.log\nout/\n")]);
    let (_, mut worktree) = open(&project);
    let edit = "touch out/built; rm -r a gone two; echo file > a; mkdir two; echo x > two/x; chmod +x two/x; ln -s a link; echo y > y.log";
    for dir in [worktree.dir(), &project.dir] {
        assert!(
            std::process::Command::new("sh")
                .args(["-c", edit])
                .current_dir(dir)
                .status()
                .unwrap()
                .success()
        );
    }
    project.commit(&[]);
    assert_eq!(worktree.snapshot().unwrap(), tree(&project, "HEAD"));
}

#[test]
fn caches_and_what_set_up_installed_stay_out_of_a_snapshot() {
    let project = Project::new(&[("code.py", "")]);
    let (_, mut worktree) = open(&project);
    fs::write(worktree.dir().join("package-lock.json"), "{}").unwrap();
    worktree.keep("package-lock.json");
    for file in ["__pycache__/code.pyc", "out/CACHEDIR.TAG", "env/pyvenv.cfg"] {
        let file = worktree.dir().join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "").unwrap();
    }
    assert_eq!(worktree.snapshot().unwrap(), tree(&project, "HEAD"));
}

#[test]
fn switching_undoes_an_edit_that_kept_the_size_and_the_date() {
    let project = Project::new(&[("code", "good")]);
    let (_, mut worktree) = open(&project);
    let file = worktree.dir().join("code");
    let date = file.metadata().unwrap().modified().unwrap();
    std::thread::sleep(Duration::from_millis(20));
    fs::write(&file, "evil").unwrap();
    fs::File::open(&file).unwrap().set_modified(date).unwrap();
    fs::write(worktree.dir().join("conftest.py"), "").unwrap();

    worktree.switch(worktree.tree()).unwrap();

    assert_eq!(fs::read_to_string(&file).unwrap(), "good");
    assert!(!worktree.dir().join("conftest.py").exists());
}

#[test]
fn a_rewritten_file_is_at_least_a_second_newer() {
    let project = Project::new(&[("code", "old"), ("same", "")]);
    project.commit(&[("code", "new"), ("package/added", "")]);
    let (_, mut worktree) = open(&project);
    let dir = worktree.dir().to_owned();
    let date = |name: &str| dir.join(name).metadata().unwrap().modified().unwrap();
    let (code, same) = (date("code"), date("same"));
    fs::create_dir(dir.join("package/__pycache__")).unwrap();
    worktree.keep("package/__pycache__");

    worktree.switch(tree(&project, "HEAD~")).unwrap();

    assert!(date("code") >= code + Duration::from_secs(1));
    assert_eq!(date("same"), same);
    assert!(!dir.join("package").exists());
}

#[test]
fn what_a_link_leads_to_is_newer_once_it_leads_elsewhere() {
    let project = Project::new(&[("one", "1"), ("two", "2")]);
    for target in ["one", "two"] {
        fs::remove_file(project.dir.join("link")).ok();
        symlink(target, project.dir.join("link")).unwrap();
        project.commit(&[]);
    }
    let (_, mut worktree) = open(&project);
    let link = worktree.dir().join("link");
    let before = link.metadata().unwrap().modified().unwrap();

    worktree.switch(tree(&project, "HEAD~")).unwrap();

    assert!(link.metadata().unwrap().modified().unwrap() > before + Duration::from_millis(500));
}

#[test]
fn a_planted_link_is_never_followed() {
    let project = Project::new(&[("src/code", "old")]);
    project.commit(&[("src/code", "new")]);
    let victim = project.write_outside("victim/code", "precious");
    let (repo, mut worktree) = open(&project);
    fs::remove_dir_all(worktree.dir().join("src")).unwrap();
    symlink(project.outside("victim"), worktree.dir().join("src")).unwrap();

    let snapshot = worktree.snapshot().unwrap();
    worktree.switch(tree(&project, "HEAD~")).unwrap();

    assert_eq!(repo.paths(snapshot).unwrap(), ["src"]);
    assert_eq!(fs::read_to_string(victim).unwrap(), "precious");
    assert_eq!(fs::read_to_string(worktree.dir().join("src/code")).unwrap(), "old");
}
