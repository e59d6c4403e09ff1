//! Spells an operation's parameters as a path, a query and headers.

use bulkhead_sdk::Error;
use bulkhead_sdk::http::Request;
use bulkhead_sdk::text::quoted;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::model::{Arguments, Operation, Parameter, Place, Source, Style};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// A document's own path is encoded only where it has to be. Its braces stay, so no value can pass for a placeholder.
const NOT_IN_PATH: &AsciiSet = &RESERVED
    .remove(b'/')
    .remove(b':')
    .remove(b'@')
    .remove(b'$')
    .remove(b',')
    .remove(b'=')
    .remove(b'(')
    .remove(b')')
    .remove(b'{')
    .remove(b'}');

pub fn request(operation: &Operation, arguments: &Arguments) -> Result<Request, Error> {
    let mut request = Request::new(&operation.method, utf8_percent_encode(&operation.path, NOT_IN_PATH).to_string());
    let mut query = Vec::new();
    for parameter @ Parameter { name, place, style, source } in &operation.parameters {
        let given = |argument: &String| arguments.get(argument).filter(|value| !value.is_null());
        let value = match source {
            Source::Fixed(value) => value,
            Source::Required(argument) => given(argument).ok_or_else(|| {
                Error::invalid_argument(format!("{} needs the argument `{argument}`", operation.name))
            })?,
            Source::Optional(argument) => match given(argument) {
                Some(value) => value,
                None => continue,
            },
        };
        match place {
            Place::Query => query.extend(pairs(name, value, *style)),
            Place::Header => request = request.header(name, joined(value, ',', str::to_owned)),
            Place::Path | Place::SlashedPath => {
                let placeholder = utf8_percent_encode(&format!("{{{name}}}"), NOT_IN_PATH).to_string();
                request.target = request.target.replace(&placeholder, &segment(parameter, value)?);
            }
        }
    }
    if let Some(other) = operation.neighbours.iter().find(|other| fits(other, &request.target)) {
        let fault = format!("with these arguments, {} would be another operation: {other}", operation.name);
        return Err(Error::invalid_argument(fault));
    }
    request.target.extend((!query.is_empty()).then(|| format!("?{}", query.join("&"))));
    Ok(operation.accept.iter().fold(request, |request, accepted| request.header("Accept", accepted)))
}

/// Each is `name=value`, encoded.
pub fn pairs(name: &str, value: &Value, style: Style) -> Vec<String> {
    let pair = |value: String| format!("{}={value}", encoded(name));
    match (value, style) {
        (Value::Null, _) => Vec::new(),
        (_, Style::Json) => vec![pair(encoded(&value.to_string()))],
        (_, Style::Joined(mark)) => vec![pair(joined(value, mark, encoded).replace(' ', "%20").replace('|', "%7C"))],
        (Value::Array(items), Style::Repeated | Style::Text | Style::Scalar) => {
            items.iter().map(|item| pair(encoded(&plain(item)))).collect()
        }
        (Value::Object(fields), Style::Repeated) => {
            fields.iter().flat_map(|(key, field)| pairs(key, field, style)).collect()
        }
        (Value::Array(items), Style::Brackets) => {
            let items = items.iter().enumerate();
            items.flat_map(|(index, item)| pairs(&format!("{name}[{index}]"), item, style)).collect()
        }
        (Value::Object(fields), Style::Brackets) => {
            fields.iter().flat_map(|(key, field)| pairs(&format!("{name}[{key}]"), field, style)).collect()
        }
        _ => vec![pair(encoded(&plain(value)))],
    }
}

/// A string without its quotes, and anything else as JSON.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

fn joined(value: &Value, mark: char, spell: fn(&str) -> String) -> String {
    let items = match value {
        Value::Array(items) => items.iter().map(plain).collect(),
        Value::Object(fields) => fields.iter().flat_map(|(key, field)| [key.clone(), plain(field)]).collect(),
        _ => vec![plain(value)],
    };
    items.iter().map(|item| spell(item)).collect::<Vec<_>>().join(&mark.to_string())
}

fn segment(parameter: &Parameter, value: &Value) -> Result<String, Error> {
    let (text, name) = (joined(value, ',', str::to_owned), parameter.argument().unwrap_or(&parameter.name));
    let fault = match () {
        () if text.contains('/') && parameter.place == Place::Path => {
            "it holds a slash. If the API takes one there, the plugin's author can list it under `slashes`"
        }
        () if text.split('/').any(|piece| matches!(piece, "" | "." | "..")) => "it has an empty part, or one of dots",
        () => return Ok(joined(value, ',', encoded)),
    };
    Err(Error::invalid_argument(format!("`{name}` cannot be {}, as {fault}", quoted(&text))))
}

fn encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

fn fits(template: &str, path: &str) -> bool {
    let (patterns, segments) = (template.split('/'), path.split('/'));
    patterns.clone().count() == segments.clone().count()
        && patterns.zip(segments).all(|(pattern, segment)| pattern.contains('{') || pattern == segment)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_style_is_spelled_as_openapi_has_it() {
        for (value, style, spelled) in [
            (json!("a b&c=é"), Style::Repeated, "q=a%20b%26c%3D%C3%A9"),
            (json!([1, "x,y"]), Style::Repeated, "q=1&q=x%2Cy"),
            (json!([1, "x,y"]), Style::Joined(','), "q=1,x%2Cy"),
            (json!(["a", "b"]), Style::Joined(' '), "q=a%20b"),
            (json!(["a", "b"]), Style::Joined('|'), "q=a%7Cb"),
            (json!({"R": 1, "G": true}), Style::Repeated, "R=1&G=true"),
            (json!({"R": 1, "G": 2}), Style::Joined(','), "q=R,1,G,2"),
            (json!({"at": {"gt": 1}, "in": ["x"]}), Style::Brackets, "q%5Bat%5D%5Bgt%5D=1&q%5Bin%5D%5B0%5D=x"),
            (json!({"a": 1}), Style::Json, "q=%7B%22a%22%3A1%7D"),
        ] {
            assert_eq!(pairs("q", &value, style).join("&"), spelled);
        }
    }

    #[test]
    fn a_value_stays_in_its_segment() {
        let target = |place, value: &str| {
            let parameter = |name: &str| Parameter {
                name: name.into(),
                place,
                style: Style::Repeated,
                source: Source::Required(name.into()),
            };
            let operation = Operation {
                path: "/files/{name}/v{n}".into(),
                parameters: vec![parameter("name"), parameter("n")],
                neighbours: vec!["/files/all/{x}".into()],
                ..Operation::default()
            };
            let arguments = json!({"name": value, "n": 2});
            request(&operation, arguments.as_object().unwrap())
                .map(|request| request.target)
                .map_err(|error| error.message)
        };
        assert_eq!(target(Place::Path, "a?b#c{n}").unwrap(), "/files/a%3Fb%23c%7Bn%7D/v2");
        assert_eq!(target(Place::SlashedPath, "a/b").unwrap(), "/files/a%2Fb/v2");
        assert!(target(Place::Path, "a/b").unwrap_err().contains("slashes"));
        assert!(target(Place::SlashedPath, "a/../b").unwrap_err().contains("dots"));
        assert!(target(Place::Path, "").unwrap_err().contains("empty"));
        assert!(target(Place::Path, "all").unwrap_err().contains("another operation"));
    }
}
