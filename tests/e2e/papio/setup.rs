use bulkhead_tests::{Client, Lifecycle, Sandbox};
use serde_json::json;

use super::daemon::{Daemon, refusal};
use super::{DATA, Papio, assert_says, grants, read, run, stand_in, works};

#[test]
fn a_daemon_that_is_down_is_named_and_never_started() {
    let papio = Papio::with("dirs.files = \"~/lists\"");
    papio.sandbox.folder("lists");
    papio.daemon.script("status", refusal("daemon_unreachable", "no answer", None));
    assert_says(&papio.run("status", json!({}), "").refused("daemon_unreachable"), "Run `papio daemon`");

    papio.daemon.stop();
    let outcomes = [
        papio.run("status", json!({}), ""),
        papio.run("campaign run", json!({}), "campaign_1"),
        papio.run("search save", json!({}), "hits.json spindles"),
        papio.client.call("papio_acquire_batch", json!({"works": works(&["10.1/a"])})),
        papio.client.call("papio_batch_wait", json!({"batch_id": "latest"})),
    ];
    for outcome in outcomes {
        assert_says(&outcome.refused("daemon_unreachable"), "Run `papio daemon`");
    }
    assert_says(&papio.client.read_resource("papio://jobs").unwrap_err().to_string(), "Run `papio daemon`");
    assert_eq!(read(&papio.client, "papio://artifacts")["truncated"], false);
    let log = papio.sandbox.path(DATA).join("daemon.log");
    assert!(!log.exists() && !papio.sandbox.path(DATA).join("papio.sock.start.lock").exists());

    // Outside the confinement, the same command does start one.
    papio.sandbox.program(stand_in()).arg("status").output().unwrap();
    assert!(log.exists());
}

#[test]
fn each_missing_piece_says_what_to_run() {
    let sandbox = Sandbox::new();
    sandbox.configure("[plugins.papio]");
    let client = sandbox.serve(&[]);
    let status = || run(&client, "status", json!({}), "");
    let changes = || client.call("papio_changes", json!({}));
    client.call("papio_command_search", json!({})).ok();
    assert_says(&status().refused("not_granted"), "grant papio programs.papio=");
    assert_says(&changes().refused("not_granted"), "grant papio dirs.data=");

    sandbox.folder(DATA);
    sandbox.run(["grant", "papio", "programs.papio=~/bin/papio", &format!("dirs.data=~/{DATA}")]).ok();
    assert_says(&status().refused("not_found"), "github.com/OrgMentem/papio");
    assert_says(&changes().refused("not_found"), "run `papio jobs list` once");
}

#[test]
fn papio_finds_its_own_config_and_sees_no_other_variable() {
    let sandbox = Sandbox::new();
    let daemon = Daemon::start(sandbox.folder("Données"));
    sandbox.configure(&format!("[plugins.papio]\n{}", grants().replace(DATA, "Données")));
    let config = format!("data_dir = \"{}\"", sandbox.path("Données").display());
    sandbox.write("elsewhere/config.toml", &config);
    let mut command = sandbox.command(["serve"]);
    command.env("PAPIO_CONFIG_DIR", sandbox.path("elsewhere")).env("TZ", "Asia/Tokyo").env("SECRET", "hidden");
    run(&Client::start(command, Lifecycle::Discover), "status", json!({}), "").ok();
    let variables = daemon.state().questions[0].variables.clone();
    assert_eq!((variables["TZ"].as_str(), variables.get("SECRET")), ("Asia/Tokyo", None));

    let client = sandbox.serve(&[]);
    assert_says(&run(&client, "status", json!({}), "").text, "make dirs.data the data_dir");
    sandbox.write(".config/papio/config.toml", config);
    run(&client, "status", json!({}), "").ok();
}

#[test]
fn the_check_tries_the_program_the_daemon_and_the_database() {
    let papio = Papio::start();
    let check = || papio.sandbox.run(["serve", "--check"]);
    check().ok();
    assert_eq!(papio.daemon.take_lines(), ["daemon|status|--json"]);
    papio.daemon.state().database.execute_batch("DROP TABLE exports").unwrap();
    check().fails_with("no such table: exports");
    papio.daemon.stop();
    check().fails_with("Run `papio daemon`");
}
