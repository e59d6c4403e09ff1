use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use bulkhead_tests::web::{Response, Server};
use serde_json::{Value, json};

use super::shop::{assert_says, column, output_of};
use super::site::{Site, web};
use bulkhead_tests::cluster::eventually;

with_each_helm!(
    a_package_is_installed_and_upgraded,
    a_failed_upgrade_is_in_the_journal,
    a_failure_stays_one_when_it_is_superseded,
    the_status_follows_the_workloads,
    a_sync_ends_with_nobody_polling_and_reads_yaml_as_helm_does,
    a_remote_chart_is_installed_with_base_values,
    the_command_line_alone_can_install,
);

const FIRST: &str = "
mpy_meta_config:
  parts:
    web:
      deployment: {docker_image: 'shop:1', args: [serve], env_vars: [{name: LIMIT, value: 1000000}]}
      ports: [{name: http, port: 8080}]
    mail: {type: worker, replicas: 0, deployment: }
    tidy: {type: cronjob, cronjob: {schedule: '0 3 * * *'}}
";
const SECOND: &str = "
mpy_meta_config:
  parts:
    web:
      deployment: {docker_image: 'shop:2'}
      ports: [{name: http, port: 9090}]
";
const WORKLOADS: &str = "deployments,services,cronjobs";

fn a_package_is_installed_and_upgraded(site: Site) {
    let shop = site.serve();
    let before = shop.status();
    assert_eq!(
        (&before["status"], &before["last_sync"], &before["version"]),
        (&json!("Pending"), &json!(null), &json!(""))
    );

    // The specification's "Installing a Package".
    shop.update(FIRST);
    assert_eq!(site.objects("secrets"), [""; 0], "an update must not sync");
    shop.completes("sync_parts_config");
    assert_eq!(site.objects(&format!("secrets,{WORKLOADS}")), ["secret/m2p-parts.shop"]);
    let job = shop.start("install_package");
    let installing = shop.status();
    assert_eq!(installing["status"], "Installing");
    assert_eq!(installing["active_job"], json!({"id": job, "type": "install", "status": "running"}));
    assert_says(&shop.job(&job)["progress"], "waiting");
    let ended = shop.wait_for(&job, || site.start_pods());
    assert_says(output_of(&ended), "shop has these parts: mail, tidy, web.");
    assert!(ended["started_at"].as_str() <= ended["completed_at"].as_str());
    let running = shop.status();
    assert_eq!((&running["status"], &running["version"]), (&json!("Running"), &json!("0.1.0")), "{running}");
    assert!(running["last_sync"].is_string() && running["active_job"].is_null());
    assert_eq!(running["helm_release_name"], "shop");
    assert_eq!(
        site.objects(WORKLOADS),
        ["deployment.apps/shop-mail", "deployment.apps/shop-web", "service/shop-web", "cronjob.batch/shop-tidy"]
    );
    let container = |field: &str| {
        let path = format!("--output=jsonpath={{.spec.template.spec.containers[0].{field}}}");
        site.kubectl(&["get", "deployment/shop-web", &path])
    };
    assert_eq!(container("env[0].value"), "1000000");

    shop.sync(SECOND);
    assert_eq!(container("image"), "shop:1", "a sync must not change workloads");
    site.sandbox.init_approver();
    assert_says(site.approve(shop.ask("install_package")), "It deletes CronJob shop-tidy, Deployment shop-mail.");
    let job = shop.start("install_package");
    assert_eq!(shop.status()["active_job"]["type"], "upgrade");
    assert_says(output_of(&shop.wait_for(&job, || site.start_pods())), "REVISION: 2");
    assert_eq!(container("image"), "shop:2");
    assert_eq!(site.objects(WORKLOADS), ["deployment.apps/shop-web", "service/shop-web"]);

    let journal = shop.journal(json!({}));
    assert_eq!(column(&journal, "type"), ["success"; 4]);
    assert_eq!(
        column(&journal, "summary"),
        [
            "Revision 2 (parts-0.1.0) on test: Upgrade complete",
            "Sync on test complete",
            "Revision 1 (parts-0.1.0) on test: Install complete",
            "Sync on test complete"
        ]
    );
    assert_eq!(shop.journal(json!({"limit": 1})), journal[..1]);
    assert_says(&shop.entry(column(&journal, "id")[1])["full_message"], "m2p-parts.shop");
    assert_says(&shop.entry("revision-1")["helm_output"], "mail, tidy, web");
    shop.call("get_journal_entry", json!({"entry_id": "revision-3"})).refused("ENTRY_NOT_FOUND");
}

