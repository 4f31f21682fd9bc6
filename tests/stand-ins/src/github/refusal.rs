//! GitHub's error answers.

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::WWW_AUTHENTICATE;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

#[derive(Debug)]
pub(super) struct Refusal {
    pub status: StatusCode,
    message: String,
    errors: Vec<Value>,
}

impl Refusal {
    pub fn new(status: u16, message: impl Into<String>) -> Self {
        let status = StatusCode::from_u16(status).expect("an HTTP status has three digits");
        Self { status, message: message.into(), errors: Vec::new() }
    }

    pub fn not_found() -> Self {
        Self::new(404, "Not Found")
    }

    /// A 422 that names a field and gives no reason.
    pub fn invalid_field(resource: &str, field: &str) -> Self {
        Self::validation(json!({ "resource": resource, "field": field, "code": "invalid" }))
    }

    /// A 422 that gives a reason in words.
    pub fn custom(resource: &str, message: &str) -> Self {
        Self::validation(json!({ "resource": resource, "code": "custom", "message": message }))
    }

    fn validation(error: Value) -> Self {
        Self { errors: vec![error], ..Self::new(422, "Validation Failed") }
    }

    /// The most specific of its messages.
    pub fn reason(&self) -> &str {
        self.errors.iter().find_map(|error| error["message"].as_str()).unwrap_or(&self.message)
    }

    pub fn body(&self) -> Value {
        let mut body = json!({
            "message": self.message,
            "documentation_url": "https://docs.github.com/rest",
            "status": self.status.as_str(),
        });
        if !self.errors.is_empty() {
            body["errors"] = json!(self.errors);
        }
        body
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        // Git offers its credentials only once challenged.
        let challenge = (self.status == StatusCode::UNAUTHORIZED)
            .then_some([(WWW_AUTHENTICATE, r#"Basic realm="GitHub""#)]);
        (self.status, challenge, Json(self.body())).into_response()
    }
}
