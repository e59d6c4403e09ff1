//! Takes a request through its checks and gates, and on along the redirects that may be followed.

use std::time::Duration;

use bulkhead_manifest::Route;
use bulkhead_policy::kinds::endpoints::Binding;

use crate::audit::Touch;
use crate::call::Call;
use crate::endpoint::{Body, Checked, Piece, Reply, ReplyLimit, open_routes, refused_target};
use crate::gate::{self, Action, Discretion};
use crate::refusal::Refusal;
use crate::wit::http::Request;
use crate::wit::{Error, ErrorKind};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_REDIRECTS: usize = 5;

pub enum Cargo {
    Plain,
    Upload(Body),
    Download(ReplyLimit),
}

#[derive(Debug, thiserror::Error)]
pub enum Stop {
    /// It ends the call.
    #[error(transparent)]
    Refusal(#[from] Refusal),
    /// It is the plugin's to handle.
    #[error(transparent)]
    Error(#[from] Error),
}

/// A request that may be made, once its gates are passed.
struct Leg<'a> {
    slot: &'a str,
    binding: &'a Binding,
    request: Checked,
    routes: Vec<(&'a String, &'a Route)>,
}

impl Stop {
    pub fn split<T>(outcome: Result<T, Self>) -> wasmtime::Result<Result<T, Error>> {
        match outcome {
            Ok(done) => Ok(Ok(done)),
            Err(Self::Error(error)) => Ok(Err(error)),
            Err(Self::Refusal(refusal)) => Err(refusal.into()),
        }
    }
}

/// Returns once the head of the last reply has come.
pub async fn travel(call: &mut Call, slot: String, request: Request, cargo: Cargo) -> Result<Reply, Stop> {
    let (plugin, is_plain) = (call.plugin.clone(), matches!(cargo, Cargo::Plain));
    // The call's own deadline bounds a transfer.
    let usual = if is_plain { DEFAULT_TIMEOUT } else { call.budget.remaining() + DEFAULT_TIMEOUT };
    let timeout = request.timeout_milliseconds.map_or(usual, Duration::from_millis);
    let (body, limit) = match cargo {
        Cargo::Plain => (None, ReplyLimit::of(&plugin)),
        Cargo::Upload(body) => (Some(body), ReplyLimit::of(&plugin)),
        Cargo::Download(limit) => (None, limit),
    };
    let (method, target) = (request.method.clone(), request.target.clone());
    let first = async {
        call.may_use_network()?;
        call.session(&slot).await?;
        let binding = plugin.grants.endpoints.binding(&slot, &plugin.advisor)?;
        let checked = Checked::new(binding, request)?;
        let request = checked.carrying(body, is_plain);
        Leg::new(call, &slot, binding, request)
    };
    let mut leg = first.await.inspect_err(|error| {
        let declared = plugin.manifest().endpoints.get(&slot);
        call.witness().refusal("http", error, || vec![refused_target(&slot, declared, &method, &target)]);
    })?;
    for _ in 0..MAX_REDIRECTS {
        let reply = leg.go(call, timeout, &limit).await?;
        // A redirect that may not be followed is still the backend's answer, and a write may lie behind it.
        match leg.next(call, plugin.grants.endpoints.bound().iter(), &reply) {
            Some(next) => leg = next,
            None => return Ok(reply),
        }
    }
    leg.go(call, timeout, &limit).await
}

impl<'a> Leg<'a> {
    fn new(call: &Call, slot: &'a str, binding: &'a Binding, request: Checked) -> Result<Self, Error> {
        Ok(Self { routes: allowed_routes(call, slot, binding, &request)?, slot, binding, request })
    }

