use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use bulkhead_tests::{Client, Lifecycle, binary};
use serde_json::json;

use super::{ABIS, DENIED, Stage, WORKING, acting, assert_says, with};

const READING: &str =
    "arguments = '-- [<text>]...'\nread = ['${dirs.work}']\ndirectory = '${dirs.work}'\nread_only = true\n";

#[test]
fn a_child_reads_and_writes_only_inside_its_grant() {
    for abi in ABIS {
        let stage = Stage::new(WORKING, "").with_landlock(abi);
        let outside = stage.sandbox.write("private/diary", "mine");
        symlink(&outside, stage.sandbox.path("work/link")).unwrap();
        assert_eq!(stage.act(&["write|note|hello", "rename|note|kept", "read|kept"]), ["ok", "ok", "ok hello"]);
        assert_eq!(stage.act(&["write|${TMPDIR}/a|b", "write|${HOME}/a|b", "write|/dev/null|b"]), ["ok"; 3]);

        let refused = stage.act(&[
            "read|../private/diary",
            "read|link",
            "list|..",
            "write|../private/diary|theirs",
            "write|../private/new|theirs",
            "truncate|../private/diary",
            "remove|../private/diary",
            "rename|../private/diary|stolen",
            &stage.on("read", ".bulkhead/config.toml"),
            &format!("read|/proc/{}/environ", stage.client.pid()),
        ]);
        assert_eq!(refused, [DENIED; 10], "ABI {abi}");
        assert_eq!(stage.act(&["hard-link|../private/diary|stolen"]), ["error CrossesDevices"]);
        assert_eq!(fs::read_to_string(outside).unwrap(), "mine");
    }
}

#[test]
fn descendants_are_confined_too_and_start_only_declared_helpers() {
    let stage = Stage::new(&format!("{WORKING}helpers = ['cat', 'not-installed']"), "");
    stage.sandbox.write("private/diary", "mine");
    stage.sandbox.write("work/note", "ours");
    let own = stage.sandbox.write("work/script", "#!/bin/sh\necho ran");
    fs::set_permissions(own, fs::Permissions::from_mode(0o755)).unwrap();
    let printed = stage.act(&["run|cat|note", "run|cat|../private/diary", "run|sh|-c|echo ran", "run|./script"]);
    assert_eq!(printed, ["ok ours", "ok", DENIED, DENIED]);

    stage.sandbox.run(["grant", "probe", "programs.child.helpers=sh"]).ok();
    assert_eq!(stage.act(&["run|sh|-c|echo ran", "run|./script"]), ["ok ran", DENIED]);
    stage.sandbox.run(["grant", "probe", "programs.child.execute=work"]).ok();
    assert_eq!(stage.act(&["run|./script"]), ["ok ran"]);

    let stage = Stage::new(&format!("{WORKING}execute = ['${{system}}']"), "");
    assert_eq!(stage.act(&["run|sh|-c|expr 1 + 1"]), ["ok 2"]);
}

#[test]
fn a_read_only_shape_changes_nothing() {
    let stage = Stage::new(READING, "programs.child.write = '~/cache'");
    let (note, cached) = (stage.sandbox.write("work/note", "ours"), stage.sandbox.write("cache/entry", "cached"));
    let mode = fs::metadata(&note).unwrap().permissions().mode();
    let printed =
        stage.act(&["read|note", "read|../cache/entry", "write|note|x", "remove|note", "write|../cache/entry|x"]);
    assert_eq!(printed, ["ok ours", "ok cached", DENIED, DENIED, DENIED]);
    assert_eq!(stage.act(&["chmod|note"]), [DENIED]);
    assert_eq!(fs::metadata(&note).unwrap().permissions().mode(), mode);
    assert_eq!(fs::read_to_string(cached).unwrap(), "cached");
}

#[test]
fn a_folder_below_a_slot_is_made_and_cannot_be_a_link_out() {
    let stage =
        Stage::new("arguments = '-- [<text>]...'\nwrite = ['${dirs.work}/out/new']\ndirectory = '${dirs.work}'", "");
    assert_eq!(stage.act(&["write|out/new/a|b", "write|out/a|b"]), ["ok", DENIED]);
    fs::remove_dir_all(stage.sandbox.path("work/out")).unwrap();
    symlink(stage.sandbox.folder("private"), stage.sandbox.path("work/out")).unwrap();
    assert_says(&stage.run(acting(&[])).refused("forbidden"), "is a link that leaves");
    assert!(!stage.sandbox.path("private/new").exists());
}

