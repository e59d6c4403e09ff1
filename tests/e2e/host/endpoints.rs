//! APIs as they are: their headers, credentials, paths, encodings and certificates, and what an admin takes from them.

use std::io::Write;
use std::sync::Mutex;

use bulkhead_manifest::{EndpointSlot, Route};
use bulkhead_tests::web::{Authority, Response, Server};
use bulkhead_tests::{Client, TestPlugin};
use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use serde_json::{Value, json};

use super::{TOKEN, agreeable_server, assert_says, probe_on, probe_table, send};

/// Answers with the request's head.
fn mirror() -> Server {
    Server::start(|request| Response::new(200).body(format!("{} {:?}", request.target, request.headers)))
}

fn with_routes(routes: &[(&str, Value)]) -> TestPlugin {
    let routes =
        routes.iter().map(|(name, route)| (name.to_string(), serde_json::from_value::<Route>(route.clone()).unwrap()));
    TestPlugin::probe().with(|manifest| manifest.endpoints.get_mut("api").unwrap().routes.extend(routes))
}

fn serve(plugin: &TestPlugin, server: &Server, more: &str) -> (Client, bulkhead_tests::Sandbox) {
    let sandbox = plugin.sandbox(&probe_table(server, more));
    sandbox.write("token", TOKEN);
    (sandbox.serve(&[]), sandbox)
}

fn redactions(reply: &Value) -> Option<&str> {
    reply["headers"]
        .as_array()
        .unwrap()
        .iter()
        .find(|header| header[0] == "bulkhead-redacted")
        .map(|header| header[1].as_str().unwrap())
}

#[test]
fn a_plain_header_is_sent_and_not_redacted() {
    let server = Server::start(|_| Response::new(200).header("Bulkhead-Redacted", "9").body("acme-corporation"));
    let sandbox = probe_on(&server, "");
    sandbox
        .run([
            "grant",
            "probe",
            "endpoints.api.plain_headers.X-Org=acme-corp",
            "endpoints.api.plain_headers.X-Version=2",
        ])
        .ok();
    let client = sandbox.serve(&[]);
    let reply = send(&client, "GET", "/open/x").ok();
    assert_eq!((&reply["body"], redactions(&reply)), (&json!("acme-corporation"), None));
    assert_eq!(
        (server.requests()[0].header("x-org"), server.requests()[0].header("x-version")),
        (Some("acme-corp"), Some("2"))
    );
    client.call("request", json!({"target": "/open/x", "headers": [["x_org", "other"]]})).refused("forbidden");

    let printed = sandbox
        .run(["grant", "probe", "endpoints.api.plain_headers.X-API-Key=hunter2"])
        .fails_with("holds a credential");
    assert!(!printed.contains("hunter2") && !sandbox.config().contains("hunter2"));
    sandbox.run(["revoke", "probe", "endpoints.api.plain_headers.X-Org"]).ok();
    send(&client, "GET", "/open/x").ok();
    assert_eq!(server.requests()[1].header("x-org"), None);
}

#[test]
fn the_plugin_and_the_audit_hear_of_a_redaction() {
    let server = mirror();
    let sandbox = probe_on(&server, "");
    assert_eq!(redactions(&send(&sandbox.serve(&[]), "GET", "/open/x").ok()), Some("1"));
    assert_eq!(sandbox.records(&["--event", "redaction"])[0]["targets"][0]["route"], "read");
}

