use std::fs;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::shop::{Shop, assert_says, column, errors_of, output_of};
use super::site::{Site, web};
use bulkhead_tests::cluster::eventually;

with_each_helm!(
    a_job_survives_a_restart,
    a_killed_helm_is_reported_with_the_repair,
    a_job_that_lost_its_supervisor_is_found_in_the_cluster,
    the_hosts_deadline_does_not_block_the_release,
    a_revoke_ends_an_install_and_does_not_block_the_release,
    an_approved_install_passes_once,
);

/// Starts an install that waits for its pod.
pub fn start_waiting(site: &Site, shop: &Shop) -> String {
    shop.sync(&web(1));
    let job = shop.start("install_package");
    eventually(|| site.objects("pods").pop());
    job
}

/// The Helm of this test's job, and its parent.
pub fn helm_and_supervisor(job: &str) -> [Pid; 2] {
    let label = format!("--labels=m2p-job={job}");
    let mut processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    let helm =
        processes.find(|process| fs::read_to_string(process.join("cmdline")).is_ok_and(|line| line.contains(&label)));
    let status = fs::read_to_string(helm.unwrap().join("status")).unwrap();
    ["Pid:", "PPid:"].map(|field| {
        let number = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
        Pid::from_raw(number.trim().parse().unwrap()).unwrap()
    })
}

fn a_job_survives_a_restart(site: Site) {
    let shop = site.serve();
    let job = start_waiting(&site, &shop);
    shop.client.kill();

    let (shop, other) = (site.serve(), site.serve());
    assert_eq!(shop.job(&job)["status"], "running");
    assert_eq!(other.status()["active_job"]["id"], *job);
    for tool in ["install_package", "sync_parts_config"] {
        let error = &other.ask(tool).error()["error"];
        assert_eq!((&error["code"], &error["details"]["job_id"]), (&json!("OPERATION_IN_PROGRESS"), &json!(job)));
    }
    let ended = shop.wait_for(&job, || site.start_pods());
    assert_says(output_of(&ended), "STATUS: deployed");
    assert_eq!(site.serve().job(&job), ended);
    assert_eq!(other.status()["status"], "Running");
}

fn a_killed_helm_is_reported_with_the_repair(site: Site) {
    let shop = site.serve();
    let job = start_waiting(&site, &shop);
    kill_process(helm_and_supervisor(&job)[0], Signal::KILL).unwrap();
    let repair = format!("helm uninstall shop --namespace {}", site.namespace);
    assert_says(errors_of(&shop.wait_for(&job, || ())), &repair);
    assert_eq!(site.revisions(), ["pending-install"]);

    let status = shop.status();
    assert_eq!(status["status"], "Error");
    assert_says(&status["message"], &repair);
    assert_eq!(column(&shop.journal(json!({})), "type"), ["error", "success"]);
    assert_says(shop.ask("install_package").refused("OPERATION_IN_PROGRESS"), &repair);
    assert!(shop.fails("sync_parts_config").starts_with("OPERATION_IN_PROGRESS: "));

    site.helm(&["uninstall", "shop"]);
    shop.sync(&web(0));
    shop.completes("install_package");
    // The new revision 1 is not taken for the one that was killed.
    assert_eq!(column(&shop.journal(json!({})), "type"), ["success", "success", "error", "error", "success"]);
}

fn a_job_that_lost_its_supervisor_is_found_in_the_cluster(site: Site) {
    let shop = site.serve();
    let job = start_waiting(&site, &shop);
    let [_, supervisor] = helm_and_supervisor(&job);
    assert_ne!(supervisor.as_raw_pid().cast_unsigned(), shop.client.pid());
    // Stopped, it cannot record that Helm has finished.
    kill_process(supervisor, Signal::STOP).unwrap();
    site.start_pods();
    eventually(|| (site.revisions() == ["deployed"]).then_some(()));
    kill_process(supervisor, Signal::KILL).unwrap();
    assert_says(output_of(&shop.wait_for(&job, || ())), "STATUS: deployed");
}

fn the_hosts_deadline_does_not_block_the_release(site: Site) {
    let shop = site.serve();
    shop.sync(&web(1));
    site.grant(&["programs.helm.timeout_seconds=30"]);
    assert!(shop.fails("install_package").starts_with("TIMEOUT: helm did not finish in time"));
    assert_eq!(site.revisions(), ["failed"]);
}

fn a_revoke_ends_an_install_and_does_not_block_the_release(site: Site) {
    let shop = site.serve();
    let job = start_waiting(&site, &shop);
    shop.client.kill();
    assert_says(site.sandbox.run(["revoke", "muppy", "ports.cluster"]).ok(), "is being stopped");
    eventually(|| (site.revisions() == ["failed"]).then_some(()));
    assert_says(errors_of(&site.serve().wait_for(&job, || ())), "no longer has what `ports.cluster` gave it");
}

fn an_approved_install_passes_once(site: Site) {
    site.grant(&["approval.require=helm.install"]);
    site.sandbox.init_approver();
    let shop = site.serve();
    shop.sync(&web(0));
    let error = &shop.ask("install_package").error()["error"];
    assert_eq!(error["code"], "PERMISSION_DENIED");
    assert_eq!(site.revisions(), [""; 0]);
    site.sandbox.approve(error["details"]["reference"].as_str().unwrap());
    shop.completes("install_package");
    shop.ask("install_package").refused("PERMISSION_DENIED");
}
