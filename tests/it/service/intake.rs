//! The service's front door, and its start-up.

use insta::assert_snapshot;
use stand_ins::deployment::Deployment;
use stand_ins::github::{Signature, example_payloads};

use crate::support::{BINARY, Conversation, Ran, stats};

#[tokio::test]
async fn each_kind_of_bad_delivery_gets_its_own_status_and_is_not_stored() {
    let mut talk = Conversation::prepare(stats::FILES).await;
    let label = talk.repo.label(talk.issue, "writer", "mini-ork").await.body;
    talk.deployment.serve(&["--workers", "0"]).await;
    let padded = |bytes: usize| [b"{}".to_vec(), vec![b' '; bytes - 2]].concat();

    for (event, body, signature, status) in [
        ("issues", label.clone(), Signature::Wrong, 401),
        ("issues", label.clone(), Signature::Missing, 401),
        ("issues", label[..label.len() / 2].to_vec(), Signature::Valid, 400),
        (
            "issues",
            br#"{"action": "labeled", "label": {"name": "mini-ork"}}"#.to_vec(),
            Signature::Valid,
            400,
        ),
        ("issues", b"[".repeat(100_000), Signature::Valid, 400),
        ("issues", padded((25 << 20) + 1), Signature::Valid, 413),
        ("push", padded(3 << 20), Signature::Valid, 200),
        ("issues", br#"{"action": "invented_next_year"}"#.to_vec(), Signature::Valid, 200),
        ("invented_next_year", b"{}".to_vec(), Signature::Valid, 200),
    ] {
        let size = body.len();
        assert_eq!(
            talk.deployment.github.deliver_raw(event, body, signature).await.status,
            Some(status),
            "{event}, {size} bytes"
        );
    }
    assert_eq!(talk.query("SELECT id FROM webhooks").await, [""; 0]);
}

#[tokio::test]
async fn githubs_own_examples_are_all_accepted() {
    let mut deployment = Deployment::new(BINARY).await;
    deployment.serve(&["--workers", "0"]).await;
    for (event, payload) in example_payloads() {
        let status = deployment
            .github
            .deliver_raw(&event, payload.to_string().into_bytes(), Signature::Valid)
            .await
            .status;
        assert!(matches!(status, Some(200 | 202)), "{event} {}: {status:?}", payload["action"]);
    }
}

#[tokio::test]
async fn the_service_reports_its_health_and_stops_cleanly() {
    let mut deployment = Deployment::new(BINARY).await;
    let url = deployment.serve(&[]).await.replace("/webhook", "/healthz");
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    assert_eq!(client.get(url).send().await.unwrap().status(), 200);
    assert!(deployment.terminate().success());
}

#[tokio::test]
async fn missing_or_broken_configuration_stops_the_start_with_its_name() {
    let deployment = Deployment::new(BINARY).await;
    let start_with = |name: &str, value: &str| {
        let refusal =
            Ran::of(deployment.command(&["serve", "--listen", "127.0.0.1:0"]).env(name, value))
                .refusal();
        format!("{name}={value}\n{refusal}\n")
    };
    let messages = [
        start_with("MINI_ORK_APP_ID", ""),
        start_with("MINI_ORK_APP_ID", "my-app"),
        start_with("MINI_ORK_WEBHOOK_SECRET", ""),
        start_with("MINI_ORK_PRIVATE_KEY_FILE", "missing.pem"),
        start_with("MINI_ORK_PRIVATE_KEY_FILE", "/dev/null"),
        start_with("GITHUB_API_URL", "localhost"),
        start_with("GITHUB_SERVER_URL", ""),
        start_with("MINI_ORK_DB", "mysql://localhost/db"),
        start_with("ANTHROPIC_API_KEY", ""),
        start_with("PATH", "/nowhere"),
    ];
    assert_snapshot!(messages.concat(), @"
    MINI_ORK_APP_ID=
    error: set MINI_ORK_APP_ID from the GitHub App's settings page; see docs/service.md
    MINI_ORK_APP_ID=my-app
    error: MINI_ORK_APP_ID must be the App's numeric id, not its name or client id
    MINI_ORK_WEBHOOK_SECRET=
    error: set MINI_ORK_WEBHOOK_SECRET from the GitHub App's settings page; see docs/service.md
    MINI_ORK_PRIVATE_KEY_FILE=missing.pem
    error: MINI_ORK_PRIVATE_KEY_FILE: cannot read missing.pem: No such file or directory (os error 2)
    MINI_ORK_PRIVATE_KEY_FILE=/dev/null
    error: MINI_ORK_PRIVATE_KEY_FILE: /dev/null is not an RSA private key; use the .pem from the App's settings page
    GITHUB_API_URL=localhost
    error: GITHUB_API_URL is not a URL that starts with https:// or http://
    GITHUB_SERVER_URL=
    error: set both GITHUB_API_URL and GITHUB_SERVER_URL, or neither
    MINI_ORK_DB=mysql://localhost/db
    error: MINI_ORK_DB must be a file's path or a postgres:// URL
    ANTHROPIC_API_KEY=
    error: no model is configured; set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY, or write agents.yaml
    PATH=/nowhere
    error: bubblewrap is not on PATH, and repository code runs only in a sandbox; install it (`sudo apt-get install bubblewrap`, `sudo dnf install bubblewrap`)
    ");
}
