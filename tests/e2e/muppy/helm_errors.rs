use std::net::{SocketAddr, TcpListener};

use bulkhead_tests::web::Authority;
use rcgen::DnType;
use serde_json::json;

use super::shop::{assert_says, closed_port, column, errors_of};
use super::site::{Site, web};
use bulkhead_tests::cluster::user;

with_each_helm!(
    what_does_not_exist_is_not_found,
    a_sync_finds_what_an_install_would_fail_on,
    a_user_without_rights_is_denied,
    a_cluster_that_is_down_is_unreachable,
    a_cluster_that_is_silent_times_out,
    what_was_not_granted_is_named,
);

const READS: [&str; 3] = ["get_package_status", "get_config_journal", "install_package"];

fn move_cluster_to(site: &Site, address: SocketAddr) {
    let mut kubeconfig = site.cluster.kubeconfig(site.cluster.admin());
    kubeconfig["clusters"][0]["cluster"]["server"] = format!("https://{address}").into();
    site.set_kubeconfig(&kubeconfig);
    site.grant(&[&format!("ports.cluster={}", address.port())]);
}

fn what_does_not_exist_is_not_found(site: Site) {
    site.grant(&["settings.packages.absent.shop.chart=example-chart", "settings.packages.absent.shop.writable=true"]);
    let mut shop = site.serve();
    for name in ["other", "--kubeconfig=x", "shop --help"] {
        let arguments = json!({"package_name": name, "namespace": site.namespace});
        let error = &shop.client.call("get_package_status", arguments).error()["error"];
        assert_eq!(error["code"], "PACKAGE_NOT_FOUND");
        assert_eq!(error["details"]["packages"], json!(["absent/shop", format!("{}/shop", site.namespace)]));
    }
    for id in ["", "7", "../..", "00000000-0000-4000-8000-000000000000"] {
        shop.client.call("get_job_status", json!({ "job_id": id })).refused("JOB_NOT_FOUND");
    }
    shop.ask("sync_parts_config").refused("NO_PARTS_CONFIG");
    shop.update(&web(0));
    shop.ask("install_package").refused("NO_PARTS_CONFIG");
    assert!(shop.journal(json!({})).is_empty());

    shop.namespace = "absent".into();
    for tool in READS {
        assert_says(shop.ask(tool).refused("PACKAGE_NOT_FOUND"), "has no namespace absent");
    }
    shop.update(&web(0));
    let errors = shop.fails("sync_parts_config");
    assert!(errors.starts_with("PACKAGE_NOT_FOUND: "), "{errors}");
    assert_says(errors, "kubectl create namespace");
}

fn a_sync_finds_what_an_install_would_fail_on(site: Site) {
    let shop = site.serve();
    shop.try_update("mpy_meta_config: [").refused("INVALID_YAML");
    shop.sync(&web(0));

    shop.update(&web(0).replace("0", "many"));
    let errors = shop.fails("sync_parts_config");
    assert!(errors.starts_with("INVALID_YAML: "), "{errors}");
    assert_says(errors, "/mpy_meta_config/parts/web/replicas");

    shop.update("mpy_meta_config: {parts: {tidy: {type: cronjob, cronjob: {args: [tidy]}}}}");
    assert_says(shop.fails("sync_parts_config"), "the part tidy needs cronjob.schedule");

    // Helm's own dry run passes this one.
    shop.update(&web(-1));
    let errors = shop.fails("sync_parts_config");
    assert!(errors.starts_with("HELM_FAILED: "), "{errors}");
    assert_says(errors, "spec.replicas: Invalid value: -1");

    let journal = shop.journal(json!({}));
    assert_eq!(column(&journal, "type"), ["error", "error", "error", "success"]);
    assert_eq!(shop.entry(column(&journal, "id")[2])["debug_info"]["code"], "INVALID_YAML");

    let started = shop.ask("install_package").ok();
    assert_says(&started["message"], "not the draft");
    assert_eq!(shop.wait_for(started["job_id"].as_str().unwrap(), || ())["status"], "completed");
    let errors = shop.fails("sync_parts_config");
    assert!(errors.contains("spec.replicas") && !errors.contains("already exists"), "{errors}");
}

