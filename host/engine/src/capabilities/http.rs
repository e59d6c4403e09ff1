//! Requests to the one origin that the admin bound to a slot, on the routes that the manifest declares.

use std::sync::Arc;
use std::time::Duration;

use bulkhead_policy::text::shortened;
use bulkhead_signing::Digest;

use crate::call::Call;
use crate::endpoint::{Checked, ReplyLimit, Session};
use crate::gate;
use crate::refusal::Refusal;
use crate::wit::http::{CredentialKind, Host, Request, Response};
use crate::wit::{Error, ErrorKind};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_REDIRECTS: usize = 5;
const MAX_SHOWN_BODY_BYTES: usize = 64 << 10;

pub struct Http<'a>(pub &'a mut Call);

impl Host for Http<'_> {
    fn credentials(&mut self, slot: String) -> Result<Vec<CredentialKind>, Error> {
        let plugin = self.0.granted()?;
        let credentials = &plugin.grants.endpoints.binding(&slot, &plugin.advisor)?.credentials;
        let kinds = [
            (CredentialKind::Bearer, credentials.bearer.is_some()),
            (CredentialKind::Header, !credentials.headers.is_empty()),
            (CredentialKind::Cookie, !credentials.cookies.is_empty()),
            (CredentialKind::ClientCertificate, credentials.client_certificate.is_some()),
        ];
        Ok(kinds.into_iter().filter_map(|(kind, is_there)| is_there.then_some(kind)).collect())
    }

    async fn send(&mut self, slot: String, request: Request) -> wasmtime::Result<Result<Response, Error>> {
        let outcome = send(self.0, &slot, request).await?;
        Ok(self.0.audited("http", outcome))
    }
}

async fn admit(call: &mut Call, slot: &str, request: Request) -> Result<(Vec<String>, Checked, Arc<Session>), Error> {
    call.may_use_network()?;
    let session = call.session(slot).await?;
    let request = Checked::new(&session.binding, request)?;
    Ok((allowed_routes(call, slot, &request)?, request, session))
}

/// A refusal ends the call. An error is the plugin's to handle.
async fn send(call: &mut Call, slot: &str, request: Request) -> Result<Result<Response, Error>, Refusal> {
    let timeout = request.timeout_milliseconds.map_or(DEFAULT_TIMEOUT, Duration::from_millis);
    let (mut routes, mut request, session) = match admit(call, slot, request).await {
        Ok(admitted) => admitted,
        Err(error) => return Ok(Err(error)),
    };
    let limit = ReplyLimit::of(&call.plugin);
    let mut redirects = 0;
    loop {
        for route in &routes {
            let declared = session.binding.declared.routes[route].approval.as_deref();
            if gate::is_closed(call, &format!("{slot}.{route}"), declared) {
                gate::pass_action(call, declared, &describe(&request)).await?;
            }
        }
        let response = match session.exchange(&request, timeout, &limit, |bytes| call.reserve_memory(bytes)).await {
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
    let mut routes = request.routes(&call.granted()?.manifest().endpoints[slot])?;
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
