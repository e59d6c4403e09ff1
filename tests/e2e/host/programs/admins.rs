//! What an admin's commands do to a job.

use std::fs;

use bulkhead_tests::PUBLISHER;
use bulkhead_tests::web::Server;
use serde_json::{Value, json};

use super::super::{TOKEN, agreeable_server, probe_table};
use super::{PROXIED, Stage, WORKING, acting, ask, assert_says, ended, is_alive, probe, request, start, wait_until};

const KEYS: &str = "ports = ['service']\nread = ['${paths.key}']\nwhen.risky = true\ngrace_seconds = 100\n";
const TABLE: &str = "ports.service = [1, 2]\npaths.key = '~/key'\nsettings.risky = true\ndirs.notes = '~/notes'";

fn stage() -> (Stage, Server) {
    let backend = agreeable_server();
    let stage = Stage::new(&format!("{WORKING}{KEYS}{PROXIED}"), &probe_table(&backend, TABLE));
    stage.sandbox.write("token", TOKEN);
    stage.sandbox.write("key", "");
    (stage, backend)
}

impl Stage {
    fn job(&self, id: &str) -> Value {
        self.sandbox.run(["jobs", "show", id, "--json"]).json()
    }

    /// A job's stdout, read without a server.
    fn printed_by(&self, id: &str) -> Vec<String> {
        wait_until(|| !self.job(id)["finished"].is_null());
        let stdout = fs::read_to_string(self.sandbox.home().join(format!("jobs/probe/jobs/{id}/stdout")));
        stdout.unwrap().lines().map(Into::into).collect()
    }
}

#[test]
fn a_job_loses_its_credential_at_once_and_has_its_grace_with_no_server_there() {
    let revoked = [
        "endpoints.api",
        "endpoints.api.bearer",
        "programs.child",
        "dirs.work",
        "paths.key",
        "ports.service=2",
        "settings.risky",
    ];
    let others = ["revoke probe", "plugin remove probe", "trust remove tests"].map(String::from);
    for command in revoked.map(|key| format!("revoke probe {key}")).into_iter().chain(others) {
        let (mut stage, backend) = stage();
        let request = "http|GET|${URL}/open/a";
        let id = start(&stage.client, acting(&[request, "await-term|child", request]));
        stage.announced("child");
        stage.client.close();
        assert_says(&stage.sandbox.run(command.split(' ')).ok(), &format!("The job {id} of probe"));

        let printed = stage.printed_by(&id);
        assert_says(&printed[0], "HTTP/1.0 200");
        assert_says(&printed[2], "HTTP/1.0 403");
        assert_eq!(backend.requests().len(), 1, "{command}");
        let job = stage.job(&id);
        assert_eq!(job["state"], "stopped");
        assert_says(job["remarks"][0].as_str().unwrap(), "no longer");
        assert_eq!(stage.sandbox.last_record("job")["details"], job["remarks"]);
    }
}

#[test]
fn a_job_goes_on_through_what_it_does_not_depend_on() {
    let (stage, backend) = stage();
    let id = start(
        &stage.client,
        acting(&["await|broken", "http|GET|${URL}/open/a", "announce|asked", "await|go", "http|GET|${URL}/open/b"]),
    );
    assert_says(
        &stage.sandbox.run(["revoke", "probe", "dirs.notes"]).ok(),
        &format!("goes on. To stop it, run: bulkhead jobs stop {id}"),
    );
    stage
        .sandbox
        .run(["grant", "probe", "ports.service=3", "programs.child.timeout_seconds=1", "programs.child.read=key"])
        .ok();

    let newer =
        probe(&format!("{WORKING}{KEYS}{PROXIED}")).with(|manifest| manifest.version = "1.1.0".parse().unwrap());
    stage.sandbox.write("newer.wasm", newer.signed_by(&PUBLISHER));
    stage.sandbox.run(["plugin", "install", "newer.wasm"]).ok();

    let whole = stage.sandbox.config();
    stage.sandbox.write(".bulkhead/config.toml", format!("{whole}\n[typo"));
    stage.sandbox.write("work/broken", "");
    stage.announced("asked");
    // Past the time in which an edit settles.
    std::thread::sleep(std::time::Duration::from_millis(2500));
    assert_eq!(stage.job(&id)["state"], "running");
    stage.sandbox.configure(&whole);
    stage.client.wait_until(|client| !client.call("program", request("run", acting(&[]))).is_error);
    std::thread::sleep(std::time::Duration::from_millis(2500));
    stage.sandbox.write("work/go", "");
    assert_eq!(ended(&stage.client, &id)["exit"], "exited with code 0");
    assert_eq!(backend.requests().iter().map(|request| request.path()).collect::<Vec<_>>(), ["/open/b"]);
}

#[test]
fn an_edit_by_hand_stops_a_job_and_a_flag_does_not_save_it_from_a_revoke() {
    let (stage, _backend) = stage();
    let id = start(&stage.client, acting(&["await-term|child"]));
    stage.announced("child");
    stage.sandbox.configure(&stage.sandbox.config().replace("[1, 2]", "[1]"));
    stage.printed_by(&id);
    assert_says(stage.job(&id)["stderr"].as_str().unwrap(), "no longer has what `ports.service` gave it");

    let flagged = stage.sandbox.serve(&["--grant", "probe.ports.service=9"]);
    let id = start(&flagged, acting(&["await-term|flagged"]));
    stage.announced("flagged");
    assert_says(&stage.sandbox.run(["revoke", "probe", "dirs.notes"]).ok(), "goes on");
    stage.sandbox.run(["revoke", "probe", "ports.service"]).ok();
    assert_eq!(ended(&flagged, &id)["exit"], "was stopped");
}

