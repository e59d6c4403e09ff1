mod connect;
mod doctor;
mod install;
mod upgrade;

use std::process::Command;

use bulkhead_tests::{PUBLISHER, Run, Sandbox, TestPlugin, assert_says};

/// A new user who trusts the tests' publisher, as `acme`.
fn trusting_user() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run(["trust", "add", "acme", &PUBLISHER.public().to_string()]).ok();
    sandbox
}

fn install(sandbox: &Sandbox, plugin: &TestPlugin, flags: &[&str]) -> Run {
    sandbox.write("new package.wasm", plugin.signed_by(&PUBLISHER));
    sandbox.run(["plugin", "install", "new package.wasm"].iter().chain(flags))
}

#[test]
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
