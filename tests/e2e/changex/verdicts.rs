//! Accepting and rejecting beyond text, and what goes with it.

use bulkhead_tests::docx::*;
use serde_json::json;

use super::session::*;

const BY: &str = r#"w:author="Other" w:date="2025-03-04T09:30:00Z""#;

fn resolved(document: &Docx, action: &str) -> Vec<u8> {
    let session = Session::open(&document.bytes());
    assert_eq!(session.call("resolve_revisions", json!({"action": action, "all": true})).ok()["remaining"], 0);
    let saved = session.save();
    assert!(unzip(&saved).iter().all(|(_, bytes)| !String::from_utf8_lossy(bytes).contains(BY)));
    saved
}

fn with_cells(rows: &[&[&str]], properties: &[(&str, String)]) -> Docx {
    let cell = |table: String, (text, properties): &(&str, String)| {
        table.replace(&plain(text), &format!("<w:tcPr>{properties}</w:tcPr>{}", plain(text)))
    };
    let grid =
        r#"<w:tblGridChange w:id="9"><w:tblGrid><w:gridCol w:w="77"/></w:tblGrid></w:tblGridChange></w:tblGrid>"#;
    Docx::new(properties.iter().fold(table(rows), cell).replace("</w:tblGrid>", grid) + &plain("End"))
}

