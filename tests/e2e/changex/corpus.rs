//! Real documents from many programs, in `corpus/docx` of the test data.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use bulkhead_tests::docx::unzip;
use bulkhead_tests::test_data;
use serde_json::{Value, json};

use super::oracle::{Branch, Package, Verdict};
use super::pandoc;
use super::session::*;

/// Runs `check` on every file, and fails with the names of all that it fails on.
pub fn for_each_file(mut check: impl FnMut(&str, Session)) {
    let files = fs::read_dir(test_data("corpus/docx")).unwrap().map(|entry| entry.unwrap().path());
    let files: BTreeSet<_> = files.filter(|path| path.extension().is_some_and(|suffix| suffix == "docx")).collect();
    assert!(files.len() >= 26, "the corpus is incomplete");
    let mut failed = Vec::new();
    for path in &files {
        let name = path.file_stem().unwrap().to_str().unwrap();
        println!("{name}");
        if catch_unwind(AssertUnwindSafe(|| check(name, Session::open(&fs::read(path).unwrap())))).is_err() {
            failed.push(name);
        }
    }
    assert!(failed.is_empty(), "failed on {failed:?}");
}

#[test]
#[ignore = "slow group data: needs BULKHEAD_TEST_DATA"]
fn a_save_without_edits_changes_nothing() {
    for_each_file(|_, session| assert!(unzip(&session.save()) == unzip(&session.original)));
}

#[test]
#[ignore = "slow group data: needs BULKHEAD_TEST_DATA"]
fn at_least_99_percent_of_paragraphs_are_visible() {
    let (mut all, mut hidden) = (0, Vec::new());
    for_each_file(|name, session| {
        let stored = as_stored(&session);
        let listed = session.ids().into_iter().map(|id| stored(session.text(&id)));
        let listed: Vec<_> = listed.filter(|text| !text.trim().is_empty()).collect();
        let mut actual = Package::read(&session.original).texts(Branch::Choice);
        actual.retain(|text| !text.trim().is_empty());
        all += actual.len();
        assert!(listed.len() <= actual.len(), "listed twice or made up: {:?}", surplus(&listed, &actual));
        hidden.extend(surplus(&actual, &listed).iter().map(|text| format!("{name}: {text:?}")));
    });
    println!("{} of {all} paragraphs are shown with their exact text; not {hidden:#?}", all - hidden.len());
    assert!(hidden.len() * 100 <= all);
}

#[test]
#[ignore = "slow group data: needs BULKHEAD_TEST_DATA and pandoc"]
fn edits_in_every_kind_of_place_pass_the_text_test_and_the_intact_test() {
    let mut places = BTreeSet::new();
    for_each_file(|_, session| {
        let mut edits = Vec::new();
        for (number, paragraph) in sample(paragraphs(&session)).into_iter().enumerate() {
            edits.extend(edit_a_word(&session, paragraph, number));
        }
        restyle_one(&session);
        places.extend(edits.iter().map(|edit| edit.paragraph.location.clone()));
        assert_only(&edits, &session);

        let (saved, original) = (session.save(), &session.original);
        assert_eq!(pandoc::text(&saved, Verdict::Reject), pandoc::text(original, Verdict::Reject));
        let mut accepted = pandoc::text(&saved, Verdict::Accept);
        for Edit { paragraph, range, new } in &edits {
            let is_beyond_pandoc = matches!(paragraph.location.as_str(), "header" | "footer" | "text_box");
            assert!(accepted.contains(new) || is_beyond_pandoc, "pandoc lacks the edit of {:?}", paragraph.text);
            accepted = accepted.replace(new, &paragraph.text[range.clone()]);
        }
        assert_eq!(accepted, pandoc::text(original, Verdict::Accept));
    });
    let all = ["body", "content_control", "endnote", "footer", "footnote", "header", "table", "text_box"];
    assert!(places.iter().eq(all), "edits were made only in {places:?}");
}

#[test]
#[ignore = "slow group data: needs BULKHEAD_TEST_DATA"]
fn a_long_stretch_of_every_paragraph_can_be_replaced() {
    for_each_file(|_, session| {
        let mut edits = Vec::new();
        for (number, paragraph) in paragraphs(&session).into_iter().enumerate() {
            let starts: Vec<_> = paragraph.text.char_indices().map(|(start, _)| start).collect();
            let first = starts.len() * (number % 3) / 4;
            let range = starts[first]..starts[(first + starts.len() / 2).min(starts.len() - 1)];
            if let Some(occurrence) = occurrence(&paragraph.text, &range).filter(|_| !range.is_empty()) {
                let fields = json!({"before": paragraph.text[range.clone()], "after": "§"});
                send(&session, "replace_text", &paragraph, occurrence, fields);
                edits.push(Edit { paragraph, range, new: "§".into() });
            }
        }
        assert_only(&edits, &session);
    });
}

#[derive(Clone)]
struct Paragraph {
    id: String,
    location: String,
    text: String,
}

struct Edit {
    paragraph: Paragraph,
    range: Range<usize>,
    new: String,
}

pub fn is_subsequence(part: &str, whole: &str) -> bool {
    let mut rest = whole.chars();
    part.chars().all(|wanted| rest.any(|found| found == wanted))
}

