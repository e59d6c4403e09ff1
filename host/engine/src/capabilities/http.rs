//! Requests to the one origin that the admin bound to a slot, on the routes that the manifest declares.

use std::sync::Arc;
use std::time::Duration;

use bulkhead_manifest::Route;
use bulkhead_policy::kinds::endpoints::Binding;

use crate::call::Call;
use crate::endpoint::{Checked, ReplyLimit, Session, refused_target};
use crate::gate::{self, Action, Discretion};
use crate::refusal::Refusal;
use crate::wit::http::{CredentialKind, Host, Request, Response};
use crate::wit::{Error, ErrorKind};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_REDIRECTS: usize = 5;
/// An HTTP library sets these for the connection that it thinks it has.
const LIBRARY_HEADERS: [&str; 5] = ["accept-encoding", "connection", "content-length", "host", "transfer-encoding"];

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
        Ok(send(self.0, &slot, request).await?)
    }

    async fn send_to(&mut self, origin: String, mut request: Request) -> wasmtime::Result<Result<Response, Error>> {
        let Request { method, target, headers, .. } = &mut request;
        headers.retain(|(name, _)| !LIBRARY_HEADERS.iter().any(|own| own.eq_ignore_ascii_case(name)));
        let addressed = self
            .0
            .may_use_network()
            .and_then(|()| self.0.granted())
            .and_then(|plugin| Ok(plugin.grants.endpoints.addressed(method, &origin, target, &plugin.advisor)?));
        match addressed {
            Ok((slot, target)) => Ok(self.send(slot, Request { target, ..request }).await?.map(reframed)),
            Err(error) => {
                self.0.witness().refusal("http", &error, || vec![refused_target("", None, method, target)]);
                Ok(Err(error))
            }
        }
    }
}

/// A library holds a body to its headers, and redaction may have changed its length.
fn reframed(mut response: Response) -> Response {
    response.headers.retain(|(name, _)| name != "transfer-encoding");
    let stated = response.headers.iter_mut().find(|(name, _)| name == "content-length");
    if let Some((_, length)) = stated.filter(|_| !response.body.is_empty()) {
        *length = response.body.len().to_string();
    }
    response
}

async fn admit(call: &mut Call, slot: &str, request: Request) -> Result<(Checked, Arc<Session>), Error> {
    call.may_use_network()?;
    let session = call.session(slot).await?;
    Ok((Checked::new(&session.binding, request)?, session))
}

/// A refusal ends the call. An error is the plugin's to handle.
async fn send(call: &mut Call, slot: &str, request: Request) -> Result<Result<Response, Error>, Refusal> {
    let timeout = request.timeout_milliseconds.map_or(DEFAULT_TIMEOUT, Duration::from_millis);
    let (method, target) = (request.method.clone(), request.target.clone());
    let refuse = |call: &Call, error: Error| {
        let declared = call.plugin.manifest().endpoints.get(slot);
        call.witness().refusal("http", &error, || vec![refused_target(slot, declared, &method, &target)]);
        Ok(Err(error))
    };
    let (mut request, session) = match admit(call, slot, request).await {
        Ok(admitted) => admitted,
        Err(error) => return refuse(call, error),
    };
    let mut routes = match allowed_routes(call, &session.binding, &request) {
        Ok(routes) => routes,
        Err(error) => return refuse(call, error),
    };
    let limit = ReplyLimit::of(&call.plugin);
    let mut redirects = 0;
    loop {
        let touch = request.touch(slot, &routes);
        for (name, route) in &routes {
            if gate::stops_at(call, &format!("{slot}.{name}"), route.approval.as_deref()) {
                let action = Action { targets: vec![touch.target.clone()], describe: &|with| describe(&request, with) };
                gate::pass_action(call, route.approval.as_deref(), action).await?;
            }
        }
        let reserve = |bytes| call.reserve_memory(bytes);
        let response = match session.exchange(&request, (call.witness(), touch), timeout, &limit, reserve).await {
            Ok(response) => response,
            Err(error) => return Ok(Err(error)),
        };
        // A redirect that may not be followed is still the backend's answer, and a write may lie behind it.
        let next = Some(&response)
            .filter(|_| !session.binding.declared.keep_redirects && redirects < MAX_REDIRECTS)
            .and_then(|response| request.redirected(&session.binding, response))
            .and_then(|next| Some((allowed_routes(call, &session.binding, &next).ok()?, next)));
        let Some(next) = next else { return Ok(Ok(response)) };
        (routes, request) = next;
        redirects += 1;
    }
}

/// The routes that let this call make the request.
pub(super) fn allowed_routes<'a>(
    call: &Call,
    binding: &'a Binding,
    request: &Checked,
) -> Result<Vec<(&'a String, &'a Route)>, Error> {
    call.granted()?;
    let mut routes = request.routes(&binding.declared)?;
    let tool = call.tool().map(|tool| &tool.name);
    routes.retain(|(_, route)| route.tools.is_empty() || tool.is_some_and(|tool| route.tools.contains(tool)));
    if routes.is_empty() {
        return Err(Error::new(ErrorKind::Forbidden, format!("the plugin's manifest keeps {request} for other tools")));
    }
    if !routes.iter().any(|(_, route)| route.changes_nothing()) {
        call.may_write()?;
    }
    Ok(routes)
}

fn describe(request: &Checked, discretion: &Discretion) -> String {
    let (origin, url) = (request.url.origin().ascii_serialization(), request.url.as_str());
    let target = discretion.text(url.strip_prefix(&origin).unwrap_or(url));
    let mut lines = vec![format!("{} {origin}{target}", request.method)];
    let headers =
        request.headers.iter().map(|(name, value)| format!("{name}: {}", String::from_utf8_lossy(value.as_bytes())));
    lines.extend(headers.map(|header| discretion.text(&header)));
    lines.extend(request.body.as_ref().map(|body| discretion.payload("a body", body)));
    lines.join("\n")
}
