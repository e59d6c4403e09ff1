use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use bulkhead_tests::web::{Response, Server};
use serde_json::json;

use super::super::{TOKEN, probe_table};
use super::{DENIED, PROXIED, Stage, WORKING, acting, assert_says, request, start, wait_until};

/// The backend echoes the credential that it was sent.
fn stage(shape: &str) -> (Stage, Server) {
    let backend = Server::start(|request| {
        Response::new(429)
            .header("retry-after", "7")
            .body(format!("saw {}", request.header("authorization").unwrap_or("none")))
    });
    let stage = Stage::new(&format!("{shape}{PROXIED}"), &probe_table(&backend, ""));
    stage.sandbox.write("token", TOKEN);
    (stage, backend)
}

#[test]
fn the_proxy_adds_the_key_and_the_child_never_holds_it() {
    let (stage, backend) = stage(WORKING);
    let printed = stage.act(&[
        "http|POST|${URL}/items/1?a=b|Authorization: Bearer ${KEY}|X-Api-Key: ${KEY}|Api-Version: 2|Accept-Encoding: gzip",
        "write|key|${KEY}",
        "read|../token",
        &format!("tcp|{}", backend.address()),
        "say|${KEY}",
    ]);
    for words in ["HTTP/1.0 429", "retry-after: 7", "saw Bearer [REDACTED]"] {
        assert_says(&printed[0], words);
    }
    assert_eq!(printed[1..], ["ok", DENIED, DENIED, "ok [REDACTED]"]);

    let (sent, stand_in) = (backend.requests().remove(0), fs::read_to_string(stage.sandbox.path("work/key")).unwrap());
    assert_eq!((sent.target.as_str(), &sent.body[..]), ("/items/1?a=b", &b"question"[..]));
    assert_eq!(
        (sent.header("authorization"), sent.header("api-version")),
        (Some(&*format!("Bearer {TOKEN}")), Some("2"))
    );
    assert!(stand_in.starts_with("bulkhead-") && !format!("{:?}", sent.headers).contains(&stand_in));
}

#[test]
fn the_proxy_has_the_login_and_the_admins_restraints() {
    let (stage, backend) = stage(WORKING);
    stage.sandbox.run(["revoke", "probe", "endpoints.api.bearer"]).ok();
    stage.sandbox.run(["login", "probe", "--token", "--secret-file", "token", "--no-keychain"]).ok();
    stage.sandbox.run(["grant", "probe", "endpoints.api.read_only=true", "endpoints.api.rate=1/hour"]).ok();
    let [read, write] =
        ["GET|${URL}/open/1", "POST|${URL}/items/1"].map(|request| format!("http|{request}|X-Key: ${{KEY}}"));
    let printed = stage.act(&[&write, &read, &read]);
    for (printed, words) in printed.iter().zip(["the admin has closed", "saw Bearer [REDACTED]", "1/hour"]) {
        assert_says(printed, words);
    }
    assert_eq!((backend.requests().len(), stage.sandbox.records(&["--event", "redaction"]).len()), (1, 1));
}

#[test]
fn the_proxys_port_is_open_on_no_other_host() {
    let (stage, _backend) = stage(WORKING);
    let step = acting(&["write|url|${URL}", "announce|child", "await|go", "tcp-as-in|other"]);
    let pending = stage.client.begin("program", request("run", step));
    stage.announced("child");
    let url = fs::read_to_string(stage.sandbox.path("work/url")).unwrap();
    let other = TcpListener::bind(url.split('/').nth(2).unwrap().replace("127.0.0.1", "127.0.0.2")).unwrap();
    stage.sandbox.write("work/other", other.local_addr().unwrap().to_string());
    stage.sandbox.write("work/go", "");
    assert_eq!(pending.wait().ok()["stdout"].as_str().unwrap().lines().last(), Some(DENIED));
}

