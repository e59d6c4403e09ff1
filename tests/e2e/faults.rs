//! Nothing that was acknowledged is lost, whatever happens to the process or the disk.

mod changes;
mod crowds;
mod disk;
mod editors;
mod full_disk;
mod killer;
mod kills;

use std::fs;
use std::path::Path;

use bulkhead_tests::docx::{Docx, unzip};
use bulkhead_tests::{Client, Outcome, PUBLISHER, Sandbox, TestPlugin};
use serde_json::{Value, json};

const CLAUSE: &str = "The fee is due within thirty days of the invoice.";
const FIRST: &str = "p:00000001";

/// ChangeX, on `~/documents`.
fn changex_user() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.folder("documents");
    sandbox.configure("[plugins.changex]\ndirs.documents = \"~/documents\"");
    sandbox
}

/// An open document, whose handle works on any server of its home.
struct Contract(Value);

impl Contract {
    fn bytes() -> Vec<u8> {
        Docx::of(&[CLAUSE; 100]).bytes()
    }

    fn open(client: &Client, path: &str) -> Self {
        Self(client.call("open_tracked", json!({"path": path})).ok()["handle"].take())
    }

    /// The arguments of `edit` that add `text` to the first paragraph.
    fn adding(&self, text: &str) -> Value {
        json!({"handle": self.0, "op": "insert_text_after", "node_id": FIRST, "text": text})
    }

    /// The arguments of `save_tracked`.
    fn saving(&self) -> Value {
        json!({"handle": self.0, "out": "redline.docx"})
    }

    #[track_caller]
    fn text(&self, client: &Client) -> String {
        client.call("read_node", json!({"handle": self.0, "node_id": FIRST})).ok()["text"].as_str().unwrap().into()
    }
}

/// The text of a saved document, after the checksum of each of its parts has been verified.
#[track_caller]
fn saved_text(file: &Path) -> String {
    let (_, xml) = unzip(&fs::read(file).unwrap()).into_iter().find(|(name, _)| name == "word/document.xml").unwrap();
    let document = roxmltree::Document::parse(str::from_utf8(&xml).unwrap()).unwrap();
    let paragraph = document.descendants().find(|node| node.tag_name().name() == "p").unwrap();
    paragraph.descendants().filter(|node| node.is_text()).filter_map(|node| node.text()).collect()
}

/// Writes `~/upgrade.wasm`: a probe that asks for more under `dirs.notes`.
fn write_wider_probe(sandbox: &Sandbox, version: &str) -> String {
    let wider = TestPlugin::probe().with(|manifest| {
        manifest.version = version.into();
        manifest.dirs.get_mut("notes").unwrap().suffixes.push(".sh".into());
    });
    sandbox.write("upgrade.wasm", wider.signed_by(&PUBLISHER)).display().to_string()
}

/// Asserts that the old probe has its grant, or the wider one has none, and says whether it is the latter.
#[track_caller]
fn is_upgraded(client: &Client) -> bool {
    let write = |path: &str| client.call("file", json!({"op": "write", "slot": "notes", "path": path}));
    let is_held = write("note.txt").is_error;
    write("script.sh").refused(if is_held { "not_granted" } else { "forbidden" });
    is_held
}

#[track_caller]
fn reference(refusal: Outcome) -> String {
    let body = refusal.error();
    assert_eq!(body["error"]["code"], "policy_denied", "{body}");
    body["error"]["reference"].as_str().unwrap().into()
}

/// Asserts that the audit chain is valid, and counts the records that pass the filter.
#[track_caller]
fn audited(sandbox: &Sandbox, filter: &[&str]) -> usize {
    sandbox.run(["audit", "verify"]).ok();
    sandbox.records(filter).len()
}
