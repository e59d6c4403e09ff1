//! The one path from a caller to a plugin: tool filter, argument repair and validation, approval,
//! a run under limits, a check of the result, and the audit. It knows nothing of MCP.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

use bulkhead_manifest::JsonObject;
use serde_json::Value;
use tokio::sync::{RwLock, oneshot};

use crate::audit::{Entry, Event};
use crate::capabilities::ErrorKind;
use crate::capabilities::handler::{Content, Document, DocumentBody, Finding, Message, Reply, ReplyBody};
use crate::plugin::Plugin;
use crate::refusal::{Code, Refusal};
use crate::registry::{Registry, ServedTool};
use crate::runtime::{self, Call, Request, Subject};
use crate::{arguments, text};

/// Every call holds this for reading, so whoever can write it knows that none is left.
static CALLS: RwLock<()> = RwLock::const_new(());

pub async fn all_calls_ended() {
    drop(CALLS.write().await);
}

#[derive(Clone)]
pub struct Pipeline {
    pub registry: Arc<Registry>,
}

pub struct ToolResult {
    pub content: Vec<Content>,
    pub structured: Option<Value>,
    pub is_error: bool,
}

impl Pipeline {
    pub fn new(registry: Registry) -> Self {
        Self { registry: registry.into() }
    }

    /// Fails only if there is no such tool. Any other refusal is the tool's result, for the model to read.
    pub async fn call_tool(&self, name: &str, arguments: JsonObject, request: Request) -> Result<ToolResult, Refusal> {
        let served = self.registry.served();
        let tool = match served.tool(name) {
            Ok(tool) => tool.clone(),
            Err(Some(withheld)) => {
                let refusal =
                    Refusal::new(ErrorKind::NotGranted, format!("`{name}` is not offered: {}", withheld.reason));
                let subject = Subject { event: Event::Call, name: Some(name.into()), tool: None };
                self.registry.audit(subject.audit_entry(
                    Some(withheld.package.name()),
                    &request,
                    refusal.code.names().0,
                ));
                return Ok(ToolResult::refused(refusal.body(name, &withheld.package.manifest.refusal)));
            }
            Err(None) => {
                let known = served.tools.iter().map(|tool| &tool.name);
                return Err(self.turn_away(
                    Event::Call,
                    &request,
                    ErrorKind::NotFound,
                    text::unknown("tool", name, known),
                ));
            }
        };
        let (plugin, declared) = (&tool.plugin, tool.declared());
        let subject = Subject { event: Event::Call, name: Some(name.into()), tool: Some(tool.index) };
        let called = tool.clone();
        let outcome = self.run(plugin, request, subject, move |call| run_tool(call, &called, arguments)).await;
        let mut result =
            outcome.unwrap_or_else(|refusal| ToolResult::refused(refusal.body(name, &plugin.package.manifest.refusal)));
        // Some clients hold even an error's structured content to the output schema.
        if result.is_error && declared.output_schema.is_some() {
            result.structured = None;
        }
        Ok(result)
    }

    pub async fn read_resource(&self, uri: String, request: Request) -> Result<Vec<Document>, Refusal> {
        let served = self.registry.served();
        let found = served.plugins.iter().find_map(|plugin| {
            let resource = plugin.package.manifest.resources.iter().find(|resource| resource.matches(&uri))?;
            Some((plugin, resource.uri.clone()))
        });
        let Some((plugin, declared)) = found else {
            let known = served
                .plugins
                .iter()
                .flat_map(|plugin| &plugin.package.manifest.resources)
                .map(|resource| &resource.uri);
            return Err(self.turn_away(
                Event::Resource,
                &request,
                ErrorKind::NotFound,
                text::unknown("resource", &uri, known),
            ));
        };
        let subject = Subject { event: Event::Resource, name: Some(declared.clone()), tool: None };
        self.run(plugin, request, subject, move |call| {
            let plugin = call.plugin.clone();
            check_argument_size(&plugin, &uri)?;
            let documents =
                runtime::run(call, async |store, guest| guest.call_read_resource(store, &declared, &uri).await)??;
            check_result_size(&plugin, documents.iter().map(document_size).sum())?;
            Ok(documents)
        })
        .await
    }

