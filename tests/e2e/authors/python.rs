use std::fs;

use bulkhead_tests::{Author, Run, assert_says};
use serde_json::json;

use super::Walk;
use super::sampler::{self, Sampler};

const REBUILDING: &str = "componentize.py";

#[test]
#[ignore = "slow group languages: needs Python and PyPI"]
fn from_the_template_to_the_tracker() {
    let walk = Walk::new("python", ["python3", "-m unittest"]);
    let line = "    if not name.strip():";
    let crash = format!("    if name == 'crash':\n        print('about to crash')\n        int('boom')\n{line}");
    walk.through_the_template(("plugin.py", line, &crash), "failed");
    let _backend = walk.through_the_tracker("python");
    let half = walk.author.sandbox.run(["call", "create_issue", r#"{"title": "half"}"#]);
    half.fails_with("the plugin tracker ran `create_issue`, and its result breaks its own output schema");
}

#[test]
#[ignore = "slow group languages: needs Python and PyPI"]
fn each_function_works_natively_and_as_a_component() {
    let sampler = Sampler::new("python");
    let author = &sampler.author;
    for name in ["notes.txt", "unused.py", ".env"] {
        author.write(name, "KEY = 'not for the package'");
    }
    assert_says(&author.pack_and_install(), "sampler: being imported");
    sampler.check_on_the_fake_host(&author.folder.join(".venv/bin/python").to_string_lossy(), "drive.py");
    let client = sampler.check_as_a_component();
    let package = fs::read(author.folder.join("sampler.wasm")).unwrap();
    assert!(!String::from_utf8_lossy(&package).contains("not for the package"));
    assert_says(&client.call("read_notes", json!({})).refused("failed"), "from its folder data");

    let libraries = client.call("libraries", json!({"origin": sampler.backend.origin()})).ok();
    assert_eq!(libraries, json!(["/open/httpx?q=%C3%A9", "/open/httpx2", "[1]", "/open/urllib"]));
    let standard = |module: &str| client.call("standard", json!({"module": module}));
    let expected = json!([
        "2026-07-01T00:00:00+02:00",
        ["a", "あ", "☃"],
        [["a", "b"], "late", "fractions", 1],
        ["2.8.2", 5],
        "Packed along\n"
    ]);
    assert_eq!(standard("fractions").ok(), expected);
    assert_says(&standard("unused").refused("failed"), "No such file");
    assert_says(&client.stderr(), "WARNING:root:logged");

    let typed =
        |to| client.call("typed", json!({"lines": [{"due": "2026-05-01", "tags": ["a"]}], "to": to, "pair": [1.0, 2]}));
    assert_eq!(
        typed(json!({"city": "Bern"})).ok()["kinds"],
        json!(["Line", "date", "Color", "set", "dict", "int", "float"])
    );
    assert_eq!(typed(json!({"due": "2026-05-02"})).ok()["kinds"][4], "Line");
    assert_says(&typed(json!({"due": "soon"})).text, "invalid arguments: `to`: `city` is missing, or `due`: Invalid");
    let tool = client.tools().into_iter().find(|tool| tool["name"] == "typed").unwrap();
    assert_eq!(tool["description"], "Takes types.");
    for words in ["Two numbers.", "The last day."] {
        assert_says(&tool["inputSchema"].to_string(), words);
    }

    author.edit("late.py", "late", "later");
    assert!(!author.pack_and_install().contains(REBUILDING));
    assert_eq!(standard("fractions").ok()[2][1], "later");
}

#[test]
#[ignore = "slow group languages: needs Python and PyPI"]
fn what_cannot_work_is_refused_with_its_name() {
    let author = Author::new("faulty", "python");
    author.write("requirements.txt", "pydantic>=2\r\n");
    let pack = |body: &str| {
        let head = "from bulkhead import Dir, Plugin\nplugin = Plugin()\n@plugin.tool\n";
        // It is not imported, but keeps the libraries the same from one pack to the next.
        author.write("other.py", "import pydantic");
        author.write("plugin.py", format!("{head}{body}"));
        author.bulkhead("plugin pack")
    };
    let late = |line: &str| format!("def act() -> None:\n    'Acts.'\n    {line}\n");
    for (body, words) in [
        (late("from pydantic import BaseModel"), "plugin.py, line 6: pydantic needs the native code of pydantic_core"),
        (late("pass\nfrom pydantic import BaseModel"), "Use dataclasses or TypedDicts"),
        (late("import subprocess"), "line 6: subprocess starts processes, which a component cannot do"),
        (late("import ssl"), "ssl needs _ssl, a part of Python that a component lacks. Use httpx"),
        (late("import yaml"), "there is no module yaml. If it is part of a library, add that to requirements.txt"),
        (late("pass\nDir('notes').roots()"), "only during a call"),
        (late("1 +"), "SyntaxError"),
        ("def act(count): 'Acts.'".into(), "act: `count` needs a type hint"),
        ("def act(count: complex): 'Acts.'".into(), "complex has no form in JSON"),
        ("def act(): pass".into(), "a docstring in Python"),
    ] {
        assert!(!pack(&body).fails_with(words).contains("RUST_BACKTRACE"));
    }
    author.write("data/large.bin", "");
    let large = fs::File::options().write(true).open(author.folder.join("data/large.bin")).unwrap();
    large.set_len(257 << 20).unwrap();
    pack(&late("pass")).fails_with("more than 256 MiB; move out what it does not need, such as data/large.bin");
    assert!(!author.folder.join("faulty.wasm").exists());
}

#[test]
#[ignore = "slow group languages: needs Python and PyPI"]
fn a_plugin_without_the_sdk_gets_its_pinned_libraries_and_says_why_it_crashed() {
    let (author, backend) = sampler::without_sdk("python");
    let act = |text: &str| Run::of(author.sandbox.command(["call", "act"]).arg(json!({"text": text}).to_string()));
    assert_eq!(act("2026-05-07").json(), json!([201, "2.8.2", "name = \"bare\""]));
    assert_eq!(backend.requests()[0].target, "/items/7");
    let crashed = act("soon").stdout;
    assert!(crashed.contains("ValueError: time data 'soon'") && !crashed.contains("RUST_BACKTRACE"), "{crashed}");
}
