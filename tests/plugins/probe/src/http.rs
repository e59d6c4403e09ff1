use std::time::Duration;

use bulkhead_sdk::http::{Endpoint, File, Part, Request};
use bulkhead_sdk::{Error, Tool, call};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::wasi_http;

const API: Endpoint = Endpoint("api");

pub fn tools() -> [Tool; 4] {
    [
        Tool::new("request", send).open_world(),
        Tool::new("look", send).open_world().read_only(),
        Tool::new("offline", send),
        Tool::new("guarded", send).open_world().approval("Sends a guarded request."),
    ]
}

/// Sends one request, and returns all that the plugin can see.
#[derive(Deserialize, JsonSchema)]
struct Send {
    /// Sends it through wasi:http, to this scheme and authority.
    origin: Option<(String, String)>,
    /// There, the body is written so many times.
    repeats: Option<u32>,
    method: Option<String>,
    target: String,
    #[serde(default)]
    headers: Vec<(String, String)>,
    body: Option<String>,
    timeout_milliseconds: Option<u64>,
    /// A file in `work` to send, after the body.
    upload: Option<String>,
    /// A file in `work` to save the reply as.
    download: Option<String>,
    /// A target to post to before all else.
    first: Option<String>,
    /// Asks for approval first, with this consequence.
    ask: Option<String>,
    /// Sends this body instead, with the number of earlier such calls added, so that it differs each time.
    drifting: Option<String>,
}

fn send(send: Send) -> Result<Value, Error> {
    if let Some(target) = send.first {
        API.send(&Request::new("POST", target))?;
    }
    if let Some(consequence) = &send.ask {
        call::require_approval(consequence);
    }
    let mut request = Request::new(send.method.as_deref().unwrap_or("GET"), send.target);
    (request.headers, request.body) = (send.headers, send.body.map(String::into_bytes));
    if let Some(body) = send.drifting {
        let earlier = call::recall::<u32>("drift").unwrap_or(0);
        call::remember("drift", &(earlier + 1))?;
        request.body = Some(format!("{body}{earlier}").into());
    }
    if let Some(milliseconds) = send.timeout_milliseconds {
        request = request.timeout(Duration::from_millis(milliseconds));
    }
    let response = match (&send.origin, send.upload, send.download) {
        (Some(origin), ..) => wasi_http::send(origin, &request, send.repeats.unwrap_or(1))?,
        (_, Some(path), _) => {
            let start = Part::Bytes(request.body.take().unwrap_or_default());
            API.upload(&request, &[start, Part::File(File::new("work", &path))])?
        }
        (_, _, Some(path)) => match API.download(&request, &File::new("work", &path))? {
            (_, Some(saved)) => return Ok(json!({"path": saved.path, "size": saved.size, "sha256": saved.sha256})),
            (response, None) => response,
        },
        _ => API.send(&request)?,
    };
    let body = String::from_utf8_lossy(&response.body);
    call::log(call::Level::Info, &format!("{:?} {body}", response.headers));
    Ok(json!({
        "status": response.status,
        "headers": response.headers,
        "body": body,
        "credentials": API.credentials()?.iter().map(|kind| format!("{kind:?}")).collect::<Vec<_>>(),
    }))
}
