//! `serve --http` as an OAuth resource server, for the real `oidc-provider`.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bulkhead_tests::browser::Browser;
use bulkhead_tests::identity::Provider;
use bulkhead_tests::service::free_address;
use bulkhead_tests::{Run, Sandbox, TestPlugin, docx, in_project, program};
use serde_json::{Value, json};

use super::wire::Request;
use super::{Listening, assert_says, call, initialize, initialized, ping, probe, serve};

const URL: &str = "https://mcp.example/mcp";

fn listen(sandbox: &Sandbox, provider: &Provider) -> Listening {
    let flags = format!("--http --oauth-issuer {} --public-url {URL} --oauth-scope mcp", provider.issuer());
    let allowed = ["--allow-person", "Ann@example.com", "--allow-person", "bob"];
    Listening::open(sandbox, &flags.split(' ').chain(allowed).collect::<Vec<_>>())
}

fn token(provider: &Provider, person: &str) -> String {
    provider.mint(&format!("person={person}&audience={URL}"))
}

/// The result of a call without a session.
fn call_as(server: &Listening, token: &str, tool: &str, arguments: Value) -> Value {
    let result = server.stateless_call(call(tool, arguments)).bearer(token).send().expect(200).message();
    serde_json::from_str(result["result"]["content"][0]["text"].as_str().unwrap()).unwrap()
}

#[test]
fn oauth_needs_a_list_a_public_url_and_a_provider_that_answers() {
    let sandbox = probe();
    let start = |flags: &str| Run::of(&mut serve(&sandbox, &flags.split(' ').collect::<Vec<_>>()));
    start(&format!("--http --oauth-issuer https://id.example --public-url {URL}")).fails_with("--allow-person");
    start("--http --oauth-issuer https://id.example --allow-person ann").fails_with("--public-url");
    let all =
        |transport, issuer: &str| format!("{transport} --oauth-issuer {issuer} --public-url {URL} --allow-person ann");
    start(&all("--sse", "https://id.example")).fails_with("needs --http");
    start(&all("--http", "http://id.example")).fails_with("must be an HTTPS URL");
    let silent = bulkhead_tests::web::Server::start(|_| bulkhead_tests::web::Response::new(404));
    start(&all("--http", &silent.origin())).fails_with("publishes no OAuth metadata");
}