#[test]
fn basic_and_query_credentials_are_added_and_never_come_back() {
    let server = Server::start(|request| match request.target.strip_prefix("/open/moved?") {
        Some(query) => Response::new(302).header("Location", format!("/open/there?{query}")),
        None => Response::new(200).body(format!("{} {:?}", request.target, request.headers)),
    });
    let sandbox = TestPlugin::probe().sandbox(&format!("endpoints.api = \"{}\"", server.origin()));
    sandbox.write("pair", "ann:pass word\n");
    sandbox.write("token", TOKEN);
    sandbox.run(["grant", "probe", "endpoints.api.basic.file=pair", "endpoints.api.query.api_key.file=token"]).ok();
    let client = sandbox.serve(&[]);
    let reply = send(&client, "GET", "/open/moved?a=1").ok().to_string();
    let sent = &server.requests()[1];
    assert_eq!(sent.target, "/open/there?a=1&api_key=s3cret%2FT0ken%2Bwith%3Dodd%26chars");
    assert_eq!(sent.header("authorization"), Some("Basic YW5uOnBhc3Mgd29yZA=="));
    assert!(reply.contains("api_key=[REDACTED]") && !reply.contains("T0ken") && !reply.contains("YW5u"), "{reply}");
    assert_says(&send(&client, "GET", "/open/x?API%5Fkey=mine").refused("forbidden"), "only Bulkhead sets");

    sandbox.run(["grant", "probe", "endpoints.api.bearer.file=token"]).fails_with("not both");
    sandbox.write("pair", "no colon");
    assert_says(&send(&client, "GET", "/open/x").refused("not_granted"), "USER:PASSWORD");
    sandbox.write("pair", "a:b");
    drop(server);
    assert!(!send(&client, "GET", "/open/x").error().to_string().contains("T0ken"));
}

#[test]
fn an_encoded_slash_passes_only_where_the_route_takes_one() {
    let plugin = with_routes(&[
        ("project", json!({"method": "POST", "path": "/projects/*+"})),
        ("wipe", json!({"method": "POST", "path": "/projects/*/wipe", "approval": "Wipes it."})),
    ]);
    let server = agreeable_server();
    let (client, _sandbox) = serve(&plugin, &server, "");
    send(&client, "POST", "/projects/team%2fweb").ok();
    assert_eq!(server.take_requests()[0].target, "/projects/team%2fweb");
    assert_says(&send(&client, "POST", "/items/a%2Fb").refused("forbidden"), "{name+}");
    assert_says(&send(&client, "POST", "/projects/7%2Fwipe").refused("forbidden"), "the route `wipe`");
    for target in
        ["/projects/a%2F..%2Fb", "/projects/%2Fa", "/projects/a%2F%2Fb", "/projects/a%252Fb", "/projects/a%5Cb"]
    {
        send(&client, "POST", target).refused("forbidden");
    }
    send(&client, "GET", "/open/a/b%2Fc").refused("forbidden");
    assert!(server.requests().is_empty());
}

#[test]
fn a_compressed_reply_is_unpacked_within_the_limit_and_then_redacted() {
    let gzip = |bytes: &[u8]| {
        let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(bytes).and_then(|()| packer.finish()).unwrap()
    };
    let server = Server::start(move |request| {
        let (echo, packed) =
            (format!("you are {TOKEN}"), |encoding| Response::new(200).header("Content-Encoding", encoding));
        match request.path() {
            "/open/gzip" => packed("gzip").body(gzip(echo.as_bytes())),
            "/open/twice" => packed("gzip").header("Content-Encoding", "gzip").body(gzip(&gzip(echo.as_bytes()))),
            // One block that is stored as it is, and an empty last one.
            "/open/br" => {
                let head = ((echo.len() as u32 - 1) << 4 | 1 << 20).to_le_bytes();
                packed("br").body([&head[..3], echo.as_bytes(), &[3]].concat())
            }
            "/open/bomb" => packed("gzip").body(gzip(&vec![0; 8 << 20])),
            "/open/cut" => packed("gzip").body(&gzip(echo.as_bytes())[..20]),
            _ => {
                let mut packer = ZlibEncoder::new(Vec::new(), Compression::fast());
                packed("deflate").body(packer.write_all(echo.as_bytes()).and_then(|()| packer.finish()).unwrap())
            }
        }
    });
    let sandbox = probe_on(&server, "limits.response_kb = 256");
    let client = sandbox.serve(&[]);
    for target in ["/open/gzip", "/open/deflate", "/open/twice", "/open/br"] {
        assert_eq!(send(&client, "GET", target).ok()["body"], "you are [REDACTED]");
    }
    assert_says(server.requests()[0].header("accept-encoding").unwrap(), "gzip");
    assert_says(&send(&client, "GET", "/open/bomb").refused("limit_exceeded"), "response_kb");
    send(&client, "GET", "/open/cut").refused("failed");
}

