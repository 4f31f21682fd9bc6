use serde_json::json;
use stand_ins::github::GitHub;

use crate::app::{App, client, jwt, send};

#[tokio::test]
async fn only_a_short_lived_jwt_of_this_app_is_accepted() {
    let (github, other) = (GitHub::start().await, GitHub::start().await);
    let (key, id) = (github.private_key_pem(), github.app_id());
    for (case, jwt, expected) in [
        ("good", jwt(&key, id, 540), 200),
        ("another key", jwt(&other.private_key_pem(), id, 540), 401),
        ("another issuer", jwt(&key, id + 1, 540), 401),
        ("expired", jwt(&key, id, -5), 401),
        ("too long-lived", jwt(&key, id, 900), 401),
    ] {
        let request = client().get(format!("{}/app", github.api_url())).bearer_auth(jwt);
        assert_eq!(send(request).await.0, expected, "{case}");
    }
    assert_eq!(github.violations(), [""; 0]);
}

#[tokio::test]
async fn an_expired_token_is_refused_and_a_new_one_works() {
    let mut app = App::install().await;
    app.github.expire_tokens();
    assert_eq!(app.get("").await.0, 401);
    app.mint(json!({})).await;
    assert_eq!(app.get("").await.0, 200);
}

#[tokio::test]
async fn a_narrowed_token_sees_no_other_repository() {
    let mut app = App::install().await;
    app.github.create_repo("acme/gadgets", "main", &[]);
    app.mint(json!({ "repositories": ["gadgets"] })).await;
    assert_eq!(app.get("").await.0, 404);
    app.mint(json!({ "repository_ids": [app.repo.id()] })).await;
    assert_eq!(app.get("").await.0, 200);
    app.assert_no_violations();
}
