//! A package whose config lives in a checkout.

use std::fs;

use serde_json::json;

use super::helm_conflicts::image;
use super::shop::{Shop, assert_says};
use super::site::{STOCK, Site};

with_each_helm!(the_file_is_deployed_and_drift_is_shown, an_update_makes_the_file);

const FILE: &str = "checkout/deploy/shop.yaml";
const KEPT: &str = "# Ask ops first.\r\nreplicaCount: 0\r\nimage:\r\n  tag: one # pinned\r\n";

fn serve(site: &Site) -> Shop {
    site.sandbox.folder("checkout");
    site.grant(&["dirs.checkout=~/checkout"]);
    site.set("config_file=deploy/shop.yaml");
    assert_says(site.serve().ask("sync_parts_config").refused("PERMISSION_DENIED"), "settings.extended=true");
    site.serve_extended()
}

fn the_file_is_deployed_and_drift_is_shown(site: Site) {
    site.install_stock("image.tag=old,service.port=81");
    let (shop, path) = (serve(&site), site.sandbox.write(FILE, KEPT));
    let said = || shop.status()["message"].to_string();
    assert_says(said(), "Drift: deploy/shop.yaml and the cluster differ at image.tag.");
    shop.deploy();
    assert!(!said().contains("Drift"), "{}", said());

    shop.set(json!({"image.tag": "two", "db.password": "hunter2"}));
    let text = fs::read_to_string(&path).unwrap();
    assert!(
        text.starts_with(&KEPT.replace("one", "two")) && text.contains("<secret>") && !text.contains("hunter2"),
        "{text}"
    );
    shop.deploy();
    assert_eq!((&site.values()["db"]["password"], &site.values()["service"]["port"]), (&json!("hunter2"), &json!(81)));

    // A pull comes between the update and the sync, and then between a reading and an update.
    shop.set(json!({"image.tag": "three"}));
    site.sandbox.write(FILE, text.replace("two", "pulled"));
    assert_says(shop.ask("sync_parts_config").refused("CONFLICT"), "Someone has changed deploy/shop.yaml");
    assert_eq!(shop.call("get_package_config", json!({"source": "draft"})).ok()["values"]["image"]["tag"], "pulled");
    site.sandbox.write(FILE, &text);
    shop.call("update_package_values", json!({"set": {"image.tag": "four"}})).refused("CONFLICT");
    assert_eq!(fs::read_to_string(&path).unwrap(), text);

    site.helm(&["upgrade", "shop", STOCK, "--reuse-values", "--set=image.tag=hotfix"]);
    site.kubectl(&["scale", "deployment/shop-stock", "--replicas=1"]);
    assert_says(said(), "differ at image.tag. Drift: the objects were changed by hand at spec.replicas");
    assert_says(shop.completes("sync_parts_config"), "puts back the config file's value");
    assert_says(site.approve(shop.ask("install_package")), "puts back the config file's value");

    site.sandbox.write(FILE, format!("<<<<<<< HEAD\n{text}=======\n>>>>>>> main\n"));
    assert_says(shop.ask("install_package").refused("CONFLICT"), "merge conflict");
    fs::remove_file(path).unwrap();
    shop.ask("sync_parts_config").refused("NO_PARTS_CONFIG");
    assert_says(said(), "cannot be compared");
}

fn an_update_makes_the_file(site: Site) {
    let shop = serve(&site);
    shop.update(&image(1));
    assert_says(fs::read_to_string(site.sandbox.path(FILE)).unwrap(), "shop:1");
    shop.deploy();
    site.sandbox.write(FILE, image(2));
    shop.deploy();
    assert_eq!(site.image_of("shop-web"), "shop:2");
}