#[test]
fn a_redirect_to_another_slot_carries_nothing_of_the_first() {
    let storage = mirror();
    let elsewhere = storage.origin();
    let server = Server::start(move |request| {
        let to = |status, rest: &str| Response::new(status).header("Location", format!("{elsewhere}{rest}"));
        match request.path() {
            "/open/file" => to(302, "/blobs/1?signature=a%2Bb&echo=s3cret%2FT0ken%2Bwith%3Dodd%26chars"),
            "/open/off" => to(302, "/admin"),
            _ => to(307, "/blobs/1"),
        }
    });
    let routes = json!({"get": {"method": "GET", "path": "/blobs/*"}, "put": {"method": "POST", "path": "/blobs/*"}});
    let slot: EndpointSlot = serde_json::from_value(json!({"description": "Files", "routes": routes})).unwrap();
    let plugin = TestPlugin::probe().with(|manifest| _ = manifest.endpoints.insert("storage".into(), slot));
    let (client, sandbox) = serve(&plugin, &server, "");
    assert_eq!(send(&client, "GET", "/open/file").ok()["status"], 302);

    sandbox.run(["grant", "probe", &format!("endpoints.storage={}", storage.origin())]).ok();
    assert_eq!(
        client.call("request", json!({"target": "/open/file", "headers": [["X-Note", "private"]]})).ok()["status"],
        200
    );
    assert_eq!(send(&client, "GET", "/open/off").ok()["status"], 302);
    assert_eq!(send(&client, "POST", "/items/1").ok()["status"], 307);
    let [sent] = &storage.requests()[..] else { panic!("{:?}", storage.requests()) };
    assert_eq!(
        (&*sent.target, sent.header("authorization"), sent.header("x-note")),
        ("/blobs/1?signature=a%2Bb", None, None)
    );
}

#[test]
fn an_admin_closes_routes_and_no_wider_route_or_redirect_opens_them() {
    let server = Server::start(|request| {
        Response::new(if request.path() == "/items/moved" { 307 } else { 200 }).header("Location", "/items/launch")
    });
    let sandbox = probe_on(&server, "approval.waive = \"api.launch\"");
    let (client, grant) =
        (sandbox.serve(&[]), |what: &str| sandbox.run(["grant", "probe", &format!("endpoints.api.{what}")]));
    grant("read_only=true").ok();
    send(&client, "GET", "/open/x").ok();
    assert_says(&send(&client, "POST", "/items/1").refused("not_granted"), "endpoints.api.read_only=false");
    send(&client, "POST", "/search").refused("not_granted");
    grant("routes=search").ok();
    send(&client, "POST", "/search").ok();
    assert_says(&send(&client, "GET", "/open/x").refused("not_granted"), "endpoints.api.routes=read");
    for key in ["endpoints.api.read_only", "endpoints.api.routes"] {
        grant("routes=wr*").ok();
        sandbox.run(["revoke", "probe", key]).fails_with("holds probe back");
    }

    grant("read_only=false").ok();
    assert_eq!(server.take_requests().len(), 2);
    assert_says(&send(&client, "POST", "/items/launch").refused("not_granted"), "`launch`");
    assert_eq!(send(&client, "POST", "/items/moved").ok()["status"], 307);
    assert_eq!(server.requests().len(), 1);
    grant("routes=raed").fails_with("the nearest valid one is `read`");
}

