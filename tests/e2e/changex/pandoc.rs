//! A second reader, which knows nothing of our oracle.

use bulkhead_tests::{Run, Sandbox, program};
use serde_json::Value;

use super::oracle::Verdict;

/// The words of a Word file once everyone's revisions are accepted or rejected, one space between each two.
pub fn text(document: &[u8], verdict: Verdict) -> String {
    let sandbox = Sandbox::new();
    let changes = if verdict == Verdict::Accept { "--track-changes=accept" } else { "--track-changes=reject" };
    let input = sandbox.write("input.docx", document);
    // Plain output would lay tables out by the length of their text.
    let tree = Run::of(sandbox.program(program("pandoc")).args([changes, "--to=json"]).arg(input)).json();
    words(&tree).split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn markdown_to_html(markdown: &str) -> String {
    let sandbox = Sandbox::new();
    let input = sandbox.write("input.md", markdown);
    Run::of(sandbox.program(program("pandoc")).args(["--from=gfm", "--to=html", "--wrap=none"]).arg(input)).ok()
}

fn words(node: &Value) -> String {
    match (node, node["t"].as_str()) {
        (_, Some("Str")) => node["c"].as_str().unwrap().into(),
        (_, Some("Code" | "CodeBlock" | "Math")) => node["c"][1].as_str().unwrap().into(),
        (_, Some("Space" | "SoftBreak" | "LineBreak")) => " ".into(),
        (_, Some("Para" | "Plain" | "Header" | "MetaInlines")) => format!(" {} ", words(&node["c"])),
        (Value::Array(items), _) => items.iter().map(words).collect(),
        (Value::Object(fields), _) => fields.values().map(words).collect(),
        _ => String::new(),
    }
}
