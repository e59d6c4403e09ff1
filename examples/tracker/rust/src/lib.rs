use bulkhead_sdk::http::{Endpoint, Request};
use bulkhead_sdk::{Error, Message, Plugin, Prompt, Resource, Tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const API: Endpoint = Endpoint("api");

bulkhead_sdk::plugin! {
    Plugin::new(include_str!("../plugin.toml"))
        .tool(Tool::new("list_issues", list).read_only().open_world())
        .tool(Tool::new("create_issue", create).open_world())
        .tool(Tool::new("close_issue", close).open_world().destructive().approval("Closes the issue for everyone."))
        .resource(Resource::new("tracker://issues/{id}", "issue", "One issue.", "application/json", read))
        .prompt(Prompt::new("triage", triage))
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum State {
    #[default]
    Open,
    Closed,
}

/// Lists issues, newest first.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct List {
    state: State,
    /// Words that the title must contain.
    search: String,
}

fn list(List { state, search }: List) -> Result<Value, Error> {
    let state = if let State::Open = state { "open" } else { "closed" };
    API.send(&Request::new("GET", "/v1/issues").query("state", state).query("search", &search))?.json()
}

/// Files an issue.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Create {
    title: String,
    #[serde(default)]
    labels: Vec<String>,
}

fn create(issue: Create) -> Result<Value, Error> {
    API.send(&Request::new("POST", "/v1/issues").json(&issue))?.json()
}

/// Closes an issue.
#[derive(Deserialize, JsonSchema)]
struct Close {
    id: u64,
}

fn close(Close { id }: Close) -> Result<Value, Error> {
    API.send(&Request::new("PATCH", format!("/v1/issues/{id}")).json(&json!({"state": State::Closed})))?.json()
}

fn read(uri: &str) -> Result<String, Error> {
    let id: u64 = uri["tracker://issues/".len()..].parse().map_err(|_| Error::invalid_argument("an id is a number"))?;
    Ok(API.send(&Request::new("GET", format!("/v1/issues/{id}")))?.json::<Value>()?.to_string())
}

/// Asks for an issue's labels.
#[derive(Deserialize, JsonSchema)]
struct Triage {
    id: String,
}

fn triage(Triage { id }: Triage) -> Result<Vec<Message>, Error> {
    Ok(vec![Message::user(format!("Read tracker://issues/{id}, and suggest labels for it."))])
}

#[cfg(test)]
mod tests {
    use bulkhead_sdk::testing::Canned;

    use super::*;

    #[test]
    fn a_search_stays_text() {
        let mut host = fake_host().start();
        host.reply("GET", "/v1/issues", Canned::json(&json!([{"id": 7}])));
        assert_eq!(host.call("list_issues", json!({"search": "a&b"})), Ok(json!([{"id": 7}])));
        assert_eq!(host.requests[0].target, "/v1/issues?state=open&search=a%26b");
    }

    #[test]
    fn closing_needs_approval() {
        let mut host = fake_host().start();
        host.reply("PATCH", "/v1/issues/7", Canned::json(&json!({"id": 7})));
        assert_eq!(host.call("close_issue", json!({"id": 7})).unwrap_err().code, "policy_denied");
        assert!(host.requests.is_empty());
        assert_eq!(host.call_approved("close_issue", json!({"id": 7})), Ok(json!({"id": 7})));
    }
}
