//! Against the real `changex` and `changex-mcp`, and the official Python MCP client.

use std::fs;
use std::path::Path;

use bulkhead_tests::docx::*;
use bulkhead_tests::{Client, Lifecycle, Run, binary, program};
use serde_json::json;

use super::journal::assert_chain;
use super::oracle::{Branch, Package, Verdict};
use super::session::*;

pub fn verify(session: &Session) -> Run {
    let mut command = session.sandbox.program(program("changex"));
    Run::of(command.arg("verify").arg(session.journal_path()).arg("--baseline").arg(&session.source))
}

#[test]
#[ignore = "slow group programs: needs changex"]
fn changex_verify_accepts_our_journal_until_it_is_altered() {
    let document = Docx::new(plain(FOX) + &table(&[&["Fees"]])).footer(&plain("one and one and one"));
    let mut session = Session::unopened(&document.bytes());
    session.open_with(json!({"author": AUTHOR, "agent_context": {"model": "modèle", "vendor": "v"}}));
    let ids = session.ids();
    session.replace(FIRST, "quick", "é\t\"😀\"\u{85}\u{2028}\u{2029}\\").ok();
    let restyle = session.restyle(FIRST, "Normal", "Heading 1").ok();
    session.reject(&restyle).ok();
    session.accept(&restyle).ok();
    session.replace(&ids[1], "Fees", "Costs").ok();
    let edit = json!({
        "op": "delete_text", "node_id": ids[2], "before": "one", "occurrence": 2,
        "rationale": "a\u{1}\u{7f}\nb", "prompt": "p", "turn_id": "t",
    });
    session.call("edit", edit).ok();
    session.crash();
    fs::write(session.journal_path(), session.journal() + r#"{"type": "op", "op_"#).unwrap();
    session.insert(FIRST, None, "!").ok();
    verify(&session).ok();

    fs::write(session.journal_path(), session.journal().replace("Costs", "Gifts")).unwrap();
    assert_eq!(verify(&session).code, Some(1));
}

#[test]
#[ignore = "slow group programs: needs changex and changex-mcp"]
fn we_resume_a_journal_that_changex_mcp_wrote() {
    // Upstream does not see the pending insertion, so its first "fee" is our second.
    let pending = paragraph(&[&inserted(1, "Counsel", "A fee. "), &run("One fee and another fee are due.")]);
    let body = [plain(FOX), table(&[&["Cell"]]), pending, plain("abc, then ab and c, then abc again")];
    let mut session = Session::unopened(&Docx::new(body.concat()).bytes());
    session.client = Client::start(session.sandbox.program(program("changex-mcp")), Lifecycle::Initialize);
    session.open_with(json!({"agent_context": {"model": AUTHOR}}));
    let id = session.opened["session_id"].clone();
    session.replace(FIRST, "quick", "swift é").ok();
    session.restyle(FIRST, "Normal", "Heading 1").ok();
    let rejected = session.delete(FIRST, "lazy ").ok();
    session.reject(&rejected).ok();
    session.replace(SECOND, "fee", "sum").ok();
    // Nor does it match across an earlier edit, so it deletes the last "abc".
    session.replace("p:00000003", "a", "a").ok();
    session.delete("p:00000003", "abc").ok();

    session.crash();
    session.reopen();
    assert_eq!(session.opened["session_id"], id);
    assert_eq!(session.nodes()[0]["style"], "Heading 1");
    session.accept(&rejected).ok();
    assert_eq!(session.insert(FIRST, Some("fox"), "es").ok()["seq"], 7);
    let redlines = session.redlines();
    assert_eq!(redlines[0], "The [-quick-]{+swift é+} brown fox{+es+} jumps over the [-lazy -]dog.");
    assert_eq!(redlines[2], "(+A fee. +)One [-fee-]{+sum+} and another fee are due.");
    assert!(redlines[3].ends_with("bc, then ab and c, then [-abc-] again"), "{}", redlines[3]);
    assert_chain(&session.records());
    verify(&session).ok();
}

#[test]
#[ignore = "slow group programs: needs changex-mcp"]
fn changex_mcp_resumes_our_journal_and_we_take_it_back() {
    let mut session = Session::of(&[FOX]);
    session.replace(FIRST, "quick", "swift").ok();
    session.client = Client::start(session.sandbox.program(program("changex-mcp")), Lifecycle::Initialize);
    session.open_with(json!({"agent_context": {"model": AUTHOR}}));
    session.delete(FIRST, "lazy ").ok();
    assert_eq!(Package::read(&session.save()).texts(Branch::Choice), ["The swift brown fox jumps over the dog."]);
    std::fs::remove_file(session.out()).unwrap();
    session.crash();
    session.reopen();
    session.insert(FIRST, Some("fox"), "es").ok();
    assert_eq!(session.redlines(), ["The [-quick-]{+swift+} brown fox{+es+} jumps over the [-lazy -]dog."]);
}

#[test]
#[ignore = "slow group programs: needs changex"]
fn we_resume_the_paragraph_ops_of_upstreams_command_line() {
    let with_id = |(number, text)| plain(text).replace("<w:p>", &format!(r#"<w:p w14:paraId="0A00000{number}">"#));
    let body: String = (1..).zip(["one", "two", "three", "four"]).map(with_id).collect();
    let mut session = Session::unopened(&Docx::new(body).bytes());
    let ops = json!([
        {"kind": "node.insert", "node_kind": "paragraph", "position": 0, "value": {"text": "first", "style": "Heading 1"}},
        {"kind": "node.delete", "node_id": "p:0A000002", "value": {"text": "two", "style": "Normal"}},
        {"kind": "node.move", "node_id": "p:0A000001", "from_index": 1, "to_index": 4},
        {"kind": "format.run", "node_id": "p:0A000003", "props": {"bold": true}, "before": {"bold": false}},
        {"kind": "node.insert", "node_kind": "paragraph", "position": 99, "value": {"text": "the very last"}},
        {"kind": "text.replace", "node_id": "p:000003", "before": "last", "after": "end"},
    ]);
    let (ops, theirs) = (session.sandbox.write("ops.json", ops.to_string()), session.sandbox.path("theirs.docx"));
    let mut track = session.sandbox.program(program("changex"));
    track.arg("track").args([&session.source, &ops]).args(["--author", AUTHOR, "--out"]).arg(&theirs);
    Run::of(track.arg("--changex").arg(session.journal_path())).ok();

    session.reopen();
    let expected = ["first", "three", "one", "four", "the very end"];
    assert_eq!(session.lines(), expected);
    let (ours, theirs) =
        (session.accepted(), Package::read(&fs::read(theirs).unwrap()).resolved(AUTHOR, Verdict::Accept));
    assert_eq!(ours.texts(Branch::Choice), expected);
    // Upstream's own file has the same paragraphs, but it puts each new one at the end whatever its position.
    for accepted in [&ours, &theirs] {
        let mut looks = accepted.looks("w:pStyle", "w:val");
        looks.sort();
        assert_eq!(
            looks.iter().map(|(text, _)| text).collect::<Vec<_>>(),
            ["first", "four", "one", "the very end", "three"]
        );
    }
    assert_eq!((ours.all("w:b").len(), ours.looks("w:pStyle", "w:val")[0].1), (1, Some("Heading1")));
    session.relocate("p:000001", "after", "p:000002").ok();
    assert_eq!(session.accepted().texts(Branch::Choice), ["three", "one", "first", "four", "the very end"]);
    verify(&session).ok();
}

#[test]
#[ignore = "slow group programs: needs python-with-mcp"]
fn the_official_python_client_completes_the_end_to_end_example() {
    let python = program("python-with-mcp");
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("python/changex_example.py");
    for mode in ["legacy", "2026-07-28"] {
        let session = Session::unopened(&Docx::of(&["Report", FOX]).bytes());
        let mut command = session.sandbox.program(&python);
        Run::of(command.arg(&script).arg(mode).args([&binary(), &session.source, &session.out()])).ok();
        let saved = Package::read(&fs::read(session.out()).unwrap());
        assert_eq!(saved.damage(&Package::read(&session.original), "example-model"), None);
        assert_eq!(saved.redlines("example-model")[1], FOX.replace("quick", "[-quick-]{+swift+}"));
        assert_eq!(saved.all("w:pPrChange").len(), 1);
    }
}
