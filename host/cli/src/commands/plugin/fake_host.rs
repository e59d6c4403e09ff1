//! The host for an author's test. The plugin runs natively in the test's process, and every call goes through the
//! real pipeline, in a home of its own with temporary folders and canned replies.

mod backend;
mod guest;
mod protocol;
mod spelling;
mod stage;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use bulkhead_engine::approvals::Approvals;
use bulkhead_engine::call::Request;
use bulkhead_engine::pipeline::{Pipeline, ToolResult};
use bulkhead_engine::refusal::Refusal;
use bulkhead_engine::wit::handler::{Content, DocumentBody, Finding};
use bulkhead_manifest::JsonObject;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::commands::block_on;
use crate::mcp::convert;
use backend::Backend;
use guest::Guest;
use protocol::{Failure, FromTest, Outcome, Progress, Question, ToTest};
use stage::Stage;

/// A call may come to several gates, one after the other.
const MAX_APPROVALS: usize = 16;
const MAX_PROGRESS: usize = 4096;
const APPROVAL_SECONDS: i64 = 300;

struct FakeHost {
    stage: Stage,
    backend: Backend,
    pipeline: Pipeline,
}

pub fn run() -> Result<ExitCode> {
    let served = block_on(async |ended| ended.run_until_cancelled(serve()).await.transpose());
    served.map(drop).or_else(|fault| protocol::send(&ToTest::Fault(format!("{fault:#}"))))?;
    Ok(ExitCode::SUCCESS)
}

async fn serve() -> Result<()> {
    let receive = async || tokio::task::spawn_blocking(protocol::receive).await?;
    let Some(FromTest::Start(start)) = receive().await? else { bail!("only an SDK starts this command") };
    let manifest = stage::manifest(&start)?;
    let backend = Backend::start(&manifest).await?;
    let (stage, registry) = Stage::set(&manifest, &start, &backend)?;
    let pipeline = Pipeline::with_native(registry, Arc::new(Guest::new(&start)?));
    protocol::send(&ToTest::Ready(stage.folders.clone()))?;

    let host = FakeHost { stage, backend, pipeline };
    while let Some(message) = receive().await? {
        protocol::send(&match message {
            FromTest::Reply(canned) => match host.backend.add(canned) {
                Ok(()) => ToTest::Returned(Value::Null),
                Err(fault) => ToTest::Fault(format!("{fault:#}")),
            },
            FromTest::Ask(question) => ToTest::Outcome(host.answer(question).await?.into()),
            _ => bail!("the plugin has used the host outside a call"),
        })?;
    }
    Ok(())
}

impl FakeHost {
    async fn answer(&self, question: Question) -> Result<Outcome> {
        let (sender, mut updates) = mpsc::channel(MAX_PROGRESS);
        let request = Request { progress: Some(sender), client_id: "test".into(), ..Request::default() };
        let answer = match question {
            Question::Tool { name, arguments, approve } => {
                self.call_tool(&name, arguments, approve, request).await?.map(|result| (result.is_error, plain(result)))
            }
            Question::Resource { uri } => self.pipeline.read_resource(uri, request).await.map(|documents| {
                let first = documents.into_iter().next().map(|document| match document.body {
                    DocumentBody::Text(text) => text.into(),
                    DocumentBody::Blob(_) => json!(convert::document(document)),
                });
                (false, first.unwrap_or_default())
            }),
            Question::Prompt { name, arguments } => {
                (self.pipeline.get_prompt(&name, arguments, request).await).map(|messages| {
                    (false, messages.into_iter().map(|message| json!(convert::message(message))).collect())
                })
            }
            Question::Check {} => {
                let findings = self.pipeline.check(&self.stage.plugin).await;
                findings.map(|findings| (false, findings.into_iter().map(finding).collect()))
            }
        };
        let progress = std::iter::from_fn(|| updates.try_recv().ok());
        let progress =
            progress.map(|update| Progress { done: update.done, total: update.total, message: update.message });
        let (value, failure) = match answer {
            Ok((false, value)) => (value, None),
            Ok((true, body)) => {
                (body.clone(), Some(Failure { code: "error", message: body.to_string(), preview: None }))
            }
            Err(refusal) => (Value::Null, Some(self.failure(refusal)?)),
        };
        Ok(Outcome { value, failure, requests: self.backend.take_requests(), progress: progress.collect() })
    }

    /// As in life, an approved call runs again from its start.
    async fn call_tool(
        &self,
        name: &str,
        arguments: JsonObject,
        approve: bool,
        request: Request,
    ) -> Result<Result<ToolResult, Refusal>> {
        let call = || self.pipeline.try_tool(name, arguments.clone(), request.clone());
        for _ in 0..if approve { MAX_APPROVALS } else { 0 } {
            match call().await {
                Err(Refusal { reference: Some(reference), .. }) => {
                    let approvals = Approvals::lock(&self.stage.home)?;
                    approvals.sign(&approvals.find(&reference)?.challenge, &self.stage.key, APPROVAL_SECONDS)?;
                }
                outcome => return Ok(outcome),
            }
        }
        Ok(call().await)
    }

    fn failure(&self, Refusal { code, mut message, reference, .. }: Refusal) -> Result<Failure> {
        let pending = reference.map(|reference| Approvals::lock(&self.stage.home)?.find(&reference)).transpose();
        let challenge = pending.context("cannot read what waits for approval")?.map(|pending| pending.challenge);
        if let Some(challenge) = &challenge {
            message = format!("this call needs approval: {}", challenge.consequence);
        }
        Ok(Failure { code: code.names().0, message, preview: challenge.and_then(|challenge| challenge.preview) })
    }
}

/// JSON or text as itself, and any other content as MCP has it.
fn plain(result: ToolResult) -> Value {
    match (&result.structured, &result.content[..]) {
        (Some(structured), _) => structured.clone(),
        (None, [Content::Text(text)]) if result.is_json => serde_json::from_str(text).unwrap_or_default(),
        (None, [Content::Text(text)]) => text.as_str().into(),
        (None, _) => json!(convert::tool_result(result).content),
    }
}

fn finding(Finding { health, message }: Finding) -> Value {
    json!({"health": json!(health).as_str().map(str::to_lowercase), "message": message})
}
