//! The guards that other files try on the example chart hold for the chart that `helm create` writes.

use bulkhead_tests::cluster::eventually;
use serde_json::json;

use super::helm_conflicts::kubeconfig;
use super::shop::{assert_says, errors_of};
use super::site::{STOCK, Site};

with_each_helm!(others_change_the_context_the_draft_and_the_release, a_denial_is_heard_and_a_password_is_not);

fn others_change_the_context_the_draft_and_the_release(site: Site) {
    site.install_stock("image.tag=one");
    let both = [("staging", site.cluster), ("prod", site.on_second_cluster().cluster)];
    site.set_kubeconfig(&kubeconfig(both, "staging"));
    let (first, second) = (site.serve_extended(), site.serve());
    first.set(json!({"image.tag": "first"}));
    second.set(json!({"image.tag": "second"}));
    site.set_kubeconfig(&kubeconfig(both, "prod"));
    assert_says(first.deploy(), "on staging");
    assert_eq!(site.image_of("shop-stock"), "nginx:first");

    site.helm(&["rollback", "shop", "1"]);
    assert_says(first.ask("install_package").refused("CONFLICT"), "(Rollback to 1)");
    assert_eq!(site.image_of("shop-stock"), "nginx:one");
}

fn a_denial_is_heard_and_a_password_is_not(site: Site) {
    site.install_stock("image.tag=one");
    site.sandbox.write("my charts/base.yaml", "db: {password: tiger lily/7}");
    site.sandbox.write(&format!("{STOCK}/templates/NOTES.txt"), "?as={{ (.Values.db).password | urlquery }}");
    site.set("values_file=base.yaml");
    let shop = site.serve_extended();
    shop.set(json!({}));
    shop.completes("sync_parts_config");
    assert_says(shop.completes("install_package"), "?as=[hidden]");
    assert_eq!(site.files_with("tiger"), "");

    shop.set(json!({"db": null}));
    assert_says(shop.completes("sync_parts_config"), "did not set: db.password");

    site.deny_deployments(&[("oldObject == null", "frozen")]);
    shop.set(json!({"image.tag": "two"}));
    let sync = || shop.wait_for(&shop.start("sync_parts_config"), || ());
    assert_says(errors_of(&eventually(|| Some(sync()).filter(|job| job["status"] == "failed"))), "request: frozen");
}
