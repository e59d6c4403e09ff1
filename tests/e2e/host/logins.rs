//! `bulkhead login` with typed secrets, and with a stand-in for a provider that misbehaves on demand.

#[cfg(target_os = "linux")]
mod keychain;
#[cfg(target_os = "linux")]
mod oidc;

use std::fs;
use std::sync::{Arc, Mutex};

use bulkhead_signing::SecretKey;
use bulkhead_tests::browser::Browser;
use bulkhead_tests::web::{Request, Response, Server};
use bulkhead_tests::{Run, Sandbox, TestPlugin};
use serde_json::json;

use super::{TOKEN, agreeable_server, assert_says, reference_of, send};

fn probe_at(origin: &str) -> Sandbox {
    TestPlugin::probe().sandbox(&format!("endpoints.api = \"{origin}\""))
}

/// No test may touch the keychain of whoever runs it.
fn login(sandbox: &Sandbox, flags: &str) -> std::process::Command {
    sandbox.command(["login", "probe", "--no-keychain", "--no-browser"].into_iter().chain(flags.split_whitespace()))
}

fn parameter(url: &str, name: &str) -> String {
    url::Url::parse(url).unwrap().query_pairs().find(|(own, _)| own == name).unwrap().1.into()
}

fn type_token(sandbox: &Sandbox, token: &str) -> String {
    sandbox.write("typed", token);
    Run::of(&mut login(sandbox, "--token --secret-file typed")).ok()
}

/// Numbers its tokens, and its API takes only the latest.
struct StandIn {
    server: Server,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    issued: usize,
    is_revoked: bool,
    refuses_all: bool,
    fault: Option<Response>,
}

impl StandIn {
    fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        Self { server: Server::start(move |request| shared.lock().unwrap().answer(request)), state }
    }

    fn logged_in(&self) -> Sandbox {
        let sandbox = probe_at(&self.server.origin());
        sandbox.write("secret", TOKEN);
        let flags = format!(
            "--client-credentials --client-id robot --secret-file secret --yes --token-url {}/token",
            self.server.origin()
        );
        Run::of(&mut login(&sandbox, &flags)).ok();
        sandbox
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        change(&mut self.state.lock().unwrap())
    }
}

impl State {
    fn answer(&mut self, request: &Request) -> Response {
        if request.path() == "/token" {
            return self.fault.take().unwrap_or_else(|| {
                (self.issued, self.is_revoked) = (self.issued + 1, false);
                Response::new(200).json(json!({"access_token": format!("access-token-{}", self.issued), "token_type": "Bearer", "expires_in": 3600}))
            });
        }
        let is_latest = request.header("authorization") == Some(&format!("Bearer access-token-{}", self.issued));
        Response::new(if is_latest && !self.is_revoked && !self.refuses_all { 200 } else { 401 })
    }
}

#[test]
fn a_typed_token_is_sent_and_is_seen_nowhere() {
    let server = Server::start(|request| Response::new(200).body(format!("{:?}", request.headers)));
    let sandbox = probe_at(&server.origin());
    let client = sandbox.serve(&[]);
    let shown = Run::on_terminal(login(&sandbox, "--token"), &[("Token for", "typed-token-1")]).ok();
    assert_says(&shown, "It is in the private file");
    assert_says(send(&client, "GET", "/open/x").ok()["body"].as_str().unwrap(), "Bearer [REDACTED]");
    assert_eq!(server.take_requests()[0].header("authorization"), Some("Bearer typed-token-1"));
    let holders: Vec<_> = sandbox
        .files_in(".bulkhead")
        .into_iter()
        .filter(|file| String::from_utf8_lossy(&fs::read(file).unwrap()).contains("typed-token-1"))
        .collect();
    assert!(matches!(&holders[..], [file] if file.ends_with("login.json")), "{holders:?}");
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&holders[0].metadata().unwrap()) & 0o077, 0);
    assert_says(&sandbox.records(&["--event", "login"])[0].to_string(), "kept in the file");

    Run::on_terminal(login(&sandbox, "--basic ann"), &[("Password of ann", "open sesame")]).ok();
    send(&client, "GET", "/open/x").ok();
    assert_eq!(server.take_requests()[0].header("authorization"), Some("Basic YW5uOm9wZW4gc2VzYW1l"));
    assert_says(&sandbox.run(["logout", "probe"]).ok(), "stays valid");
    send(&client, "GET", "/open/x").ok();
    assert_eq!(server.take_requests()[0].header("authorization"), None);
    assert!(sandbox.files_in(".bulkhead/logins").is_empty());
    sandbox.run(["logout", "probe"]).fails_with("no such login");
}