#[test]
fn a_rate_holds_for_all_servers_together() {
    let server = agreeable_server();
    let sandbox = probe_on(&server, "");
    sandbox.run(["grant", "probe", "endpoints.api.rate=5 per hour"]).fails_with("60/minute");
    sandbox.run(["grant", "probe", "endpoints.api.rate=5/hour"]).ok();
    let clients = [(); 3].map(|()| sandbox.serve(&[]));
    let calls: Vec<_> =
        clients.iter().cycle().take(12).map(|client| client.begin("request", json!({"target": "/open/x"}))).collect();
    assert_eq!(calls.into_iter().map(|call| call.wait()).filter(|outcome| !outcome.is_error).count(), 5);
    assert_says(&send(&clients[0], "POST", "/items/1").refused("limit_exceeded"), "5/hour");
    assert_eq!(server.requests().len(), 5);
    sandbox.run(["revoke", "probe", "endpoints.api.rate"]).fails_with("holds probe back");
}

#[test]
fn a_star_allows_and_denies_tools() {
    let sandbox = TestPlugin::probe().sandbox("");
    sandbox.run(["grant", "probe", "tools.allow=*e*", "tools.deny=req*"]).ok();
    let client = sandbox.serve(&[]);
    let names = client.tool_names();
    assert!(
        names.contains(&"echo".into()) && names.iter().all(|name| name.contains('e') && name != "request"),
        "{names:?}"
    );
    assert_says(&send(&client, "GET", "/open/x").refused("not_granted"), "req*");
    sandbox.run(["revoke", "probe", "tools.deny=req*"]).ok();
    assert!(client.tool_names().contains(&"request".into()));
    sandbox.run(["grant", "probe", "tools.deny=nothing_*"]).fails_with("unknown tool");
}

#[test]
fn a_self_signed_certificate_works_if_it_is_the_listed_one_for_this_name_and_date() {
    for (name, has_expired, is_listed, fault) in [
        ("127.0.0.1", false, true, None),
        ("127.0.0.1", false, false, Some("`ca_file`")),
        ("other.example", false, true, Some("subjectAltName")),
        ("127.0.0.1", true, true, Some("renew")),
    ] {
        let (tls, own) = Authority::self_signed_server(name, has_expired);
        let server = Server::start_tls(tls, |_| Response::new(200));
        let sandbox = probe_on(&server, "");
        sandbox.write("ca.pem", if is_listed { own } else { Authority::self_signed_server(name, false).1 });
        sandbox.run(["grant", "probe", "endpoints.api.ca_file=ca.pem"]).ok();
        let outcome = send(&sandbox.serve(&[]), "GET", "/open/x");
        match fault {
            Some(fault) => assert_says(&outcome.refused("unreachable"), fault),
            None => assert_eq!(outcome.ok()["status"], 200),
        }
    }
}

#[cfg(unix)]
#[test]
fn calls_go_on_when_a_commands_token_expires_and_no_post_is_repeated() {
    static VALID: Mutex<&str> = Mutex::new("first-token");
    let server = Server::start(|request| {
        Response::new(if request.header("authorization").unwrap().ends_with(*VALID.lock().unwrap()) {
            200
        } else {
            401
        })
    });
    let source = r#"{ command = ["sh", "-c", "echo >>runs; cat minted"] }"#;
    let sandbox = TestPlugin::probe()
        .sandbox(&format!("endpoints.api = {{ origin = \"{}\", bearer = {source} }}", server.origin()));
    let expire = |next: &'static str| {
        sandbox.write("minted", next);
        *VALID.lock().unwrap() = next;
    };
    expire("first-token");
    let client = sandbox.serve(&[]);
    send(&client, "GET", "/open/x").ok();
    expire("second-token");
    let calls = [(); 8].map(|()| client.begin("request", json!({"target": "/open/x"})));
    assert_eq!(calls.map(|call| call.wait().ok()["status"].clone()), [200; 8]);
    assert_eq!(std::fs::read_to_string(sandbox.path("runs")).unwrap(), "\n\n");

    expire("third-token");
    assert_eq!([(); 2].map(|()| send(&client, "POST", "/items/1").ok()["status"].clone()), [401, 200]);
}
