//! Requests to the one origin that the admin bound to a slot, on the routes that the manifest declares.

mod client;
mod grant;
mod request;

use std::time::Duration;

use bulkhead_signing::Digest;

use super::wit::http::{CredentialKind, Host, Request, Response};
use super::{Error, ErrorKind};
use crate::refusal::Refusal;
use crate::runtime::{Call, State};
use crate::text::shortened;
pub use client::{Client, Session, client_builder};
pub use grant::{Binding, EndpointGrant, Endpoints};
pub use request::{Checked, is_reserved_header};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_REDIRECTS: usize = 5;
const MAX_SHOWN_BODY_BYTES: usize = 64 << 10;

impl Host for State {
    fn credentials(&mut self, slot: String) -> Result<Vec<CredentialKind>, Error> {
        let plugin = self.call().granted()?;
        Ok(plugin.endpoints.client(plugin, &slot)?.binding.credentials.kinds())
    }

    async fn send(&mut self, slot: String, request: Request) -> wasmtime::Result<Result<Response, Error>> {
        let call = self.call();
        let outcome = send(call, &slot, request).await?;
        Ok(call.audited("http", outcome))
    }
}

/// A refusal ends the call. An error is the plugin's to handle.
async fn send(call: &mut Call, slot: &str, request: Request) -> Result<Result<Response, Error>, Refusal> {
    let timeout = request.timeout_milliseconds.map_or(DEFAULT_TIMEOUT, Duration::from_millis);
    let admitted = call.may_use_network().and_then(|()| call.session(slot)).and_then(|session| {
        let request = Checked::new(&session.binding, request)?;
        Ok((allowed_routes(call, slot, &request)?, request, session))
    });
    let (mut routes, mut request, session) = match admitted {
        Ok(admitted) => admitted,
        Err(error) => return Ok(Err(error)),
    };
    let mut redirects = 0;
    loop {
        for route in &routes {
            let declared = session.binding.declared.routes[route].approval.as_deref();
            if call.needs_approval(&format!("{slot}.{route}"), declared) {
                call.require_approval(&format!("{slot}.{route}"), declared, &describe(&request))?;
            }
        }
        let response = match session.exchange(&request, timeout).await {
            Ok(response) => response,
            Err(error) => return Ok(Err(error)),
        };
        // A redirect that may not be followed is still the backend's answer, and a write may lie behind it.
        let next = Some(&response)
            .filter(|_| !session.binding.declared.keep_redirects && redirects < MAX_REDIRECTS)
            .and_then(|response| request.redirected(&session.binding, response))
            .and_then(|next| Some((allowed_routes(call, slot, &next).ok()?, next)));
        let Some(next) = next else { return Ok(Ok(response)) };
        (routes, request) = next;
        redirects += 1;
    }
}

/// The names of the routes that let this call make the request.
fn allowed_routes(call: &Call, slot: &str, request: &Checked) -> Result<Vec<String>, Error> {
    let mut routes = request.routes(&call.granted()?.package.manifest.endpoints[slot])?;
    let tool = call.tool().map(|tool| &tool.name);
    routes.retain(|(_, route)| route.tools.is_empty() || tool.is_some_and(|tool| route.tools.contains(tool)));
    if routes.is_empty() {
        return Err(Error::new(ErrorKind::Forbidden, format!("the plugin's manifest keeps {request} for other tools")));
    }
    if !routes.iter().any(|(_, route)| route.changes_nothing()) {
        call.may_write()?;
    }
    Ok(routes.into_iter().map(|(name, _)| name.clone()).collect())
}

/// The request as an approver sees it. The digest binds whatever is too long, or not text.
fn describe(request: &Checked) -> String {
    let mut lines = vec![format!("{} {}", request.method, request.url)];
    let headers = request.headers.iter();
    lines.extend(headers.map(|(name, value)| format!("{name}: {}", String::from_utf8_lossy(value.as_bytes()))));
    if let Some(body) = &request.body {
        lines.push(format!("(a body of {} bytes, SHA-256 {})", body.len(), Digest::of(body)));
        lines.push(shortened(&String::from_utf8_lossy(body), MAX_SHOWN_BODY_BYTES));
    }
    lines.join("\n")
}
