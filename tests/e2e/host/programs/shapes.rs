use std::os::unix::fs::symlink;

use bulkhead_tests::Outcome;
use serde_json::{Value, json};

use super::{PUPPET, Stage, WORKING, acting, assert_says, request, sandbox, with};

fn arguments(arguments: &[&str]) -> Value {
    json!({"arguments": arguments})
}

/// A stage whose program prints its arguments, one to a line.
fn echoing(shape: &str) -> Stage {
    let stage = Stage::serving(sandbox(shape, "programs.child = '~/bin/echoes'"), &[]);
    super::installs::script(&stage.sandbox, "bin/echoes", "#!/bin/sh\nprintf '%s\\n' \"$@\"");
    stage
}

#[test]
fn nothing_runs_until_it_is_granted_and_the_refusal_says_how() {
    let stage = Stage::serving(sandbox(WORKING, ""), &[]);
    let refusal = stage.run(acting(&[])).refused("not_granted");
    assert_says(&refusal, "run: bulkhead grant probe programs.child=puppet");

    stage.follow(&refusal, "PATH", "");
    let refusal = stage.client.call("program", json!({"op": "locate"})).refused("not_found");
    assert_says(&refusal, "the program puppet was not found. Build the tests.");
    stage.follow(&refusal, "PATH", PUPPET);
    assert_eq!(stage.act(&["say|hello"]), ["ok hello"]);

    stage.sandbox.run(["revoke", "probe", "programs.child"]).ok();
    stage.run(acting(&[])).refused("not_granted");
    let audit = stage.sandbox.run(["audit", "--json"]).json();
    assert!(audit.as_array().unwrap().iter().any(|record| record["capability"] == "programs"), "{audit}");
}

#[test]
fn a_value_never_becomes_a_flag_a_subcommand_or_shell_code() {
    let stage = echoing("arguments = 'get <word> [--max=<integer>] --at=${settings.risky} -- [<text>]...'");
    let odd = ["--force", "$(touch x); `y` *", "${dirs.work}", "é b"];
    let output = stage.run(arguments(&[&["get", "web", "--at=${settings.risky}", "--"][..], &odd].concat())).ok();
    assert_eq!(output["stdout"], format!("get\nweb\n--at=false\n--\n{}\n", odd.join("\n")));

    for (smuggled, reason) in [
        (&["get", "--force"][..], "would take it for a flag"),
        (&["delete", "web"], "stands where `get` belongs"),
        (&["get", "web", "--max=1 --force"], "is not a whole number"),
        (&["get", "web", "--force"], "stands where `--at=${settings.risky}` belongs"),
        (&["get", "web", "--at=true", "--"], "stands where"),
    ] {
        assert_says(&stage.run(arguments(smuggled)).refused("forbidden"), reason);
    }
    assert_says(&stage.run(json!({"shape": "other"})).refused("forbidden"), "unknown shape `other`");
    assert_says(&stage.run(json!({"slot": "shell"})).refused("forbidden"), "declares no `programs.shell`");
}

#[test]
fn a_path_argument_is_pinned_to_the_granted_folder() {
    let stage = echoing("arguments = '<input> --to=<output>'");
    let input = stage.sandbox.write("work/in put", "");
    symlink(stage.sandbox.folder("private"), stage.sandbox.path("work/out")).unwrap();
    symlink(stage.sandbox.path("private/new"), stage.sandbox.path("work/broken")).unwrap();
    let output = stage.run(arguments(&["sub/../in put", "--to=~/work/-x"])).ok();
    assert_eq!(output["stdout"], format!("{}\n--to=./-x\n", input.display()));

    for path in ["../private/x", "~/private/x", "out/x"] {
        assert_says(&stage.run(arguments(&["a", &format!("--to={path}")])).refused("not_granted"), "dirs.work=");
    }
    stage.run(arguments(&["~/.bulkhead/config.toml", "--to=a"])).refused("forbidden");
    assert_says(&stage.run(arguments(&["a", "--to=broken"])).refused("forbidden"), "broken link");
}

#[test]
fn a_path_argument_opens_only_itself_to_the_child() {
    let stage = Stage::new("arguments = 'read|<input> write|<output>|new'\ndirectory = '${dirs.work}'", "");
    for file in ["work/named", "work/other", "work/out/old"] {
        stage.sandbox.write(file, "text");
    }
    let output = stage.run(arguments(&["read|named", "write|out/file|new"])).ok();
    assert_eq!(output["stdout"], "ok text\nok\n");
    let stage = Stage::new("arguments = '[read|<input>] [<word>]'\ndirectory = '${dirs.work}'", "");
    stage.sandbox.write("work/named", "text");
    stage.sandbox.write("work/other", "text");
    assert_eq!(stage.run(arguments(&["read|named", "read|other"])).ok()["stdout"], "ok text\nerror PermissionDenied\n");
}

