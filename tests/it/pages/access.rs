//! Who sees a run.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Stdio};

use insta::assert_snapshot;
use stand_ins::github::{Fault, Role};

use super::{OPERATOR_TOKEN, PUBLIC_URL, Site, Visitor};
use crate::support::{Conversation, Ran, stats};

const PROVEN: &str = "code-fix published PROVEN 1 0";

#[tokio::test]
async fn a_run_that_someone_may_not_read_leaves_no_trace_on_any_page() {
    let site = Site::start().await;
    site.plant("open", &site.talk.repo, PROVEN).await;
    let (mut reader, mut stranger) = (site.person("reporter").await, site.stranger());
    let paths = [
        "/runs",
        "/runs.json",
        "/runs?repository=acme/vault",
        "/runs.json?recipe=own-recipe",
        "/runs.json?number=101&verdict=REFUTED",
        "/runs.json?before=9999999999999.hidden",
        "/runs/hidden",
        "/runs/hidden.json",
        "/runs/hidden-child",
        "/runs/hidden/files/change.patch",
    ];
    let mut look = async || {
        let mut pages = Vec::new();
        for path in paths {
            for visitor in [&mut reader, &mut stranger] {
                let seen = visitor.get(path).await;
                pages.push((path, seen.status, seen.body));
            }
        }
        pages
    };
    let day = || jiff::Timestamp::now().strftime("%F").to_string();
    let (today, before) = (day(), look().await);

    let vault = site.talk.deployment.github.create_repo("acme/vault", "main", stats::FILES);
    site.plant("hidden", &vault, "own-recipe escalated REFUTED 7 1").await;
    site.plant_record(&vault, "9, 9, 5, 3, 1, 5, 70").await;
    site.plant_child("hidden").await;

    // The charts move on at midnight.
    assert!(look().await == before || day() != today);
    assert_eq!(reader.listed("").await, ["open"]);
    assert_eq!(
        (reader.get("/runs/hidden").await.status, stranger.get("/runs/open").await.status),
        (404, 401)
    );
    vault.grant("reporter", Role::Read);
    for mut allowed in [site.operator().await, site.person("reporter").await] {
        assert_eq!(allowed.listed("").await, ["open", "hidden"]);
        assert_eq!(allowed.get("/runs/hidden-child").await.status, 200);
    }
}

#[tokio::test]
async fn a_public_repositorys_runs_are_for_anyone_who_signs_in_and_local_runs_for_the_operator() {
    let site = Site::start().await;
    let public = site.talk.deployment.github.create_repo("acme/site", "main", stats::FILES);
    public.make_public();
    for (id, repo) in [("public", &public), ("private", &site.talk.repo), ("local", &public)] {
        site.plant(id, repo, PROVEN).await;
    }
    let detach = "UPDATE task_runs SET on_repository = 0 WHERE id = 'local';
                  DELETE FROM issue_runs WHERE run_id = 'local' RETURNING run_id";
    site.talk.query(detach).await;

    let mut passer_by = site.person("passer-by").await;
    assert_eq!(passer_by.listed("").await, ["public"]);
    assert_eq!(passer_by.get("/runs/local").await.status, 404);
    assert_eq!(site.stranger().get("/runs/public").await.status, 401);
    assert_eq!(site.operator().await.get("/runs/local").await.status, 200);
}

struct Replica(Child);

impl Drop for Replica {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).expect("the replica ends");
    }
}

