//! The oracle passes hand-made redlines of every kind, and fails each kind of damage.

use bulkhead_tests::docx::{Docx, bold, bookmark, deleted, inserted, link, paragraph, plain, run, styled, table, zip};

use super::oracle::{Branch, Package, Verdict};

const US: &str = "Reviewer";

fn package(body: &str) -> Package {
    Package::read(&Docx::new(body).bytes())
}

fn revision(name: &str, id: u32, content: &str) -> String {
    format!(r#"<w:{name} w:id="{id}" w:author="{US}" w:date="2025-03-04T09:30:00Z">{content}</w:{name}>"#)
}

fn mark(name: &str, id: u32) -> String {
    format!("<w:pPr><w:rPr>{}</w:rPr></w:pPr>", revision(name, id, ""))
}

#[track_caller]
fn assert_resolves(original: &str, redline: &str, accepted: &[&str]) {
    let redline = package(redline);
    assert_eq!(redline.damage(&package(original), US), None);
    let resolved = redline.resolved(US, Verdict::Accept);
    assert_eq!(resolved.texts(Branch::Choice), accepted);
    assert!(!resolved.authors().contains(&US));
}

#[test]
fn resolves_text_marks_moves_rows_and_properties() {
    let replaced = paragraph(&[&run("one "), &deleted(1, US, "two"), &inserted(2, US, "three")]);
    assert_resolves(&plain("one two"), &replaced, &["one three"]);

    let added = paragraph(&[&mark("ins", 1), &inserted(2, US, "new")]);
    assert_resolves(&plain("old"), &(added + &plain("old")), &["new", "old"]);
    let joined = paragraph(&[&mark("del", 1), &run("one ")]) + &plain("two");
    assert_resolves(&(plain("one ") + &plain("two")), &joined, &["one two"]);

    let moved = |side: &str, id: u32| {
        let start = format!(r#"<w:{side}RangeStart w:id="{id}" w:author="{US}" w:name="move"/>"#);
        let end = format!(r#"<w:{side}RangeEnd w:id="{id}"/>"#);
        paragraph(&[&mark(side, id + 1), &start, &revision(side, id + 2, &run("a")), &end])
    };
    let redline = [moved("moveFrom", 1), plain("b"), moved("moveTo", 4), plain("c")].concat();
    assert_resolves(&["a", "b", "c"].map(plain).concat(), &redline, &["b", "a", "c"]);

    let rows = table(&[&["a"], &["b"]]);
    let first_row = |name| rows.replacen("<w:tr>", &format!("<w:tr><w:trPr>{}</w:trPr>", revision(name, 1, "")), 1);
    assert_resolves(&rows, &first_row("del"), &["b"]);
    assert_resolves(&table(&[&["b"]]), &first_row("ins"), &["a", "b"]);

    let emboldened =
        plain("a").replace("<w:r>", &format!("<w:r><w:rPr><w:b/>{}</w:rPr>", revision("rPrChange", 1, "<w:rPr/>")));
    assert_resolves(&plain("a"), &emboldened, &["a"]);
    let restyled = styled("Title", "a").replace("</w:pPr>", &(revision("pPrChange", 1, "<w:pPr/>") + "</w:pPr>"));
    assert_resolves(&plain("a"), &restyled, &["a"]);
}

#[test]
fn notices_each_kind_of_damage() {
    let rest = [bold("firm "), bookmark(7, &link("terms")), inserted(8, "Counsel", " apply")].concat();
    let original = package(&paragraph(&[&run("Our old "), &rest]));
    let redline = paragraph(&[&run("Our "), &deleted(9, US, "old"), &inserted(10, US, "new"), &run(" "), &rest]);
    assert_eq!(package(&redline).damage(&original, US), None);

    for (damage, from, to) in [
        ("an untracked change", "Our ", "Her "),
        ("a deletion of words that were never there", ">old<", ">odd<"),
        ("lost formatting", "<w:b/>", ""),
        ("a lost bookmark", r#"<w:bookmarkEnd w:id="7"/>"#, ""),
        ("a link to somewhere else", r#"r:id="link""#, r#"w:anchor="top""#),
        ("a revision given to someone else", "Counsel", "Clerk"),
        ("a clash with a bookmark's id", r#"w:id="10""#, r#"w:id="7""#),
        ("live text in a deletion", "w:delText", "w:t"),
        ("spaces that Word would drop", r#" xml:space="preserve""#, ""),
        ("a raw tab", ">new<", ">n\tw<"),
        ("an extra paragraph", "</w:p>", "</w:p><w:p/>"),
    ] {
        assert!(redline.contains(from), "{damage}");
        assert!(package(&redline.replace(from, to)).damage(&original, US).is_some(), "{damage} went unnoticed");
    }

    let mut entries = Docx::new(redline).entries();
    entries.last_mut().unwrap().1.push(b'\n');
    assert_eq!(Package::read(&zip(&entries)).damage(&original, US).unwrap(), "word/styles.xml was rewritten");
    entries.pop();
    assert!(Package::read(&zip(&entries)).damage(&original, US).unwrap().contains("zip entries"));
}

#[test]
fn notices_a_harmless_rewrite() {
    let original = package(&(plain("one") + &plain("two")));
    let edited = paragraph(&[&deleted(1, US, "one")]);
    assert_eq!(package(&(edited.clone() + &plain("two"))).needless_rewrite(&original, US), None);
    let split = package(&(edited + &paragraph(&[&run("t"), &run("wo")])));
    assert_eq!(split.damage(&original, US), None);
    assert!(split.needless_rewrite(&original, US).is_some());
}
