//! What a sync asks the API server.

use bulkhead_tests::cluster::eventually;
use serde_json::json;

use super::helm_conflicts::image;
use super::shop::{assert_says, errors_of};
use super::site::{Site, web};

with_each_helm!(a_policys_denial_fails_the_sync, a_lack_of_rights_is_said, a_chart_may_define_its_own_kinds);

fn a_policys_denial_fails_the_sync(site: Site) {
    let shop = site.serve();
    shop.validation_errors("mpy_meta_config: {parts: {web: {}}}");
    shop.ask("sync_parts_config").refused("NO_PARTS_CONFIG");
    shop.update(&image(1));
    shop.deploy();
    site.deny_deployments(&[
        ("oldObject == null || object.spec.template == oldObject.spec.template", "Warning: frozen until Monday"),
        ("oldObject != null", "no new deployments"),
    ]);
    shop.update(&image(2));
    let denied = eventually(|| {
        Some(shop.wait_for(&shop.start("sync_parts_config"), || ())).filter(|job| job["status"] == "failed")
    });
    assert_says(errors_of(&denied), "denied request: Warning: frozen until Monday");
    shop.update(&image(1).replace("{web:", "{mail: {type: worker, deployment: {}}, web:"));
    assert_says(shop.fails("sync_parts_config"), "denied request: no new deployments");
    // The deployment that is there would not be made anew.
    shop.update(&image(1).replace("replicas: 0", "replicas: 1"));
    assert_says(shop.completes("sync_parts_config"), "It passed its dry runs.");
}

fn a_lack_of_rights_is_said(site: Site) {
    site.kubectl(&["create", "role", "secrets", "--verb=*", "--resource=secrets"]);
    site.kubectl(&["create", "role", "look", "--verb=get", "--resource=deployments"]);
    for role in ["secrets", "look"] {
        site.kubectl(&["create", "rolebinding", role, "--role", role, "--user=planner"]);
    }
    site.log_in_as("planner");
    let shop = site.serve();
    shop.update(&web(0));
    let synced = eventually(|| {
        Some(shop.wait_for(&shop.start("sync_parts_config"), || ())).filter(|job| job["status"] == "completed")
    });
    let output = synced["result"]["output"].as_str().unwrap();
    assert!(
        output.contains("this user may not") && output.contains("deployments") && !output.contains("passed its"),
        "{output}"
    );
}

fn a_chart_may_define_its_own_kinds(site: Site) {
    let site = site.on_second_cluster();
    let group = format!("{}.example", site.namespace);
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("widgets.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
                 "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]},
    });
    let object = |kind: &str| {
        json!({"apiVersion": format!("{group}/v1"), "kind": kind, "metadata": {"name": "one"}}).to_string()
    };
    site.add_to_chart("crds/widget.yaml", &definition.to_string());
    site.add_to_chart("templates/own.yaml", &object("Gadget"));
    let shop = site.serve();
    shop.update(&web(0));
    assert_says(shop.fails("sync_parts_config"), "no matches for kind \"Gadget\"");

    site.add_to_chart("templates/own.yaml", &object("Widget"));
    shop.update(&web(-1));
    assert_says(shop.fails("sync_parts_config"), "spec.replicas");
    shop.update(&web(0));
    assert_says(shop.deploy(), "cannot check Widget one");
    assert_eq!(site.objects(&format!("widgets.{group}")).len(), 1);
    assert_says(shop.deploy(), "No value or object changes.");
}
