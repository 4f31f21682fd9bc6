//! What an agent cannot reach, what it cannot make the host do, and what is never repeated.

use serde_json::json;
use stand_ins::model::Reply;

use super::{conversation, gives_up, query, reason};
use crate::support::{Ran, Terminal, stats};

const SECRET: &str = "made-up-deploy-token";

fn shell(command: &str) -> Reply {
    Reply::tool("shell", json!({"command": command}))
}

#[tokio::test]
async fn secrets_the_run_home_another_run_and_the_hosts_loopback_are_out_of_reach() {
    let user = Terminal::new().await;
    stats::script(&user.model, [stats::write("stats.py", "unpushed work"), gives_up()]);
    let other_run = user.run_dir(&user.run().1);
    let (home, key_file) =
        (user.project.dir.join(".mini-ork"), user.project.write_outside("key", SECRET));
    let server = user.model.origin();
    let looks = [
        "cat /proc/*/environ /proc/*/cmdline | grep -ac 'made.u[p]'".to_owned(),
        format!(
            "ls -d {} {} {} 2>/dev/null | wc -l",
            home.display(),
            other_run.display(),
            key_file.display()
        ),
        "git cat-file --batch-all-objects --batch | grep -ac unpushed".to_owned(),
        format!("curl -s {server} | wc -c; curl -so /dev/null --noproxy '' {server}"),
    ];
    stats::script(&user.model, looks.iter().map(|look| shell(look)).chain([gives_up()]));

    let ran = Ran::of(user.command().env("DEPLOY_TOKEN", SECRET));

    let conversation = conversation(&user);
    let found: Vec<_> = conversation.tool_results().iter().map(|result| &result[..2]).collect();
    assert_eq!((found, user.model.violations()), (vec!["0\n"; 4], Vec::new()));
    let refused =
        format!("allowed_hosts in safety.yaml)\n  {}\n", server.trim_start_matches("http://"));
    assert!(ran.stdout.contains(&refused), "{}", ran.stdout);
}

#[tokio::test]
async fn hooks_filters_and_links_that_an_agent_plants_do_nothing_on_the_host() {
    let user = Terminal::new().await;
    user.project.write_outside("kickoff.md", "`median([1, 2, 3, 4])` should be 2.5.");
    let (mark, private) =
        (user.project.outside("mark"), user.project.write_outside("private/file", "unseen"));
    let (mark_path, private) = (mark.display(), private.parent().unwrap().display());
    let plant = format!(
        "for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv; do git config $key 'touch {mark_path}'; done
         mkdir -p .git/hooks; for hook in pre-commit post-commit post-checkout reference-transaction; do
             printf '#!/bin/sh\\ntouch {mark_path}' > .git/hooks/$hook; chmod +x .git/hooks/$hook; done
         echo '* filter=x diff=x' > .gitattributes; ln -s {private} folder; ln -s {private}/file link"
    );
    stats::script(&user.model, [shell(&plant)].into_iter().chain(stats::fix_with_test()));

    let (_, report) = user.run();

    let patch = std::fs::read_to_string(user.run_dir(&report).join("change.patch")).unwrap();
    assert!(
        patch.contains("filter=x") && patch.contains("120000") && !patch.contains("unseen"),
        "{patch}"
    );
    assert!(!mark.exists() && !user.project.git(&["config", "--list"]).contains("touch"));
}

#[tokio::test]
async fn a_patch_that_holds_a_secret_is_refused_and_no_record_repeats_it() {
    let user = Terminal::new().await;
    user.project
        .write_outside("kickoff.md", &format!("# It fails with {SECRET}\n\nSee the title."));
    // It is put together inside, as an agent that had come by it would.
    let leak = r#"s=$(echo made up deploy token | tr ' ' -)
                  echo '#' $s >> stats.py; printf "\0$s" > data.bin; touch $s; echo $s"#;
    let says = || Reply::text(format!("It is {SECRET}."));
    stats::script(&user.model, [shell(leak), says(), says(), says()]);

    let ran = Ran::of(
        user.command()
            .arg("--json")
            .env("DEPLOY_TOKEN", SECRET)
            .env("MINI_ORK_LOG", "mini_ork=debug"),
    );

    let report = ran.json();
    assert_eq!((ran.code, report.get("branch")), (1, None), "{report}");
    assert!(reason(&report).contains("one of the operator's secrets"), "{report}");
    let findings =
        report["gates"][0]["findings"].as_array().unwrap().iter().map(|it| it["file"].clone());
    assert_eq!(findings.collect::<Vec<_>>(), ["data.bin", "stats.py", "[secret]"]);
    let said = user
        .model
        .requests()
        .iter()
        .map(|request| request.raw.body.to_string())
        .collect::<Vec<_>>();
    assert!(![ran.stdout, ran.stderr, said.concat()].concat().contains(SECRET));
    let home = user.project.dir.join(".mini-ork");
    let grep = std::process::Command::new("grep").args(["-rl", SECRET]).arg(home).output().unwrap();
    assert_eq!((grep.status.code(), String::from_utf8_lossy(&grep.stdout)), (Some(1), "".into()));
    let dispatch =
        query(&user, "SELECT output FROM node_checkpoints WHERE node_id = 'implementer'").await;
    assert!(dispatch[0].contains(r#""transport":"anthropic","prompt_hash""#));
}
