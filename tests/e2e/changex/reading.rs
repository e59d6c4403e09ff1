//! Search, ranges, headings and list numbers.

use bulkhead_tests::docx::*;
use serde_json::{Value, json};

use super::session::*;

fn matches(session: &Session, arguments: Value) -> Vec<Value> {
    session.call("find_text", arguments).ok()["matches"].as_array().unwrap().clone()
}

#[test]
fn search_reaches_every_part_and_forgives_quotes_and_spaces() {
    let text = "the Customer’s\u{a0} “Fee”";
    let split = paragraph(&[&run("the Cust"), &bold("omer’s\u{a0} “Fee”"), &text_box(&plain(text))]);
    let document = Docx::new(split + &table(&[&[text]])).header(&plain(text)).footnote(&plain(text));
    let session = Session::open(&document.bytes());
    let found = matches(&session, json!({"query": "customer's \"fee\""}));
    let locations: Vec<_> = found.iter().map(|found| string(&found["location"])).collect();
    assert_eq!(locations, ["body", "text_box", "table", "header", "footnote"]);
    assert!(found.iter().all(|found| found["text"] == text[4..] && found["context"] == text));
    assert!(matches(&session, json!({"query": "customer's", "match_case": true})).is_empty());
    let page = session.call("find_text", json!({"query": "fee", "cursor": "1", "limit": 2})).ok();
    assert_eq!(json!([page["total"], page["next_cursor"], page["matches"][1]["location"]]), json!([5, "3", "table"]));
    session.call("find_text", json!({"query": " "})).refusal("missing_field");
}

#[test]
fn a_match_is_ready_for_edit() {
    let session = Session::of(&[&format!("İ Fee, fee and fee. {}", "x".repeat(200))]);
    let last = matches(&session, json!({"query": "FEE"})).pop().unwrap();
    assert!(string(&last["context"]).ends_with("x…"));
    session.edit("delete_text", FIRST, json!({"before": last["text"], "occurrence": last["occurrence"]})).ok();
    assert!(session.text(FIRST).starts_with("İ Fee, fee and . "));
    assert_eq!(matches(&session, json!({"query": "FEE"})).len(), 2);
}

#[test]
fn a_near_miss_shows_the_exact_text() {
    let session = Session::of(&["Within 30\u{a0}days of the Customer’s order, and not later than that."]);
    let detail = session.delete(FIRST, "30 days of the Customer's").refusal("before_mismatch");
    assert!(detail.ends_with(": 30\u{a0}days of the Customer’s") && detail.contains("U+00A0, U+2019"), "{detail}");
    assert!(!session.delete(FIRST, "31 days").refusal("before_mismatch").contains("exact text is"));
}

#[test]
fn a_range_is_read_in_one_call_up_to_a_limit() {
    let session = Session::of(&["text"; 510]);
    let new = session.add("after", FIRST, "new");
    let read = |first: &str, last: &str| session.call("read_node", json!({"node_id": first, "through": last}));
    let range = read(FIRST, SECOND).ok();
    let texts: Vec<_> = range["nodes"].as_array().unwrap().iter().map(|node| &node["text"]).collect();
    assert_eq!(json!([texts, range["next_node_id"]]), json!([["text", "new", "text"], null]));
    assert_eq!(read(SECOND, "p:000001FE").ok()["next_node_id"], "p:000001F6");
    read(SECOND, &new).refusal("invalid_argument");
    read(FIRST, "p:none").refusal("node_not_found");
}

#[test]
fn headings_come_from_styles_their_bases_and_outline_levels() {
    let derived = r#"<w:style w:type="paragraph" w:styleId="Annex"><w:basedOn w:val="Heading2"/></w:style>"#;
    let direct = paragraph(&[r#"<w:pPr><w:outlineLvl w:val="2"/></w:pPr>"#, &run("Direct")]);
    let body = [styled("Heading1", "Fees"), plain("Text"), styled("Heading1", ""), styled("Annex", "Annex"), direct];
    let session = Session::open(&Docx::new(body.concat()).styles(derived).bytes());
    let outline = session.call("get_outline", json!({"headings_only": true})).ok();
    let headings =
        outline["nodes"].as_array().unwrap().iter().map(|node| json!([node["preview"], node["heading_level"]]));
    assert_eq!(headings.collect::<Value>(), json!([["Fees", 1], ["Annex", 2], ["Direct", 3]]));
    assert_eq!(outline["total"], 3);
}

#[test]
fn clauses_are_numbered_cited_and_renumbered() {
    let body = [(0, "a"), (1, "b"), (1, "c"), (2, "d"), (0, "e"), (2, "f"), (1, "g")]
        .map(|(depth, text)| item(1, depth, text));
    let session = Session::open(&Docx::new(body.concat()).clauses().bytes());
    assert_eq!(session.lines(), ["1. a", "1.1 b", "1.2 c", "(a) d", "2. e", "(a) f", "2.2 g"]);
    assert_eq!(session.text(&session.find("1.2(a)")), "d");
    session.remove(SECOND).ok();
    let node = session.call("read_node", json!({"node_id": "p:00000004"})).ok();
    assert_eq!([&node["number"], &node["clause"]], ["(a)", "1.1(a)"]);
}

#[test]
fn numbers_follow_restarts_overrides_styles_and_formats() {
    let legal = list_level(1, "decimalZero", "Section %1.%2")
        .replace("<w:lvlText", r#"<w:pStyle w:val="Sub"/><w:isLgl/><w:lvlText"#);
    let endless = list_level(2, "lowerRoman", "%3)").replace("<w:lvlText", r#"<w:lvlRestart w:val="0"/><w:lvlText"#);
    let levels =
        [list_level(0, "upperRoman", "Article %1"), legal, endless, list_level(3, "bullet", "\u{f0b7}")].concat();
    let list = |id, change: &str| format!(r#"<w:num w:numId="{id}"><w:abstractNumId w:val="4"/>{change}</w:num>"#);
    let restart = r#"<w:lvlOverride w:ilvl="0"><w:startOverride w:val="9"/></w:lvlOverride>"#;
    let numbering = [
        format!(r#"<w:abstractNum w:abstractNumId="4">{levels}</w:abstractNum>"#),
        list(1, ""),
        list(2, ""),
        list(3, restart),
    ];
    let style = r#"<w:style w:styleId="Sub"><w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr></w:style>"#;
    let items = [(1, 2), (2, 0), (1, 2), (1, 3), (3, 0), (3, 0), (0, 0), (8, 0), (1, 12)]
        .map(|(list, depth)| item(list, depth, ""));
    let body = item(1, 0, "") + &styled("Sub", "") + &items.concat();
    let session =
        Session::open(&Docx::new(body).styles(style).part("numbering", "numbering", &numbering.concat()).bytes());
    let expected = ["Article I", "Section 1.01", "i)", "Article II", "ii)", "•", "Article IX", "Article X", "", "", ""];
    assert_eq!(session.lines(), expected);
}
