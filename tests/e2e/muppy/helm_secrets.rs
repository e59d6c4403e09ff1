use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use bulkhead_tests::cluster::eventually;
use serde_json::{Value, json};

use super::shop::{assert_says, column, errors_of};
use super::site::{Site, web};

with_each_helm!(no_secret_is_returned, no_password_of_the_admin_stays_in_the_home, what_the_first_release_stored_opens);

const FROM_BASE: &str = "hunter2 \"<&>\" base";
const FROM_PARTS: &str = "postgres://shop:tiger@db";
const SHORT: &str = "x9z7";

const CARELESS_NOTES: &str = r#"
Log in with {{ .Values.secret_env.LOGIN }}, {{ .Values.secret_env.LOGIN | b64enc }} or {{ .Values.secret_env.PIN }}.
Or open https://shop.example/?login={{ .Values.secret_env.LOGIN | urlquery }}&as={{ html .Values.secret_env.LOGIN }}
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
    assert_says(&seen[0], "Log in with [hidden], [hidden] or [hidden].\n");
    assert_says(&seen[0], "?login=[hidden]&as=[hidden]\nThe generated one is [hidden].");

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
    seen.push(shop.fails("sync_parts_config"));
    assert_says(seen.last().unwrap(), "Invalid value: \"[hidden]\"");
    // This one is not there for the sync.
    let when_installing =
        format!("{{{{ if lookup \"v1\" \"ConfigMap\" .Release.Namespace \"now\" }}}}{CARELESS_LABEL}{{{{ end }}}}");
    site.add_to_chart("templates/labelled.yaml", &when_installing);
    shop.completes("sync_parts_config");
    site.kubectl(&["create", "configmap", "now"]);
    seen.push(shop.fails("install_package"));
    assert_says(seen.last().unwrap(), "Invalid value: \"[hidden]\"");
    site.add_to_chart("templates/labelled.yaml", "{{ fail (toYaml .Values) }}");
    seen.push(shop.fails("sync_parts_config"));
    assert_says(seen.last().unwrap(), "PIN: [hidden]");

    let journal = shop.journal(json!({}));
    assert_eq!(column(&journal, "type"), ["error", "error", "success", "error", "success", "success"]);
    seen.extend(column(&journal, "id").iter().map(|id| shop.entry(id).to_string()));
    seen.extend([json!(journal).to_string(), shop.status().to_string(), shop.client.stderr()]);
    seen.push(site.sandbox.run(["audit", "--json"]).ok());
    for secret in ["hunter2", "tiger", SHORT, &generated, &BASE64.encode(FROM_BASE), "PRIVATE KEY"] {
        assert_eq!(seen.iter().find(|text| text.contains(secret)), None, "{secret}");
    }
}

fn no_password_of_the_admin_stays_in_the_home(site: Site) {
    site.sandbox.write("my charts/base.yaml", "secret_env: {LOGIN: tiger-lily}\nsmtp: {login: snapdragon}");
    site.set("values_file=base.yaml");
    site.grant(&["approval.require=install_package"]);
    let shop = site.serve_extended();
    shop.update(&web(-1));
    shop.fails("sync_parts_config");
    shop.sync(&web(0));
    let review = site.approve(shop.ask("install_package"));
    shop.completes("install_package");
    let shown = [review, shop.ask("get_package_config").ok().to_string()].concat();
    for password in ["tiger-lily", "snapdragon", &BASE64.encode("tiger-lily")] {
        assert!(!shown.contains(password), "{shown}");
        assert_eq!(site.files_with(password), "", "{password}");
    }

    // A job's words are checked against the values that it had, or else withheld.
    site.add_to_chart("templates/labelled.yaml", &CARELESS_LABEL.replace("toJson", "printf \"%s!\""));
    let job = shop.start("sync_parts_config");
    site.sandbox.write("my charts/base.yaml", "secret_env: {LOGIN: rotated}");
    assert_says(errors_of(&shop.wait_for(&job, || ())), "[hidden, because");
    assert_eq!(site.files_with("tiger-lily"), "");
}

/// The store, the Secret and the release, as Bulkhead 0.1 left them after an install and one more update.
fn store_as_released<const N: usize>(site: &Site, entries: [(&str, &str, Value); N]) {
    let store = rusqlite::Connection::open(site.sandbox.home().join("store/muppy.db")).unwrap();
    for (kind, rest, value) in entries {
        let entry = (format!("v1/{kind}/{}/shop{rest}", site.namespace), value.to_string().into_bytes());
        store.execute("INSERT OR REPLACE INTO entries (key, value) VALUES (?, ?)", entry).unwrap();
    }
}

fn what_the_first_release_stored_opens(site: Site) {
    let parts = json!({"parts": {"web": {"replicas": 0, "deployment": {"docker_image": "shop:1", "args": ["old"]}}}});
    site.sandbox.write("values.json", json!({"mpy_meta_config": parts, "secret_env": {"A": "tiger-lily"}}).to_string());
    let started = jiff::Timestamp::now();
    site.helm(&["install", "shop", "my charts/example-chart", "--values=values.json"]);
    let synced = BASE64.encode(json!({"parts": parts, "at": started, "job": "1"}).to_string());
    site.apply(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "m2p-parts.shop"}, "data": {"v1.json": synced}}));
    let job = json!({"id": "2", "kind": "install", "started": started, "finished": jiff::Timestamp::now(), "revision": 1, "output": "Old", "fault": null});
    let ticket = json!({"id": "2", "issued": started, "mask": ["tiger-lily"]});
    let draft = json!({"parts": {"web": {"replicas": 0, "deployment": {"docker_image": "shop:2"}}}});
    std::fs::create_dir_all(site.sandbox.home().join("store")).unwrap();
    let store = rusqlite::Connection::open(site.sandbox.home().join("store/muppy.db")).unwrap();
    let schema = "CREATE TABLE entries (key TEXT PRIMARY KEY, value BLOB NOT NULL); PRAGMA user_version = 1";
    store.execute_batch(&format!("PRAGMA journal_mode = WAL; {schema}")).unwrap();
    drop(store);
    let replaced = json!({"mask": vec!["tiger-lily"; 2000]});
    let entries = [("ticket", "", replaced), ("ticket", "", ticket), ("job", "/2", job.clone()), ("draft", "", draft)];
    store_as_released(&site, entries);
    assert_says(site.files_with("tiger-lily"), "muppy.db");

    site.set("values.secret_env.A=rotated");
    let shop = site.serve();
    assert!(shop.status()["last_sync"].is_string());
    assert_eq!(site.files_with("tiger-lily"), "");
    assert_eq!(shop.job("2")["result"]["output"], "Old");
    assert_says(shop.ask("install_package").refused("CONFLICT"), "Sync it again");
    shop.deploy();
    assert_eq!((site.image_of("shop-web").as_str(), &site.values()["secret_env"]["A"]), ("shop:2", &json!("rotated")));

    // It also left the output of a job that it had settled.
    shop.sync(&web(0).replace("{}", "{docker_image: 'shop:3'}"));
    let id = shop.start("install_package");
    eventually(|| site.files_with("rotated").contains("stdout").then_some(()));
    eventually(|| (!site.sandbox.run(["jobs"]).ok().contains("running")).then_some(()));
    store_as_released(&site, [("ticket", "", json!({})), ("job", &format!("/{id}"), job)]);
    shop.status();
    assert_eq!(site.files_with("rotated"), "");
}
