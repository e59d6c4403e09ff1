//! A third party's program in a private copy. It is a shell, so it can do more than copperhead's model can.

use std::fs;

use bulkhead_tests::{Outcome, Run};
use serde_json::{Value, json};

use super::{Stage, ask, assert_says, ended, sandbox};

const SHELL: &str = r#"
arguments = "-c -- <text>"
execute = ["${system}"]
background = true

[programs.child.shapes.look]
arguments = "-c -- <text>"
read_only = true
background = true

[programs.child.copy]
dir = "work"
data = ["*.md"]
"#;
const COMMIT: &str = "git add --all && git commit --quiet --message=Theirs";

fn stage() -> Stage {
    let stage = Stage::serving(sandbox(SHELL, "programs.child = '/bin/sh'"), &[]);
    stage.sandbox.write("work/notes.md", "An old secret");
    let history =
        "git init --quiet --initial-branch=main; git config user.name Ada; git config user.email ada@example.com";
    outside(&stage, &format!("{history}; {COMMIT}; echo Now > notes.md; echo Private > .env; {COMMIT}"));
    stage
}

fn outside(stage: &Stage, script: &str) -> String {
    Run::of(stage.sandbox.program("sh").current_dir(stage.sandbox.path("work")).args(["-ec", script]))
        .ok()
        .trim()
        .into()
}

fn request(stage: &Stage, op: &str, shape: &str, script: &str) -> Value {
    let step = json!({"shape": shape, "arguments": ["-c", "--", script]});
    json!({"op": op, "steps": [step], "commit": outside(stage, "git rev-parse HEAD")})
}

fn outcome(stage: &Stage, script: &str) -> Outcome {
    let job = stage.client.call("program", request(stage, "start_in_copy", "only", script)).ok()["id"].take();
    ended(&stage.client, job.as_str().unwrap());
    ask(&stage.client, "outcome", job.as_str().unwrap())
}

#[test]
fn its_commits_come_back_as_one_and_it_sees_no_history() {
    let stage = stage();
    let script = format!("git cat-file --batch-all-objects --batch > seen.md; {COMMIT}; rm notes.md; {COMMIT}");
    assert_eq!(outcome(&stage, &script).ok()["commit"], outside(&stage, "git rev-parse HEAD"));
    assert_eq!(
        outside(&stage, "git fsck --strict --no-dangling; git show --format=%an --name-status"),
        "Ada\n\nD\tnotes.md\nA\tseen.md"
    );
    let seen = String::from_utf8_lossy(&fs::read(stage.sandbox.path("work/seen.md")).unwrap()).into_owned();
    assert!(seen.contains("Now") && !seen.contains("secret") && !seen.contains("Private"), "{seen}");
}

#[test]
fn links_modes_secrets_and_a_late_failure_keep_a_commit_waiting() {
    let stage = stage();
    let head = outside(&stage, "git rev-parse HEAD");
    for (change, after, reason) in [
        ("ln -s .env link.md", "", "can run code (link.md)"),
        ("chmod +x notes.md", "", "can run code (notes.md)"),
        ("mkdir .husky; echo > .husky/a.md", "", "can run code (.husky/a.md)"),
        ("echo > .env", "", "cannot hold (.env)"),
        ("echo > a.md", "; false", "failed after it had committed"),
    ] {
        assert_says(&outcome(&stage, &format!("{change}; {COMMIT}{after}")).ok()["obstacles"].to_string(), reason);
        assert_eq!(outside(&stage, "git rev-parse HEAD; git status --porcelain"), head);
    }
}

#[test]
fn what_it_plants_in_its_git_folder_runs_out_of_the_repositorys_reach() {
    let stage = stage();
    let planted = stage.sandbox.path("work/planted");
    let script = format!(
        "echo '* filter=own' > $GIT_DIR/info/attributes; git config filter.own.clean 'touch {}; echo Filtered'; echo > a.md",
        planted.display()
    );
    outcome(&stage, &script).ok();
    assert_eq!(outside(&stage, "git show $(git for-each-ref --format='%(refname)' refs/attempts):a.md"), "Filtered");
    assert!(!planted.exists());
}

#[test]
fn a_run_gives_the_files_that_it_wrote_and_keeps_nothing() {
    let stage = stage();
    let ran = stage
        .client
        .call("program", request(&stage, "run_in_copy", "only", "ls -A; echo > new.txt; ln -s / link"))
        .ok();
    assert_eq!((&ran["output"]["stdout"], &ran["written"]), (&json!("notes.md\n"), &json!(["new.txt"])));
    assert_eq!(outside(&stage, "git status --porcelain; ls ~/.bulkhead/jobs/probe/runs"), "");
}

#[test]
fn the_copy_cannot_be_left_out_or_led_astray() {
    let stage = stage();
    let refusal = |tool: &str, (op, shape): (&str, &str), key: &str, value: Value, code: &str| {
        let mut request = request(&stage, op, shape, "true");
        request[key] = value;
        stage.client.call(tool, request).refused(code)
    };
    let job = ("start_in_copy", "only");
    assert_says(&refusal("program", ("run", "only"), "needed", json!([]), "forbidden"), "only through `copies`");
    assert_says(&refusal("program_read_only", job, "needed", json!([]), "forbidden"), "read-only");
    assert_says(
        &refusal("program_read_only", ("start_in_copy", "look"), "needed", json!([]), "forbidden"),
        "cannot commit",
    );
    for path in ["../private", "/etc/passwd"] {
        assert_says(&refusal("program", job, "needed", json!([path]), "invalid_argument"), "plain path");
    }
    for commit in [json!(null), json!("--all")] {
        assert_says(&refusal("program", job, "commit", commit, "invalid_argument"), "full id");
    }
    assert_says(&refusal("program", job, "commit", json!("0".repeat(40)), "failed"), "cannot make a private copy");
    stage.sandbox.run(["grant", "probe", "dirs.work={path='~/work',read_only=true}"]).ok();
    assert_says(&refusal("program", job, "needed", json!([]), "not_granted"), "may only read");
}
