//! Plugins from the documents of a real Gitea, a real Kubernetes API server and ParamPilot.

use std::time::Duration;
use std::{fs, thread};

use bulkhead_tests::cluster::Cluster;
use bulkhead_tests::gitea::{Gitea, USER};
use bulkhead_tests::{Client, Outcome, Run, Sandbox, assert_says, parampilot, test_data};
use reqwest::Method;
use serde_json::{Value, json};

fn run(client: &Client, tool: &str, operation: &str, arguments: Value) -> Outcome {
    client.call(tool, json!({"operation": operation, "arguments": arguments}))
}

fn first_found(client: &Client, tool: &str, query: &str) -> String {
    client.call(tool, json!({"query": query})).ok()["operations"][0]["operation"].as_str().unwrap().into()
}

#[test]
#[ignore = "slow group logins: needs Gitea"]
fn gitea_from_its_document_to_a_stopped_delete() {
    let (gitea, sandbox) = (Gitea::start(4), Sandbox::new());
    gitea.save_document(&sandbox);
    sandbox.draft_plugin("gitea", "swagger.json", "--tag issue --tag repository");
    // Gitea's document leaves the download of an attachment out.
    let attachment =
        r#"get_attachment = { request = "GET /attachments/{uuid}", undocumented = true, download = true }"#;
    sandbox.write("gitea/api.toml", fs::read_to_string(sandbox.path("gitea/api.toml")).unwrap() + attachment);
    sandbox.pack_and_install("gitea");
    sandbox.run(["grant", "gitea", &format!("endpoints.api={}", gitea.origin())]).ok();
    let client = sandbox.serve(&[]);
    let call = |operation: &str, mut arguments: Value| {
        (arguments["owner"], arguments["repo"]) = (USER.into(), "web".into());
        run(&client, "gitea_call", operation, arguments)
    };
    call("issue_list_issues", json!({})).refused("not_found");

    let login = sandbox.command(["login", "gitea", "--no-keychain", "--no-browser"]);
    let dialogue = [("Log in?", "y"), ("Its client id:", &gitea.register_client())];
    Run::visiting(login, &dialogue, "Log in on this page:", |url| assert_says(&gitea.consent(url).text, "go back"))
        .ok();

    let issues = format!("/repos/{USER}/web/issues");
    for title in ["The page is slow", "A typo", "The search is slow"] {
        gitea.api(Method::POST, &issues, json!({"title": title})).json();
    }
    assert_eq!(first_found(&client, "gitea_search", "list issues"), "issue_list_issues");
    let page = call("issue_list_issues", json!({"limit": 2, "reply_fields": ["number"]})).ok();
    assert_eq!((&page["total"], &page["next"]["page"]), (&json!(3), &json!(2)));
    let found = bulkhead_tests::cluster::eventually(|| {
        let found = call("issue_list_issues", json!({"q": "typo", "reply_fields": ["title"]})).ok()["body"].clone();
        (found != json!([])).then_some(found)
    });
    assert_eq!(found, json!([{"title": "A typo"}]));

    let create = || call(&first_found(&client, "gitea_search", "create an issue"), json!({"body": {"title": "Crash"}}));
    create().refused("not_granted");
    let (files, contents) = (sandbox.folder("files"), (0..=255).cycle().take(3 << 20).collect::<Vec<u8>>());
    sandbox.run(["grant", "gitea", "settings.write=true", "dirs.uploads=files", "dirs.downloads=files"]).ok();
    thread::sleep(Duration::from_secs(4));
    assert_eq!(create().ok()["body"]["number"], 4);

    sandbox.write("files/dump.zip", &contents);
    let attached = call("issue_create_issue_attachment", json!({"index": 4, "body": {"attachment": "dump.zip"}})).ok();
    run(&client, "gitea_call", "get_attachment", json!({"uuid": attached["body"]["uuid"], "save_to": "back.zip"})).ok();
    assert!(fs::read(files.join("back.zip")).unwrap() == contents);
    call("repo_create_file", json!({"filepath": "docs/a b.md", "body": {"content": "SGk="}})).ok();
    assert_eq!(call("repo_get_raw_file", json!({"filepath": "docs/a b.md"})).ok()["body"], "Hi");
    call("repo_get_archive", json!({"archive": "main.zip", "save_to": "main.zip"})).ok();
    assert!(fs::read(files.join("main.zip")).unwrap().starts_with(b"PK"));

    let stale = call("repo_get_contents", json!({"filepath": "docs/a b.md"})).ok()["body"]["sha"].clone();
    gitea
        .api(
            Method::PUT,
            &format!("/repos/{USER}/web/contents/docs/a%20b.md"),
            json!({"sha": stale, "content": "SG8="}),
        )
        .json();
    assert_says(
        &call("repo_update_file", json!({"filepath": "docs/a b.md", "body": {"sha": stale, "content": ""}}))
            .error()
            .to_string(),
        "sha does not match",
    );

    let reference = call("issue_delete", json!({"index": 4})).error()["error"]["reference"].clone();
    assert_eq!(gitea.api(Method::GET, &format!("{issues}/4"), Value::Null).status, 200);
    sandbox.init_approver();
    sandbox.approve(reference.as_str().unwrap());
    call("issue_delete", json!({"index": 3})).refused("policy_denied");
    call("issue_delete", json!({"index": 4})).ok();
    assert_eq!(gitea.api(Method::GET, &format!("{issues}/4"), Value::Null).status, 404);
}