#[tokio::test]
async fn any_replica_goes_on_with_a_sign_in_or_a_session_and_each_knows_when_it_has_ended() {
    let site = Site::start().await;
    site.plant("a", &site.talk.repo, PROVEN).await;
    let deployment = &site.talk.deployment;
    let mut command = deployment.command(&["serve", "--listen", "127.0.0.1:0", "--workers", "0"]);
    command.env("MINI_ORK_DB", deployment.home().join("state.db"));
    command.env("MINI_ORK_HOME", deployment.home().with_file_name("another-home"));
    let mut replica = Replica(command.stderr(Stdio::piped()).spawn().unwrap());
    let mut log = BufReader::new(replica.0.stderr.take().unwrap()).lines().map(Result::unwrap);
    let origin = log.find_map(|line| Some(line.split_once("listening on ")?.1.to_owned())).unwrap();
    deployment.github.browse_as(Some("reporter"));
    let (mut visitor, mut at_github) = (site.stranger(), site.stranger());

    let leaving = visitor.request(format!("{PUBLIC_URL}/sign-in/github?to=runs/a"), None).await;
    let back = at_github.request(leaving.location().unwrap(), None).await.location().unwrap();
    visitor.replicas = vec![origin];
    let landing = visitor.follow(back, None).await;
    visitor.replicas.push(site.origin.clone());

    assert_eq!((landing.url, landing.status), (format!("{PUBLIC_URL}/runs/a"), 200));
    let (mut thief, stored) =
        (visitor.clone(), site.talk.query("SELECT id || viewer FROM sessions").await);
    assert!(
        !stored[0].contains("ghu_") && !stored[0].contains(&visitor.cookies["mini-ork-session"])
    );
    assert_eq!([thief.get("/runs").await.status, thief.get("/runs").await.status], [200; 2]);
    visitor.post("/sign-out", "").await;
    assert_eq!([thief.get("/runs").await.status, thief.get("/runs").await.status], [401; 2]);
    assert!(visitor.cookies.is_empty());
}

#[tokio::test]
async fn a_lapsed_session_renews_itself_with_what_the_person_can_read_by_then() {
    let site = Site::start().await;
    site.plant("a", &site.talk.repo, PROVEN).await;
    let mut visitor = site.person("reporter").await;
    site.talk.repo.grant("reporter", Role::None);
    site.talk.query("UPDATE sessions SET expires_at = unixepoch() * 1000 RETURNING id").await;

    let lapsed = visitor.get("/runs/a").await;
    let onward = lapsed.headers["refresh"].to_str().unwrap().trim_start_matches("0; url=");
    let landing = visitor.follow(onward.to_owned(), None).await;

    assert_eq!((lapsed.status, landing.status, landing.url), (401, 404, lapsed.url.clone()));
    assert_eq!(site.talk.query("SELECT id FROM sessions").await.len(), 1);
}

