//! Kubernetes objects, by what identifies them.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::{Value, json};

pub type Objects = BTreeMap<ObjectId, Value>;

/// One without a namespace counts as being in the release's, also if its kind has none.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectId {
    pub kind: String,
    pub name: String,
    pub namespace: String,
    pub group: String,
    pub is_elsewhere: bool,
}

impl ObjectId {
    pub fn of(object: &Value, own_namespace: &str) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let namespace = object["metadata"]["namespace"].as_str().filter(|named| !named.is_empty());
        Self {
            kind: text(&object["kind"]),
            name: text(&object["metadata"]["name"]),
            namespace: namespace.unwrap_or(own_namespace).into(),
            group: text(&object["apiVersion"]).split_once('/').map(|(group, _)| group.into()).unwrap_or_default(),
            is_elsewhere: namespace.is_some_and(|named| named != own_namespace),
        }
    }

    /// Enough for kubectl to find it.
    pub fn reference(&self, object: &Value) -> Value {
        let metadata = json!({"name": self.name, "namespace": self.namespace});
        json!({"apiVersion": object["apiVersion"], "kind": self.kind, "metadata": metadata})
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let namespace = if self.is_elsewhere { format!("{}/", self.namespace) } else { String::new() };
        write!(formatter, "{} {namespace}{}", self.kind, self.name)
    }
}

pub fn by_id(objects: impl IntoIterator<Item = Value>, namespace: &str) -> Objects {
    objects.into_iter().map(|object| (ObjectId::of(&object, namespace), object)).collect()
}

/// With the items in place of each list, and without empty documents.
pub fn flattened(documents: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let unpack = |mut document: Value| match document["kind"].as_str() {
        Some(kind) if kind.ends_with("List") && document["items"].is_array() => {
            flattened(document["items"].as_array_mut().map(std::mem::take).unwrap_or_default())
        }
        Some(_) if document["metadata"].is_object() => vec![document],
        _ => Vec::new(),
    };
    documents.into_iter().flat_map(unpack).collect()
}

pub fn list(items: Vec<Value>) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()
}

pub fn annotation<'a>(object: &'a Value, name: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][name].as_str()
}
