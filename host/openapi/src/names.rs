//! Names that every client accepts, from a document's own.

use std::collections::BTreeSet;

use heck::ToSnakeCase;

use crate::document::Listed;

const MAX_TOOL_NAME_LENGTH: usize = 48;
/// For a number that tells two of a name apart.
const SUFFIX_LENGTH: usize = 3;

/// From the operation's id, or else from its request.
pub fn full(listed: &Listed) -> String {
    let ascii = |text: &str| text.replace(|one: char| !one.is_ascii(), " ").to_snake_case();
    let from_id = listed.id().map(ascii).filter(|name| name.starts_with(|first: char| first.is_ascii_lowercase()));
    from_id.unwrap_or_else(|| ascii(&listed.request().replace('{', "by ")))
}

/// One that is not `taken`, and fits behind the plugin's name. The longest words lose their ends first.
pub fn fitting(full: &str, plugin: &str, taken: &BTreeSet<String>) -> String {
    let room = MAX_TOOL_NAME_LENGTH - plugin.len() - 1;
    let within = |room: usize| {
        let mut words: Vec<String> = full.split('_').map(Into::into).collect();
        while words.join("_").len() > room
            && let Some(longest) = words.iter_mut().rev().max_by_key(|word| word.len()).filter(|word| word.len() > 4)
        {
            longest.pop();
        }
        words.join("_").chars().take(room).collect::<String>().trim_end_matches('_').to_owned()
    };
    let numbered = (2..).map(|number| format!("{}_{number}", within(room - SUFFIX_LENGTH - usize::from(number > 99))));
    [within(room)].into_iter().chain(numbered).find(|name| !taken.contains(name)).unwrap_or_default()
}

/// An argument's name for a parameter such as `filter[state]` or `$top`.
pub fn argument(parameter: &str) -> String {
    let plain = parameter.replace(|one: char| !one.is_ascii_alphanumeric() && !"_.-".contains(one), "_");
    Some(plain.trim_matches('_')).filter(|name| !name.is_empty()).unwrap_or("parameter").chars().take(56).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_keeps_all_its_words_and_is_unique() {
        let full = "read_admissionregistration_v1_validating_admission_policy_binding";
        let first = fitting(full, "k8s", &BTreeSet::new());
        assert!(first.len() == 44 && first.starts_with("read_admiss") && first.contains("_policy_bindin"), "{first}");
        let second = fitting(full, "k8s", &[first.clone()].into());
        assert!(second != first && second.len() <= 44, "{second}");
    }
}
