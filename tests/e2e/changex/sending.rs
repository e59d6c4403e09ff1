//! What a copy for the other side holds, and what it does not.

use std::fs;

use bulkhead_tests::assert_says;
use bulkhead_tests::docx::*;
use serde_json::{Value, json};

use super::contract::{contract, picture, tampered, with_part};
use super::corpus::for_each_file;
use super::oracle::{Package, Verdict};
use super::pandoc;
use super::schema::errors;
use super::session::*;

const PARTNER: &str = "Supervising partner";

impl Session {
    /// The result and the file.
    #[track_caller]
    fn send(&self, out: &str, mut options: Value) -> (Value, Vec<u8>) {
        options["out"] = json!(out);
        let result = self.call("save_tracked", options).ok();
        let file = fs::read(string(&result["tracked_path"])).unwrap();
        (result, file)
    }
}

fn everything_in(file: &[u8]) -> String {
    unzip(file).into_iter().map(|(name, bytes)| name + &String::from_utf8_lossy(&bytes)).collect()
}

fn commented(id: u32, text: &str) -> String {
    format!(
        r#"<w:commentRangeStart w:id="{id}"/>{}<w:commentRangeEnd w:id="{id}"/><w:r><w:commentReference w:id="{id}"/></w:r>"#,
        run(text)
    )
}

