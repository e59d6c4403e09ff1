//! The layouts that package managers leave. Each program is a script that reads a file of its own.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use bulkhead_tests::{Sandbox, program};
use serde_json::{Value, json};

use super::{Stage, assert_says, sandbox};

/// Prints the first line of each file, or `denied`.
const READER: &str = r#"for file in "$@"; do read -r line <"$file" && echo "$line" || echo denied; done"#;
const SHAPE: &str = "arguments = '[<path>]...'\n[programs.child.values.path]\npattern = '/.*'";

pub fn script(sandbox: &Sandbox, relative: &str, text: &str) {
    fs::set_permissions(sandbox.write(relative, text), fs::Permissions::from_mode(0o755)).unwrap();
}

fn link(sandbox: &Sandbox, relative: &str, target: &str) {
    fs::create_dir_all(sandbox.path(relative).parent().unwrap()).unwrap();
    symlink(sandbox.path(target), sandbox.path(relative)).unwrap();
}

/// A server with the bare `PATH` that clients give.
fn stage(named: &str) -> Stage {
    Stage::serving(sandbox(SHAPE, &format!("programs.child = '{named}'")), &[("PATH", "/usr/bin:/bin")])
}

#[track_caller]
fn assert_reads(stage: &Stage, own: &[&str], private: &[&str]) {
    let files: Vec<_> = own.iter().chain(private).map(|file| stage.sandbox.write(file, "read\n")).collect();
    let output = stage.run(json!({"arguments": files})).ok();
    assert_eq!(output["stdout"], "read\n".repeat(own.len()) + &"denied\n".repeat(private.len()), "{output}");
}

#[test]
fn a_global_npm_package_runs_on_the_runtime_beside_it() {
    let stage = stage("tool");
    let (sandbox, prefix) = (&stage.sandbox, ".nvm/versions/node/v20.1.0");
    script(sandbox, ".nvm/versions/node/v9.0.0/bin/tool", "#!/bin/sh\necho too old");
    script(sandbox, &format!("{prefix}/bin/runtime"), "#!/bin/sh\nscript=$1; shift; . \"$script\"");
    script(sandbox, &format!("{prefix}/lib/node_modules/tool/dist/cli"), &format!("#!/usr/bin/env runtime\n{READER}"));
    link(sandbox, &format!("{prefix}/bin/tool"), &format!("{prefix}/lib/node_modules/tool/dist/cli"));
    assert_reads(&stage, &[&format!("{prefix}/lib/node_modules/other/index")], &[".npmrc", ".nvm/alias"]);

    fs::remove_file(sandbox.path(&format!("{prefix}/bin/runtime"))).unwrap();
    assert_says(&stage.run(json!({})).refused("not_found"), "the program runtime was not found");
}

#[test]
fn a_homebrew_formula_loads_other_formulae() {
    let stage = stage("~/brew/bin/tool");
    script(&stage.sandbox, "brew/Cellar/tool/1.0/bin/tool", &format!("#!/bin/sh\n{READER}"));
    link(&stage.sandbox, "brew/bin/tool", "brew/Cellar/tool/1.0/bin/tool");
    assert_reads(&stage, &["brew/Cellar/ssl/3/lib/libssl", "brew/share/data"], &["brew/var/postgres/table"]);
}

#[test]
fn a_conda_prefix_is_reached_through_a_wrapper_script() {
    let stage = stage("~/bin/tool");
    script(&stage.sandbox, "envs/a b/bin/tool", &format!("#!/bin/sh\n{READER}"));
    let wrapper = format!("#!/bin/sh\nexec '{}' \"$@\"\n", stage.sandbox.path("envs/a b/bin/tool").display());
    script(&stage.sandbox, "bin/tool", &wrapper);
    assert_reads(&stage, &["envs/a b/lib/libz", "envs/a b/share/data"], &["envs/a b/conda-meta/state", "lib/mine"]);
}

#[test]
fn a_program_in_the_users_folders_does_not_get_their_data() {
    let stage = stage("tool");
    script(&stage.sandbox, ".local/bin/tool", &format!("#!/bin/sh\n{READER}"));
    assert_reads(&stage, &[".local/lib/python/module"], &[".local/share/keyrings/login"]);

    let stage = self::stage("~/checkout/dist/cli");
    script(&stage.sandbox, "checkout/dist/cli", &format!("#!/bin/sh\n{READER}"));
    assert_reads(&stage, &["checkout/package.json", "checkout/node_modules/a/index"], &["checkout/.env"]);
}

#[test]
fn a_program_that_the_plugin_could_replace_is_refused() {
    let stage = stage("~/work/tool");
    script(&stage.sandbox, "work/tool", "#!/bin/sh\n");
    assert_says(&stage.run(json!({})).refused("forbidden"), "where probe could replace it");
}

fn run_real(name: &str, shape: &str, arguments: &[&str]) -> Value {
    let config = format!("programs.child = {:?}", program(name));
    let output = Stage::serving(sandbox(shape, &config), &[]).run(json!({"arguments": arguments})).ok();
    assert_eq!(output["exit"], "exited with code 0", "{output}");
    output
}

#[test]
#[ignore = "slow group programs: needs shellcheck and python-with-mcp"]
fn real_programs_need_no_list_of_paths() {
    // From conda-forge, and from a virtual environment, each behind a wrapper script.
    let output = run_real("shellcheck", "arguments = '--version'", &["--version"]);
    assert_says(output["stdout"].as_str().unwrap(), "ShellCheck");
    let shape = "arguments = '-c <code>'\n[programs.child.values.code]\npattern = '.*'";
    let output = run_real("python-with-mcp", shape, &["-c", "import mcp.types, ssl; print(6 * 7)"]);
    assert_eq!(output["stdout"], "42\n");
}