#[test]
fn a_stream_arrives_in_parts_and_without_a_secret_that_lies_across_them() {
    let backend = TcpListener::bind("127.0.0.1:0").unwrap();
    let table =
        format!("endpoints.api = {{ origin = 'http://{}', bearer.file = '~/token' }}", backend.local_addr().unwrap());
    let stage = Stage::new(&format!("{WORKING}{PROXIED}"), &table);
    stage.sandbox.write("token", TOKEN);
    for is_revoked in [false, true] {
        let id = start(&stage.client, acting(&[&format!("stream|${{URL}}/open/events|{is_revoked}")]));
        let (mut connection, _) = backend.accept().unwrap();
        BufReader::new(&connection).lines().map_while(Result::ok).find(String::is_empty).unwrap();
        let (first, second) = TOKEN.split_at(9);
        write!(connection, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\ndata: one\n\ndata: {first}").unwrap();
        stage.client.wait_until(|_| stage.sandbox.path(&format!("work/{is_revoked}")).exists());
        if is_revoked {
            // Half a config takes the credential away, and leaves the process.
            stage.sandbox.write(".bulkhead/config.toml", stage.sandbox.config() + "[");
        }
        write!(connection, "{second} two\n\n").unwrap();
        drop(connection);
        let stdout = stage.sandbox.home().join(format!("jobs/probe/jobs/{id}/stdout"));
        wait_until(|| fs::read_to_string(&stdout).is_ok_and(|printed| printed.ends_with('\n')));
        let printed = fs::read_to_string(stdout).unwrap();
        assert!(printed.contains("data: one") && !printed.contains(first), "{printed}");
        assert_eq!(printed.contains("[REDACTED] two"), !is_revoked, "{printed}");
    }
}

#[test]
fn the_proxy_forwards_only_what_the_plugin_could_send() {
    let (stage, backend) = stage(WORKING);
    let refused = ["GET|${URL}/admin", "GET|${URL}/open/../admin", "GET|${URL}/reserved", "POST|${URL}/items/launch"];
    for action in refused {
        assert_says(&stage.act(&[&format!("http|{action}")])[0], "HTTP/1.0 403");
    }
    assert!(backend.requests().is_empty());

    let (stage, backend) = self::stage("arguments = '-- [<text>]...'\nread_only = true\n");
    let printed = stage.act(&["http|POST|${URL}/items/1", "http|POST|${URL}/search"]);
    assert_says(&printed[0], "HTTP/1.0 403");
    assert_eq!(backend.requests().iter().map(|request| request.path()).collect::<Vec<_>>(), ["/search"]);
}

#[test]
fn the_proxy_serves_only_its_child_and_only_for_the_run() {
    let (stage, backend) = stage(WORKING);
    let pending =
        stage.client.begin("program", request("run", acting(&["write|url|${URL}", "announce|child", "await|go"])));
    stage.announced("child");
    let url = fs::read_to_string(stage.sandbox.path("work/url")).unwrap();
    let (address, token) = url.trim_start_matches("http://").split_once('/').unwrap();
    let ask = |connection: &mut TcpStream, key: &str| {
        write!(connection, "GET /open/a HTTP/1.1\r\nHost: proxy\r\nX-Api-Key: {key}\r\n\r\n").unwrap();
        let mut status = [0; 12];
        connection.read_exact(&mut status).unwrap();
        String::from_utf8_lossy(&status).into_owned()
    };
    assert_eq!(ask(&mut TcpStream::connect(address).unwrap(), "guess"), "HTTP/1.1 401");
    assert!(backend.requests().is_empty());
    let mut connection = TcpStream::connect(address).unwrap();
    assert_eq!(ask(&mut connection, token), "HTTP/1.1 429");

    stage.sandbox.write("work/go", "");
    pending.wait().ok();
    connection.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
    connection.read_to_end(&mut Vec::new()).expect("the proxy has closed the connection");
}

#[test]
fn an_unbound_endpoint_gives_empty_variables() {
    assert_eq!(
        Stage::new(&format!("{WORKING}{PROXIED}"), "").act(&["say|<${URL}${KEY}>", "listen"]),
        ["ok <>", DENIED]
    );
}

#[test]
fn a_missing_key_is_an_error() {
    let (stage, _backend) = stage(WORKING);
    fs::remove_file(stage.sandbox.path("token")).unwrap();
    assert_says(&stage.run(acting(&[])).refused("not_granted"), "cannot read the file");
}

#[test]
fn a_secret_variable_is_redacted_from_results_progress_and_records() {
    let stage = Stage::new(WORKING, "programs.child.env.KEY.env = 'SOURCE'").with_variables(&[("SOURCE", TOKEN)]);
    let actions =
        ["write|key|${KEY}", "say|${KEY}", "write|/dev/stderr|s3cret/T0", "write|/dev/stderr|ken+with=odd&chars\n"];
    let id = stage.client.call("program", request("start", acting(&actions))).ok()["id"].take();
    stage.client.call("program", json!({"op": "poll", "id": id, "milliseconds": 100_000})).ok();
    let output = stage.client.call("program", json!({"op": "output", "id": id})).ok();
    assert_eq!([&output["stdout"], &output["stderr"]], ["ok\nok [REDACTED]\nok\nok\n", "[REDACTED]\n"]);
    assert_eq!(fs::read_to_string(stage.sandbox.path("work/key")).unwrap(), TOKEN);
    stage
        .client
        .wait_until(|client| client.progress().iter().any(|note| note.message.as_deref() == Some("[REDACTED]")));
    for file in fs::read_dir(stage.sandbox.home().join("jobs/probe/jobs").join(id.as_str().unwrap())).unwrap() {
        assert!(!fs::read_to_string(file.unwrap().path()).unwrap().contains("s3cret"));
    }
}

#[test]
fn a_childs_requests_are_recorded_like_the_plugins() {
    let (stage, _backend) = stage(WORKING);
    stage.act(&["http|POST|${URL}/items/1", "http|GET|${URL}/admin"]);
    let run = stage.sandbox.last_record("run");
    assert_eq!(run["call"], stage.sandbox.last_record("call")["call"]);
    assert_eq!([&run["targets"][1]["route"], &run["targets"][2]["outcome"]], ["write", "refused"]);
    assert_eq!(stage.sandbox.last_record("change")["targets"][0]["route"], "write");
    let summary = stage.sandbox.run(["audit", "summary", "--json"]).json();
    assert_eq!((summary["changed"].as_array().unwrap().len(), &summary["unknown"]), (2, &json!([])));
}
