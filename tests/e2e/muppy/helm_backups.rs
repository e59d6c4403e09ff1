use std::fs;

use serde_json::json;

use super::helm_conflicts::image;
use super::shop::{Shop, assert_says};
use super::site::Site;

with_each_helm!(a_backup_brings_back_all_but_the_secrets, a_parts_config_is_restored_into_a_new_package);

fn a_backup_brings_back_all_but_the_secrets(site: Site) {
    site.install_stock("image.tag=one,db.password=hunter2");
    let (shop, original) = (site.serve_extended(), site.values());
    let backup = |action: &str| shop.call("manage_backup", json!({ "action": action }));
    let restore = |file: &str| shop.call("manage_backup", json!({"action": "restore", "file": file}));
    assert_says(backup("create").refused("PERMISSION_DENIED"), "dirs.backups=");
    let folder = site.sandbox.folder("backups");
    site.grant(&["dirs.backups=~/backups"]);
    let made = backup("create").ok();
    let file = made["file"].as_str().unwrap();
    assert_eq!(made["secrets_left_out"], json!(["db.password"]));
    assert_says(&made["message"], "volumes");
    assert!(!fs::read_to_string(folder.join(file)).unwrap().contains("hunter2"));
    assert_eq!(backup("list").ok()["files"], json!([file]));
    assert_ne!(backup("create").ok()["file"], file);

    shop.set(json!({"image.tag": "two", "podLabels.team": "a"}));
    shop.deploy();
    assert_says(&restore(file).ok()["message"], "keeps its own at db.password");
    shop.deploy();
    assert_eq!(site.values(), original);

    site.helm(&["uninstall", "shop"]);
    restore(file).ok();
    assert_says(shop.ask("sync_parts_config").refused("INVALID_ARGUMENT"), "no secret at db.password");
    shop.set(json!({"db.password": "hunter2"}));
    shop.deploy();
    assert_eq!(site.values(), original);

    site.sandbox.write("backups/notes.yaml", "just: notes");
    ["notes.yaml", "absent.yaml"].iter().for_each(|file| drop(restore(file).refused("INVALID_ARGUMENT")));
    site.set("chart=example-chart");
    restore(file).ok();
    assert_says(shop.ask("sync_parts_config").refused("INVALID_ARGUMENT"), "The backup is of the chart stock");
    site.set("writable=false");
    restore(file).refused("PERMISSION_DENIED");
    backup("create").ok();
}

fn a_parts_config_is_restored_into_a_new_package(mut site: Site) {
    site.sandbox.folder("backups");
    let namespace = format!("{}-copy", site.namespace);
    site.grant(&[
        "dirs.backups=~/backups",
        &format!("settings.namespaces.{namespace}={{writable = true, charts = ['example-chart']}}"),
    ]);
    let shop = site.serve_extended();
    shop.update(&image(1));
    shop.deploy();
    let backup = shop.call("manage_backup", json!({"action": "create"})).ok();

    site.namespace = namespace.clone();
    let copy = Shop { namespace, ..shop };
    copy.client.call("manage_namespace", json!({"action": "create", "namespace": copy.namespace})).ok();
    copy.call("manage_package", json!({"action": "create", "chart": "example-chart"})).ok();
    copy.call("manage_backup", json!({"action": "restore", "file": backup["file"]})).ok();
    copy.deploy();
    assert_eq!(site.image_of("shop-web"), "shop:1");
    assert_eq!(copy.client.call("list_packages", json!({})).ok()["packages"][1]["state"], "deployed");

    let delete = || copy.call("manage_package", json!({"action": "delete"}));
    site.approve(delete());
    copy.finishes(delete());
    assert_eq!(site.objects("deployments"), [""; 0]);
}
