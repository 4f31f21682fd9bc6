//! Each API carries a conversation with tools and an image, in requests that fit its maker's schema.

use serde_json::json;
use stand_ins::model::{Api, Reply, Request};

use super::{conversation, gives_up, query, reason};
use crate::support::{Ran, Terminal, stats};

/// `$ORIGIN` and `$KEY` in `env` stand for the model server's. Returns the implementer's last request.
async fn converse(user: &Terminal, env: &[(&str, &str)]) -> Request {
    let kickoff = format!("{}\n![](data:image/gif;base64,R0lGODlh)", stats::ISSUE);
    user.project.write_outside("kickoff.md", &kickoff);
    let cut_off = Reply::CutOff(Reply::text("Let me").into());
    stats::script(
        &user.model,
        [Reply::tool("read", json!({"path": "stats.py"})), cut_off, gives_up()],
    );
    let filled = |value: &str| {
        value.replace("$ORIGIN", &user.model.origin()).replace("$KEY", &user.model.api_key())
    };

    let ran = Ran::of(
        user.keyless().arg("--json").envs(env.iter().map(|(name, value)| (name, filled(value)))),
    );

    assert_eq!(user.model.violations(), [""; 0]);
    assert!(reason(&ran.json()).ends_with("gave up: enough"), "{}", ran.stdout);
    for request in user.model.requests() {
        // The clouds' dialect of Anthropic's API moves the model to the path.
        let mut request = request.clone();
        if request
            .raw
            .body
            .as_object_mut()
            .expect("an object")
            .remove("anthropic_version")
            .is_some()
        {
            request.raw.body["model"] = json!(request.model);
        }
        assert_eq!(request.schema_problems(), [""; 0]);
    }
    let paid = "SELECT DISTINCT 'paid' FROM model_costs WHERE cached_tokens > 0 AND cost_usd > 0";
    assert_eq!(query(user, paid).await, ["paid"]);
    let last = conversation(user);
    assert!(last.tool_results()[0].contains("def median") && last.messages[0].images == 1);
    last
}

#[tokio::test]
async fn an_anthropic_key_alone_is_enough_and_each_call_is_on_record() {
    let user = Terminal::new().await;
    let mut last =
        converse(&user, &[("ANTHROPIC_API_KEY", "$KEY"), ("ANTHROPIC_BASE_URL", "$ORIGIN")]).await;

    let record = "SELECT DISTINCT lane || ' ' || model || ' ' || transport || ' ' || prompt_hash
                  FROM model_costs WHERE node_id = 'implementer'";
    let hash = mini_ork::text::digest(&last.messages[0].text);
    assert_eq!(query(&user, record).await, [format!("worker claude-sonnet-5-6 anthropic {hash}")]);

    last.raw.body["max_token"] = json!(1);
    assert_eq!(last.schema_problems().len(), 1, "the schema would notice a misspelt field");
}

#[tokio::test]
async fn an_openai_key_alone_is_enough() {
    let env = [("OPENAI_API_KEY", "$KEY"), ("OPENAI_BASE_URL", "$ORIGIN/v1")];
    let last = converse(&Terminal::new().await, &env).await;
    assert_eq!((last.api, last.model.as_str()), (Api::OpenAiChat, "gpt-6.1-sol"));
}

#[tokio::test]
async fn a_gemini_key_alone_is_enough() {
    let env = [("GEMINI_API_KEY", "$KEY"), ("GOOGLE_GEMINI_BASE_URL", "$ORIGIN")];
    let last = converse(&Terminal::new().await, &env).await;
    assert_eq!(last.raw.path, "/v1beta/models/gemini-3.8-flash:generateContent");
}

#[tokio::test]
async fn the_responses_api_gets_its_reasoning_back_and_the_operators_options() {
    let user = Terminal::new().await;
    user.configure(
        "providers: {p: {kind: openai-responses, model: own-max, base_url: $URL, api_key_env: MINE, options: {reasoning: {effort: high}}}}
prices: {own-max: {input: 1, output: 2}}",
    );
    let body = converse(&user, &[("MINE", "$KEY")]).await.raw.body;
    assert_eq!(
        json!([body["model"], body["store"], body["reasoning"]]),
        json!(["own-max", false, {"effort": "high"}])
    );
}

#[tokio::test]
async fn bedrock_is_called_with_a_signature_from_keys_that_a_command_prints() {
    let user = Terminal::new().await;
    let keys = json!({"AccessKeyId": user.model.api_key(), "SecretAccessKey": "made-up", "SessionToken": "session"});
    let command = json!(["echo", keys.to_string()]);
    user.configure(&format!(
        "providers: {{p: {{kind: bedrock, model: eu.anthropic.claude-sonnet-5-5, api_key_command: {command}}}}}"
    ));
    let env = [("AWS_REGION", "eu-west-1"), ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "$ORIGIN")];
    let raw = converse(&user, &env).await.raw;
    assert_eq!(
        (raw.path.as_str(), &raw.headers["x-amz-security-token"]),
        ("/anthropic/v1/messages", &"session".parse().unwrap())
    );
    assert!(
        raw.headers["authorization"].to_str().unwrap().contains("/eu-west-1/bedrock/aws4_request")
    );
}

#[tokio::test]
async fn vertex_serves_both_makers_models_for_either_kind_of_google_account() {
    let private_key = stand_ins::github::GitHub::start().await.private_key_pem();
    for (model, path, mut account) in [
        (
            "claude-sonnet-5-5",
            "anthropic/models/claude-sonnet-5-5:rawPredict",
            json!({"type": "service_account", "client_email": "a@example.invalid", "private_key": private_key}),
        ),
        (
            "gemini-3.5-flash",
            "google/models/gemini-3.5-flash:generateContent",
            json!({"type": "authorized_user", "client_id": "a", "client_secret": "b", "refresh_token": "c"}),
        ),
    ] {
        let user = Terminal::new().await;
        account["token_uri"] = json!(format!("{}/token", user.model.origin()));
        let file = user.project.write_outside("account.json", &account.to_string());
        user.configure(&format!(
            "providers: {{p: {{kind: vertex, model: {model}, project: mine, base_url: $URL}}}}"
        ));

        let raw = converse(&user, &[("GOOGLE_APPLICATION_CREDENTIALS", file.to_str().unwrap())])
            .await
            .raw;
        assert_eq!(raw.path, format!("/v1/projects/mine/locations/global/publishers/{path}"));
        assert!(raw.headers.contains_key("authorization"));
    }
}
