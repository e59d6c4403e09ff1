//! A tool's secret fields. Each is a path of names, in which `*` stands for every item of a list or a map.

use serde_json::Value;

use crate::Tool;

const EVERY: &str = "*";

impl Tool {
    /// Puts `mask` in the place of each secret value, and returns those with their paths.
    pub fn take_secrets(&self, arguments: &mut Value, mask: &str) -> Vec<(String, Value)> {
        let mut taken = Vec::new();
        for field in &self.secret {
            take(arguments, &field.split('.').collect::<Vec<_>>(), "", mask, &mut taken);
        }
        taken
    }

    /// A misspelt field would be shown, and nobody would notice.
    pub(crate) fn check_secret_fields(&self) -> Result<(), String> {
        if self.secret.is_empty() {
            return Ok(());
        }
        let schema = Value::Object(self.published_schemas().map_err(|fault| fault.to_string())?.0);
        match self.secret.iter().find(|field| !can_have(&schema, &field.split('.').collect::<Vec<_>>())) {
            Some(field) => Err(format!("its secret field `{field}` is not among its arguments")),
            None => Ok(()),
        }
    }
}

fn take(value: &mut Value, rest: &[&str], path: &str, mask: &str, taken: &mut Vec<(String, Value)>) {
    let Some((wanted, rest)) = rest.split_first() else {
        if !value.is_null() {
            taken.push((path.into(), std::mem::replace(value, mask.into())));
        }
        return;
    };
    let children: Vec<(String, &mut Value)> = match value {
        Value::Object(fields) => fields.iter_mut().map(|(name, child)| (name.clone(), child)).collect(),
        Value::Array(items) => items.iter_mut().enumerate().map(|(index, child)| (index.to_string(), child)).collect(),
        _ => Vec::new(),
    };
    for (name, child) in children.into_iter().filter(|(name, _)| name == wanted || *wanted == EVERY) {
        take(child, rest, &if path.is_empty() { name } else { format!("{path}.{name}") }, mask, taken);
    }
}

fn can_have(schema: &Value, path: &[&str]) -> bool {
    let Some((name, rest)) = path.split_first() else { return true };
    let branches: Vec<_> =
        ["anyOf", "oneOf", "allOf"].iter().filter_map(|key| schema[key].as_array()).flatten().collect();
    let (properties, items) = (schema["properties"].as_object(), schema.get("items"));
    let others = schema.get("additionalProperties").filter(|others| others.is_object());
    let is_free = schema.get("type").is_none_or(|kind| kind.to_string().contains("object"))
        && (properties, items, others) == (None, None, None)
        && branches.is_empty();
    let named = properties.into_iter().flatten().filter(|(key, _)| key == name || *name == EVERY);
    let mut children = named.map(|(_, child)| child).chain(items.filter(|_| *name == EVERY)).chain(others);
    is_free || children.any(|child| can_have(child, rest)) || branches.iter().any(|branch| can_have(branch, path))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn tool(secret: &[&str]) -> Tool {
        let login = json!({"type": "object", "properties": {"name": {"type": "string"}, "token": {"type": "string"}}});
        let properties = json!({
            "password": {"type": "string"},
            "users": {"type": "array", "items": login},
            "values": {"type": "object"},
        });
        let schema = json!({"type": "object", "properties": properties});
        serde_json::from_value(json!({"name": "t", "description": "T.", "input_schema": schema, "secret": secret}))
            .unwrap()
    }

    #[test]
    fn takes_each_secret_that_is_there() {
        let mut arguments = json!({"users": [{"name": "a", "token": "x"}, {"name": "b"}], "values": {"db": [1]}});
        let taken = tool(&["password", "users.*.token", "values"]).take_secrets(&mut arguments, "?");
        assert_eq!(taken, [("users.0.token".into(), json!("x")), ("values".into(), json!({"db": [1]}))]);
        assert_eq!(arguments, json!({"users": [{"name": "a", "token": "?"}, {"name": "b"}], "values": "?"}));
    }

    #[test]
    fn refuses_a_field_that_the_arguments_cannot_have() {
        assert_eq!(tool(&["password", "users.*.token", "values.db.password"]).check_secret_fields(), Ok(()));
        for wrong in ["pasword", "password.x", "users.token", "users.*.tokn", ""] {
            assert!(tool(&[wrong]).check_secret_fields().is_err(), "{wrong}");
        }
    }
}
