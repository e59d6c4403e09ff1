//! A server on loopback for each endpoint, which gives a test's canned replies and keeps the requests.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::DefaultBodyLimit;
use axum::http::request::Parts;
use axum::http::{Response, StatusCode};
use axum::response::IntoResponse;
use base64::prelude::{BASE64_STANDARD, Engine};
use bulkhead_manifest::Manifest;
use bulkhead_policy::text::unknown;
use tokio::net::TcpListener;

use super::protocol::{Canned, Sent};

pub struct Backend {
    pub origins: BTreeMap<String, String>,
    script: Arc<Mutex<Script>>,
}

#[derive(Default)]
struct Script {
    replies: Vec<Reply>,
    requests: Vec<Sent>,
}

struct Reply {
    canned: Canned,
    response: Response<Bytes>,
    was_given: bool,
}

impl Backend {
    pub async fn start(manifest: &Manifest) -> Result<Self> {
        let (mut origins, script) = (BTreeMap::new(), Arc::<Mutex<Script>>::default());
        for slot in manifest.endpoints.keys().cloned() {
            let (listener, script) = (TcpListener::bind("127.0.0.1:0").await?, script.clone());
            origins.insert(slot.clone(), format!("http://{}", listener.local_addr()?));
            let answer = async move |head: Parts, body: Bytes| script.lock().unwrap().answer(slot, &head, &body);
            let router = Router::new().fallback(answer).layer(DefaultBodyLimit::disable());
            tokio::spawn(axum::serve(listener, router).into_future());
        }
        Ok(Self { origins, script })
    }

    pub fn add(&self, canned: Canned) -> Result<()> {
        if let Some(slot) = &canned.slot {
            ensure!(self.origins.contains_key(slot), unknown("endpoint", slot, self.origins.keys()));
        }
        ensure!(canned.target.starts_with('/'), "a canned reply is for a path, which starts with /");
        let head = Response::builder().status(canned.status);
        let head = canned.headers.iter().fold(head, |head, (name, value)| head.header(name, value));
        let response = head.body(BASE64_STANDARD.decode(&canned.body)?.into())?;
        self.script.lock().unwrap().replies.push(Reply { canned, response, was_given: false });
        Ok(())
    }

    pub fn take_requests(&self) -> Vec<Sent> {
        std::mem::take(&mut self.script.lock().unwrap().requests)
    }
}

impl Script {
    /// The replies for one request are given in their order, and the last one again and again.
    fn answer(&mut self, slot: String, head: &Parts, body: &[u8]) -> Response<Body> {
        let (method, target) = (head.method.to_string(), head.uri.to_string());
        let fits = |Reply { canned, .. }: &&mut Reply| {
            canned.slot.as_ref().is_none_or(|own| *own == slot)
                && canned.method.eq_ignore_ascii_case(&method)
                && [&target, head.uri.path()].contains(&&*canned.target)
        };
        let reply = self.replies.iter_mut().filter(fits).reduce(|one, next| if one.was_given { next } else { one });
        let response = match reply {
            Some(reply) => {
                reply.was_given = true;
                reply.response.clone().map(Body::from)
            }
            None => {
                (StatusCode::NOT_IMPLEMENTED, format!("the test has no reply for {method} {target}")).into_response()
            }
        };
        let headers = head.headers.iter();
        let headers = headers.map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()));
        self.requests.push(Sent {
            slot,
            method,
            target,
            headers: headers.collect(),
            body: BASE64_STANDARD.encode(body),
        });
        response
    }
}
