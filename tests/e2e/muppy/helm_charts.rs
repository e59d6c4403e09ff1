//! Charts in a real registry and in a repository, both behind a login.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use bulkhead_tests::cluster::eventually;
use bulkhead_tests::program;
use bulkhead_tests::web::{Response, Server};
use serde_json::json;

use super::helm_conflicts::image;
use super::shop::{WEB, assert_says};
use super::site::{STOCK, Site};

with_each_helm!(the_version_that_was_checked_is_deployed, a_repository_that_helm_knows_takes_one_grant);

/// The user `ci` with the password `made-up`.
const LOGINS: &str = "ci:$2b$04$PbY4URmSZT0KugFu/9lRIe.pKGRUYY3u8MnIg/8OlMS0rwVaEVOzC";

struct Registry {
    address: String,
    process: Child,
}

impl Registry {
    fn start(site: &Site) -> Self {
        let address = TcpListener::bind((site.cluster.address.ip(), 0)).unwrap().local_addr().unwrap();
        let config = json!({
            "version": 0.1,
            "storage": {"inmemory": {}},
            "http": {"addr": address},
            "auth": {"htpasswd": {"realm": "test", "path": site.sandbox.write("logins", LOGINS)}},
        });
        let mut command = Command::new(program("docker-registry"));
        command.arg("serve").arg(site.sandbox.write("registry.yaml", config.to_string()));
        let registry = Self {
            address: address.to_string(),
            process: command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(),
        };
        eventually(|| TcpStream::connect(address).ok());
        site.grant(&[&format!("ports.cluster={}", address.port())]);
        registry
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn grant_from(site: &Site, refusal: &str) {
    let (_, keys) = refusal.split_once("bulkhead grant muppy ").unwrap_or_else(|| panic!("{refusal}"));
    site.grant(&keys.split_whitespace().collect::<Vec<_>>());
}

fn the_version_that_was_checked_is_deployed(site: Site) {
    let registry = Registry::start(&site);
    site.own_helm(&[
        "registry",
        "login",
        &registry.address,
        "--username=ci",
        "--password=made-up",
        "--insecure",
        "--plain-http",
    ]);
    let push = |version: &str| {
        site.helm(&["package", "my charts/example-chart", "--version", version]);
        site.own_helm(&[
            "push",
            &format!("parts-{version}.tgz"),
            &format!("oci://{}/charts", registry.address),
            "--plain-http",
        ]);
    };
    push("1.0.0");
    site.set(&format!("chart=oci://{}/charts/parts", registry.address));
    site.set("plain_http=true");
    let shop = site.serve_extended();
    shop.update(&image(1));
    grant_from(&site, &shop.fails("sync_parts_config"));

    assert_says(shop.completes("sync_parts_config"), "parts-1.0.0");
    push("2.0.0");
    shop.completes("install_package");
    shop.update(&image(2));
    shop.deploy();
    assert_eq!(shop.status()["version"], "1.0.0");

    let ask_for = |version: &str| shop.call("update_package_values", json!({ "version": version }));
    ask_for("2.0.0").ok();
    assert_says(shop.completes("sync_parts_config"), "parts-2.0.0, in place of parts-1.0.0");
    site.add_to_chart("templates/NOTES.txt", "Pushed again under the same tag");
    push("2.0.0");
    assert_says(shop.ask("install_package").refused("CONFLICT"), "Its chart has changed");
    shop.deploy();
    assert_eq!((&shop.status()["version"], site.image_of("shop-web")), (&json!("2.0.0"), "shop:2".into()));

    site.set("version=^1.0");
    assert_says(ask_for("2.0.0").refused("PERMISSION_DENIED"), "shop.version=");
    ask_for("latest").refused("INVALID_ARGUMENT");
    shop.update(&image(2));
    assert_says(
        shop.completes("sync_parts_config"),
        "need approval. It replaces the chart parts-2.0.0 with parts-1.0.0.",
    );
    assert_eq!(site.files_with("Y2k6bWFkZS11cA"), "");
}

fn a_repository_that_helm_knows_takes_one_grant(site: Site) {
    site.use_stock_chart();
    let folder = site.sandbox.folder("repository");
    let repository = Server::start(move |request| match request.header("authorization") {
        Some("Basic Y2k6bWFkZS11cA==") => Response::new(200).body(fs::read(folder.join(&request.path()[1..])).unwrap()),
        _ => Response::new(401),
    });
    site.helm(&["package", STOCK, "--destination=repository"]);
    site.helm(&["repo", "index", "repository"]);
    site.own_helm(&["repo", "add", "team", &repository.origin(), "--username=ci", "--password=made-up"]);
    site.grant(&[&format!("ports.cluster={}", repository.address().port())]);
    site.set("chart=team/stock");
    let shop = site.serve_extended();
    shop.set(json!({"replicaCount": 0}));
    grant_from(&site, &shop.fails("sync_parts_config"));
    shop.deploy();
    assert_eq!(shop.status()["status"], "Running");
    assert_says(shop.try_update(WEB).refused("INVALID_ARGUMENT"), "does not read mpy_meta_config");
}
