use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use bulkhead_tests::{Client, Lifecycle, Run, Sandbox, TestPlugin};
use serde_json::json;

use super::{Listening, PATIENCE, TOKEN, TRANSPORTS, assert_says, call, ping, probe, serve};
use crate::host::assert_still_answers;

/// The plugin does not exist, so this never listens, even if the options are wrongly accepted.
fn attempt(arguments: &[&str], variables: &[(&str, &str)]) -> Run {
    let sandbox = Sandbox::new();
    Run::of(sandbox.command(["serve", "--plugin", "absent"]).args(arguments).envs(variables.iter().copied()))
}

#[test]
fn the_default_is_port_9000_on_loopback() {
    let sandbox = probe();
    match Listening::try_start(&mut sandbox.command(["serve", "--http"])) {
        Ok(server) => assert_says(&server.stderr(), "http://127.0.0.1:9000/mcp (Streamable HTTP, no token"),
        Err(stderr) => assert_says(&stderr, "cannot listen on 127.0.0.1:9000"),
    }
}

#[test]
fn host_and_path_can_be_chosen() {
    let sandbox = probe();
    for (host, path, address, served) in
        [("localhost", "tools/v1/", "127.0.0.1", "/tools/v1"), ("127.0.0.2", "/", "127.0.0.2", "/")]
    {
        let [http, sse] =
            TRANSPORTS.map(|transport| Listening::open(&sandbox, &[transport, "--host", host, "--path", path]));
        http.session();
        sse.sse_session();
        for server in [http, sse] {
            assert!(server.url.starts_with(&format!("http://{address}:")) && server.url.ends_with(served));
            server.greeting().target("/mcp").send().expect(404);
        }
    }
}

#[test]
fn a_bind_beyond_loopback_needs_both_public_and_a_token() {
    for transport in TRANSPORTS {
        for host in ["0.0.0.0", "::", "192.0.2.7", "::ffff:192.0.2.7", "box.example", "localhost.example", "0"] {
            let bind = [transport, "--host", host];
            attempt(&bind, &[]).fails_with("Add --public and a bearer token");
            attempt(&bind, &[("BULKHEAD_HTTP_TOKEN", TOKEN)]).fails_with("Add --public\n");
            attempt(&[&bind[..], &["--public"]].concat(), &[]).fails_with("Add a bearer token");
        }
    }
    let aliased = |public, token| {
        let bind = [("CHANGEX_MCP_TRANSPORT", "http"), ("CHANGEX_MCP_HOST", "0.0.0.0")];
        attempt(&[], &[bind, [("CHANGEX_MCP_PUBLIC", public), ("CHANGEX_MCP_TOKEN", token)]].concat())
    };
    aliased("1", " ").fails_with("Add a bearer token");
    aliased("0", TOKEN).fails_with("Add --public\n");
    attempt(&["--http", "--allow-host", "tunnel.example"], &[]).fails_with("so it needs a bearer token");
}

#[test]
fn the_aliases_choose_the_transport() {
    let sandbox = probe();
    for (transport, name) in [("http", "Streamable HTTP"), (" SSE\r", "HTTP+SSE")] {
        let server = Listening::start(sandbox.command(["serve"]).envs([
            ("CHANGEX_MCP_TRANSPORT", transport),
            ("CHANGEX_MCP_HOST", "127.0.0.2"),
            ("CHANGEX_MCP_PORT", "0"),
            ("CHANGEX_MCP_PATH", "aliased"),
            ("CHANGEX_MCP_TOKEN", TOKEN),
        ]));
        assert!(server.url.starts_with("http://127.0.0.2:") && !server.url.contains(":9000/"));
        assert_says(&server.stderr(), &format!("/aliased ({name}, token required)"));
        server.greeting().send().expect(401);
        server.greeting().bearer(TOKEN).send().expect(200);
    }
}