#[test]
#[ignore = "slow group cluster: needs etcd and Kubernetes"]
fn kubernetes_can_be_read_and_not_changed() {
    let cluster = Cluster::shared();
    let kubectl = |arguments: &str| Run::of(cluster.as_admin(&cluster.kubectl).args(arguments.split(' '))).ok();
    kubectl("create namespace openapi");
    (1..=3)
        .for_each(|number| _ = kubectl(&format!("-n openapi create configmap map-{number} --from-literal=n={number}")));
    let list = "list_core_v1_namespaced_config_map";
    for path in ["/openapi/v2", "/openapi/v3/api/v1"] {
        let sandbox = Sandbox::new();
        sandbox.write("cluster.json", kubectl(&format!("get --raw {path}")));
        let said = sandbox.draft_plugin(
            "k8s",
            "cluster.json",
            "--read-only --except connect* --except watch* --except *secret*",
        );
        assert!(!said.contains("Left out"), "{said}");
        sandbox.pack_and_install("k8s");
        let (certificate, key) = cluster.authority.issue(&[(rcgen::DnType::OrganizationName, "system:masters")]);
        sandbox.write("client.pem", certificate.pem() + &key.serialize_pem());
        sandbox.write("ca.pem", cluster.authority.pem());
        let origin = format!("endpoints.api=https://{}", cluster.address);
        sandbox
            .run([
                "grant",
                "k8s",
                &origin,
                "endpoints.api.ca_file=ca.pem",
                "endpoints.api.client_certificate.file=client.pem",
            ])
            .ok();

        let client = sandbox.serve(&[]);
        assert!(client.tools().iter().all(|tool| tool["annotations"]["readOnlyHint"] == true));
        assert_eq!(first_found(&client, "k8s_search", "list namespaced config maps"), list);
        let mut arguments =
            json!({"namespace": "openapi", "limit": 2, "reply_fields": ["metadata.continue", "items.data"]});
        let first = run(&client, "k8s_call", list, arguments.clone()).ok()["body"].clone();
        assert_eq!(first["items"], json!([{"data": {"n": "1"}}, {"data": {"n": "2"}}]));
        arguments["continue"] = first["metadata"]["continue"].clone();
        assert_eq!(run(&client, "k8s_call", list, arguments).ok()["body"]["items"], json!([{"data": {"n": "3"}}]));
        for absent in ["delete_core_v1_namespace", "list_core_v1_namespaced_secret"] {
            run(&client, "k8s_call", absent, json!({"name": "openapi"})).refused("not_found");
        }
        assert!(!sandbox.run(["plugin", "inspect", "k8s"]).ok().contains("DELETE"));
    }
}

#[test]
#[ignore = "slow group data: needs ParamPilot's OpenAPI document"]
fn parampilot_can_be_read_on_its_stand_in() {
    let (sandbox, stand_in) = (Sandbox::new(), parampilot::Backend::start());
    let document = test_data(parampilot::DOCUMENT);
    assert!(!sandbox.draft_plugin("pilot", document.to_str().unwrap(), "--read-only").contains("Left out"));
    sandbox.pack_and_install("pilot");
    sandbox.write("token", parampilot::TOKEN);
    sandbox.run(["grant", "pilot", &format!("endpoints.api={}", stand_in.origin())]).ok();
    sandbox.run(["login", "pilot", "--token", "--secret-file", "token", "--no-keychain"]).ok();
    let client = sandbox.serve(&[]);
    assert!(
        client.tools().len() == 15 && client.tools().iter().all(|tool| tool["annotations"]["readOnlyHint"] == true)
    );
    stand_in.hold_to_document();
    let campaign = stand_in.started();
    assert_eq!(client.call("pilot_list_campaigns", json!({"limit": 5})).ok()["body"]["items"][0]["id"], campaign);
    assert_eq!(client.call("pilot_get_campaign", json!({"campaign_id": campaign})).ok()["body"]["id"], campaign);
    assert_eq!(stand_in.take_violations(), [""; 0]);
}