#[test]
fn the_admin_opts_in_to_commands_and_shapes() {
    let stage = echoing("arguments = '<extra> --json'\nwhen.risky = true");
    let run = || stage.run(arguments(&["watch", "edit", "--json"]));
    stage.follow(&run().refused("not_granted"), "VALUE", "");
    stage.follow(&run().refused("not_granted"), "VALUE", "watch edit");
    assert_eq!(run().ok()["stdout"], "watch\nedit\n--json\n");
    stage.run(arguments(&["watch", "clear", "--json"])).refused("not_granted");
}

#[test]
fn a_tool_is_held_to_its_claims_and_a_shape_to_its_keys() {
    let call = |shape: &str, tool: &str, op: &str, step: Value| {
        Stage::new(&format!("arguments = '--'\n{shape}"), "").client.call(tool, request(op, step))
    };
    let plain = || acting(&[]);
    call("read_only = true", "program_read_only", "run", plain()).ok();
    call("tools = ['program_offline']", "program_offline", "run", plain()).ok();
    for (outcome, reason) in [
        (call("", "program_read_only", "run", plain()), "declared read-only"),
        (call("ports = ['service']", "program_offline", "run", plain()), "not declared `open_world`"),
        (call("endpoints = ['api']", "program_offline", "run", plain()), "not declared `open_world`"),
        (call("tools = ['program_offline']", "program", "run", plain()), "for other tools"),
        (call("", "program", "start", plain()), "cannot be a job"),
        (call("", "program", "run", with(plain(), "stdin", "text")), "declares no `stdin`"),
    ] {
        assert_says(&outcome.refused("forbidden"), reason);
    }
}

#[test]
fn an_approval_is_for_one_exact_run() {
    let stage = Stage::new(&format!("{WORKING}stdin = true\napproval = 'Spends money.'"), "");
    stage.sandbox.init_approver();
    let reference = |outcome: Outcome| outcome.error()["error"]["reference"].as_str().unwrap().to_owned();
    let paying = |input: &str| with(acting(&["write|paid|5"]), "stdin", input);
    let asked = reference(stage.run(paying("Ann")));
    assert!(!stage.sandbox.path("work/paid").exists());

    let shown = format!("{:?}", stage.sandbox.approve(&asked));
    for words in ["Spends money.", PUPPET, "write|paid|5", "input of 3 bytes"] {
        assert_says(&shown, words);
    }
    stage.run(paying("Bob")).refused("policy_denied");
    stage.client.call("program", request("start", paying("Ann"))).refused("policy_denied");
    stage.run(paying("Ann")).ok();
    assert!(stage.sandbox.path("work/paid").exists());
    stage.run(paying("Ann")).refused("policy_denied");

    stage.sandbox.run(["grant", "probe", "approval.waive=child.only"]).ok();
    stage.run(paying("Bob")).ok();
    Stage::new(WORKING, "approval.require = 'child.*'").run(acting(&[])).refused("policy_denied");
}

#[test]
fn grant_revoke_and_inspect_know_the_keys() {
    let sandbox = sandbox(&format!("{WORKING}ports = ['service']"), "programs.child = 'sh' # my choice");
    let grants = ["programs.child.read=work", "programs.child.env.N=1", "ports.service=6443", "ports.service=53"];
    sandbox.run(["grant", "probe"].iter().chain(&grants)).ok();
    assert_says(&sandbox.config(), "# my choice");
    sandbox.run(["grant", "probe", "programs.child=cat", "paths.key=~/key"]).ok();
    sandbox.run(["revoke", "probe", "ports.service=53"]).ok();

    let report = sandbox.run(["plugin", "inspect", "probe", "--json"]).json();
    let requests = report["requests"].as_array().unwrap();
    let granted = |key: &str| requests.iter().find(|request| request["key"] == key).unwrap()["granted"].clone();
    let program = granted("programs.child");
    assert!(program[0].as_str().unwrap().ends_with("/cat"), "{program}");
    assert_eq!(program[1], format!("read {}", sandbox.path("work").display()));
    assert_eq!((granted("ports.service"), granted("paths.key")), (json!(["6443"]), json!([sandbox.path("key")])));
    assert_says(&report.to_string(), "`puppet -- [<text>]...`; writes dirs.work; connects to ports.service");

    sandbox.run(["grant", "probe", "programs.chlid=cat"]).fails_with("the nearest valid one is `child`");
    sandbox.run(["grant", "probe", "programs.child.accept=all"]).fails_with("files");
    sandbox.run(["grant", "probe", "ports.service=70000"]).fails_with("70000");
}

#[test]
fn a_program_is_not_run_where_it_could_write_into_a_read_only_folder() {
    let sealed = "dirs.notes = { path = '~/work/signed', read_only = true }";
    let stage = Stage::new(WORKING, sealed);
    stage.sandbox.folder("work/signed");
    assert_says(&stage.run(acting(&[])).refused("forbidden"), "signed was granted read-only");
    assert!(Stage::new(&WORKING.replace("write =", "read ="), sealed).act(&[]).is_empty());
}
