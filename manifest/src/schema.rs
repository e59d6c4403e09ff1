//! Rewrites an author's JSON Schema into the plain form that every client accepts. One boolean
//! schema is enough for some clients to drop every tool of a server.
//!
//! The published form only guides the model. Calls are validated against the author's original.

use serde_json::{Value, json};

use crate::JsonObject;

const MAX_DEPTH: usize = 32;
/// Inlining copies a definition for each use, so a small schema can grow without bound.
const MAX_NODES: usize = 10_000;
const MAX_INLINED_BYTES: usize = 1 << 20;

/// Some clients remove these keywords, so the description repeats them in these words.
const REPEATED: [(&str, &str); 12] = [
    ("minimum", "at least {}"),
    ("exclusiveMinimum", "more than {}"),
    ("maximum", "at most {}"),
    ("exclusiveMaximum", "less than {}"),
    ("minLength", "length at least {}"),
    ("maxLength", "length at most {}"),
    ("minItems", "{} or more items"),
    ("maxItems", "at most {} items"),
    ("minProperties", "{} or more keys"),
    ("pattern", "pattern {}"),
    ("format", "format {}"),
    ("default", "default {}"),
];
const STANDARD_FORMATS: [&str; 8] = ["date", "date-time", "duration", "email", "hostname", "time", "uri", "uuid"];
const SCALAR_TYPES: [&str; 4] = ["string", "number", "integer", "boolean"];

pub fn publish_input(schema: &JsonObject) -> Result<JsonObject, String> {
    let mut publisher = Publisher { root: schema, open_references: Vec::new(), nodes: 0, inlined_bytes: 0 };
    let mut published = publisher.publish_object(schema, 0)?;
    if !flatten(&mut published) {
        return Err("its root must have the type `object`, as arguments are named".into());
    }
    published.entry("properties").or_insert(json!({}));
    published.shift_remove("description");
    Ok(published)
}

/// Clients refuse alternatives at the root, so every branch's properties become optional ones. Says
/// whether the schema allows an object.
fn flatten(schema: &mut JsonObject) -> bool {
    if let Some(Value::Array(branches)) = schema.shift_remove("anyOf") {
        for branch in branches {
            if let Value::Object(mut optional) = branch
                && flatten(&mut optional)
            {
                optional.shift_remove("required");
                optional.shift_remove("additionalProperties");
                merge(schema, optional);
            }
        }
        return schema.get("type") == Some(&json!("object"));
    }
    *schema.entry("type").or_insert(json!("object")) == "object"
}

/// Clients validate results against this, so it must accept all that the original does. Only the
/// top-level properties that have one plain type are kept.
pub fn publish_output(schema: &JsonObject) -> Result<JsonObject, String> {
    if schema.get("type") != Some(&json!("object")) {
        return Err("its root must have the type `object`".into());
    }
    let declared = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
    let properties: JsonObject = declared
        .filter(|(key, _)| is_property_key(key))
        .filter_map(|(key, property)| {
            let kind = property.get("type")?.as_str()?;
            let mut plain = json!({"type": kind});
            if kind == "array" {
                plain["items"] =
                    json!({"type": property.get("items")?.get("type")?.as_str().filter(|item| *item != "array")?});
            }
            if let Some(description) = property.get("description").filter(|text| text.is_string()) {
                plain["description"] = description.clone();
            }
            Some((key.clone(), plain))
        })
        .collect();
    Ok(JsonObject::from_iter([("type".into(), json!("object")), ("properties".into(), properties.into())]))
}

/// The schema that a `$ref` inside `root` points to.
pub fn resolve<'a>(root: &'a JsonObject, reference: &str) -> Option<&'a Value> {
    let pointer = reference.strip_prefix("#/")?;
    let (first, rest) = pointer.split_at(pointer.find('/').unwrap_or(pointer.len()));
    root.get(first)?.pointer(rest)
}

struct Publisher<'a> {
    root: &'a JsonObject,
    open_references: Vec<&'a str>,
    nodes: usize,
    inlined_bytes: usize,
}

impl<'a> Publisher<'a> {
    /// A schema that is certain to have a type, or alternatives that do.
    fn publish_typed(&mut self, schema: &'a Value, depth: usize) -> Result<Value, String> {
        let mut published = self.publish(schema, depth)?;
        ensure_type(&mut published);
        repeat_bounds(&mut published);
        Ok(published.into())
    }

    fn publish(&mut self, schema: &'a Value, depth: usize) -> Result<JsonObject, String> {
        match schema {
            Value::Object(schema) => self.publish_object(schema, depth + 1),
            Value::Bool(_) => Ok(JsonObject::new()),
            other => Err(format!("{other} stands where a schema belongs")),
        }
    }

