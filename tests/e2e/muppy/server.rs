//! The backend `muppy`, when all goes well.

use serde_json::json;

use super::shop::{WEB, assert_says, column, errors_of, output_of};
use super::stand_in::{Dialect, JOBS, Login, PROFILES, RELEASES, StandIn, set};

/// The specification's "Installing a Package".
fn install(muppy: &StandIn) {
    let shop = muppy.serve();
    let before = shop.status();
    assert_eq!((&before["status"], &before["last_sync"]), (&json!("Pending"), &json!(null)));

    let yaml = format!("# Kept\n{WEB}      args: ['@{{ obj.name }}@']\n  vault_objects: [{{name: env}}]\n");
    shop.update(&format!("\u{feff}{}", yaml.replace('\n', "\r\n")));
    assert_eq!(muppy.state().record(RELEASES, 1)["standin_parts"], yaml);
    assert_eq!(muppy.state().changes, ["standin.release.write"], "an update must not sync");

    for (tool, kind) in [("sync_parts_config", "sync"), ("install_package", "install"), ("install_package", "upgrade")]
    {
        let job = shop.start(tool);
        assert_eq!(shop.status()["active_job"], json!({"id": job, "type": kind, "status": "pending"}));
        muppy.state().work_on(&job);
        let running = shop.job(&job);
        assert_eq!((&running["status"], &running["started_at"]), (&json!("running"), &json!("2026-03-04T05:06:00Z")));
        assert_says(&running["progress"], "attempt 1 of 3");
        muppy.state().work_on(&job);
        assert_eq!(output_of(&shop.job(&job)), "First line\nSecond line\nAll done");
    }
    let expected = json!({
        "status": "Running",
        "message": "Muppy gives its state as \"up\".\nThe cluster is paris.",
        "last_sync": "2026-03-04T05:06:07Z",
        "version": "1.4.0",
        "helm_release_name": "shop-key",
    });
    assert_eq!(shop.status(), expected);
    assert_eq!(column(&shop.journal(json!({"limit": 2})), "id"), ["3", "2"]);
    assert_eq!(shop.entry("3")["helm_output"], "Helm is happy");
    assert!(muppy.server.requests().iter().all(|request| request.header("referer").is_none()));
}

fn paths(muppy: &StandIn) -> Vec<String> {
    let mut paths: Vec<_> = muppy.server.requests().into_iter().map(|request| request.target).collect();
    paths.dedup();
    paths
}

#[test]
fn a_package_is_installed_with_each_credential() {
    for (login, path) in
        [(Login::Bearer, "/mcp"), (Login::Cookie, "/web/dataset/call_kw"), (Login::Certificate, "/mcp")]
    {
        let muppy = StandIn::start(login);
        install(&muppy);
        assert_eq!(paths(&muppy), [path]);
    }
}

#[test]
fn the_unpublished_ways_of_the_mcp_endpoint_do_not_matter() {
    for dialect in [Dialect::Terse, Dialect::Undiscoverable] {
        let muppy = StandIn::start(Login::Bearer);
        muppy.state().dialect = dialect;
        install(&muppy);
    }
}

#[test]
fn other_argument_names_are_found_out_and_can_be_set() {
    let muppy = StandIn::start(Login::Bearer);
    muppy.state().dialect = Dialect::Renamed;
    let message = muppy.serve().ask("get_package_status").refused("NOT_CONFIGURED");
    assert_says(&message, "model_name");
    assert_says(&message, "settings.mcp.arguments.model=");
    muppy.grant(&["settings.mcp.arguments.model=model_name", "settings.mcp.path=/mcp/team"]);
    muppy.server.take_requests();
    install(&muppy);
    assert_eq!(paths(&muppy), ["/mcp/team"]);
}

#[test]
fn the_session_is_kept_until_muppy_forgets_it() {
    let muppy = StandIn::start(Login::Bearer);
    let shop = muppy.serve();
    shop.status();
    muppy.server.take_requests();
    shop.status();
    assert_eq!(muppy.server.requests().len(), 1);
    muppy.state().session += 1;
    shop.update(WEB);
    assert_eq!(muppy.state().changes.len(), 1);
}

#[test]
fn a_shared_profile_is_changed_only_if_the_admin_allows_it() {
    let muppy = StandIn::start(Login::Cookie);
    muppy.grant(&["settings.parts.on=profile", "settings.parts.profile_model=standin.profile"]);
    let shop = muppy.serve();
    shop.update(WEB);
    assert_eq!(muppy.state().record(PROFILES, 1)["standin_parts"], WEB);
    muppy.state().add_release("blog", "default", "paris");
    assert_says(shop.try_update(WEB).refused("PERMISSION_DENIED"), "also serves blog");
    assert_eq!(muppy.state().changes, ["standin.profile.write"]);
    muppy.grant(&["settings.parts.shared=true"]);
    shop.update(WEB);
}

