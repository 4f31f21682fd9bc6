//! Creating the App from its manifest, and whom it then serves.

use std::os::unix::fs::PermissionsExt;

use insta::assert_snapshot;
use reqwest::redirect::Policy;
use serde_json::json;
use stand_ins::deployment::Deployment;
use stand_ins::github::Role;

use crate::pages::{Site, Visitor};
use crate::support::{BINARY, Conversation, stats};

#[tokio::test]
async fn a_one_time_link_creates_the_app_which_then_serves_its_owner_alone() {
    let mut talk = Conversation::prepare(stats::FILES).await;
    for name in ["MINI_ORK_APP_ID", "MINI_ORK_PRIVATE_KEY_FILE", "MINI_ORK_WEBHOOK_SECRET"] {
        talk.deployment.env.remove(name);
    }
    talk.deployment.start(&[]);
    let deployment = &talk.deployment;
    let printed = || Some(deployment.log().split_once("open ")?.1.split_once('\n')?.0.to_owned());
    let link = deployment.until("the link", printed).await;
    let (page, token) = link.split_once("?token=").unwrap();
    let browser = reqwest::Client::builder().no_proxy().redirect(Policy::none()).build().unwrap();
    let open = async |url: String| browser.get(url).send().await.unwrap();
    let created = |state: &str, code: &str| format!("{page}/created?state={state}&code={code}");

    assert_eq!(open(page.to_owned()).await.status(), 403);
    assert_eq!(open(created("guessed", &deployment.github.manifest_code())).await.status(), 403);
    assert_eq!(open(created(token, "expired")).await.status(), 502);
    let form = open(format!("{link}&url=https://ork.example&org=%22%3E%3Cb%3Eacme"))
        .await
        .text()
        .await
        .unwrap();
    let form = form.replace("&#x2f;", "/").replace("&quot;", "'");
    let target = format!(
        "{}/organizations/%22%3E%3Cb%3Eacme/settings/apps/new?state={token}",
        deployment.github.server_url()
    );
    assert!(
        form.contains(&target)
            && form.contains("{'url':'https://ork.example/webhook'}")
            && form.contains("'callback_urls':['https://ork.example/sign-in/callback']")
            && !form.contains("<b>acme"),
        "{form}"
    );

    let done = open(created(token, &deployment.github.manifest_code())).await;
    assert_eq!(
        done.headers()["location"],
        "https://github.invalid/apps/mini-ork/installations/new"
    );
    talk.deployment.listening().await;
    assert_eq!(open(link.clone()).await.status(), 404);
    for secret in ["app.pem", "app.json"] {
        assert_eq!(
            talk.deployment.home().join(secret).metadata().unwrap().permissions().mode() & 0o77,
            0
        );
    }

    talk.deployment.kill();
    let origin = talk.deployment.serve(&[]).await.replace("/webhook", "");
    talk.deployment.github.allow_callback("https://ork.example/sign-in/callback");
    talk.deployment.github.browse_as(Some("reporter"));
    let sign_in = async |origin: &str| {
        Visitor::new("https://ork.example", origin).get("/sign-in/github").await.body
    };
    assert!(sign_in(&origin).await.contains("Sign out"));

    // As an earlier release left it.
    let earlier = json!({"id": talk.deployment.github.app_id(), "owner": "acme", "webhook_secret": talk.deployment.github.webhook_secret()});
    std::fs::write(talk.deployment.home().join("app.json"), earlier.to_string()).unwrap();
    talk.deployment.kill();
    let origin = talk.deployment.serve(&[]).await.replace("/webhook", "");
    assert!(sign_in(&origin).await.contains("is not set up"));
    let site = Site::at("https://ork.example", talk).await;
    assert!(sign_in(&site.origin).await.contains("Sign out"));
    let talk = site.talk;
    assert!(talk.say("/mini-ork help").await.contains("`/mini-ork approve"));
    let foreign = talk.deployment.github.create_repo("other/stats", "main", stats::FILES);
    foreign.grant("writer", Role::Write);
    let issue = foreign.open_issue("writer", "Spend", "").await;
    assert_eq!(foreign.label(issue, "writer", "mini-ork").await.status, Some(200));
}

#[tokio::test]
async fn what_would_stop_the_service_is_said_before_anyone_creates_the_app() {
    let mut deployment = Deployment::new(BINARY).await;
    deployment.env.retain(|name, _| name == "HOME" || name.starts_with("GITHUB_"));
    deployment.env.insert("PATH".to_owned(), "/nowhere".to_owned());

    deployment.start(&[]);

    let warnings = || Some(deployment.log().split_once("There is no GitHub App")?.0.to_owned());
    assert_snapshot!(deployment.until("the link", warnings).await, @"
    warning: the service will stop once its App is created: no model is configured; set ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY, or write agents.yaml
    warning: the service will stop once its App is created: bubblewrap is not on PATH, and repository code runs only in a sandbox; install it (`sudo apt-get install bubblewrap`, `sudo dnf install bubblewrap`)
    ");
}

#[tokio::test]
async fn allowed_owners_are_the_only_ones_served_also_by_the_sweep() {
    let mut talk = Conversation::prepare(stats::FILES).await;
    let config = talk.deployment.home().join("config");
    std::fs::create_dir_all(&config).unwrap();
    std::fs::write(config.join("safety.yaml"), "allowed_owners: [Other]\n").unwrap();
    let allowed = talk.deployment.github.create_repo("other/stats", "main", stats::FILES);
    allowed.grant("writer", Role::Write);
    allowed.open_issue("writer", "Help", "").await;
    talk.deployment.serve(&["--sweep-every", "200ms"]).await;
    talk.repo.comment(1, "writer", "/mini-ork help").await;
    talk.deployment.github.drop_webhooks(true);

    allowed.comment(1, "writer", "/mini-ork help").await;
    talk.deployment.until("the reply", || allowed.comments(1).into_iter().nth(1)).await;

    assert_eq!(talk.comments(1).len(), 1);
}
