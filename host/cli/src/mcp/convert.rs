//! The host's types as MCP's.

use base64::prelude::{BASE64_STANDARD, Engine};
use bulkhead_engine::call::Progress;
use bulkhead_engine::pipeline::ToolResult;
use bulkhead_engine::registry::{Offer, ServedTool};
use bulkhead_engine::wit::handler::{self, Content, Document, DocumentBody, Message};
use bulkhead_manifest as manifest;
use rmcp::model::{
    CallToolResult, ContentBlock, MetaObject, ProgressNotificationParam, ProgressToken, Prompt, PromptArgument,
    PromptMessage, Resource, ResourceContents, ResourceTemplate, Role, Tool, ToolAnnotations,
};

pub fn tool(served: &ServedTool) -> Tool {
    let (declared, schemas) = (served.declared(), served.plugin.package.published(served.index));
    // Every hint is spelled out, as MCP's defaults assume the worst.
    let hints = ToolAnnotations::new()
        .read_only(declared.read_only)
        .destructive(declared.destructive)
        .idempotent(declared.idempotent)
        .open_world(declared.open_world);
    let mut tool =
        Tool::new(served.name.clone(), declared.description.clone(), schemas.input.clone()).with_annotations(hints);
    tool.output_schema = schemas.output.clone();
    tool.meta = (!declared.meta.is_empty()).then(|| MetaObject(declared.meta.clone()));
    tool
}

pub fn tool_result(result: ToolResult) -> CallToolResult {
    let blocks = result.content.into_iter().map(content).collect();
    let mut converted = if result.is_error { CallToolResult::error(blocks) } else { CallToolResult::success(blocks) };
    converted.structured_content = result.structured;
    converted
}

pub fn resource(Offer { name: uri, declared, .. }: Offer<manifest::Resource>) -> Resource {
    Resource::new(uri, &declared.name).with_description(&declared.description).with_mime_type(&declared.mime_type)
}

pub fn resource_template(Offer { name: uri, declared, .. }: Offer<manifest::Resource>) -> ResourceTemplate {
    ResourceTemplate::new(uri, &declared.name)
        .with_description(&declared.description)
        .with_mime_type(&declared.mime_type)
}

pub fn document(Document { uri, mime_type, body }: Document) -> ResourceContents {
    let contents = match body {
        DocumentBody::Text(text) => ResourceContents::text(text, uri),
        DocumentBody::Blob(blob) => ResourceContents::blob(BASE64_STANDARD.encode(blob), uri),
    };
    match mime_type {
        Some(mime_type) => contents.with_mime_type(mime_type),
        None => contents,
    }
}

pub fn prompt(Offer { name, declared, .. }: Offer<manifest::Prompt>) -> Prompt {
    let arguments = declared.arguments.iter().map(|argument| {
        PromptArgument::new(&argument.name).with_description(&argument.description).with_required(argument.required)
    });
    Prompt::new(name, Some(&declared.description), Some(arguments.collect()))
}

pub fn message(message: Message) -> PromptMessage {
    let role = match message.role {
        handler::Role::User => Role::User,
        handler::Role::Assistant => Role::Assistant,
    };
    PromptMessage::new(role, content(message.content))
}

pub fn progress(token: ProgressToken, update: Progress) -> ProgressNotificationParam {
    let mut notification = ProgressNotificationParam::new(token, update.done);
    (notification.total, notification.message) = (update.total, update.message);
    notification
}

fn content(content: Content) -> ContentBlock {
    match content {
        Content::Text(text) => ContentBlock::text(text),
        Content::Image(media) => ContentBlock::image(BASE64_STANDARD.encode(media.data), media.mime_type),
        Content::Audio(media) => ContentBlock::audio(BASE64_STANDARD.encode(media.data), media.mime_type),
        Content::Document(embedded) => ContentBlock::resource(document(embedded)),
    }
}
