//! Keeps other users and other web pages out, and tells the browser to run nothing but the page's own script.

use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, header};

use super::site::Site;
use crate::connections::Peer;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

pub fn check(site: &Site, method: &Method, headers: &HeaderMap, peer: Peer) -> Result<(), &'static str> {
    let is = |name: &str, wanted: &str| headers.get_all(name).iter().eq([wanted]);
    let is_from_elsewhere = headers.get("sec-fetch-site").is_some_and(|site| site != "same-origin" && site != "none");
    let needs_origin = *method != Method::GET || headers.contains_key(header::ORIGIN);
    if peer == Peer::OtherUser {
        Err("This page is another user's.")
    } else if !is("host", &site.host) {
        Err("This page answers only at the address that Bulkhead gave, which starts with http://localhost.")
    } else if needs_origin && !is("origin", &site.origin) {
        Err("This page answers no other web page.")
    } else if is_from_elsewhere && !is("sec-fetch-dest", "document") {
        // A link in a chat may lead here, and nothing else.
        Err("This page cannot be used from within another.")
    } else {
        Ok(())
    }
}

pub fn protect(headers: &mut HeaderMap) {
    headers.extend(HEADERS.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value))));
}
