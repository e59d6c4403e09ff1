//! A real release, under a team's policy, approved in real Chromium.

use bulkhead_tests::chromium::Chromium;
use bulkhead_tests::page::link_in;
use serde_json::json;

use super::shop::assert_says;
use super::site::{STOCK, Site};
use crate::host::page::browser::{OUTCOME, check_looks, enrol};

const POLICY: &str = r#"
[plugins.muppy]
programs."*" = "/"
dirs.charts = "~/my charts"
paths."*" = ["~/.kube", "~/.config/helm", "~/.cache/helm", "/etc/ssl"]
settings."*" = "*"
approval.require = ["install_package"]
"#;

#[test]
#[ignore = "slow group cluster: needs Kubernetes, Helm and Chromium"]
fn an_approval_in_the_browser_does_not_outlast_a_colleagues_upgrade() {
    let (site, browser) = (Site::new("helm4"), Chromium::start());
    site.install_stock("image.tag=one");
    site.grant(&["settings.extended=true", "approval.waive=*"]);
    site.sandbox.govern(&format!("{POLICY}ports.cluster = {}", site.cluster.address.port()));
    enrol(&browser, &site.sandbox, || ());
    let shop = site.serve();
    shop.set(json!({"image": {"tag": "two"}}));
    shop.completes("sync_parts_config");
    let approve = || {
        browser.open(&link_in(&shop.ask("install_package").error().to_string()));
        assert_says(browser.text(".diff"), "nginx:two");
        check_looks(&browser, "release");
        browser.click("Approve with passkey");
        assert_says(browser.wait_for(OUTCOME), "Approved");
    };

    approve();
    site.helm(&["upgrade", "shop", STOCK, "--reuse-values", "--set=podAnnotations.owner=colleague"]);
    shop.ask("install_package").error();
    assert_eq!(site.image_of("shop-stock"), "nginx:one");
    shop.completes("sync_parts_config");
    approve();
    shop.completes("install_package");
    assert_eq!(site.image_of("shop-stock"), "nginx:two");
    assert_eq!(site.values()["podAnnotations"]["owner"], "colleague");
}
