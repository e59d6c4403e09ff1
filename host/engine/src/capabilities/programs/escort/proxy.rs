//! A child's way to an API: a proxy on loopback that adds the credentials, so the child never holds them.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use bulkhead_policy::kinds::endpoints::Binding;
use serde::{Deserialize, Serialize};
use serde_json::json;
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::task::AbortOnDropHandle;

use super::access::Access;
use crate::audit::Witness;
use crate::endpoint::{Checked, Reply, ReplyLimit, is_reserved_header, open_routes, refused_target};
use crate::wit::{self, Error, ErrorKind};

const MAX_REQUEST_BYTES: usize = 64 << 20;
const MAX_REQUESTS_AT_ONCE: usize = 16;
/// A model can think for many minutes. The child has its own patience, and the run its deadline.
const REPLY_TIMEOUT: Duration = Duration::from_secs(3600);
/// These describe one connection, or a body that redaction may have changed.
const UNFORWARDED_HEADERS: [&str; 4] = ["connection", "content-length", "keep-alive", "transfer-encoding"];

/// What a child may ask of one endpoint.
#[derive(Clone, Serialize, Deserialize)]
pub struct Passage {
    pub slot: String,
    pub binding: Binding,
    pub reply_limit: ReplyLimit,
    /// A request must match one of these routes,
    pub open: Vec<String>,
    /// and none of these, which need an approval that a child cannot ask for.
    pub gated: Vec<String>,
    /// The admin has closed these.
    pub closed: Vec<String>,
    /// Those that would be gated but for the admin.
    pub waived: Vec<String>,
}

struct Forwarder {
    passage: Passage,
    access: Arc<Access>,
    token: String,
    witness: Arc<Witness>,
    turns: Arc<Semaphore>,
}

pub async fn start(
    passage: &Passage,
    access: Arc<Access>,
    token: &str,
    witness: Arc<Witness>,
) -> io::Result<(SocketAddr, AbortOnDropHandle<()>)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let (address, turns) = (listener.local_addr()?, Semaphore::new(MAX_REQUESTS_AT_ONCE).into());
    let forwarder = Forwarder { passage: passage.clone(), access, token: token.into(), witness, turns };
    let router = axum::Router::new().fallback(serve).with_state(Arc::new(forwarder));
    // The parts of a stream are small, and must not wait for each other.
    let server = axum::serve(listener.tap_io(|connection| _ = connection.set_nodelay(true)), router);
    Ok((address, AbortOnDropHandle::new(tokio::spawn(async { _ = server.await }))))
}

async fn serve(State(forwarder): State<Arc<Forwarder>>, request: Request) -> Response {
    let refusal = |status, message: &str| {
        (status, Json(json!({"error": {"type": "bulkhead_proxy", "message": message}}))).into_response()
    };
    let Some(target) = forwarder.admitted_target(&request) else {
        return refusal(StatusCode::UNAUTHORIZED, "this proxy serves only the program that Bulkhead started with it");
    };
    let (Passage { slot, binding, .. }, method) = (&forwarder.passage, request.method().clone());
    forwarder.forward(target.clone(), request).await.unwrap_or_else(|error| {
        if let ErrorKind::Forbidden | ErrorKind::NotGranted = error.kind {
            let targets = || vec![refused_target(slot, Some(&binding.declared), method.as_str(), &target)];
            forwarder.witness.refusal("http", &error, targets);
        }
        let status = match error.kind {
            ErrorKind::Forbidden | ErrorKind::NotGranted => StatusCode::FORBIDDEN,
            ErrorKind::InvalidArgument => StatusCode::BAD_REQUEST,
            ErrorKind::Timeout => StatusCode::GATEWAY_TIMEOUT,
            _ => StatusCode::BAD_GATEWAY,
        };
        refusal(status, &error.message)
    })
}

