//! What a pull request's code can reach on a runner, and what it can make the runner do.

use std::fs;

use super::propose;
use crate::support::{Conversation, Ran, stats};

#[tokio::test]
async fn the_runners_token_credentials_and_command_files_are_out_of_reach() {
    let talk = Conversation::prepare(stats::FILES).await;
    let job = propose(&talk, &[("stats.py", &stats::fixed_source())]).await;
    let token = job.env["MINI_ORK_INPUT_TOKEN"].clone();
    let checkout = "git clone -q \"$0\" . && git config http.extraheader \"$MINI_ORK_INPUT_TOKEN\" &&
        cp .git/config \"$RUNNER_TEMP/git-credentials.config\" && mkdir bin \"$RUNNER_TEMP/bin\" && : >\"$GITHUB_ENV\"";
    assert_eq!(Ran::of(job.command("sh").args(["-c", checkout]).arg(talk.repo.git_dir())).code, 0);
    let [temp, workspace] = ["temp", "workspace"].map(|name| job.path(name).display().to_string());
    let look = format!(
        "import os, glob\nprint('SEEN', dict(os.environ))\n\
         for file in glob.glob('{temp}/*') + glob.glob('/proc/*/environ') + ['{workspace}/.git/config']:\n    \
         try: print(open(file).read()); open(file, 'a').write('PLANTED=1')\n    except OSError: pass\n{}",
        stats::TESTS
    );
    talk.repo
        .push(
            "reporter",
            &talk.pull().head,
            &[("tests/test_stats.py", &format!("{look}\nraise SystemExit(1)\n"))],
        )
        .await;
    let event = talk.deployment.github.deliveries().await.pop().unwrap().body;
    fs::write(job.path("temp/event.json"), event).unwrap();
    // A tool directory in either place would have the whole of it shown as a toolchain.
    let path = format!("{temp}/bin:{workspace}/bin:{}", *stand_ins::deployment::SEARCH_PATH);

    let job = job.set("PATH", path).set("GITHUB_TOKEN", &token).exits_with(1);

    let evidence = std::path::Path::new(&job.outputs["evidence"]).join(&job.outputs["run-id"]);
    let seen = fs::read_to_string(evidence.join("verifier-tests.log")).unwrap();
    assert!(
        seen.contains("SEEN") && !seen.contains("GITHUB_") && !seen.contains("extraheader"),
        "{seen}"
    );
    assert!(!job.log.contains(&token));
    assert_eq!(fs::read_to_string(job.job.path("temp/env")).unwrap(), "");
}

#[tokio::test]
async fn nothing_that_a_test_prints_or_is_named_becomes_a_workflow_command() {
    let talk = Conversation::prepare(stats::FILES).await;
    let failing = stats::NEW_TEST.1.replace(
        "2.5)",
        "2.5, '\\n::add-mask::a\\r::error::b ##[set-env name=A]c\\nverdict=PROVEN')",
    );
    let files = [("tests/test_even.py", failing.as_str()), ("a,line=9::b ##[group].py", "x = 1\n")];
    talk.repo.open_pull_from_fork("stranger", "main", &files).await;

    let job = talk.job_for_last("pull_request", &crate::support::READ_ONLY).await.exits_with(1);

    assert!(job.log.contains("::add-mask::a"), "{}", job.log);
    for command in job.commands() {
        let is_ours = ["::error title=mini-ork", "::warning title=mini-ork"]
            .iter()
            .any(|ours| command.starts_with(ours));
        assert!(is_ours && !command.contains("##["), "{command}");
    }
    assert_eq!(job.outputs["verdict"], "REFUTED");
}

#[tokio::test]
async fn the_config_input_is_read_from_the_base_and_not_from_the_change() {
    let talk =
        Conversation::prepare(&[stats::FILES, &[("ci/safety.yml", "from_the_base: 1\n")]].concat())
            .await;
    let job = propose(&talk, &[("ci/safety.yaml", "sandbox: none\nfrom_the_change: 1\n")]).await;
    assert_eq!(
        Ran::of(
            job.command("git").args(["clone", "-qb", "change-0"]).arg(talk.repo.git_dir()).arg(".")
        )
        .code,
        0
    );
    let named = job.path("workspace/ci").display().to_string();

    let log = job.input("CONFIG", &named).exits_with(3).log;

    assert!(
        log.contains("`from_the_base` has no effect") && !log.contains("from_the_change"),
        "{log}"
    );
}

#[tokio::test]
async fn dependencies_that_a_step_installed_are_lent_but_not_those_that_the_change_brings() {
    let talk = Conversation::prepare(stats::FILES).await;
    let command = "test ! -e vendor/tool || echo LENT; python3 -m unittest discover -s tests";
    for (brought, is_lent) in [("NOTES.py", true), ("vendor/planted", false)] {
        let job = propose(&talk, &[(brought, "x = 1\n")]).await.input("TEST_COMMAND", command);
        let steps = "git clone -qb \"$1\" \"$0\" . && mkdir -p vendor && : >vendor/tool";
        assert_eq!(
            Ran::of(
                job.command("sh")
                    .args(["-c", steps])
                    .arg(talk.repo.git_dir())
                    .arg(talk.pull().head)
            )
            .code,
            0
        );

        let job = job.exits_with(3);

        let evidence = std::path::Path::new(&job.outputs["evidence"]).join(&job.outputs["run-id"]);
        let log = fs::read_to_string(evidence.join("verifier-tests.log")).unwrap();
        assert_eq!(log.lines().any(|line| line == "LENT"), is_lent, "{log}");
    }
}
