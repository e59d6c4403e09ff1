//! What a private copy costs a run, on the stand-in for copperhead and a model that finishes at once.

use std::fs::File;
use std::io::Read;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use bulkhead_tests::web::{Response, Server};
use bulkhead_tests::{Run, Sandbox, binary};
use serde_json::json;

use crate::measure::{median, timed};

const RUNS: usize = 5;

pub fn run() -> Result<()> {
    let finish = json!({"function": {"name": "finish", "arguments": r#"{"outcome": "done", "summary": ""}"#}});
    let model =
        Server::start(move |_| Response::new(200).json(json!({"choices": [{"message": {"tool_calls": [finish]}}]})));
    println!(
        "| Repository | To start a run, ms | A whole run, ms | `git clone`, ms | Start over clone |\n|---|---|---|---|---|"
    );
    for (name, files, bytes) in
        [("Tiny", 1, 100), ("200 MB in 200 files", 200, 1_000_000), ("200 MB in 5,000 files", 5000, 40_000)]
    {
        let sandbox = with_repository(files, bytes, &model)?;
        let client = sandbox.serve(&[]);
        let (mut starts, mut wholes, mut clones) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..RUNS {
            let ask = || client.call("copperhead_do", json!({"request": "Go"})).ok()["data"]["status"].clone();
            let ((status, start), whole) = timed(|| {
                let (mut status, start) = timed(ask);
                while status == "running" {
                    std::thread::sleep(std::time::Duration::from_millis(50));
                    status = ask();
                }
                (status, start)
            });
            ensure!(status == "committed", "the run ended as {status}");
            clones.push(timed(|| git(&sandbox, &["clone", "--quiet", "--no-hardlinks", ".", "../clone"])).1);
            std::fs::remove_dir_all(sandbox.path("clone"))?;
            starts.push(start);
            wholes.push(whole);
        }
        let [start, whole, clone] = [starts, wholes, clones].map(median);
        println!("| {name} | {start:.0} | {whole:.0} | {clone:.0} | {:.1} |", start / clone);
    }
    Ok(())
}

/// The files are random text, which git can make only a quarter smaller.
fn with_repository(files: usize, bytes: usize, model: &Server) -> Result<Sandbox> {
    let (sandbox, mut random) = (Sandbox::new(), vec![0; bytes * 3 / 4]);
    for number in 0..files {
        File::open("/dev/urandom")?.read_exact(&mut random)?;
        sandbox.write(&format!("repo/models/{}/{number}.step", number % 50), BASE64_STANDARD.encode(&random));
    }
    sandbox.write("repo/a.kicad_sch", "");
    sandbox.write("repo/.copperhead/config.json", r#"{"schematic": "a.kicad_sch"}"#);
    sandbox.write(".gitconfig", "[user]\nname = Bench\nemail = bench@example.com\n");
    for command in
        [&["init"][..], &["add", "--all"], &["commit", "--quiet", "--message=All"], &["gc", "--quiet"], &["status"]]
    {
        git(&sandbox, command);
    }
    sandbox.configure(&format!(
        "[plugins.copperhead]\ndirs.repo = '~/repo'\nprograms.copperhead = {:?}\nendpoints.compat = '{}'\n\
         settings = {{ model = 'compat:any', wait_seconds = 0 }}",
        binary().with_file_name("copperhead-stand-in"),
        model.origin()
    ));
    Ok(sandbox)
}

fn git(sandbox: &Sandbox, arguments: &[&str]) {
    Run::of(sandbox.program("git").current_dir(sandbox.path("repo")).args(arguments)).ok();
}
