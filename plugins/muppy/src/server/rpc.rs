//! JSON-RPC over HTTP, which both of Muppy's transports speak, and what its failures mean.

use std::time::Duration;

use bulkhead_sdk::http::{Endpoint, Request, Response};
use bulkhead_sdk::text::shortened;
use bulkhead_sdk::{ErrorKind, system};
use serde_json::{Value, json};

use crate::fault::{Code, Fault, Result};

pub const MUPPY: Endpoint = Endpoint("muppy");

/// Muppy's code for a bad token, and Odoo's for an expired session.
const LOGIN_CODES: [i64; 2] = [-32001, 100];
const ACCESS_ERRORS: [&str; 4] = ["accesserror", "accessdenied", "access denied", "sessionexpired"];

pub fn request(path: &str, method: &str, params: Value) -> Request {
    let id = u32::from_le_bytes(system::random_bytes()) >> 1;
    Request::new("POST", path).json(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))
}

pub fn send(request: Request, timeout: Duration) -> Result<Response> {
    MUPPY.send(&request.timeout(timeout)).map_err(|error| match error.kind {
        ErrorKind::Unreachable => down(&error.message),
        ErrorKind::Failed => Code::MuppyFailed.because(format!("The request to Muppy failed: {}", error.message)),
        _ => error.into(),
    })
}

pub fn result(response: &Response) -> Result<Value> {
    let status = response.status;
    let mut reply = reply(response).unwrap_or_default();
    let refused = |how: &str| denied(&format!("Muppy refused the credential ({how}). It may have expired."));
    match status {
        401 | 403 => Err(refused(&format!("HTTP {status}"))),
        300..=399 if response.header("location").is_some_and(|to| to.contains("/login")) => {
            Err(refused("it redirects to its login page"))
        }
        502 | 503 => Err(down(&format!("HTTP {status}"))),
        504 => Err(Code::Timeout.because("The gateway in front of Muppy gave up waiting for it (HTTP 504).")),
        _ if reply["error"].is_object() => Err(rpc_error(&reply["error"])),
        // Odoo leaves `result` out when a method returns nothing.
        200..300 if reply.get("jsonrpc").is_some() => Ok(reply["result"].take()),
        _ => Err(Code::MuppyFailed.because(format!(
            "Muppy's answer (HTTP {status}) is not JSON-RPC. Check the origin in endpoints.muppy, and settings.mcp.path."
        ))),
    }
}

/// An MCP server may answer with an event stream, in which notifications can come first.
fn reply(response: &Response) -> Option<Value> {
    if !response.header("content-type").is_some_and(|kind| kind.starts_with("text/event-stream")) {
        return serde_json::from_slice(&response.body).ok();
    }
    let stream = String::from_utf8_lossy(&response.body).replace("\r\n", "\n");
    stream.split("\n\n").find_map(|event| {
        let data: Vec<_> = event.lines().filter_map(|line| line.strip_prefix("data:")).collect();
        serde_json::from_str::<Value>(&data.join("\n")).ok().filter(|message| message.get("method").is_none())
    })
}

/// `data.debug` is left out: it is a traceback of the server.
fn rpc_error(error: &Value) -> Fault {
    let message = error["data"]["message"].as_str().or(error["message"].as_str()).unwrap_or_default();
    let name = error["data"]["name"].as_str().and_then(|name| name.rsplit('.').next());
    let fault = complaint(&name.map_or(message.into(), |name| format!("{name}: {message}")));
    match error["code"].as_i64() {
        Some(code) if LOGIN_CODES.contains(&code) => denied(&fault.message),
        _ => fault,
    }
}

/// An error in Muppy's own words.
pub fn complaint(text: &str) -> Fault {
    let is_denial = ACCESS_ERRORS.iter().any(|name| text.to_lowercase().contains(name));
    let code = if is_denial { Code::PermissionDenied } else { Code::MuppyFailed };
    code.because(format!("Muppy says: {}", shortened(text, 2000)))
}

fn denied(message: &str) -> Fault {
    Code::PermissionDenied.because(message).advice("The admin sets the credential in endpoints.muppy.")
}

fn down(cause: &str) -> Fault {
    Code::ClusterUnreachable.because(format!("Muppy cannot be reached, which says nothing of the cluster: {cause}"))
}