impl Forwarder {
    /// The path and query at the origin, if the request shows the token: as its first segment, or in a header.
    fn admitted_target(&self, request: &Request) -> Option<String> {
        let target = request.uri().path_and_query()?.as_str();
        match target.get(1..).and_then(|target| target.split_at_checked(self.token.len())) {
            Some((first, rest)) if self.is_token(first.as_bytes()) => {
                Some(if rest.starts_with('/') { rest.into() } else { format!("/{rest}") })
            }
            _ => request.headers().values().any(|value| self.holds_token(value)).then(|| target.into()),
        }
    }

    fn is_token(&self, bytes: &[u8]) -> bool {
        bytes.ct_eq(self.token.as_bytes()).into()
    }

    fn holds_token(&self, value: &HeaderValue) -> bool {
        value.as_bytes().rsplit(|byte| *byte == b' ').next().is_some_and(|word| self.is_token(word))
    }

    async fn forward(&self, target: String, request: Request) -> Result<Response, Error> {
        let turn = self.turns.clone().acquire_owned().await.ok();
        let (binding, (head, body)) = (&self.passage.binding, request.into_parts());
        let body = to_bytes(body, MAX_REQUEST_BYTES).await.map_err(|_| {
            Error::new(ErrorKind::InvalidArgument, format!("a request has at most {} MiB", MAX_REQUEST_BYTES >> 20))
        })?;
        let headers =
            head.headers.iter().filter(|(name, value)| !is_reserved_header(binding, name) && !self.holds_token(value));
        let request = wit::http::Request {
            method: head.method.to_string(),
            target,
            headers: headers
                .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()))
                .collect(),
            body: (!body.is_empty() || !head.method.is_safe()).then(|| body.into()),
            timeout_milliseconds: None,
        };
        let request = Checked::new(binding, request)?;
        let check = |name: &str| match self.passage.closed.iter().any(|closed| closed == name) {
            true => Err(Error::new(ErrorKind::NotGranted, format!("the admin has closed the route `{name}`"))),
            false => Ok(()),
        };
        let mut routes = open_routes(request.routes(&binding.declared)?, check)?;
        if routes.iter().any(|(name, _)| self.passage.gated.contains(name)) {
            return Err(Error::new(ErrorKind::Forbidden, format!("{request} needs an approval of the whole call")));
        }
        routes.retain(|(name, _)| self.passage.open.contains(name));
        if routes.is_empty() {
            return Err(Error::new(ErrorKind::Forbidden, format!("{request} is not open to this run")));
        }

        let Passage { slot, waived, reply_limit, .. } = &self.passage;
        for (name, _) in routes.iter().filter(|(name, _)| waived.contains(name)) {
            self.witness.waiver(&format!("{slot}.{name}"));
        }
        let witnessed = (&*self.witness, request.touch(slot, &routes));
        let session = self.access.session(slot, binding).await?;
        self.access.check()?;
        let mut reply = session.send(&request, witnessed.clone(), REPLY_TIMEOUT, reply_limit).await?;
        if reply.invites_repeat()
            && let Ok(renewed) = self.access.session(slot, binding).await
            && renewed.has_other_credentials_than(&session)
        {
            reply = renewed.send(&request, witnessed, REPLY_TIMEOUT, reply_limit).await?;
        }
        let (status, headers) = (reply.status(), reply.headers());
        let mut response = Response::new(streamed(reply, (self.access.clone(), self.witness.clone(), turn)));
        *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
        for (name, value) in headers.into_iter().filter(|(name, _)| !UNFORWARDED_HEADERS.contains(&name.as_str())) {
            if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) {
                response.headers_mut().append(name, value);
            }
        }
        Ok(response)
    }
}

/// A fault breaks the connection, so that the child cannot take half a reply for a whole one.
fn streamed(reply: Reply, held: (Arc<Access>, Arc<Witness>, Option<OwnedSemaphorePermit>)) -> Body {
    Body::from_stream(futures_util::stream::try_unfold((reply, held), async |(mut reply, held)| {
        let (access, witness, _turn) = &held;
        let part = reply.part().await.and_then(|part| access.check().map(|()| part));
        if !matches!(part, Ok(Some(_))) {
            reply.record_redactions(witness);
        }
        io::Result::Ok(part.map_err(|error| io::Error::other(error.message))?.map(|part| (part, (reply, held))))
    }))
}
