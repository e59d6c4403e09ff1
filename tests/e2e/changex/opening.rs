use std::fs;
#[cfg(unix)]
use std::os::unix::fs::symlink;

use bulkhead_tests::docx::{Docx, zip};
use bulkhead_tests::{Lifecycle, Sandbox};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::oracle::Package;
use super::session::*;

#[test]
fn lists_upstreams_tools_with_their_arguments() {
    let sandbox = Sandbox::new();
    let tools = serve(&sandbox).tools();
    for (name, required, optional) in [
        ("open_tracked", "path", "agent_context author"),
        ("get_outline", "handle", "cursor limit"),
        ("read_node", "handle node_id", ""),
        ("edit", "handle op node_id", "before after anchor text style rationale prompt turn_id occurrence"),
        ("reject", "handle op_id", ""),
        ("accept", "handle op_id", ""),
        ("save_tracked", "handle out", ""),
        ("get_changes", "handle", ""),
        ("render_review", "handle", "fmt"),
    ] {
        let schema = &tools.iter().find(|tool| tool["name"] == name).expect(name)["inputSchema"];
        for argument in required.split_whitespace().chain(optional.split_whitespace()) {
            assert!(schema["properties"][argument].is_object(), "{name} lacks {argument}");
        }
        for argument in schema["required"].as_array().unwrap() {
            assert!(required.split(' ').any(|name| argument == name), "{name} demands {argument}");
        }
    }
}

#[test]
fn describes_the_document() {
    let mut session = Session::unopened(&Docx::of(&[FOX, ""]).bytes());
    session.open_with(json!({"agent_context": {"model": "model-1", "vendor": "vendor-1"}}));
    let opened = &session.opened;
    assert_shape(&opened["handle"], &"f".repeat(32));
    assert_shape(&opened["session_id"], UUID);
    assert_eq!(opened["baseline_sha256"], hex::encode(Sha256::digest(&session.original)));
    let summary = json!({
        "filename": "contract.docx", "paragraphs": 2, "agent": "model-1", "vendor": "vendor-1",
        "changex_path": session.journal_path(),
    });
    for (key, value) in summary.as_object().unwrap() {
        assert_eq!(&opened["summary"][key], value, "{key}");
    }
    assert_eq!(session.records().len(), 1);
    assert_eq!(fs::read_dir(session.sandbox.path("documents")).unwrap().count(), 2);
}

#[test]
fn the_author_is_the_given_one_or_the_model_or_a_default() {
    let hostile = r#"R&D "legal" <team>"#;
    for (arguments, agent, vendor, author) in [
        (json!({}), None, None, "ChangeX agent"),
        (json!({"agent_context": null, "author": null}), None, None, "ChangeX agent"),
        (
            json!({"agent_context": {"agent": "a", "model": "m", "vendor": "v", "provider": "p"}}),
            Some("a"),
            Some("v"),
            "a",
        ),
        (json!({"agent_context": {"model": "", "model_id": "i", "provider": "p"}}), Some("i"), Some("p"), "i"),
        (json!({"agent_context": {"model": "m"}, "author": hostile}), Some("m"), None, hostile),
    ] {
        let mut session = Session::unopened(&Docx::of(&[FOX]).bytes());
        session.open_with(arguments);
        assert_eq!(session.opened["summary"]["agent"].as_str(), agent);
        assert_eq!(session.opened["summary"]["vendor"].as_str(), vendor);
        session.replace(FIRST, "quick", "swift").ok();
        assert_eq!(Package::read(&session.save()).authors(), [author]);
    }
}

#[test]
#[cfg(unix)]
fn a_file_is_open_under_every_spelling_until_it_is_saved() {
    let mut session = Session::of(&[FOX]);
    session.replace(FIRST, "quick", "swift").ok();
    symlink("contract.docx", session.sandbox.path("documents/alias.docx")).unwrap();
    let dotted = format!("{}/./contract.docx", session.sandbox.path("documents").display());
    for path in ["~/documents/contract.docx", "contract.docx", &dotted, "~/documents/alias.docx"] {
        assert!(session.try_open(path).refusal("already_open").contains(&string(&session.opened["handle"])));
        session.save();
        session.opened = session.try_open(path).ok();
        assert_eq!(session.opened["summary"]["changex_path"], json!(session.journal_path()), "{path}");
        assert_eq!(session.text(FIRST), FOX.replace("quick", "swift"));
    }
}

#[test]
fn documents_with_any_name_are_open_side_by_side() {
    let session = Session::of(&[FOX]);
    let path = session.sandbox.write("documents/Verträge/Entwurf v1.2 #3.DOCX", &session.original);
    let other = session.try_open(&path).ok();
    assert_ne!(other["handle"], session.opened["handle"]);
    assert_eq!(
        other["summary"]["changex_path"],
        json!(session.sandbox.path("documents/Verträge/Entwurf v1.2 #3.changex"))
    );
    session.delete(FIRST, "quick ").ok();
    assert_eq!(
        session.client.call("read_node", json!({"handle": other["handle"], "node_id": FIRST})).ok()["text"],
        FOX
    );
}

