//! Makes a request's body. The host reads any file in it.

use bulkhead_sdk::http::{File, Part};
use bulkhead_sdk::{Error, system};
use serde_json::Value;

use crate::model::{Arguments, BODY, Body, Form, Style, UPLOADS_SLOT};
use crate::target::{pairs, plain};

/// The `Content-Type` and the parts, unless there is nothing to send.
pub fn parts(body: &Body, given: Option<&Value>) -> Result<Option<(String, Vec<Part>)>, Error> {
    let has_fields = !matches!(body.form, Form::Text | Form::File);
    let mut value = match given.filter(|value| !value.is_null()) {
        Some(value) => value.clone(),
        None if has_fields && (body.is_required || !body.fixed.is_empty()) => Arguments::new().into(),
        None if body.is_required => return Err(Error::invalid_argument(format!("this needs the argument `{BODY}`"))),
        None => return Ok(None),
    };
    match &mut value {
        Value::Object(fields) => {
            // Go, for one, reads a field whatever its case.
            fields.retain(|name, _| !body.fixed.keys().any(|fixed| fixed.eq_ignore_ascii_case(name)));
            fields.extend(body.fixed.clone());
        }
        _ if !body.fixed.is_empty() => return Err(misfit("an object")),
        _ => {}
    }
    let bytes = |text: String| vec![Part::Bytes(text.into())];
    let parts = match (&body.form, value) {
        (Form::Json, value) => bytes(value.to_string()),
        (Form::UrlEncoded, Value::Object(fields)) => bytes(url_encoded(&fields)),
        (Form::Multipart(files), Value::Object(fields)) => {
            let boundary = hex::encode(system::random_bytes::<16>());
            return Ok(Some((
                format!("multipart/form-data; boundary={boundary}"),
                multipart(&fields, files, &boundary),
            )));
        }
        (Form::Text, Value::String(text)) => bytes(text),
        (Form::File, Value::String(path)) => vec![Part::File(File::new(UPLOADS_SLOT, &path))],
        _ => return Err(misfit(if has_fields { "an object" } else { "a string" })),
    };
    Ok(Some((body.media_type.clone(), parts)))
}

fn misfit(wanted: &str) -> Error {
    Error::invalid_argument(format!("`{BODY}` must be {wanted}"))
}

/// Services that take nested fields in a form want them in brackets.
fn url_encoded(fields: &Arguments) -> String {
    let is_nested = |value: &Value| value.is_object() || value.get(0).is_some_and(Value::is_object);
    let style = |value| if is_nested(value) { Style::Brackets } else { Style::Repeated };
    fields.iter().flat_map(|(name, value)| pairs(name, value, style(value))).collect::<Vec<_>>().join("&")
}

fn multipart(fields: &Arguments, files: &[String], boundary: &str) -> Vec<Part> {
    let mut parts = Vec::new();
    for (name, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
        for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            let (text, head) =
                (plain(item), format!("--{boundary}\r\nContent-Disposition: form-data; name={}", quoted(name)));
            if files.contains(name) {
                let file_name = text.rsplit(['/', '\\']).next().unwrap_or_default();
                let head = format!(
                    "{head}; filename={}\r\nContent-Type: {}\r\n\r\n",
                    quoted(file_name),
                    media_type(file_name)
                );
                parts.extend([
                    Part::Bytes(head.into()),
                    Part::File(File::new(UPLOADS_SLOT, &text)),
                    Part::Bytes("\r\n".into()),
                ]);
            } else {
                let kind = if item.is_object() { "\r\nContent-Type: application/json" } else { "" };
                parts.push(Part::Bytes(format!("{head}{kind}\r\n\r\n{text}\r\n").into()));
            }
        }
    }
    parts.push(Part::Bytes(format!("--{boundary}--\r\n").into()));
    parts
}

/// As browsers do it.
fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A").replace('\\', "%5C"))
}

fn media_type(file_name: &str) -> String {
    mime_guess::from_path(file_name).first_or_octet_stream().to_string()
}
