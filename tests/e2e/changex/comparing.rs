//! `compare_documents`. Every comparison here is also checked in both directions.

use std::fs;

use bulkhead_tests::docx::*;
use bulkhead_tests::{Outcome, assert_says};
use serde_json::{Value, json};

use super::contract::{self, contract, picture, tampered, with_body, with_part};
use super::oracle::{Package, Verdict};
use super::session::*;

pub struct Comparison {
    pub result: Value,
    pub file: Vec<u8>,
}

impl Session {
    pub fn try_compare(&self, original: &[u8], revised: &[u8], out: &str) -> Outcome {
        self.sandbox.write("documents/original.docx", original);
        self.sandbox.write("documents/revised.docx", revised);
        self.client.call(
            "compare_documents",
            json!({"original": "original.docx", "revised": "revised.docx", "out": out, "author": AUTHOR}),
        )
    }

    /// Asserts that rejecting all gives the one and accepting all the other, by the oracle.
    #[track_caller]
    pub fn compare(&self, original: &[u8], revised: &[u8]) -> Comparison {
        let out = self.sandbox.path("documents/compared.docx");
        _ = fs::remove_file(&out);
        let (result, file) = (self.try_compare(original, revised, "compared.docx").ok(), fs::read(out).unwrap());
        let [redline, original, revised] = [&file, original, revised].map(Package::read);
        for (verdict, expected) in [(Verdict::Reject, &original), (Verdict::Accept, &revised)] {
            assert_eq!(redline.departure(verdict, expected), None);
        }
        assert_eq!(redline.new_fault(&[&original, &revised]), None);
        Comparison { result, file }
    }

    /// Asserts the same by ChangeX's own verdicts, as a user would give them.
    #[track_caller]
    pub fn assert_resolves(&self, redline: &[u8], sides: [&[u8]; 2]) {
        for (action, expected) in ["reject", "accept"].into_iter().zip(sides) {
            let name = format!("to-{action}-{}.docx", fastrand::u64(..));
            let path = self.sandbox.write(&format!("documents/{name}"), redline);
            let opened = self.try_open(&path).ok();
            let call = |tool, mut arguments: Value| {
                arguments["handle"] = opened["handle"].clone();
                self.client.call(tool, arguments)
            };
            // A protected file's revisions cannot be decided.
            if opened["summary"]["pending_revisions"] == 0
                || opened["note"].as_str().is_some_and(|it| it.contains("protected"))
            {
                return;
            }
            assert_eq!(call("resolve_revisions", json!({"action": action, "all": true})).ok()["remaining"], 0);
            let saved = call("save_tracked", json!({"out": format!("done-{name}")})).ok();
            let file = fs::read(string(&saved["tracked_path"])).unwrap();
            let saved = Package::read(&file);
            assert_eq!(saved.authors(), [""; 0]);
            assert_eq!(saved.departure(Verdict::Accept, &Package::read(expected)), None, "ChangeX's own {action}");
        }
    }
}

impl Comparison {
    /// The paragraphs that have marks in their text.
    fn marked(&self) -> Vec<String> {
        Package::read(&self.file)
            .redlines(AUTHOR)
            .into_iter()
            .filter(|it| it.contains("[-") || it.contains("{+"))
            .collect()
    }

    fn count(&self, name: &str) -> usize {
        Package::read(&self.file).all(name).len()
    }
}

#[track_caller]
fn compare(original: &[u8], revised: &[u8]) -> Comparison {
    let session = Session::unopened(original);
    session.assert_resolves(&session.compare(revised, original).file, [revised, original]);
    let comparison = session.compare(original, revised);
    session.assert_resolves(&comparison.file, [original, revised]);
    comparison
}

#[track_caller]
fn compare_texts(original: &[&str], revised: &[&str]) -> Comparison {
    compare(&Docx::of(original).bytes(), &Docx::of(revised).bytes())
}

