//! Turns an operation's parameters and body into a tool's arguments.

use anyhow::{Result, bail, ensure};
use bulkhead_general::model::{BODY, Body, Form, Parameter, Place, REPLY_FIELDS, REPLY_OFFSET, SAVE_TO, Source, Style};
use bulkhead_manifest::JsonObject;
use serde_json::{Value, json};

use crate::document::Document;
use crate::{names, schema, standard};

const MAX_DESCRIPTION_BYTES: usize = 300;
/// OpenAPI ignores the first three, and Bulkhead keeps the others for itself.
const OWN_HEADERS: [&str; 10] = [
    "accept",
    "authorization",
    "content-type",
    "accept-encoding",
    "connection",
    "content-length",
    "cookie",
    "host",
    "if-range",
    "range",
];
/// In a parameter's name, these tell of a value that can hold slashes.
const SLASHED_WORDS: [&str; 5] = ["path", "filename", "ref", "branch", "tag"];

pub struct Arguments<'a> {
    pub document: &'a Document,
    pub fixed: &'a JsonObject,
    /// The author's list, if there is one.
    pub slashes: Option<&'a [String]>,
    /// The header and the query parameter that hold a credential.
    pub credentials: Vec<&'a str>,
    pub properties: JsonObject,
    pub required: Vec<String>,
    /// The keys of `fixed` that have found their place.
    pub used: Vec<String>,
}

impl Arguments<'_> {
    pub fn add(&mut self, argument: &str, schema: impl Into<Value>, is_required: bool) {
        self.properties.insert(argument.into(), schema.into());
        self.required.extend(is_required.then(|| argument.into()));
    }

    pub fn schema(&self) -> JsonObject {
        let schema = json!({"type": "object", "properties": self.properties, "required": self.required, "additionalProperties": false});
        schema.as_object().cloned().unwrap_or_default()
    }

    /// `None` for one that is left out.
    pub fn parameter(&mut self, declared: &standard::Parameter) -> Result<Option<Parameter>> {
        let name = &declared.name;
        let is = |names: &[&str]| names.iter().any(|own| own.eq_ignore_ascii_case(name));
        let place = match declared.place.as_str() {
            "path" if self.takes_slashes(declared) => Place::SlashedPath,
            "path" => Place::Path,
            _ if is(&self.credentials) => return Ok(None),
            "query" => Place::Query,
            "header" if !is(&OWN_HEADERS) => Place::Header,
            "cookie" if declared.required => bail!("it needs the cookie {name}"),
            _ => return Ok(None),
        };
        let stated = declared.content.values().next().map_or(&declared.schema, |media| &media.schema);
        let mut schema = schema::simplified(self.document, stated);
        schema::for_request(&mut schema, &[]);
        let style = style(declared, &schema)?;
        if let Some(value) = self.fixed.get(name) {
            self.used.push(name.clone());
            return Ok(Some(Parameter { name: name.clone(), place, style, source: Source::Fixed(value.clone()) }));
        }
        let mut argument = names::argument(name);
        while [BODY, SAVE_TO, REPLY_FIELDS, REPLY_OFFSET].contains(&&*argument)
            || self.properties.contains_key(&argument)
        {
            argument += &format!("_{}", declared.place);
        }
        describe(&mut schema, &declared.description);
        self.add(&argument, schema, declared.required);
        let source = if declared.required { Source::Required(argument) } else { Source::Optional(argument) };
        Ok(Some(Parameter { name: name.clone(), place, style, source }))
    }

    pub fn body(&mut self, declared: &standard::Payload) -> Result<Option<Body>> {
        let Some((media_type, media)) = declared.content.iter().min_by_key(|(kind, _)| preference(kind)) else {
            return Ok(None);
        };
        let mut schema = schema::simplified(self.document, &media.schema);
        let fields = schema.get("properties").and_then(Value::as_object);
        let fixed: JsonObject = self
            .fixed
            .clone()
            .into_iter()
            .filter(|(name, _)| fields.is_some_and(|fields| fields.contains_key(name)))
            .collect();
        self.used.extend(fixed.keys().cloned());
        schema::for_request(&mut schema, &fixed.keys().collect::<Vec<_>>());
        let is_string = schema.get("type").is_none_or(|kind| kind == "string");
        let (form, media_type) = match media_type.to_lowercase().as_str() {
            "*/*" | "application/*" if schema::is_file(&schema) => (Form::File, "application/octet-stream"),
            "" | "*/*" | "application/*" => (Form::Json, "application/json"),
            kind if kind.contains("json") && !kind.contains("ndjson") && !schema::is_file(&schema) => {
                (Form::Json, &**media_type)
            }
            // JSON is YAML too.
            kind if kind.contains("yaml") && !is_string => (Form::Json, &**media_type),
            kind if kind.starts_with("application/x-www-form-urlencoded") => (Form::UrlEncoded, &**media_type),
            kind if kind.starts_with("multipart/form-data") => (Form::Multipart(files_in(&mut schema)), &**media_type),
            kind if (kind.starts_with("text/") && is_string || kind.starts_with("text/plain"))
                && !schema::is_file(&schema) =>
            {
                (Form::Text, &**media_type)
            }
            kind if (is_string || kind.ends_with("octet-stream")) && !kind.starts_with("multipart/") => {
                (Form::File, if kind.contains('*') { "application/octet-stream" } else { media_type })
            }
            kind => bail!("its body is {kind}, which Bulkhead cannot write"),
        };
        describe(&mut schema, &declared.description);
        if matches!(form, Form::File | Form::Text) {
            ensure!(fixed.is_empty(), "its body has no fields to fix");
            schema.insert("type".into(), "string".into());
        }
        if form == Form::File {
            as_path(&mut schema);
        }
        let needs_fields = schema.get("required").and_then(Value::as_array).is_some_and(|names| !names.is_empty());
        // Many documents forget to say that a body is required.
        self.add(BODY, schema, needs_fields || declared.required && fixed.is_empty());
        Ok(Some(Body { media_type: media_type.into(), form, is_required: declared.required, fixed }))
    }

    fn takes_slashes(&self, standard::Parameter { name, description, .. }: &standard::Parameter) -> bool {
        let is_likely = || {
            let last = heck::ToSnakeCase::to_snake_case(name.as_str());
            let last = last.trim_end_matches("_name");
            SLASHED_WORDS.iter().any(|word| last.ends_with(word))
                || description.to_lowercase().replace('-', " ").contains("url encoded")
        };
        self.slashes.map_or_else(is_likely, |listed| listed.contains(name))
    }
}

