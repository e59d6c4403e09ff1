//! Releases that someone made by hand, and the values of any chart.

use serde_json::json;

use super::shop::{WEB, assert_says};
use super::site::{STOCK, Site, web};

with_each_helm!(
    an_image_changes_and_nothing_else,
    a_deletion_waits_for_approval,
    the_parts_tools_keep_the_other_values,
    the_parts_tools_refuse_a_chart_that_ignores_them,
    a_secret_goes_back_only_where_it_was,
    a_field_that_was_set_by_hand_is_taken_back_with_approval,
);

fn an_image_changes_and_nothing_else(site: Site) {
    site.install_stock("persistent=true,db.password=123456789,podAnnotations.owner=ops,image.tag=one");
    site.set("values.podAnnotations.owner=admin");
    let (shop, mut expected) = (site.serve_extended(), site.values());
    shop.set(json!({"image": {"tag": "two"}}));
    let draft = shop.ask("diff_package").ok();
    assert_eq!(
        (&draft["values"], &draft["changed"]),
        (&json!(["image.tag"]), &json!(["Deployment shop-stock"])),
        "{draft}"
    );
    assert_says(draft["diff"].as_str().unwrap(), "-  tag: one\n+  tag: two\n");

    let synced = shop.completes("sync_parts_config");
    assert_says(&synced, "Values that change: image.tag.\nChanges: Deployment shop-stock.\n");
    assert_says(&synced, "give way to the release's own at podAnnotations.owner");
    assert_eq!(shop.ask("diff_package").ok()["to"], "the synced config (stock-0.1.0)");
    shop.completes("install_package");
    expected["image"]["tag"] = "two".into();
    assert_eq!((site.values(), site.image_of("shop-stock")), (expected, "nginx:two".into()));
    assert_eq!(site.objects("persistentvolumeclaims"), ["persistentvolumeclaim/data"]);
    // Read from a file, Helm would have made that 1.23456789e+08.
    assert_eq!(site.kubectl(&["get", "secret/db", "--output=jsonpath={.data.login}"]), "MTIzNDU2Nzg5");

    let between = shop.call("diff_package", json!({"to_revision": 2, "only": "deployment"})).ok();
    assert_says(&between["diff"], "nginx:two");
    assert!(!between["diff"].to_string().contains("tag:") && !draft.to_string().contains("123456789"));
    shop.call("diff_package", json!({"from_revision": 7})).refused("ENTRY_NOT_FOUND");
    assert_eq!(shop.call("get_package_config", json!({"revision": 1})).ok()["values"]["image"]["tag"], "one");
    assert_eq!(shop.call("get_package_config", json!({"source": "defaults"})).ok()["values"]["replicaCount"], 1);
    let listed = &shop.client.call("list_packages", json!({})).ok()["packages"][0];
    assert_eq!([&listed["state"], &listed["version"], &listed["chart"]], ["deployed", "0.1.0", "stock"]);
}

fn a_deletion_waits_for_approval(site: Site) {
    site.install_stock("persistent=true,db.password=hunter2");
    // It renders differently each time, and the approval must hold all the same.
    let random = "{apiVersion: v1, kind: ConfigMap, metadata: {name: roll}, data: {it: x{{ randAlpha 9 }} }}";
    site.sandbox.write(&format!("{STOCK}/templates/random.yaml"), random);
    let shop = site.serve_extended();
    shop.set(json!({"persistent": false}));
    assert_says(shop.completes("sync_parts_config"), "need approval. It deletes PersistentVolumeClaim data.");
    let review = site.approve(shop.ask("install_package"));
    for words in ["--- PersistentVolumeClaim data", "-persistent: true", &site.cluster.address.to_string()] {
        assert_says(&review, words);
    }
    assert!(!review.contains("hunter2"), "{review}");

    // The approval was for the other config.
    shop.call("update_package_values", json!({"unset": ["db.password"]})).ok();
    shop.completes("sync_parts_config");
    let refused = shop.ask("install_package");
    assert_eq!(site.revisions(), ["deployed"]);
    assert_says(site.approve(refused), "deletes values that these tools did not set: db.password.");
    assert_says(shop.completes("install_package"), "Removes: PersistentVolumeClaim data");
    assert_eq!(site.objects("persistentvolumeclaims"), [""; 0]);

    // Its own values it may take away.
    shop.set(json!({"podLabels.team": "a"}));
    shop.deploy();
    shop.call("update_package_values", json!({"unset": ["podLabels"]})).ok();
    shop.deploy();
}

fn the_parts_tools_keep_the_other_values(site: Site) {
    let with_variable = "mpy_meta_config: {parts: {web: {replicas: 0, deployment: {env_vars: [{name: A, value: b}]}}}}";
    site.sandbox.write("parts.yaml", with_variable);
    site.helm(&["install", "shop", "my charts/example-chart", "--values=parts.yaml", "--set=secret_env.DB=hunter2"]);
    let shop = site.serve();
    shop.update(&with_variable.replace("{env_vars", "{docker_image: 'shop:2', env_vars"));
    shop.deploy();
    assert_eq!((site.image_of("shop-web").as_str(), &site.values()["secret_env"]["DB"]), ("shop:2", &json!("hunter2")));

    shop.update(&web(0));
    assert_says(
        shop.completes("sync_parts_config"),
        "did not set: mpy_meta_config.parts.web.deployment.env_vars[name=A]",
    );
    assert_says(shop.ask("install_package").refused("PERMISSION_DENIED"), "approv");
}

