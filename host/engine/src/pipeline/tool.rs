use std::time::Duration;

use bulkhead_manifest::JsonObject;
use bulkhead_policy::package::Package;
use bulkhead_policy::text::unknown;
use serde_json::Value;

use super::{Pipeline, Refused, Route, Work, remarks, size};
use crate::audit::Event;
use crate::call::{Call, Request, wait_for};
use crate::refusal::{Code, Refusal};
use crate::registry::{ServedTool, Snapshot, Withheld};
use crate::runtime::{Runner, export};
use crate::wit::ErrorKind;
use crate::wit::handler::{Content, Reply, ReplyBody};
use crate::{arguments, gate};

pub struct ToolResult {
    pub content: Vec<Content>,
    pub structured: Option<Value>,
    /// The plugin gave JSON, whose text is the first of `content`.
    pub is_json: bool,
    pub is_error: bool,
    /// Set if the call can simply be repeated once that is approved.
    pub awaits: Option<Awaited>,
}

pub struct Awaited {
    pub reference: String,
    pub link: String,
}

struct CallTool {
    name: String,
    arguments: JsonObject,
}

impl Pipeline {
    /// Like [`Self::call_tool`], with every refusal as it is.
    pub async fn try_tool(&self, name: &str, arguments: JsonObject, request: Request) -> Result<ToolResult, Refusal> {
        self.dispatch(CallTool { name: name.into(), arguments }, request).await.map_err(|refused| refused.refusal)
    }

    /// Fails only if there is no such tool. Any other refusal is the tool's result, for the model to read.
    pub async fn call_tool(&self, name: &str, arguments: JsonObject, request: Request) -> Result<ToolResult, Refusal> {
        match self.dispatch(CallTool { name: name.into(), arguments }, request).await {
            Ok(result) => Ok(result),
            Err(Refused { refusal, package: None, .. }) => Err(refusal),
            Err(Refused { refusal, package: Some(package), .. }) => Ok(self.as_result(refusal, name, &package)),
        }
    }

    /// The answer to a call whose approver has said no. Nothing runs.
    pub fn declined(&self, name: &str) -> Result<ToolResult, Refusal> {
        let refusal =
            Refusal::new(Code::PolicyDenied, "the approver has declined this call. Do not repeat it unless they ask");
        match self.registry.current().offered(name) {
            Some(tool) => Ok(self.as_result(refusal, name, &tool.plugin.package)),
            None => Err(refusal),
        }
    }

    fn as_result(&self, refusal: Refusal, name: &str, package: &Package) -> ToolResult {
        let body = refusal.body(name, &package.manifest.refusal);
        let has_schema =
            self.registry.current().offered(name).is_some_and(|tool| tool.declared().output_schema.is_some());
        let awaits = refusal.reference.zip(refusal.link).map(|(reference, link)| Awaited { reference, link });
        ToolResult { awaits, ..ToolResult::error(body.to_string(), Some(body), has_schema) }
    }
}

impl Work for CallTool {
    type Answer = ToolResult;
    const EVENT: Event = Event::Call;

    fn route(&self, snapshot: &Snapshot) -> Result<Route, Refused> {
        let name = &self.name;
        if let Some(ServedTool { plugin, index, .. }) = snapshot.offered(name) {
            return Ok(Route { plugin: plugin.clone(), name: Some(name.clone()), index: *index });
        }
        Err(match (snapshot.withheld(name), snapshot.fault()) {
            (Some(Withheld { package, reason }), _) => Refused {
                refusal: Refusal::new(ErrorKind::NotGranted, format!("`{name}` is not offered: {reason}")),
                package: Some(package),
                name: Some(name.clone()),
            },
            (None, Some(fault)) => Refused::unknown(ErrorKind::NotFound, fault),
            (None, None) => Refused::unknown(
                ErrorKind::NotFound,
                unknown("tool", name, snapshot.tools.iter().map(|tool| &tool.name)),
            ),
        })
    }

    fn run(self, index: usize, runner: &mut Runner, mut call: Call) -> Result<ToolResult, Refusal> {
        let resident = runner.resident.clone();
        let (declared, schemas) = (&resident.plugin.manifest().tools[index], resident.schemas(index)?);
        let limits = &resident.plugin.limits;
        let patience = Duration::from_secs(limits.cpu_seconds().min(limits.wall_seconds()));

        let mut arguments = Value::Object(self.arguments);
        // Repairing can only be afforded for what is within the limit.
        size::admit_arguments(&call, &arguments.to_string())?;
        arguments::repair(&schemas.input.root, &mut arguments);
        arguments::validate(&schemas.input, &arguments, patience)
            .map_err(|(kind, faults)| Refusal::new(kind, format!("invalid arguments: {faults}")))?;
        call.arguments = arguments.to_string().into();
        drop(arguments);
        let pass = |call: &mut Call| wait_for(call.interrupted(), gate::pass_call(call, declared.approval.as_deref()));
        if !declared.preview {
            pass(&mut call)?;
        }

        let json = call.arguments.clone();
        let (mut call, reply) = runner.run(call, export::CallTool { name: &declared.name, arguments: &json })?;
        let reply = reply.map_err(|error| remarks::add_to_error(error, &call.remarks))?;
        let mut result =
            ToolResult::from_reply(&call, remarks::add_to_reply(reply, &call.remarks), schemas.output.is_some())?;
        if !call.attached.is_empty() {
            result.content.extend(call.attached.drain(..).map(Content::Image));
            size::admit_result(&call, result.content.iter().map(size::of_content).sum())?;
        }
        // Leaving the preview out is no way round the gate.
        if call.has_previewed().is_err() && !result.is_error {
            pass(&mut call)?;
        }
        if let (Some(schema), false) = (&schemas.output, result.is_error) {
            arguments::validate(schema, result.structured.as_ref().unwrap_or(&Value::Null), patience)
                .map_err(|(_, faults)| unfit(&call, &format!("breaks its own output schema: {faults}")))?;
        }
        Ok(result)
    }

    fn is_error(result: &ToolResult) -> bool {
        result.is_error
    }
}

/// Says whose fault it is, so that the caller does not try other arguments.
fn unfit(call: &Call, fault: &str) -> Refusal {
    let (plugin, tool) = (call.plugin.name(), call.tool().map_or("", |tool| &tool.name));
    Refusal::new(ErrorKind::Failed, format!("the plugin {plugin} ran `{tool}`, and its result {fault}"))
}

impl ToolResult {
    /// JSON goes out both as text and as structured content, as each client reads only one of them.
    fn from_reply(call: &Call, Reply { body, is_error }: Reply, has_schema: bool) -> Result<Self, Refusal> {
        match body {
            ReplyBody::Content(content) => {
                size::admit_result(call, content.iter().map(size::of_content).sum())?;
                Ok(Self { content, structured: None, is_json: false, is_error, awaits: None })
            }
            ReplyBody::Json(json) => {
                size::admit_json_result(call, &json)?;
                let value: Value =
                    serde_json::from_str(&json).map_err(|error| unfit(call, &format!("is not JSON: {error}")))?;
                let structured = Some(value).filter(Value::is_object);
                Ok(match is_error {
                    true => Self::error(json, structured, has_schema),
                    false => {
                        Self { content: vec![Content::Text(json)], structured, is_json: true, is_error, awaits: None }
                    }
                })
            }
        }
    }

    /// Some clients hold even an error's structured content to the output schema.
    fn error(text: String, structured: Option<Value>, has_schema: bool) -> Self {
        let structured = structured.filter(|_| !has_schema);
        Self { content: vec![Content::Text(text)], structured, is_json: true, is_error: true, awaits: None }
    }
}
