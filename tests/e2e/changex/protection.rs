use bulkhead_tests::docx::*;
use serde_json::json;

use super::session::*;

fn protected(edit: &str, enforcement: u8) -> Session {
    let open = format!(r#"<w:permStart w:id="5" w:edGrp="everyone"/>{}<w:permEnd w:id="5"/>"#, run("open"));
    let first = paragraph(&[&run(FOX), &inserted(1, "Other", " New."), &open, &content_control(&run("field"))]);
    let setting = format!(r#"<w:documentProtection w:edit="{edit}" w:enforcement="{enforcement}"/>"#);
    Session::open(&Docx::new(first).part("settings", "settings", &setting).bytes())
}

#[test]
fn enforced_protection_allows_what_word_allows() {
    // Editing anywhere, in the open stretch and in the control, commenting, resolving, and a clean copy.
    for (edit, enforcement, expected) in [
        ("trackedChanges", 1, [true, true, true, true, false, false]),
        ("comments", 1, [false, true, false, true, false, false]),
        ("readOnly", 1, [false, true, false, false, false, false]),
        ("forms", 1, [false, false, true, false, false, false]),
        ("readOnly", 0, [true; 6]),
    ] {
        let session = protected(edit, enforcement);
        assert_eq!(session.opened["note"].as_str().is_some_and(|note| note.contains("protected")), enforcement == 1);
        let outcomes = [
            session.replace(FIRST, "quick", "swift"),
            session.replace(FIRST, "open", "shut"),
            session.replace(FIRST, "field", "value"),
            session.call("comment", json!({"node_id": FIRST, "text": "Why?"})),
            session.call("resolve_revisions", json!({"action": "accept", "all": true})),
            session.call("save_tracked", json!({"out": "clean.docx", "clean": true, "accept_pending": true})),
        ];
        let allowed = outcomes.map(|outcome| !outcome.is_error || outcome.refusal("protected").is_empty());
        assert_eq!(allowed, expected, "{edit}");
        assert!(part(&session.save(), "word/settings.xml").contains("documentProtection"));
    }
}
