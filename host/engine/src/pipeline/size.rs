//! The limits on what goes into a call and comes out of it.

use crate::call::Call;
use crate::refusal::Refusal;
use crate::wit::ErrorKind;
use crate::wit::handler::{Content, Document, DocumentBody};

/// What a part costs besides its data, so that a flood of empty parts counts too.
const PART_OVERHEAD_BYTES: usize = 32;
/// A result is there as the plugin gave it, as the protocol has it, and as it is written.
const COPIES: usize = 3;
/// About what one value takes once JSON is parsed.
const VALUE_BYTES: usize = 128;

pub fn admit_arguments(call: &Call, arguments: &str) -> Result<(), Refusal> {
    check(call, "the arguments are too large", arguments.len(), "arguments_kb", call.plugin.limits.arguments_kb())
}

pub fn admit_result(call: &Call, bytes: usize) -> Result<(), Refusal> {
    let what = "the call ran, but its result is too large to return";
    check(call, what, bytes, "result_kb", call.plugin.limits.result_kb())?;
    call.claim_memory_for_result(COPIES * bytes)
}

/// Like [`admit_result`], for text that is about to be parsed.
pub fn admit_json_result(call: &Call, json: &str) -> Result<(), Refusal> {
    admit_result(call, json.len())?;
    let values = json.bytes().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count();
    call.claim_memory_for_result(json.len() + values * VALUE_BYTES)
}

fn check(call: &Call, what: &str, bytes: usize, key: &str, limit_kb: u64) -> Result<(), Refusal> {
    match bytes as u64 > limit_kb << 10 {
        true => Err(Refusal::new(ErrorKind::LimitExceeded, call.plugin.advisor.over_limit(what, key, limit_kb))),
        false => Ok(()),
    }
}

pub fn of_content(content: &Content) -> usize {
    match content {
        Content::Text(text) => PART_OVERHEAD_BYTES + text.len(),
        Content::Image(media) | Content::Audio(media) => PART_OVERHEAD_BYTES + media.mime_type.len() + media.data.len(),
        Content::Document(document) => of_document(document),
    }
}

pub fn of_document(document: &Document) -> usize {
    let body = match &document.body {
        DocumentBody::Text(text) => text.len(),
        DocumentBody::Blob(blob) => blob.len(),
    };
    PART_OVERHEAD_BYTES + document.uri.len() + document.mime_type.as_ref().map_or(0, String::len) + body
}
