//! Packages and namespaces come and go, and a webhook hears of each job.

use bulkhead_tests::cluster::eventually;
use bulkhead_tests::web::{Response, Server};
use serde_json::json;

use super::shop::{Shop, assert_says};
use super::site::{STOCK, Site, web};

with_each_helm!(
    a_package_lives_and_dies_in_a_new_namespace,
    only_what_the_admin_allows_is_created,
    a_jobs_end_is_posted_with_no_server
);

fn allow(site: &Site) -> Shop {
    site.use_stock_chart();
    site.grant(&[&format!("settings.namespaces.\"{}-*\"={{writable = true, charts = ['stock']}}", site.namespace)]);
    Shop { namespace: format!("{}-new", site.namespace), ..site.serve_extended() }
}

fn a_package_lives_and_dies_in_a_new_namespace(mut site: Site) {
    let shop = allow(&site);
    site.namespace = shop.namespace.clone();
    let namespace =
        |action: &str| shop.client.call("manage_namespace", json!({"action": action, "namespace": shop.namespace}));
    let create = || shop.call("manage_package", json!({"action": "create", "chart": "stock"}));
    create().refused("PACKAGE_NOT_FOUND");
    namespace("create").ok();
    namespace("create").refused("CONFLICT");
    create().ok();
    create().refused("CONFLICT");
    shop.set(json!({"replicaCount": 0, "db.password": "hunter2"}));
    shop.deploy();
    let listed = shop.client.call("list_packages", json!({})).ok();
    assert_eq!(listed["namespaces"][0]["existing"], json!([shop.namespace]));
    assert_eq!([0, 1].map(|index| &listed["packages"][index]["state"]), ["not installed", "deployed"]);

    let delete = || shop.call("manage_package", json!({"action": "delete"}));
    assert_says(site.approve(delete()), "Deployment shop-stock");
    shop.set(json!({"image.tag": "two"}));
    shop.deploy();
    // The approval was for the revision before.
    site.approve(delete());
    assert_says(shop.finishes(delete()), "Secret db");
    assert_eq!(site.objects("secrets,deployments,services"), [""; 0]);
    shop.ask("get_package_status").refused("PACKAGE_NOT_FOUND");

    site.kubectl(&["create", "configmap", "precious"]);
    assert_says(site.approve(namespace("delete")), "configmap/precious");
    assert_eq!(site.objects("configmaps"), ["configmap/precious"]);
    namespace("delete").ok();
    eventually(|| site.kubectl(&["get", "namespace", &shop.namespace, "--ignore-not-found"]).is_empty().then_some(()));
}

fn only_what_the_admin_allows_is_created(mut site: Site) {
    let (shop, own) = (allow(&site), site.namespace.clone());
    site.namespace = shop.namespace.clone();
    site.kubectl(&["create", "namespace", &shop.namespace]);
    let create = |name: &str, namespace: &str, chart: &str| {
        shop.client.call(
            "manage_package",
            json!({"action": "create", "package_name": name, "namespace": namespace, "chart": chart}),
        )
    };
    for (namespace, chart) in
        [(&*own, "stock"), (&shop.namespace, "example-chart"), (&shop.namespace, "oci://registry.example/stock")]
    {
        assert_says(create("new", namespace, chart).refused("PERMISSION_DENIED"), "settings.namespaces.");
    }
    create("--help", &shop.namespace, "stock").refused("INVALID_ARGUMENT");
    for action in ["create", "delete"] {
        shop.client.call("manage_namespace", json!({"action": action, "namespace": own})).refused("PERMISSION_DENIED");
    }

    // Creating a package is no way to another's release.
    create("shop", &shop.namespace, "stock").ok();
    site.helm(&["install", "shop", STOCK, "--set=replicaCount=0"]);
    assert_says(shop.ask("get_package_config").refused("CONFLICT"), "Someone else");
    create("shop", &shop.namespace, "stock").refused("CONFLICT");
    site.helm(&["uninstall", "shop"]);

    let elsewhere = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "far", "namespace": own}});
    site.sandbox.write(&format!("{STOCK}/templates/far.yaml"), elsewhere.to_string());
    create("shop", &shop.namespace, "stock").ok();
    assert_says(
        shop.completes("sync_parts_config"),
        &format!("reaches beyond its namespace, with ConfigMap {own}/far"),
    );

    site.grant(&[&format!("settings.packages.{}.kept.chart=stock", shop.namespace)]);
    let deletion = shop.client.call("manage_namespace", json!({"action": "delete", "namespace": shop.namespace}));
    assert_says(deletion.refused("PERMISSION_DENIED"), "kept is read-only");
    site.grant(&["settings.extended=false"]);
    shop.ask("get_package_status").refused("PACKAGE_NOT_FOUND");
}

fn a_jobs_end_is_posted_with_no_server(site: Site) {
    let hook = Server::start(|_| Response::new(204));
    site.grant(&[&format!("endpoints.webhook={}", hook.origin()), "settings.webhook_path=/hooks/deploy"]);
    site.serve().sync(&web(1));
    assert_says(site.sandbox.run(["doctor"]).stdout, "do nothing until");
    assert!(hook.take_requests().iter().all(|request| request.method != "POST"));

    let shop = site.serve_extended();
    let job = shop.start("install_package");
    shop.client.kill();
    let posted = eventually(|| {
        site.start_pods();
        Some(hook.take_requests()).filter(|requests| !requests.is_empty())
    });
    assert_eq!((posted.len(), posted[0].path(), &posted[0].json()["outcome"]), (1, "/hooks/deploy", &json!("ok")));
    assert_says(&posted[0].json()["text"], &format!("/shop on test (https://{}), job {job}", site.cluster.address));

    let shop = site.serve();
    for (yaml, count) in [(web(0).replace('0', "many"), 1), (web(-1), 2)] {
        shop.update(&yaml);
        shop.fails("sync_parts_config");
        assert_eq!(eventually(|| hook.requests().into_iter().nth(count - 1)).json()["outcome"], "error");
    }
}
