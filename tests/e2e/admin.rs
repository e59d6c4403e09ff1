mod connect;
mod doctor;
mod holds;
mod inspect;
mod install;
mod names;
#[cfg(unix)]
mod released;
mod revoking;
mod setup;
mod sharing;
mod succession;
mod upgrade;

use std::process::Command;

use bulkhead_manifest::Manifest;
use bulkhead_tests::{PUBLISHER, Run, Sandbox, TestPlugin, assert_says};

/// A new user who trusts the tests' publisher, as `acme`.
fn trusting_user() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run(["trust", "add", "acme", &PUBLISHER.public().to_string()]).ok();
    sandbox
}

fn version(version: &str, change: impl FnOnce(&mut Manifest)) -> TestPlugin {
    TestPlugin::probe().with(|manifest| manifest.version = version.into()).with(change)
}

fn install(sandbox: &Sandbox, plugin: &TestPlugin, flags: &[&str]) -> Run {
    sandbox.write("new package.wasm", plugin.signed_by(&PUBLISHER));
    sandbox.run(["plugin", "install", "new package.wasm"].iter().chain(flags))
}

#[test]
#[cfg(unix)]
fn bash_completes_commands_and_flags() {
    let sandbox = Sandbox::new();
    let script = sandbox.write("completions", sandbox.run(["completions", "bash"]).ok());
    let complete = r#"source "$0"; COMP_WORDS=(bulkhead plugin ins); COMP_CWORD=2; _bulkhead bulkhead ins plugin; echo "${COMPREPLY[@]}""#;
    assert_eq!(Run::of(Command::new("bash").args(["-c", complete]).arg(script)).ok(), "inspect install\n");
    for shell in ["zsh", "fish"] {
        assert_says(&sandbox.run(["completions", shell]).ok(), "allow-downgrade");
    }
}

#[test]
fn help_leads_the_way_and_exit_codes_are_conventional() {
    let sandbox = Sandbox::new();
    assert_says(&sandbox.run(["--help"]).ok(), "bulkhead connect CLIENT --write");
    assert_eq!(sandbox.run(["plugin", "instal"]).code, Some(2));
    assert_eq!(sandbox.run(["connect", "emacs"]).code, Some(2));
    assert_eq!(sandbox.run(["plugin", "install", "absent.wasm"]).code, Some(1));
}

#[test]
fn a_reader_that_has_left_changes_neither_the_work_nor_the_exit_code() {
    let sandbox = trusting_user();
    let unread = |arguments: &[&str]| {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        sandbox.command(arguments).stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap().code()
    };
    sandbox.write("probe.wasm", TestPlugin::probe().signed_by(&PUBLISHER));
    assert_eq!(unread(&["plugin", "install", "probe.wasm"]), Some(0));
    sandbox.run(["call", "echo", r#"{"text": "installed"}"#]).ok();
    assert_eq!(unread(&["call", "echo"]), Some(1));

    sandbox.run(["grant", "probe", "programs.child=/absent/program"]).ok();
    assert_eq!(unread(&["doctor"]), Some(1));
    assert_eq!(unread(&["tools"]), Some(0));
}

#[test]
fn grant_connect_and_a_listing_each_compile_ahead() {
    let is_compiled = |sandbox: &Sandbox| !sandbox.cache_entries().is_empty();
    let cold = || {
        let sandbox = Sandbox::with_cold_cache();
        sandbox.install(&TestPlugin::echo());
        sandbox.configure_trusting("[plugins.echo]");
        sandbox
    };
    for command in [&["grant", "echo"][..], &["connect", "claude-code", "--write"]] {
        let sandbox = cold();
        sandbox.run(["tools"]).ok();
        assert!(!is_compiled(&sandbox));
        sandbox.run(command).ok();
        assert!(is_compiled(&sandbox), "{command:?}");
    }
    let sandbox = cold();
    let client = sandbox.serve(&[]);
    client.tools();
    client.wait_until(|_| is_compiled(&sandbox));
}