/// Takes the symbols and equations out of a paragraph's text, for a comparison with the oracle.
pub fn as_stored(session: &Session) -> impl Fn(String) -> String + use<> {
    let original = Package::read(&session.original);
    let (plain, drawn) = (original.texts(Branch::Choice), original.texts_beside_drawings());
    move |shown| {
        let fitting = drawn.iter().filter(|stored| !plain.contains(&shown) && is_subsequence(stored, &shown));
        fitting.max_by_key(|stored| stored.len()).cloned().unwrap_or(shown)
    }
}

/// Those that are not blank, and whose edits change nothing but their own stored text.
fn paragraphs(session: &Session) -> Vec<Paragraph> {
    let (nodes, stored) = (session.nodes().into_iter().filter(|node| node["preview"] != ""), as_stored(session));
    let read = |node: Value| {
        let id = string(&node["node_id"]);
        let read = session.read(&id);
        let text = string(&read["text"]);
        let has_state = read["controls"].as_array().is_some_and(|all| {
            all.iter()
                .any(|it| it["bound"] == true || it["placeholder"] == true || !string(&it["kind"]).ends_with("text"))
        });
        (!has_state && stored(text.clone()) == text).then(|| Paragraph {
            text,
            id,
            location: string(&node["location"]),
        })
    };
    nodes.filter_map(read).collect()
}

/// Up to five from each kind of place, spread out.
fn sample(paragraphs: Vec<Paragraph>) -> Vec<Paragraph> {
    let mut places = BTreeMap::<_, Vec<_>>::new();
    for paragraph in paragraphs.into_iter().filter(|paragraph| paragraph.text.contains(char::is_alphanumeric)) {
        places.entry(paragraph.location.clone()).or_default().push(paragraph);
    }
    places.values().flat_map(|place| place.iter().step_by(place.len().div_ceil(5)).cloned()).collect()
}

/// Takes the three text ops in turn. The new word is unique, so that it can be found in pandoc's text.
fn edit_a_word(session: &Session, paragraph: Paragraph, number: usize) -> Option<Edit> {
    let text = &paragraph.text;
    let words: Vec<_> = text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let start = words[words.len() / 2].as_ptr().addr() - text.as_ptr().addr();
    let word: String = words[words.len() / 2].chars().take(8).collect();
    let mut range = start..start + word.len();
    let occurrence = occurrence(text, &range)?;
    let new = format!("Ǆ{}ǅ", char::from_u32(0x3b1 + number as u32).unwrap());
    let way = if text.chars().count() < 20 { 0 } else { number % 3 };
    if way == 0 {
        send(session, "replace_text", &paragraph, occurrence, json!({"before": word, "after": new}));
    } else {
        send(session, "insert_text_after", &paragraph, occurrence, json!({"anchor": word, "text": new}));
    }
    match way {
        1 => send(session, "delete_text", &paragraph, occurrence, json!({"before": word})),
        2 => range.start = range.end,
        _ => {}
    }
    Some(Edit { paragraph, range, new })
}

/// Makes the last plain paragraph a heading, if the document has headings.
fn restyle_one(session: &Session) {
    let nodes = session.nodes();
    let heading = nodes.iter().map(|node| string(&node["style"])).find(|style| style.starts_with("Heading"));
    let is_plain = |node: &&Value| node["location"] == "body" && node["preview"] != "" && node["style"] == "Normal";
    if let (Some(heading), Some(node)) = (heading, nodes.iter().rfind(is_plain)) {
        session.restyle(&string(&node["node_id"]), "Normal", &heading).ok();
    }
}

fn send(session: &Session, op: &str, paragraph: &Paragraph, occurrence: usize, mut fields: Value) {
    (fields["op"], fields["node_id"], fields["occurrence"]) = (json!(op), json!(paragraph.id), json!(occurrence));
    session.call("edit", fields).ok();
}

/// Which occurrence of its own text `range` is. `None` where occurrences overlap, and so have no clear count.
fn occurrence(text: &str, range: &Range<usize>) -> Option<usize> {
    let wanted = &text[range.clone()];
    let overlapping = text.char_indices().filter(|(start, _)| text[*start..].starts_with(wanted)).count();
    let index = text.match_indices(wanted).position(|(start, _)| start == range.start)?;
    (overlapping == text.matches(wanted).count()).then_some(index + 1)
}

/// Asserts that rejecting our revisions gives the source, and that accepting them makes just these edits.
fn assert_only(edits: &[Edit], session: &Session) {
    assert!(!edits.is_empty());
    let (saved, original) = (session.save_intact(), Package::read(&session.original));
    assert_eq!(saved.needless_rewrite(&original, AUTHOR), None);
    let accepted = saved.resolved(AUTHOR, Verdict::Accept);
    for branch in [Branch::Choice, Branch::Fallback] {
        let pairs = original.texts(branch).into_iter().zip(accepted.texts(branch));
        let changed: Vec<_> = pairs.filter(|(old, new)| old != new).collect();
        let expect = |edit: &Edit| {
            let mut new = edit.paragraph.text.clone();
            new.replace_range(edit.range.clone(), &edit.new);
            (edit.paragraph.text.clone(), new)
        };
        let expected: Vec<_> = edits.iter().map(expect).collect();
        assert_eq!(surplus(&changed, &expected), surplus(&expected, &changed), "{branch:?}");
    }
}

/// What `left` has more of than `right`.
fn surplus<'a, T: PartialEq>(left: &'a [T], right: &[T]) -> Vec<&'a T> {
    let mut left: Vec<_> = left.iter().collect();
    for item in right {
        if let Some(index) = left.iter().position(|other| *other == item) {
            left.remove(index);
        }
    }
    left
}
