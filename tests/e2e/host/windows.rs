//! What only Windows has: its spellings of a path, files that are held open, and no programs.

use std::fs::{self, File};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::process::CommandExt;
use std::path::Path;

use bulkhead_tests::{Run, Sandbox, TestPlugin};
use serde_json::{Value, json};

use super::{Desk, assert_says};

const USES: [&str; 7] = ["read", "stat", "write", "create", "append", "remove", "lock"];

fn native(path: &Path) -> String {
    path.to_str().unwrap().replace('/', r"\")
}

fn cmd(sandbox: &Sandbox, line: &str) -> String {
    Run::of(sandbox.program("cmd").arg("/c").raw_arg(line)).ok().trim().into()
}

/// In 8.3 form.
fn short(sandbox: &Sandbox, relative: &str) -> String {
    let short = cmd(sandbox, &format!("for %f in (\"{}\") do @echo %~sf", native(&sandbox.path(relative))));
    assert!(short.rsplit('\\').take(2).any(|name| name.contains('~')), "this disk makes no short names: {short}");
    short
}

/// The same place, through this machine's own share of the drive.
fn shared(path: &Path) -> String {
    format!(r"\\localhost\{}", native(path).replacen(':', "$", 1))
}

fn with_grant(folder: &str) -> Desk {
    let desk = Desk::new("");
    desk.sandbox.run(["grant", "probe", &format!("dirs.work={folder}")]).ok();
    desk
}

#[test]
fn every_spelling_of_a_granted_file_leads_to_it() {
    let desk = Desk::new("");
    desk.save("Long Folder/Agreement.txt", "inside");
    let real = desk.sandbox.path("work/Long Folder/Agreement.txt");
    let spellings = [
        native(&real),
        native(&real).to_uppercase(),
        real.to_str().unwrap().to_lowercase(),
        format!(r"\\?\{}", native(&real)),
        native(&real)[2..].into(),
        short(&desk.sandbox, "work/Long Folder/Agreement.txt"),
        r"~\WORK/long folder\..\Long Folder\agreement.TXT".into(),
        r"long folder\Agreement.txt".into(),
    ];
    for path in spellings {
        assert_eq!(desk.file("read", &path, "").ok(), "inside", "{path}");
        assert_eq!(desk.file("resolve", &path, "").ok(), json!(real), "{path}");
    }
}

#[test]
#[ignore = "slow group ntfs: needs Windows, as wine cannot give back so long a path"]
fn a_path_can_be_longer_than_260_characters() {
    let desk = Desk::new("");
    let long = format!("{}a.txt", "a rather long name/".repeat(20));
    for text in ["first", "second"] {
        desk.file("write", &long, text).ok();
    }
    assert_eq!(desk.text(&long), "second");
}

#[test]
fn a_grant_holds_however_it_was_spelled() {
    let sandbox = Sandbox::new();
    sandbox.install(&TestPlugin::probe());
    let file = sandbox.write("Long Folder/a.txt", "inside");
    let folder = native(file.parent().unwrap());
    for granted in
        [folder.to_uppercase(), format!(r"\\?\{folder}\"), short(&sandbox, "Long Folder"), r"~\long folder".into()]
    {
        sandbox.configure_trusting(&format!("[plugins.probe]\ndirs.work = '{granted}'"));
        let client = sandbox.serve(&[]);
        assert_eq!(client.call("file", json!({"op": "read", "path": file})).ok(), "inside", "{granted}");
    }
}

#[test]
fn no_spelling_leaves_the_grant() {
    let desk = Desk::new("");
    let secret = desk.sandbox.write("work of others/secret.txt", "secret");
    let outside = [
        native(&secret).to_uppercase(),
        format!(r"\\?\{}", native(&secret)),
        format!(r"\\?\{}\..\work of others\secret.txt", native(&desk.sandbox.path("work"))),
        native(&secret)[2..].into(),
        short(&desk.sandbox, "work of others/secret.txt"),
        shared(&secret),
        r"x\..\../work of others\secret.txt".into(),
    ];
    let misleading = [
        r".. \work of others\secret.txt",
        r"...\secret.txt",
        "a.txt.",
        "a.txt ",
        "a.txt:hidden",
        "a.txt::$DATA",
        "NUL",
        "con.txt",
        r"sub\COM1.txt",
        "C:a.txt",
        r"\\.\pipe\bulkhead-test",
    ];
    for op in USES {
        outside.iter().for_each(|path| _ = desk.file(op, path, "damage").refused("not_granted"));
        misleading.iter().for_each(|path| _ = desk.file(op, path, "damage").refused("invalid_argument"));
    }
    assert_eq!([desk.text("a.txt"), fs::read_to_string(secret).unwrap()], ["the user's", "secret"]);
    assert_eq!(fs::read_dir(desk.path("")).unwrap().count(), 1);
}

#[test]
fn no_spelling_reaches_the_home_or_a_place_that_runs_code() {
    let desk = with_grant("~");
    desk.sandbox.run(["grant", "probe", &format!("dirs.work={}", shared(&desk.sandbox.path("")))]).ok();
    let (config, home) = (desk.sandbox.config(), native(&desk.sandbox.home()));
    let homes =
        [home.to_uppercase(), format!(r"\\?\{home}"), short(&desk.sandbox, ".bulkhead"), shared(&desk.sandbox.home())];
    for path in homes.iter().flat_map(|home| [format!(r"{home}\CONFIG.toml"), format!(r"{home}\keys\new.pem")]) {
        for op in USES {
            assert_says(&desk.file(op, &path, "damage").refused("forbidden"), "belongs to Bulkhead itself");
        }
    }
    assert_eq!(desk.sandbox.config(), config);

    desk.save(".githooks/pre-commit", "");
    let startup = r"~\AppData\Roaming\Microsoft\Windows\Start Menu\Programs\Startup\a.bat";
    for path in [&short(&desk.sandbox, "work/.githooks/pre-commit"), startup, r"~\Documents\PowerShell\profile.ps1"] {
        assert_says(&desk.file("write", path, "damage").refused("forbidden"), "run code");
    }
}

#[test]
fn a_folder_on_a_share_works_like_any_other() {
    let desk = Desk::new("");
    let share = shared(&desk.sandbox.folder("legal"));
    desk.sandbox.run(["grant", "probe", &format!("dirs.work={share}")]).ok();
    let file = format!(r"{share}\new\b.txt");
    for (op, text) in [("create", "one"), ("write", "two"), ("append", " three"), ("lock", "")] {
        desk.file(op, &file, text).ok();
    }
    assert_eq!(fs::read_to_string(desk.sandbox.path("legal/new/b.txt")).unwrap(), "two three");
    assert_eq!(desk.file("list", &format!(r"{share}\new"), "").ok(), json!(["b.txt"]));
    desk.file("remove", &file, "").ok();
    assert_eq!(desk.file("stat", &file, "").ok(), Value::Null);
}

#[test]
#[ignore = "slow group ntfs: needs junctions, which wine lacks"]
fn a_junction_leads_neither_out_of_a_grant_nor_into_the_home() {
    let desk = Desk::new("");
    let secret = desk.sandbox.write("private/secret.txt", "secret");
    desk.save("inner/b.txt", "inside");
    for (name, target) in [("out", "private"), ("door", ".bulkhead"), ("near", r"work\inner")] {
        cmd(&desk.sandbox, &format!(r"mklink /J work\{name} {target}"));
    }
    for op in USES {
        desk.file(op, r"out\secret.txt", "damage").refused("not_granted");
        desk.file(op, r"door\config.toml", "damage").refused("forbidden");
    }
    assert_eq!(desk.file("read", r"near\b.txt", "").ok(), "inside");
    desk.file("remove", "out", "").ok();
    assert_eq!(fs::read_to_string(secret).unwrap(), "secret");
}

#[test]
fn a_file_that_is_held_open_stays_whole_and_can_be_restored_later() {
    let desk = Desk::new("");
    desk.file("write", "a.txt", "second").ok();
    let copy = desk.sandbox.copies()[0]["id"].as_str().unwrap().to_owned();
    let held = File::options().read(true).write(true).share_mode(1).open(desk.path("a.txt")).unwrap();
    for op in ["write", "append", "truncate", "remove"] {
        assert_says(
            &desk.file(op, "a.txt", "damage").refused("failed"),
            "close it in Word, or save under another name",
        );
    }
    desk.sandbox.run(["undo", &copy]).fails_with("close it in Word");
    assert_eq!(desk.file("read", "a.txt", "").ok(), "second");
    assert_eq!((fs::read_dir(desk.path("")).unwrap().count(), desk.sandbox.copies().len()), (1, 1));
    drop(held);
    desk.sandbox.run(["undo", &copy]).ok();
    assert_eq!(desk.text("a.txt"), "the user's");
}

#[test]
fn programs_are_refused_with_the_way_to_wsl_whatever_is_accepted() {
    let sandbox = Sandbox::new();
    let accepted = "programs.papio.accept=['files', 'tcp', 'udp', 'sockets', 'attributes', 'signals']";
    assert_says(&sandbox.run(["grant", "papio", "programs.papio=cmd", accepted]).ok(), "WSL");
    sandbox.run(["doctor"]).fails_with("WSL");
    sandbox.run(["call", "papio_command_run", r#"{"name": "status"}"#]).fails_with("WSL");
}

#[test]
fn claude_desktop_is_found_where_either_installer_puts_it() {
    let sandbox = Sandbox::new();
    for folder in ["AppData/Roaming/Claude", "AppData/Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude"] {
        let file = sandbox.folder(folder).join("claude_desktop_config.json");
        sandbox.run(["connect", "claude-desktop", "--write"]).ok();
        let config: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
        assert!(Path::new(config["mcpServers"]["bulkhead"]["command"].as_str().unwrap()).is_file());
    }
}
