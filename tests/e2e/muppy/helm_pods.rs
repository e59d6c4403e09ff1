//! Logs and usage through the real API server. A web server stands in for the kubelet, and a custom resource for the
//! metrics API.

use std::sync::{Arc, Mutex};

use bulkhead_tests::cluster::eventually;
use bulkhead_tests::web::{Request, Response, Server};
use serde_json::{Value, json};

use super::shop::assert_says;
use super::site::Site;

with_each_helm!(logs_are_followed_without_secrets, usage_is_live_where_it_is_measured);

const PARTS: &str = "
secret_env: {LOGIN: hunter2/&}
mpy_meta_config:
  parts:
    web: {deployment: {resources: {requests: {cpu: 250m, memory: 1Gi}, limits: {memory: 2Gi}}}}
    mail: {type: worker, deployment: {}}
";

/// Returns the pod of the part `web`.
fn install(site: &Site) -> String {
    site.sandbox.write("parts.yaml", PARTS);
    site.helm(&["install", "shop", "my charts/example-chart", "--values=parts.yaml"]);
    site.kubectl(&["create", "deployment", "shop-web-other", "--image=other"]);
    eventually(|| (site.objects("pods").len() == 3).then_some(()));
    site.kubectl(&[
        "get",
        "pods",
        "--selector=app.kubernetes.io/component=web",
        "--output=jsonpath={.items[0].metadata.name}",
    ])
}

fn kubelet(lines: &[String], request: &Request) -> Response {
    let asked = |name: &str| request.target.split(['?', '&']).find_map(|pair| pair.strip_prefix(name));
    if asked("previous=").is_some() {
        return Response::new(200).body("2025-01-01T00:00:00.000000000Z out of memory\n");
    }
    let since = asked("sinceTime=").unwrap_or_default().replace("%3A", ":").replace('Z', "");
    let skipped = lines.len().saturating_sub(asked("tailLines=").map_or(usize::MAX, |count| count.parse().unwrap()));
    Response::new(200).body(lines[skipped..].iter().filter(|line| **line >= since).cloned().collect::<String>())
}

