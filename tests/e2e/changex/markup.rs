//! The revisions that edits become, in paragraphs that hold more than plain text.

use bulkhead_tests::docx::*;
use serde_json::json;

use super::oracle::{Element, Package, Verdict};
use super::session::*;

/// Keeps the edits under half of their paragraph.
const TAIL: &str = " And so it goes on, at length, to its end.";

fn open(content: &[&str]) -> Session {
    Session::open(&Docx::new(paragraph(&[&content.concat(), &run(TAIL)])).footnote(&plain("Note")).bytes())
}

#[track_caller]
fn save_as(session: &Session, redline: &str) -> Package {
    let saved = session.save_intact();
    assert_eq!(saved.redlines(AUTHOR)[0], format!("{redline}{TAIL}"));
    saved
}

fn names(element: &Element) -> Vec<&str> {
    element.children.iter().map(|child| child.name.as_str()).collect()
}

fn inserted_properties(saved: &Package) -> Vec<Vec<&str>> {
    let ours = saved.all("w:ins").into_iter().filter(|it| it.is_by(AUTHOR));
    ours.map(|it| it.children[0].child("w:rPr").map(names).unwrap_or_default()).collect()
}

#[test]
fn new_text_takes_the_format_of_what_it_replaces_or_follows() {
    let session = open(&[&run("Pay "), &bold("thirty"), &formatted("<w:i/>", " days net"), &run(" now.")]);
    session.replace(FIRST, "irty da", "ree da").ok();
    session.insert(FIRST, Some("net"), "to").ok();
    session.insert(FIRST, Some("Pay "), "in ").ok();
    let saved = save_as(&session, "Pay {+in +}th[-irty-]{+ree+} days net{+to+} now.");
    assert_eq!(inserted_properties(&saved), [vec![], vec!["w:b"], vec!["w:i"]]);
}

