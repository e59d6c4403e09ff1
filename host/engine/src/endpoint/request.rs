//! A request that means the same to the backend as it does to the route check.

use std::fmt;

use bulkhead_manifest::{ENCODED_SLASH, EndpointSlot, Route};
use bulkhead_policy::kinds::endpoints::Binding;
use bulkhead_policy::text::shortened;
use percent_encoding::percent_decode_str;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Url};

use super::body::{Body, Piece};
use crate::audit::{Target, Touch};
use crate::wit::http::Request;
use crate::wit::{Error, ErrorKind};

const MAX_TARGET_BYTES: usize = 32 << 10;
const MAX_HEADERS: usize = 100;
const MAX_HEADER_BYTES: usize = 16 << 10;

/// Each would steer a request past its route, carry a credential, or have the reply cut up or
/// compressed so that an echoed secret is not found. A final `-` stands for any ending.
const HOST_HEADERS: [&str; 22] = [
    "accept-encoding",
    "authorization",
    "connection",
    "content-length",
    "cookie",
    "expect",
    "forwarded",
    "host",
    "if-range",
    "keep-alive",
    "proxy-",
    "range",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "x-forwarded-",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
    "x-original-",
    "x-rewrite-url",
];

#[derive(Clone)]
pub struct Checked {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<Body>,
    /// Not for a stream, which would be held up, nor for a file, which some servers then mislabel.
    pub asks_for_compression: bool,
    /// Decoded, as the backend will route it, but for the slashes inside a segment.
    path: String,
}

impl Checked {
    pub fn new(binding: &Binding, request: Request) -> Result<Self, Error> {
        let (url, path) = locate(binding, &request.target)?;
        Ok(Self {
            method: request.method.parse().map_err(|_| invalid("the method is not valid"))?,
            headers: headers(binding, &request.headers)?,
            body: request.body.map(|bytes| Body(vec![Piece::Bytes(bytes.into())])),
            asks_for_compression: false,
            url,
            path,
        })
    }

    pub fn carrying(self, upload: Option<Body>, asks_for_compression: bool) -> Self {
        Self { body: upload.or(self.body), asks_for_compression, ..self }
    }

    /// The declared routes that it matches, of which there is at least one.
    pub fn routes<'a>(&self, declared: &'a EndpointSlot) -> Result<Vec<(&'a String, &'a Route)>, Error> {
        let matching = |path: &str| -> Vec<_> {
            declared.routes.iter().filter(|(_, route)| route.matches(self.method.as_str(), path)).collect()
        };
        let routes = matching(&self.path);
        if routes.is_empty() {
            let hint =
                if self.path.contains(ENCODED_SLASH) { "; only a segment {name+} takes an encoded slash" } else { "" };
            return Err(Error::forbidden(format!("the plugin's manifest declares no route for {self}{hint}")));
        }
        // Some servers decode a path before they route it.
        let flattened = self.path.contains(ENCODED_SLASH).then(|| matching(&self.path.replace(ENCODED_SLASH, "/")));
        let closest = routes.iter().map(|(_, route)| route.named_segments()).max();
        match flattened.into_iter().flatten().find(|(_, other)| Some(other.named_segments()) > closest) {
            Some((other, _)) => Err(Error::forbidden(format!("a server could take {self} for the route `{other}`"))),
            None => Ok(routes),
        }
    }

    /// What the audit log says of it. `routes` are those under which it is made.
    pub fn touch(&self, slot: &str, routes: &[(&String, &Route)]) -> Touch {
        let is_change = !routes.iter().any(|(_, route)| route.changes_nothing());
        Touch::new(logged(slot, self.method.as_str(), &self.path, routes), is_change)
    }

    /// The request that a redirect asks for instead, if it stays on the origin.
    pub fn redirected(&self, binding: &Binding, status: u16, wanted: &Url) -> Option<Self> {
        let (url, path) = locate(binding, wanted.as_str().strip_prefix(&binding.origin)?).ok()?;
        let mut next = Self { url, path, ..self.clone() };
        match (status, &self.method) {
            (301 | 302, &Method::POST) | (303, &Method::POST | &Method::PUT | &Method::PATCH | &Method::DELETE) => {
                (next.method, next.body) = (Method::GET, None);
                next.headers.remove(CONTENT_TYPE);
            }
            (301..=303 | 307 | 308, _) => {}
            _ => return None,
        }
        Some(next)
    }

    /// Likewise to another endpoint. One service does not get to change anything at another, or to pass on headers.
    pub fn handed_over(&self, binding: &Binding, status: u16, wanted: &Url) -> Option<Self> {
        let next = self
            .redirected(binding, status, wanted)
            .filter(|next| matches!(next.method, Method::GET | Method::HEAD))?;
        let headers = next.headers.get(ACCEPT).map(|accepted| (ACCEPT, accepted.clone())).into_iter().collect();
        Some(Self { headers, body: None, ..next })
    }
}