fn a_user_without_rights_is_denied(site: Site) {
    let shop = site.serve();
    shop.update(&web(0));
    site.log_in_as("nobody");
    for tool in READS {
        assert_says(shop.ask(tool).refused("PERMISSION_DENIED"), "nobody");
    }
    assert!(shop.fails("sync_parts_config").starts_with("PERMISSION_DENIED: "));

    let stranger = user(&Authority::new(), &[(DnType::CommonName, "stranger")]);
    site.set_kubeconfig(&site.cluster.kubeconfig(stranger));
    shop.ask("get_package_status").refused("PERMISSION_DENIED");
    assert!(shop.fails("sync_parts_config").starts_with("PERMISSION_DENIED: "));
}

fn a_cluster_that_is_down_is_unreachable(site: Site) {
    let (address, _held) = closed_port();
    move_cluster_to(&site, address);
    let shop = site.serve();
    shop.update(&web(0));
    for tool in READS {
        assert_says(shop.ask(tool).refused("CLUSTER_UNREACHABLE"), "connection refused");
    }
    assert!(shop.fails("sync_parts_config").starts_with("CLUSTER_UNREACHABLE: "));
}

fn a_cluster_that_is_silent_times_out(site: Site) {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    move_cluster_to(&site, silent.local_addr().unwrap());
    site.grant(&["settings.request_seconds=1"]);
    site.set("timeout_seconds=1");
    let shop = site.serve();
    shop.ask("get_package_status").refused("TIMEOUT");
    shop.update(&web(0));
    // The id comes without any answer from the cluster.
    let job = shop.start("sync_parts_config");
    assert!(errors_of(&shop.wait_for(&job, || ())).starts_with("TIMEOUT: "));
}

fn what_was_not_granted_is_named(site: Site) {
    let shop = site.serve();
    let denied = |tool: &str| shop.ask(tool).refused("PERMISSION_DENIED");
    shop.update(&web(0));

    let mut kubeconfig = site.cluster.kubeconfig(json!({}));
    let (certificate, key) = site.cluster.authority.issue(&[(DnType::OrganizationName, "system:masters")]);
    kubeconfig["users"][0]["user"] = json!({
        "client-certificate": site.sandbox.write("keys/me.crt", certificate.pem()),
        "client-key": site.sandbox.write("keys/me.key", key.serialize_pem()),
    });
    kubeconfig["contexts"][0]["name"] = "work".into();
    site.set_kubeconfig(&kubeconfig);
    site.grant(&["settings.context=work"]);
    assert_says(denied("get_package_status"), "bulkhead grant muppy paths.certificates=");
    site.grant(&["paths.certificates=~/keys"]);
    assert_eq!(shop.status()["status"], "Pending");

    site.set("values_file=~/.kube/config");
    assert_says(denied("sync_parts_config"), "dirs.charts");
    site.sandbox.write("my charts/values.yaml", "");
    site.set("values_file=values.yaml");
    site.set("chart=~/keys");
    assert_says(denied("sync_parts_config"), "dirs.charts");

    site.set("writable=false");
    for tool in ["sync_parts_config", "install_package"] {
        assert_says(denied(tool), "shop.writable=true");
    }
    shop.try_update(&web(0)).refused("PERMISSION_DENIED");

    let (other, _held) = closed_port();
    site.grant(&[&format!("ports.cluster=[{}]", other.port())]);
    assert_says(denied("get_package_status"), "bulkhead grant muppy ports.cluster=");
    site.sandbox.run(["revoke", "muppy", "programs.helm"]).ok();
    assert_says(denied("get_package_status"), "bulkhead grant muppy programs.helm=");
}
