use bulkhead_tests::cluster::eventually;
use rustix::process::{Signal, kill_process};
use serde_json::json;

use super::helm_conflicts::image;
use super::helm_interruptions::{helm_and_supervisor, start_waiting};
use super::shop::{assert_says, column, errors_of, output_of};
use super::site::{STOCK, Site};

with_each_helm!(a_rollback_is_reviewed_like_an_install, a_rollback_repairs_what_a_killed_helm_left);

fn a_rollback_is_reviewed_like_an_install(site: Site) {
    site.install_stock("image.tag=one");
    let shop = site.serve_extended();
    shop.ask("rollback_package").refused("ENTRY_NOT_FOUND");
    shop.set(json!({"image.tag": "two"}));
    shop.deploy();
    assert_says(shop.finishes(shop.ask("rollback_package")), "to revision 1 on test");
    assert_eq!(site.image_of("shop-stock"), "nginx:one");
    assert_eq!(column(&shop.journal(json!({"limit": 2})), "id"), ["revision-3", "revision-2"]);
    for tool in ["install_package", "sync_parts_config"] {
        shop.ask(tool).refused("CONFLICT");
    }

    site.helm(&["upgrade", "shop", STOCK, "--reuse-values", "--set=db.password=hunter2"]);
    site.kubectl(&["set", "image", "deployment/shop-stock", "stock=nginx:hotfix"]);
    let to_second = || shop.call("rollback_package", json!({"revision": 2}));
    let review = site.approve(to_second());
    ["It deletes Secret db.", "did not set: db.password.", "set by kubectl-set"]
        .iter()
        .for_each(|words| assert_says(&review, words));
    shop.finishes(to_second());
    assert_eq!(site.image_of("shop-stock"), "nginx:two");

    site.set("writable=false");
    assert_says(shop.ask("rollback_package").refused("PERMISSION_DENIED"), "read-only");
}

fn a_rollback_repairs_what_a_killed_helm_left(site: Site) {
    let shop = site.serve_extended();
    let job = start_waiting(&site, &shop);
    kill_process(helm_and_supervisor(&job)[0], Signal::KILL).unwrap();
    assert_says(errors_of(&shop.wait_for(&job, || ())), "rollback_package");
    let repair = shop.start("rollback_package");
    output_of(&shop.wait_for(&repair, || site.start_pods()));
    assert_eq!(shop.status()["status"], "Running");
    shop.update(&image(1));
    shop.deploy();

    // Nobody here knows whether another's Helm is still at work.
    let mut theirs = site.start_helm(&[
        "upgrade",
        "shop",
        "my charts/example-chart",
        "--reuse-values",
        "--wait",
        "--set=mpy_meta_config.parts.web.replicas=9",
    ]);
    eventually(|| site.revisions().contains(&"pending-upgrade".into()).then_some(()));
    theirs.kill().and_then(|()| theirs.wait()).unwrap();
    assert_says(site.approve(shop.ask("rollback_package")), "may still be at work");
    shop.completes("rollback_package");
    assert_eq!(site.values()["mpy_meta_config"]["parts"]["web"]["replicas"], 0);
}