#[test]
fn the_config_is_read_and_sent_back_without_its_secrets() {
    let muppy = StandIn::start(Login::Bearer);
    muppy.grant(&["settings.extended=true"]);
    let stored =
        format!("# Was tiger\n{}", WEB.replace("{docker", "{env_vars: [{name: DB_PASSWORD, value: hunter2}], docker"));
    muppy.state().record(RELEASES, 1)["standin_parts"] = stored.into();
    let shop = muppy.serve();
    let listed = &shop.client.call("list_packages", json!({})).ok()["packages"][0];
    assert_eq!([&listed["package_name"], &listed["namespace"], &listed["cluster"]], ["shop", "default", "paris"]);

    let yaml = shop.ask("get_package_config").ok()["parts_config"].as_str().unwrap().to_owned();
    assert!(!yaml.contains("hunter2") && !yaml.contains("tiger"), "{yaml}");
    shop.try_update(&yaml.replace("DB_PASSWORD", "SHOWN")).refused("INVALID_ARGUMENT");
    shop.update(&yaml.replace("shop:1", "shop:2"));
    ["hunter2", "shop:2"]
        .iter()
        .for_each(|kept| assert_says(&muppy.state().record(RELEASES, 1)["standin_parts"], kept));
}

#[test]
fn anothers_config_is_neither_deployed_nor_approved_in_place_of_ones_own() {
    let muppy = StandIn::start(Login::Bearer);
    muppy.grant(&["approval.require=install_package"]);
    muppy.sandbox.init_approver();
    let (first, second) = (muppy.serve(), muppy.serve());
    first.update(WEB);
    let refusal = first.ask("install_package").error();
    let review = muppy.sandbox.approve(refusal["error"]["details"]["reference"].as_str().unwrap());
    ["paris", "shop:1"].iter().for_each(|shown| assert_says(&review, shown));

    second.update(&WEB.replace("shop:1", "shop:2"));
    for tool in ["sync_parts_config", "install_package"] {
        first.ask(tool).refused("CONFLICT");
    }
    second.ask("install_package").refused("PERMISSION_DENIED");
    assert_eq!(muppy.state().changes, ["standin.release.write"; 2]);
}

#[test]
fn every_state_of_the_queue_is_mapped() {
    let muppy = StandIn::start(Login::Bearer);
    let shop = muppy.serve();
    let states = [
        ("new pending retry reset", "pending"),
        ("wip", "running"),
        ("done", "completed"),
        ("failed terminated cancelled archived", "failed"),
    ];
    for (state, expected) in states.iter().flat_map(|(all, expected)| all.split(' ').map(move |one| (one, expected))) {
        let id = muppy.state().add_job("a job", state).to_string();
        assert_eq!(shop.job(&id)["status"], *expected, "{state}");
    }
    assert_says(errors_of(&shop.job("10")), "hides how it ended");
    let processing = muppy.state().add("imq.message_processing", json!({"state": "done"}));
    muppy.state().record(JOBS, 10)["processing_id"] = json!([processing, "last attempt"]);
    assert_eq!(shop.job("10")["status"], "completed");

    muppy.state().forbidden.push("imq.message_processing_log");
    set(muppy.state().record(JOBS, 7), json!({"result": "Older words"}));
    assert_says(errors_of(&shop.job("7")), "Older words");
    set(muppy.state().record(JOBS, 7), json!({"failure_message": "Newer words"}));
    assert_says(errors_of(&shop.job("7")), "Newer words");

    muppy.state().record(RELEASES, 1)["standin_state"] = "hibernating".into();
    assert_eq!(shop.status()["status"], "Unknown");
}

#[test]
fn the_journal_is_that_of_one_release() {
    let muppy = StandIn::start(Login::Cookie);
    let blog = muppy.state().add_release("blog", "default", "paris");
    let others = muppy.state().add_entry(blog, "ko", "Not the shop's".into());
    for level in ["old"; 9].into_iter().chain(["warning", "ko"]) {
        muppy.state().add_entry(1, level, "Details".into());
    }
    muppy.state().add_entry(1, "diff", false.into());
    let shop = muppy.serve();
    let journal = shop.journal(json!({}));
    assert_eq!(journal.len(), 10);
    assert_eq!(column(&journal[..3], "type"), ["info", "error", "warning"]);
    assert_eq!((&journal[0]["has_details"], &journal[1]["has_details"]), (&json!(false), &json!(true)));
    assert_eq!(shop.entry(column(&journal, "id")[1])["full_message"], "Details");
    for id in [&others.to_string(), "999", "x"] {
        shop.call("get_journal_entry", json!({ "entry_id": id })).refused("ENTRY_NOT_FOUND");
    }
}
