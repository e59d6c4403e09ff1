//! The three OAuth flows against the real `oidc-provider`, whose tokens last two seconds and whose refresh tokens work once.

use std::thread;
use std::time::Duration;

use bulkhead_tests::browser::Browser;
use bulkhead_tests::identity::{Provider, ROBOT_SECRET};
use bulkhead_tests::{Client, Run, Sandbox};
use serde_json::json;

use super::{assert_says, login, parameter, probe_at, send};

const CUE: &str = "Log in on this page:";
const SCOPES: &str = "--scope openid --scope offline_access";
const LIFETIME: Duration = Duration::from_secs(2);

fn logged_in(provider: &Provider, flags: &str) -> Sandbox {
    let sandbox = probe_at(provider.issuer());
    let shown = Run::visiting(login(&sandbox, &format!("{SCOPES} {flags}")), &[("Log in?", "y")], CUE, |url| {
        assert_says(url, "code_challenge_method=S256");
        assert_says(&provider.consent("ann", url).text, "go back to the terminal");
    });
    assert_says(&shown.ok(), &format!("Issuer:        {}", provider.issuer()));
    sandbox
}

#[track_caller]
fn assert_is(client: &Client, who: &str) {
    assert_eq!(send(client, "GET", "/open/me").ok()["body"], format!("{who} [REDACTED]"));
}

#[test]
#[ignore = "slow group logins: needs oidc-provider"]
fn eight_servers_on_one_home_share_each_renewal() {
    let provider = Provider::start();
    let sandbox = logged_in(&provider, "--client-id native");
    let clients = [(); 8].map(|()| sandbox.serve(&[]));
    clients.iter().for_each(|client| assert_is(client, "ann"));
    let (before, start) = (provider.counts(), std::time::Instant::now());
    for _ in 0..6 {
        thread::sleep(LIFETIME);
        let calls =
            clients.iter().flat_map(|client| [(); 4].map(|()| client.begin("request", json!({"target": "/open/me"}))));
        for call in calls.collect::<Vec<_>>() {
            assert_eq!(call.wait().ok()["body"], "ann [REDACTED]");
        }
    }
    let (after, seconds) = (provider.counts(), start.elapsed().as_secs());
    let renewals = after["refreshed"].as_u64().unwrap() - before["refreshed"].as_u64().unwrap();
    // A token is due after one second, however many want it.
    assert!((6..=seconds).contains(&renewals) && after["refused"] == 0, "{after}");
    println!("{renewals} renewals for 192 calls: {after}");

    assert_says(&sandbox.run(["logout", "probe"]).ok(), "has revoked the tokens");
    assert_eq!(send(&clients[0], "GET", "/open/me").ok()["status"], 401);
}

#[test]
#[ignore = "slow group logins: needs oidc-provider"]
fn a_lost_reply_asks_for_a_login_which_needs_no_flags() {
    let provider = Provider::start();
    // Without a client id, Bulkhead registers itself.
    let sandbox = logged_in(&provider, "");
    let client = sandbox.serve(&[]);
    assert_is(&client, "ann");
    provider.lose_next_reply();
    thread::sleep(LIFETIME);
    for words in ["was lost", "has ended", "has ended"] {
        let message = send(&client, "GET", "/open/me").refused("not_granted");
        assert_says(&message, words);
        assert_says(&message, "bulkhead login probe api");
    }
    assert_eq!(provider.counts()["refused"], 1);
    Run::visiting(login(&sandbox, ""), &[("Log in?", "y")], CUE, |url| _ = provider.consent("bob", url)).ok();
    assert_is(&client, "bob");
}

#[test]
#[ignore = "slow group logins: needs oidc-provider"]
fn a_rotated_token_survives_a_cancelled_call_and_a_servers_end() {
    let provider = Provider::start();
    let sandbox = logged_in(&provider, "--client-id native");
    for pause in [0, 5, 20, 60] {
        let mut client = sandbox.serve(&[]);
        client.call("echo", json!({"text": "warm"})).ok();
        thread::sleep(LIFETIME / 2);
        let call = client.begin("request", json!({"target": "/open/me"}));
        thread::sleep(Duration::from_millis(pause));
        call.cancel();
        client.close();
    }
    assert_is(&sandbox.serve(&[]), "ann");
    assert_eq!(provider.counts()["refused"], 0);
}

#[test]
#[ignore = "slow group logins: needs oidc-provider"]
fn only_the_providers_own_answer_ends_the_wait() {
    let provider = Provider::start();
    let sandbox = probe_at(provider.issuer());
    let flags = format!("{SCOPES} --client-id native --yes --issuer {}", provider.issuer());
    let run = Run::visiting(login(&sandbox, &flags), &[], CUE, |url| {
        let sent = |name| parameter(url, name);
        let answer = |rest: &str| Browser::default().open(&format!("{}?code=x&{rest}", sent("redirect_uri"))).status;
        assert_eq!((answer("state=guessed"), answer("")), (400, 400));
        answer(&format!("state={}&iss=https://id.example", sent("state")));
    });
    run.fails_with("does not come from");
    assert!(!sandbox.config().contains("login"));
}

#[test]
#[ignore = "slow group logins: needs oidc-provider"]
fn a_device_code_logs_in_and_is_renewed() {
    let provider = Provider::start();
    let sandbox = probe_at(provider.issuer());
    let run = Run::visiting(login(&sandbox, &format!("{SCOPES} --device")), &[("Log in?", "y")], "Open ", |line| {
        let (url, code) = line.split_once(" and type this code: ").unwrap();
        provider.consent_by_code("ann", url, code);
    });
    run.ok();
    thread::sleep(LIFETIME);
    assert_is(&sandbox.serve(&[]), "ann");
}

#[test]
#[ignore = "slow group logins: needs oidc-provider"]
fn client_credentials_log_in_and_are_renewed() {
    let provider = Provider::start();
    let sandbox = probe_at(provider.issuer());
    let attempt = |secret| {
        let dialogue = [("Log in?", "y"), ("Its client id:", "robot"), ("Secret of the client robot", secret)];
        Run::on_terminal(login(&sandbox, "--client-credentials"), &dialogue)
    };
    attempt("wrong").fails_with("invalid_client");
    attempt(ROBOT_SECRET).ok();
    let client = sandbox.serve(&[]);
    for _ in 0..2 {
        assert_is(&client, "robot");
        thread::sleep(LIFETIME);
    }
}
