//! The tools, resources and prompts that the MCP conformance suite asks for by name.

use std::time::Duration;

use bulkhead_sdk::{
    Content, Document, DocumentBody, Error, Media, Message, Plugin, Prompt, Reply, Resource, Role, Tool, call,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

/// One black pixel.
const PNG: &[u8] = b"\x89PNG\x0d\x0a\x1a\x0a\0\0\0\x0dIHDR\0\0\0\x01\0\0\0\x01\x08\0\0\0\0\x3a\x7e\x9bU\
    \0\0\0\x0aIDATx\x9cc\x60\0\0\0\x02\0\x01H\xaf\xa4q\0\0\0\0IEND\xaeB\x60\x82";
/// One sample of silence.
const WAV: &[u8] =
    b"RIFF\x26\0\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x40\x1f\0\0\x80\x3e\0\0\x02\0\x10\0data\x02\0\0\0\0\0";

bulkhead_sdk::plugin! {
    Plugin::new(include_str!("../plugin.toml"))
        .tool(fixed("test_simple_text", || vec![text("Plain text.")]))
        .tool(fixed("test_image_content", || vec![image()]))
        .tool(fixed("test_audio_content", || vec![audio()]))
        .tool(fixed("test_embedded_resource", || vec![document("test://embedded-resource")]))
        .tool(fixed("test_multiple_content_types", || {
            vec![text("Three kinds:"), image(), document("test://mixed-content-resource")]
        }))
        .tool(Tool::new("test_error_handling", |_: Nothing| Err::<Reply, _>(Error::failed("this tool always fails"))))
        .tool(Tool::new("test_tool_with_progress", report_progress))
        .tool(Tool::new("test_logging_tool", log))
        .resource(Resource::new("test://static-text", "text", "Some text", "text/plain", |_| Ok("Text.".to_owned())))
        .resource(Resource::new("test://static-binary", "pixel", "An image", "image/png", |_| Ok(PNG.to_vec())))
        .resource(Resource::new("test://template/{id}/data", "item", "Its own id", "application/json", |uri| {
            Ok(json!({"id": uri.rsplit('/').nth(1)}).to_string())
        }))
        .prompt(Prompt::new("test_simple_prompt", |_: Nothing| Ok(vec![Message::user("Say hello.")])))
        .prompt(Prompt::new("test_prompt_with_arguments", |Pair { arg1, arg2 }| {
            Ok(vec![Message::user(format!("Compare {arg1} with {arg2}."))])
        }))
        .prompt(Prompt::new("test_prompt_with_embedded_resource", |Embed { resource_uri }| {
            Ok(question_about(document(&resource_uri)))
        }))
        .prompt(Prompt::new("plan_trip", |Trip { city }| Ok(vec![Message::user(json!({"visit": city}).to_string())])))
        .prompt(Prompt::new("test_prompt_with_image", |_: Nothing| Ok(question_about(image()))))
}

/// Does what its name says.
#[derive(Deserialize, JsonSchema)]
struct Nothing {}

/// Asks for a comparison.
#[derive(Deserialize, JsonSchema)]
struct Pair {
    /// One thing.
    arg1: String,
    /// Another.
    arg2: String,
}

/// Asks about a resource.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Embed {
    /// Its URI.
    resource_uri: String,
}

/// Has an argument that a client can complete.
#[derive(Deserialize, JsonSchema)]
struct Trip {
    city: Option<City>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
enum City {
    Oslo,
    Paris,
    /// In Italy.
    Parma,
}

fn fixed(name: &'static str, content: fn() -> Vec<Content>) -> Tool {
    Tool::new(name, move |_: Nothing| Ok::<_, Error>(Reply::content(content()))).read_only()
}

fn report_progress(_: Nothing) -> Result<Reply, Error> {
    for done in [0.0, 50.0, 100.0] {
        call::progress(done, Some(100.0), None);
        call::sleep(Duration::from_millis(50));
    }
    Ok(Reply::text("Finished."))
}

fn log(_: Nothing) -> Result<Reply, Error> {
    call::log(call::Level::Info, "a line for the admin");
    Ok(Reply::text("Logged."))
}

fn question_about(content: Content) -> Vec<Message> {
    vec![Message { role: Role::User, content }, Message::user("What is this?")]
}

fn text(text: &str) -> Content {
    Content::Text(text.into())
}

fn image() -> Content {
    Content::Image(Media { mime_type: "image/png".into(), data: PNG.into() })
}

fn audio() -> Content {
    Content::Audio(Media { mime_type: "audio/wav".into(), data: WAV.into() })
}

fn document(uri: &str) -> Content {
    let body = DocumentBody::Text("Embedded text.".into());
    Content::Document(Document { uri: uri.into(), mime_type: Some("text/plain".into()), body })
}
