use std::fs;
use std::process::Command;

use bulkhead_tests::docx::Docx;
use bulkhead_tests::{Client, Lifecycle, Run, Sandbox, assert_says};
use serde_json::{Value, json};

const FOLDER_QUESTION: &str = "Which folder holds your Word documents?";

fn setup(sandbox: &Sandbox, flags: &[&str]) -> Command {
    let mut command = sandbox.command(["setup"].iter().chain(flags));
    command.env("PATH", sandbox.path("bin"));
    command
}

fn entry(sandbox: &Sandbox, file: &str) -> Value {
    let config: Value = serde_json::from_slice(&fs::read(sandbox.path(file)).unwrap()).unwrap();
    config["mcpServers"]["bulkhead"].clone()
}

#[test]
fn after_its_questions_the_chosen_client_can_open_the_file_that_it_suggests() {
    let sandbox = Sandbox::with_cold_cache();
    sandbox.write("Our Contracts/Lease.docx", Docx::of(&["The rent is due."]).bytes());
    sandbox.write("Our Contracts/~$Lease.docx", "Word's own");
    sandbox.folder(".cursor");
    sandbox.write(&format!("bin/gemini{}", std::env::consts::EXE_SUFFIX), "");
    let dialogue = [
        (FOLDER_QUESTION, "Our Contarcts"),
        ("does not exist. Make it?", "n"),
        (FOLDER_QUESTION, "\"Our Contracts\" "),
        ("Found Cursor. Connect it?", ""),
        ("Found Gemini CLI. Connect it?", "no"),
        ("Make a passkey", ""),
    ];
    let shown = Run::on_terminal(setup(&sandbox, &[]), &dialogue).ok();
    assert_says(&shown, "Restart Cursor, and try:");
    assert_says(&shown.replace('\n', ""), &format!("Contracts{}Lease.docx, make its", std::path::MAIN_SEPARATOR));
    assert!(!sandbox.path("Our Contarcts").exists() && !sandbox.path(".gemini/settings.json").exists());
    assert_eq!(sandbox.cache_entries().len(), 1);

    let entry = entry(&sandbox, ".cursor/mcp.json");
    let mut command = sandbox.program(entry["command"].as_str().unwrap());
    command.args(entry["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()));
    Client::start(command, Lifecycle::Initialize).call("open_tracked", json!({"path": "Lease.docx"})).ok();
}

#[test]
fn flags_answer_every_question_and_a_second_run_only_adds() {
    let sandbox = Sandbox::new();
    sandbox.write(".claude.json", r#"{"theme": "dark"}"#);
    let shown = Run::of(&mut setup(&sandbox, &["--yes"])).ok();
    assert_says(&shown, "Put one of your Word documents in that folder first.\nRestart Claude Code");
    assert!(sandbox.path("Bulkhead").is_dir() && entry(&sandbox, ".claude.json").is_object());

    for _ in 0..2 {
        Run::of(&mut setup(&sandbox, &["--folder", "New", "--make-folder", "--client", "gemini"])).ok();
    }
    assert!(entry(&sandbox, ".gemini/settings.json").is_object());
    let report = sandbox.run(["plugin", "inspect", "changex", "--json"]).json();
    assert_eq!(report["requests"][0]["granted"].as_array().unwrap().len(), 2, "{report}");
    assert_says(&Run::of(&mut setup(&sandbox, &["--folder", "New", "--no-client"])).ok(), "No client was connected");
}

#[test]
fn an_unanswered_question_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write(".cursor/notes.txt", "");
    for (flags, words) in [
        (&["--folder", "absent", "--yes"][..], "--make-folder"),
        (&["--folder", ".cursor/notes.txt", "--yes"], "is a file"),
    ] {
        Run::of(&mut setup(&sandbox, flags)).fails_with(words);
    }
    assert!(
        sandbox.config().is_empty() && !sandbox.path("absent").exists() && !sandbox.path(".cursor/mcp.json").exists()
    );
}

#[test]
fn a_client_whose_file_is_broken_keeps_it_and_the_others_are_connected() {
    let sandbox = Sandbox::new();
    let broken = sandbox.write(".cursor/mcp.json", "{ broken");
    let shown = Run::of(&mut setup(&sandbox, &["--yes", "--client", "cursor", "--client", "gemini"]))
        .fails_with("was left as it is");
    assert_says(&shown, "Restart Gemini CLI");
    assert_eq!(fs::read_to_string(broken).unwrap(), "{ broken");
}

#[test]
fn a_clients_own_list_of_folders_replaces_the_usual_one_and_a_refusal_points_there() {
    let sandbox = Sandbox::new();
    let [own, usual] =
        ["[O'Brien] $& Co/a.docx", "Bulkhead/b.docx"].map(|file| sandbox.write(file, Docx::of(&["Text"]).bytes()));
    let client = sandbox.serve(&["--folders", "changex.documents", "unplugged", "[O'Brien] $& Co"]);
    client.call("open_tracked", json!({"path": own})).ok();
    let refusal = client.call("open_tracked", json!({"path": usual})).error();
    assert_says(refusal["detail"].as_str().unwrap(), "to Bulkhead's folders in the client's settings");
}
