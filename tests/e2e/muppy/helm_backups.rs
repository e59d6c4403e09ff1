use std::fs;

use serde_json::json;

use super::shop::assert_says;
use super::site::Site;

with_each_helm!(a_backup_brings_back_all_but_the_secrets);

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