#[test]
fn words_are_marked_wherever_they_are_and_summed_up_by_clause() {
    let changes = [
        ("30 days", "45 days"),
        ("EUR 980", "EUR 890"),
        ("first alert", "second alert"),
        ("Strictly", "Highly"),
        ("Agreement, page", "Contract, page"),
        ("service guide", "service manual"),
        ("50%", "200%"),
    ];
    let comparison = compare(&contract(), &tampered(&contract(), &changes));
    assert_eq!(
        comparison.marked(),
        [
            "Standard. The Supplier shall run the platform as the service [-guide-]{+manual+} describes, and shall:",
            "The Customer shall pay each invoice within [-30-]{+45+} days of its date.",
            "EUR [-980-]{+890+}",
            "Cap. Subject to clause 2.1, liability shall not exceed [-50-]{+200+}% of the sums paid.",
            "[-Strictly-]{+Highly+} confidential draft",
            "[-Strictly-]{+Highly+} confidential draft",
            "Hosting [-Agreement-]{+Contract+}, page 1",
            " Measured from the [-first-]{+second+} alert.",
        ]
    );
    let clauses: Vec<_> =
        comparison.result["clauses"].as_array().unwrap().iter().map(|it| string(&it["clause"])).collect();
    assert_eq!(clauses, ["1.1", "2.1", "3.1", "3.2", "footer", "footnotes"]);
    let payment = json!([{"kind": "replacement", "deleted": "30", "inserted": "45"}, {"kind": "replacement", "deleted": "980", "inserted": "890"}]);
    assert_eq!(comparison.result["clauses"][1]["changes"], payment);
    assert_eq!((&comparison.result["total"], &comparison.result["kinds"]), (&json!(7), &json!({"replacement": 7})));
}

