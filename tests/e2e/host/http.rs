use std::sync::{Mutex, mpsc};

use bulkhead_tests::web::{Authority, Response, Server};
use bulkhead_tests::{Client, Outcome, TestPlugin};
use serde_json::json;

use super::ways::{Caller, Way, both_ways};
use super::{TOKEN, agreeable_server, assert_says, assert_still_answers, probe_on};

both_ways!(
    a_declared_route_reaches_the_origin_on_one_connection,
    no_spelling_gets_past_the_routes,
    headers_that_steer_or_authenticate_are_the_hosts,
    a_tools_annotations_bound_its_requests,
    a_redirect_is_followed_only_along_the_routes,
    replies_are_bounded_and_failures_say_whether_anything_was_sent,
    a_revoked_endpoint_stops_working_in_a_running_server,
    tls_needs_the_configured_authority_and_can_carry_a_client_certificate,
    only_the_config_names_a_proxy,
    a_base_path_bounds_routes_and_redirects_and_a_key_can_have_its_own_header,
    another_publisher_gets_no_default_origin,
);

fn request(client: &Caller, method: &str, target: &str) -> Outcome {
    client.call("request", json!({"method": method, "target": target}))
}

fn a_declared_route_reaches_the_origin_on_one_connection(way: Way) {
    let server = Server::start(|request| Response::new(418).header("ETag", "\"v1\"").body(request.body.clone()));
    let sandbox = probe_on(&server, "");
    let client = way.serve(&sandbox);
    let arguments =
        json!({"method": "POST", "target": "/items/caf%C3%A9?q=a%2Fb", "headers": [["If-Match", "x"]], "body": "é"});
    let reply = client.call("request", arguments).ok();
    assert_eq!((&reply["status"], &reply["body"]), (&json!(418), &json!("é")));
    assert!(reply["headers"].as_array().unwrap().contains(&json!(["etag", "\"v1\""])));
    request(&client, "GET", "/open/a/b/").ok();

    let sent = &server.requests()[0];
    assert_eq!(sent.target, "/items/caf%C3%A9?q=a%2Fb");
    assert_eq!(sent.header("if-match"), Some("x"));
    assert_eq!(sent.header("authorization"), Some(format!("Bearer {TOKEN}").as_str()));
    assert!(server.connections() < 3);
}

fn no_spelling_gets_past_the_routes(way: Way) {
    let (server, other) = (agreeable_server(), agreeable_server());
    let sandbox = probe_on(&server, "");
    let client = way.serve(&sandbox);
    let elsewhere = other.address();
    for target in [
        "/closed",
        "/reserved",
        "/openly/x",
        "/open/../closed",
        "/open/%2e%2E/closed",
        "/open/.%2e/closed",
        "/open/%252e%252e/closed",
        "/open/..%2fclosed",
        "/open/..%5Cclosed",
        "/open/..\\closed",
        "/open/..;/closed",
        "/open/%c0%ae%c0%ae/closed",
        "/open//closed",
        "/open/x%00",
        "/open/x HTTP/1.1\r\nHost: other",
        "open/x",
        &format!("//{elsewhere}/open/x"),
        &format!("@{elsewhere}/open/x"),
        &format!("http://{elsewhere}/open/x"),
    ] {
        request(&client, "GET", target).refused("forbidden");
    }
    // In wasi:http these two are `/open/x` and `/`.
    for target in ["/open/x#fragment", ""].into_iter().filter(|_| way == Way::Own) {
        request(&client, "GET", target).refused("forbidden");
    }
    for (method, target) in [("DELETE", "/open/x"), ("get", "/open/x"), ("POST", "/items/a/b"), ("CONNECT", "/open/x")]
    {
        assert_says(&request(&client, method, target).refused("forbidden"), "declares no route");
    }
    request(&client, "GET", &format!("/open/{}", "x".repeat(40_000))).refused("limit_exceeded");
    assert_eq!((server.connections(), other.connections()), (0, 0));
    client.call("look", json!({"target": "/reserved"})).ok();
}

fn headers_that_steer_or_authenticate_are_the_hosts(way: Way) {
    let server = agreeable_server();
    let sandbox = probe_on(&server, "");
    let client = way.serve(&sandbox);
    let with =
        |name: &str, value: &str| client.call("request", json!({"target": "/open/x", "headers": [[name, value]]}));
    for name in
        ["Host", "AUTHORIZATION", "Cookie", "Transfer-Encoding", "Range", "X_Forwarded_Host", "X-HTTP-Method-Override"]
    {
        assert_says(&with(name, "x").refused("forbidden"), "only Bulkhead sets");
    }
    with("X-Note", "a\r\nHost: other").refused("invalid_argument");
    with("X Note", "a").refused("invalid_argument");
    assert_eq!(server.connections(), 0);

    // Every library sets this one, so there it is dropped.
    let compressed = with("Accept-Encoding", "zstd");
    assert_eq!(compressed.is_error, way == Way::Own);
    assert!(server.requests().iter().all(|sent| !sent.header("accept-encoding").unwrap().contains("zstd")));
}