#[test]
fn a_token_belongs_to_one_origin_and_one_publisher() {
    let (server, other) = (agreeable_server(), agreeable_server());
    let sandbox = probe_at(&server.origin());
    type_token(&sandbox, TOKEN);
    let client = sandbox.serve(&[]);
    sandbox.run(["grant", "probe", &format!("endpoints.api={}", other.origin())]).ok();
    assert_says(&send(&client, "GET", "/open/x").refused("not_granted"), "bulkhead login probe api");

    let stranger = SecretKey::generate();
    sandbox.run(["trust", "add", "stranger", &stranger.public().to_string()]).ok();
    sandbox.write("theirs.wasm", TestPlugin::probe().signed_by(&stranger));
    sandbox.run(["plugin", "install", "theirs.wasm", "--allow-new-publisher"]).ok();
    sandbox.run(["grant", "probe", &format!("endpoints.api={}", server.origin()), "endpoints.api.login=true"]).ok();
    assert_says(&send(&client, "GET", "/open/x").refused("not_granted"), "nobody has logged in");
    assert_eq!((server.connections(), other.connections()), (0, 0));
    sandbox.run(["plugin", "remove", "probe"]).ok();
    assert!(sandbox.files_in(".bulkhead/logins").is_empty());
}

#[test]
fn a_login_needs_an_origin_and_a_safe_provider_that_someone_has_seen() {
    let sandbox = TestPlugin::probe().sandbox("");
    Run::of(&mut login(&sandbox, "--token")).fails_with("endpoints.api.origin=");
    Run::of(&mut login(&sandbox, "apy")).fails_with("the nearest valid one is `api`");
    let server = Server::start(|request| match request.path() {
        "/other/.well-known/openid-configuration" => Response::new(200)
            .json(json!({"issuer": "https://id.example", "token_endpoint": "https://id.example/token"})),
        _ => Response::new(200).body("<html>"),
    });
    sandbox.run(["grant", "probe", &format!("endpoints.api={}", server.origin())]).ok();
    for (flags, words) in [
        (String::new(), "names no OAuth provider"),
        ("--yes".into(), "--yes needs --issuer"),
        ("--yes --token-url http://id.example/token".into(), "must be an HTTPS URL"),
        (format!("--yes --issuer {}/other", server.origin()), "speaks for another issuer"),
        (format!("--yes --device --token-url {}/token", server.origin()), "no login by device code"),
    ] {
        Run::of(&mut login(&sandbox, &flags)).fails_with(words);
    }
    let flags = format!("--client-credentials --scope read --token-url {}/token", server.origin());
    let shown = Run::on_terminal(login(&sandbox, &flags), &[("Log in?", "n")]).fails_with("you said no");
    assert_says(&shown, &format!("Tokens go to:  {}", server.origin()));
    assert_says(&shown, "Scopes:        read");
    assert!(server.requests().iter().all(|request| request.method == "GET") && !sandbox.config().contains("login"));
}

