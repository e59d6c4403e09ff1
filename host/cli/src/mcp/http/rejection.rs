//! How a request is turned away before MCP sees it.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use rmcp::ErrorData;
use rmcp::model::JsonRpcError;

use crate::mcp::frame::Refused;

pub struct Rejection {
    status: StatusCode,
    message: String,
    challenge: Option<String>,
}

impl Rejection {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), challenge: None }
    }

    /// With this as its `WWW-Authenticate`.
    pub fn challenging(self, challenge: String) -> Self {
        Self { challenge: Some(challenge), ..self }
    }
}

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        let Self { status, message, challenge } = self;
        let challenge = challenge.map(|challenge| [(header::WWW_AUTHENTICATE, challenge)]);
        let error = JsonRpcError::new(None, ErrorData::invalid_request(message, None));
        // Whoever is turned away does not get to keep one of the connections.
        (status, challenge, [(header::CONNECTION, "close")], Json(error)).into_response()
    }
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        let status = if self.is_oversized { StatusCode::PAYLOAD_TOO_LARGE } else { StatusCode::BAD_REQUEST };
        (status, [(header::CONTENT_TYPE, "application/json")], self.answer()).into_response()
    }
}
