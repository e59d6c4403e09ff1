//! The MCP edge. Both lifecycles behave alike, and differ only in how they hear of a changed list.

mod changes;
mod completion;
pub mod convert;
mod elicitation;
mod frame;
pub mod http;
pub mod stdio;

use std::pin::pin;
use std::sync::Arc;

use axum::http::request::Parts;
use bulkhead_engine::call::{Person, Request, Reviews};
use bulkhead_engine::pipeline::{Pipeline, ToolResult};
use bulkhead_engine::refusal::{Code, Refusal};
use bulkhead_engine::wit::ErrorKind;
use bulkhead_engine::wit::call::Origin;
use bulkhead_manifest::JsonObject;
use bulkhead_policy::text::shortened;
use bulkhead_signing::random_bytes;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CompleteRequestParams, CompleteResult, GetPromptRequestParams,
    GetPromptResponse, GetPromptResult, Implementation, ListPromptsResult, ListResourceTemplatesResult,
    ListResourcesResult, ListToolsResult, PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse,
    ReadResourceResult, ServerCapabilities, ServerConfig, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::transport::common::http_header::HEADER_SESSION_ID;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use sha2::{Digest, Sha256};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

pub use changes::{too_many_tools, warn_of_too_many_tools};

const MAX_QUEUED_PROGRESS: usize = 64;
const MAX_ORIGIN_BYTES: usize = 256;

type Context = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;

#[derive(Clone)]
pub struct Server {
    pub pipeline: Pipeline,
    pub shutdown: CancellationToken,
    reviews: Option<Arc<dyn Reviews>>,
    connection: [u8; 16],
}

// Every list is one page, as Gemini CLI ignores a second.
impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_tools()
            .enable_tool_list_changed()
            .enable_resources()
            .enable_resources_list_changed()
            .enable_prompts()
            .enable_prompts_list_changed()
            .enable_completions()
            .build();
        let snapshot = self.pipeline.registry.current();
        let advice = snapshot.served.plugins.iter().filter_map(|plugin| {
            Some(format!("{}: {}", plugin.name(), plugin.package.manifest.instructions.as_ref()?.trim()))
        });
        let mut info = ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("bulkhead", env!("CARGO_PKG_VERSION")));
        info.instructions = Some(advice.collect::<Vec<_>>().join("\n\n")).filter(|advice| !advice.is_empty());
        info
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        tokio::spawn(changes::tell_peer(self.pipeline.registry.changes(), context.peer));
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        // rmcp cuts this down to the capabilities.
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        tokio::select! {
            () = changes::tell_subscriber(self.pipeline.registry.changes(), context.sink()) => {}
            () = context.cancelled() => {}
            () = self.shutdown.cancelled() => {}
        }
        Ok(())
    }

    async fn list_tools(&self, _: Page, _: Context) -> Result<ListToolsResult, ErrorData> {
        self.pipeline.expect_calls();
        Ok(ListToolsResult::with_all_items(
            self.pipeline.registry.fresh().await.tools.iter().map(convert::tool).collect(),
        ))
    }

    async fn call_tool(&self, call: CallToolRequestParams, context: Context) -> Result<CallToolResponse, ErrorData> {
        let answer = match elicitation::is_offered(&context) {
            true => self.call_and_ask(call, &context).await,
            false => self.call(&call.name, call.arguments.unwrap_or_default(), &context).await.map(response),
        };
        answer.map_err(|unknown| ErrorData::invalid_params(unknown.message, None))
    }

    async fn list_resources(&self, _: Page, _: Context) -> Result<ListResourcesResult, ErrorData> {
        let snapshot = self.pipeline.registry.fresh().await;
        let resources = snapshot.resources().filter(|resource| !resource.declared.is_template());
        Ok(ListResourcesResult::with_all_items(resources.map(convert::resource).collect()))
    }

    async fn list_resource_templates(&self, _: Page, _: Context) -> Result<ListResourceTemplatesResult, ErrorData> {
        let snapshot = self.pipeline.registry.fresh().await;
        let templates = snapshot.resources().filter(|resource| resource.declared.is_template());
        Ok(ListResourceTemplatesResult::with_all_items(templates.map(convert::resource_template).collect()))
    }

    async fn read_resource(
        &self,
        read: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        match self.run(&context, |request| self.pipeline.read_resource(read.uri.clone(), request)).await {
            Ok(documents) => Ok(ReadResourceResult::new(documents.into_iter().map(convert::document).collect()).into()),
            Err(Refusal { code: Code::Kind(ErrorKind::NotFound), message, .. }) => {
                Err(ErrorData::resource_not_found(message, Some(serde_json::json!({"uri": read.uri}))))
            }
            Err(refusal) => Err(protocol_error(refusal)),
        }
    }

    async fn list_prompts(&self, _: Page, _: Context) -> Result<ListPromptsResult, ErrorData> {
        Ok(ListPromptsResult::with_all_items(
            self.pipeline.registry.fresh().await.prompts().map(convert::prompt).collect(),
        ))
    }

    async fn get_prompt(&self, get: GetPromptRequestParams, context: Context) -> Result<GetPromptResponse, ErrorData> {
        let arguments = get.arguments.unwrap_or_default();
        let messages = self.run(&context, |request| self.pipeline.get_prompt(&get.name, arguments, request)).await;
        Ok(GetPromptResult::new(messages.map_err(protocol_error)?.into_iter().map(convert::message).collect()).into())
    }

    async fn complete(&self, request: CompleteRequestParams, _: Context) -> Result<CompleteResult, ErrorData> {
        completion::complete(&*self.pipeline.registry.fresh().await, &request)
            .map_err(|unknown| ErrorData::invalid_params(unknown, None))
    }
}

