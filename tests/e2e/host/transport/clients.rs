use bulkhead_tests::{Run, program};

use super::{Listening, TOKEN, assert_says, probe};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/python/transport_example.py");

fn use_the_python_client(transport: &str, mode: &str, revision: &str) {
    let python = program("python-with-mcp");
    let sandbox = probe();
    let server = Listening::with_token(&sandbox, &[transport]);
    let mut client = sandbox.program(python);
    client.args([SCRIPT, transport, mode, &server.url]).arg(server.stderr.path()).env("TOKEN", TOKEN);
    assert_eq!(Run::of(&mut client).ok().trim(), revision);
    assert_says(&server.stderr(), r#""client":"python-example""#);
    assert!(!server.stderr().contains(TOKEN));
}

#[test]
#[ignore = "slow group programs: needs python-with-mcp"]
fn the_official_client_works_over_streamable_http_without_a_handshake() {
    use_the_python_client("--http", "auto", "2026-07-28");
}

#[test]
#[ignore = "slow group programs: needs python-with-mcp"]
fn the_official_client_works_over_streamable_http_with_a_session() {
    use_the_python_client("--http", "legacy", "2025-11-25");
}

#[test]
#[ignore = "slow group programs: needs python-with-mcp"]
fn the_official_client_works_over_sse() {
    use_the_python_client("--sse", "legacy", "2025-11-25");
}

#[test]
#[ignore = "slow group programs: needs python-with-mcp"]
fn the_official_client_works_over_sse_without_a_handshake() {
    use_the_python_client("--sse", "auto", "2026-07-28");
}
