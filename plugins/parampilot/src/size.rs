use serde::Serialize;

/// The length of a value as compact JSON.
pub fn size(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}
