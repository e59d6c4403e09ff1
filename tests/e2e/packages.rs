//! Each package is installed outside the checkout, by the tool that its users have, and then redlines a contract.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use bulkhead_tests::docx::{Docx, unzip};
use bulkhead_tests::{Client, Lifecycle, Run, Sandbox, assert_says, binary, program};
use serde_json::{Value, json};

const PROJECT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// Of the binary under test, unless `BULKHEAD_TEST_DIST` names what `./x dist` has made.
static PACKAGES: LazyLock<PathBuf> = LazyLock::new(|| {
    env::var_os("BULKHEAD_TEST_DIST").map(PathBuf::from).unwrap_or_else(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("dist");
        _ = fs::remove_dir_all(&folder);
        Run::of(Command::new(binary().with_file_name("dist")).arg(binary()).arg(&folder)).ok();
        folder
    })
});

/// Copied, as a download would be.
fn package(user: &Sandbox, ending: &str) -> PathBuf {
    let mut files = fs::read_dir(&*PACKAGES).unwrap().map(|entry| entry.unwrap().path());
    let file = files.find(|file| file.to_str().unwrap().ends_with(ending)).unwrap();
    user.write(&format!("Downloads/{}", file.file_name().unwrap().display()), fs::read(&file).unwrap())
}

fn user() -> Sandbox {
    let user = Sandbox::new();
    user.write("Our Contracts/lease.docx", Docx::of(&["The rent is due in 30 days."]).bytes());
    user
}

/// Runs `setup` through `installed`, and gives the entry that it has written.
fn set_up(user: &Sandbox, installed: &mut Command) -> Value {
    assert_says(
        &Run::of(installed.args(["setup", "--folder", "Our Contracts", "--client", "cursor"])).ok(),
        "lease.docx",
    );
    let config: Value = serde_json::from_slice(&fs::read(user.path(".cursor/mcp.json")).unwrap()).unwrap();
    config["mcpServers"]["bulkhead"].clone()
}

fn assert_redlines(user: &Sandbox, entry: &Value) {
    let command = Path::new(entry["command"].as_str().unwrap());
    assert!(command.starts_with(user.path("")), "{entry}");
    let mut server = user.program(command);
    server.args(entry["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap())).current_dir("/");
    let client = Client::start(server, Lifecycle::Initialize);
    let handle = client.call("open_tracked", json!({"path": "lease.docx"})).ok()["handle"].take();
    let edit = json!({"handle": handle, "op": "replace_text", "node_id": "p:00000001", "before": "30", "after": "45"});
    client.call("edit", edit).ok();
    client.call("save_tracked", json!({"handle": handle, "out": "redline.docx"})).ok();
    let parts = unzip(&fs::read(user.path("Our Contracts/redline.docx")).unwrap());
    let (_, body) = parts.iter().find(|(name, _)| name == "word/document.xml").unwrap();
    for markup in ["<w:del ", ">30</w:delText>", "<w:ins ", ">45</w:t>"] {
        assert_says(&String::from_utf8_lossy(body), markup);
    }
}

#[test]
#[ignore = "slow group packages: needs tar and sha256sum"]
fn the_archive_has_the_binary_and_the_docs_and_every_checksum_holds() {
    let user = user();
    let sums = package(&user, ".sha256");
    let checked = Run::of(user.program("sha256sum").arg("--check").arg(sums).current_dir(&*PACKAGES)).ok();
    assert_eq!(checked.matches(": OK").count(), 3);
    Run::of(user.program("tar").args(["--strip-components=1", "-xf"]).arg(package(&user, ".tar.gz"))).ok();
    assert!(user.path("docs/ideas.svg").is_file() && user.path("plugins/muppy/example-chart/Chart.yaml").is_file());
    assert_redlines(&user, &set_up(&user, &mut user.program(user.path("bulkhead"))));
}

#[test]
#[ignore = "slow group packages: needs uvx"]
fn what_uvx_has_set_up_outlasts_its_cache() {
    let user = user();
    let mut uvx = user.program(program("uvx"));
    uvx.arg("--offline");
    let entry = set_up(&user, uvx.arg("--from").arg(package(&user, ".whl")).arg("bulkhead"));
    fs::remove_dir_all(user.path(".cache/uv")).unwrap();
    assert_redlines(&user, &entry);
}

#[test]
#[ignore = "slow group packages: needs pipx"]
fn pipx_installs_the_wheel() {
    let user = user();
    // pipx fetches its own pip, through whatever index this machine is set up for.
    let mut pipx = Command::new(program("pipx"));
    pipx.env("PIPX_HOME", user.path("pipx"))
        .env("PIPX_BIN_DIR", user.path("bin"))
        .env("PIPX_MAN_DIR", user.path("man"));
    Run::of(pipx.arg("install").arg(package(&user, ".whl"))).ok();
    assert_redlines(&user, &set_up(&user, &mut user.program(user.path("bin/bulkhead"))));
}

#[test]
#[ignore = "slow group packages: needs mcpb"]
fn the_bundle_is_valid_and_serves_the_folder_that_it_asks_for() {
    let (user, mcpb) = (user(), program("mcpb"));
    let extension = user.path("extension");
    Run::of(user.program(&mcpb).arg("unpack").arg(package(&user, ".mcpb")).arg(&extension)).ok();
    Run::of(user.program(&mcpb).arg("validate").arg(extension.join("manifest.json"))).ok();
    let manifest: Value = serde_json::from_slice(&fs::read(extension.join("manifest.json")).unwrap()).unwrap();
    let asked = &manifest["user_config"]["documents"];
    assert_eq!([&asked["type"], &asked["required"]], [&json!("directory"), &json!(true)]);
    let entry = manifest["server"]["mcp_config"].to_string().replace("${__dirname}", extension.to_str().unwrap());
    let entry = entry.replace("${user_config.documents}", user.path("Our Contracts").to_str().unwrap());
    assert_redlines(&user, &serde_json::from_str(&entry).unwrap());
    assert!(!user.path("Bulkhead").exists() && user.config().is_empty());
}

#[test]
#[ignore = "slow group install: needs 20 minutes for a release build of the last commit"]
fn cargo_installs_it_from_a_git_url() {
    let user = user();
    Run::of(user.program("git").args(["clone", "--quiet", PROJECT, "clone"])).ok();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["install", "--locked", "--git", &format!("file://{}", user.path("clone").display()), "bulkhead"]);
    Run::of(cargo.arg("--root").arg(user.path("cargo")).current_dir(user.path(""))).ok();
    fs::remove_dir_all(user.path("clone")).unwrap();
    assert_redlines(&user, &set_up(&user, &mut user.program(user.path("cargo/bin/bulkhead"))));
}