#[tokio::test]
async fn a_sign_in_that_is_forged_replayed_declined_or_spoiled_lets_nobody_in() {
    let site = Site::start().await;
    let github = &site.talk.deployment.github;
    let begin = async || {
        let mut visitor = site.stranger();
        let leaving = visitor.request(format!("{PUBLIC_URL}/sign-in/github"), None).await;
        let back = visitor.request(leaving.location().unwrap(), None).await.location().unwrap();
        (visitor, back)
    };
    let finish = async |(mut visitor, back): (Visitor, String)| {
        let seen = visitor.follow(back, None).await;
        assert_eq!(visitor.get("/runs").await.status, 401);
        let alert =
            seen.body.split_once("role=\"alert\">").and_then(|(_, rest)| rest.split_once('<'));
        format!("{} {}", seen.status, alert.unwrap().0)
    };
    let mut outcomes = vec![finish(begin().await).await];
    github.browse_as(Some("reporter"));
    outcomes.push(finish((site.stranger(), begin().await.1)).await);
    let ((own, own_way), (_, other_way)) = (begin().await, begin().await);
    let code = |way: &str| way.split_once("&code=").unwrap().1.to_owned();
    outcomes.push(finish((own, own_way.replace(&code(&own_way), &code(&other_way)))).await);
    let (visitor, back) = begin().await;
    assert_eq!(visitor.clone().follow(back.clone(), None).await.status, 200);
    outcomes.push(finish((visitor, back)).await);
    github.fail_next("apps/list-installation-repos-for-authenticated-user", Fault::Before(502));
    outcomes.push(finish(begin().await).await);

    assert_snapshot!(outcomes.join("\n"), @"
    403 GitHub did not sign you in: access_denied.
    400 That sign-in took too long, or was begun in another browser. Try again.
    502 GitHub did not sign you in: bad_verification_code.
    502 GitHub did not sign you in: bad_verification_code.
    502 GitHub is unavailable: it answered 502 Bad Gateway.
    ");
    for elsewhere in
        ["//evil.test", "https://evil.test", "runs%0D%0AX:1", "/%5Cevil.test", "runs:1"]
    {
        let landing = site.stranger().get(&format!("/sign-in/github?to={elsewhere}")).await;
        assert_eq!((landing.status, landing.url), (200, format!("{PUBLIC_URL}/runs")));
    }
}

#[tokio::test]
async fn with_no_settings_the_operator_gets_in_by_a_token_in_the_home_until_it_is_changed() {
    let mut talk = Conversation::prepare(stats::FILES).await;
    let origin = talk.deployment.serve(&[]).await.replace("/webhook", "");
    let file = talk.deployment.home().join("operator-token");
    let token = std::fs::read_to_string(&file).unwrap().trim().to_owned();
    let (mut operator, mut script) =
        (Visitor::new(PUBLIC_URL, &origin), Visitor::new(PUBLIC_URL, &origin));
    operator.headers.insert("x-forwarded-proto", "https".parse().unwrap());

    assert!(operator.get("/").await.body.contains("Signing in with GitHub is not set up"));
    assert_eq!(operator.post("/sign-in", "token=").await.status, 403);
    let admitted =
        operator.request(format!("{PUBLIC_URL}/sign-in"), Some(&format!("token={token}"))).await;
    let cookie = admitted.headers["set-cookie"].to_str().unwrap();
    assert!(cookie.starts_with("__Host-") && cookie.ends_with("HttpOnly; SameSite=Lax; Secure"));
    assert_eq!(operator.get("/runs").await.status, 200);
    for (given, status) in [(OPERATOR_TOKEN, 401), (&token, 200)] {
        script.headers.insert("authorization", format!("Bearer {given}").parse().unwrap());
        assert_eq!(script.get("/runs.json").await.status, status);
    }
    assert_eq!(script.post("/runs", "").await.status, 405);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o77, 0);
    let log = talk.deployment.log();
    assert!(log.contains(file.to_str().unwrap()) && !log.contains(&token), "{log}");

    talk.deployment.kill();
    std::fs::remove_file(file).unwrap();
    operator.replicas = vec![talk.deployment.serve(&[]).await.replace("/webhook", "")];
    assert_eq!(operator.get("/runs").await.status, 401);
}

#[tokio::test]
async fn enterprise_server_signs_people_in_at_its_own_addresses() {
    let mut talk = Conversation::prepare(stats::FILES).await;
    let api = talk.deployment.github.enterprise_api_url();
    talk.deployment.env.insert("GITHUB_API_URL".into(), api);
    let site = Site::at(PUBLIC_URL, talk).await;
    site.plant("a", &site.talk.repo, PROVEN).await;

    let page = site.person("reporter").await.json("/runs/a.json").await;

    assert_eq!(
        page["repository_url"],
        format!("{}/acme/stats", site.talk.deployment.github.server_url())
    );
}

#[tokio::test]
async fn a_setting_that_cannot_work_stops_the_service_with_its_name() {
    let talk = Conversation::prepare(stats::FILES).await;
    let wrong = [
        ("MINI_ORK_CLIENT_ID", "Iv23li"),
        ("MINI_ORK_PUBLIC_URL", "ork.example.com"),
        ("MINI_ORK_OPERATOR_TOKEN", "hunter2"),
    ];
    let refusals = wrong.map(|(name, value)| {
        Ran::of(talk.deployment.command(&["serve", "--listen", "127.0.0.1:0"]).env(name, value))
            .refusal()
    });
    assert_snapshot!(refusals.join("\n"), @"
    error: signing in with GitHub needs all of MINI_ORK_CLIENT_ID, MINI_ORK_CLIENT_SECRET and MINI_ORK_PUBLIC_URL; see docs/pages.md
    error: MINI_ORK_PUBLIC_URL must be an address such as https://ork.example.com
    error: MINI_ORK_OPERATOR_TOKEN must have at least 16 characters; `openssl rand -hex 32` makes a good one
    ");
}