    pub async fn get_prompt(
        &self,
        name: &str,
        arguments: JsonObject,
        request: Request,
    ) -> Result<Vec<Message>, Refusal> {
        let served = self.registry.served();
        let prompts: Vec<_> = served
            .plugins
            .iter()
            .flat_map(|plugin| {
                plugin
                    .package
                    .manifest
                    .prompts
                    .iter()
                    .map(move |prompt| (plugin.public_name(&prompt.name), plugin, prompt))
            })
            .collect();
        let Some((_, plugin, prompt)) = prompts.iter().find(|(public, ..)| public == name) else {
            return Err(self.turn_away(
                Event::Prompt,
                &request,
                ErrorKind::InvalidArgument,
                text::unknown("prompt", name, prompts.iter().map(|(public, ..)| public)),
            ));
        };
        if let Some(missing) =
            prompt.arguments.iter().find(|argument| argument.required && !arguments.contains_key(&argument.name))
        {
            return Err(self.turn_away(
                Event::Prompt,
                &request,
                ErrorKind::InvalidArgument,
                format!("the prompt `{name}` needs the argument `{}`", missing.name),
            ));
        }
        let subject = Subject { event: Event::Prompt, name: Some(name.into()), tool: None };
        let (name, arguments) = (prompt.name.clone(), Value::Object(arguments).to_string());
        self.run(plugin, request, subject, move |call| {
            let plugin = call.plugin.clone();
            check_argument_size(&plugin, &arguments)?;
            let messages =
                runtime::run(call, async |store, guest| guest.call_get_prompt(store, &name, &arguments).await)??;
            check_result_size(&plugin, messages.iter().map(|message| content_size(&message.content)).sum())?;
            Ok(messages)
        })
        .await
    }

    /// Asks a plugin to test its own setup and backend.
    pub async fn check(&self, plugin: &Arc<Plugin>) -> Result<Vec<Finding>, Refusal> {
        self.run(plugin, Request::default(), Subject { event: Event::Check, name: None, tool: None }, |call| {
            runtime::run(call, async |store, guest| guest.call_check(store).await)
        })
        .await
    }

    /// Refuses a request that names nothing that a plugin offers.
    fn turn_away(&self, event: Event, request: &Request, kind: ErrorKind, message: String) -> Refusal {
        let refusal = Refusal::new(kind, message);
        self.registry.audit(Subject { event, name: None, tool: None }.audit_entry(
            None,
            request,
            refusal.code.names().0,
        ));
        refusal
    }

    /// Waits for the plugin's turn, then does `work` on a thread of its own. That thread also writes the audit
    /// record, so that it is written even if the caller has gone.
    async fn run<T: Answer>(
        &self,
        plugin: &Arc<Plugin>,
        request: Request,
        subject: Subject,
        work: impl FnOnce(Call) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let under_way = CALLS.read().await;
        let (started, entry) = (Instant::now(), subject.audit_entry(Some(plugin.name()), &request, ""));
        let turn = request.cancellation.run_until_cancelled(plugin.instances.turn()).await;
        let turn = match turn.unwrap_or_else(|| Err(Refusal::cancelled())) {
            Ok(turn) => turn,
            Err(refusal) => return audited(&self.registry, entry, started, Err(refusal)),
        };
        let (registry, plugin) = (self.registry.clone(), plugin.clone());
        let (reply, outcome) = oneshot::channel();
        tokio::task::spawn_blocking(move || {
            let outcome = registry.audit_is_ready().and_then(|()| {
                let call = Call::new(registry.clone(), plugin.clone(), request, subject);
                std::panic::catch_unwind(AssertUnwindSafe(|| work(call))).unwrap_or_else(|_| Err(host_failure()))
            });
            let outcome = audited(&registry, entry, started, outcome);
            drop((under_way, turn));
            _ = reply.send(outcome);
            runtime::restock(registry, &plugin);
        });
        outcome.await.unwrap_or_else(|_| Err(host_failure()))
    }
}

/// What a plugin returns.
trait Answer: Send + 'static {
    fn is_error(&self) -> bool {
        false
    }
}

impl<T: Send + 'static> Answer for Vec<T> {}

impl Answer for ToolResult {
    fn is_error(&self) -> bool {
        self.is_error
    }
}