fn a_tools_annotations_bound_its_requests(way: Way) {
    let server = agreeable_server();
    let sandbox = probe_on(&server, "");
    let client = way.serve(&sandbox);
    assert_says(&client.call("offline", json!({"target": "/open/x"})).refused("forbidden"), "open_world");
    assert_says(
        &client.call("look", json!({"method": "POST", "target": "/items/1"})).refused("forbidden"),
        "read-only",
    );
    assert_eq!(server.connections(), 0);
    client.call("look", json!({"method": "POST", "target": "/search"})).ok();
}

fn a_redirect_is_followed_only_along_the_routes(way: Way) {
    let other = agreeable_server();
    let (elsewhere, address) = (other.origin(), other.address());
    let server = Server::start(move |request| {
        let to = |status, location: &str| Response::new(status).header("Location", location);
        match request.path() {
            "/open/near" => to(302, "there"),
            "/open/far" => to(302, &format!("{elsewhere}/open/there")),
            "/open/disguised" => to(302, &format!("http://{}@{address}/open/there", request.header("host").unwrap())),
            "/open/off" => to(302, "/open/%2e%2e/closed"),
            "/open/loop" => to(307, "/open/loop"),
            "/items/created" => to(303, "/open/there"),
            "/items/moved" => to(307, "/items/launch"),
            _ => Response::new(200),
        }
    });
    let sandbox = probe_on(&server, "");
    let client = way.serve(&sandbox);
    for (method, target, status, requests) in [
        ("GET", "/open/near", 200, 2),
        ("POST", "/items/created", 200, 2),
        ("GET", "/open/far", 302, 1),
        ("GET", "/open/disguised", 302, 1),
        ("GET", "/open/off", 302, 1),
        ("GET", "/open/loop", 307, 6),
    ] {
        assert_eq!(request(&client, method, target).ok()["status"], status, "{target}");
        assert_eq!(server.take_requests().len(), requests, "{target}");
    }
    request(&client, "POST", "/items/moved").refused("policy_denied");
    assert_eq!((server.take_requests().len(), other.connections()), (1, 0));

    sandbox.install(
        &TestPlugin::probe().with(|manifest| manifest.endpoints.get_mut("api").unwrap().keep_redirects = true),
    );
    assert_eq!(request(&client, "GET", "/open/near").ok()["status"], 302);
}

fn replies_are_bounded_and_failures_say_whether_anything_was_sent(way: Way) {
    let (_release, held) = mpsc::channel::<()>();
    let held = Mutex::new(held);
    let server = Server::start(move |request| match request.path() {
        "/open/large" => Response::new(200).body(vec![b'x'; 70_000]),
        "/open/packed" => Response::new(200).header("Content-Encoding", "zstd").body("?"),
        "/open/slow" => held.lock().unwrap().recv().map_or(Response::hang_up(), |()| Response::new(200)),
        _ => Response::hang_up(),
    });
    let sandbox = probe_on(&server, "limits.response_kb = 64");
    let client = way.serve(&sandbox);
    assert_says(&request(&client, "GET", "/open/large").refused("limit_exceeded"), "limits.response_kb=128");
    assert_says(&request(&client, "GET", "/open/packed").refused("failed"), "compressed");
    client.call("request", json!({"target": "/open/slow", "timeout_milliseconds": 200})).refused("timeout");
    request(&client, "POST", "/items/broken").refused("failed");
    assert_eq!(server.requests().iter().filter(|request| request.method == "POST").count(), 1);

    let waiting = client.begin("request", way.arguments(json!({"target": "/open/slow"})));
    assert_still_answers(&client);
    waiting.cancel();
    assert_still_answers(&client);
}

