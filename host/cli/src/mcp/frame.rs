//! The one check that a client's bytes pass on every transport, before and as they become a message.

mod mend;
mod outline;
mod refusal;

use bulkhead_policy::text::shortened;
use rmcp::model::{
    CallToolRequestParams, ClientJsonRpcMessage, ClientRequest, CompleteRequestParams, ErrorCode, GetMeta,
    GetPromptRequestParams, InitializeRequestParams, ReadResourceRequestParams, ServerJsonRpcMessage,
};
use serde::de::{DeserializeOwned, IgnoredAny};

use outline::Outline;
pub use refusal::Refused;

pub const MAX_BYTES: usize = 16 << 20;
/// A parsed value costs a hundred times the two bytes that can spell it.
const MAX_VALUES: usize = 500_000;
const MAX_LEVELS: usize = 100;
/// A parser's error may quote a value.
const MAX_DETAIL_BYTES: usize = 200;

/// A line or a request's body, as it arrives. Past the limit it is only skimmed, for its id.
#[derive(Default)]
pub struct Frame {
    bytes: Vec<u8>,
    length: usize,
    outline: Outline,
}

pub struct Accepted {
    pub message: ClientJsonRpcMessage,
    /// The message's JSON, as mended.
    pub text: String,
}

type Fault = (ErrorCode, String);

impl Frame {
    pub fn push(&mut self, piece: &[u8]) {
        self.outline.extend(piece);
        self.length = self.length.saturating_add(piece.len());
        match self.is_oversized() {
            true => self.bytes = Vec::new(),
            false => self.bytes.extend_from_slice(piece),
        }
    }

    pub fn is_oversized(&self) -> bool {
        self.length > MAX_BYTES
    }

    pub fn is_blank(&self) -> bool {
        !self.is_oversized() && self.bytes.trim_ascii().is_empty()
    }

    pub fn refuse_as_oversized(self) -> Refused {
        let cause = format!("a message has at most {} MiB; send less at a time", MAX_BYTES >> 20);
        Refused { is_oversized: true, ..self.outline.refuse(ErrorCode::INVALID_REQUEST, cause) }
    }

    pub fn check(self) -> Result<Accepted, Refused> {
        if self.is_oversized() {
            return Err(self.refuse_as_oversized());
        }
        let Self { bytes, outline, .. } = self;
        let refuse = |(code, cause)| outline.refuse(code, cause);
        check_outline(&outline).map_err(refuse)?;
        let text = decode(bytes).map_err(refuse)?;
        if let Some(message) = serde_json::from_str(&text).ok().filter(|message| misshapen(message).is_none()) {
            return Ok(Accepted { message, text });
        }
        let Some(text) = mend::mended(&text) else { return Err(refuse(explain(&text))) };
        let mut mended = Self::default();
        mended.push(text.as_bytes());
        // Arguments that came as a string have not been measured. Mending twice changes nothing, so this ends.
        mended.check()
    }
}

/// Drops a client's responses until it has been asked something, as rmcp ends a conversation that opens with one.
#[derive(Default)]
pub struct Questions {
    has_asked: bool,
}

impl Questions {
    pub fn note(&mut self, sent: &ServerJsonRpcMessage) {
        self.has_asked |= matches!(sent, ServerJsonRpcMessage::Request(_));
    }

    pub fn admits(&self, received: &ClientJsonRpcMessage) -> bool {
        self.has_asked || !matches!(received, ClientJsonRpcMessage::Response(_) | ClientJsonRpcMessage::Error(_))
    }
}

fn check_outline(outline: &Outline) -> Result<(), Fault> {
    let cause = if outline.is_batch {
        "batches are not supported; send each message by itself".into()
    } else if outline.levels > MAX_LEVELS {
        format!("a message has at most {MAX_LEVELS} levels of nesting; send a flatter value")
    } else if outline.values > MAX_VALUES {
        format!("a message has at most {MAX_VALUES} values; send less at a time")
    } else if outline.has_reserved_key {
        format!("a key that starts with `{}` is reserved; rename it", outline::RESERVED_PREFIX)
    } else {
        return Ok(());
    };
    Err((ErrorCode::INVALID_REQUEST, cause))
}

fn decode(bytes: Vec<u8>) -> Result<String, Fault> {
    let text = String::from_utf8(bytes).map_err(|error| {
        let place = error.utf8_error().valid_up_to();
        (ErrorCode::PARSE_ERROR, format!("the message is not UTF-8 at byte {place}; encode it as UTF-8"))
    })?;
    Ok(text.strip_prefix('\u{feff}').map(String::from).unwrap_or(text))
}

/// What is wrong with a request's params. rmcp takes a request with the wrong ones for an unknown method.
fn misshapen(message: &ClientJsonRpcMessage) -> Option<String> {
    fn fault<T: DeserializeOwned>(params: &str) -> Option<String> {
        serde_json::from_str::<T>(params).err().map(|error| error.to_string())
    }
    let ClientJsonRpcMessage::Request(request) = message else { return None };
    let ClientRequest::CustomRequest(custom) = &request.request else { return None };
    let fault = match custom.method.as_str() {
        // A revision that names itself in each request has no such method.
        "initialize" if request.request.get_meta().protocol_version().is_none() => fault::<InitializeRequestParams>,
        "tools/call" => fault::<CallToolRequestParams>,
        "prompts/get" => fault::<GetPromptRequestParams>,
        "resources/read" => fault::<ReadResourceRequestParams>,
        "completion/complete" => fault::<CompleteRequestParams>,
        _ => return None,
    };
    let detail = match &custom.params {
        Some(params) if params.get("arguments").is_some_and(|arguments| !arguments.is_object()) => {
            "`arguments` must be an object".into()
        }
        Some(params) => fault(&params.to_string())?,
        None => fault("{}")?,
    };
    let detail = detail.rsplit_once(" at line ").map_or(&*detail, |(cause, _)| cause);
    Some(format!("the params of {} are not valid: {}", custom.method, shortened(detail, MAX_DETAIL_BYTES)))
}

/// Why `text` is not a message that can be served.
fn explain(text: &str) -> Fault {
    if let Err(error) = serde_json::from_str::<IgnoredAny>(text) {
        return (ErrorCode::PARSE_ERROR, format!("the message is not valid JSON: {error}"));
    }
    match serde_json::from_str(text).map(|message| misshapen(&message)) {
        Ok(Some(cause)) => (ErrorCode::INVALID_PARAMS, cause),
        // The grammar holds, so the only escape that can be wrong is half of a surrogate pair.
        Err(error) if error.is_syntax() && error.to_string().contains("escape") => {
            let cause = format!(
                "a string has half of a character, such as an emoji that was cut in two, near byte {}: an escape \
                 from \\ud800 to \\udfff lacks its partner. Send the whole character, or leave it out",
                error.column()
            );
            (ErrorCode::PARSE_ERROR, cause)
        }
        Err(error) if error.is_syntax() => (ErrorCode::PARSE_ERROR, format!("the message cannot be read: {error}")),
        _ => {
            let shape = "the message is not a JSON-RPC request. It needs `\"jsonrpc\": \"2.0\"`, a string as `method`, \
                 a string or 64-bit integer as `id`, and objects as `params` and its `_meta`";
            (ErrorCode::INVALID_REQUEST, shape.into())
        }
    }
}
