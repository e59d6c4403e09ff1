//! Content controls mean more than their text.

use bulkhead_tests::docx::*;
use serde_json::json;

use super::oracle::{Branch, Package};
use super::session::*;

const TAIL: &str = ", a company that is registered in England and Wales.";
const STORE: &str = "word/customXml.xml";

fn control(properties: &str, content: &str) -> String {
    format!("<w:sdt><w:sdtPr>{properties}</w:sdtPr><w:sdtContent>{content}</w:sdtContent></w:sdt>")
}

fn bound(name: &str, kind: &str, content: &str) -> String {
    control(&format!(r#"<w:dataBinding w:xpath="/ns0:deal[1]/ns0:{name}[1]" w:storeItemID="{{1}}"/>{kind}"#), content)
}

fn sentence(control: &str) -> String {
    paragraph(&[&run("See "), control, &run(TAIL)])
}

fn with_store(document: Docx) -> Session {
    Session::open(&document.part("customXml", "deal", "<w:party>Example Retail</w:party><w:start/><w:tier/>").bytes())
}

#[test]
fn a_bound_value_changes_in_its_store_and_its_twins() {
    let party = |content: &str| bound("party", "<w:text/>", content);
    let inline = sentence(&party(&run("Example Retail")));
    let session =
        with_store(Docx::new(inline.repeat(2) + &party(&plain("Example Retail")) + &plain("End")).header(&inline));
    let renamed = session.replace(FIRST, "Retail", "Stores & Co").ok();
    for file in [session.save(), session.save_clean()] {
        assert!(part(&file, STORE).contains("<w:party>Example Stores &amp; Co</w:party>"));
        assert_eq!(
            Package::read(&file).texts(Branch::Choice).iter().filter(|it| it.contains("Example Stores & Co")).count(),
            4
        );
    }
    let theirs = session.hand_over("Other");
    theirs.call("resolve_revisions", json!({"action": "reject", "all": true})).ok();
    assert!(part(&theirs.save(), STORE).contains("<w:party>Example Retail</w:party>"));

    session.reject(&renamed).ok();
    session.insert(FIRST, Some("Retail"), " (the Buyer)").ok();
    assert!(string(&session.delete(SECOND, "See Example Retail").ok()["also_removed"][0]).contains("content control"));
    session.remove("p:x1").ok();
    session.save_intact();
    let clean = session.save_clean();
    assert!(part(&clean, STORE).contains("<w:party>Example Retail</w:party>"));
    assert_eq!(body(&clean).matches("<w:sdt>").count(), 1);
}

#[test]
fn a_filled_placeholder_is_a_value() {
    let grey = formatted(r#"<w:rStyle w:val="PlaceholderText"/>"#, "Click to enter a date");
    let date = |pattern: &str| {
        let kind = format!(
            r#"<w:showingPlcHdr/><w:date><w:dateFormat w:val="{pattern}"/><w:storeMappedDataAs w:val="dateTime"/></w:date>"#
        );
        paragraph(&[&bound("start", &kind, &grey)])
    };
    let session = with_store(Docx::new(date("d MMMM yyyy") + &date("dd/MM/yy")));
    assert_eq!(session.read(FIRST)["controls"][0]["placeholder"], true);
    assert!(session.replace(FIRST, "date", "day").refusal("invalid_argument").contains("Click to enter a date"));
    session.replace(FIRST, "Click to enter a date", "1 April 2026").ok();
    assert_eq!(session.lines(), ["1 April 2026", "01/04/26"]);
    let clean = session.save_clean();
    assert!(!body(&clean).contains("showingPlcHdr") && !body(&clean).contains("PlaceholderText"));
    assert_eq!(body(&clean).matches(r#"w:fullDate="2026-04-01T00:00:00Z""#).count(), 2);
    assert!(part(&clean, STORE).contains("<w:start>2026-04-01T00:00:00Z</w:start>"));
}

#[test]
fn check_boxes_and_lists_change_state_and_take_only_their_choices() {
    let check_box = control(r#"<w14:checkbox><w14:checked w14:val="0"/></w14:checkbox>"#, &run("☐"));
    let items = r#"<w:listItem w:displayText="Gold" w:value="g"/><w:listItem w:displayText="Silver" w:value="s"/>"#;
    let list = bound("tier", &format!("<w:dropDownList>{items}</w:dropDownList>"), &run("Gold"));
    let session = with_store(Docx::new(sentence(&check_box) + &sentence(&list)));
    assert!(session.replace(FIRST, "☐", "x").refusal("invalid_argument").contains('☒'));
    assert!(session.replace(SECOND, "Gold", "Tin").refusal("invalid_argument").contains("Silver"));
    session.replace(FIRST, "See ☐,", "See ☒,").ok();
    session.replace(SECOND, "Gold", "Silver").ok();
    let saved = session.save();
    assert!(
        body(&saved).contains(r#"<w14:checked w14:val="1"/>"#) && part(&saved, STORE).contains("<w:tier>s</w:tier>")
    );
}

#[test]
fn a_locked_control_is_refused() {
    let locked =
        |lock: &str, content: &str| control(&format!(r#"<w:alias w:val="Cap"/><w:lock w:val="{lock}"/>"#), content);
    let blocks = [
        sentence(&locked("sdtContentLocked", &run("one million"))),
        sentence(&locked("sdtLocked", &run("two"))),
        locked("contentLocked", &plain(FOX).repeat(2)),
        plain("End"),
    ];
    let session = Session::open(&Docx::new(blocks.concat()).bytes());
    let refused = [
        session.replace(FIRST, "one", "ten"),
        session.insert(FIRST, Some("one"), " hundred"),
        session.edit("format_text", FIRST, json!({"before": "million", "bold": true})),
        session.remove(SECOND),
        session.delete(SECOND, "See two"),
        session.relocate(SECOND, "before", FIRST),
        session.delete("p:x1", "quick "),
        session.edit("insert_paragraph", "p:x1", json!({"text": "Inside"})),
    ];
    refused.into_iter().for_each(|outcome| assert!(outcome.refusal("protected").contains("Cap")));
    session.replace(FIRST, "See one million", "Pay one million net").ok();
    session.replace(SECOND, "two", "three").ok();
    session.add("after", "p:x2", "Outside");
    let saved = session.save_intact();
    assert_eq!(
        saved.all("w:sdt").iter().map(|it| it.descendants().any(|it| it.name == "w:ins")).collect::<Vec<_>>(),
        [false, true, false]
    );
}

#[test]
fn a_one_paragraph_control_never_gets_a_second() {
    let single = control("<w:text/>", &plain("The title of this agreement"));
    let session = Session::open(&Docx::new(single.clone() + &plain("Middle") + &single).bytes());
    let after = session.add("after", "p:x1", "After");
    session.add("before", "p:x1", "Before");
    session.relocate(FIRST, "before", "p:x2").ok();
    session.edit("insert_paragraph", "p:x2", json!({"text": "Last"})).refusal("unsupported_edit");
    session.relocate("p:x1", "after", &after).refusal("unsupported_edit");
    session.insert("p:x1", Some("title"), "\n").refusal("invalid_argument");
    assert_eq!(session.read(&after)["location"], "body");
    for saved in [Package::read(&session.save()), Package::read(&session.save_clean())] {
        assert!(saved.all("w:sdtContent").iter().all(|content| content.children.len() == 1));
    }
}

#[test]
fn a_control_moves_with_its_paragraph() {
    let session = Session::open(
        &Docx::new(sentence(&control(r#"<w:id w:val="7"/><w:text/>"#, &run("this"))) + &plain("Two") + &plain("End"))
            .bytes(),
    );
    session.relocate(FIRST, "after", SECOND).ok();
    assert_eq!(body(&session.save()).matches(r#"<w:id w:val="7"/>"#).count(), 1);
    for accepted in [session.accepted(), Package::read(&session.save_clean())] {
        assert_eq!(
            accepted.all("w:p").iter().map(|it| it.child("w:sdt").is_some()).collect::<Vec<_>>(),
            [false, true, false]
        );
    }
    assert_eq!(session.hand_over("Other").revisions().len(), 1);
}