fn audited<T: Answer>(
    registry: &Registry,
    entry: Entry,
    started: Instant,
    outcome: Result<T, Refusal>,
) -> Result<T, Refusal> {
    let (word, reference) = match &outcome {
        Ok(answer) => (if answer.is_error() { "error" } else { "ok" }, None),
        Err(refusal) => (refusal.code.names().0, refusal.reference.clone()),
    };
    let microseconds = Some(started.elapsed().as_micros() as u64);
    registry.audit(Entry { outcome: word.into(), reference, microseconds, ..entry });
    outcome
}

fn host_failure() -> Refusal {
    Refusal::new(ErrorKind::Failed, "Bulkhead itself failed in this call; its stderr says where")
}

fn run_tool(mut call: Call, tool: &ServedTool, arguments: JsonObject) -> Result<ToolResult, Refusal> {
    let (plugin, declared) = (&tool.plugin, tool.declared());
    let validators =
        plugin.package.validators(tool.index).map_err(|fault| Refusal::new(Code::PluginUnavailable, fault))?;
    let arguments = arguments::repair(&validators.input, arguments);
    let json: Arc<str> = arguments.to_string().into();
    check_argument_size(plugin, &json)?;
    arguments::validate(&validators.input, &arguments)
        .map_err(|faults| Refusal::new(ErrorKind::InvalidArgument, format!("invalid arguments: {faults}")))?;
    call.arguments = json.clone();
    call.require_approval_of_call(declared.approval.as_deref())?;

    let reply = runtime::run(call, async |store, guest| guest.call_call_tool(store, &declared.name, &json).await)??;

    let result = ToolResult::from_reply(plugin, reply)?;
    if let (Some(schema), false) = (&validators.output, result.is_error) {
        arguments::validate(schema, result.structured.as_ref().unwrap_or(&Value::Null)).map_err(|faults| {
            Refusal::new(ErrorKind::Failed, format!("the plugin's result breaks its own output schema: {faults}"))
        })?;
    }
    Ok(result)
}

impl ToolResult {
    /// JSON goes out both as text and as structured content, as each client reads only one of them.
    fn from_reply(plugin: &Plugin, Reply { body, is_error }: Reply) -> Result<Self, Refusal> {
        match body {
            ReplyBody::Content(content) => {
                check_result_size(plugin, content.iter().map(content_size).sum())?;
                Ok(Self { content, structured: None, is_error })
            }
            ReplyBody::Json(json) => {
                check_result_size(plugin, json.len())?;
                let value: Value = serde_json::from_str(&json).map_err(|error| {
                    Refusal::new(ErrorKind::Failed, format!("the plugin's result is not JSON: {error}"))
                })?;
                Ok(Self {
                    content: vec![Content::Text(json)],
                    structured: Some(value).filter(Value::is_object),
                    is_error,
                })
            }
        }
    }

    fn refused(body: Value) -> Self {
        Self { content: vec![Content::Text(body.to_string())], structured: Some(body), is_error: true }
    }
}

fn check_argument_size(plugin: &Plugin, arguments: &str) -> Result<(), Refusal> {
    check_size(plugin, "the arguments are too large", arguments.len(), "arguments_kb", plugin.limits.arguments_kb())
}

fn check_result_size(plugin: &Plugin, bytes: usize) -> Result<(), Refusal> {
    let what = "the call ran, but its result is too large to return";
    check_size(plugin, what, bytes, "result_kb", plugin.limits.result_kb())
}

fn check_size(plugin: &Plugin, what: &str, bytes: usize, key: &str, limit_kb: u64) -> Result<(), Refusal> {
    match bytes as u64 > limit_kb << 10 {
        true => Err(Refusal::new(ErrorKind::LimitExceeded, plugin.over_limit(what, key, limit_kb))),
        false => Ok(()),
    }
}

/// What a part costs besides its data, so that a flood of empty parts counts too.
const PART_OVERHEAD_BYTES: usize = 32;

fn content_size(content: &Content) -> usize {
    match content {
        Content::Text(text) => PART_OVERHEAD_BYTES + text.len(),
        Content::Image(media) | Content::Audio(media) => PART_OVERHEAD_BYTES + media.mime_type.len() + media.data.len(),
        Content::Document(document) => document_size(document),
    }
}

fn document_size(document: &Document) -> usize {
    let body = match &document.body {
        DocumentBody::Text(text) => text.len(),
        DocumentBody::Blob(blob) => blob.len(),
    };
    PART_OVERHEAD_BYTES + document.uri.len() + document.mime_type.as_ref().map_or(0, String::len) + body
}
