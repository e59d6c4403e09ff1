//! Checking a parts config, which needs no cluster.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use bulkhead_tests::Sandbox;
use serde_json::json;

use super::shop::{Shop, WEB, assert_says};

fn shop() -> (Shop, Sandbox) {
    let sandbox = Sandbox::new();
    sandbox.configure("[plugins.muppy.settings]\nbackend = 'helm'\npackages.default.shop.writable = true");
    (Shop { client: sandbox.serve(&[]), namespace: "default".into() }, sandbox)
}

fn with_parts(parts: &str) -> String {
    format!("mpy_meta_config: {{parts: {{{parts}}}}}")
}

#[test]
fn the_tools_are_those_of_the_specification() {
    let (shop, _sandbox) = shop();
    let tools: Vec<_> = (shop.client.tools().iter())
        .map(|tool| {
            let mut required: Vec<String> = serde_json::from_value(tool["inputSchema"]["required"].clone()).unwrap();
            required.sort();
            let access = if tool["annotations"]["readOnlyHint"] == true { "reads" } else { "writes" };
            format!("{}({}) {access}", tool["name"].as_str().unwrap(), required.join(", "))
        })
        .collect();
    let expected = [
        "get_package_status(namespace, package_name) reads",
        "update_parts_config(namespace, package_name, yaml_content) writes",
        "sync_parts_config(namespace, package_name) writes",
        "install_package(namespace, package_name) writes",
        "get_job_status(job_id) reads",
        "get_config_journal(namespace, package_name) reads",
        "get_journal_entry(entry_id, namespace, package_name) reads",
    ];
    assert_eq!(tools, expected);
}

#[test]
fn the_further_tools_wait_for_one_setting() {
    let (shop, sandbox) = shop();
    assert_says(shop.client.instructions(), "bulkhead grant muppy settings.extended=true");
    sandbox.run(["grant", "muppy", "settings.extended=true"]).ok();
    let further = "list_packages get_package_config update_package_values diff_package rollback_package get_pod_logs \
                   get_resource_usage manage_package manage_namespace manage_backup";
    assert_eq!(shop.client.tool_names()[7..].join(" "), further);

    for bad in [json!({"set": {"a..b": 1}}), json!({"unset": ["args[0]"]}), json!({"version": "^1"})] {
        shop.call("update_package_values", bad).refused("INVALID_ARGUMENT");
    }
    shop.set(json!({"a.b": 1, "c": {"d": [1]}}));
    let message = &shop.call("update_package_values", json!({"unset": ["a"]})).ok()["message"];
    assert_says(message, "It covers c.d, a.");

    sandbox.run(["grant", "muppy", "settings.backend=muppy"]).ok();
    assert_eq!(shop.client.tool_names()[7..], ["list_packages", "get_package_config"]);
}

#[test]
fn the_doctor_refuses_a_helm_that_is_too_old() {
    let (_, sandbox) = shop();
    let (old, good) = ("3.15 is the oldest", "helm is ");
    for (version, verdict) in [("v3.14.4+g81c902a", old), ("v3.9", old), ("v3.15+unreleased", good), ("v4.0.0", good)] {
        let helm = sandbox.write("bin/helm", format!("#!/bin/sh\necho {version}"));
        fs::set_permissions(&helm, Permissions::from_mode(0o755)).unwrap();
        sandbox.run(["grant", "muppy", &format!("programs.helm={}", helm.display())]).ok();
        assert_says(sandbox.run(["doctor"]).stdout, verdict);
    }
}

#[test]
fn the_hosts_refusals_have_the_same_shape() {
    let (shop, sandbox) = shop();
    shop.client.call("get_package_status", json!({"namespace": "default"})).refused("INVALID_ARGUMENT");
    shop.call("get_config_journal", json!({"limit": 0})).refused("INVALID_ARGUMENT");
    shop.try_update(&"#".repeat(5 << 20)).refused("LIMIT_EXCEEDED");
    sandbox.configure("[plugins.muppy]");
    assert_says(shop.ask("get_package_status").refused("NOT_CONFIGURED"), "settings.backend=helm");
}

#[test]
fn a_name_that_kubernetes_would_refuse_is_the_admins_to_fix() {
    let (shop, sandbox) = shop();
    for release in ["--help", "Shop", &"s".repeat(54)] {
        sandbox.run(["grant", "muppy", &format!("settings.packages.default.shop.release={release}")]).ok();
        assert_says(shop.ask("get_package_status").refused("NOT_CONFIGURED"), "`release` of up to 53");
    }
}

