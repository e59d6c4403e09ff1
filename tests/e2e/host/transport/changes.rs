//! Clients hear of a changed list while they do nothing.

use bulkhead_tests::TestPlugin;
use serde_json::{Value, json};

use super::pipes::Piped;

fn ask(server: &mut Piped, id: u32, method: &str, params: Value) -> Value {
    server.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string());
    server.message()
}

#[test]
fn after_initialize_each_list_that_changes_is_announced() {
    let sandbox = TestPlugin::probe().sandbox("");
    let mut server = Piped::greeted(&mut sandbox.command(["serve"]));
    ask(&mut server, 1, "tools/list", json!({}));
    sandbox.run(["grant", "probe", "dirs.work=~"]).ok();
    assert_eq!(ask(&mut server, 2, "tools/list", json!({}))["id"], 2, "that grant changed no list");
    assert_eq!(ask(&mut server, 3, "ping", json!({}))["id"], 3);

    sandbox.run(["grant", "probe", "tools.deny=count"]).ok();
    assert_eq!(server.message()["method"], "notifications/tools/list_changed");
    sandbox.run(["revoke", "probe"]).ok();
    for list in ["tools", "prompts", "resources"] {
        assert_eq!(server.message()["method"], format!("notifications/{list}/list_changed"));
    }
}

#[test]
fn without_a_handshake_a_subscriber_hears_what_it_asked_for() {
    let sandbox = TestPlugin::probe().sandbox("");
    let mut server = Piped::start(&mut sandbox.command(["serve"]));
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let discovered = ask(&mut server, 1, "server/discover", json!({"_meta": meta}));
    assert_eq!(discovered["result"]["capabilities"]["tools"]["listChanged"], true);
    let listen = json!({"_meta": meta, "notifications": {"toolsListChanged": true}});
    assert_eq!(
        ask(&mut server, 2, "subscriptions/listen", listen)["method"],
        "notifications/subscriptions/acknowledged"
    );

    for command in ["revoke", "grant"] {
        sandbox.run([command, "probe"]).ok();
        let told = server.message();
        assert_eq!(told["method"], "notifications/tools/list_changed");
        assert_eq!(told["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"], 2);
    }
    server.close_stdin();
    assert!(server.wait().success());
}
