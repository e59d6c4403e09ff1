//! Which key opens what.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::{Query, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use bulkhead_policy::text::capitalised;
use bulkhead_sys::terminal::harmless;
use futures_util::{StreamExt, stream};
use maud::Markup;
use serde::de::DeserializeOwned;

use super::site::{Access, Site};
use super::{activity, deed, frame, guard, plugins, undo, waiting};
use crate::connections::Peer;

const MAX_BODY_BYTES: usize = 64 << 10;
const BODY_PATIENCE: Duration = Duration::from_secs(30);
const NOTHING_HERE: &str = "There is nothing at this address. A link lasts only while the Bulkhead that gave it runs: \
    ask for the call again, or run `bulkhead ui`.";

pub async fn answer(site: Arc<Site>, request: Request, peer: Peer) -> Response {
    let mut response = admit(site, request, peer).await.into_response();
    guard::protect(response.headers_mut());
    response
}

async fn admit(site: Arc<Site>, request: Request, peer: Peer) -> Result<Response, (StatusCode, &'static str)> {
    let (head, body) = request.into_parts();
    guard::check(&site, &head.method, &head.headers, peer).map_err(|fault| (StatusCode::FORBIDDEN, fault))?;
    let mut segments = head.uri.path().splitn(3, '/').skip(1);
    let access = segments.next().and_then(|key| site.opened_by(key)).ok_or((StatusCode::NOT_FOUND, NOTHING_HERE))?;
    // Some chats leave a link's last slash out.
    let Some(view) = segments.next().map(String::from) else {
        return Ok(Redirect::to(&site.url(&access)).into_response());
    };
    let body = tokio::time::timeout(BODY_PATIENCE, axum::body::to_bytes(body, MAX_BODY_BYTES)).await;
    let body = body
        .ok()
        .and_then(Result::ok)
        .ok_or((StatusCode::PAYLOAD_TOO_LARGE, "The request is too large or too slow."))?;
    let work = tokio::task::spawn_blocking(move || {
        route(&site, &access, &view, &head, &body).unwrap_or_else(|fault| {
            let sentence = capitalised(&harmless(&format!("{fault:#}")));
            match head.method.as_str() {
                "GET" => (StatusCode::BAD_REQUEST, html(frame::fault(&access, &sentence))).into_response(),
                _ => (StatusCode::BAD_REQUEST, sentence).into_response(),
            }
        })
    });
    work.await.map_err(|_| (StatusCode::INTERNAL_SERVER_ERROR, "Bulkhead itself failed; its stderr says where."))
}

fn route(site: &Site, access: &Access, view: &str, head: &Parts, body: &Bytes) -> Result<Response> {
    let asset = |kind, text: &'static str| ([(header::CONTENT_TYPE, kind)], text).into_response();
    let home = &site.home;
    Ok(match (head.method.as_str(), view, access, &site.enrolment) {
        ("GET", "page.css", ..) => asset("text/css; charset=utf-8", include_str!("assets/page.css")),
        ("GET", "page.js", ..) => asset("text/javascript; charset=utf-8", include_str!("assets/page.js")),
        ("GET", "icon.svg", ..) => asset("image/svg+xml", include_str!("assets/icon.svg")),

        ("GET", "", Access::Review(reference), _) => html(waiting::one(home, reference)?),
        ("GET", "", Access::Owner, _) => html(waiting::all(home, query(head)?)?),
        ("GET", "news", Access::Owner, _) => waiting::news(home).into_response(),
        ("GET", "activity", Access::Owner, _) => html(activity::view(home, &query(head)?)?),
        ("GET", "undo", Access::Owner, _) => html(undo::view(home, &query(head)?)?),
        ("GET", "plugins", Access::Owner, _) => with_later_part(plugins::view(home)?, plugins::findings(home.clone())),
        ("POST", "draft", Access::Owner | Access::Review(_), _) => {
            Json(deed::draft(site, access, json(body)?)?).into_response()
        }
        ("POST", "sign", Access::Owner | Access::Review(_), _) => {
            deed::carry_out(site, access, json(body)?)?.into_response()
        }

        ("GET", "", Access::Enrolment, Some(enrolment)) => html(enrolment.view(home)?),
        ("POST", "enrol", Access::Enrolment, Some(enrolment)) => {
            enrolment.receive(json(body)?, &site.origin)?.into_response()
        }
        _ => (StatusCode::NOT_FOUND, NOTHING_HERE).into_response(),
    })
}

fn html(page: Markup) -> Response {
    Html(page.into_string()).into_response()
}

/// Sends the page at once, and what takes longer in the place of [`frame::LATER`].
fn with_later_part(page: Markup, later: impl Future<Output = Markup> + Send + 'static) -> Response {
    let page = page.into_string();
    let (start, end) =
        page.split_once(frame::LATER.0).map(|(start, end)| (start.to_owned(), end.to_owned())).unwrap_or_default();
    let parts = stream::iter([start]).chain(stream::once(async move { later.await.into_string() + &end }));
    Html(Body::from_stream(parts.map(Ok::<_, Infallible>))).into_response()
}

fn query<T: DeserializeOwned>(head: &Parts) -> Result<T> {
    Ok(Query::try_from_uri(&head.uri).context("this address is damaged; go back, and choose again")?.0)
}

fn json<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_slice(body).context("the request is damaged")
}
