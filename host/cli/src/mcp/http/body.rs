//! Reads a request's body, within bounds of size and time.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::{HeaderMap, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use mime::Mime;
use tokio::time::timeout;

use super::rejection::Rejection;
use crate::mcp::frame::{self, Frame, Refused};

const PATIENCE: Duration = Duration::from_secs(120);
/// A body that is too large is read on for its id, up to this size and while it keeps coming.
const MAX_SKIMMED_BYTES: usize = 4 * frame::MAX_BYTES;
const SKIMMING_PATIENCE: Duration = Duration::from_secs(1);

pub type Checked = Result<frame::Accepted, Refused>;

pub async fn read(body: Body) -> Result<Checked, Rejection> {
    timeout(PATIENCE, read_frame(body)).await.map_err(|_| {
        let cause = format!("the request's body took more than {} seconds to arrive", PATIENCE.as_secs());
        Rejection::new(StatusCode::REQUEST_TIMEOUT, cause)
    })?
}

async fn read_frame(body: Body) -> Result<Checked, Rejection> {
    let is_announced_oversized = body.size_hint().lower() > frame::MAX_BYTES as u64;
    let (mut body, mut frame) = (Limited::new(body, MAX_SKIMMED_BYTES), Frame::default());
    loop {
        let piece = if is_announced_oversized || frame.is_oversized() {
            match timeout(SKIMMING_PATIENCE, body.frame()).await {
                Ok(Some(Ok(piece))) => piece,
                _ => return Ok(Err(frame.refuse_as_oversized())),
            }
        } else {
            let Some(piece) = body.frame().await else { return Ok(frame.check()) };
            piece.map_err(|error| {
                Rejection::new(StatusCode::BAD_REQUEST, format!("the request's body is broken: {error}"))
            })?
        };
        frame.push(&piece.into_data().unwrap_or_default());
    }
}

pub fn check_content_type(headers: &HeaderMap) -> Result<(), Rejection> {
    let sent = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    // mime refuses the space that HTTP allows before a parameter.
    match sent.and_then(|sent| sent.replace(" ;", ";").parse::<Mime>().ok()) {
        Some(sent) if sent.essence_str() == mime::APPLICATION_JSON.essence_str() => Ok(()),
        _ => Err(Rejection::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "send `Content-Type: application/json`")),
    }
}