/// Lower is better. A merge patch is an object like any other, and a JSON Patch is not.
fn preference(media_type: &str) -> usize {
    const ORDER: [&str; 7] = [
        "application/json",
        "application/merge-patch+json",
        "+json",
        "*/*",
        "multipart/form-data",
        "urlencoded",
        "text/",
    ];
    let bare = media_type.split(';').next().unwrap_or_default().trim();
    ORDER
        .iter()
        .position(|known| bare.ends_with(known) || known.ends_with('/') && bare.starts_with(known))
        .unwrap_or(ORDER.len())
}

fn style(declared: &standard::Parameter, schema: &JsonObject) -> Result<Style> {
    let schema = Value::from(schema.clone());
    let may_be = |wanted: &str| {
        let branches = schema["anyOf"].as_array().into_iter().flatten().chain([&schema]);
        branches
            .map(|branch| &branch["type"])
            .any(|kind| kind == wanted || kind.as_array().is_some_and(|kinds| kinds.contains(&wanted.into())))
    };
    Ok(match (declared.style.as_deref(), declared.explode) {
        (Some(style @ ("matrix" | "label")), _) => bail!("its parameter {} has the style {style}", declared.name),
        _ if declared.content.keys().any(|kind| kind.contains("json")) => Style::Json,
        _ if !may_be("array") && !may_be("object") => {
            if may_be("string") {
                Style::Text
            } else {
                Style::Scalar
            }
        }
        (Some("deepObject"), _) => Style::Brackets,
        (_, Some(true)) | (None | Some("form"), None) => Style::Repeated,
        (Some("spaceDelimited"), _) => Style::Joined(' '),
        (Some("pipeDelimited"), _) => Style::Joined('|'),
        _ => Style::Joined(','),
    })
}

fn describe(schema: &mut JsonObject, description: &str) {
    if !description.trim().is_empty() {
        schema.insert("description".into(), schema::brief(description, MAX_DESCRIPTION_BYTES).into());
    }
}

fn files_in(schema: &mut JsonObject) -> Vec<String> {
    let fields = schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten();
    let fields =
        fields.filter_map(|(name, field)| Some((name, field.as_object_mut().filter(|field| schema::is_file(field))?)));
    let files = fields.map(|(name, field)| {
        as_path(field);
        name.clone()
    });
    files.collect()
}

fn as_path(schema: &mut JsonObject) {
    let own = schema.get("description").and_then(Value::as_str).unwrap_or_default();
    let description = format!("The path of a file to upload, and not its contents. {own}");
    schema.retain(|keyword, _| keyword == "type" || keyword == "items");
    schema.insert("description".into(), description.trim_end().into());
}
