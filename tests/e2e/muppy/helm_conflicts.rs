//! Others change the kubeconfig, the draft and the release meanwhile.

use bulkhead_tests::cluster::Cluster;
use serde_json::{Value, json};

use super::shop::{assert_says, column};
use super::site::{STOCK, Site};

with_each_helm!(
    a_package_stays_with_its_cluster,
    each_client_deploys_its_own_draft,
    a_rollback_by_hand_is_not_undone,
    only_a_change_to_the_same_value_is_a_conflict,
);

pub fn image(tag: u32) -> String {
    format!("mpy_meta_config: {{parts: {{web: {{replicas: 0, deployment: {{docker_image: 'shop:{tag}'}}}}}}}}")
}

pub fn kubeconfig(contexts: [(&str, &Cluster); 2], current: &str) -> Value {
    let each = |list: &str| -> Vec<_> {
        let named = |(name, cluster): (&str, &Cluster)| {
            let whole = cluster.kubeconfig(cluster.admin()).to_string().replace("\"test\"", &format!("\"{name}\""));
            serde_json::from_str::<Value>(&whole).unwrap()[list][0].take()
        };
        contexts.map(named).into()
    };
    json!({"apiVersion": "v1", "kind": "Config", "current-context": current,
           "contexts": each("contexts"), "clusters": each("clusters"), "users": each("users")})
}

fn a_package_stays_with_its_cluster(site: Site) {
    let mut prod = site.on_second_cluster();
    prod.namespace = site.namespace.clone();
    prod.kubectl(&["create", "namespace", &site.namespace]);
    site.grant(&[&format!("ports.cluster={}", prod.cluster.address.port())]);
    let both = [("staging", site.cluster), ("prod", prod.cluster)];
    site.set_kubeconfig(&kubeconfig(both, "staging"));
    let shop = site.serve();
    let mut said = vec![shop.try_update(&image(1)).ok()];

    site.set_kubeconfig(&kubeconfig(both, "prod"));
    for tool in ["sync_parts_config", "install_package"] {
        let started = shop.ask(tool).ok();
        said.extend([shop.wait_for(started["job_id"].as_str().unwrap(), || ()), started]);
    }
    assert_eq!((site.revisions().len(), prod.objects("secrets").len()), (1, 0));
    let journal = shop.journal(json!({}));
    said.extend(column(&journal, "id").iter().map(|id| shop.entry(id)).chain([shop.status()]));
    said.iter().chain(&journal).for_each(|result| assert_says(result, "staging"));

    // A tool has written another cluster under the same name.
    shop.update(&image(2));
    site.set_kubeconfig(&kubeconfig([("staging", prod.cluster), ("old", site.cluster)], "staging"));
    let refusal = shop.ask("sync_parts_config").refused("CONFLICT");
    site.grant(&[refusal.rsplit(' ').next().unwrap()]);
    assert_says(shop.ask("sync_parts_config").refused("CONFLICT"), "The draft was saved for the cluster");
    shop.update(&image(3));
    shop.deploy();
    assert_eq!([&site, &prod].map(|site| site.image_of("shop-web")), ["shop:1", "shop:3"]);

    site.set("context=old");
    assert_says(&shop.status()["message"], &format!("old (https://{})", site.cluster.address));
}

fn each_client_deploys_its_own_draft(site: Site) {
    let (first, second) = (site.serve(), site.serve());
    first.update(&image(1));
    second.update(&image(2));
    assert_says(site.serve().ask("sync_parts_config").refused("CONFLICT"), "Several clients");
    first.deploy();
    assert_eq!(site.image_of("shop-web"), "shop:1");
    assert_says(second.ask("sync_parts_config").refused("CONFLICT"), "revision 1");

    first.sync(&image(3));
    second.sync(&image(4));
    assert_says(first.ask("install_package").refused("CONFLICT"), "another client's");
    second.completes("install_package");
    assert_eq!(site.image_of("shop-web"), "shop:4");
}

fn a_rollback_by_hand_is_not_undone(site: Site) {
    let shop = site.serve();
    for tag in [1, 2] {
        shop.update(&image(tag));
        shop.deploy();
    }
    site.helm(&["rollback", "shop", "1"]);
    for shop in [&shop, &site.serve()] {
        for tool in ["install_package", "sync_parts_config"] {
            assert_says(shop.ask(tool).refused("CONFLICT"), "(Rollback to 1)");
        }
    }
    assert_eq!(site.image_of("shop-web"), "shop:1");
    shop.update(&image(2));
    shop.deploy();

    site.helm(&["uninstall", "shop"]);
    assert_says(shop.ask("install_package").refused("CONFLICT"), "uninstalled");
}

fn only_a_change_to_the_same_value_is_a_conflict(site: Site) {
    site.install_stock("image.tag=one");
    let shop = site.serve_extended();
    let colleague_sets = |value: &str| site.helm(&["upgrade", "shop", STOCK, "--reuse-values", "--set", value]);
    shop.set(json!({"image.tag": "mine"}));
    shop.completes("sync_parts_config");
    colleague_sets("service.port=81");
    assert_says(shop.ask("install_package").refused("CONFLICT"), "revision 2");
    shop.deploy();
    assert_eq!((&site.values()["service"]["port"], site.image_of("shop-stock")), (&json!(81), "nginx:mine".into()));

    shop.ask("get_package_config").ok();
    colleague_sets("image.tag=hotfix");
    shop.set(json!({"image.tag": "from-an-old-reading"}));
    assert_says(shop.ask("sync_parts_config").refused("CONFLICT"), "would undo that at image.tag");

    shop.set(json!({"image.tag": "later"}));
    shop.completes("sync_parts_config");
    site.set("values.podLabels.team=a");
    assert_says(shop.ask("install_package").refused("CONFLICT"), "The admin's values");
    shop.completes("sync_parts_config");
    site.sandbox.write(&format!("{STOCK}/templates/NOTES.txt"), "Edited");
    assert_says(shop.ask("install_package").refused("CONFLICT"), "Its chart has changed");

    // What the further tools have prepared goes with them.
    shop.completes("sync_parts_config");
    site.grant(&["settings.extended=false"]);
    assert_says(shop.ask("install_package").refused("PERMISSION_DENIED"), "settings.extended=true");
}
