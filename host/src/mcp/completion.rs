//! Suggestions for an argument that the user is typing. They come from the manifest, so no plugin runs.

use rmcp::model::{CompleteRequestParams, CompleteResult, CompletionInfo, Reference};

use crate::registry::Served;
use crate::text;

/// Fails if the request names something that is not served.
pub fn complete(served: &Served, request: &CompleteRequestParams) -> Result<CompleteResult, String> {
    let choices = match &request.r#ref {
        Reference::Prompt(prompt) => choices(served, &prompt.name, &request.argument.name)?,
        // A resource template declares no values.
        _ => &[],
    };
    let typed = request.argument.value.to_lowercase();
    let mut matching: Vec<_> =
        choices.iter().filter(|choice| choice.to_lowercase().starts_with(&typed)).cloned().collect();
    let total = matching.len();
    matching.truncate(CompletionInfo::MAX_VALUES);
    CompletionInfo::with_pagination(matching, Some(total as u32), total > CompletionInfo::MAX_VALUES)
        .map(CompleteResult::new)
}

fn choices<'a>(served: &'a Served, name: &str, argument: &str) -> Result<&'a [String], String> {
    let prompts = served.plugins.iter().flat_map(|plugin| {
        plugin.package.manifest.prompts.iter().map(|prompt| (plugin.public_name(&prompt.name), prompt))
    });
    let Some((_, prompt)) = prompts.clone().find(|(public, _)| public == name) else {
        return Err(text::unknown("prompt", name, prompts.map(|(public, _)| public)));
    };
    match prompt.arguments.iter().find(|declared| declared.name == argument) {
        Some(declared) => Ok(&declared.choices),
        None => Err(text::unknown("argument", argument, prompt.arguments.iter().map(|declared| &declared.name))),
    }
}
