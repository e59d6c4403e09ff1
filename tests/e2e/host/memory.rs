use bulkhead_tests::{Client, Pending, Sandbox, TestPlugin};
use serde_json::json;

/// Two probes, of which the second has the prefix `other_`. Each has 8 MiB, and a file that takes more than that.
fn two_plugins() -> (Client, Sandbox) {
    let sandbox = Sandbox::new();
    sandbox.install(&TestPlugin::probe());
    sandbox.install(&TestPlugin::probe().named("other"));
    sandbox.configure_trusting(
        "[server]\nmemory_mb = 16\n[plugins.probe]\ndirs.work = '~/work'\n\
         [plugins.other]\nprefix = 'other_'\ndirs.work = '~/work'",
    );
    sandbox.write("work/large", vec![b'x'; 5 << 20]);
    (sandbox.serve(&[]), sandbox)
}

/// It says when it has the file in memory, and never ends.
fn hoard(client: &Client, tool: &str) -> Pending {
    client.begin(tool, json!({"op": "read_until_refused", "path": "large"}))
}

#[test]
fn calls_wait_for_their_own_plugins_share_and_for_no_other() {
    let (client, _sandbox) = two_plugins();
    let first = hoard(&client, "file");
    client.wait_until(|client| client.progress().len() == 1);
    let second = hoard(&client, "file");
    for _ in 0..3 {
        client.call("other_file", json!({"op": "read", "path": "large"})).ok();
    }
    assert_eq!(client.progress().len(), 1, "the second call went ahead beside the first");
    first.cancel();
    client.wait_until(|client| client.progress().len() == 2);
    second.cancel();
}

#[test]
fn many_calls_that_each_need_more_than_the_share_all_finish() {
    let (client, _sandbox) = two_plugins();
    let calls: Vec<_> = (0..6).map(|_| client.begin("file", json!({"op": "read", "path": "large"}))).collect();
    calls.into_iter().for_each(|call| assert_eq!(call.wait().ok().as_str().unwrap().len(), 5 << 20));
}
