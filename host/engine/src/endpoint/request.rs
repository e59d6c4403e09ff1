//! A request that means the same to the backend as it does to the route check.

use std::fmt;

use bulkhead_manifest::{EndpointSlot, Route};
use bulkhead_policy::kinds::endpoints::Binding;
use bulkhead_policy::text::shortened;
use percent_encoding::percent_decode_str;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Url};
use tokio_util::bytes::Bytes;

use crate::audit::{Target, Touch};
use crate::wit::http::{Request, Response};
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
    pub body: Option<Bytes>,
    /// Decoded, as the backend will route it.
    path: String,
}

impl Checked {
    pub fn new(binding: &Binding, request: Request) -> Result<Self, Error> {
        let (url, path) = locate(binding, &request.target)?;
        Ok(Self {
            method: request.method.parse().map_err(|_| invalid("the method is not valid"))?,
            headers: headers(binding, &request.headers)?,
            body: request.body.map(Bytes::from),
            url,
            path,
        })
    }

    /// The declared routes that it matches, of which there is at least one.
    pub fn routes<'a>(&self, declared: &'a EndpointSlot) -> Result<Vec<(&'a String, &'a Route)>, Error> {
        let matching = declared.routes.iter().filter(|(_, route)| route.matches(self.method.as_str(), &self.path));
        match matching.collect::<Vec<_>>() {
            none if none.is_empty() => {
                Err(Error::forbidden(format!("the plugin's manifest declares no route for {self}")))
            }
            routes => Ok(routes),
        }
    }

    /// What the audit log says of it. `routes` are those under which it is made.
    pub fn touch(&self, slot: &str, routes: &[(&String, &Route)]) -> Touch {
        let is_change = !routes.iter().any(|(_, route)| route.changes_nothing());
        Touch::new(logged(slot, self.method.as_str(), &self.path, routes), is_change)
    }

    /// The request that `response` asks for instead, if it stays on the origin.
    pub fn redirected(&self, binding: &Binding, response: &Response) -> Option<Self> {
        let (_, location) = response.headers.iter().find(|(name, _)| name == "location")?;
        let mut wanted = self.url.join(location).ok()?;
        wanted.set_fragment(None);
        let (url, path) = locate(binding, wanted.as_str().strip_prefix(&binding.origin)?).ok()?;
        let mut next = Self { url, path, ..self.clone() };
        match (response.status, &self.method) {
            (301 | 302, &Method::POST) | (303, &Method::POST | &Method::PUT | &Method::PATCH | &Method::DELETE) => {
                (next.method, next.body) = (Method::GET, None);
                next.headers.remove(CONTENT_TYPE);
            }
            (301..=303 | 307 | 308, _) => {}
            _ => return None,
        }
        Some(next)
    }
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
        Error::forbidden(
            "a request's path may hold no dot segment, empty segment, semicolon, backslash or encoded slash",
        )
    })?;
    let url = Url::parse(&format!("{}{target}", binding.origin)).map_err(|error| invalid(error.to_string()))?;
    Ok((url, segments.join("/")))
}

/// Servers differ on whether they resolve dots, drop `;parameters` or decode twice, so none may be there.
fn plain_segment(segment: &str) -> Option<String> {
    let decoded = percent_decode_str(segment).decode_utf8().ok()?;
    let is_encoded_twice = percent_decode_str(&decoded).count() != decoded.len();
    let is_plain = !matches!(&*decoded, "." | "..")
        && !segment.contains(';')
        && !decoded.starts_with("..;")
        && !decoded.contains(|one: char| matches!(one, '/' | '\\') || one.is_control());
    (is_plain && !is_encoded_twice).then(|| decoded.into())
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
    // CGI and WSGI servers do not tell `_` from `-`.
    let spelled = name.as_str().replace('_', "-");
    let is_reserved = |own: &&str| spelled == *own || (own.ends_with('-') && spelled.starts_with(own));
    let is_credential = |own: &String| own.replace('_', "-").eq_ignore_ascii_case(&spelled);
    HOST_HEADERS.iter().any(is_reserved) || binding.credentials.headers.keys().any(is_credential)
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}