/// Each secret has `SECRET` in it, and what the page needs has `SHOWN`.
fn private_draft() -> Vec<u8> {
    let bound = format!(
        r#"<w:sdt><w:sdtPr><w:dataBinding w:xpath="/deal/party" w:storeItemID="{{1}}"/><w:text/></w:sdtPr><w:sdtContent>{}</w:sdtContent></w:sdt>"#,
        run("SHOWN party")
    );
    let hidden_field = field("DOCVARIABLE floor", "SECRET result").replace("<w:r>", "<w:r><w:rPr><w:vanish/></w:rPr>");
    let body = [
        paragraph(&[
            &commented(1, "The cap is 100% of the Charges."),
            &formatted("<w:vanish/>", " SECRET hidden"),
            &hidden_field,
        ]),
        paragraph(&[
            &formatted(r#"<w:rStyle w:val="Note"/>"#, "SECRET styled"),
            &formatted(r#"<w:color w:val="FFFFFF"/>"#, "SECRET white"),
        ]),
        paragraph(&[
            &formatted(r#"<w:sz w:val="2"/>"#, "SECRET tiny"),
            r#"<w:r><w:rPr><w:vanish/></w:rPr><w:footnoteReference w:id="1"/></w:r>"#,
        ]),
        paragraph(&[
            &field(r#"DOCPROPERTY "Deal name""#, "SHOWN deal"),
            &field("TITLE", "SHOWN title"),
            &field("DOCVARIABLE ref", "SHOWN ref"),
            &bound,
        ]),
        paragraph(&[
            &formatted(r#"<w:color w:val="FFFFFF"/><w:shd w:val="clear" w:fill="000000"/>"#, "SHOWN on black"),
            &picture("logo", r"C:\Users\SECRET\logo.png"),
        ]),
        paragraph(&[
            r#"<w:permStart w:id="40" w:ed="SECRET@firm.example"/>"#,
            &commented(2, "Pay within 14 days of the invoice."),
            r#"<w:permEnd w:id="40"/>"#,
        ]),
    ];
    let comment = |id, author, text| {
        format!(r#"<w:comment w:id="{id}" w:author="{author}" w:initials="SP">{}</w:comment>"#, plain(text))
    };
    let comments = comment(1, PARTNER, "INTERNAL: we can accept 75%.")
        + &comment(2, "Them", "Why?")
        + &comment(3, "Them", "SECRET loose");
    let settings = r#"<w:zoom w:percent="100"/><w:attachedTemplate r:id="template"/><w:defaultTabStop w:val="720"/><w:docVars>
<w:docVar w:name="floor" w:val="SECRET floor"/><w:docVar w:name="ref" w:val="SHOWN ref"/></w:docVars>"#;
    let document = Docx::new(body.concat())
        .styles(r#"<w:style w:type="character" w:styleId="Note"><w:name w:val="Note"/><w:rPr><w:vanish/></w:rPr></w:style>"#)
        .footnote(&plain("SECRET note"))
        .header(&plain("SECRET earlier client"))
        .part("comments", "comments", &comments)
        .part("people", "people", r#"<w:person w:author="Supervising partner"><w:presenceInfo w:userId="SECRET@firm.example"/></w:person>"#)
        .part("settings", "settings", settings);
    let mut entries = document.entries();
    let template = r#"<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"><Relationship Id="template"
Type="x/attachedTemplate" Target="file:///C:/SECRET/msa.dotx" TargetMode="External"/></Relationships>"#;
    entries.extend([
        ("word/_rels/settings.xml.rels".into(), template.into()),
        ("word/media/old.png".into(), "SECRET orphan".into()),
    ]);
    let parts = [
        (
            "",
            "core-properties",
            "docProps/core.xml",
            "<core><title>SHOWN title</title><creator>SECRET author</creator></core>",
        ),
        ("", "extended-properties", "docProps/app.xml", "<app><Company>SECRET firm</Company><Pages>1</Pages></app>"),
        (
            "",
            "custom-properties",
            "docProps/custom.xml",
            r#"<all><property name="Matter"><v>SECRET 42</v></property><property name="Deal name"><v>SHOWN deal</v></property></all>"#,
        ),
        ("", "thumbnail", "docProps/thumbnail.png", "SECRET thumbnail"),
        (
            "document.xml",
            "customXml",
            "customXml/item1.xml",
            "<deal><party>SHOWN party</party><budget>SECRET budget</budget></deal>",
        ),
        ("document.xml", "customXml", "customXml/item2.xml", "<record><owner>SECRET owner</owner></record>"),
        ("document.xml", "image", "word/media/unused.png", "SECRET picture"),
    ];
    let file = tampered(
        &zip(&entries),
        &[
            (r#"w:type="default" r:id="header""#, r#"w:type="first" r:id="header""#),
            ("https://example.com/", "https://SECRET.example/"),
        ],
    );
    let file = parts.into_iter().fold(file, |file, (source, kind, name, content)| {
        with_part(&file, source, (name, kind), name, content.as_bytes())
    });
    with_part(&file, "document.xml", ("logo", "image"), "word/media/logo.png", b"SHOWN logo")
}

#[test]
fn a_copy_for_sending_and_a_clean_copy_lose_all_that_the_page_does_not_show() {
    let session = Session::open(&private_draft());
    session.replace(&session.find("14 days"), "14", "45").ok();
    let shown = everything_in(&session.original).matches("SHOWN").count();
    for (out, options) in [("sent.docx", json!({"for_sending": true})), ("clean.docx", json!({"clean": true}))] {
        let (result, file) = session.send(out, options);
        let all = everything_in(&file);
        assert_eq!(all.find("SECRET").map(|at| &all[at.saturating_sub(80)..at + 20]), None);
        assert_eq!(all.matches("SHOWN").count(), shown);
        for said in [
            "hidden text",
            "creator",
            "Matter",
            "floor",
            "template",
            "reviewers",
            "orphaned part word/media/old.png",
            "unused header",
            "budget",
        ] {
            assert_says(&result["removed"].to_string(), said);
        }
        assert_says(&result["remains"]["other"].to_string(), "Deal name");
        assert_eq!(result["private_matter"], Value::Null);
        assert_eq!(
            part(&file, "word/settings.xml").contains(r#"100"/><w:trackRevisions/><w:defaultTabStop"#),
            out == "sent.docx"
        );
    }
    let (result, _) = session.send("sent.docx", json!({"for_sending": true}));
    assert_eq!(
        (&result["remains"]["revisions_by"], &result["remains"]["comments_by"]),
        (&json!({AUTHOR: 1}), &json!({PARTNER: 1, "Them": 1}))
    );
}

#[test]
fn any_other_save_names_what_it_holds() {
    let session = Session::open(&private_draft());
    let (result, file) = session.send("internal.docx", json!({}));
    assert!(unzip(&file) == unzip(&session.original));
    for said in [
        "1 comment(s) by \\\"Supervising partner",
        "SECRET hidden",
        "SECRET author",
        "SECRET floor",
        "msa.dotx",
        "old.png",
    ] {
        assert_says(&result["private_matter"].to_string(), said);
    }
    assert_eq!(
        Session::of(&[FOX]).send("plain.docx", json!({})).0["private_matter"],
        json!(["the unused hyperlink \"https://example.com/\""])
    );
}

#[test]
fn tracking_is_turned_on_in_a_file_without_settings_or_with_it_off() {
    for document in
        [Docx::of(&[FOX]), Docx::of(&[FOX]).part("settings", "settings", r#"<w:trackRevisions w:val="false"/>"#)]
    {
        let settings = part(
            &Session::open(&document.bytes()).send("sent.docx", json!({"for_sending": true})).1,
            "word/settings.xml",
        );
        assert!(settings.contains("<w:trackRevisions/>") && !settings.contains("false"), "{settings}");
    }
}

#[test]
fn text_that_may_be_on_the_page_stays_and_is_listed() {
    let change = r#"<w:vanish/><w:rPrChange w:id="1" w:author="Them"><w:rPr/></w:rPrChange>"#;
    let banner = r#"<w:r><w:pict><v:rect style="position:absolute"/></w:pict></w:r>"#;
    let body = paragraph(&[&formatted(change, "hidden by them")])
        + &paragraph(&[banner, &formatted(r#"<w:color w:val="FFFFFF"/>"#, "on a banner")]);
    let (result, file) = Session::open(&Docx::new(body).bytes()).send("sent.docx", json!({"for_sending": true}));
    for text in ["hidden by them", "on a banner"] {
        assert_says(&super::session::body(&file), text);
        assert_says(&result["remains"]["other"].to_string(), text);
    }
}

#[test]
fn comments_are_dropped_and_authors_renamed_by_name() {
    let mut session = Session::unopened(&private_draft());
    session.open_with(json!({"agent_context": {"model": "some-model-4"}}));
    session.replace(&session.find("14 days"), "14", "45").ok();
    session.call("comment", json!({"comment_id": "c:1", "text": "INTERNAL: noted."})).ok();
    session.call("comment", json!({"comment_id": "c:2", "text": "Our payment run."})).ok();
    let options = json!({"for_sending": true, "drop_comments_by": [PARTNER], "rename_authors": [{"from": "some-model-4", "to": "Birch & Co"}]});
    let (result, file) = session.send("sent.docx", options);
    assert_eq!(result["remains"]["revisions_by"], json!({"Birch & Co": 1}));
    assert_eq!(result["remains"]["comments_by"], json!({"Birch & Co": 1, "Them": 1}));
    assert!(["INTERNAL", PARTNER, "some-model"].iter().all(|it| !everything_in(&file).contains(it)));
    assert_eq!(Package::read(&file).all("w:commentReference").len(), 2);

    let refused = |mut options: Value| {
        options["out"] = json!("never.docx");
        session.call("save_tracked", options).refusal("invalid_argument")
    };
    assert_says(&refused(json!({"for_sending": true, "drop_comments_by": ["supervising Partner"]})), PARTNER);
    refused(json!({"for_sending": true, "rename_authors": [{"from": "Nobody", "to": "x"}]}));
    assert_says(&refused(json!({"drop_comments_by": [PARTNER]})), "for_sending");
    refused(json!({"rationales": true}));
    assert!(!session.sandbox.path("documents/never.docx").exists());
}

#[test]
fn a_comment_is_deleted_with_its_replies_and_comes_back_on_reject() {
    let session = Session::open(&private_draft());
    let reply = session.call("comment", json!({"comment_id": "c:2", "text": "Taken back."})).ok();
    session.call("comment", json!({"comment_id": "c:1", "text": "INTERNAL: noted."})).ok();
    session.call("comment", json!({"comment_id": reply["comment_id"], "delete": true})).ok();
    let deletion = session.call("comment", json!({"comment_id": "c:1", "delete": true})).ok();
    let saved = session.save();
    assert!(["INTERNAL", "Taken back", PARTNER].iter().all(|it| !everything_in(&saved).contains(it)));
    assert_eq!(Package::read(&saved).all("w:commentReference").len(), 1);
    assert_eq!(session.call("find_text", json!({"query": "INTERNAL"})).ok()["total"], 0);
    session.call("comment", json!({"comment_id": "c:1", "text": "More"})).refusal("unknown_comment");
    session.call("comment", json!({"comment_id": "c:2", "text": "More", "delete": true})).refusal("invalid_argument");
    session.reject(&deletion).ok();
    assert_eq!(session.threads()[0]["replies"][0]["text"], "INTERNAL: noted.");
}

#[test]
fn a_review_file_has_nothing_of_the_journals_unless_asked() {
    let mut session = Session::unopened(&tampered(
        &contract(),
        &[(&run("Signed for the parties."), &formatted("<w:vanish/>", "PRIVATE hidden"))],
    ));
    session.open_with(json!({"author": AUTHOR, "agent_context": {"model": "PRIVATE-model"}}));
    let payment = session.find("30 days");
    session
        .edit("replace_text", &payment, json!({"before": "30", "after": "PRIVATE", "rationale": "PRIVATE floor"}))
        .ok();
    session.replace(&payment, "PRIVATE", "<45>").ok();
    let remark = session.call("comment", json!({"node_id": payment, "text": "PRIVATE remark"})).ok();
    session.call("comment", json!({"comment_id": remark["comment_id"], "delete": true})).ok();
    session.remove(&session.find("insurance")).ok();

    let page = String::from_utf8(session.send("Draft 2.review.html", json!({})).1).unwrap();
    assert!(!page.contains("PRIVATE") && !page.contains("contract.docx"), "{page}");
    for said in [
        "<title>Changes to Draft 2</title>",
        "Changes by clause",
        ">2.1</th>",
        "within <del>30</del><ins>&lt;45&gt;</ins> days",
        "former 3.2",
    ] {
        assert_says(&page, said);
    }
    let table = string(&session.call("render_review", json!({"fmt": "table"})).ok()["report"]);
    assert!(table.contains("\n| 2.1 | ") && !table.contains("PRIVATE"), "{table}");
    let (result, page) = session.send("Draft 2.review.html", json!({"rationales": true}));
    assert_says(&String::from_utf8(page).unwrap(), "PRIVATE floor");
    assert_says(&result["private_matter"].to_string(), "rationales");

    session.sandbox.write("documents/theirs.review.html", "Someone's page");
    assert_says(
        &session.call("save_tracked", json!({"out": "theirs.review.html"})).refusal("file_exists"),
        "theirs-2.review.html",
    );
    session.call("save_tracked", json!({"out": "index.html"})).refusal("invalid_argument");
    session
        .call("save_tracked", json!({"out": "a.review.html", "rationales": true, "for_sending": true}))
        .refusal("invalid_argument");
}

#[test]
#[ignore = "slow group schema: needs BULKHEAD_TEST_DATA, ooxml-validator and pandoc"]
fn real_files_stay_valid_and_keep_their_text() {
    for_each_file(|_, session| {
        let (result, file) = session.send("sent.docx", json!({"for_sending": true}));
        // Only the first fault of an element is reported, so mending one can bring another to light.
        let (now, before) = (errors(&session, &file), errors(&session, &session.original));
        assert!(now.len() <= before.len(), "{:?}", &now - &before);
        if !result["removed"].to_string().contains("hidden text") {
            assert_eq!(pandoc::text(&file, Verdict::Accept), pandoc::text(&session.original, Verdict::Accept));
        }
        let left = Session::open(&file).send("again.docx", json!({"for_sending": true})).0;
        assert_eq!(left["removed"], json!([]));
    });
}

#[test]
#[ignore = "slow group libreoffice: needs soffice, pdftotext and BULKHEAD_TEST_DATA"]
fn real_files_print_the_same() {
    for_each_file(|_, session| {
        let printed = |file: &[u8]| {
            let path = session.sandbox.write("printed.pdf", &super::libreoffice::convert(file, ["pdf"])[0]);
            bulkhead_tests::Run::of(
                session.sandbox.program(bulkhead_tests::program("pdftotext")).arg("-layout").arg(path).arg("-"),
            )
            .ok()
        };
        assert_eq!(printed(&session.send("sent.docx", json!({"for_sending": true})).1), printed(&session.original));
    });
}
