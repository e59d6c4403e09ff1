use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use bulkhead_tests::docx::Docx;
use bulkhead_tests::{Client, Lifecycle, Outcome, Sandbox};
use serde_json::{Value, json};

use super::oracle::{Package, Verdict};

pub const AUTHOR: &str = "Test reviewer";
pub const FOX: &str = "The quick brown fox jumps over the lazy dog.";
/// The ids of the first two paragraphs, where the file gives them none.
pub const FIRST: &str = "p:00000001";
pub const SECOND: &str = "p:00000002";

/// A server with a granted folder, and in it `contract.docx`.
pub struct Session {
    pub client: Client,
    pub sandbox: Sandbox,
    pub source: PathBuf,
    pub original: Vec<u8>,
    /// The last result of `open_tracked`.
    pub opened: Value,
}

/// Serves ChangeX on the sandbox's `documents` folder.
pub fn serve(sandbox: &Sandbox) -> Client {
    Client::start(server(sandbox), Lifecycle::Discover)
}

pub fn server(sandbox: &Sandbox) -> Command {
    let grant = format!("changex.dirs.documents={}", sandbox.folder("documents").display());
    sandbox.command(["serve", "--plugin", "changex", "--grant", &grant])
}

impl Session {
    /// Opens a document with one plain paragraph for each text.
    pub fn of(texts: &[&str]) -> Self {
        Self::open(&Docx::of(texts).bytes())
    }

    #[track_caller]
    pub fn open(document: &[u8]) -> Self {
        let mut session = Self::unopened(document);
        session.reopen();
        session
    }

    pub fn unopened(document: &[u8]) -> Self {
        let sandbox = Sandbox::new();
        let source = sandbox.write("documents/contract.docx", document);
        Self { client: serve(&sandbox), sandbox, source, original: document.into(), opened: Value::Null }
    }

    #[track_caller]
    pub fn reopen(&mut self) {
        self.open_with(json!({"author": AUTHOR}));
    }

    #[track_caller]
    pub fn open_with(&mut self, mut arguments: Value) {
        arguments["path"] = json!(self.source);
        self.opened = self.client.call("open_tracked", arguments).ok();
    }

    pub fn try_open(&self, path: impl AsRef<Path>) -> Outcome {
        self.client.call("open_tracked", json!({"path": path.as_ref(), "author": AUTHOR}))
    }

    /// Kills the server and starts another.
    pub fn crash(&mut self) {
        self.client.crash();
        self.client = serve(&self.sandbox);
    }

    /// Calls a tool with this document's handle.
    #[track_caller]
    pub fn call(&self, tool: &str, mut arguments: Value) -> Outcome {
        arguments["handle"] = self.opened["handle"].clone();
        self.client.call(tool, arguments)
    }

    /// The whole outline.
    pub fn nodes(&self) -> Vec<Value> {
        let (mut nodes, mut cursor) = (Vec::new(), Value::Null);
        loop {
            let mut page = self.call("get_outline", json!({"cursor": cursor})).ok();
            nodes.append(page["nodes"].as_array_mut().unwrap());
            cursor = page["next_cursor"].take();
            if cursor.is_null() {
                return nodes;
            }
        }
    }

    pub fn ids(&self) -> Vec<String> {
        self.nodes().iter().map(|node| string(&node["node_id"])).collect()
    }

    #[track_caller]
    pub fn read(&self, node: &str) -> Value {
        self.call("read_node", json!({"node_id": node})).ok()
    }

    pub fn text(&self, node: &str) -> String {
        string(&self.call("read_node", json!({"node_id": node})).ok()["text"])
    }

    pub fn replace(&self, node: &str, before: &str, after: &str) -> Outcome {
        self.call("edit", json!({"op": "replace_text", "node_id": node, "before": before, "after": after}))
    }

    pub fn delete(&self, node: &str, before: &str) -> Outcome {
        self.call("edit", json!({"op": "delete_text", "node_id": node, "before": before}))
    }

    pub fn insert(&self, node: &str, anchor: Option<&str>, text: &str) -> Outcome {
        self.call("edit", json!({"op": "insert_text_after", "node_id": node, "anchor": anchor, "text": text}))
    }

    pub fn restyle(&self, node: &str, before: &str, style: &str) -> Outcome {
        self.call("edit", json!({"op": "set_paragraph_style", "node_id": node, "before": before, "style": style}))
    }

    /// Any op, with its other fields.
    pub fn edit(&self, op: &str, node: &str, mut fields: Value) -> Outcome {
        (fields["op"], fields["node_id"]) = (json!(op), json!(node));
        self.call("edit", fields)
    }

    /// Returns the new paragraph's id.
    #[track_caller]
    pub fn add(&self, position: &str, node: &str, text: &str) -> String {
        string(&self.edit("insert_paragraph", node, json!({"text": text, "position": position})).ok()["node_id"])
    }

    pub fn remove(&self, node: &str) -> Outcome {
        self.edit("delete_paragraph", node, json!({}))
    }

    pub fn relocate(&self, node: &str, position: &str, target: &str) -> Outcome {
        self.edit("move_paragraph", node, json!({"target_id": target, "position": position}))
    }

    /// The paragraph of the first match.
    #[track_caller]
    pub fn find(&self, query: &str) -> String {
        string(&self.call("find_text", json!({"query": query})).ok()["matches"][0]["node_id"])
    }

