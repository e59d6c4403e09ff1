use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::json;

use super::shop::{assert_says, column};
use super::site::Site;

with_each_helm!(no_secret_is_returned);

const FROM_BASE: &str = "hunter2 \"<&>\" base";
const FROM_PARTS: &str = "postgres://shop:tiger@db";
const SHORT: &str = "x9z7";

const CARELESS_NOTES: &str = r#"
Log in with {{ .Values.secret_env.LOGIN }}, {{ .Values.secret_env.LOGIN | b64enc }} or {{ .Values.secret_env.PIN }}.
The generated one is {{ .Values.generated }}. All of it: {{ toJson .Values }}"#;
const GENERATED_SECRET: &str = r#"
{{- $_ := set .Values "generated" (sha256sum .Release.Namespace) }}
{apiVersion: v1, kind: Secret, metadata: {name: generated}, data: {it: {{ .Values.generated | b64enc }} }}"#;
const CARELESS_LABEL: &str = r#"
{apiVersion: v1, kind: ConfigMap, metadata: {name: labelled, labels: {login: {{ toJson .Values.secret_env.LOGIN }} }}}"#;

fn no_secret_is_returned(site: Site) {
    site.set(&format!("values.secret_env.LOGIN={FROM_BASE}"));
    site.set(&format!("values.secret_env.PIN={SHORT}"));
    site.add_to_chart("templates/NOTES.txt", CARELESS_NOTES);
    site.add_to_chart("templates/generated.yaml", GENERATED_SECRET);
    let shop = site.serve();
    let variables = json!([{"name": "DATABASE", "value": FROM_PARTS}]);
    shop.sync(
        &json!({"mpy_meta_config": {"parts": {"web": {"replicas": 0, "deployment": {"env_vars": variables}}}}})
            .to_string(),
    );
    let mut seen = vec![shop.completes("install_package")];
    assert_says(&seen[0], "Log in with [hidden], [hidden] or [hidden].\nThe generated one is [hidden].");

    // Only read-only tools have seen the job end.
    let jobs = site.sandbox.home().join("jobs/muppy/jobs");
    assert_eq!(std::fs::read_dir(jobs).unwrap().count(), 0);

    let generated = site.kubectl(&["get", "secret/generated", "--output=jsonpath={.data.it}"]);
    let generated = String::from_utf8(BASE64.decode(generated).unwrap()).unwrap();
    let notes = site.helm(&["get", "notes", "shop"]);
    assert!([FROM_BASE, FROM_PARTS, SHORT, &generated].iter().all(|secret| notes.contains(secret)), "{notes}");
    let event = json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": "careless"},
        "involvedObject": {"kind": "Pod", "name": "shop-web-1", "namespace": site.namespace},
        "message": format!("cannot reach {FROM_PARTS}"),
    });
    site.sandbox.write("event.json", event.to_string());
    site.kubectl(&["create", "--filename=event.json"]);
    assert_says(&shop.entry("revision-1")["k8s_events"], "cannot reach [hidden]");

    // The API server quotes the value that it refuses.
    site.add_to_chart("templates/labelled.yaml", CARELESS_LABEL);
    for tool in ["sync_parts_config", "install_package"] {
        seen.push(shop.fails(tool));
        assert_says(seen.last().unwrap(), "Invalid value: \"[hidden]\"");
    }
    site.add_to_chart("templates/labelled.yaml", "{{ fail (toYaml .Values) }}");
    seen.push(shop.fails("install_package"));
    assert_says(seen.last().unwrap(), "PIN: [hidden]");

    let journal = shop.journal(json!({}));
    assert_eq!(column(&journal, "type"), ["error", "error", "error", "success", "success"]);
    seen.extend(column(&journal, "id").iter().map(|id| shop.entry(id).to_string()));
    seen.extend([json!(journal).to_string(), shop.status().to_string(), shop.client.stderr()]);
    seen.push(site.sandbox.run(["audit", "--json"]).ok());
    for secret in ["hunter2", "tiger", SHORT, &generated, &BASE64.encode(FROM_BASE), "PRIVATE KEY"] {
        assert_eq!(seen.iter().find(|text| text.contains(secret)), None, "{secret}");
    }
}
