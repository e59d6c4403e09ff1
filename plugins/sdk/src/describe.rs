//! Derives the manifest from a plugin's types. This runs natively, when the plugin is packed.

use std::collections::BTreeMap;
use std::process::ExitCode;

use bulkhead_manifest::{self as manifest, JsonObject, Manifest};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use crate::programs::Shape;

pub(crate) struct Declared {
    toml: &'static str,
    settings: BTreeMap<String, manifest::Setting>,
    pub(crate) shapes: Vec<(&'static str, Shape)>,
}

impl Declared {
    pub(crate) fn new(toml: &'static str) -> Self {
        Self { toml, settings: BTreeMap::new(), shapes: Vec::new() }
    }

    pub(crate) fn add_settings<S: JsonSchema>(&mut self) {
        for (name, mut schema) in properties(&schema_of::<S>()) {
            let setting = manifest::Setting {
                description: take_text(&mut schema, "description").unwrap_or_default(),
                default: schema.shift_remove("default").filter(|default| !default.is_null()),
                env: take_text(&mut schema, "env"),
                requires: take_text(&mut schema, "requires"),
                schema,
            };
            self.settings.insert(name, setting);
        }
    }

    pub(crate) fn into_manifest(
        self,
        tools: impl Iterator<Item = manifest::Tool>,
        prompts: impl Iterator<Item = manifest::Prompt>,
        resources: impl Iterator<Item = manifest::Resource>,
    ) -> Result<Manifest, String> {
        let mut manifest: Manifest = toml::from_str(self.toml).map_err(|error| format!("plugin.toml: {error}"))?;
        manifest.settings.extend(self.settings);
        manifest.tools.extend(tools);
        manifest.prompts.extend(prompts);
        manifest.resources.extend(resources);
        for (slot, shape) in self.shapes {
            add_shape(&mut manifest, slot, shape)?;
        }
        manifest.check().map_err(|error| error.to_string())?;
        for tool in &manifest.tools {
            tool.published_schemas().map_err(|error| error.to_string())?;
        }
        Ok(manifest)
    }
}

/// Prints a manifest as JSON, for `bulkhead plugin pack`.
pub fn print_manifest(manifest: Result<Manifest, String>) -> ExitCode {
    match manifest.and_then(|manifest| serde_json::to_string(&manifest).map_err(|error| error.to_string())) {
        Ok(json) => println!("{json}"),
        Err(fault) => {
            eprintln!("{fault}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

fn add_shape(manifest: &mut Manifest, slot: &str, shape: Shape) -> Result<(), String> {
    let Shape { name, arguments, profiles, read_only, approval, tools, when, background, stdin } = shape;
    let program = manifest.programs.get_mut(slot).ok_or_else(|| format!("plugin.toml has no `programs.{slot}`"))?;
    let arguments = arguments.try_into().map_err(|fault| format!("shape `{name}`: {fault}"))?;
    let shape = manifest::programs::Shape {
        arguments,
        profiles,
        read_only,
        approval,
        tools,
        when: when.into_iter().collect(),
        background,
        stdin,
        ..Default::default()
    };
    match program.shapes.insert(name.clone(), shape) {
        Some(_) => Err(format!("the shape name `{name}` is used twice; rename one")),
        None => Ok(()),
    }
}

pub(crate) fn tool<A: JsonSchema>(name: &str) -> manifest::Tool {
    let mut input_schema = schema_of::<A>();
    let description = take_text(&mut input_schema, "description").unwrap_or_default();
    manifest::Tool { name: name.into(), description, input_schema: input_schema.into(), ..Default::default() }
}

pub(crate) fn prompt<A: JsonSchema>(name: &str) -> manifest::Prompt {
    let mut schema = schema_of::<A>();
    let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    let arguments = properties(&schema).into_iter().map(|(name, mut argument)| manifest::PromptArgument {
        description: take_text(&mut argument, "description").unwrap_or_default(),
        required: required.iter().any(|required| *required == name),
        choices: choices(&argument),
        name,
    });
    manifest::Prompt {
        name: name.into(),
        arguments: arguments.collect(),
        description: take_text(&mut schema, "description").unwrap_or_default(),
    }
}

/// The variants of an enum. With doc comments or inside an `Option`, they are spread over alternatives.
fn choices(schema: &JsonObject) -> Vec<String> {
    let listed = |key| schema.get(key).and_then(Value::as_array).into_iter().flatten();
    let own = listed("enum").chain(schema.get("const")).filter_map(Value::as_str).map(Into::into);
    own.chain(listed("oneOf").chain(listed("anyOf")).filter_map(Value::as_object).flat_map(choices)).collect()
}

fn schema_of<T: JsonSchema>() -> JsonObject {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let settings = settings.with_transform(schemars::transform::RecursiveTransform(unwrap_description));
    let mut schema = std::mem::take(settings.into_generator().into_root_schema_for::<T>().ensure_object());
    schema.shift_remove("title");
    schema
}

/// A doc comment's line breaks only fit it into the source file. Blank lines and list items stay.
fn unwrap_description(schema: &mut schemars::Schema) {
    if let Some(Value::String(description)) = schema.get_mut("description") {
        let paragraphs = description.split("\n\n").map(|paragraph| {
            paragraph
                .split("\n- ")
                .map(|item| item.split_whitespace().collect::<Vec<_>>().join(" "))
                .collect::<Vec<_>>()
                .join("\n- ")
        });
        *description = paragraphs.collect::<Vec<_>>().join("\n\n");
    }
}

fn properties(schema: &JsonObject) -> Vec<(String, JsonObject)> {
    let properties = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
    properties.map(|(name, property)| (name.clone(), property.as_object().cloned().unwrap_or_default())).collect()
}

fn take_text(schema: &mut JsonObject, key: &str) -> Option<String> {
    schema.shift_remove(key)?.as_str().map(Into::into)
}
