//! The benchmarks' baseline: the echo plugin's tool, compiled natively into a bare rmcp server.
//!
//! It is set up as rmcp's documentation shows. With `--tuned` it has Bulkhead's single thread and pipe transport.

use anyhow::Result;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::io::{stdio, stdio_pipes};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::json;
use tokio::runtime::Builder;

type Context = RequestContext<RoleServer>;

struct Bare;

impl ServerHandler for Bare {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(&self, _: Option<PaginatedRequestParams>, _: Context) -> Result<ListToolsResult, ErrorData> {
        let schema = rmcp::model::object(json!({"type": "object", "properties": {"text": {"type": "string"}}}));
        Ok(ListToolsResult::with_all_items(vec![Tool::new("echo", "Returns its text.", schema)]))
    }

    async fn call_tool(&self, call: CallToolRequestParams, _: Context) -> Result<CallToolResponse, ErrorData> {
        let arguments = serde_json::from_value(call.arguments.unwrap_or_default().into());
        let arguments = arguments.map_err(|error| ErrorData::invalid_params(error.to_string(), None))?;
        Ok(CallToolResult::structured(json!(echo::echo(arguments))).into())
    }
}

fn main() -> Result<()> {
    let is_tuned = std::env::args().any(|argument| argument == "--tuned");
    let mut runtime = if is_tuned { Builder::new_current_thread() } else { Builder::new_multi_thread() };
    runtime.enable_all().build()?.block_on(async {
        let service = if is_tuned { Bare.serve(stdio_pipes()).await? } else { Bare.serve(stdio()).await? };
        service.waiting().await?;
        Ok(())
    })
}