fn a_failed_upgrade_is_in_the_journal(site: Site) {
    let shop = site.serve();
    shop.sync(&web(0));
    shop.completes("install_package");
    site.kubectl(&["create", "deployment", "shopping", "--image=other"]);
    shop.sync(&web(1));
    site.set("timeout_seconds=3");
    assert!(shop.fails("install_package").starts_with("TIMEOUT: "));

    let status = shop.status();
    assert_eq!(status["status"], "Error");
    assert_says(&status["message"], "Revision 2");
    let journal = shop.journal(json!({}));
    assert_eq!(column(&journal, "type"), ["error", "success", "success", "success"]);
    assert_says(&journal[0]["summary"], "UPGRADE FAILED");
    let has_pod = |entry: &Value| entry["k8s_events"].to_string().contains("SuccessfulCreate");
    let entry = eventually(|| Some(shop.entry("revision-2")).filter(has_pod));
    assert_says(&entry["full_message"], "deadline");
    assert_says(&entry["helm_output"], "STATUS: failed");
    assert_eq!(entry["debug_info"]["code"], "TIMEOUT");
    assert_says(&entry["k8s_events"], "Deployment shop-web: Scaled up");
    assert!(!entry.to_string().contains("shopping"), "{entry}");

    site.helm(&["rollback", "shop", "1"]);
    assert_eq!(column(&shop.journal(json!({"limit": 2})), "type"), ["warning", "error"]);
}

fn a_failure_stays_one_when_it_is_superseded(site: Site) {
    site.sandbox.write("bad.yaml", web(-1));
    site.try_helm(&["install", "shop", "my charts/example-chart", "--values=bad.yaml"]).fails_with("is invalid");
    let shop = site.serve();
    shop.sync(&web(0));
    shop.completes("install_package");
    assert_eq!(site.revisions(), ["superseded", "deployed"]);
    assert_eq!(column(&shop.journal(json!({})), "type"), ["success", "success", "error"]);
    assert_says(&shop.entry("revision-1")["full_message"], "spec.replicas");
}