    fn publish_object(&mut self, schema: &'a JsonObject, depth: usize) -> Result<JsonObject, String> {
        self.nodes += 1;
        if depth > MAX_DEPTH || self.nodes > MAX_NODES {
            return Err(format!("it is deeper than {MAX_DEPTH} levels or has more than {MAX_NODES} parts"));
        }
        let mut published = JsonObject::new();
        let mut inherited = Vec::new();
        for (keyword, value) in schema {
            let mut keep = |keyword: &str, value: Value| published.insert(keyword.into(), value);
            match (keyword.as_str(), value) {
                ("$ref", Value::String(reference)) => inherited.push(self.inline(reference, depth)?),
                ("allOf", Value::Array(parts)) => {
                    for part in parts {
                        inherited.push(self.publish(part, depth)?);
                    }
                }
                ("anyOf" | "oneOf", Value::Array(branches)) => inherited.push(self.alternatives(branches, depth)?),
                ("type", _) => inherited.push(plain_type(value)?),
                ("const", _) => inherited.push(enumeration(std::slice::from_ref(value))),
                ("enum", Value::Array(values)) => inherited.push(enumeration(values)),
                ("properties", Value::Object(properties)) => _ = keep(keyword, self.properties(properties, depth)?),
                ("items", Value::Object(_)) => _ = keep(keyword, self.publish_typed(value, depth)?),
                ("prefixItems", Value::Array(items)) if !schema.get("items").is_some_and(Value::is_object) => {
                    let mut item = self.alternatives(items, depth)?;
                    item.shift_remove("description");
                    ensure_type(&mut item);
                    keep("items", item.into());
                }
                ("additionalProperties", Value::Object(inner)) if !inner.is_empty() => {
                    keep(keyword, self.publish_typed(value, depth)?);
                }
                ("format", Value::String(format)) if !STANDARD_FORMATS.contains(&format.as_str()) => {}
                ("additionalProperties", Value::Bool(false)) | ("description", Value::String(_)) => {
                    keep(keyword, value.clone());
                }
                ("required", Value::Array(names)) if names.iter().all(Value::is_string) => {
                    _ = keep(keyword, value.clone())
                }
                _ if !value.is_null() && REPEATED.iter().any(|(repeated, _)| repeated == keyword) => {
                    keep(keyword, value.clone());
                }
                _ => {}
            }
        }
        // An explicit type outranks one that was inferred from values.
        if let Some(kind) = schema.get("type").filter(|kind| kind.is_string()) {
            published.shift_insert(0, "type".into(), kind.clone());
        }
        for part in inherited {
            merge(&mut published, part);
        }
        if published.contains_key("properties") {
            published.entry("type").or_insert(json!("object"));
        }
        Ok(published)
    }

    fn properties(&mut self, properties: &'a JsonObject, depth: usize) -> Result<Value, String> {
        let allowed = properties.iter().filter(|(_, property)| **property != json!(false));
        allowed
            .map(|(key, property)| match is_property_key(key) {
                true => Ok((key.clone(), self.publish_typed(property, depth)?)),
                false => {
                    Err(format!("the property {key:?} must have 1 to 64 of the characters A-Z, a-z, 0-9, _, . and -"))
                }
            })
            .collect()
    }

    fn inline(&mut self, reference: &'a str, depth: usize) -> Result<JsonObject, String> {
        if reference == "#" || self.open_references.contains(&reference) {
            return Ok(typed("object"));
        }
        let target = resolve(self.root, reference)
            .ok_or_else(|| format!("the reference {reference:?} does not point inside this schema"))?;
        self.inlined_bytes += target.to_string().len();
        if self.inlined_bytes > MAX_INLINED_BYTES {
            return Err(format!("its references add up to more than {} MiB", MAX_INLINED_BYTES >> 20));
        }
        self.open_references.push(reference);
        let inlined = self.publish(target, depth);
        self.open_references.pop();
        inlined
    }

    fn alternatives(&mut self, branches: &'a [Value], depth: usize) -> Result<JsonObject, String> {
        let mut published = Vec::new();
        for branch in branches {
            let branch = self.publish(branch, depth)?;
            if branch.get("type") != Some(&json!("null")) && !published.contains(&branch) {
                published.push(branch);
            }
        }
        if published.len() <= 1 {
            return Ok(published.pop().unwrap_or_default());
        }
        let kind = published[0]
            .get("type")
            .cloned()
            .filter(|kind| published.iter().all(|branch| branch.get("type") == Some(kind)));
        if kind.is_some() && published.iter().all(|branch| branch.contains_key("enum")) {
            return Ok(join_enumerations(&published));
        }
        for branch in &mut published {
            if branch.contains_key("required") {
                branch.entry("type").or_insert(json!("object"));
            }
            ensure_type(branch);
        }
        let mut union = JsonObject::from_iter(kind.map(|kind| ("type".into(), kind)));
        union.insert("anyOf".into(), published.into());
        Ok(union)
    }
}