#[test]
fn a_folder_granted_read_only_is_not_written() {
    let stage = Stage::new(WORKING, "");
    stage.sandbox.run(["grant", "probe", "dirs.work={ path = '~/work', read_only = true }"]).ok();
    stage.follow(&stage.run(acting(&[])).refused("not_granted"), "FOLDER", "");
    assert_eq!(stage.act(&["write|a|b"]), ["ok"]);
}

#[test]
fn a_grant_that_holds_bulkheads_home_or_a_credential_is_refused() {
    let stage = Stage::new(READING, "");
    stage.sandbox.run(["grant", "probe", "dirs.work=~"]).ok();
    assert_says(&stage.run(acting(&[])).refused("forbidden"), ".bulkhead belongs to Bulkhead itself");

    for config in ["programs.child.read = '~/.bulkhead/store'", "programs.child.env.KEY.file = '~/work/key'"] {
        assert_says(&Stage::new(READING, config).run(acting(&[])).refused("forbidden"), "belongs to Bulkhead itself");
    }
}

#[test]
fn the_child_reads_a_path_that_the_plugin_cannot() {
    let keys = "read = ['${paths.key}', '${paths.extra}']\nenv = { KEY = '${paths.key}', EXTRA = '${paths.extra}/x' }\nhome.'.config/key' = '${paths.key}'";
    let stage = Stage::new(&format!("{WORKING}{keys}"), "");
    stage.sandbox.write("work/key", "sesame");
    stage.sandbox.write("extra", "only a built-in gets its default");
    stage.follow(&stage.run(acting(&[])).refused("not_granted"), "PATH", "work/key");
    let printed = stage.act(&["read|${KEY}", "read|${HOME}/.config/key", "say|<${EXTRA}>", "read|../extra"]);
    assert_eq!(printed, ["ok sesame", "ok sesame", "ok <>", DENIED]);
    let read = stage.client.call("file", json!({"op": "read", "slot": "work", "path": "key"}));
    assert_says(&read.refused("forbidden"), "not to the plugin itself");

    fs::remove_file(stage.sandbox.path("work/key")).unwrap();
    assert_says(&stage.run(acting(&[])).refused("not_found"), "key does not exist");
}

#[test]
fn the_child_writes_beside_the_files_that_are_linked_into_its_home() {
    let stage = Stage::new(&format!("{WORKING}home.'.cache/*.yaml' = '${{paths.key}}'"), "paths.key = '~/cache'");
    let [index, _] = ["cache/index.yaml", "cache/chart.tgz"].map(|file| stage.sandbox.write(file, "theirs"));
    let printed = stage.act(&[
        "read|${HOME}/.cache/index.yaml",
        "write|${HOME}/.cache/index.yaml|own",
        "write|${HOME}/.cache/chart.tgz|own",
    ]);
    assert_eq!(printed, ["ok theirs", DENIED, "ok"]);
    assert_eq!(fs::read_to_string(index.with_file_name("chart.tgz")).unwrap(), "theirs");
}

#[test]
fn the_child_gets_no_variable_input_or_descriptor_of_the_server() {
    let keys = "variables.MODEL = 'word'\npass_env = ['TZ', 'UNGRANTED']\nenv.FIXED = 'risky is ${settings.risky}'";
    let Stage { sandbox, .. } = Stage::new(&format!("{WORKING}{keys}"), "env = 'TZ'\nprograms.child.env.ADMIN = 'yes'");
    // A client may leave a file open in the server.
    let mut command = sandbox.program("/bin/sh");
    command.args(["-c", "exec \"$0\" serve 7<work"]).arg(binary());
    command.envs([("SECRET", "hush"), ("TZ", "UTC"), ("UNGRANTED", "hush")]);
    let stage = Stage { client: Client::start(command, Lifecycle::Discover), sandbox };

    let step = acting(&["variables", "say|${FIXED}, ${MODEL}, ${TZ}", "input", "descriptors"]);
    let output = stage.run(with(step, "variables", json!({"MODEL": "small"}))).ok();
    assert_eq!(
        output["stdout"],
        "ok ADMIN,FIXED,HOME,LANG,MODEL,PATH,TMPDIR,TZ\nok risky is false, small, UTC\nok\nok 0\n"
    );

    for (variables, reason) in
        [(json!({"LD_PRELOAD": "x"}), "is not declared"), (json!({"MODEL": "A"}), "does not match")]
    {
        assert_says(&stage.run(with(acting(&[]), "variables", variables)).refused("forbidden"), reason);
    }
}