    async fn go(&self, call: &mut Call, timeout: Duration, limit: &ReplyLimit) -> Result<Reply, Stop> {
        let touch = self.request.touch(self.slot, &self.routes);
        self.pass_gates(call, &touch).await?;
        let session = call.session(self.slot).await?;
        let mut reply = session.send(&self.request, (call.witness(), touch.clone()), timeout, limit).await?;
        if reply.invites_repeat() {
            match call.session(self.slot).await {
                Ok(renewed) if renewed.has_other_credentials_than(&session) => {
                    reply = renewed.send(&self.request, (call.witness(), touch), timeout, limit).await?;
                }
                Err(ended) if self.binding.credentials.login.is_some() => return Err(ended.into()),
                _ => {}
            }
        }
        if reply.is_rejection() {
            call.remarks.extend(self.advice_on_rejection(call, reply.invites_repeat()));
        }
        Ok(reply)
    }

    async fn pass_gates(&self, call: &mut Call, touch: &Touch) -> Result<(), Refusal> {
        for (name, route) in &self.routes {
            if gate::stops_at(call, &format!("{}.{name}", self.slot), route.approval.as_deref()) {
                let describe = &|with: &Discretion| describe(&self.request, with);
                let action = Action { targets: vec![touch.target.clone()], describe };
                gate::pass_action(call, route.approval.as_deref(), action).await?;
            }
        }
        Ok(())
    }

    fn advice_on_rejection(&self, call: &Call, was_repeatable: bool) -> Option<String> {
        let (origin, credentials) = (&self.binding.origin, &self.binding.credentials);
        let command = call.registry.home.command(&format!("login {} {}", call.plugin.name(), self.slot));
        let ask = format!("ask the user to run `{command}` in their own terminal");
        match &credentials.login {
            Some(_) if was_repeatable => Some(format!("{origin} refuses the login; {ask}")),
            Some(_) => Some(format!("{origin} refused the login's token. Repeat the call once; if that fails, {ask}")),
            None => credentials.is_empty().then(|| format!("{origin} wants a login; {ask}")),
        }
    }

    /// On the same endpoint if the redirect stays there, and otherwise on the one other that it fits.
    fn next(&self, call: &Call, bound: impl Iterator<Item = (&'a String, &'a Binding)>, reply: &Reply) -> Option<Self> {
        let wanted = reply.location(&self.request.url).filter(|_| !self.binding.declared.keep_redirects)?;
        let stays = self.request.redirected(self.binding, reply.status(), &wanted);
        stays.and_then(|request| Self::new(call, self.slot, self.binding, request).ok()).or_else(|| {
            let mut others = bound.filter(|(slot, _)| *slot != self.slot).filter_map(|(slot, binding)| {
                Self::new(call, slot, binding, self.request.handed_over(binding, reply.status(), &wanted)?).ok()
            });
            others.next().filter(|_| others.next().is_none())
        })
    }
}

/// The routes that let this call make the request.
pub fn allowed_routes<'a>(
    call: &Call,
    slot: &str,
    binding: &'a Binding,
    request: &Checked,
) -> Result<Vec<(&'a String, &'a Route)>, Error> {
    let (plugin, tool) = (call.granted()?, call.tool().map(|tool| &tool.name));
    let is_for_tool = |route: &Route| route.tools.is_empty() || tool.is_some_and(|tool| route.tools.contains(tool));
    let check = |name: &str| Ok(plugin.check_route(slot, name)?);
    let matching = request.routes(&binding.declared)?;
    let mut routes = open_routes(matching.clone(), check)?;
    routes.retain(|(_, route)| is_for_tool(route));
    if routes.is_empty() {
        matching.iter().filter(|(_, route)| is_for_tool(route)).try_for_each(|(name, _)| check(name))?;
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
    lines.extend(request.body.iter().flat_map(|body| &body.0).map(|piece| match piece {
        Piece::Bytes(bytes) => discretion.payload("a body", bytes),
        Piece::File(file) => {
            let contents = piece.sha256().map_or_else(|error| error.to_string(), |hash| format!("SHA-256 {hash}"));
            format!("(the file {}, of {} bytes, {contents})", file.path.display(), piece.length())
        }
    }));
    lines.join("\n")
}
