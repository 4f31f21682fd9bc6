use reqwest::RequestBuilder;
use serde_json::{Value, json};
use stand_ins::model::{ModelServer, Reply};

use crate::app::{client, send};

fn anthropic(server: &ModelServer, messages: &Value) -> RequestBuilder {
    let tool = json!({ "name": "read", "input_schema": { "type": "object" } });
    client()
        .post(format!("{}/messages", server.base_url()))
        .header("x-api-key", server.api_key())
        .header("anthropic-version", "2023-06-01")
        .json(&json!({ "model": "m", "max_tokens": 9, "tools": [tool], "messages": messages }))
}

fn openai(server: &ModelServer, key: &str, messages: &Value) -> RequestBuilder {
    let request = client().post(format!("{}/chat/completions", server.base_url()));
    request.bearer_auth(key).json(&json!({ "model": "m", "messages": messages }))
}

#[tokio::test]
async fn an_anthropic_tool_call_must_be_answered() {
    let server = ModelServer::start().await;
    server.script("Fix", [Reply::tool("read", json!({ "path": "a" })), Reply::text("Done")]);
    let task = json!({ "role": "user", "content": "Fix it" });
    let (_, first) = send(anthropic(&server, &json!([task]))).await;
    let call = json!({ "role": "assistant", "content": first["content"] });
    let result = |id: &Value| {
        let block = json!({ "type": "tool_result", "tool_use_id": id, "content": "one" });
        json!({ "role": "user", "content": [block] })
    };

    for wrong in [
        json!([task, call, task]),
        json!([task, call, result(&json!("another"))]),
        json!([{ "role": "user", "content": [{ "type": "text", "text": "" }] }]),
    ] {
        assert_eq!(send(anthropic(&server, &wrong)).await.0, 400, "{wrong}");
    }
    assert_eq!(server.violations().len(), 3);

    let answered = json!([task, call, result(&first["content"][0]["id"])]);
    assert_eq!(send(anthropic(&server, &answered)).await.1["content"][0]["text"], "Done");
    assert_eq!(server.requests()[1].tool_results(), ["one"]);
    assert_eq!(server.unused_replies(), []);
}

#[tokio::test]
async fn an_openai_tool_call_must_be_answered() {
    let server = ModelServer::start().await;
    server.script("Fix", [Reply::tool("read", json!({})), Reply::json(json!({ "ok": true }))]);
    let (key, task) = (server.api_key(), json!({ "role": "user", "content": "Fix it" }));
    let (_, first) = send(openai(&server, &key, &json!([task]))).await;
    let call = &first["choices"][0]["message"];
    let result =
        json!({ "role": "tool", "tool_call_id": call["tool_calls"][0]["id"], "content": "" });

    assert_eq!(send(openai(&server, &key, &json!([task, call]))).await.0, 400);
    let (_, second) = send(openai(&server, &key, &json!([task, call, result]))).await;
    assert_eq!(second["choices"][0]["message"]["content"], r#"{"ok":true}"#);
}

#[tokio::test]
async fn a_recording_is_served_by_marker_until_it_runs_out() {
    let server = ModelServer::start().await;
    let recording = json!([{ "error": { "status": 529 } }, "malformed"]);
    server.script("planner", [Reply::stall()]);
    server.script("reviewer", serde_json::from_value::<Vec<Reply>>(recording).unwrap());
    let messages = json!([
        { "role": "system", "content": "You are the reviewer" },
        { "role": "user", "content": "Look" },
    ]);
    let ask = async |key| send(openai(&server, key, &messages)).await;

    let key = server.api_key();
    assert_eq!(ask("another-key").await.0, 401);
    assert_eq!(ask(&key).await.0, 529);
    assert_eq!(ask(&key).await, (200, Value::Null));
    assert_eq!(ask(&key).await.0, 400);
    assert_eq!(server.violations(), [r#"/v1/chat/completions: no reply left for "reviewer""#]);
    assert_eq!(server.unused_replies(), [("planner".to_owned(), Reply::stall())]);
}