#[test]
fn opens_strict_ooxml_other_prefixes_and_other_part_names() {
    let strict = [
        ("schemas.openxmlformats.org/wordprocessingml/2006/main", "purl.oclc.org/ooxml/wordprocessingml/main"),
        (
            "schemas.openxmlformats.org/officeDocument/2006/relationships",
            "purl.oclc.org/ooxml/officeDocument/relationships",
        ),
    ];
    let prefixed = [("xmlns:w=", "xmlns:ns0="), ("<w:", "<ns0:"), ("</w:", "</ns0:"), (" w:", " ns0:")];
    let renamed = [("document.xml", "main.xml")];
    let with_mark = [("<?xml", "\u{feff}<?xml")];
    for changes in [&strict[..], &prefixed, &renamed, &with_mark] {
        let change = |text: &str| changes.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to));
        let entries = Docx::of(&[FOX]).entries().into_iter();
        let entries = entries.map(|(name, xml)| (change(&name), change(str::from_utf8(&xml).unwrap()).into_bytes()));
        let session = Session::open(&zip(&entries.collect::<Vec<_>>()));
        session.replace(FIRST, "quick", "swift").ok();
        session.restyle(FIRST, "Normal", "Heading 1").ok();
        assert_eq!(session.redlines(), [FOX.replace("quick", "[-quick-]{+swift+}")], "{changes:?}");
    }
}

#[test]
fn refuses_files_outside_the_grant() {
    let session = Session::of(&[FOX]);
    let outside = session.sandbox.write("private/pay.docx", &session.original);
    assert!(session.try_open(&outside).refusal("not_granted").contains("bulkhead grant changex"));
    session.try_open(session.sandbox.path("documents/../private/pay.docx")).refusal("not_granted");
    #[cfg(unix)]
    {
        symlink(&outside, session.sandbox.path("documents/link.docx")).unwrap();
        session.try_open(session.sandbox.path("documents/link.docx")).refusal("not_granted");
    }
    session.call("save_tracked", json!({"out": outside})).refusal("not_granted");
    assert_eq!(fs::read(&outside).unwrap(), session.original);
    assert_eq!(fs::read_dir(outside.parent().unwrap()).unwrap().count(), 1);
}

#[test]
fn a_revoked_grant_ends_work_on_an_open_document() {
    let mut session = Session::unopened(&Docx::of(&[FOX]).bytes());
    let grant = format!("dirs.documents={}", session.sandbox.path("documents").display());
    session.sandbox.run(["grant", "changex", &grant]).ok();
    session.client = session.sandbox.serve_with(Lifecycle::Initialize, &["--plugin", "changex"]);
    session.reopen();
    session.replace(FIRST, "quick", "swift").ok();
    let journal = session.journal();

    session.sandbox.run(["revoke", "changex", "dirs.documents"]).ok();
    session.delete(FIRST, "lazy ").refusal("not_granted");
    session.call("read_node", json!({"node_id": FIRST})).refusal("not_granted");
    session.call("save_tracked", json!({"out": session.out()})).refusal("not_granted");
    session.try_open(&session.source).refusal("not_granted");
    assert_eq!(session.journal(), journal);

    session.sandbox.run(["grant", "changex", &grant]).ok();
    assert_eq!(session.redlines(), [FOX.replace("quick", "[-quick-]{+swift+}")]);
}

#[test]
fn every_tool_refuses_an_unknown_handle() {
    let mut session = Session::of(&[FOX]);
    for handle in ["0".repeat(32), "../contract".into()] {
        session.opened["handle"] = json!(handle);
        for (tool, arguments) in [
            ("get_outline", json!({})),
            ("read_node", json!({"node_id": FIRST})),
            ("edit", json!({"op": "delete_text", "node_id": FIRST, "before": "quick"})),
            ("reject", json!({"op_id": "1"})),
            ("accept", json!({"op_id": "1"})),
            ("save_tracked", json!({"out": session.out()})),
            ("get_changes", json!({})),
            ("render_review", json!({})),
        ] {
            session.call(tool, arguments).refusal("unknown_handle");
        }
    }
}

#[test]
fn refuses_missing_and_mistyped_arguments() {
    let session = Session::of(&[FOX]);
    assert!(session.client.call("open_tracked", json!({})).refusal("invalid_argument").contains("path"));
    session
        .client
        .call("open_tracked", json!({"path": session.source, "agent_context": 7}))
        .refusal("invalid_argument");
    session.client.call("get_changes", json!({})).refusal("invalid_argument");
    assert!(session.call("get_outline", json!({"limit": "many"})).refusal("invalid_argument").contains("limit"));
    session.call("read_node", json!({})).refusal("invalid_argument");
    let edit = json!({"op": "delete_text", "node_id": FIRST, "before": "quick", "occurrence": "last"});
    session.call("edit", edit).refusal("invalid_argument");
}