fn the_status_follows_the_workloads(site: Site) {
    site.sandbox.write("one.yaml", web(1));
    site.helm(&["install", "shop", "my charts/example-chart", "--values=one.yaml"]);
    site.set("writable=false");
    let shop = site.serve();
    let becomes = |state: &str| eventually(|| Some(shop.status()).filter(|status| status["status"] == state));
    let unready = shop.status();
    assert_eq!(unready["status"], "Pending");
    assert_says(&unready["message"], "Deployment shop-web is not ready");

    site.kubectl(&["patch", "deployment/shop-web", r#"--patch={"spec": {"progressDeadlineSeconds": 1}}"#]);
    assert_says(&becomes("Error")["message"], "progress deadline");
    site.start_pods();
    becomes("Running");

    site.kubectl(&["create", "role", "secrets", "--verb=get,list", "--resource=secrets"]);
    site.kubectl(&["create", "rolebinding", "secrets", "--role=secrets", "--user=reader"]);
    site.log_in_as("reader");
    let hidden = eventually(|| Some(shop.ask("get_package_status")).filter(|outcome| !outcome.is_error)).ok();
    assert_eq!(hidden["status"], "Unknown");
    assert_says(&hidden["message"], "PERMISSION_DENIED");

    site.set_kubeconfig(&site.cluster.kubeconfig(site.cluster.admin()));
    site.kubectl(&["delete", "deployment/shop-web"]);
    assert_says(&becomes("Error")["message"], "has been deleted");
}

fn a_sync_ends_with_nobody_polling_and_reads_yaml_as_helm_does(site: Site) {
    let yaml = "
mpy_meta_config:
  parts:
    web: &web
      deployment: {docker_image: shop}
      scalars: [on, Off, yes, n, 'no', 0644, 0x1f, 1_000, 1.5, 1e3, ~, '010', 2026-01-02, 12:30, 1.2.3, café]
    api:
      <<: *web
      scalars: >-
        folded
        text
";
    let shop = site.serve();
    shop.update(yaml);
    shop.start("sync_parts_config");
    shop.client.kill();
    eventually(|| site.objects("secrets").pop());

    let stored = site.kubectl(&["get", "secret/m2p-parts.shop", r"--output=jsonpath={.data.v1\.json}"]);
    let stored: Value = serde_json::from_slice(&BASE64.decode(stored).unwrap()).unwrap();
    site.sandbox.write("parts.yaml", yaml);
    site.helm(&["install", "own", "my charts/example-chart", "--values=parts.yaml"]);
    let mut helms: Value = serde_json::from_str(&site.helm(&["get", "values", "own", "--output=json"])).unwrap();
    // Go prints this float as a whole number.
    helms["mpy_meta_config"]["parts"]["web"]["scalars"][9] = json!(1000.0);
    assert_eq!(stored["parts"], helms["mpy_meta_config"]);
}

fn a_remote_chart_is_installed_with_base_values(site: Site) {
    site.helm(&["package", "my charts/example-chart", "--version=2.0.0-rc.1"]);
    let archive = std::fs::read(site.sandbox.path("parts-2.0.0-rc.1.tgz")).unwrap();
    let repository = Server::start(move |_| Response::new(200).body(archive.clone()));
    site.grant(&[&format!("ports.cluster={}", repository.address().port())]);
    site.sandbox.write(
        "my charts/base é.yaml",
        "\u{feff}docker_image: base:1\r\nsecret_env: {A: file, B: file}\r\nmpy_meta_config: {parts: {old: {replicas: 0}}}\r\n",
    );
    site.set(&format!("chart={}/parts.tgz", repository.origin()));
    site.set("values_file=base é.yaml");
    site.set("values.secret_env.B=config");
    site.set("release=shop.eu");

    let shop = site.serve();
    shop.sync(&web(0));
    shop.completes("install_package");
    let status = shop.status();
    assert_eq!((&status["version"], &status["helm_release_name"]), (&json!("2.0.0-rc.1"), &json!("shop.eu")));
    let values: Value = serde_json::from_str(&site.helm(&["get", "values", "shop.eu", "--output=json"])).unwrap();
    let parts = json!({"parts": {"web": {"replicas": 0, "deployment": {}}}});
    let expected =
        json!({"docker_image": "base:1", "secret_env": {"A": "file", "B": "config"}, "mpy_meta_config": parts});
    assert_eq!(values, expected);
}

fn the_command_line_alone_can_install(site: Site) {
    let report = site.sandbox.run(["doctor"]).stdout;
    assert_says(&report, "bulkhead grant muppy settings.extended=true");
    assert_says(report, &format!("{}/shop is Pending on test", site.namespace));
    let call = |tool: &str, arguments: &Value| site.sandbox.run(["call", tool, &arguments.to_string()]).json();
    let shop = json!({"package_name": "shop", "namespace": site.namespace});
    let mut update = shop.clone();
    update["yaml_content"] =
        "mpy_meta_config: {parts: {web: {deployment: {}, ports: [{name: http, port: 80}]}}}".into();
    call("update_parts_config", &update);
    for tool in ["sync_parts_config", "install_package"] {
        let job = json!({"job_id": call(tool, &shop)["job_id"]});
        output_of(&eventually(|| {
            site.start_pods();
            Some(call("get_job_status", &job)).filter(|job| job["status"] != "running")
        }));
    }
    assert_eq!(call("get_package_status", &shop)["status"], "Running");
}