#[test]
fn a_client_on_stdin_overrules_the_alias() {
    let sandbox = probe();
    for transport in ["http", "sse", "websocket"] {
        let aliased = || {
            let mut command = sandbox.command(["serve"]);
            command.envs([("CHANGEX_MCP_TRANSPORT", transport), ("CHANGEX_MCP_PORT", "0")]);
            command
        };
        let client = Client::start(aliased(), Lifecycle::Discover);
        assert_still_answers(&client);
        assert!(client.stderr().contains("CHANGEX_MCP_TRANSPORT is ignored") && !client.stderr().contains("listening"));

        // Node gives its children sockets, not pipes.
        let ((mut ours, theirs), mut answer) = (UnixStream::pair().unwrap(), String::new());
        writeln!(ours, "{}", ping()).and_then(|()| ours.set_read_timeout(Some(PATIENCE))).unwrap();
        let theirs = OwnedFd::from(theirs);
        let mut server =
            aliased().stdin(theirs.try_clone().unwrap()).stdout(theirs).stderr(Stdio::null()).spawn().unwrap();
        _ = BufReader::new(ours).read_line(&mut answer);
        server.kill().and_then(|()| server.wait()).unwrap();
        assert_says(&answer, r#""result":{}"#);
    }
}

#[test]
fn the_alias_holds_under_a_service_manager_or_a_piped_script() {
    let sandbox = probe();
    for input in ["", "echo the script's next line\n"] {
        let ((mut stdin, mut feed), mut left) = (std::io::pipe().unwrap(), String::new());
        feed.write_all(input.as_bytes()).unwrap();
        let mut command = sandbox.command(["serve"]);
        command.envs([("CHANGEX_MCP_TRANSPORT", "http"), ("CHANGEX_MCP_PORT", "0")]);
        Listening::start(command.stdin(stdin.try_clone().unwrap()).stdout(Stdio::piped())).session();
        drop(feed);
        stdin.read_to_string(&mut left).unwrap();
        assert_eq!(left, input);
    }
}

#[test]
fn flags_win_over_the_aliases() {
    let sandbox = probe();
    let aliases = [
        ("CHANGEX_MCP_TRANSPORT", "sse"),
        ("CHANGEX_MCP_HOST", "127.0.0.2"),
        ("CHANGEX_MCP_PORT", "not read"),
        ("CHANGEX_MCP_PATH", "/aliased"),
        ("CHANGEX_MCP_TOKEN", "aliased"),
    ];
    let mut command = serve(&sandbox, &["--http", "--host", "127.0.0.1", "--path", "/flagged"]);
    let server = Listening::start(command.envs(aliases).env("BULKHEAD_HTTP_TOKEN", TOKEN));
    assert!(server.url.starts_with("http://127.0.0.1:"));
    assert_says(&server.stderr(), "/flagged (Streamable HTTP");
    server.greeting().bearer("aliased").send().expect(401);
    server.greeting().bearer(TOKEN).send().expect(200);

    let mut stdio = sandbox.command(["serve", "--stdio"]);
    stdio.envs(aliases);
    assert_still_answers(&Client::start(stdio, Lifecycle::Discover));
}

#[test]
fn the_token_can_come_from_a_file() {
    let sandbox = probe();
    sandbox.write(".bulkhead/http-token", format!("\u{feff}{TOKEN}\r\n"));
    let mut command = serve(&sandbox, &["--http", "--token-file", "~/.bulkhead/http-token"]);
    let server = Listening::start(command.env("BULKHEAD_HTTP_TOKEN", "other"));
    server.greeting().bearer("other").send().expect(401);
    server.greeting().bearer(TOKEN).send().expect(200);

    sandbox.write(".bulkhead/empty", "\n");
    for (file, words) in [(".bulkhead/empty", "is empty"), (".bulkhead/missing", "cannot read")] {
        sandbox.run(["serve", "--plugin", "absent", "--http", "--token-file", file]).fails_with(words);
    }
}

#[test]
fn no_grant_reaches_the_token_file() {
    let sandbox = TestPlugin::probe().sandbox("dirs.work = \"~/work\"");
    sandbox.write("work/token", TOKEN);
    sandbox.write("work/other", "harmless");
    let server = Listening::open(&sandbox, &["--http", "--token-file", "work/token"]);
    let read = |path: &str| {
        let request = server.stateless_call(call("file", json!({"op": "read", "path": path})));
        request.bearer(TOKEN).send().message()["result"].to_string()
    };
    assert_says(&read("other"), "harmless");
    assert_says(&read("token"), "forbidden");
}

#[test]
fn bad_options_say_what_is_wrong() {
    let flags: [(&[&str], &str); 9] = [
        (&["--http", "--sse"], "cannot be used with"),
        (&["--port", "9001"], "add --http"),
        (&["--http", "--port", "65536"], "--port"),
        (&["--http", "--host", "localhost:9000"], "no scheme, port or path"),
        (&["--http", "--path", "/a b"], "a path is made of"),
        (&["--http", "--path", "/a/../b"], "a path is made of"),
        (&["--http", "--allow-origin", "app.example"], "such as https://app.example"),
        (&["--http", "--allow-origin", "*"], "such as https://app.example"),
        (&["--http", "--token", "secret"], "unexpected argument"),
    ];
    for (arguments, words) in flags {
        attempt(arguments, &[]).fails_with(words);
    }
    attempt(&[], &[("CHANGEX_MCP_TRANSPORT", "websocket")]).fails_with("stdio, http or sse");
    attempt(&["--http"], &[("CHANGEX_MCP_PORT", "-1")]).fails_with("CHANGEX_MCP_PORT is not valid");
    attempt(&["--http"], &[("BULKHEAD_HTTP_TOKEN", "")]).fails_with("BULKHEAD_HTTP_TOKEN is required");
    for variable in ["BULKHEAD_HTTP_TOKEN", "CHANGEX_MCP_TOKEN"] {
        assert!(!attempt(&["--http"], &[(variable, "sésame")]).fails_with("one word of ASCII").contains("sésame"));
    }
}

#[test]
fn a_taken_port_is_reported() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    probe().run(["serve", "--http", "--port", &port]).fails_with("try another --port");
}
