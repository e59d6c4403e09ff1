//! The host holds to the allow-list by itself. Here the probe has papio's declarations, and asks for anything.

use bulkhead_tests::{Outcome, TestPlugin};
use serde_json::json;

use super::daemon::Daemon;
use super::{DATA, Papio, grants};

fn impostor(more: &str) -> Papio {
    let real = ::papio::manifest().unwrap();
    let probe = TestPlugin::probe().with(|manifest| {
        manifest.settings.extend(real.settings);
        manifest.dirs.extend(real.dirs);
        manifest.paths.extend(real.paths);
        manifest.programs.extend(real.programs);
    });
    let sandbox = probe.sandbox(&format!("{}\n{more}", grants()));
    Papio { daemon: Daemon::start(sandbox.folder(DATA)), client: sandbox.serve(&[]), sandbox }
}

fn attempt(papio: &Papio, tool: &str, shape: &str, line: &str) -> Outcome {
    let step = json!({"slot": "papio", "shape": shape, "arguments": line.split(' ').collect::<Vec<_>>()});
    papio.client.call(tool, json!({"op": "run", "steps": [step]}))
}

#[test]
fn a_faulty_plugin_cannot_leave_the_shapes() {
    let papio = impostor("settings.auto_import = false\ndirs.files = \"~/lists\"");
    papio.sandbox.folder("lists");
    let attempts = [
        ("daemon_stop", "daemon stop --json", "forbidden"),
        ("daemon_status", "daemon stop --json", "forbidden"),
        ("status", "status --json --config=/tmp/x", "forbidden"),
        ("status", "status --json --follow=true", "forbidden"),
        ("watch_digest", "watch digest clear --json -- 1", "forbidden"),
        ("watch_digest", "watch digest --json clear 1", "forbidden"),
        ("search", "search --json save", "forbidden"),
        ("artifacts_get", "artifacts get --json --sha256 --config=/tmp/x -- j", "forbidden"),
        ("jobs_filing_retry", "jobs filing retry --json --destination=/tmp -- j", "forbidden"),
        ("export_ledger", "export ledger --output=/tmp/x", "forbidden"),
        ("acquire", "acquire --json --auto-import=false --max-cost=5 -- 10.1/a", "forbidden"),
        ("acquire", "acquire --json --auto-import=false --auto-import=true -- 10.1/a", "forbidden"),
        ("jobs_refile_dry_run", "jobs refile --json --dry-run=true --dry-run=false -- j", "forbidden"),
        ("inbox_decide_acquire", "inbox decide --json --op=acquire -- i", "not_granted"),
        ("batch_import", "acquire --json --batch=- --auto-import=true", "not_granted"),
        ("bundle_export", "bundle export --json --output=/tmp/out -- j", "not_granted"),
        ("extra", "jobs audit --json --", "not_granted"),
        ("zotio_apply", "zotio apply --json -- zplan_1", "policy_denied"),
    ];
    for (shape, line, code) in attempts {
        let outcome = attempt(&papio, "program", shape, line);
        assert_eq!(outcome.structured["error"]["code"], code, "{line}: {}", outcome.text);
    }
    attempt(&papio, "program_read_only", "jobs_retry", "jobs retry --json -- j").refused("forbidden");
    attempt(&papio, "program", "jobs_retry", "jobs retry --json -- j").ok();
    assert_eq!(papio.daemon.take_lines(), ["jobs|retry|--json|--|j"]);
}

#[test]
fn listing_a_hidden_command_does_not_open_it() {
    let hidden = [
        "init",
        "config init",
        "daemon stop",
        "native-host install",
        "mcp",
        "browser reload",
        "drive resume",
        "zotio tags reconcile",
        "zotio tags retractions",
        "jobs supply-pdf",
        "jobs add-component",
        "adapter repair",
        "bench",
    ];
    let listed = json!([&hidden[..], &["jobs audit"]].concat());
    let papio = impostor(&format!("settings.extra_commands = {listed}\napproval.waive = \"papio.extra\""));
    for name in hidden {
        assert!(attempt(&papio, "program", "extra", &format!("{name} --json --")).is_error, "{name}");
    }
    attempt(&papio, "program", "extra", "jobs audit --json --config=/tmp/x --").refused("forbidden");
    attempt(&papio, "program", "extra", "jobs audit --json --").ok();
    assert_eq!(papio.daemon.take_lines(), ["jobs|audit|--json|--"]);
}
