use serde_json::json;

use super::{Listening, TOKEN, TRANSPORTS, assert_says, call, ping, probe};

#[test]
fn a_request_needs_the_exact_token() {
    let sandbox = probe();
    for transport in TRANSPORTS {
        let server = Listening::with_token(&sandbox, &[transport]);
        let greeting = server.greeting();
        assert_eq!(greeting.send().header("www-authenticate"), Some("Bearer"));
        for method in ["GET", "POST", "DELETE"] {
            greeting.method(method).send().refused(401, "Authorization: Bearer TOKEN");
        }
        for wrong in [&TOKEN[1..], &TOKEN[..TOKEN.len() - 1], &format!("{TOKEN}x"), &TOKEN.to_lowercase(), "x"] {
            greeting.bearer(wrong).send().refused(401, "the bearer token is wrong");
        }
        for malformed in [TOKEN, &format!("Basic {TOKEN}"), "Bearer", "Bearer ", "Bearer é"] {
            greeting.header("authorization", malformed).send().expect(401);
        }
        greeting.bearer(TOKEN).also("authorization", "Bearer other").send().expect(401);
        greeting.target(&format!("/mcp?access_token={TOKEN}")).send().expect(401);
        greeting.target("/mcp/").send().expect(401);

        greeting.bearer(TOKEN).send().expect(200);
        greeting.header("authorization", &format!("bearer  {TOKEN}")).send().expect(200);
    }
}

#[test]
fn a_session_does_not_stand_in_for_the_token_or_the_origin() {
    let sandbox = probe();
    let http = Listening::with_token(&sandbox, &["--http"]);
    let greeted = http.greeting().bearer(TOKEN).send();
    let in_http_session = http.post(&ping()).header("mcp-session-id", greeted.header("mcp-session-id").unwrap());
    let sse = Listening::with_token(&sandbox, &["--sse"]);
    let mut events = sse.greeting().bearer(TOKEN).send();
    let in_sse_session = sse.post(&ping()).target(&events.event().unwrap());
    let stateless = http.stateless_call(call("echo", json!({"text": "hello"})));

    for (request, accepted) in [(in_http_session, 200), (in_sse_session, 202), (stateless, 200)] {
        request.send().expect(401);
        request.bearer(TOKEN).header("origin", "https://other.example").send().expect(403);
        request.bearer(TOKEN).header("host", "other.example").send().expect(403);
        request.bearer(TOKEN).send().expect(accepted);
    }
    assert_eq!(http.stderr().matches(r#""name":"echo""#).count(), 1);
}

#[test]
fn only_loopback_and_allowed_hosts_are_answered() {
    let sandbox = probe();
    for transport in TRANSPORTS {
        let server = Listening::with_token(&sandbox, &[transport, "--allow-host", "Tunnel.example"]);
        let greeting = server.greeting().bearer(TOKEN);
        for host in ["localhost", "LOCALHOST:9000", "127.0.0.1:1", "[::1]:9000", "tunnel.example", "tunnel.example:443"]
        {
            greeting.header("host", host).send().expect(200);
        }
        for host in ["other.example", "localhost.other.example", "127.0.0.1.example", "a.tunnel.example", "192.0.2.7"] {
            greeting.header("host", &format!("{host}:9000")).send().refused(403, &format!("--allow-host {host}"));
        }
        for host in [
            "",
            "other.example@localhost",
            "localhost:1@localhost",
            "localhost:http",
            "local host",
            "é",
            "localhost:",
            "localhost/",
            "localhost?",
            "local%68ost",
            "127.1",
            "@localhost",
        ] {
            greeting.header("host", host).send().refused(400, "one valid Host header");
        }
        greeting.without("host").send().expect(400);
        greeting.also("host", "other.example").send().expect(400);
    }
}

#[test]
fn pages_from_other_origins_are_refused() {
    let sandbox = probe();
    for transport in TRANSPORTS {
        let server = Listening::open(&sandbox, &[transport, "--allow-origin", "https://app.example:443/"]);
        let greeting = server.greeting();
        for origin in ["http://localhost:6274", "http://127.0.0.1", "https://app.example"] {
            greeting.header("origin", origin).send().expect(200);
        }
        let others = ["https://other.example", "http://app.example", "https://app.example:8443", "null", ""];
        let lookalikes = ["http://localhost.example", "http://localhost@other.example", "localhost", "http://é"];
        let odd = ["http://127.1", "http:localhost", "http://a@localhost", "http://localhost/a", "http://localhost/."];
        for origin in others.into_iter().chain(lookalikes).chain(odd) {
            let reply = greeting.header("origin", origin).send();
            assert_eq!(reply.header("access-control-allow-origin"), None);
            reply.refused(403, "--allow-origin");
        }
        greeting.header("origin", "http://localhost").also("origin", "https://other.example").send().expect(403);
        greeting.header("sec-fetch-site", "cross-site").send().refused(403, "needs an allowed Origin");
    }
}

#[test]
fn only_a_named_origin_passes_a_browsers_preflight() {
    let sandbox = probe();
    let server = Listening::with_token(&sandbox, &["--http", "--allow-origin", "https://app.example"]);
    let preflight = server.request("OPTIONS").header("access-control-request-headers", "authorization, mcp-name");

    let allowed = preflight.header("origin", "https://app.example").send().expect(204);
    assert_eq!(allowed.header("access-control-allow-origin"), Some("https://app.example"));
    assert_eq!(allowed.header("access-control-allow-headers"), Some("authorization, mcp-name"));
    let greeted = server.greeting().bearer(TOKEN).header("origin", "https://app.example").send().expect(200);
    assert_says(greeted.header("access-control-expose-headers").unwrap(), "mcp-session-id");

    assert_eq!(preflight.header("origin", "http://localhost:3000").send().header("access-control-allow-origin"), None);
    preflight.header("origin", "https://other.example").send().expect(403);
}

#[test]
fn a_browser_extension_can_be_named() {
    let sandbox = probe();
    let server = Listening::open(&sandbox, &["--http", "--allow-origin", "chrome-extension://abc"]);
    let greeted = server.greeting().header("origin", "chrome-extension://abc").send().expect(200);
    assert_eq!(greeted.header("access-control-allow-origin"), Some("chrome-extension://abc"));
    server.greeting().header("origin", "chrome-extension://abd").send().expect(403);
}

#[test]
fn other_paths_hold_nothing() {
    let sandbox = probe();
    for transport in TRANSPORTS {
        let server = Listening::with_token(&sandbox, &[transport]);
        for path in ["/", "/mcp/more", "/mcpx", "//mcp", "/.well-known/oauth-protected-resource"] {
            server.greeting().target(path).send().refused(404, "nothing at this path");
        }
    }
}
