//! JSON as Python writes it with sorted keys and no spaces. Digests over it equal those of
//! parampilot-mcp, so a checkpoint from there can be resumed here.

use serde_json::Value;
use sha2::{Digest, Sha256};

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub fn json(value: &Value) -> String {
    let mut text = String::new();
    write(value, &mut text);
    text
}

/// Like [`json`], with everything outside printable ASCII as `\uXXXX`.
pub fn ascii_json(value: &Value) -> String {
    let mut text = String::new();
    for unit in json(value).encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..0x7f) => text.push(byte.into()),
            _ => text.push_str(&format!("\\u{unit:04x}")),
        }
    }
    text
}

fn write(value: &Value, text: &mut String) {
    match value {
        Value::Array(items) => {
            text.push('[');
            for (index, item) in items.iter().enumerate() {
                text.push_str(if index == 0 { "" } else { "," });
                write(item, text);
            }
            text.push(']');
        }
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_unstable_by_key(|(key, _)| *key);
            text.push('{');
            for (index, (key, field)) in fields.into_iter().enumerate() {
                text.push_str(if index == 0 { "" } else { "," });
                text.push_str(&Value::from(key.as_str()).to_string());
                text.push(':');
                write(field, text);
            }
            text.push('}');
        }
        Value::Number(number) if number.is_f64() => text.push_str(&float(number.as_f64().unwrap_or_default())),
        scalar => text.push_str(&scalar.to_string()),
    }
}

/// Rust's debug form switches to an exponent where Python does, but leaves out its sign and padding.
fn float(number: f64) -> String {
    let text = format!("{number:?}");
    match text.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None => text,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn writes_what_python_writes() {
        let value = json!({"b": [1, 1.0, 0.0001, 1e-7, 1.5e-5, 1e15, 1e16, -2.5e100], "a": "ü😀\n"});
        let numbers = "[1,1.0,0.0001,1e-07,1.5e-05,1000000000000000.0,1e+16,-2.5e+100]";
        assert_eq!(super::json(&value), format!(r#"{{"a":"ü😀\n","b":{numbers}}}"#));
        assert_eq!(super::ascii_json(&value), format!(r#"{{"a":"\u00fc\ud83d\ude00\n","b":{numbers}}}"#));
    }
}
