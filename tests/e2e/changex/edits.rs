//! What `edit` accepts and refuses.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;

use super::session::*;

#[test]
fn the_four_ops_change_the_text_and_become_revisions() {
    let session = Session::of(&[FOX, "Summary"]);
    let edit = session.replace(FIRST, "quick", "swift").ok();
    assert_shape(&edit["op_id"], UUID);
    assert_eq!(json!([edit["seq"], edit["node_id"], edit["provenance_source"]]), json!([1, FIRST, "observed"]));
    assert_eq!(session.delete(FIRST, "lazy ").ok()["seq"], 2);
    session.insert(FIRST, Some("jumps"), " high").ok();
    session.restyle(SECOND, "Normal", "Heading 1").ok();

    assert_eq!(session.text(FIRST), "The swift brown fox jumps high over the dog.");
    let nodes = session.nodes();
    assert_eq!(nodes[0]["preview"], session.text(FIRST));
    assert_eq!(nodes[1]["style"], "Heading 1");
    assert_eq!(
        session.redlines(),
        ["The [-quick-]{+swift+} brown fox jumps{+ high+} over the [-lazy -]dog.", "Summary"]
    );
}

#[test]
fn an_insertion_follows_the_anchor_or_before_or_the_end() {
    let session = Session::of(&["one two three", ""]);
    session.call("edit", json!({"op": "insert_text_after", "node_id": FIRST, "before": "one", "text": "1"})).ok();
    let both = json!({"op": "insert_text_after", "node_id": FIRST, "before": "one", "anchor": "two", "text": "2"});
    session.call("edit", both).ok();
    session.insert(FIRST, None, "3").ok();
    session.insert(FIRST, Some(""), "x").refusal("before_mismatch");
    session.insert(SECOND, None, FOX).ok();
    assert_eq!(session.redlines(), ["one{+1+} two{+2+} three{+3+}".into(), format!("{{+{FOX}+}}")]);
}

#[test]
fn refusals_come_in_upstreams_order_and_leave_no_trace() {
    let session = Session::of(&[FOX]);
    let long = "this is not in the paragraph and is far too long";
    for (code, op, node, fields) in [
        ("unknown_op", "rewrite", "p:none", json!({})),
        ("missing_field", "replace_text", "p:none", json!({"after": "x"})),
        ("missing_field", "replace_text", FIRST, json!({"before": "quick", "after": ""})),
        ("missing_field", "replace_text", FIRST, json!({"before": "quick", "after": null})),
        ("missing_field", "delete_text", FIRST, json!({"before": ""})),
        ("missing_field", "insert_text_after", FIRST, json!({"anchor": "quick"})),
        ("missing_field", "set_paragraph_style", FIRST, json!({"style": "Title"})),
        ("missing_field", "set_paragraph_style", FIRST, json!({"before": "Normal"})),
        ("node_not_found", "delete_text", "p:none", json!({"before": long})),
        ("split_required", "delete_text", FIRST, json!({"before": long})),
        ("before_mismatch", "delete_text", FIRST, json!({"before": "Quick"})),
        ("before_mismatch", "replace_text", FIRST, json!({"before": "quick  brown", "after": "x"})),
        ("before_mismatch", "insert_text_after", FIRST, json!({"anchor": "cat", "text": "x"})),
        ("before_mismatch", "set_paragraph_style", FIRST, json!({"before": "normal", "style": "Title"})),
        ("unknown_style", "set_paragraph_style", FIRST, json!({"before": "Normal", "style": "Fancy"})),
        ("unknown_style", "set_paragraph_style", FIRST, json!({"before": "Normal", "style": "Strong"})),
    ] {
        let mut arguments = fields;
        (arguments["op"], arguments["node_id"]) = (json!(op), json!(node));
        assert_eq!(session.call("edit", arguments.clone()).error()["error"], code, "{arguments}");
    }
    assert_eq!(session.records().len(), 1);
    assert_eq!(session.text(FIRST), FOX);
    assert_eq!(session.replace(FIRST, "fox", "fox").ok()["seq"], 1);
}

#[test]
fn an_edit_may_cover_half_of_the_current_text() {
    let session = Session::of(&["ab cd efgh", "ab cd efg", "😀 😁abc", "ab cd efgh"]);
    session.delete(FIRST, "ab cd ").refusal("split_required");
    session.replace(FIRST, "ab", "u v wx").refusal("split_required");
    session.insert(FIRST, None, " u v w").refusal("split_required");
    session.replace(FIRST, "ab cd e", "ab cd f").refusal("split_required");
    session.replace(FIRST, "ab cd", "u v w").ok();
    session.replace(FIRST, " efgh", " x yz").ok();
    session.delete(SECOND, "ab cd").refusal("split_required");
    session.delete("p:00000003", "😀 😁").ok();

    let fourth = "p:00000004";
    session.insert(fourth, Some("ab cd efgh"), " i jk").ok();
    session.delete(fourth, "ab cd e").ok();
    session.delete(fourth, "fgh i").refusal("split_required");
}

