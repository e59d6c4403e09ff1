//! What a design needs beyond its own commit: submodules, ignored libraries, and those elsewhere.

use serde_json::{Value, json};

use super::script::{edit, finish, set_r1_and};
use super::workbench::*;

const PROJECT: &str = "hardware/load.kicad_pro";

on_both! {
    fn a_run_has_submodules_and_the_libraries_that_the_project_names(cli) {
        let bench = Workbench::initialised(&cli);
        add_submodule(&bench);
        bench.write(".gitignore", "vendor/\n");
        for (file, text) in [("a.kicad_sym", "named"), ("b.pretty/r.kicad_mod", "folder"), ("c.kicad_sym", "hidden"), ("d.txt", "hidden")] {
            bench.write(&format!("vendor/{file}"), format!("MARK-{text}"));
        }
        bench.write("hardware/sym-lib-table", table("sym", &["${KIPRJMOD}/../vendor/a.kicad_sym", "${KIPRJMOD}/../vendor/d.txt"]));
        bench.write("hardware/fp-lib-table", table("fp", &["$(KIPRJMOD)/../vendor/b.pretty", "${KIPRJMOD}/../vendor"]).replace('"', ""));
        bench.commit();
        bench.model.play(set_r1_and(vec![("search", json!({"pattern": "MARK-"}))]));
        assert_eq!(bench.ask("Make R1 22k").ok()["data"]["status"], "committed");
        let told = bench.told_to_the_model();
        assert_says(&told, &["MARK-submodule", "MARK-named", "MARK-folder"]);
        assert!(!told.contains("MARK-hidden"));
        assert_eq!((bench.status(), bench.git(&["ls-files", "vendor", "parts"])), (String::new(), "parts".into()));

        // A commit that was checked with other libraries than the user's is not theirs yet.
        for file in ["parts/notes.md", "vendor/a.kicad_sym"] {
            let mut script = super::script::set_r1("22k", "33k");
            script[1].push(edit(file, "MARK", "EDITED"));
            bench.model.play(script);
            let waiting = bench.ask(file).ok();
            assert_eq!((&waiting["data"]["status"], &waiting["data"]["leftOut"]), (&json!("waiting"), &json!([file])));
            assert_says(&bench.read(file), &["MARK"]);
        }
    }

    fn a_linked_worktree_and_a_submodule_can_have_runs(cli) {
        let mut bench = Workbench::initialised(&cli);
        let (main, head) = (bench.repo.clone(), bench.head());
        bench.git(&["worktree", "add", "--quiet", "../linked"]);
        bench.git(&["init", "--quiet", "../whole"]);
        bench.git(&["-C", "../whole", "-c", "protocol.file.allow=always", "submodule", "--quiet", "add", main.to_str().unwrap(), "board"]);
        bench.model.play(set_r1_and(Vec::new()));
        for folder in ["linked", "whole/board"] {
            bench.repo = bench.sandbox.path(folder);
            bench.grant(&format!("dirs.repo={}", bench.repo.display()));
            assert_eq!(bench.ask("Make R1 22k").ok()["data"]["commit"], bench.head());
            assert_eq!((bench.status(), bench.git(&["rev-parse", "HEAD~"])), (String::new(), head.clone()));
            assert_says(&bench.read(SCHEMATIC), &["22k"]);
        }
        bench.repo = main;
        assert_eq!((bench.head(), bench.status()), (head, String::new()));
    }
}

#[test]
fn a_git_file_does_not_open_another_repository() {
    let mut bench = Workbench::initialised(&Cli::stand_in());
    let pointer = format!("gitdir: {}/.git\n", bench.repo.display());
    bench.repo = bench.sandbox.folder("pretender");
    bench.write(".git", pointer);
    bench.grant(&format!("dirs.repo={}", bench.repo.display()));
    assert_says(&fault(bench.ask("Go"), "unavailable"), &["programs.copperhead.write"]);
}

#[test]
fn a_grant_of_the_folder_above_gives_the_neighbours_and_not_the_repository() {
    let mut bench = Workbench::initialised(&Cli::stand_in());
    let moved = bench.sandbox.folder("boards").join("load");
    std::fs::rename(&bench.repo, &moved).unwrap();
    bench.repo = moved;
    bench.grant(&format!("dirs.repo={}", bench.repo.display()));
    bench.grant(&format!("programs.copperhead.read={}", bench.sandbox.path("boards").display()));
    bench.sandbox.write("boards/common/own.kicad_sym", "MARK-neighbour");
    bench.write(".env", "MARK-hidden");
    let read = |path: Value| ("read_file", json!({"path": path}));
    bench.model.play(vec![
        vec![read("../common/own.kicad_sym".into()), read(json!(bench.repo.join(".env")))],
        finish("refuse", ""),
    ]);
    not_ok(bench.ask("Look around"));
    let told = bench.told_to_the_model();
    assert!(told.contains("MARK-neighbour") && !told.contains("MARK-hidden"), "{told}");
}

