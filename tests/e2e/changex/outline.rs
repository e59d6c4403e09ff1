use bulkhead_tests::docx::*;
use serde_json::{Value, json};

use super::oracle::{Branch, Verdict};
use super::session::*;

fn column(nodes: &[Value], key: &str) -> Vec<String> {
    nodes.iter().map(|node| string(&node[key])).collect()
}

#[test]
fn lists_paragraphs_with_their_style_names() {
    let body = [styled("Heading1", "Fees 😀"), "<w:p/>".into(), styled("ClauseText", "a"), styled("Missing", "b")];
    let session = Session::open(&Docx::new(body.concat()).bytes());
    let nodes = session.nodes();
    let first = json!({
        "node_id": FIRST, "kind": "paragraph", "preview": "Fees 😀", "style": "Heading 1", "truncated": false,
        "chars": 6, "location": "body",
    });
    for (key, value) in first.as_object().unwrap() {
        assert_eq!(&nodes[0][key], value, "{key}");
    }
    assert_eq!(column(&nodes, "style"), ["Heading 1", "Normal", "Clause Text", "Normal"]);

    let node = session.call("read_node", json!({"node_id": FIRST})).ok();
    let fields = json!(["node_id", "kind", "style", "text", "length"].map(|key| &node[key]));
    assert_eq!(fields, json!([FIRST, "paragraph", "Heading 1", "Fees 😀", 6]));
    let root = session.call("read_node", json!({"node_id": "root"})).ok();
    assert_eq!((&root["kind"], &root["text"]), (&json!("document"), &json!("")));
    session.call("read_node", json!({"node_id": "p:00000005"})).refusal("node_not_found");
}

#[test]
fn pages_by_cursor_and_limit() {
    let session = Session::of(&["text"; 510]);
    for (arguments, count, first, next) in [
        (json!({}), 100, Some(FIRST), Some("100")),
        (json!({"limit": 0}), 1, Some(FIRST), Some("1")),
        (json!({"limit": -3}), 1, Some(FIRST), Some("1")),
        (json!({"limit": "1", "cursor": "9"}), 1, Some("p:0000000A"), Some("10")),
        (json!({"limit": 9999}), 500, Some(FIRST), Some("500")),
        (json!({"cursor": "junk", "limit": 2}), 2, Some(FIRST), Some("2")),
        (json!({"cursor": "500", "limit": 10}), 10, Some("p:000001F5"), None),
        (json!({"cursor": "9999"}), 0, None, None),
    ] {
        let page = session.call("get_outline", arguments.clone()).ok();
        assert_eq!(page["nodes"].as_array().unwrap().len(), count, "{arguments}");
        assert_eq!(page["nodes"][0]["node_id"].as_str(), first, "{arguments}");
        assert_eq!(page.get("next_cursor"), Some(&json!(next)), "{arguments}");
        assert_eq!(page["total"], 510);
    }
}

#[test]
fn previews_collapse_space_and_are_cut_at_a_word() {
    let letters = |count| "é".repeat(count);
    let (late_space, early_space) = (letters(60) + " " + &letters(70), letters(59) + " " + &letters(70));
    let session = Session::of(&["  a \u{a0} b ", &letters(120), &letters(121), &late_space, &early_space]);
    let nodes = session.nodes();
    let cut = |text: String| text + " …";
    let expected =
        ["a b".into(), letters(120), cut(letters(118)), cut(letters(60)), cut(letters(59) + " " + &letters(58))];
    assert_eq!(column(&nodes, "preview"), expected);
    let sizes: Vec<_> = nodes.iter().map(|node| json!([node["chars"], node["truncated"]])).collect();
    assert_eq!(json!(sizes), json!([[8, false], [120, false], [121, true], [131, true], [130, true]]));
    assert_eq!(session.text("p:00000004"), late_space);
    assert_eq!(session.call("get_outline", json!({"limit": 2})).ok().get("note"), None);
    assert!(string(&session.call("get_outline", json!({"limit": 3})).ok()["note"]).contains("read_node"));
}

#[test]
fn ids_come_from_the_file_or_the_position_and_never_repeat() {
    let with_id = |text| plain(text).replace("<w:p>", r#"<w:p w14:paraId="1a2b3c4d">"#);
    let body = [with_id("first copy"), table(&[&["cell"]]), plain("no id"), with_id("second copy")];
    let session = Session::open(&Docx::new(body.concat()).bytes());
    let ids = session.ids();
    assert_eq!([&ids[0], &ids[2]], ["p:1A2B3C4D", SECOND]);
    assert_eq!(
        ids.iter().map(|id| session.text(id)).collect::<Vec<_>>(),
        ["first copy", "cell", "no id", "second copy"]
    );
    session.call("read_node", json!({"node_id": "p:1a2b3c4d"})).refusal("node_not_found");
    session.delete(&ids[3], "copy").ok();
    assert_eq!(session.ids(), ids);
    assert_eq!(session.redlines(), ["first copy", "cell", "no id", "second [-copy-]"]);
}

#[test]
fn text_has_tabs_and_line_breaks_but_no_field_codes_or_deletions() {
    let marks = r#"<w:r><w:tab/><w:br/><w:cr/><w:br w:type="page"/><w:br w:type="column"/><w:noBreakHyphen/></w:r>"#;
    let stops = r#"<w:pPr><w:tabs><w:tab w:val="left" w:pos="720"/></w:tabs></w:pPr>"#;
    let revisions = deleted(1, "Counsel", "gone") + &inserted(2, "Counsel", "new");
    let body =
        paragraph(&[stops, &run("a & <b>"), marks, &field("PAGE", "7"), &revisions, &content_control(&link("!"))]);
    assert_eq!(Session::open(&Docx::new(body).bytes()).text(FIRST), "a & <b>\t\n\n\n\n-7new!");
}

#[test]
fn every_kind_of_place_is_listed_in_order_and_editable() {
    let text = |location: &str| format!("The old words in this {location}");
    let body = [
        paragraph(&[&run(&text("body")), FOOTNOTE_REFERENCE, ENDNOTE_REFERENCE, &text_box(&plain(&text("text_box")))]),
        table(&[&[&text("table")]]),
        content_control(&plain(&text("content_control"))),
        plain(&text("body")),
    ];
    let [header, footer, footnote, endnote] = ["header", "footer", "footnote", "endnote"].map(|it| plain(&text(it)));
    let document = Docx::new(body.concat()).header(&header).footer(&footer).footnote(&footnote).endnote(&endnote);
    let session = Session::open(&document.bytes());
    let nodes = session.nodes();
    let mut locations = column(&nodes, "location");
    assert_eq!(column(&nodes, "preview"), locations.iter().map(|it| text(it)).collect::<Vec<_>>());
    assert_eq!(column(&nodes, "kind"), ["paragraph"; 9]);
    locations[5..].sort();
    assert_eq!(locations.join(" "), "body text_box table content_control body endnote footer footnote header");

    for id in session.ids() {
        session.replace(&id, "old", "new").ok();
        session.restyle(&id, "Normal", "Clause Text").ok();
    }
    let saved = session.save_intact();
    assert_eq!(saved.all("w:pPrChange").len(), 10, "the text box has two copies");
    for branch in [Branch::Choice, Branch::Fallback] {
        let texts = saved.resolved(AUTHOR, Verdict::Accept).texts(branch);
        assert!(texts.len() == 9 && texts.iter().all(|text| text.starts_with("The new words")), "{texts:?}");
    }
}