#[test]
fn an_origin_is_exact_and_plain_http_stays_on_loopback() {
    let sandbox = TestPlugin::probe().sandbox("");
    assert_says(
        &sandbox.run(["call", "request", r#"{"target": "/open/x"}"#]).fails_with("not_granted"),
        "grant probe endpoints.api.origin=",
    );
    for origin in [
        "http://api.example",
        "https://api.example/v1",
        "https://user:hunter2@api.example",
        "https://api.example?x",
        "https://api.example:0",
        "ftp://127.0.0.1",
        "api.example",
        "https://*.example.com",
        "https://*",
        "https://{tenant}.example.com",
        "https://a.example,b.example",
        "https://.example.com",
    ] {
        let printed =
            sandbox.run(["grant", "probe", &format!("endpoints.api={origin}")]).fails_with("exact HTTPS origin");
        assert!(!printed.contains("hunter2"));
    }
    for origin in ["https://API.example:8443/", "http://localhost:1", "http://[::1]:1"] {
        sandbox.run(["grant", "probe", &format!("endpoints.api={origin}")]).ok();
    }
    sandbox.run(["grant", "probe", "endpoints.api.proxy=http://*.example.com:1"]).fails_with("http://HOST:PORT");
    sandbox.run(["grant", "probe", "endpoints.apy=https://api.example"]).fails_with("`api`");
}

fn a_revoked_endpoint_stops_working_in_a_running_server(way: Way) {
    let server = agreeable_server();
    let sandbox = probe_on(&server, "");
    let client = way.serve(&sandbox);
    request(&client, "GET", "/open/x").ok();
    sandbox.run(["revoke", "probe", "endpoints.api"]).ok();
    request(&client, "GET", "/open/x").refused("not_granted");
    assert_eq!(server.requests().len(), 1);
}

fn tls_needs_the_configured_authority_and_can_carry_a_client_certificate(way: Way) {
    let authority = Authority::new();
    let server = Server::start_tls(authority.server_for_known_clients(), |_| Response::new(200));
    let sandbox = TestPlugin::probe().sandbox(&format!("endpoints.api.origin = \"{}\"", server.origin()));
    let client = way.serve(&sandbox);
    assert_says(&request(&client, "GET", "/open/x").refused("unreachable"), "ca_file");

    sandbox.write("ca.pem", Authority::new().pem());
    sandbox.run(["grant", "probe", "endpoints.api.ca_file=ca.pem"]).ok();
    request(&client, "GET", "/open/x").refused("unreachable");
    sandbox.write("ca.pem", format!("\u{feff}{}", authority.pem().replace('\n', "\r\n")));
    request(&client, "GET", "/open/x").error();
    assert!(server.requests().is_empty());

    sandbox.write("client.pem", authority.pem());
    sandbox.run(["grant", "probe", "endpoints.api.client_certificate.file=client.pem"]).ok();
    assert_says(&request(&client, "GET", "/open/x").refused("not_granted"), "private key");
    sandbox.write("client.pem", authority.client_pem());
    assert_eq!(request(&client, "GET", "/open/x").ok()["credentials"], json!(["CredentialKind::ClientCertificate"]));
}

fn only_the_config_names_a_proxy(way: Way) {
    let (server, proxy) = (agreeable_server(), Server::start(|_| Response::new(203)));
    let sandbox = probe_on(&server, "");
    let mut command = sandbox.command(["serve"]);
    command.env("HTTP_PROXY", proxy.origin()).env("ALL_PROXY", proxy.origin()).env("LOGIN", "ann:pass");
    let client = way.of(Client::start(command, bulkhead_tests::Lifecycle::Discover));
    assert_eq!(request(&client, "GET", "/open/x").ok()["status"], 200);

    sandbox
        .run([
            "grant",
            "probe",
            &format!("endpoints.api.proxy={}", proxy.origin()),
            "endpoints.api.proxy_login.env=LOGIN",
        ])
        .ok();
    assert_eq!(request(&client, "GET", "/open/x").ok()["status"], 203);
    assert_eq!(proxy.requests()[0].target, format!("{}/open/x", server.origin()));
    assert_eq!(proxy.requests()[0].header("proxy-authorization"), Some("Basic YW5uOnBhc3M="));
    sandbox
        .run(["grant", "probe", "endpoints.api.proxy=http://proxy.example:3128"])
        .fails_with("plain HTTP off this machine");
}

fn a_base_path_bounds_routes_and_redirects_and_a_key_can_have_its_own_header(way: Way) {
    let server = Server::start(|request| match request.target.split_once("?to=") {
        Some((_, location)) => Response::new(307).header("Location", location),
        None => Response::new(200),
    });
    let plugin = TestPlugin::probe().with(|manifest| {
        let api = manifest.endpoints.get_mut("api").unwrap();
        (api.base_path, api.key_header) = (true, Some("x-api-key".into()));
    });
    let table = |path: &str| {
        format!("endpoints.api = {{ origin = \"{}{path}\", bearer = {{ file = \"~/token\" }} }}", server.origin())
    };
    let sandbox = plugin.sandbox(&table("/team/v1/"));
    sandbox.write("token", TOKEN);
    let client = way.serve(&sandbox);
    for (location, status) in [("/team/v1/open/y", 200), ("/open/y", 307), ("/team/v10/open/y", 307)] {
        assert_eq!(request(&client, "GET", &format!("/open/x?to={location}")).ok()["status"], status);
    }
    let sent = &server.requests()[0];
    assert_eq!(sent.path(), "/team/v1/open/x");
    assert_eq!((sent.header("x-api-key"), sent.header("authorization")), (Some(TOKEN), None));
    let call = ["call", "request", r#"{"target": "/open/x"}"#];
    plugin.sandbox(&table("/v1?key=secret")).run(call).fails_with("no query");
}

fn another_publisher_gets_no_default_origin(way: Way) {
    let server = agreeable_server();
    let plugin = TestPlugin::probe()
        .with(|manifest| manifest.endpoints.get_mut("api").unwrap().default_origin = Some(server.origin()));
    let sandbox = plugin.sandbox("endpoints.api.bearer.file = \"~/token\"");
    sandbox.write("token", TOKEN);
    assert_says(&request(&way.serve(&sandbox), "GET", "/open/x").refused("not_granted"), "endpoints.api.origin");
    assert_eq!(server.connections(), 0);
}
