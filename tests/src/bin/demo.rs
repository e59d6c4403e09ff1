//! Redlines a sample contract through the real binary, as a throwaway user.
//! The results go to `target/demo`, or to the folder given as the argument.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use bulkhead_tests::docx::{Docx, bold, deleted, field, inserted, link, paragraph, plain, run, styled, table};
use bulkhead_tests::{Sandbox, binary};
use serde_json::{Value, json};

/// The words to find, what to put in their place, and why.
const EDITS: [(&str, &str, &str); 7] = [
    ("reasonable efforts", "due skill and care", "a standard that can be tested"),
    ("Fees", "Charges", "the term used in the order form"),
    ("fifteen", "forty-five", "our standard payment term"),
    ("1,450", "1,250", "the rate in the proposal"),
    ("three months", "twelve months", "a cap that covers a year's spend"),
    ("ninety days", "thirty days", "a shorter exit"),
    ("Draft 1", "Draft 2", "this round"),
];

fn main() -> Result<()> {
    let default = || binary().ancestors().nth(2).map(|target| target.join("demo"));
    let folder = env::args_os().nth(1).map(PathBuf::from).or_else(default).context("no folder for the results")?;
    fs::create_dir_all(&folder)?;
    let folder = folder.canonicalize()?;
    let [source, journal, redline, review] =
        ["docx", "changex", "redline.docx", "review.html"].map(|suffix| folder.join(format!("agreement.{suffix}")));
    fs::write(&source, agreement().bytes())?;
    if journal.exists() {
        fs::remove_file(&journal)?;
    }

    let sandbox = Sandbox::new();
    let grant = format!("changex.dirs.documents={}", folder.display());
    println!("$ bulkhead serve --plugin changex --grant {grant}");
    let client = sandbox.serve(&["--plugin", "changex", "--grant", &grant]);
    println!("Tools: {}\n", client.tool_names().join(", "));

    let opened = client.call("open_tracked", json!({"path": source, "author": "Customer counsel"})).ok();
    println!("Opened agreement.docx: {} paragraphs", opened["summary"]["paragraphs"]);
    let call = |tool: &str, mut arguments: Value| {
        arguments["handle"] = opened["handle"].clone();
        client.call(tool, arguments).ok()
    };
    let outline = call("get_outline", json!({}));
    let nodes = outline["nodes"].as_array().context("no outline")?;
    let mut edits = Vec::new();
    for (before, after, rationale) in EDITS {
        let has_words =
            |node: &&Value| text(&call("read_node", json!({"node_id": node["node_id"]}))["text"]).contains(before);
        let node = nodes.iter().find(has_words).with_context(|| format!("no paragraph says {before:?}"))?;
        let id = &node["node_id"];
        let edit =
            json!({"op": "replace_text", "node_id": id, "before": before, "after": after, "rationale": rationale});
        edits.push(call("edit", edit));
        println!("  {:<7} {before} -> {after} ({rationale})", text(&node["location"]));
    }
    let withdrawn = 5;
    call("reject", json!({"op_id": edits[withdrawn]["op_id"]}));
    println!("Rejected the change to \"{}\" again; the journal keeps both steps", EDITS[withdrawn].1);
    let saved = call("save_tracked", json!({"out": redline, "overwrite": true}));
    println!("Saved {} tracked changes; journal verified: {}\n", saved["ops"], saved["verified"]);
    fs::write(&review, text(&call("render_review", json!({"fmt": "html"}))["report"]))?;

    let outside = sandbox.write("private/salaries.docx", Docx::of(&["Not for the model"]).bytes());
    let refusal = client.call("open_tracked", json!({"path": outside})).error();
    ensure!(refusal["error"] == "not_granted", "unexpected refusal: {refusal}");
    println!("A file outside the grant is refused:\n  {}: {}\n", text(&refusal["error"]), text(&refusal["detail"]));

    for (label, path) in [("Source", source), ("Redline", redline), ("Review", review), ("Journal", journal)] {
        println!("{label:<8} {}", path.display());
    }
    Ok(())
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn agreement() -> Docx {
    let body = [
        styled("Title", "Services Agreement"),
        paragraph(&[&run("Between the "), &bold("Supplier"), &run(" and the "), &bold("Customer"), &run(".")]),
        styled("Heading1", "1. Services"),
        paragraph(&[
            &run("The Supplier shall use reasonable efforts to perform the services in the "),
            &link("service description"),
            &run(", and shall report on its progress each month."),
        ]),
        styled("Heading1", "2. Fees"),
        paragraph(&[
            &run("The Customer shall pay each invoice within "),
            &deleted(1, "Supplier counsel", "thirty"),
            &inserted(2, "Supplier counsel", "fifteen"),
            &run(" days of receiving it, at these rates."),
        ]),
        table(&[&["Role", "Day rate"], &["Lead engineer", "EUR 1,450"], &["Engineer", "EUR 980"]]),
        styled("Heading1", "3. Liability"),
        paragraph(&[
            &run("Neither party is liable for more than the sums paid in the "),
            &bold("three months"),
            &run(" before the claim arose."),
        ]),
        styled("Heading1", "4. Termination"),
        plain("Either party may end this agreement by written notice of ninety days."),
    ];
    Docx::new(body.concat()).footer(&paragraph(&[&run("Services Agreement, Draft 1, page "), &field("PAGE", "1")]))
}
