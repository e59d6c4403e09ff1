//! Plays three rounds of a negotiation through the real binary, as a throwaway user.
//! The results go to `target/demo`, or to the folder given as the argument.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use bulkhead_tests::docx::{Docx, bold, field, formatted, link, paragraph, plain, run, styled, table, unzip, zip};
use bulkhead_tests::{Client, Sandbox, binary};
use serde_json::{Value, json};

const US: &str = "Customer counsel";
const THEM: &str = "Supplier counsel";
const FILES: [(&str, &str); 6] = [
    ("agreement.docx", "The supplier's first draft"),
    ("round-1.docx", "Our redline"),
    ("round-2.docx", "Their answer, with a change slipped in"),
    ("round-3.docx", "Our answer"),
    ("round-3.review.html", "Its review, with the changes by clause"),
    ("comparison.docx", "The first draft against our answer"),
];

fn main() -> Result<()> {
    let default = || binary().ancestors().nth(2).map(|target| target.join("demo"));
    let folder = env::args_os().nth(1).map(PathBuf::from).or_else(default).context("no folder for the results")?;
    fs::create_dir_all(&folder)?;
    let folder = bulkhead_sys::paths::canonical(&folder)?;
    for journal in ["agreement", "round-1", "round-2"].map(|name| folder.join(format!("{name}.changex"))) {
        journal.exists().then(|| fs::remove_file(journal)).transpose()?;
    }
    fs::write(folder.join("agreement.docx"), agreement().bytes())?;

    let grant = format!("changex.dirs.documents={}", folder.display());
    let arguments = ["--plugin", "changex", "--grant", &grant];
    println!("$ bulkhead serve {}", arguments.join(" "));
    let (our_home, their_home) = (Sandbox::new(), Sandbox::new());
    let ours = our_home.serve(&arguments);
    redline(&ours)?;
    answer(&their_home.serve(&arguments), &folder)?;
    catch_and_reply(&ours)?;

    let outside = our_home.write("private/salaries.docx", Docx::of(&["Not for the model"]).bytes());
    let refusal = ours.call("open_tracked", json!({"path": outside})).error();
    ensure!(refusal["error"] == "not_granted", "unexpected refusal: {refusal}");
    println!("\nA file outside the grant is refused:\n  {}: {}\n", text(&refusal["error"]), text(&refusal["detail"]));

    println!("In {}:", folder.display());
    FILES.iter().for_each(|(name, what)| println!("  {name:<20} {what}"));
    Ok(())
}

fn redline(client: &Client) -> Result<()> {
    println!("\nRound 1: we redline the supplier's draft");
    let draft = Draft::open(client, "agreement.docx", US);
    let renamed = draft.call("edit", json!({"op": "rename_term", "before": "Fees", "after": "Charges"}));
    println!("  Fees -> Charges, in {} places", renamed["replaced"]);
    draft.rewrite(
        "use reasonable efforts to perform",
        "perform, with due skill and care,",
        "a standard that can be tested",
    )?;
    draft.rewrite("fifteen", "forty-five", "we could live with thirty")?;
    draft.rewrite("three months", "twelve months", "a cap that covers a year's spend")?;
    for removed in list(&draft.send("round-1.docx")["removed"]) {
        println!("  Not sent: {}", text(removed));
    }
    Ok(())
}

fn answer(client: &Client, folder: &Path) -> Result<()> {
    println!("\nRound 2: they answer");
    let draft = Draft::open(client, "round-1.docx", THEM);
    draft.rewrite("forty-five", "thirty", "meets them halfway")?;
    draft.send("round-2.docx");
    draft.call("close_document", json!({}));
    let mut entries = unzip(&fs::read(folder.join("round-2.docx"))?);
    for (_, xml) in entries.iter_mut().filter(|(name, _)| name == "word/document.xml") {
        *xml = String::from_utf8_lossy(xml).replace("EUR 5,000,000", "EUR 500,000").into();
    }
    println!("  And with Track Changes off, they cut the insurance");
    Ok(fs::write(folder.join("round-2.docx"), zip(&entries))?)
}

