mod arguments;
mod config;
mod files;
mod limits;
mod packages;
mod protocol;
mod store;

use bulkhead_tests::Client;
use serde_json::json;

#[track_caller]
fn assert_still_answers(client: &Client) {
    assert_eq!(client.call("echo", json!({"text": "alive"})).ok(), json!({"text": "alive"}));
}

#[track_caller]
fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "expected {words:?} in: {text}");
}
