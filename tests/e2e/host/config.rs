#[cfg(unix)]
use std::os::unix::fs::symlink;
use std::process::Stdio;

use bulkhead_tests::{Client, Lifecycle, Run, Sandbox, TestPlugin};
use serde_json::{Value, json};

use super::{assert_says, assert_still_answers};

fn roots(client: &Client) -> Value {
    client.call("file", json!({"op": "roots"})).ok()
}

#[test]
fn without_a_config_the_default_plugin_gets_a_folder_of_its_own() {
    let sandbox = Sandbox::new();
    let client = sandbox.serve(&[]);
    assert!(client.tool_names().contains(&"open_tracked".into()));
    assert!(sandbox.path("Bulkhead").is_dir());
    assert_says(&client.stderr(), &format!("changex works on the folder {}", sandbox.path("Bulkhead").display()));
    assert_says(&client.stderr(), "To connect a client");
    sandbox.run(["revoke", "changex"]).ok();
    assert!(client.tools().is_empty());
}

#[test]
fn faults_are_given_with_their_line_and_the_nearest_key() {
    for (table, words) in [
        ("\n\ndir.work = []", "line 4: unknown key `dir`; the nearest valid one is `dirs`"),
        ("limits.memory = 1", "line 2: unknown key `memory`; the nearest valid one is `memory_mb`"),
        ("[plugin.x]", "line 2: unknown key `plugin`; the nearest valid one is `plugins`"),
        (
            "dirs.work = [{ path = \"x\", readonly = true }]",
            "line 2: unknown key `readonly`; the nearest valid one is `read_only`",
        ),
        ("\ndirs.wrok = []", "line 3: plugins.probe.dirs.wrok: unknown key `wrok`; the nearest valid one is `work`"),
        (
            "settings.lable = \"\"",
            "line 2: plugins.probe.settings.lable: unknown key `lable`; the nearest valid one is `label`",
        ),
        ("settings.sizes.a = { width = 1, widht = 1 }", "unknown key `widht`; the nearest valid one is `width`"),
        ("settings.extras = \"yes\"", "line 2: plugins.probe.settings.extras: \"yes\" is not of type \"boolean\""),
        ("settings.sick = true", "settings.sick requires PROBE_EXTRAS=1 (settings.extras)"),
        (
            "tools.deny = [\"eco\"]",
            "line 2: plugins.probe.tools.deny: unknown tool `eco`; the nearest valid one is `echo`",
        ),
        ("env = [\"PATH\"]", "unknown variable `PATH`"),
        ("dirs.library = [\"a\", \"b\"]", "takes one folder"),
        ("prefix = \"A-\"", "line 2: plugins.probe.prefix"),
        ("limits.memory_mb = 0", "line 2"),
        ("dirs.work = [", "config.toml, line"),
    ] {
        TestPlugin::probe().sandbox(table).run(["serve"]).fails_with(words);
    }
    let sandbox = Sandbox::new();
    sandbox.configure("version = 2\nfuture = true");
    sandbox.run(["serve"]).fails_with("reads only version 1");
    sandbox.run(["serve", "--config", "absent.toml"]).fails_with("cannot read");
}

#[test]
fn a_config_saved_on_windows_reads_and_edits_the_same() {
    let sandbox = TestPlugin::probe().sandbox("dirs.work = [\"~/Zoë's files\"]");
    sandbox.configure(&format!("\u{feff}{}", sandbox.config().replace('\n', "\r\n")));
    let folder = sandbox.folder("Zoë's files");
    assert_eq!(roots(&sandbox.serve(&[])), json!([folder]));
    sandbox.run(["grant", "probe", "settings.extras=true"]).ok();
    assert_eq!(roots(&sandbox.serve(&[])), json!([folder]));
}

#[test]
fn grant_and_revoke_keep_comments_and_reach_a_running_server() {
    let sandbox = TestPlugin::probe().sandbox("# Why we allow this.\ndirs.work = [\"~/one\"] # the first");
    let (one, two) = (sandbox.folder("one"), sandbox.folder("two"));
    let client = sandbox.serve(&[]);
    sandbox
        .run(["grant", "probe", "dirs.work=two", "dirs.work=./two/", "settings.label=123", "settings.sizes.a.width=4"])
        .ok();
    assert_eq!(roots(&client), json!([two, one]));
    let settings = &client.call("context", json!({})).ok()["settings"];
    assert_eq!((&settings["label"], &settings["sizes"]), (&json!("123"), &json!({"a": {"width": 4}})));

    sandbox.run(["revoke", "probe", &format!("dirs.work={}", one.display())]).ok();
    assert_eq!(roots(&client), json!([two]));
    assert_says(
        &sandbox.config().replace('\'', "\""),
        &format!("# Why we allow this.\ndirs.work = [{two:?}] # the first"),
    );

    sandbox.run(["revoke", "probe"]).ok();
    assert_says(&client.call("echo", json!({"text": ""})).refused("not_granted"), "no longer in the config");
}

