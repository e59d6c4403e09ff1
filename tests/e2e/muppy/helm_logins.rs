//! A kubeconfig as `aws eks update-kubeconfig` writes it, with the real `aws` and made-up keys.

use std::fs;

use bulkhead_tests::program;
use serde_json::json;

use super::shop::assert_says;
use super::site::{Site, web};
use bulkhead_tests::cluster::AWS_KEY_ID;

with_each_helm!(one_grant_makes_an_aws_login_work);

const SECRET_KEY: &str = "madeUpSecretKeyThatOpensNothing000000000";

fn one_grant_makes_an_aws_login_work(site: Site) {
    let keys = format!("[shop]\naws_access_key_id = {AWS_KEY_ID}\naws_secret_access_key = {SECRET_KEY}\n");
    let keys = site.sandbox.write(".aws/credentials", keys);
    let log_in_to = |cluster: &str| {
        let exec = json!({
            "apiVersion": "client.authentication.k8s.io/v1beta1",
            "command": "aws",
            "args": ["--region", "eu-west-1", "eks", "get-token", "--cluster-name", cluster, "--output", "json"],
            "env": [{"name": "AWS_PROFILE", "value": "shop"}, {"name": "AWS_EC2_METADATA_DISABLED", "value": "true"}],
        });
        site.set_kubeconfig(&site.cluster.kubeconfig(json!({ "exec": exec })));
    };
    log_in_to("staging");
    let shop = site.serve();
    let denied = || shop.ask("get_package_status").refused("PERMISSION_DENIED");
    let grant = format!("logins.cluster={}", site.sandbox.path(".kube/config").display());
    assert_says(denied(), &format!("bulkhead grant muppy {grant}"));

    let shown = site.sandbox.run(["grant", "muppy", &grant]).ok();
    assert_says(&shown, "AWS_PROFILE=shop");
    assert_says(
        &shown,
        &format!("{} --region eu-west-1 eks get-token --cluster-name staging", program("aws").display()),
    );
    shop.sync(&web(0));
    shop.completes("install_package");
    assert_eq!(shop.status()["status"], "Running");
    assert_eq!(site.revisions(), ["deployed"]);
    let audit = site.sandbox.run(["audit", "--json"]).ok();
    assert!(audit.contains(r#""login""#) && !audit.contains("k8s-aws-v1") && !audit.contains(SECRET_KEY), "{audit}");

    log_in_to("production");
    assert_says(denied(), "has changed since");
    log_in_to("staging");
    fs::remove_file(keys).unwrap();
    assert_says(denied(), "run it yourself to see why");
}