#[test]
fn a_job_follows_its_keys_file() {
    let (stage, backend) = stage();
    let request = "http|GET|${URL}/open/a";
    let id = start(&stage.client, acting(&["await|rotated", request, "announce|asked", "await|deleted", request]));
    stage.sandbox.write("token", "the-next-token");
    stage.sandbox.write("work/rotated", "");
    stage.announced("asked");
    fs::remove_file(stage.sandbox.path("token")).unwrap();
    stage.sandbox.write("work/deleted", "");
    assert_says(&stage.printed_by(&id)[4], "token has been deleted");
    let sent: Vec<_> =
        backend.requests().iter().map(|request| request.header("authorization").unwrap().to_owned()).collect();
    assert_eq!(sent, ["Bearer the-next-token"]);
}

#[test]
fn a_run_ends_with_its_grant_too() {
    let (stage, backend) = stage();
    let pending =
        stage.client.begin("program", request("run", acting(&["await-term|child", "http|GET|${URL}/open/a"])));
    stage.announced("child");
    stage.sandbox.run(["revoke", "probe", "endpoints.api"]).ok();
    assert_eq!(pending.wait().ok()["exit"], "was stopped");
    assert!(backend.requests().is_empty());
}

#[test]
fn an_admin_lists_shows_and_stops_jobs() {
    let mut stage = Stage::new(&format!("{WORKING}grace_seconds = 1"), "");
    assert_eq!(stage.sandbox.run(["jobs"]).ok(), "There are no jobs.\n");
    let done = start(&stage.client, acting(&["log|private", "exit|3"]));
    ended(&stage.client, &done);
    ask(&stage.client, "output", &done).ok();
    let id = start(&stage.client, acting(&["log|\u{1b}[2Jbegun", "endure-term|child"]));
    let child = stage.announced("child");
    stage.client.close();
    let jobs = |arguments: &[&str]| stage.sandbox.run(["jobs"].iter().chain(arguments));

    let listed = jobs(&["--json"]).json();
    let facts = |job: &Value| json!([job["id"], job["plugin"], job["command"], job["state"], job["exit_code"]]);
    assert_eq!(
        [facts(&listed[0]), facts(&listed[1])],
        [json!([id, "probe", "child.only", "running", null]), json!([done, "probe", "child.only", "error", 3])]
    );
    assert_eq!(jobs(&["list", "--plugin", "other", "--json"]).json(), json!([]));
    assert_says(&stage.sandbox.run(["doctor"]).stdout, &format!("bulkhead jobs show {id}"));
    wait_until(|| jobs(&["show", &id]).ok().contains("begun"));
    assert!(!jobs(&["show", &id]).ok().contains('\u{1b}'));
    let shown = jobs(&["show", &done]).ok();
    assert!(shown.contains("erased") && !shown.contains("private"), "{shown}");
    jobs(&["stop", "job-"]).fails_with("several jobs");
    jobs(&["show", "../probe"]).fails_with("there is no job");

    assert_says(&jobs(&["stop", &id]).ok(), "It has ended");
    assert!(!is_alive(child) && stage.sandbox.path("work/child.term").exists());
    assert_says(&jobs(&["stop", &id]).ok(), "had already ended: stopped");
    assert_eq!(stage.sandbox.records(&["--event", "job", "--outcome", "stopping"])[0]["targets"][0]["job"], id);
    assert!(!stage.sandbox.run(["doctor"]).stdout.contains("jobs show"));
}

#[test]
fn the_page_shows_a_job_and_a_policy_stops_it_with_no_server_there() {
    let (mut stage, _backend) = stage();
    let id = start(&stage.client, acting(&["await-term|child"]));
    stage.announced("child");
    let ui = bulkhead_tests::page::Ui::open(&stage.sandbox);
    let shown = crate::host::wire::Request::new("GET", &format!("{}activity", ui.url)).send().ok();
    assert_says(&shown, &format!("bulkhead jobs stop {id}"));

    stage.client.close();
    stage.sandbox.govern("publishers = '*'\n[plugins.probe]\nallow_unlisted = true\nports.service = 1");
    stage.printed_by(&id);
    assert_eq!(stage.job(&id)["state"], "stopped");
    assert_says(stage.job(&id)["remarks"][0].as_str().unwrap(), "ports.service");
}

#[test]
fn under_a_policy_the_users_path_chooses_neither_a_program_nor_its_helper() {
    let stage = Stage::new("arguments = '-- [<text>]...'\nhelpers = ['true']\nenv.HELPER = '${helpers.true}'", "");
    let own = stage.sandbox.folder("own");
    ["true", "puppet"].iter().for_each(|name| _ = fs::copy("/bin/false", own.join(name)).unwrap());
    let stage = stage.with_variables(&[("PATH", own.to_str().unwrap())]);
    let helper = || stage.act(&["say|${HELPER}"]).remove(0);
    assert_says(&helper(), "/own/true");
    stage.sandbox.govern(&format!("publishers = '*'\n[plugins.probe]\nprograms.child = {:?}", super::PUPPET));
    assert_says(&helper(), "/bin/true");

    stage.sandbox.configure_trusting("[plugins.probe]\nprograms.child = 'puppet'");
    stage.client.wait_until(|_| stage.run(acting(&[])).text.contains("allows only"));
}
