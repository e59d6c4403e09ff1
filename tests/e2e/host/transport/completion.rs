use bulkhead_tests::TestPlugin;
use serde_json::json;

use super::{Listening, assert_says};

#[test]
fn a_prompts_argument_is_completed_from_its_enum() {
    let sandbox = TestPlugin::conformance().sandbox("prefix = \"my_\"");
    let server = Listening::open(&sandbox, &["--http"]);
    let session = server.session();
    let complete = |prompt: &str, argument: &str, typed: &str| {
        let params =
            json!({"ref": {"type": "ref/prompt", "name": prompt}, "argument": {"name": argument, "value": typed}});
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": "completion/complete", "params": params});
        session.json(&request).send().message()
    };
    for (typed, values) in [("", &["Oslo", "Paris", "Parma"][..]), ("pAR", &["Paris", "Parma"]), ("Rome", &[])] {
        assert_eq!(
            complete("my_plan_trip", "city", typed)["result"]["completion"],
            json!({"values": values, "total": values.len(), "hasMore": false})
        );
    }
    assert_says(&complete("plan_trip", "city", "")["error"].to_string(), "unknown prompt");
    assert_says(&complete("my_plan_trip", "cty", "")["error"].to_string(), "the nearest valid one is `city`");
}
