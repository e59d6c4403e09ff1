use serde_json::{Value, json};

use super::pipes::Piped;
use super::{Listening, assert_says, call, endless_call, initialize, ping, probe};

type Ask<'a> = &'a mut dyn FnMut(&[u8]) -> Value;

fn on_every_transport(test: impl Fn(Ask)) {
    let sandbox = probe();
    let mut stdio = Piped::greeted(&mut sandbox.command(["serve"]));
    let (http, sse) = (Listening::open(&sandbox, &["--http"]), Listening::open(&sandbox, &["--sse"]));
    let (http_session, (sse_session, mut events)) = (http.session(), sse.sse_session());
    let transports: [Ask; 3] = [
        &mut |frame| {
            stdio.send(frame);
            stdio.message()
        },
        &mut |frame| http_session.body(frame).send().expect(200).message(),
        &mut |frame| {
            sse_session.body(frame).send().expect(202);
            events.message()
        },
    ];
    for ask in transports {
        test(ask);
        assert_eq!(ask(ping().to_string().as_bytes()), json!({"jsonrpc": "2.0", "id": "ping", "result": {}}));
    }
}

/// The id comes last, as from the TypeScript SDK, and after one that is not the request's.
fn request(method: &str, params: &str) -> Vec<u8> {
    format!(r#"{{"method":"{method}","params":{params},"x":{{"id":0}},"jsonrpc":"2.0","id":7}}"#).into()
}

fn tool_call(tool: &str, arguments: &str) -> Vec<u8> {
    request("tools/call", &format!(r#"{{"name":"{tool}","arguments":{arguments}}}"#))
}

fn nested(levels: usize) -> String {
    format!(r#"{{"a":{}{}}}"#, "[".repeat(levels - 1), "]".repeat(levels - 1))
}

fn zeros(count: usize) -> String {
    format!(r#"{{"a":[{}0]}}"#, "0,".repeat(count - 1))
}

fn quoted(text: &str) -> String {
    json!(text).to_string()
}

#[track_caller]
fn assert_refused(answer: &Value, code: i32, words: &str) {
    assert_eq!((&answer["id"], &answer["error"]["code"]), (&json!(7), &json!(code)), "{words}: {answer}");
    assert_says(answer["error"]["message"].as_str().unwrap(), words);
}

#[test]
fn a_request_that_cannot_be_served_is_answered_under_its_id() {
    let mut latin = tool_call("echo", r#"{"text":"?"}"#);
    *latin.iter_mut().find(|byte| **byte == b'?').unwrap() = 0xe9;
    let cases = [
        (tool_call("echo", r#"{"text":"cut \ud83d"}"#), -32700, "Send the whole character"),
        (tool_call("echo", r#"{"text":"\ude00 cut"}"#), -32700, "half of a character"),
        (tool_call("echo", r#"{"\ud83d\n":1}"#), -32700, "half of a character"),
        (tool_call("echo", &quoted(r#"{"text":"\ud83d"}"#)), -32700, "half of a character"),
        (latin, -32700, "not UTF-8"),
        (tool_call("echo", r#"{"text":NaN,}"#), -32700, "not valid JSON"),
        (br#"{"jsonrpc":"2.0","id":7,"method":"ping","params":{"#.into(), -32700, "not valid JSON"),
        (tool_call("echo", &nested(200)), -32600, "100 levels"),
        (tool_call("echo", &quoted(&nested(200))), -32600, "100 levels"),
        (tool_call("echo", &quoted(&zeros(500_000))), -32600, "500000 values"),
        (tool_call("echo", r#"{"a":{"\u0024serde_json::private::RawValue":"[0]"}}"#), -32600, "is reserved"),
        (tool_call("echo", "[1]"), -32602, "`arguments` must be an object"),
        (tool_call("echo", &quoted("[1]")), -32602, "`arguments` must be an object"),
        (request("tools/call", "null"), -32602, "missing field `name`"),
        (request("prompts/get", r#"{"name":5}"#), -32602, "expected a string"),
        (request("resources/read", "{}"), -32602, "missing field `uri`"),
        (request("tools/call", "[1]"), -32600, "objects as `params`"),
        (br#"{"id":7,"method":"ping"}"#.into(), -32600, "jsonrpc"),
        (br#"{"jsonrpc":"2.0","id":7}"#.into(), -32600, "`method`"),
        (request("no/such", "{}"), -32601, "no/such"),
    ];
    on_every_transport(|ask| cases.iter().for_each(|(frame, code, words)| assert_refused(&ask(frame), *code, words)));
}

#[test]
fn an_oversized_request_is_answered_under_its_id() {
    let oversized = tool_call("echo", &format!(r#"{{"text":"{}"}}"#, "x".repeat(17 << 20)));
    on_every_transport(|ask| assert_refused(&ask(&oversized), -32600, "at most 16 MiB"));
}

#[test]
fn the_limits_on_values_and_levels_are_exact() {
    let sandbox = probe();
    let mut server = Piped::greeted(&mut sandbox.command(["serve"]));
    // The request around them has eight values and one level.
    for (most, too_many, words) in [(zeros(499_992), zeros(499_993), "values"), (nested(99), nested(100), "levels")] {
        server.send(request("ping", &most));
        assert_eq!(server.message()["result"], json!({}));
        server.send(request("ping", &too_many));
        assert_refused(&server.message(), -32600, words);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_flood_of_tiny_values_is_not_parsed() {
    let sandbox = probe();
    let mut server = Piped::greeted(&mut sandbox.command(["serve"]));
    server.send(tool_call("echo", &zeros(7_500_000)));
    assert_refused(&server.message(), -32600, "500000 values");
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
    let peak_kb: u64 = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse().unwrap();
    assert!(peak_kb < 200 << 10, "{peak_kb} kB");
}

#[test]
fn each_request_of_a_batch_is_refused() {
    let notice = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    let batch = json!([ping(), notice, call("echo", json!({"id": 9}))]).to_string();
    on_every_transport(|ask| {
        let answers = ask(batch.as_bytes());
        assert_eq!(
            Vec::from_iter(answers.as_array().unwrap().iter().map(|one| &one["id"])),
            [&json!("ping"), &json!(1)]
        );
        assert_says(&answers[1].to_string(), "send each message by itself");
    });
}

#[test]
fn a_request_whose_meaning_is_plain_is_mended() {
    let text = r#"😀 \ud83d "[{"#;
    let arguments = json!({"text": text}).to_string().replace('😀', r"\ud83d\ude00");
    on_every_transport(|ask| {
        for nothing in ["null", r#""""#, r#"" {} ""#] {
            assert_eq!(ask(&tool_call("context", nothing))["result"]["structuredContent"]["request_id"], "7");
        }
        for frame in [tool_call("echo", &arguments), tool_call("echo", &quoted(&arguments))] {
            assert_eq!(ask(&frame)["result"]["structuredContent"]["text"], text);
            assert_eq!(ask(&[b"\xef\xbb\xbf", &*frame, b"\r"].concat())["result"]["structuredContent"]["text"], text);
        }
        assert_eq!(ask(&request("tools/list", "null"))["result"]["tools"][0]["name"], "echo");
        let greeting = request("prompts/get", r#"{"name":"greet","arguments":"{\"whom\":\"all\"}"}"#);
        assert_eq!(ask(&greeting)["result"]["messages"][0]["content"]["text"], "Greet all.");
    });
}

#[test]
fn a_request_without_a_session_is_mended_or_refused_alike() {
    let sandbox = probe();
    let server = Listening::open(&sandbox, &["--http"]);
    let request = server.stateless_call(call("echo", json!(r#"{"text":"hello"}"#)));
    assert_eq!(request.send().message()["result"]["structuredContent"]["text"], "hello");
    assert_refused(&request.body(tool_call("echo", &nested(200))).send().expect(400).message(), -32600, "100 levels");
}

#[test]
fn stdio_answers_all_but_notifications_and_responses() {
    let sandbox = probe();
    let mut server = Piped::start(&mut sandbox.command(["serve"]));
    for unanswered in [
        "",
        r#"{"jsonrpc":"2.0","id":1,"result":{}}"#,
        r#"{"jsonrpc":"2.0","id":1,"error":"\ud83d"}"#,
        r#"{"jsonrpc":"2.0","method":"notifications/x","params":{"a":"\ud83d"}}"#,
    ] {
        server.send(unanswered);
    }
    server.send(request("initialize", "{}"));
    assert_refused(&server.message(), -32602, "missing field `protocolVersion`");
    for nameless in ["not json", "[]", r#"{"jsonrpc":"2.0","id":null,"method":"ping"}"#, r#"{"method":"ping","#] {
        server.send(nameless);
        let answer = server.message();
        assert!(answer["error"].is_object() && answer.get("id").is_none(), "{answer}");
    }
    server.send(r#"{"jsonrpc":"2.0","id":123456789012345678901234567890,"method":"ping"}"#);
    assert_says(&server.line(), r#""id":123456789012345678901234567890,"error""#);

    server.send(initialize().to_string());
    assert_eq!(server.message()["id"], 0);
    server.send(endless_call().to_string());
    assert_eq!(server.message()["params"]["progressToken"], "endless");
    server.send(endless_call().to_string());
    assert_says(&server.line(), "use a new id");
}
