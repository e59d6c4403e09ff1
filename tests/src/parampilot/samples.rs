//! A small campaign: one input `x`, and one output `y`.

use std::ops::Range;

use serde_json::{Value, json};

pub fn domain(low: f64, high: f64) -> Value {
    json!({
        "inputs": {"type": "Inputs", "features": [{"type": "ContinuousInput", "key": "x", "bounds": [low, high]}]},
        "outputs": {"type": "Outputs", "features": [
            {"type": "ContinuousOutput", "key": "y", "objective": {"type": "MaximizeObjective"}},
        ]},
    })
}

pub fn strategy(seed: u32) -> Value {
    json!({"type": "RandomStrategy", "seed": seed, "domain": domain(0.5, 9.5)})
}

/// A request for a configured campaign.
pub fn bundle() -> Value {
    json!({"name": "Yield", "domain": domain(0.5, 9.5), "strategy": strategy(1), "additional_fields": {"fields": []}})
}

/// Measured experiments, whose lab codes hold these numbers.
pub fn rows(numbers: Range<u32>) -> Vec<Value> {
    let row = |number| json!({"labcode": format!("run-{number}"), "inputs": {"x": 1.5}, "outputs": {"y": number}});
    numbers.map(row).collect()
}
