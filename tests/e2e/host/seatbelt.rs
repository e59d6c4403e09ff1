//! Programs under Seatbelt. On Linux a stand-in for `sandbox-exec` has Landlock enforce the profile.

use std::fs;
use std::path::PathBuf;

use bulkhead_manifest::Manifest;
use bulkhead_tests::web::{Response, Server};
use bulkhead_tests::{Client, Lifecycle, Outcome, Run, Sandbox, TestPlugin, assert_says};
use serde_json::json;

const MANIFEST: &str = r#"
format = 1
name = "probe"
version = "1.0.0"
description = ""
ports.service = { description = "A service" }

[programs.child]
description = "A shell"
command = "sh"
shapes.only = { arguments = "-c -- <text>", write = ["${dirs.work}"], directory = "${dirs.work}", ports = ["service"], helpers = ["cat", "curl", "sleep"] }
"#;

struct Mac {
    sandbox: Sandbox,
    launcher: Option<PathBuf>,
}

impl Mac {
    /// `flaw` is the ending of the stand-in's name.
    fn new(flaw: &str, ports: &[String]) -> Self {
        let declared: Manifest = toml::from_str(MANIFEST).unwrap();
        let probe = TestPlugin::probe().with(|manifest| {
            (manifest.programs, manifest.ports) = (declared.programs, declared.ports);
            manifest.dirs.get_mut("work").unwrap().single = true;
        });
        let sandbox =
            probe.sandbox(&format!("dirs.work = \"~/work\"\nprograms.child = \"/bin/sh\"\nports.service = {ports:?}"));
        sandbox.write("work/a.txt", "inside");
        let launcher =
            (cfg!(target_os = "linux") || !flaw.is_empty()).then(|| sandbox.path(&format!("sandbox-exec{flaw}")));
        for launcher in launcher.iter().filter(|_| flaw != "-missing") {
            std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_seatbelt-stand-in"), launcher).unwrap();
        }
        Self { sandbox, launcher }
    }

    fn command(&self, word: &str) -> std::process::Command {
        let mut command = self.sandbox.command([word]);
        command.envs(self.launcher.iter().map(|launcher| ("BULKHEAD_SANDBOX_EXEC", launcher)));
        command
    }

    fn run(&self, script: &str) -> Outcome {
        let step = json!({"shape": "only", "arguments": ["-c", "--", script]});
        Client::start(self.command("serve"), Lifecycle::Discover).call("program", json!({"op": "run", "steps": [step]}))
    }
}

#[test]
#[ignore = "slow group seatbelt: needs curl, and macOS or Linux 6.7"]
fn a_program_that_has_been_let_run_reaches_only_what_its_plan_names() {
    let [open, closed] = ["open", "closed"].map(|text| Server::start(move |_| Response::new(200).body(text)));
    let port = |server: &Server| server.origin().rsplit(':').next().unwrap().to_owned();
    let mac = Mac::new("", &[port(&open), "granted.invalid:443".into()]);
    let secret = mac.sandbox.write("secret.txt", "secret");
    let output = mac
        .run(&format!(
            "cat a.txt {secret:?}; echo made > b.txt; echo damage > {secret:?}
         for options in '' '--noproxy none' '--noproxy none --proxytunnel'; do
           curl -sf $options {}; curl -sf $options {}
         done
         curl -s https://other.invalid/",
            open.origin(),
            closed.origin()
        ))
        .ok();
    assert_eq!(output["stdout"], "insideopenopenopen", "{output}");
    assert_eq!(
        [mac.sandbox.path("work/b.txt"), secret].map(|file| fs::read_to_string(file).unwrap()),
        ["made\n", "secret"]
    );
    assert!(closed.requests().is_empty());
    for words in [&format!("may not connect to 127.0.0.1:{}", port(&closed)), "other.invalid"] {
        assert_says(output["stderr"].as_str().unwrap(), words);
    }
    mac.sandbox.init_approver();
    assert_says(&Run::of(&mut mac.command("doctor")).ok(), "enforced by Seatbelt");
}

#[test]
#[ignore = "slow group seatbelt: needs macOS or Linux 6.7"]
fn what_a_program_leaves_running_ends_with_it() {
    let mac = Mac::new("", &["1".into()]);
    // It waits for no child, whose end could come before its own signal.
    let stays = "trap 'echo ended > end.txt; exit' TERM; : > began; while :; do :; done";
    let output = mac.run(&format!("({stays}) & until [ -e began ]; do :; done")).ok();
    assert_eq!(output["exit"], "exited with code 0", "{output}");
    assert_eq!(fs::read_to_string(mac.sandbox.path("work/end.txt")).unwrap(), "ended\n");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "slow group seatbelt: needs Linux 6.7"]
fn no_program_runs_where_seatbelt_fails_its_check() {
    for (flaw, words) in [
        ("-leaks-files", "a forbidden read succeeded"),
        ("-leaks-writes", "a forbidden write succeeded"),
        ("-leaks-ports", "a forbidden connection succeeded"),
        ("-missing", "sandbox-exec cannot be started"),
    ] {
        let mac = Mac::new(flaw, &["1".into()]);
        assert_says(&mac.run(": > ran").refused("forbidden"), words);
        assert!(!mac.sandbox.path("work/ran").exists());
        Run::of(&mut mac.command("doctor")).fails_with(words);
    }
}
