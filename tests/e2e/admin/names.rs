use bulkhead_tests::{TestPlugin, assert_says};
use serde_json::json;

use super::{install, trusting_user};

#[test]
fn a_newcomer_with_a_served_tools_name_is_the_one_left_out() {
    let sandbox = trusting_user();
    let client = sandbox.serve(&[]);
    let before = client.tool_names();
    let acme = TestPlugin::echo().named("acme").with_tool("echo", |tool| tool.name = "comment".into());
    let shown = install(&sandbox, &acme, &[]).ok();
    assert_says(&shown, "`comment` is also offered by changex");
    assert_says(&shown, "bulkhead grant acme prefix=acme_");
    assert_says(&sandbox.run(["grant", "acme"]).ok(), "It is not served");
    assert_eq!(client.tool_names(), before);

    sandbox.run(["grant", "acme", "prefix=acme_"]).ok();
    assert_eq!(client.tool_names(), [vec!["acme_comment".into()], before].concat());
}

#[test]
fn a_newcomer_does_not_answer_for_another_plugins_resources() {
    let sandbox = trusting_user();
    install(&sandbox, &TestPlugin::probe(), &[]).ok();
    let acme = TestPlugin::probe().named("acme").with(|manifest| {
        (manifest.tools, manifest.prompts) = Default::default();
        manifest.endpoints.get_mut("api").unwrap().routes.remove("reserved");
    });
    assert_says(&install(&sandbox, &acme, &[]).ok(), "`probe://greeting` is also offered by probe");
    sandbox.run(["grant", "acme", "prefix=acme_"]).ok();

    let client = sandbox.serve(&[]);
    for uri in ["probe://items/7", "acme-probe://items/7"] {
        assert_eq!(client.read_resource(uri).unwrap()["uri"], uri);
    }
    let audited = sandbox.run(["audit", "--event", "resource", "--json"]).json();
    assert_eq!([&audited[0]["plugin"], &audited[1]["plugin"]], [&json!("probe"), &json!("acme")]);
}

#[test]
fn a_template_that_covers_parampilots_resources_is_a_clash() {
    let sandbox = trusting_user();
    sandbox.run(["grant", "parampilot"]).ok();
    let acme =
        TestPlugin::probe().named("acme").with(|manifest| manifest.resources[1].uri = "parampilot://{a}/{b}".into());
    assert_says(&install(&sandbox, &acme, &[]).ok(), "`parampilot://{a}/{b}` is also offered by parampilot");
}

#[test]
fn more_tools_than_clients_take_bring_a_warning() {
    let with_tools = |count: usize| {
        TestPlugin::echo().with(|manifest| {
            let numbered =
                |number| bulkhead_manifest::Tool { name: format!("tool_{number}"), ..manifest.tools[0].clone() };
            manifest.tools = (0..count).map(numbered).collect();
        })
    };
    let warning = "129 tools are served, and some clients take no more than 128";
    assert!(!with_tools(128).sandbox("").run(["tools"]).stderr.contains("some clients"));
    let sandbox = with_tools(129).sandbox("");
    assert_says(&sandbox.run(["tools"]).stderr, warning);
    assert_says(&sandbox.run(["grant", "echo"]).stderr, warning);
    assert_says(&sandbox.run(["doctor"]).stdout, warning);
    sandbox.serve(&[]).wait_until(|client| client.stderr().contains(warning));
}