#[test]
fn the_advice_for_a_name_with_a_dot_quotes_it() {
    let (shop, sandbox) = shop();
    sandbox.run(["grant", "muppy", r#"settings.packages.default."my.shop".release=shop"#]).ok();
    let arguments = json!({"package_name": "my.shop", "namespace": "default", "yaml_content": WEB});
    let refusal = shop.client.call("update_parts_config", arguments).refused("PERMISSION_DENIED");
    assert_says(refusal, r#"bulkhead grant muppy settings.packages.default.'"my.shop"'.writable=true"#);
}

#[test]
fn yaml_as_people_save_it_is_accepted() {
    let (shop, _sandbox) = shop();
    let yaml = "\u{feff}# Boutique d'été\r\n---\r\nx-base: &base\r\n  deployment:  # all defaults\r\n  envFrom:\r\n\
                mpy_meta_config:\r\n  parts:\r\n    web:\r\n      <<: *base\r\n      future_key: 1\r\n\
                \x20     ports: [{name: http, port: 80}]\r\n      routes: [{name: main, port_name: http}]\r\n\
                \x20   étéétéét: {<<: *base, type: worker}\r\n    tidy: {type: cronjob, cronjob: {schedule: '@daily'}}\r\n\
                \x20   old: {type: http, routes: [{port_name: elsewhere}]}\r\n    user_manifests: [{definition: {}}]\r\n\
                \x20 user_manifests: [{definition: 'kind: Pod'}]\r\n  volumesDefinition:\r\n  vault_objects: []\r\n...\r\n";
    shop.update(yaml);
    let many: Vec<_> = (0..500).map(|part| format!("p{part}: *web")).collect();
    shop.update(&with_parts(&format!("web: &web {{deployment: {{args: [a, b]}}}}, {}", many.join(", "))));
}

#[test]
fn a_syntax_error_has_its_line_and_column() {
    let (shop, _sandbox) = shop();
    let cases = [
        ("mpy_meta_config:\n  parts:\n    web: a: b\n", 3, 11),
        ("\u{feff}mpy_meta_config:\r\n  parts:\r\n    wéb: a: b\r\n", 3, 11),
        ("mpy_meta_config:\n  parts: *nowhere\n", 2, 10),
        ("mpy_meta_config:\n  parts:\n    web: {}\n    web: {}\n", 4, 5),
    ];
    for (yaml, line, column) in cases {
        let error = &shop.try_update(yaml).error()["error"];
        assert_eq!(error["code"], "INVALID_YAML");
        assert_eq!(error["details"], json!({"line": line, "column": column}), "{error}");
        assert_says(&error["message"], &format!("line {line}, column {column}"));
    }
    shop.try_update("mpy_meta_config:\n\tparts: {}\n").refused("INVALID_YAML");
    shop.try_update(&format!("{WEB}---\n{WEB}")).refused("INVALID_YAML");
}

#[test]
fn each_validation_error_names_its_place() {
    let (shop, _sandbox) = shop();
    for yaml in ["", "# nothing", "[1]", "text", "parts: {web: {}}", "mpy_meta_config:"] {
        assert_says(&shop.validation_errors(yaml)[0], "mpy_meta_config: the document needs this root key");
    }
    for parts in ["", "user_manifests: []"] {
        assert_says(&shop.validation_errors(&with_parts(parts))[0], "at least one part");
    }
    let errors = shop.validation_errors(&with_parts(
        "ninechars: {deployment: {}}, a: {type: daemon}, b: {}, c: {type: worker}, d: {type: cronjob, cronjob: }, \
         e: {type: http, routes: []}, f: 1, g: {deployment: [], ports: 80, routes: [main]}, \
         h: {deployment: {}, ports: [{name: http}], routes: [{port_name: http}, {port_name: htp}]}, user_manifests: [{}]",
    ));
    let expected = [
        "ninechars: a part's code has 1 to 8 characters, and this has 9",
        "a.type: \"daemon\" is not one of server, worker, cronjob and http",
        "b: a part of type server needs `deployment`",
        "c: a part of type worker needs `deployment`",
        "d: a part of type cronjob needs `cronjob`",
        "e: a part of type http needs `routes`",
        "f: a part must be a mapping, with keys such as `type` and `deployment`",
        "g.deployment: it must be a mapping",
        "g.ports: it must be a list",
        "g.routes[0]: it must be a mapping",
        "h.routes[1].port_name: \"htp\" is not among the names of this part's ports: [\"http\"]",
        "user_manifests[0]: it needs a `definition`",
    ];
    assert_eq!(errors, expected.map(|error| format!("mpy_meta_config.parts.{error}")));
}

#[test]
fn helm_is_not_given_what_only_muppy_can_render() {
    let (shop, _sandbox) = shop();
    let yaml =
        format!("{WEB}      args: ['@{{ obj.name }}@']\n  vault_objects: [{{name: env}}]\ndocker_image: other\n");
    let errors = shop.validation_errors(&yaml);
    let places: Vec<_> = errors.iter().map(|error| error.split(':').next().unwrap()).collect();
    assert_eq!(places, ["docker_image", "mpy_meta_config.vault_objects", "mpy_meta_config.parts.web.args[0]"]);
}

#[test]
fn bombs_are_refused_within_small_limits() {
    let (shop, sandbox) = shop();
    sandbox.run(["grant", "muppy", "limits.memory_mb=64", "limits.cpu_seconds=5"]).ok();
    let levels = (1..30).map(|level| format!("l{level}: &l{level} [{}]\n", format!("*l{}, ", level - 1).repeat(9)));
    let laughs = format!("l0: &l0 ha\n{}", levels.collect::<String>());
    let long_alias = format!("a: &a {}\nb: [{}]", "a".repeat(200_000), "*a, ".repeat(20_000));
    let merges = (1..30).map(|level| format!("m{level}: &m{level} {{<<: [*m{0}, *m{0}]}}\n", level - 1));
    let merges = format!("m0: &m0 {{a: 1}}\n{}", merges.collect::<String>());
    for yaml in [laughs, long_alias, merges] {
        assert_says(shop.try_update(&yaml).refused("INVALID_YAML"), "aliases expanded");
    }
    for yaml in ["[".repeat(100_000), "- ".repeat(100_000)] {
        shop.try_update(&yaml).refused("INVALID_YAML");
    }
    assert_says(shop.try_update(&format!("{WEB}#{}", "x".repeat(1 << 20))).refused("INVALID_YAML"), "limit is 512 KiB");
}
