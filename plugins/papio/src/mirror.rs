//! One tool for each command, in place of the facade.

use bulkhead_sdk::Tool;
use serde_json::{Map, Value, json};

use crate::invocation::Invocation;
use crate::table::{self, Command, Kind};

pub fn tools() -> impl Iterator<Item = Tool> {
    table::commands().map(|command| {
        let previews = command.approval().is_some();
        let run = move |mut flags: Map<String, Value>| {
            let args = flags.shift_remove("args").unwrap_or_default();
            Invocation::new(command, &flags, args.as_str().unwrap_or_default())?.run(previews)
        };
        let tool = Tool::new(command.tool_name(), run)
            .exact_numbers()
            .description(command.summary)
            .input_schema(|| schema(command))
            .when("surface", "mirror");
        let tool = if previews { tool.previews() } else { tool };
        match command.read_only {
            true if command.name == "search" => tool.read_only().open_world(),
            true if command.writes_nothing() => tool.read_only(),
            true => tool,
            false => tool.destructive().open_world(),
        }
    })
}

fn schema(command: &Command) -> Map<String, Value> {
    let flags = command.flags.iter().filter(|flag| !flag.is_refused).map(|flag| {
        let mut property = match flag.kind {
            Kind::Bool => json!({"type": "boolean"}),
            Kind::Int | Kind::Int64 | Kind::Float => json!({"type": "number"}),
            Kind::Csv | Kind::Repeated => json!({"type": ["string", "array"], "items": {"type": "string"}}),
            Kind::Text | Kind::Input | Kind::Output => json!({"type": "string"}),
        };
        property["description"] = match flag.default {
            "" | "0" | "false" | "[]" => flag.description.into(),
            default => format!("{} (default {default})", flag.description).into(),
        };
        (flag.name.to_owned(), property)
    });
    let args = (!command.args.is_empty()).then(|| json!({"type": "string", "description": command.usage()}));
    let properties: Map<String, Value> = flags.chain(args.map(|args| ("args".into(), args))).collect();
    let mut schema =
        Map::from_iter([("properties".into(), properties.into()), ("additionalProperties".into(), false.into())]);
    // Clients are not shown patterns. So a withheld flag is not offered, yet reaches `Invocation`, which says why.
    for flag in command.flags.iter().filter(|flag| flag.is_refused) {
        schema.entry("patternProperties").or_insert(json!({}))[format!("^{}$", flag.name)] = json!({});
    }
    schema
}