fn ensure_type(schema: &mut JsonObject) {
    if !schema.contains_key("type") && !schema.contains_key("anyOf") {
        schema.insert("anyOf".into(), any_value());
    }
    if schema.get("type") == Some(&json!("array")) {
        schema.entry("items").or_insert_with(|| json!({"anyOf": any_value()}));
    }
}

/// Adds what `target` lacks from `part`.
fn merge(target: &mut JsonObject, part: JsonObject) {
    for (keyword, value) in part {
        match (keyword.as_str(), target.get_mut(&keyword), value) {
            ("properties", Some(Value::Object(known)), Value::Object(more)) => {
                for (key, property) in more {
                    match (known.get_mut(&key).and_then(|known| known.get_mut("enum")), property.get("enum")) {
                        (Some(Value::Array(values)), Some(Value::Array(others))) => extend_unique(values, others),
                        _ => _ = known.entry(key).or_insert(property),
                    }
                }
            }
            ("required", Some(Value::Array(known)), Value::Array(more)) => extend_unique(known, &more),
            ("description", Some(Value::String(known)), Value::String(more)) if !known.contains(&more) => {
                *known = format!("{known} {more}");
            }
            (_, Some(_), _) => {}
            (_, None, value) => _ = target.insert(keyword, value),
        }
    }
}

fn extend_unique(values: &mut Vec<Value>, more: &[Value]) {
    for value in more {
        if !values.contains(value) {
            values.push(value.clone());
        }
    }
}

fn plain_type(declared: &Value) -> Result<JsonObject, String> {
    let names = declared.as_array().map_or(std::slice::from_ref(declared), Vec::as_slice);
    let mut kinds = Vec::new();
    for name in names {
        match name.as_str() {
            Some("null") if names.len() > 1 => {}
            Some(kind) if SCALAR_TYPES.contains(&kind) || ["object", "array", "null"].contains(&kind) => {
                kinds.push(kind)
            }
            _ => return Err(format!("{name} is not a JSON Schema type")),
        }
    }
    Ok(match kinds[..] {
        [] => return Err(format!("{declared} is not a JSON Schema type")),
        [kind] => typed(kind),
        _ => JsonObject::from_iter([("anyOf".into(), kinds.into_iter().map(branch_of_type).collect())]),
    })
}

fn enumeration(values: &[Value]) -> JsonObject {
    let values: Vec<Value> = values.iter().filter(|value| !value.is_null()).cloned().collect();
    let kind = match values.first() {
        None => return typed("null"),
        Some(_) if values.iter().all(Value::is_string) => "string",
        Some(_) if values.iter().all(Value::is_boolean) => "boolean",
        Some(_) if values.iter().all(Value::is_i64) => "integer",
        Some(_) if values.iter().all(Value::is_number) => "number",
        Some(_) => return JsonObject::new(),
    };
    let mut schema = typed(kind);
    schema.insert("enum".into(), values.into());
    schema
}

/// Turns one documented constant per branch, as schemars writes a Rust enum, into one `enum`.
fn join_enumerations(branches: &[JsonObject]) -> JsonObject {
    let values: Vec<Value> =
        branches.iter().filter_map(|branch| branch["enum"].as_array()).flatten().cloned().collect();
    let meanings: Vec<String> = branches
        .iter()
        .filter_map(|branch| Some(format!("{}: {}", branch["enum"].get(0)?, branch.get("description")?.as_str()?)))
        .collect();
    let mut schema = enumeration(&values);
    if !meanings.is_empty() {
        schema.insert("description".into(), meanings.join(" ").into());
    }
    schema
}

fn repeat_bounds(schema: &mut JsonObject) {
    let bounds: Vec<String> = REPEATED
        .iter()
        .filter_map(|(keyword, words)| Some(words.replace("{}", &schema.get(*keyword)?.to_string())))
        .collect();
    if !bounds.is_empty() {
        let description = schema.get("description").and_then(Value::as_str).unwrap_or_default();
        let description = format!("{description} ({})", bounds.join("; "));
        schema.insert("description".into(), description.trim_start().into());
    }
}

fn any_value() -> Value {
    ["string", "number", "boolean", "object", "array"].into_iter().map(branch_of_type).collect()
}

fn branch_of_type(kind: &str) -> Value {
    match kind {
        "array" => {
            json!({"type": "array", "items": {"anyOf": [{"type": "string"}, {"type": "number"}, {"type": "boolean"}, {"type": "object"}]}})
        }
        _ => typed(kind).into(),
    }
}

fn typed(kind: &str) -> JsonObject {
    JsonObject::from_iter([("type".into(), kind.into())])
}

/// Whether every client accepts this as the name of an argument.
pub fn is_property_key(key: &str) -> bool {
    (1..=64).contains(&key.len()) && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}
