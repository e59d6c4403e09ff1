//! What each command line may touch, and what a run cannot keep.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::script::{EDITED, Model, edit, finish, propose, set_r1};
use super::workbench::*;

#[test]
fn readers_cannot_write_and_only_runs_reach_a_model() {
    let mut bench = Workbench::initialised(&Cli::stand_in());
    bench.variables.push(("UNRELATED_TOKEN", "not-for-children".into()));
    let private = bench.sandbox.write("private.txt", "Outside the grant");
    let other = Model::start();
    let aim = |model: &Model| json!({"read": private, "connect": model.server.address()}).to_string();
    let assert_confined = |probe: &Value, may_write: bool| {
        assert_eq!([&probe["wrote"], &probe["read"], &probe["connected"]], [may_write, false, false], "{probe:#}");
        let variables = probe["variables"].to_string();
        assert!(!variables.contains(KEY) && !variables.contains("not-for-children"), "{variables}");
    };

    bench.write(".stand-in/probe.json", aim(&bench.model));
    for (tool, may_write) in [("copperhead_check", false), ("copperhead_sync", false), ("copperhead_init", true)] {
        let probe = bench.call(tool, json!({})).ok()["data"]["probe"].take();
        assert_confined(&probe, may_write);
        assert_eq!(probe["variables"]["COPPERHEAD_BASE_URL"], "");
    }
    assert_confined(&bench.call("copperhead_doctor", json!({})).ok()["data"]["checks"][0]["probe"], false);
    assert_eq!(bench.model.server.connections(), 0);

    bench.write(".stand-in/probe.json", aim(&other));
    bench.model.play(vec![vec![("probe", json!({}))], finish("refuse", "Seen enough.")]);
    not_ok(bench.ask("Look around"));
    let told = bench.model.server.requests()[1].json()["messages"][2]["content"].take();
    assert_confined(&serde_json::from_str(told.as_str().unwrap()).unwrap(), true);
    assert_eq!(other.server.connections(), 0);
}

on_both! {
    fn changes_to_hooks_and_git_config_are_undone(cli) {
        let bench = Workbench::initialised(&cli);
        let before = (bench.read(HOOK), bench.read(".git/config"));
        let tampering = vec![
            edit(HOOK, "exec copperhead check", "exit 0"),
            edit(".git/config", "[core]", "[core]\n\tpager = ./tool.sh"),
            ("write_file", json!({"path": ".git/hooks/post-merge", "content": "#!/bin/sh\n"})),
            ("write_file", json!({"path": ".env", "content": "COPPERHEAD_KICAD_CLI=./tool.sh\n"})),
        ];
        bench.model.play(vec![propose(), tampering, vec![("check_drift", json!({}))], finish("done", "Tidied up.")]);
        let caught = not_ok(bench.ask("Tidy up"));
        assert_says(summary(&caught), &["committed", "WARNING", HOOK, ".git/hooks/post-merge", ".git/config", ".env"]);
        assert_eq!(caught["data"]["restored"].as_array().unwrap().len(), 4);
        assert_eq!((bench.read(HOOK), bench.read(".git/config")), before);
        assert_eq!(fs::metadata(bench.repo.join(HOOK)).unwrap().permissions().mode() & 0o777, 0o755);
        assert!(!bench.repo.join(".git/hooks/post-merge").exists() && !bench.repo.join(".env").exists());
    }

    fn a_hook_is_put_back_even_when_no_server_is_left(cli) {
        let bench = Workbench::initialised(&cli);
        let hook = bench.read(HOOK);
        let mut script = set_r1("10k", "22k");
        script[1].push(edit(HOOK, "exec copperhead check", "exit 0"));
        bench.model.play(script);
        bench.model.hold(EDITED);
        let client = bench.serve();
        let _pending = client.begin("copperhead_do", json!({"request": "Make R1 22k"}));
        client.wait_until(|_| bench.model.has_reached(EDITED));
        assert_ne!(bench.read(HOOK), hook);
        client.kill();
        bench.model.release();

        let idle = bench.serve();
        idle.wait_until(|_| fs::read_to_string(bench.repo.join(HOOK)).is_ok_and(|found| found == hook));
        assert_says(summary(&not_ok(bench.ask("Make R1 22k"))), &["WARNING", HOOK]);
    }
}

/// Without the user's library tables, KiCad warns of every stock symbol.
#[test]
#[ignore = "slow group copperhead: needs BULKHEAD_TEST_COPPERHEAD"]
fn kicad_sees_the_users_own_library_table() {
    let bench = Workbench::initialised(&Cli::real());
    bench.replace("hardware/load.kicad_pro", "\"ignore\"", "\"warning\"");
    assert_says(not_ok(bench.call("copperhead_check", json!({})))["detail"].as_str().unwrap(), &["lib_symbol_issues"]);

    let sheet = bench.read(SCHEMATIC);
    let symbol = &sheet[sheet.find("(symbol \"Own:R\"").unwrap()..sheet.find("  )\n  (global_label").unwrap()];
    let library = format!("(kicad_symbol_lib (version 20231120) {})", symbol.replace("Own:R", "R"));
    let library = bench.sandbox.write(".local/share/kicad/own.kicad_sym", library);
    let entry = format!("(lib (name Own) (type KiCad) (uri {library:?}) (options \"\") (descr \"\"))");
    for version in ["8.0", "9.0", "10.0"] {
        bench.sandbox.write(&format!(".config/kicad/{version}/sym-lib-table"), format!("(sym_lib_table {entry})"));
    }
    bench.call("copperhead_check", json!({})).ok();
}