#[test]
fn the_same_document_in_other_runs_has_no_changes() {
    let recut = tampered(
        &contract(),
        &[
            (
                "each invoice",
                r#"each inv</w:t></w:r><w:proofErr w:type="spellStart"/><w:r w:rsidR="00AB"><w:t xml:space="preserve">oice"#,
            ),
            ("<w:b/>", r#"<w:b w:val="1"/>"#),
        ],
    );
    assert_eq!(compare(&contract(), &recut).result["total"], 0);
}

#[test]
fn a_move_is_one_change_and_shows_what_changed_on_the_way() {
    let mut body = contract::body();
    let moved: Vec<_> = body.drain(3..6).collect();
    body.splice(10..10, moved);
    let comparison = compare(&contract(), &with_body(&body).bytes());
    assert_eq!(comparison.result["kinds"]["move"], 1, "{}", comparison.result);

    let mut body = contract::body();
    let insurance = body.remove(12).replace("5,000,000", "500,000");
    body.insert(3, insurance);
    let comparison = compare(&contract(), &with_body(&body).bytes());
    assert_eq!(comparison.marked()[0], "{+The Supplier shall hold insurance of at least £[-5,000,000-]500,000.+}");
    assert_eq!(comparison.result["kinds"], json!({"move": 1, "replacement": 1}));
}

#[test]
fn a_reference_holds_both_ways_when_its_clause_goes_elsewhere() {
    let mut body = contract::body();
    let payment = body.remove(8);
    body[8] = body[8].replace(&plain("EUR 980"), &payment);
    compare(&contract(), &with_body(&body).bytes());
}

#[test]
fn splits_and_joins_mark_no_word() {
    let whole = ["The Supplier shall keep records of all work. The Customer may inspect them on notice.", FOX];
    let comparison = compare_texts(
        &whole,
        &["The Supplier shall keep records of all work.", "The Customer may inspect them on notice.", FOX],
    );
    assert_eq!(comparison.marked(), ["The Supplier shall keep records of all work.[- -]"]);
}

#[test]
fn paragraphs_come_and_go_at_either_end_and_beside_tables() {
    let (grid, heading) = (table(&[&["a", "b"]]), styled("Heading1", "Something else entirely"));
    let blocks = [plain(FOX), heading, grid, plain(""), item(1, 0, "A numbered last line")];
    let document = |chosen: u32| {
        let kept = blocks.iter().enumerate().filter(|(index, _)| chosen >> index & 1 == 1).map(|(_, it)| it.as_str());
        let body: String = kept.collect();
        Docx::new(if body.ends_with("</w:p>") { body } else { body + "<w:p/>" }).clauses().bytes()
    };
    let session = Session::unopened(&document(0));
    for (one, other) in (0..32).flat_map(|one| [0, 5, 12, 18, 31].map(|other| (one, other))) {
        println!("{one:05b} {other:05b}");
        session.compare(&document(one), &document(other));
        session.compare(&document(other), &document(one));
    }
}

#[test]
fn formatting_numbering_styles_and_sections_become_changes_of_properties() {
    let changes = [
        (&*run("Signed for the parties."), &*[run("Signed for "), bold("the parties"), run(".")].concat()),
        (
            &item(1, 2, "keep a copy of all data for six years; and"),
            &item(1, 1, "keep a copy of all data for six years; and"),
        ),
        (r#"<w:sz w:val="44"/>"#, r#"<w:sz w:val="36"/>"#),
        (r#"w:top="1440""#, r#"w:top="720""#),
    ];
    let comparison = compare(&contract(), &tampered(&contract(), &changes));
    assert_eq!(comparison.marked(), [""; 0]);
    assert_eq!(comparison.result["kinds"], json!({"formatting": 3, "style": 1}));
    assert_says(&comparison.result.to_string(), "list level: 3 → 2");

    let rebased = tampered(
        &contract(),
        &[(
            r#"<w:name w:val="Title"/><w:basedOn w:val="Normal"/>"#,
            r#"<w:name w:val="Title"/><w:basedOn w:val="Heading1"/>"#,
        )],
    );
    assert_eq!(compare(&contract(), &rebased).result["kinds"], json!({"formatting": 1}));

    let roman = compare(&contract(), &tampered(&contract(), &[("lowerLetter", "lowerRoman")]));
    assert!(roman.count("w:pPrChange") > 0 && roman.marked().is_empty());
    let renumbered = tampered(
        &contract(),
        &[
            (r#"<w:numId w:val="1"/>"#, r#"<w:numId w:val="9"/>"#),
            (r#"w:numId="1""#, r#"w:numId="9""#),
            (r#"pStyle w:val="Title""#, r#"pStyle w:val="Titel""#),
            (r#"w:styleId="Title""#, r#"w:styleId="Titel""#),
        ],
    );
    assert_eq!(compare(&contract(), &renumbered).result["total"], 0);
}

#[test]
fn rows_and_columns_are_marked_and_the_other_cells_compared() {
    let priced = |rows: &[&[&str]]| Docx::new(table(rows) + &plain(FOX)).bytes();
    let original = priced(&[&["Role", "Day rate"], &["Lead engineer", "EUR 1,450"], &["Tester", "GBP 700"]]);
    let rows = compare(
        &original,
        &priced(&[&["Role", "Day rate"], &["Architect", "On request"], &["Lead engineer", "EUR 1,250"]]),
    );
    assert_eq!(rows.result["kinds"], json!({"replacement": 1, "row_insertion": 1, "row_deletion": 1}));
    let column = compare(
        &original,
        &priced(&[
            &["Role", "Place", "Day rate"],
            &["Lead engineer", "Oslo", "EUR 1,250"],
            &["Tester", "Riga", "GBP 700"],
        ]),
    );
    assert_eq!(column.marked(), ["{+Place+}", "{+Oslo+}", "EUR [-1,450-]{+1,250+}", "{+Riga+}"]);
    assert_eq!(column.count("w:cellIns"), 3);
}

#[test]
fn what_only_the_original_has_is_brought_along() {
    let bare = Docx::of(&["Signed for the parties."]).bytes();
    let comparison = compare(&contract(), &bare);
    for text in
        ["[- Measured from the first alert.-]", "[-Hosting Agreement, page 1-]", "[-Strictly confidential draft-]"]
    {
        assert!(comparison.marked().contains(&text.into()), "{text}");
    }
    assert_says(&comparison.result.to_string(), "former 3.2");

    let illustrated = |pixels: &[u8]| {
        let document = Docx::new(paragraph(&[&run("The site plan: "), &picture("plan", "Plan")])).bytes();
        with_part(&document, "document.xml", ("plan", "image"), "word/media/image1.png", pixels)
    };
    let comparison = compare(&illustrated(b"before"), &illustrated(b"after"));
    assert_eq!(
        comparison.result["clauses"][0]["changes"][0]["changes"],
        json!(["picture or object deleted", "picture or object inserted"])
    );
    assert_eq!(compare(&illustrated(b"same"), &illustrated(b"same")).result["total"], 0);
}

#[test]
fn links_fields_controls_and_section_breaks_come_and_go_whole() {
    let simple = format!(r#"<w:fldSimple w:instr="TITLE">{}</w:fldSimple>"#, run("the terms"));
    let kinds = [
        run("the terms"),
        link("the terms"),
        simple,
        field("REF terms", "the terms"),
        content_control(&run("the terms")),
    ];
    let documents = kinds.map(|it| Docx::new(paragraph(&[&run("See "), &it, &run(" here.")])).bytes());
    for index in 1..documents.len() {
        assert_eq!(
            compare(&documents[index - 1], &documents[index]).marked(),
            ["See [-the terms-]{+the terms+} here."]
        );
    }
    let elsewhere = tampered(&documents[1], &[("https://example.com/", "https://example.org/")]);
    assert_eq!(compare(&documents[1], &elsewhere).result["total"], 1);
    let broken = paragraph(&[r#"<w:pPr><w:sectPr><w:pgSz w:w="100" w:h="200"/></w:sectPr></w:pPr>"#, &run(FOX)]);
    compare(&Docx::of(&[FOX, "Next"]).bytes(), &Docx::new(broken + &content_control(&plain("Next"))).bytes());
}

#[test]
fn tracked_changes_count_as_accepted_and_the_result_says_so() {
    let pending = Docx::new(paragraph(&[
        &run("Pay in "),
        &deleted(1, "Them", "ten"),
        &inserted(2, "Them", "five"),
        &run(" days."),
    ]));
    let comparison = compare(&pending.bytes(), &Docx::of(&["Pay in nine days."]).bytes());
    assert_eq!(comparison.marked(), ["Pay in [-five-]{+nine+} days."]);
    assert_says(
        &string(&comparison.result["notes"][0]),
        "original.docx was compared with its 1 tracked change(s) accepted",
    );
}

#[test]
fn a_comparison_replaces_no_file_unasked() {
    let (session, [original, revised]) =
        (Session::of(&[FOX]), [FOX, "Another text."].map(|it| Docx::of(&[it]).bytes()));
    session.replace(FIRST, "quick", "slow").ok();
    for out in ["original.docx", "revised.docx", "contract.docx", "redline.pdf"] {
        session.try_compare(&original, &revised, out).refusal("invalid_argument");
    }
    let taken = session.sandbox.write("documents/taken.docx", "Someone's work");
    assert_says(&session.try_compare(&original, &revised, "taken.docx").refusal("file_exists"), "taken-2.docx");
    assert_eq!(fs::read(&taken).unwrap(), b"Someone's work");
    assert_says(&session.try_compare(b"PK cut", &revised, "new.docx").refusal("open_failed"), "original.docx");
    let outside = session.sandbox.write("private/salaries.docx", &original);
    let call = |original| {
        session.client.call(
            "compare_documents",
            json!({"original": original, "revised": "revised.docx", "out": taken, "overwrite": true}),
        )
    };
    call(&outside).refusal("not_granted");
    assert_says(&call(&session.source).ok()["notes"].to_string(), "bulkhead undo");
}