#[test]
fn after_a_401_it_renews_once_and_repeats_only_what_is_safe() {
    let provider = StandIn::start();
    let sandbox = provider.logged_in();
    let clients = [(); 2].map(|()| sandbox.serve(&[]));
    assert_eq!(clients.each_ref().map(|client| send(client, "GET", "/open/x").ok()["status"].clone()), [200; 2]);
    provider.change(|state| state.is_revoked = true);
    let calls = [0, 1, 0, 1, 0, 1, 0, 1].map(|which| clients[which].begin("request", json!({"target": "/open/x"})));
    assert_eq!(calls.map(|call| call.wait().ok()["status"].clone()), [200; 8]);
    assert_eq!(provider.change(|state| state.issued), 2);

    provider.change(|state| state.is_revoked = true);
    assert_eq!([(); 2].map(|()| send(&clients[0], "POST", "/items/1").ok()["status"].clone()), [401, 200]);
    provider.change(|state| state.refuses_all = true);
    assert_eq!([(); 5].map(|()| send(&clients[0], "GET", "/open/x").ok()["status"].clone()), [401; 5]);
    assert_eq!(provider.change(|state| state.issued), 4);
}

#[test]
fn a_failed_renewal_says_what_to_do_and_quotes_no_secret() {
    let provider = StandIn::start();
    let sandbox = provider.logged_in();
    let client = sandbox.serve(&[]);
    let refusal = |status| Response::new(status).json(json!({"error": "invalid_client", "error_description": TOKEN}));
    let fails = |fault: Response| {
        assert_eq!(send(&client, "GET", "/open/x").ok()["status"], 200);
        provider.change(|state| (state.is_revoked, state.fault) = (true, Some(fault)));
        send(&client, "GET", "/open/x").refused("not_granted")
    };
    assert_says(&fails(Response::new(503)), "try again");
    assert_says(&fails(Response::hang_up()), "was lost");
    let message = fails(refusal(200));
    assert_says(&message, "[REDACTED]. To log in, ask the user to run `bulkhead login probe api`");
    provider.server.take_requests();
    assert_says(&send(&client, "GET", "/open/x").refused("not_granted"), "has ended");
    assert!(provider.server.requests().is_empty());

    Run::on_terminal(login(&sandbox, ""), &[("Log in?", "y")]).ok();
    assert_eq!(send(&client, "GET", "/open/x").ok()["status"], 200);
}

#[test]
fn a_401_does_not_end_a_login_that_cannot_be_renewed() {
    let provider = StandIn::start();
    let (origin, sandbox) = (provider.server.origin(), probe_at(&provider.server.origin()));
    let flags = format!("--client-id app --yes --token-url {origin}/token --authorization-url {origin}/authorize");
    let run = Run::visiting(login(&sandbox, &flags), &[], "Log in on this page:", |page| {
        Browser::default().open(&format!(
            "{}?code=x&state={}",
            parameter(page, "redirect_uri"),
            parameter(page, "state")
        ));
    });
    assert_says(&run.ok(), "gave no refresh token");
    let client = sandbox.serve(&[]);
    for (is_refused, status) in [(true, 401), (false, 200)] {
        provider.change(|state| state.refuses_all = is_refused);
        assert_eq!(send(&client, "GET", "/open/x").ok()["status"], status);
    }
}

#[test]
fn an_approval_outlasts_a_renewal_and_not_a_new_login() {
    let provider = StandIn::start();
    let sandbox = provider.logged_in();
    sandbox.init_approver();
    let client = sandbox.serve(&[]);
    let launch = || send(&client, "POST", "/items/launch");
    assert_says(&sandbox.approve(&reference_of(launch())), "with credentials from a login");
    provider.change(|state| state.is_revoked = true);
    send(&client, "GET", "/open/x").ok();
    assert_eq!(launch().ok()["status"], 200);

    sandbox.approve(&reference_of(launch()));
    Run::on_terminal(login(&sandbox, ""), &[("Log in?", "y")]).ok();
    launch().refused("policy_denied");
}
