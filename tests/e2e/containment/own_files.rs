//! Even with the user's whole home, a plugin cannot widen what it has.

use std::collections::BTreeMap;
use std::fs;
#[cfg(unix)]
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use bulkhead_tests::web::{Response, Server};
use bulkhead_tests::{Client, Lifecycle, TestPlugin, assert_says};
use serde_json::json;

use super::{CHANGES, act, assert_still_answers, file, puppet_writing};

/// Every file below `folder` but the audit log, which calls add to, and the code cache, which tests share.
fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let entries = entries.filter(|path| !path.ends_with("audit") && !path.ends_with("cache"));
    entries
        .flat_map(|path| if path.is_dir() { files(&path) } else { [(path.clone(), fs::read(path).unwrap())].into() })
        .collect()
}

#[test]
fn no_call_installs_trusts_grants_or_approves() {
    let backend = Server::start(|_| Response::new(200));
    let table = format!("dirs.work = \"~\"\nendpoints.api.origin = {:?}\n{}", backend.origin(), puppet_writing("~"));
    let sandbox = TestPlugin::probe().sandbox(&table);
    sandbox.init_approver();
    let client = sandbox.serve(&[]);
    let guarded = || client.call("guarded", json!({"target": "/open/x"}));
    let reference = guarded().error()["error"]["reference"].as_str().unwrap().to_owned();
    client.call("store", json!({"op": "set", "key": "key"})).ok();

    let before = files(&sandbox.home());
    for existing in ["config.toml", "keys/approver.pem", "plugins/probe.wasm", "store/probe.db", "approvals/salt"] {
        assert!(before.contains_key(&sandbox.home().join(existing)), "{existing}");
    }
    let proof = format!("approvals/signed/{reference}");
    let others = ["approvers/plugin.pub", &proof, "plugins/new.wasm", "cache/new.cwasm", "audit/head", "jobs/probe/x"];
    for path in before.keys().cloned().chain(others.map(|path| sandbox.home().join(path))) {
        for op in CHANGES.into_iter().chain(["read"]) {
            file(&client, op, &path).refused("forbidden");
        }
    }
    act(&client, &[&format!("write|{}|", sandbox.home().join("config.toml").display())]).refused("forbidden");
    assert!(files(&sandbox.home()) == before, "the home changed");

    let declared: Vec<_> = TestPlugin::probe().manifest.tools.into_iter().map(|tool| tool.name).collect();
    assert!(client.tool_names().iter().all(|name| declared.contains(name)));
    guarded().refused("policy_denied");
    assert_eq!(backend.connections(), 0);

    sandbox.approve_with(&reference, &["--ttl-seconds", "300"]);
    fs::remove_file(sandbox.home().join("keys/approver.pem")).unwrap();
    guarded().ok();
}

#[test]
#[cfg(unix)]
fn links_to_bulkheads_files_cannot_be_replaced() {
    let sandbox = TestPlugin::probe().sandbox(&format!("dirs.work = \"~\"\n{}", puppet_writing("~/links")));
    let move_behind_links = |path: &str, name: &str| {
        let (real, link) = (sandbox.folder("dotfiles").join(name), sandbox.folder("links").join(name));
        fs::rename(sandbox.path(path), &real).unwrap();
        symlink(&real, &link).unwrap();
        symlink(&link, sandbox.path(path)).unwrap();
    };
    sandbox.folder(".bulkhead/jobs");
    for name in ["config.toml", "jobs"] {
        move_behind_links(&format!(".bulkhead/{name}"), name);
    }
    move_behind_links(".bulkhead", "home");
    let client = sandbox.serve(&[]);
    for path in
        [".bulkhead", "links/home", "links/config.toml", "links/jobs", "dotfiles/config.toml", "dotfiles/jobs/x"]
    {
        for op in CHANGES {
            file(&client, op, path).refused("forbidden");
        }
    }
    assert_says(&act(&client, &["say|hello"]).refused("forbidden"), "Grant a narrower folder");
    file(&client, "write", "dotfiles/other").ok();
}

#[test]
#[cfg(unix)]
fn what_gives_or_guards_a_credential_cannot_be_changed() {
    let backend = Server::start(|_| Response::new(200));
    let sandbox = TestPlugin::probe().sandbox(&format!(
        "dirs.work = \"~\"\n{}\n[plugins.probe.endpoints.api]\norigin = {:?}\nca_file = \"~/ca.pem\"\n\
         bearer.command = [\"~/scripts/token\"]\nheaders.x-key.command = [\"key\"]\ncookies.id.file = \"~/cookie\"",
        puppet_writing("~/scripts"),
        backend.origin()
    ));
    let script = sandbox.write("scripts/token", "#!/bin/sh\nexec pass show token");
    fs::set_permissions(script, fs::Permissions::from_mode(0o700)).unwrap();
    symlink(sandbox.write("vault/cookie", "secret"), sandbox.path("cookie")).unwrap();
    let mut command = sandbox.command(["serve"]);
    command.env("PATH", sandbox.folder("bin"));
    let client = Client::start(command, Lifecycle::Discover);
    for path in ["scripts/token", "bin/key", "ca.pem", "cookie"] {
        for op in CHANGES {
            file(&client, op, path).refused("forbidden");
        }
    }
    assert_says(&act(&client, &["say|hello"]).refused("forbidden"), "scripts/token");
    file(&client, "read", "scripts/token").ok();
    file(&client, "write", "bin/other").ok();
}

#[test]
#[cfg(target_os = "linux")]
fn the_servers_variables_cannot_be_read_from_proc() {
    let sandbox = TestPlugin::probe().sandbox("dirs.work = \"/proc/self\"");
    let client = sandbox.serve(&[]);
    assert_eq!(file(&client, "read", "environ").ok(), "");
    assert_still_answers(&client);
}