#[test]
fn a_change_within_one_word_of_up_to_24_characters_is_exempt() {
    let (longest, too_long) = ("é".repeat(24), "é".repeat(25));
    let session = Session::of(&["Fees", &longest, &too_long, "Late fees"]);
    session.replace(FIRST, "Fees", "Costs and more").refusal("split_required");
    session.replace(FIRST, "Fees", &too_long).refusal("split_required");
    session.replace(FIRST, "Fees", "Costs").ok();
    session.replace(SECOND, &longest, "short").ok();
    session.replace("p:00000003", &too_long, "short").refusal("split_required");
    session.replace("p:00000004", "Late fees", "Interest").refusal("split_required");
    session.replace("p:00000004", "fees", "payments").ok();
    assert_eq!(session.redlines()[0], "[-Fees-]{+Costs+}");
}

#[test]
fn text_that_occurs_twice_needs_an_occurrence() {
    let session = Session::of(&["The fee, the late fee and the other fee are due."]);
    assert!(session.replace(FIRST, "fee", "sum").refusal("ambiguous_match").contains("occurrence"));
    session.delete(FIRST, "fee").refusal("ambiguous_match");
    session.insert(FIRST, Some("fee"), "s").refusal("ambiguous_match");
    let edit = |op: &str, occurrence: i32| {
        let fields =
            json!({"op": op, "node_id": FIRST, "before": "fee", "after": "sum", "text": "s", "occurrence": occurrence});
        session.call("edit", fields)
    };
    edit("replace_text", 0).refusal("invalid_argument");
    edit("replace_text", 4).refusal("before_mismatch");
    edit("replace_text", 2).ok();
    edit("insert_text_after", 2).ok();
    edit("delete_text", 1).ok();
    assert_eq!(session.redlines(), ["The [-fee-], the late [-fee-]{+sum+} and the other fee{+s+} are due."]);
}

#[test]
fn characters_that_xml_cannot_hold_are_refused_at_once() {
    let session = Session::of(&[FOX]);
    for text in ["a\u{b}b", "\0", "\u{1f}", "\u{fffe}", "\u{ffff}"] {
        session.replace(FIRST, "quick", text).refusal("invalid_argument");
        session.insert(FIRST, None, text).refusal("invalid_argument");
    }
    session
        .client
        .call("open_tracked", json!({"path": session.source, "author": "a\u{b}"}))
        .refusal("invalid_argument");
    assert_eq!(session.redlines(), [FOX]);
}

#[test]
fn new_text_stays_text_whatever_it_looks_like() {
    let texts =
        ["null", "[1]", "{}", "true", "30", "\"a\"", "</w:t>&amp;]]>", " a ", "a\u{2028}\u{2029}\u{85}b", "👩‍⚖️ عقد"];
    let session = Session::of(&vec![FOX; texts.len()]);
    for (id, text) in session.ids().iter().zip(texts) {
        session.replace(id, "quick", text).ok();
        assert_eq!(session.text(id), FOX.replace("quick", text));
    }
    assert_eq!(session.redlines(), texts.map(|text| FOX.replace("quick", &format!("[-quick-]{{+{text}+}}"))));
}

/// Writes the frames by hand, because a client library may reorder calls that it is given at once.
#[test]
fn edits_sent_together_run_in_order() {
    let session = Session::of(&["Revision 0 of the agreement"]);
    let client = json!({"name": "pipe", "version": "1"});
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
    let mut frames = format!("{}\n", json!({"jsonrpc": "2.0", "id": "hello", "method": "initialize", "params": hello}));
    frames += "{\"jsonrpc\": \"2.0\", \"method\": \"notifications/initialized\"}\n";
    for number in 0..20 {
        let (before, after) = (format!(" {number} "), format!(" {} ", number + 1));
        let handle = &session.opened["handle"];
        let edit = json!({"handle": handle, "op": "replace_text", "node_id": FIRST, "before": before, "after": after});
        let call = json!({"name": "edit", "arguments": edit});
        frames += &format!("{}\n", json!({"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": call}));
    }
    let mut server = server(&session.sandbox).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    server.stdin.as_mut().unwrap().write_all(frames.as_bytes()).unwrap();
    let replies: Vec<_> = BufReader::new(server.stdout.take().unwrap()).lines().take(21).collect();
    server.wait().unwrap();
    assert_eq!(session.text(FIRST), "Revision 20 of the agreement", "{replies:#?}");
}
