//! Adds what a program or a request was refused to the error of its call, since a plugin need not pass that on.

use bulkhead_manifest::JsonObject;
use serde_json::Value;

use crate::wit::Error;
use crate::wit::handler::{Content, Reply, ReplyBody};

pub fn add_to_error(mut error: Error, remarks: &[String]) -> Error {
    let unsaid = unsaid(remarks, &error.message);
    error.message.extend(unsaid.into_iter().map(|remark| format!("\nbulkhead: {remark}")));
    error
}

/// JSON stays JSON, for the programs that read it.
pub fn add_to_reply(mut reply: Reply, remarks: &[String]) -> Reply {
    match &mut reply.body {
        _ if !reply.is_error || remarks.is_empty() => {}
        ReplyBody::Json(json) => {
            if let (unsaid @ [_, ..], Ok(mut object)) =
                (&unsaid(remarks, json)[..], serde_json::from_str::<JsonObject>(json))
            {
                object.insert("bulkhead".into(), unsaid.into());
                *json = Value::from(object).to_string();
            }
        }
        ReplyBody::Content(content) => {
            let said: String = content
                .iter()
                .filter_map(|part| if let Content::Text(text) = part { Some(&**text) } else { None })
                .collect();
            content
                .extend(unsaid(remarks, &said).into_iter().map(|remark| Content::Text(format!("bulkhead: {remark}"))));
        }
    }
    reply
}

/// Each once.
fn unsaid<'a>(remarks: &'a [String], said: &str) -> Vec<&'a str> {
    let new = remarks
        .iter()
        .enumerate()
        .filter(|(index, remark)| !remarks[..*index].contains(remark) && !said.contains(*remark));
    new.map(|(_, remark)| remark.as_str()).collect()
}
