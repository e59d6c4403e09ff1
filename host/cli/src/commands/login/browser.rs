//! Sends the user's browser to the provider, and waits on loopback for it to come back.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use axum::Router;
use axum::extract::Query;
use axum::http::{StatusCode, header};
use axum::routing::get;
use bulkhead_engine::login::oauth::{Authorization, Client};
use bulkhead_policy::text::shortened;
use serde::Deserialize;
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use url::Url;

use crate::commands::output;

const PATIENCE: Duration = Duration::from_secs(600);

pub struct Callback {
    pub url: Url,
    listener: TcpListener,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    state: String,
    code: Option<String>,
    iss: Option<String>,
    error: String,
    error_description: String,
}

impl Callback {
    pub async fn listen(port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let listener = listener.with_context(|| format!("cannot listen on port {port}; try another --port"))?;
        Ok(Self { url: format!("http://{}/", listener.local_addr()?).parse()?, listener })
    }

    pub async fn code(self, client: &Client, authorization: &Authorization, opens_browser: bool) -> Result<String> {
        let ((sender, mut answers), state) = (mpsc::channel(1), authorization.state.clone());
        // Any program or web page can come here, and only the provider knows the state.
        let receive = async move |Query(answer): Query<Answer>| {
            let (status, words) = match bool::from(answer.state.as_bytes().ct_eq(state.as_bytes())) {
                true => (
                    StatusCode::OK,
                    "Bulkhead has the provider's answer. Close this page, and go back to the terminal.",
                ),
                false => (StatusCode::BAD_REQUEST, "This is not the login that Bulkhead is waiting for."),
            };
            if status == StatusCode::OK {
                _ = sender.try_send(answer);
            }
            (status, [(header::CACHE_CONTROL, "no-store")], words)
        };
        tokio::spawn(axum::serve(self.listener, Router::new().route("/", get(receive))).into_future());

        output::line(format!("Log in on this page: {}", authorization.url))?;
        if opens_browser && open::that_detached(authorization.url.as_str()).is_err() {
            output::line("No browser could be opened. Open the page yourself on this machine, or use --device.")?;
        }
        let answer = tokio::time::timeout(PATIENCE, answers.recv()).await.ok().flatten();
        let Answer { code, iss, error, error_description, .. } =
            answer.context("the browser did not come back in ten minutes")?;
        ensure!(
            !client.names_itself || iss.as_ref() == Some(&client.issuer),
            "the answer does not come from {}",
            client.issuer
        );
        match code {
            Some(code) => Ok(code),
            None => bail!("the provider said {}", shortened(format!("{error} {error_description}").trim(), 300)),
        }
    }
}
