use std::io;
use std::process::ExitCode;

use anyhow::{Context, Result};
use bulkhead_engine::call::{Progress, Request};
use bulkhead_engine::pipeline::{Pipeline, ToolResult};
use bulkhead_engine::registry::Purpose;
use bulkhead_engine::wit::call::Origin;
use bulkhead_engine::wit::handler::Content;
use bulkhead_manifest::JsonObject;
use bulkhead_policy::ceiling::Http;
use bulkhead_policy::home::Home;
use clap::Args;
use tokio::sync::mpsc;

use super::{Selected, block_on, exit_code, output};
use crate::bundled::make_default_folders;
use crate::mcp;

/// Call one tool, under the same grants and limits as a client's call
#[derive(Args)]
pub struct Call {
    tool: String,
    /// The arguments as a JSON object, or - to read them from stdin
    #[arg(value_name = "JSON", default_value = "{}")]
    arguments: String,
    #[command(flatten)]
    selected: Selected,
}

impl Call {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        let json = if self.arguments == "-" { io::read_to_string(io::stdin())? } else { self.arguments };
        let arguments: JsonObject = serde_json::from_str(json.trim_start_matches('\u{feff}'))
            .context("the arguments must be one JSON object, such as '{\"path\": \"report.docx\"}'")?;
        let pipeline =
            Pipeline::new(self.selected.open(home, Purpose::Calls { audit_to_stderr: false }, Http::Never)?);
        make_default_folders(&pipeline.registry)?;
        pipeline.registry.record_start("call");

        let result = block_on(async |cancellation| {
            let client = (Some("bulkhead call".into()), Some(env!("CARGO_PKG_VERSION").into()));
            let origin = Origin { request_id: None, client_name: client.0, client_version: client.1 };
            let (sender, mut updates) = mpsc::channel::<Progress>(64);
            let show_progress = async {
                while let Some(update) = updates.recv().await {
                    update.message.inspect(|message| log::info!("{message}"));
                }
            };
            let request = Request { origin, cancellation, progress: Some(sender), ..Request::default() };
            Ok(tokio::join!(pipeline.call_tool(&self.tool, arguments, request), show_progress).0?)
        })?;
        let succeeded = !result.is_error;
        print(result)?;
        Ok(exit_code(succeeded))
    }
}

fn print(result: ToolResult) -> Result<()> {
    match (&result.structured, &result.content[..]) {
        (Some(structured), _) => output::json(structured),
        (None, [Content::Text(text)]) => match serde_json::from_str::<serde_json::Value>(text) {
            Ok(json) => output::json(&json),
            Err(_) => text.lines().try_for_each(output::line),
        },
        (None, _) => output::json(&mcp::convert::tool_result(result).content),
    }
}