#[test]
fn cells_merge_and_the_grid_follows() {
    let merge = |id, kind| format!(r#"<w:shd w:val="clear"/><w:cellMerge w:id="{id}" {BY} w:vMerge="{kind}"/>"#);
    let merged = with_cells(&[&["A"], &["B"]], &[("A", merge(1, "rest")), ("B", merge(2, "cont"))]);
    let (accepted, rejected) = (body(&resolved(&merged, "accept")), body(&resolved(&merged, "reject")));
    assert!(
        accepted.contains(r#"<w:vMerge w:val="restart"/><w:shd"#)
            && accepted.contains(r#"<w:vMerge w:val="continue"/>"#)
    );
    assert!(!rejected.contains("vMerge") && rejected.contains(r#"<w:tblGrid><w:gridCol w:w="77"/></w:tblGrid>"#));
    assert!(!accepted.contains("tblGridChange") && !accepted.contains(r#"w:w="77""#));
    assert!(body(&Session::open(&merged.bytes()).save_clean()).contains("restart"));

    let struck = with_cells(
        &[&["A", "B"], &["C", "D"]],
        &[("A", String::new()), ("B", format!(r#"<w:cellDel w:id="1" {BY}/>"#))],
    );
    let accepted = body(&resolved(&struck, "accept"));
    assert!(accepted.contains(r#"<w:gridSpan w:val="2"/>"#) && !accepted.contains(">B<"));
}

#[test]
fn a_tracked_control_is_listed_and_can_be_unwrapped() {
    let [start, end] = ["Start", "End"].map(|edge| {
        move |id| format!(r#"<w:customXmlInsRange{edge} w:id="{id}" {}/>"#, if edge == "Start" { BY } else { "" })
    });
    let tracked = |content: String| [start(1), content_control(&[end(1), content, start(2)].concat()), end(2)].concat();
    for blocks in [paragraph(&[&tracked(run("Fee"))]), tracked(plain("Fee"))] {
        let document = Docx::new(blocks + &plain("End"));
        let revisions = Session::open(&document.bytes()).revisions();
        assert_eq!((revisions.len(), &revisions[0]["kind"]), (1, &json!("content_control")));
        for (action, stays) in [("accept", true), ("reject", false)] {
            let xml = body(&resolved(&document, action));
            assert_eq!([xml.contains("<w:sdt>"), xml.contains("Fee"), xml.contains("customXml")], [stays, true, false]);
        }
    }
}

#[test]
fn a_change_to_a_style_is_listed_and_can_be_rejected() {
    let change = format!(r#"<w:rPr><w:vanish/><w:rPrChange w:id="1" {BY}><w:rPr><w:i/></w:rPr></w:rPrChange></w:rPr>"#);
    let document = Docx::of(&[FOX]).styles(&format!(
        r#"<w:style w:type="paragraph" w:styleId="Small"><w:name w:val="Small print"/>{change}</w:style>"#
    ));
    let revision = &Session::open(&document.bytes()).revisions()[0];
    assert_eq!(
        [&revision["kind"], &revision["style"], &revision["changes"][1]],
        ["style", "Small print", "hidden: off → on"]
    );
    assert!(part(&resolved(&document, "reject"), "word/styles.xml").contains("<w:rPr><w:i/></w:rPr>"));
    assert!(part(&resolved(&document, "accept"), "word/styles.xml").contains("<w:rPr><w:vanish/></w:rPr>"));
}

#[test]
fn a_verdict_says_which_thread_goes_with_it() {
    let theirs = Session::of(&[FOX]);
    theirs
        .edit(
            "insert_paragraph",
            FIRST,
            json!({"text": "We may audit.", "position": "before", "comment": "We need this."}),
        )
        .ok();
    let mut entries = unzip(&theirs.save());
    let document = &mut entries.iter_mut().find(|(name, _)| name == "word/document.xml").unwrap().1;
    // Word tracks the anchor of a comment that is made on a pending insertion.
    let xml = String::from_utf8_lossy(document)
        .replacen("</w:ins><w:commentRangeEnd", "<w:commentRangeEnd", 1)
        .replacen("</w:r></w:p>", "</w:r></w:ins></w:p>", 1);
    *document = xml.into();
    let session = Session::open(&zip(&entries));
    session.call("comment", json!({"comment_id": session.threads()[0]["comment_id"], "text": "Too wide."})).ok();
    let removed =
        string(&session.call("resolve_revisions", json!({"action": "reject", "all": true})).ok()["also_removed"][0]);
    assert!(removed.contains("We need this.") && removed.contains("Too wide."), "{removed}");
}

#[test]
fn a_clean_copy_waits_for_a_decision_on_their_revisions() {
    let cap = paragraph(&[
        &run("The cap is "),
        &deleted(1, "Other", "200%"),
        &inserted(2, "Other", "10%"),
        &run(" of it"),
        &inserted(3, AUTHOR, " all"),
    ]);
    let session = Session::open(&Docx::new(cap).bytes());
    assert_eq!(session.opened["summary"]["pending_revisions"], 2);
    let refused = session.call("save_tracked", json!({"out": "final.docx", "clean": true}));
    let listed =
        json!([{"revision_id": "r:1", "author": "Other", "kind": "replacement", "deleted": "200%", "inserted": "10%"}]);
    assert_eq!(serde_json::from_str::<serde_json::Value>(&refused.text).unwrap()["pending"], listed);
    refused.refusal("pending_revisions");
    assert_eq!(
        session.call("save_tracked", json!({"out": "final.docx", "clean": true, "accept_pending": true})).ok()["accepted_pending"],
        1
    );
    session.resolve("reject", &session.revisions()[0]).ok();
    session.call("save_tracked", json!({"out": "final.docx", "clean": true})).ok();
}

#[test]
fn deleted_pictures_and_the_links_of_comments_leave_the_package() {
    let picture = |id: &str| paragraph(&[&format!(r#"<w:r><w:pict><v:imagedata r:id="{id}"/></w:pict></w:r>"#)]);
    let comment = format!(
        r#"<w:comment w:id="0" w:author="Other"><w:p><w:hyperlink r:id="memo">{}</w:hyperlink></w:p></w:comment>"#,
        run("Memo")
    );
    let mut entries = Docx::new(picture("secret") + &picture("logo") + &picture("logo") + &plain("End"))
        .part("comments", "comments", &comment)
        .entries();
    let link = |id: &str, target: &str| format!(r#"<Relationship Id="{id}" Type="urn:example" Target={target}/>"#);
    let links = &mut entries.iter_mut().find(|(name, _)| name == "word/_rels/document.xml.rels").unwrap().1;
    let pictures = link("secret", "\"secret.png\"") + &link("logo", "\"logo.png\"") + "</Relationships>";
    *links = String::from_utf8_lossy(links).replace("</Relationships>", &pictures).into();
    let memo = format!(
        "<Relationships>{}</Relationships>",
        link("memo", r#""https://example.com/memo" TargetMode="External""#)
    );
    entries.extend(
        [("word/secret.png", "secret"), ("word/logo.png", "logo"), ("word/_rels/comments.xml.rels", &memo)]
            .map(|(name, text)| (name.into(), text.into())),
    );
    let session = Session::open(&zip(&entries));
    session.remove(FIRST).ok();
    session.remove(SECOND).ok();
    let holds = |file: &[u8]| {
        ["secret", "logo", "example.com/memo"]
            .map(|word| unzip(file).iter().any(|(_, bytes)| String::from_utf8_lossy(bytes).contains(word)))
    };
    assert_eq!((holds(&session.save()), holds(&session.save_clean())), ([true; 3], [false, true, false]));
    assert_eq!(part(&session.save_clean(), "word/logo.png"), "logo");
}

#[test]
fn a_grid_change_that_nobody_made_holds_up_no_clean_copy() {
    let session = Session::open(&with_cells(&[&["A"]], &[]).bytes());
    assert!(session.revisions().is_empty());
    session.call("save_tracked", json!({"out": "final.docx", "clean": true})).ok();
}