fn logs_are_followed_without_secrets(site: Site) {
    let lines = Arc::new(Mutex::new(Vec::new()));
    let log = |text: &str| {
        let mut lines = lines.lock().unwrap();
        let line = format!("2026-01-01T00:00:{:02}.{:09}Z {text}\n", lines.len() / 1000, lines.len());
        lines.push(line);
    };
    let served = lines.clone();
    let node =
        Server::start_tls(site.cluster.authority.server(), move |request| kubelet(&served.lock().unwrap(), request));
    let status = json!({"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}], "daemonEndpoints": {"kubeletEndpoint": {"Port": node.address().port()}}});
    site.apply(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": site.namespace}}));
    site.patch_status(&format!("node/{}", site.namespace), status);
    let shop = site.serve_extended();
    shop.ask("get_pod_logs").refused("PACKAGE_NOT_FOUND");

    install(&site);
    site.kubectl(&["create", "secret", "generic", "theirs", "--from-literal=A=snapdragon"]);
    let pod_spec = json!({"spec": {"template": {"spec": {"nodeName": site.namespace, "volumes": [{"name": "a", "secret": {"secretName": "theirs"}}]}}}});
    site.kubectl(&["patch", "deployment/shop-web", &format!("--patch={pod_spec}")]);
    let on_node = format!("--field-selector=spec.nodeName={}", site.namespace);
    let pod = eventually(|| {
        Some(site.kubectl(&["get", "pods", &on_node, "--output=jsonpath={.items[*].metadata.name}"]))
            .filter(|name| !name.is_empty())
    });
    let read = |mut arguments: Value| {
        arguments["pod"] = pod.clone().into();
        let result = shop.call("get_pod_logs", arguments).ok();
        let text =
            result["logs"][0]["text"].as_str().unwrap().lines().map(|line| line.split_once(' ').unwrap().1.to_owned());
        (text.collect::<Vec<_>>(), result)
    };
    ["started", "login=hunter2%2F%26 with snapdragon", "postgres://shop:tiger-lily@db"].into_iter().for_each(log);
    let (first, result) = read(json!({"lines": 2}));
    assert_eq!(first, ["login=[hidden] with [hidden]", "postgres://shop:[hidden]@db"], "{result}");
    let (none, result) = read(json!({"cursor": result["cursor"]}));
    assert!(none.is_empty());

    let written: Vec<_> = (0..1500).map(|number| format!("{number} {}", "x".repeat(50))).collect();
    written.iter().for_each(|line| log(line));
    let (mut followed, mut result) = read(json!({"cursor": result["cursor"], "lines": 2000}));
    assert!(result.to_string().len() < 70_000);
    while result["logs"][0]["has_more"] == true {
        let more;
        (more, result) = read(json!({"cursor": result["cursor"], "lines": 2000}));
        followed.extend(more);
    }
    assert_eq!(followed, written);
    assert_eq!(read(json!({"previous": true})).0, ["out of memory"]);

    assert_eq!(shop.call("get_pod_logs", json!({"part": "mail"})).ok()["logs"].as_array().unwrap().len(), 1);
    let theirs = site.objects("pods").into_iter().find(|name| name.contains("other")).unwrap().replace("pod/", "");
    for bad in [json!({"pod": theirs}), json!({"part": "none"}), json!({"container": "--all"}), json!({"cursor": "x"})]
    {
        shop.call("get_pod_logs", bad).refused("INVALID_ARGUMENT");
    }

    // The stock chart has no parts, so its workload stands for one.
    site.helm(&["uninstall", "shop"]);
    site.install_stock("resources.requests.cpu=1");
    let on_node = json!({"spec": {"replicas": 1, "template": {"spec": {"nodeName": site.namespace}}}});
    site.kubectl(&["patch", "deployment/shop-stock", &format!("--patch={on_node}")]);
    eventually(|| site.objects("pods").into_iter().find(|name| name.contains("stock")));
    assert_says(&shop.call("get_pod_logs", json!({"part": "stock", "lines": 1})).ok()["logs"][0]["text"], "1499 x");
    assert_eq!(shop.ask("get_resource_usage").ok()["total"]["requests"]["cpu_millicores"], 1000.0);
}

fn usage_is_live_where_it_is_measured(site: Site) {
    let pod = install(&site);
    let crashing = json!({"name": "main", "restartCount": 3, "ready": false, "image": "a", "imageID": "a",
                          "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}});
    site.patch_status(&format!("pod/{pod}"), json!({"containerStatuses": [crashing]}));
    let usage = site.serve_extended().ask("get_resource_usage").ok();
    assert_says(&usage["remarks"], "no metrics API");
    let none = json!({"cpu_millicores": null, "memory_mib": null});
    let requests = json!({"cpu_millicores": 250.0, "memory_mib": 1024.0});
    assert_eq!(usage["total"], json!({"requests": requests, "limits": none, "used": none, "restarts": 3}));
    let web = &usage["pods"][1]["containers"][0];
    assert_eq!(
        [&web["waiting"], &web["last_ended"], &web["limits"]["memory_mib"]],
        [&json!("CrashLoopBackOff"), &json!("OOMKilled"), &json!(2048.0)]
    );

    let site = site.on_second_cluster();
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    site.apply(json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "pods.metrics.k8s.io", "annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in"}},
        "spec": {"group": "metrics.k8s.io", "scope": "Namespaced", "names": {"kind": "PodMetrics", "plural": "pods"},
                 "versions": [{"name": "v1beta1", "served": true, "storage": true, "schema": schema}]},
    }));
    let pod = install(&site);
    let containers = json!([{"name": "main", "usage": {"cpu": "12345678n", "memory": "51200Ki"}}]);
    site.apply(json!({"apiVersion": "metrics.k8s.io/v1beta1", "kind": "PodMetrics", "metadata": {"name": pod}, "containers": containers}));
    let usage = site.serve_extended().call("get_resource_usage", json!({"part": "web"})).ok();
    assert_eq!(usage["total"]["used"], json!({"cpu_millicores": 12.3, "memory_mib": 50.0}), "{usage}");
}