#[test]
fn an_edit_crosses_links_fields_tags_and_controls() {
    let simple_field = format!(r#"<w:fldSimple w:instr="TITLE">{}</w:fldSimple>"#, run("the terms"));
    let smart_tag = format!(r#"<w:smartTag w:element="place">{}</w:smartTag>"#, run("the terms"));
    let control = content_control(&run("the terms"));
    for container in [link("the terms"), simple_field, smart_tag, control, field("REF terms", "the terms")] {
        for (before, redline) in [
            ("See the", "[-See the-]{+X+} terms here."),
            ("terms here", "See the [-terms here-]{+X+}."),
            ("e the terms h", "Se[-e the terms h-]{+X+}ere."),
            ("term", "See the [-term-]{+X+}s here."),
        ] {
            let session = open(&[&run("See "), &container, &run(" here.")]);
            session.replace(FIRST, before, "X").ok();
            let accepted = save_as(&session, redline).resolved(AUTHOR, Verdict::Accept);
            assert!(matches!(accepted.all("w:fldChar").len(), 0 | 3), "a field was cut apart by {before:?}");
        }
    }
}

#[test]
fn anchors_and_objects_inside_a_deletion_stay_live() {
    let commented = format!(r#"<w:commentRangeStart w:id="4"/>{}<w:commentRangeEnd w:id="4"/>"#, run("c"));
    let mixed = r#"<w:r><w:commentReference w:id="4"/><w:t>d</w:t><w:br w:type="page"/><w:t>e</w:t></w:r>"#;
    let boxed = text_box(&plain("Box"));
    let session = open(&[&run("a"), &bookmark(3, &run("b")), FOOTNOTE_REFERENCE, &commented, &boxed, mixed]);
    session.delete(FIRST, "abcde").ok();
    let accepted = save_as(&session, "[-abcde-]").resolved(AUTHOR, Verdict::Accept);
    for name in ["bookmarkStart", "bookmarkEnd", "footnoteReference", "commentRangeEnd", "commentReference", "drawing"]
    {
        assert_eq!(accepted.all(&format!("w:{name}")).len(), 1, "{name}");
    }
}

#[test]
fn tabs_and_line_breaks_are_elements() {
    let session =
        open(&["<w:r><w:t>a</w:t><w:tab/><w:t>b</w:t><w:br/><w:t>c</w:t><w:noBreakHyphen/><w:t>d</w:t></w:r>"]);
    session.replace(FIRST, "\tb\nc-", "\nx\t").ok();
    save_as(&session, "a[-\tb\nc--]{+\nx\t+}d");
}

#[test]
fn other_authors_revisions_are_nested_and_split_but_stay_theirs() {
    let theirs = deleted(1, "Supplier counsel", "ten") + &inserted(2, "Supplier counsel", "sixty working");
    let session = open(&[&run("Within "), &theirs, &run(" days.")]);
    session.delete(FIRST, "ten").refusal("before_mismatch");
    session.insert(FIRST, Some("sixty"), "-one").ok();
    session.replace(FIRST, "king days", "k hours").ok();
    session.delete(FIRST, "in si").ok();
    save_as(&session, "With[-in -](-ten-)(+[-si-]xty+){+-one+}(+ wor[-king-]+){+k+} [-days-]{+hours+}.");
}

#[test]
fn splitting_a_reformatted_run_repeats_no_id() {
    let change = r#"<w:b/><w:rPrChange w:id="1" w:author="Supplier counsel"><w:rPr/></w:rPrChange>"#;
    let session = open(&[&formatted(change, "one two three")]);
    session.replace(FIRST, "two", "2").ok();
    assert_eq!(inserted_properties(&save_as(&session, "one [-two-]{+2+} three")), [["w:b"]]);
}

#[test]
fn editing_an_earlier_insertion_leaves_no_words_that_were_never_there() {
    let session = open(&[&run("The quick brown fox.")]);
    session.replace(FIRST, "quick", "swift").ok();
    session.replace(FIRST, "swift", "rapid").ok();
    save_as(&session, "The [-quick-]{+rapid+} brown fox.");
    session.delete(FIRST, "id brown").ok();
    save_as(&session, "The [-quick-]{+rap+}[- brown-] fox.");
}

#[test]
fn revisions_have_fresh_ids_and_the_time_of_their_edit() {
    let comments = format!(r#"<w:comment w:id="900" w:author="Clerk">{}</w:comment>"#, plain("Why?"));
    let document = Docx::of(&[FOX]).footer(&paragraph(&[&bookmark(500, &run("Footer"))]));
    let session = Session::open(&document.part("comments", "comments", &comments).bytes());
    session.replace(FIRST, "quick", "swift").ok();
    let date = string(&session.events()[0]["ts"])[..19].to_owned() + "Z";
    let saved = session.save_intact();
    for revision in [saved.all("w:del")[0], saved.all("w:ins")[0]] {
        assert!(revision.attributes["w:id"].parse::<u32>().unwrap() > 900);
        assert_eq!(revision.attributes["w:date"], date);
    }
    let years_since_1970 = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() / 31_556_952;
    assert!(date[..4].parse::<u64>().unwrap().abs_diff(1970 + years_since_1970) <= 1);
    assert_ne!(session.events()[0]["ts"], session.records()[0]["session"]["started_at"]);
}

#[test]
fn a_style_change_records_the_oldest_properties_by_id() {
    let properties =
        r#"<w:pPr><w:pStyle w:val="ClauseText"/><w:jc w:val="center"/><w:rPr><w:b/></w:rPr><w:sectPr/></w:pPr>"#;
    let session = open(&[properties]);
    session.restyle(FIRST, "Clause Text", "Heading 1").ok();
    session.restyle(FIRST, "Clause Text", "Heading 2").refusal("before_mismatch");
    session.restyle(FIRST, "Heading 1", "Heading 2").ok();
    let saved = session.save_intact();
    let [new, old] = saved.all("w:pPr")[..] else { panic!("expected one change") };
    assert_eq!(names(new), ["w:pStyle", "w:jc", "w:rPr", "w:sectPr", "w:pPrChange"]);
    assert_eq!(names(old), ["w:pStyle", "w:jc"]);
    assert_eq!([new, old].map(|it| it.children[0].attribute("w:val").unwrap()), ["Heading2", "ClauseText"]);
}

#[test]
fn a_redline_can_be_opened_for_the_next_round() {
    let first = open(&[&run("Pay in thirty days.")]);
    first.replace(FIRST, "thirty", "sixty five").ok();
    let redline = first.save();
    let mut second = Session::unopened(&redline);
    second.open_with(json!({"author": "Supplier counsel"}));
    second.delete(FIRST, " five").ok();
    let saved = Package::read(&second.save());
    assert_eq!(saved.damage(&Package::read(&redline), "Supplier counsel"), None);
    assert_eq!(saved.redlines("Supplier counsel")[0], format!("Pay in (-thirty-)(+sixty[- five-]+) days.{TAIL}"));
}