#[test]
fn a_design_that_git_stores_through_a_filter_is_worked_on_as_the_user_sees_it() {
    let bench = Workbench::initialised(&Cli::stand_in());
    bench.git(&["config", "filter.coded.clean", "base64"]);
    bench.git(&["config", "filter.coded.smudge", "base64 --decode"]);
    bench.write(".gitattributes", "*.kicad_sch filter=coded\n*.md text eol=crlf\n");
    bench.git(&["add", "--renormalize", "."]);
    bench.commit();
    bench.model.play(set_r1_and(Vec::new()));
    assert_eq!(bench.ask("Make R1 22k").ok()["data"]["status"], "committed");
    assert_says(&bench.read(SCHEMATIC), &["22k"]);
    assert_says(&bench.read(PARTS_LIST), &["| R1 | 22k |\r\n"]);
    assert!(!bench.git(&["show", &format!("HEAD:{SCHEMATIC}")]).contains("kicad_sch"));
    assert_eq!(bench.status(), "");
}

/// Without a symbol's library, KiCad warns of it.
#[test]
#[ignore = "slow group copperhead: needs BULKHEAD_TEST_COPPERHEAD"]
fn kicad_finds_a_library_wherever_a_table_names_it() {
    let bench = Workbench::initialised(&Cli::real());
    bench.replace(PROJECT, "\"ignore\"", "\"warning\"");
    let check = || bench.call("copperhead_check", json!({}));
    assert_says(not_ok(check())["detail"].as_str().unwrap(), &["lib_symbol_issues"]);
    let sheet = bench.read(SCHEMATIC);
    let symbol = &sheet[sheet.find("(symbol \"Own:R\"").unwrap()..sheet.find("  )\n  (global_label").unwrap()];
    let library = format!("(kicad_symbol_lib (version 20231120) {})", symbol.replace("Own:R", "R"));
    let name = |uri: &str| bench.write("hardware/sym-lib-table", table("sym", &[uri]));

    bench.write(".gitignore", "vendor/\n");
    bench.write("vendor/own.kicad_sym", &library);
    name(bench.repo.join("vendor/own.kicad_sym").to_str().unwrap());
    bench.commit();
    bench.model.play(set_r1_and(Vec::new()));
    assert_eq!(bench.ask("Make R1 22k").ok()["data"]["status"], "committed");
    assert_says(&bench.read("hardware/sym-lib-table"), &[bench.repo.to_str().unwrap()]);

    let common = bench.sandbox.write("common/own.kicad_sym", &library);
    name("${KIPRJMOD}/../../common/own.kicad_sym");
    assert_says(summary(&not_ok(check())), &[common.to_str().unwrap(), "programs.copperhead.read"]);
    bench.grant(&format!("programs.copperhead.read={}", common.display()));
    check().ok();

    std::fs::remove_file(bench.repo.join("hardware/sym-lib-table")).unwrap();
    let own = bench.sandbox.write(".local/share/kicad/own.kicad_sym", library);
    for version in ["8.0", "9.0", "10.0"] {
        bench.sandbox.write(&format!(".config/kicad/{version}/sym-lib-table"), table("sym", &[own.to_str().unwrap()]));
    }
    check().ok();
}

/// A single library is called `Own`, as the schematic's is.
fn table(kind: &str, uris: &[&str]) -> String {
    let name = |index| if uris.len() == 1 { "Own".into() } else { format!("L{index}") };
    let entry =
        |(index, uri)| format!("(lib (name {}) (type KiCad) (uri \"{uri}\") (options none) (descr none))", name(index));
    format!("({kind}_lib_table {})", uris.iter().enumerate().map(entry).collect::<String>())
}

fn add_submodule(bench: &Workbench) {
    bench.sandbox.write("parts/notes.md", "MARK-submodule");
    for command in [&["init", "--quiet"][..], &["add", "--all"], &["commit", "--quiet", "--message=Parts"]] {
        bench.git(&[&["-C", "../parts"], command].concat());
    }
    let origin = bench.sandbox.path("parts");
    bench.git(&["-c", "protocol.file.allow=always", "submodule", "--quiet", "add", origin.to_str().unwrap(), "parts"]);
}