impl Server {
    pub fn new(pipeline: Pipeline, shutdown: CancellationToken, reviews: Option<Arc<dyn Reviews>>) -> Self {
        Self { pipeline, shutdown, reviews, connection: random_bytes() }
    }

    fn for_new_connection(&self) -> Self {
        Self { connection: random_bytes(), ..self.clone() }
    }

    async fn call(&self, tool: &str, arguments: JsonObject, context: &Context) -> Result<ToolResult, Refusal> {
        let reviews = self.reviews.clone();
        self.run(context, |request| self.pipeline.call_tool(tool, arguments, Request { reviews, ..request })).await
    }

    /// A digest, because whoever knows a session's id can speak in it.
    fn client_id(&self, context: &Context) -> String {
        let session = context.extensions.get::<Parts>().and_then(|request| request.headers.get(HEADER_SESSION_ID));
        let digest = Sha256::new()
            .chain_update(self.connection)
            .chain_update(person(context).map_or("", |person| &person.id))
            .chain_update(session.map_or(&[][..], |session| session.as_bytes()))
            .chain_update(context.client_info().map(|client| client.name).unwrap_or_default());
        hex::encode(&digest.finalize()[..12])
    }

    /// Runs `work` until it ends or the server does. A call that the server's end cancels still gets its answer.
    async fn run<F: Future>(&self, context: &Context, work: impl FnOnce(Request) -> F) -> F::Output {
        let mut call = pin!(with_progress(context, self.client_id(context), work));
        if let Some(outcome) = self.shutdown.run_until_cancelled(&mut call).await {
            return outcome;
        }
        context.ct.cancel();
        call.await
    }
}

/// Runs `work` and relays its progress. All progress goes out before the result does.
async fn with_progress<F: Future>(context: &Context, client_id: String, work: impl FnOnce(Request) -> F) -> F::Output {
    let client = context.client_info();
    let bounded = |text: &str| shortened(text, MAX_ORIGIN_BYTES);
    let origin = Origin {
        request_id: Some(bounded(&context.id.to_string())),
        client_name: client.as_ref().map(|client| bounded(&client.name)),
        client_version: client.as_ref().map(|client| bounded(&client.version)),
    };
    let delivery = context.extensions.get().cloned().unwrap_or_default();
    let (person, cancellation) = (person(context).cloned(), context.ct.clone());
    let request = Request { origin, client_id, person, cancellation, progress: None, delivery, reviews: None };
    let Some(token) = context.meta.get_progress_token() else { return work(request).await };

    let (sender, mut updates) = mpsc::channel(MAX_QUEUED_PROGRESS);
    let relay = async {
        while let Some(update) = updates.recv().await {
            _ = context.peer.notify_progress(convert::progress(token.clone(), update)).await;
        }
    };
    tokio::join!(work(Request { progress: Some(sender), ..request }), relay).0
}

fn response(result: ToolResult) -> CallToolResponse {
    convert::tool_result(result).into()
}

fn person(context: &Context) -> Option<&Person> {
    context.extensions.get::<Parts>()?.extensions.get()
}

fn protocol_error(refusal: Refusal) -> ErrorData {
    let data = Some(serde_json::json!({"code": refusal.code.names().0}));
    match refusal.code {
        Code::Kind(ErrorKind::InvalidArgument) => ErrorData::invalid_params(refusal.message, data),
        _ => ErrorData::internal_error(refusal.message, data),
    }
}
