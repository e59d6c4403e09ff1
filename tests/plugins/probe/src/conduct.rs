//! What a well-behaved plugin does.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use bulkhead_sdk::{Content, Error, Finding, Health, Media, Message, Plugin, Prompt, Reply, Resource, Tool, call};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub fn declare(plugin: Plugin) -> Plugin {
    plugin
        .settings::<Settings>()
        .tool(Tool::new("echo", |echo: Echo| Ok::<_, Error>(echo)).read_only())
        .tool(Tool::new("typed", |typed: Typed| Ok::<_, Error>(typed)).read_only())
        .tool(Tool::new("context", context).read_only())
        .tool(Tool::new("extra", context).when("extras", true))
        .tool(Tool::new("count", count))
        .tool(Tool::new("wait", wait).read_only())
        .tool(Tool::new("picture", picture).read_only())
        .resource(Resource::new("probe://greeting", "greeting", "A greeting", "text/plain", |_| Ok("hello".to_owned())))
        .resource(Resource::new("probe://items/{id}", "item", "Its own URI", "application/octet-stream", |uri| {
            Ok(uri.as_bytes().to_vec())
        }))
        .prompt(Prompt::new("greet", |greet: Greet| Ok(vec![Message::user(format!("Greet {}.", greet.whom))])))
        .check(check)
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Settings {
    /// Offer the `extra` tool.
    #[schemars(extend("env" = "PROBE_EXTRAS"))]
    extras: bool,
    /// Fail the check.
    #[schemars(extend("requires" = "extras"))]
    sick: bool,
    /// Any text.
    #[schemars(extend("env" = "PROBE_LABEL"))]
    label: String,
    /// Nested settings.
    sizes: BTreeMap<String, Size>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Size {
    width: u32,
}

/// Returns its text.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Echo {
    text: String,
}

/// Returns its arguments, which have
/// the types that trouble clients.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Typed {
    /// How many.
    #[schemars(range(min = 1, max = 10))]
    count: Option<u32>,
    flag: Option<bool>,
    text: Option<String>,
    size: Option<Size>,
    sizes: Option<Vec<Size>>,
    anything: Option<Value>,
    colour: Option<Colour>,
    tree: Option<Tree>,
    pair: Option<(f64, f64)>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Colour {
    /// Warm.
    Red,
    /// Cool.
    Blue,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Tree {
    branches: Vec<Tree>,
}

/// Returns what the host says about this call.
#[derive(Deserialize, JsonSchema)]
struct Context {}

fn context(_: Context) -> Result<Value, Error> {
    let origin = call::origin();
    Ok(json!({
        "request_id": origin.request_id,
        "client": [origin.client_name, origin.client_version],
        "client_id": call::client_id(),
        "settings": call::settings::<Settings>()?,
        "remaining_seconds": call::remaining().as_secs_f64().ceil(),
        "uuid": bulkhead_sdk::system::random_uuid().to_string(),
        "now": bulkhead_sdk::system::now().as_second(),
    }))
}

/// Counts the calls that this instance, and this server, have seen.
#[derive(Deserialize, JsonSchema)]
struct Count {}

fn count(_: Count) -> Result<Value, Error> {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    let server = call::recall::<u32>("calls").unwrap_or(0) + 1;
    call::remember("calls", &server)?;
    Ok(json!({"instance": CALLS.fetch_add(1, Ordering::Relaxed) + 1, "server": server}))
}

/// Reports progress, then sleeps, for each step.
#[derive(Deserialize, JsonSchema)]
struct Wait {
    steps: Vec<f64>,
    milliseconds: u64,
}

fn wait(wait: Wait) -> Result<Value, Error> {
    for step in &wait.steps {
        call::progress(*step, Some(10.0), Some(&format!("step {step}")));
        call::sleep(Duration::from_millis(wait.milliseconds));
    }
    Ok(json!({"waited": true}))
}

/// Returns a caption and an image.
#[derive(Deserialize, JsonSchema)]
struct Picture {}

fn picture(_: Picture) -> Result<Reply, Error> {
    let image = Content::Image(Media { mime_type: "image/png".into(), data: b"png".to_vec() });
    Ok(Reply::content(vec![Content::Text("a caption".into()), image]))
}

/// Asks for a greeting.
#[derive(Deserialize, JsonSchema)]
struct Greet {
    /// Who is greeted.
    whom: String,
}

fn check() -> Vec<Finding> {
    let is_sick = call::settings::<Settings>().is_ok_and(|settings| settings.sick);
    Vec::from_iter(is_sick.then(|| Finding { health: Health::Failed, message: "the probe is sick".into() }))
}