    /// Each paragraph's preview, after its number if it has one.
    pub fn lines(&self) -> Vec<String> {
        let line =
            |node: &Value| format!("{} {}", node["number"].as_str().unwrap_or_default(), string(&node["preview"]));
        self.nodes().iter().map(|node| line(node).trim().into()).collect()
    }

    /// Saves an intact redline, and accepts [`AUTHOR`]'s revisions in it.
    #[track_caller]
    pub fn accepted(&self) -> Package {
        self.save_intact().resolved(AUTHOR, Verdict::Accept)
    }

    /// Takes the result of `edit`.
    pub fn reject(&self, edit: &Value) -> Outcome {
        self.call("reject", json!({"op_id": edit["op_id"]}))
    }

    pub fn accept(&self, edit: &Value) -> Outcome {
        self.call("accept", json!({"op_id": edit["op_id"]}))
    }

    /// The active events.
    pub fn events(&self) -> Vec<Value> {
        let (mut events, mut cursor) = (Vec::new(), json!("0"));
        while !cursor.is_null() {
            let page = self.call("get_changes", json!({"cursor": cursor, "limit": 500})).ok();
            events.extend(page["events"].as_array().unwrap().clone());
            cursor = page["next_cursor"].clone();
        }
        events
    }

    pub fn out(&self) -> PathBuf {
        self.sandbox.path("documents/redline.docx")
    }

    #[track_caller]
    pub fn save(&self) -> Vec<u8> {
        assert_eq!(self.call("save_tracked", json!({"out": self.out()})).ok()["verified"], true);
        assert!(fs::read(&self.source).unwrap() == self.original, "the source changed");
        fs::read(self.out()).unwrap()
    }

    /// Saves, and asserts that the result is the source plus [`AUTHOR`]'s revisions.
    #[track_caller]
    pub fn save_intact(&self) -> Package {
        self.save_based_on(&Package::read(&self.original))
    }

    /// Saves, and asserts that the result is `base` plus [`AUTHOR`]'s revisions and comments.
    #[track_caller]
    pub fn save_based_on(&self, base: &Package) -> Package {
        let saved = Package::read(&self.save());
        if let Some(damage) = saved.without_new_comments(base).damage(base, AUTHOR) {
            panic!("{damage}");
        }
        saved
    }

    #[track_caller]
    pub fn redlines(&self) -> Vec<String> {
        self.save_intact().redlines(AUTHOR)
    }

    #[track_caller]
    pub fn save_clean(&self) -> Vec<u8> {
        let out = self.sandbox.path("documents/clean.docx");
        self.call("save_tracked", json!({"out": out, "clean": true, "accept_pending": true})).ok();
        fs::read(out).unwrap()
    }

    /// Saves, and opens the result as another author would.
    pub fn hand_over(&self, author: &str) -> Self {
        let mut next = Self::unopened(&self.save());
        next.open_with(json!({"author": author}));
        next
    }

    pub fn threads(&self) -> Vec<Value> {
        self.call("get_comments", json!({})).ok()["threads"].as_array().unwrap().clone()
    }

    pub fn revisions(&self) -> Vec<Value> {
        self.call("get_revisions", json!({"limit": 500})).ok()["revisions"].as_array().unwrap().clone()
    }

    /// Accepts or rejects one of the [`revisions`](Self::revisions).
    pub fn resolve(&self, action: &str, revision: &Value) -> Outcome {
        self.call("resolve_revisions", json!({"action": action, "revision_ids": [revision["revision_id"]]}))
    }

    pub fn journal_path(&self) -> PathBuf {
        self.source.with_extension("changex")
    }

    pub fn journal(&self) -> String {
        fs::read_to_string(self.journal_path()).unwrap()
    }

    pub fn records(&self) -> Vec<Value> {
        self.journal().split_terminator('\n').map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

pub trait Refusal {
    /// Asserts `isError` and the body `{"error": code, "detail": ...}`, and returns the detail.
    fn refusal(self, code: &str) -> String;
}

impl Refusal for Outcome {
    #[track_caller]
    fn refusal(self, code: &str) -> String {
        let body = self.error();
        assert_eq!(body["error"], code, "{body}");
        assert_ne!(body["detail"], "");
        string(&body["detail"])
    }
}

#[track_caller]
pub fn string(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string")).into()
}

/// In `shape`, `9` stands for a digit and `f` for a lower-case hex digit.
#[track_caller]
pub fn assert_shape(value: &Value, shape: &str) {
    let fits = |(actual, wanted): (char, char)| match wanted {
        '9' => actual.is_ascii_digit(),
        'f' => matches!(actual, '0'..='9' | 'a'..='f'),
        _ => actual == wanted,
    };
    let text = string(value);
    assert!(text.len() == shape.len() && text.chars().zip(shape.chars()).all(fits), "{text} is not like {shape}");
}

pub const UUID: &str = "ffffffff-ffff-4fff-ffff-ffffffffffff";
pub const TIMESTAMP: &str = "9999-99-99T99:99:99.999999Z";

/// One part of a Word file, as text.
pub fn part(file: &[u8], name: &str) -> String {
    let entry = bulkhead_tests::docx::unzip(file).into_iter().find(|(known, _)| known == name);
    String::from_utf8(entry.unwrap_or_else(|| panic!("there is no {name}")).1).unwrap()
}

pub fn body(file: &[u8]) -> String {
    part(file, "word/document.xml")
}
