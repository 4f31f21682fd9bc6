//! `mini-ork doctor`, and the sandbox for an ordinary user.

use std::os::unix::process::CommandExt;
use std::process::Command;

use insta::assert_snapshot;

use crate::support::{BINARY, Project, Ran, redacted, stats};

fn shown(ran: &Ran) -> String {
    let version = regex::Regex::new(r"git version .*").expect("a valid pattern");
    redacted(&version.replace(&ran.stdout, "git version [version]"))
}

#[test]
fn a_sound_installation_is_described_and_left_as_it_was() {
    let project = Project::new(stats::FILES);

    let ran = Ran::of(project.mini_ork(&["doctor"]).env("GEMINI_API_KEY", "made-up"));

    assert_eq!((ran.code, project.dir.join(".mini-ork").exists()), (0, false));
    assert_snapshot!(shown(&ran), @"
    ✓ repository                 [tmp]/project at [sha]
    ✓ run home                   [tmp]/project/.mini-ork, which the first run creates
    ✓ database                   [tmp]/project/.mini-ork/state.db, which the first run creates
    ✓ safety.yaml                there is none, so the defaults hold
    ✓ agents.yaml                there is none, so the defaults hold
    ✓ network                    direct
    ✓ sandbox                    bubblewrap starts
    ✓ git                        git version [version]
    ✓ lane planner               gemini-3.8-flash
    ✓ lane reproducer            gemini-3.8-flash
    ✓ lane reviewer              gemini-3.8-flash
    ✓ lane worker                gemini-3.8-flash
    ✓ provider gemini-3.8-flash  gemini, gemini-3.8-flash, at generativelanguage.googleapis.com
    ");
}

#[test]
fn everything_that_is_missing_is_named_at_once() {
    let project = Project::new(&[(".github/mini-ork.yml", "comands: {}")]);
    project.write_outside(".config/mini-ork/safety.yaml", "allowed_host: []");
    let agents = "lanes: {worker: api}
providers:
  api: {kind: anthropic, model: m}
  aws: {kind: bedrock, model: m, region: eu-west-1}
  cli: {kind: codex}
  local: {kind: openai-chat, model: m, base_url: 'http://127.0.0.1:1/v1', region: here}";
    project.write_outside(".config/mini-ork/agents.yaml", agents);
    let file =
        project.write_outside("not-a-database", "text that is long enough to be read as a header");
    let doctor = |flags: &[&str]| {
        let mut command = project.mini_ork(&["doctor"]);
        command
            .env("PATH", "/nowhere")
            .env("MINI_ORK_DB", &file)
            .env("MINI_ORK_HOME", file.join("home"));
        Ran::of(command.args(flags))
    };

    let (ran, json) = (doctor(&[]), doctor(&["--json"]).json());

    assert_eq!((ran.code, &json["ok"]), (64, &false.into()));
    assert_eq!(json["checks"].as_array().unwrap().len(), ran.stdout.lines().count());
    assert_snapshot!(shown(&ran), @"
    ✓ repository       [tmp]/project at [sha]
    ! repository       .github/mini-ork.yml:1: `comands` has no effect
    ✗ run home         [tmp]/not-a-database is not a directory that you can write to; mend that, or set MINI_ORK_HOME
    ✗ database         cannot open the database [tmp]/not-a-database: file is not a database; MINI_ORK_DB moves it
    ✓ safety.yaml      [tmp]/.config/mini-ork/safety.yaml
    ! safety.yaml      [tmp]/.config/mini-ork/safety.yaml:1: `allowed_host` has no effect
    ✓ agents.yaml      [tmp]/.config/mini-ork/agents.yaml
    ! agents.yaml      [tmp]/.config/mini-ork/agents.yaml: providers.local: `region` has no effect here
    ✓ network          direct
    ✗ sandbox          bubblewrap is not on PATH, and repository code runs only in a sandbox; install it (`sudo apt-get install bubblewrap`, `sudo dnf install bubblewrap`)
    ✗ lane planner     agents.yaml has no provider for the lane `planner`; set lanes.planner or lanes.default
    ! lane reproducer  agents.yaml has no provider for the lane `reproducer`; set lanes.reproducer or lanes.default
    ✗ lane reviewer    agents.yaml has no provider for the lane `reviewer`; set lanes.reviewer or lanes.default
    ✓ lane worker      api
    ✗ provider api     the provider `api` needs a key; set ANTHROPIC_API_KEY
    ✗ provider aws     the provider `aws` needs a key; set AWS_BEARER_TOKEN_BEDROCK, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or write `api_key_command: [aws, configure, export-credentials]`
    ✗ provider cli     the provider `cli` needs `codex`, which is not on PATH; run `npm install -g @openai/codex`
    ✓ provider local   openai-chat, m, at 127.0.0.1
    ! provider local   the price of m is unknown, so only budget.unpriced_tokens and budget.max_turns bind it; set prices.m
    ");
}

#[test]
fn a_broken_setting_and_a_missing_program_are_named() {
    let project = Project::new(stats::FILES);
    let failures = |file: &str, text: &str| {
        let file = project.write_outside(&format!(".config/mini-ork/{file}"), text);
        let ran = Ran::of(&mut project.mini_ork(&["doctor"]));
        std::fs::remove_file(file).unwrap();
        shown(&ran).lines().filter(|line| line.starts_with('✗')).collect::<Vec<_>>().join("\n")
    };
    let messages = [
        failures("safety.yaml", "allowed_hosts: ['https://example.org']"),
        failures("safety.yaml", "forwarded_ports: [80]"),
        failures(
            "safety.yaml",
            "registries: [{url: 'https://npm.example/', token_env: NPM_TOKEN}]",
        ),
        failures("agents.yaml", "providers: {p: {kind: vertex, model: m}}"),
        failures("agents.yaml", "providers: {p: {kind: executable, command: [no-such-agent]}}"),
    ];
    assert_snapshot!(messages.join("\n"), @"
    ✗ safety.yaml  [tmp]/.config/mini-ork/safety.yaml: line 1 column 16: `https://example.org` is not host, host:port or *.domain
    ✗ safety.yaml  [tmp]/.config/mini-ork/safety.yaml: line 1 column 19: `80` is not PORT or PORT:HOST:PORT, with a first port from 1024
    ✗ sandbox      safety.yaml: the registry https://npm.example/ needs a token; set NPM_TOKEN
    ✗ providers    [tmp]/.config/mini-ork/agents.yaml: providers.p needs a `project`, or GOOGLE_CLOUD_PROJECT
    ✗ provider p       `no-such-agent` is not a program on PATH; install it, or give its absolute path
    ");
}

/// The other tests run as whoever starts them. If that is root, this one runs as nobody.
#[test]
fn an_ordinary_user_can_judge_a_change() {
    const NOBODY: u32 = 65_534;
    let project = Project::new(&[("answer", "41\n"), ("tests/check.sh", "true\n")]);
    project.write(&[("answer", "42\n"), ("tests/check.sh", "grep -q 42 answer\n")]);
    let (home, binary) = (project.outside(""), project.outside("mini-ork"));
    std::fs::copy(BINARY, &binary).unwrap();
    let is_root = rustix::process::geteuid().is_root();
    if is_root {
        assert!(
            Command::new("chown")
                .args(["-R", &NOBODY.to_string()])
                .arg(&home)
                .status()
                .unwrap()
                .success()
        );
    }
    let mini_ork = |args: &[&str]| {
        let mut command = Command::new(&binary);
        command
            .args(args)
            .current_dir(&project.dir)
            .env_clear()
            .env("HOME", &home)
            .env("PATH", "/usr/bin:/bin");
        if is_root {
            command.uid(NOBODY).gid(NOBODY);
        }
        Ran::of(&mut command)
    };

    for args in [&["doctor"][..], &["certify", "--test-cmd", "sh tests/check.sh"]] {
        let ran = mini_ork(args);
        assert_eq!(ran.code, 0, "{}{}", ran.stdout, ran.stderr);
    }
}