/// Of the routes that a request matches, those that are open. `check` fails for one that the admin has closed, and a
/// wider route is no way round that.
pub fn open_routes<'a>(
    routes: Vec<(&'a String, &'a Route)>,
    check: impl Fn(&str) -> Result<(), Error>,
) -> Result<Vec<(&'a String, &'a Route)>, Error> {
    let (open, closed): (Vec<_>, Vec<_>) = routes.into_iter().partition(|(name, _)| check(name).is_ok());
    let closest = open.iter().map(|(_, route)| route.named_segments()).max();
    let closer = closed.iter().find(|(_, route)| Some(route.named_segments()) > closest);
    closer.map_or(Ok(()), |(name, _)| check(name)).map(|()| open)
}

/// What the audit log says of a request that was refused, perhaps before it could be checked.
pub fn refused_target(slot: &str, declared: Option<&EndpointSlot>, method: &str, target: &str) -> Target {
    let path = target.split('?').next().unwrap_or_default();
    let routes: Vec<_> =
        declared.iter().flat_map(|slot| &slot.routes).filter(|(_, route)| route.matches(method, path)).collect();
    logged(slot, method, path, &routes)
}

fn logged(slot: &str, method: &str, path: &str, routes: &[(&String, &Route)]) -> Target {
    let is_logged = !routes.is_empty() && routes.iter().all(|(_, route)| route.log_path);
    Target::request(slot, method, routes.first().map(|(name, _)| name.as_str()), is_logged.then_some(path))
}

impl fmt::Display for Checked {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} {}", shortened(self.method.as_str(), 20), shortened(self.url.path(), 200))
    }
}

fn locate(binding: &Binding, target: &str) -> Result<(Url, String), Error> {
    if target.len() > MAX_TARGET_BYTES {
        let message = format!("a request's path and query have at most {} KiB", MAX_TARGET_BYTES >> 10);
        return Err(Error::new(ErrorKind::LimitExceeded, message));
    }
    if !target.starts_with('/') || !target.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'#') {
        return Err(Error::forbidden("a request's target is a percent-encoded path and query, starting with /"));
    }
    let path = target.split('?').next().unwrap_or_default();
    let segments = path.split('/').map(plain_segment).collect::<Option<Vec<_>>>().filter(|_| !path.contains("//"));
    let segments = segments.ok_or_else(|| {
        Error::forbidden("a request's path may hold no dot segment, empty segment, semicolon or backslash")
    })?;
    let url = Url::parse(&format!("{}{target}", binding.origin)).map_err(|error| invalid(error.to_string()))?;
    let is_credential = |name: &str| {
        let login = binding.declared.key_query.iter().filter(|_| binding.credentials.login.is_some());
        binding.credentials.query.keys().chain(login).any(|own| own.eq_ignore_ascii_case(name))
    };
    match url.query_pairs().find(|(name, _)| is_credential(name)) {
        Some((name, _)) => Err(Error::forbidden(format!("only Bulkhead sets the query parameter `{name}`"))),
        None => Ok((url, segments.join("/"))),
    }
}

/// Servers differ on whether they resolve dots, drop `;parameters` or decode twice, so none may be there.
fn plain_segment(segment: &str) -> Option<String> {
    let decoded = percent_decode_str(segment).decode_utf8().ok()?;
    let is_encoded_twice = percent_decode_str(&decoded).count() != decoded.len();
    let is_plain_piece = |piece: &str| {
        !matches!(piece, "." | "..") && !piece.starts_with("..;") && (!piece.is_empty() || decoded.is_empty())
    };
    let is_plain = decoded.split('/').all(is_plain_piece)
        && !segment.contains(';')
        && !decoded.contains(|one: char| one == '\\' || one.is_control());
    (is_plain && !is_encoded_twice).then(|| decoded.replace('/', ENCODED_SLASH))
}

fn headers(binding: &Binding, given: &[(String, String)]) -> Result<HeaderMap, Error> {
    if given.len() > MAX_HEADERS || given.iter().any(|(name, value)| name.len() + value.len() > MAX_HEADER_BYTES) {
        let message = format!("a request has at most {MAX_HEADERS} headers of {} KiB each", MAX_HEADER_BYTES >> 10);
        return Err(Error::new(ErrorKind::LimitExceeded, message));
    }
    let mut headers = HeaderMap::new();
    for (name, value) in given {
        let name = HeaderName::try_from(name).map_err(|_| invalid("a header's name is not valid"))?;
        if is_reserved_header(binding, &name) {
            return Err(Error::forbidden(format!("only Bulkhead sets the header `{name}`")));
        }
        let value = HeaderValue::try_from(value)
            .map_err(|_| invalid(format!("the header `{name}` holds a line break or another control character")))?;
        headers.append(name, value);
    }
    Ok(headers)
}

/// Whether only the host may set this header.
pub fn is_reserved_header(binding: &Binding, name: &HeaderName) -> bool {
    let spelled = name.as_str().replace('_', "-");
    let login = binding.declared.key_header.iter().filter(|_| binding.credentials.login.is_some());
    let mut granted = binding.credentials.headers.keys().chain(binding.plain_headers.keys()).chain(login);
    is_hosts_header(name.as_str()) || granted.any(|own| own.replace('_', "-").eq_ignore_ascii_case(&spelled))
}

/// `name` is in lower case. CGI and WSGI servers do not tell `_` from `-`.
pub(super) fn is_hosts_header(name: &str) -> bool {
    let spelled = name.replace('_', "-");
    HOST_HEADERS.iter().any(|own| spelled == *own || (own.ends_with('-') && spelled.starts_with(own)))
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}