#[test]
#[ignore = "slow group logins: needs oidc-provider"]
fn only_a_listed_person_with_a_live_token_for_this_server_comes_in() {
    let (sandbox, provider, other) = (probe(), Provider::start(), Provider::start());
    let server = listen(&sandbox, &provider);
    let greeting = server.post(&initialize()).header("host", "mcp.example");
    let challenge = greeting.send().expect(401);
    let place = "https://mcp.example/.well-known/oauth-protected-resource/mcp";
    assert_eq!(
        challenge.header("www-authenticate"),
        Some(&*format!(r#"Bearer resource_metadata="{place}", scope="mcp""#))
    );
    let described =
        Browser::default().open(&place.replace("https://mcp.example", server.url.trim_end_matches("/mcp"))).json();
    assert_eq!(
        (&described["resource"], &described["authorization_servers"]),
        (&json!(URL), &json!([provider.issuer()]))
    );

    let ann = token(&provider, "ann");
    greeting.bearer(&ann).send().expect(200);
    greeting.bearer(&provider.mint(&format!("person=bob&audience={URL}&alg=ES256"))).send().expect(200);
    let [head, claims, signature] = ann.split('.').collect::<Vec<_>>()[..] else { panic!("{ann}") };
    let headed = |alg: &str| BASE64_URL_SAFE_NO_PAD.encode(json!({"alg": alg, "kid": "rsa"}).to_string());
    let eves = token(&provider, "eve");
    for (token, status, words) in [
        (provider.mint("person=ann&audience=https://other.example/mcp"), 401, "not meant for"),
        (provider.mint(&format!("person=ann&audience={URL}&seconds=-60")), 401, "expired"),
        (token(&other, "ann"), 401, "no key of the provider's"),
        (format!("{head}.{claims}.{}", eves.rsplit('.').next().unwrap()), 401, "no key of the provider's"),
        (format!("{}.{claims}.", headed("none")), 401, "not a signed JWT"),
        (format!("{}.{claims}.{signature}", headed("HS256")), 401, "no key of the provider's"),
        ("opaque".into(), 401, "not a signed JWT"),
        (eves.clone(), 403, "eve@example.com (eve) is not on this server's list"),
        (token(&provider, "unverified-ann"), 403, "not on this server's list"),
        (provider.mint(&format!("person=ann&audience={URL}&scope=openid")), 403, "lacks the scope mcp"),
    ] {
        greeting.bearer(&token).send().refused(status, words);
    }
}

#[test]
#[ignore = "slow group logins: needs oidc-provider"]
fn the_audit_names_people_and_none_can_use_anothers_session_handle_or_approval() {
    let (sandbox, provider, backend) = (Sandbox::new(), Provider::start(), crate::host::agreeable_server());
    sandbox.install(&TestPlugin::probe());
    sandbox.configure_trusting(&format!(
        "[plugins.probe]\nendpoints.api = \"{}\"\n[plugins.changex]\ndirs.documents = \"~/work\"",
        backend.origin()
    ));
    sandbox.init_approver();
    sandbox.write("work/a.docx", docx::Docx::of(&["One."]).bytes());
    let server = listen(&sandbox, &provider);
    let [ann, bob] = ["ann", "bob"].map(|person| token(&provider, person));

    let greeted = server.post(&initialize()).bearer(&ann).send().expect(200);
    let session: Request = server.request("POST").header("mcp-session-id", greeted.header("mcp-session-id").unwrap());
    session.json(&initialized()).bearer(&ann).send().expect(202);
    for method in ["POST", "GET", "DELETE"] {
        session.json(&ping()).method(method).bearer(&bob).send().refused(404, "no such session");
    }
    session.json(&ping()).bearer(&ann).send().expect(200);

    let open = |token| json!({"handle": call_as(&server, token, "open_tracked", json!({"path": "a.docx"}))["handle"]});
    let (anns, bobs) = (open(&ann), open(&bob));
    assert!(anns["handle"].is_string() && bobs["handle"].is_string() && anns != bobs, "{anns} {bobs}");
    for tool in ["get_outline", "close_document"] {
        assert_says(&call_as(&server, &bob, tool, anns.clone()).to_string(), "not a known handle");
    }
    assert_says(&call_as(&server, &ann, "get_outline", anns).to_string(), "One.");

    let launch = |token| call_as(&server, token, "request", json!({"method": "POST", "target": "/items/launch"}));
    assert_says(&sandbox.approve(launch(&ann)["error"]["reference"].as_str().unwrap()), "ann@example.com (ann)");
    assert_eq!((&launch(&bob)["error"]["code"], &launch(&ann)["status"]), (&json!("policy_denied"), &json!(200)));
    let records = sandbox.records(&["--person", "bob", "--event", "call"]);
    assert!(
        records.len() == 4 && records.iter().all(|record| record["person"] == "bob@example.com (bob)"),
        "{records:?}"
    );
}

#[test]
#[ignore = "slow group logins: needs oidc-provider"]
fn nobody_stops_anothers_job() {
    let (sandbox, provider) = (
        TestPlugin::probe().sandbox(&format!("programs.child.path = {:?}", env!("CARGO_BIN_EXE_puppet"))),
        Provider::start(),
    );
    let server = listen(&sandbox, &provider);
    let [ann, bob] = ["ann", "bob"].map(|person| token(&provider, person));
    let job = call_as(
        &server,
        &ann,
        "program",
        json!({"op": "start", "steps": [{"shape": "any", "arguments": ["--", "sleep", "60000"]}]}),
    );
    let stop = |token| call_as(&server, token, "program", json!({"op": "stop", "id": job["id"]})).to_string();
    assert_says(&stop(&bob), "someone else started");
    assert!(!stop(&ann).contains("error"));
}

#[test]
#[ignore = "slow group logins: needs oidc-provider and the Python MCP client"]
fn a_real_client_finds_the_provider_and_logs_its_user_in() {
    let (sandbox, provider, address) = (probe(), Provider::start(), free_address());
    let url = format!("http://{address}/mcp");
    let flags = format!(
        "serve --http --host {} --port {} --oauth-issuer {} --public-url {url} --oauth-scope mcp --allow-person *@example.com",
        address.ip(),
        address.port(),
        provider.issuer()
    );
    let _server = Listening::start(&mut sandbox.command(flags.split(' ')));
    let callback =
        bulkhead_tests::web::Server::start(|request| bulkhead_tests::web::Response::new(200).body(&*request.target));
    let mut client = sandbox.program(program("python-with-mcp"));
    client.arg(in_project("tests/python/oauth_client.py")).arg(&url).arg(callback.origin());
    let run =
        Run::visiting(client, &[], "Visit:", |page| _ = sandbox.write("answer", provider.consent("ann", page).text));
    assert_says(&run.ok(), "let in");
    assert_eq!(sandbox.records(&["--event", "call"])[0]["person"], "ann@example.com (ann)");
}