fn catch_and_reply(client: &Client) -> Result<()> {
    println!("\nRound 3: we open their answer");
    let draft = Draft::open(client, "round-2.docx", US);
    ensure!(draft.opened["untracked_changes"]["count"] == 1, "the change was not noticed: {}", draft.opened);
    for change in list(&draft.call("get_untracked_changes", json!({}))["changes"]) {
        let [what, clause, old, new] = ["what", "clause", "deleted", "inserted"].map(|key| text(&change[key]));
        println!("  Found in clause {clause}: {old} -> {new} ({what})");
    }
    let marked = draft.call("mark_untracked_changes", json!({}));
    draft.call("resolve_revisions", json!({"action": "reject", "revision_ids": marked["revision_ids"]}));
    draft.call("comment", json!({"node_id": draft.find("insurance")?, "text": "This figure changed without a mark. We have put it back."}));
    draft.call("resolve_revisions", json!({"action": "accept", "author": THEM}));
    println!("  We reject that, say so in a comment, and accept their thirty days. The draft now reads:\n");
    text(&draft.call("read_document", json!({}))["text"]).lines().for_each(|line| println!("    {line}"));
    draft.send("round-3.docx");
    draft.send("round-3.review.html");
    let files = json!({"original": "agreement.docx", "revised": "round-3.docx", "out": "comparison.docx", "author": US, "overwrite": true});
    let compared = client.call("compare_documents", files).ok();
    println!(
        "\n  Against the first draft: {} changes in {} clauses",
        compared["total"],
        list(&compared["clauses"]).len()
    );
    Ok(())
}

struct Draft<'a> {
    client: &'a Client,
    opened: Value,
}

impl<'a> Draft<'a> {
    fn open(client: &'a Client, path: &str, author: &str) -> Self {
        Self { client, opened: client.call("open_tracked", json!({"path": path, "author": author})).ok() }
    }

    fn call(&self, tool: &str, mut arguments: Value) -> Value {
        arguments["handle"] = self.opened["handle"].clone();
        self.client.call(tool, arguments).ok()
    }

    fn find(&self, words: &str) -> Result<Value> {
        let found = self.call("find_text", json!({"query": words}));
        Ok(found["matches"].get(0).with_context(|| format!("no paragraph says {words:?}"))?["node_id"].clone())
    }

    fn rewrite(&self, old: &str, new: &str, rationale: &str) -> Result<()> {
        let node = self.find(old)?;
        let before = self.call("read_node", json!({"node_id": node}))["text"].take();
        let after = text(&before).replace(old, new);
        self.call("edit", json!({"op": "rewrite_paragraph", "node_id": node, "before": before, "after": after, "rationale": rationale}));
        println!("  {old} -> {new} ({rationale})");
        Ok(())
    }

    fn send(&self, out: &str) -> Value {
        self.call("save_tracked", json!({"out": out, "for_sending": true, "overwrite": true}))
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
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
            &run("The Customer shall pay the Fees within fifteen days of each invoice, at these rates."),
            &formatted("<w:vanish/>", " [Check these rates with finance.]"),
        ]),
        table(&[&["Role", "Day rate"], &["Lead engineer", "EUR 1,450"], &["Engineer", "EUR 980"]]),
        styled("Heading1", "3. Liability"),
        paragraph(&[
            &run("Neither party is liable for more than the Fees paid in the "),
            &bold("three months"),
            &run(" before the claim arose."),
        ]),
        plain("The Supplier shall hold insurance of at least EUR 5,000,000."),
        styled("Heading1", "4. Termination"),
        plain("Either party may end this agreement by written notice of ninety days."),
    ];
    Docx::new(body.concat()).footer(&paragraph(&[&run("Services Agreement, page "), &field("PAGE", "1")]))
}