#[test]
fn a_quoted_part_of_a_key_keeps_its_dot() {
    let sandbox = TestPlugin::probe().sandbox("");
    let sizes = || sandbox.serve(&[]).call("context", json!({})).ok()["settings"]["sizes"].take();
    sandbox.run(["grant", "probe", r#"settings.sizes."a.b".width=4"#, "settings.sizes.c.width=5"]).ok();
    assert_eq!(sizes(), json!({"a.b": {"width": 4}, "c": {"width": 5}}));
    sandbox.run(["revoke", "probe", r#"settings.sizes."a.b""#]).ok();
    assert_eq!(sizes(), json!({"c": {"width": 5}}));
}

#[test]
fn a_bad_grant_or_revoke_changes_nothing() {
    let sandbox = TestPlugin::probe().sandbox("");
    let before = sandbox.config();
    for (arguments, words) in [
        (&["grant", "prob", "prefix=x"][..], "the nearest valid one is `probe`"),
        (&["grant", "probe", "dirs.work"], "KEY=VALUE"),
        (&["grant", "probe", "dirs.work=absent"], "is not a folder"),
        (&["grant", "probe", "dirs..work=."], "is not a key"),
        (&["grant", "probe", "dirs.work="], "the path is empty"),
        (&["grant", "probe", "prefix=a_", "dirs.wrok=."], "the nearest valid one is `work`"),
        (&["grant", "probe", "limit.memory_mb=1"], "the nearest valid one is `limits`"),
        (&["grant", "probe", "settings.extras=maybe"], "boolean"),
        (&["revoke", "probe", "dirs.work"], "nothing was revoked"),
    ] {
        sandbox.run(arguments).fails_with(words);
        assert_eq!(sandbox.config(), before);
    }
}

#[test]
#[cfg(unix)]
fn simultaneous_grants_are_all_kept_in_a_linked_config() {
    let sandbox = TestPlugin::probe().sandbox("");
    let config = sandbox.home().join("config.toml");
    std::fs::rename(&config, sandbox.path("dotfile.toml")).unwrap();
    symlink(sandbox.path("dotfile.toml"), &config).unwrap();
    let grant = |index| {
        let assignment = format!("dirs.work={}", sandbox.folder(&format!("folder{index}")).display());
        sandbox.command(["grant", "probe", &assignment]).stdout(Stdio::null()).spawn().unwrap()
    };
    let running: Vec<_> = (0..8).map(grant).collect();
    running.into_iter().for_each(|mut child| assert!(child.wait().unwrap().success()));
    assert_eq!(roots(&sandbox.serve(&[])).as_array().unwrap().len(), 8);
    assert!(config.is_symlink());
}

#[test]
fn plugin_selects_and_grant_holds_for_one_run() {
    let sandbox = TestPlugin::probe().sandbox("[plugins.changex]");
    let (folder, before) = (sandbox.folder("a folder"), sandbox.config());
    let client = sandbox.serve(&["--plugin", "probe", "--grant", "probe.dirs.work=~/a folder"]);
    assert_eq!(roots(&client), json!([folder]));
    assert!(!client.tool_names().contains(&"open_tracked".into()));
    assert_eq!(sandbox.config(), before);
    sandbox.run(["serve", "--plugin", "probe", "--grant", "changex.prefix=x"]).fails_with("is not selected");
    sandbox.run(["serve", "--plugin", "prob"]).fails_with("the nearest valid one is `probe`");
}

#[test]
fn tools_are_filtered_when_listed_and_when_called() {
    let sandbox =
        TestPlugin::probe().sandbox("tools.allow = [\"echo\", \"count\", \"extra\"]\ntools.deny = [\"count\"]");
    let client = sandbox.serve(&[]);
    assert_eq!(client.tool_names(), ["echo"]);
    assert_says(&client.call("count", json!({})).refused("not_granted"), "bulkhead revoke probe tools.deny=count");
    assert_says(&client.call("context", json!({})).refused("not_granted"), "bulkhead grant probe tools.allow=context");
    assert_says(&client.call("extra", json!({})).refused("not_granted"), "bulkhead grant probe settings.extras=true");
    sandbox.run(["revoke", "probe", "tools.deny=count"]).ok();
    sandbox.run(["grant", "probe", "settings.extras=true", "tools.allow=context"]).ok();
    assert_eq!(client.tool_names(), ["echo", "context", "extra", "count"]);
}

#[test]
fn a_clash_of_names_points_to_prefix() {
    let sandbox = TestPlugin::probe().sandbox("[plugins.twin]");
    sandbox.install(&TestPlugin::probe().named("twin"));
    sandbox.run(["tools"]).fails_with("bulkhead grant twin prefix=twin_");
    sandbox.run(["grant", "twin", "prefix=twin_"]).ok();
    let client = sandbox.serve(&[]);
    client.call("twin_echo", json!({"text": ""})).ok();
    client.prompt("twin_greet", json!({"whom": "both"})).unwrap();
}

#[test]
fn reading_a_variable_is_a_grant() {
    let sandbox = TestPlugin::probe().sandbox("");
    let mut serve = sandbox.command(["serve"]);
    serve.env("PROBE_LABEL", "from the environment");
    let client = Client::start(serve, Lifecycle::Discover);
    let label = || client.call("context", json!({})).ok()["settings"]["label"].take();
    assert_eq!(label(), "");
    sandbox.run(["grant", "probe", "env=PROBE_LABEL", "env=PROBE_EXTRAS"]).ok();
    assert_eq!(label(), "from the environment");
    sandbox.run(["grant", "probe", "settings.label=from the config"]).ok();
    assert_eq!(label(), "from the config");
    Run::of(sandbox.command(["serve"]).env("PROBE_EXTRAS", "yes")).fails_with("PROBE_EXTRAS must be 0 or 1");
}

#[test]
fn a_config_broken_while_serving_grants_nothing_until_mended() {
    let sandbox = TestPlugin::probe().sandbox("");
    let (client, good) = (sandbox.serve(&[]), sandbox.config());
    sandbox.configure("[plugins.probe");
    assert_says(&client.call("echo", json!({"text": ""})).refused("not_granted"), "until this is mended");
    sandbox.configure(&good);
    assert_still_answers(&client);
}