fn the_parts_tools_refuse_a_chart_that_ignores_them(site: Site) {
    let shop = site.serve();
    shop.update(WEB);
    site.install_stock("ingress.enabled=true");
    site.sandbox.write(
        &format!("{STOCK}/templates/random.yaml"),
        "# {{ randAlpha 9 }}\n{kind: ConfigMap, apiVersion: v1, metadata: {name: a}}",
    );
    for refused in [shop.ask("sync_parts_config"), shop.try_update(WEB)] {
        let message = refused.refused("INVALID_ARGUMENT");
        assert_says(&message, "update_package_values");
        assert_says(&message, "settings.extended=true");
    }
    shop.ask("install_package").refused("NO_PARTS_CONFIG");
}

fn a_secret_goes_back_only_where_it_was(site: Site) {
    let variables = json!([{"name": "DB_PASSWORD", "value": "hunter2"}, {"name": "MODE", "value": "production"}]);
    let parts =
        json!({"parts": {"web": {"replicas": 0, "deployment": {"docker_image": "shop:1", "env_vars": variables}}}});
    site.sandbox.write("parts.json", json!({"mpy_meta_config": parts, "secret_env": {"A": "tiger"}}).to_string());
    site.helm(&["install", "shop", "my charts/example-chart", "--values=parts.json"]);
    site.grant(&[&format!("settings.packages.{}.blog={{chart = 'example-chart', writable = true}}", site.namespace)]);
    let shop = site.serve_extended();
    let config = shop.ask("get_package_config").ok();
    assert!(!config.to_string().contains("hunter2") && !config.to_string().contains("tiger"), "{config}");
    let (yaml, other) = (config["parts_config"].as_str().unwrap(), &config["values"]["secret_env"]["A"]);
    assert_says(yaml, "value: production");

    let for_blog = json!({"package_name": "blog", "namespace": site.namespace, "yaml_content": yaml});
    let moved = [
        shop.try_update(&yaml.replace("DB_PASSWORD", "HARMLESS")),
        shop.call("update_package_values", json!({"set": {"docker_image": other}})),
        shop.call("update_package_values", json!({"set": {"secret_env.A": format!("x{}", other.as_str().unwrap())}})),
        shop.client.call("update_parts_config", for_blog),
    ];
    moved.into_iter().for_each(|refused| assert_says(refused.refused("INVALID_ARGUMENT"), "cannot be moved"));
    shop.set(json!({"secret_env.B": "<secret>"}));
    assert_says(shop.ask("sync_parts_config").refused("INVALID_ARGUMENT"), "no secret at secret_env.B");
    shop.call("update_package_values", json!({"unset": ["secret_env.B"]})).ok();
    shop.set(json!({"mpy_meta_config.parts.web.deployment.env_vars[0].name": "HARMLESS"}));
    for refused in [shop.ask("diff_package"), shop.call("get_package_config", json!({"source": "draft"}))] {
        assert!(!format!("{}", refused.structured).contains("hunter2"));
    }
    assert_says(shop.ask("sync_parts_config").refused("INVALID_ARGUMENT"), "would move a secret");

    shop.update(&yaml.replace("shop:1", "shop:2"));
    shop.set(json!({"secret_env.A": "lion-cub"}));
    let diff = shop.ask("diff_package").ok()["diff"].to_string();
    assert_says(&diff, "[hidden, changed]");
    assert!(["hunter2", "tiger", "lion", "dGlnZXI"].iter().all(|secret| !diff.contains(secret)), "{diff}");
    shop.deploy();
    assert_eq!(site.values()["mpy_meta_config"]["parts"]["web"]["deployment"]["env_vars"], variables);
    assert_eq!(site.files_with("hunter2"), "");
}

fn a_field_that_was_set_by_hand_is_taken_back_with_approval(site: Site) {
    site.install_stock("image.tag=one");
    site.kubectl(&["set", "image", "deployment/shop-stock", "stock=nginx:hotfix"]);
    site.kubectl(&["rollout", "restart", "deployment/shop-stock"]);
    let shop = site.serve_extended();
    shop.set(json!({"service.port": 81}));
    let field = "spec.template.spec.containers[name=stock].image of Deployment shop-stock (set by kubectl-set).";
    assert_says(shop.completes("sync_parts_config"), &format!("changed in the cluster: {field}"));
    site.approve(shop.ask("install_package"));
    shop.completes("install_package");
    assert_eq!(site.image_of("shop-stock"), "nginx:one");
    shop.set(json!({"image.tag": "two"}));
    shop.deploy();
}
