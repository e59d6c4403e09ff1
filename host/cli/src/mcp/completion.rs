//! Suggestions for an argument that the user is typing. They come from the manifest, so no plugin runs.

use bulkhead_engine::registry::Snapshot;
use bulkhead_policy::text;
use rmcp::model::{CompleteRequestParams, CompleteResult, CompletionInfo, Reference};

/// Fails if the request names something that is not served.
pub fn complete(snapshot: &Snapshot, request: &CompleteRequestParams) -> Result<CompleteResult, String> {
    let choices = match &request.r#ref {
        Reference::Prompt(prompt) => choices(snapshot, &prompt.name, &request.argument.name)?,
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

fn choices<'a>(snapshot: &'a Snapshot, name: &str, argument: &str) -> Result<&'a [String], String> {
    let prompt = snapshot.prompt(name)?.declared;
    match prompt.arguments.iter().find(|declared| declared.name == argument) {
        Some(declared) => Ok(&declared.choices),
        None => Err(text::unknown("argument", argument, prompt.arguments.iter().map(|declared| &declared.name))),
    }
}
