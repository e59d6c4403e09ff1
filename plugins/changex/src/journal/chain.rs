//! The two hash chains: changex-core's over the events, and our seals over every line.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Event;

pub fn event_hash(event: &Event) -> String {
    let hashed = json!({
        "type": "op",
        "op_id": event.op_id,
        "seq": event.seq,
        "ts": event.ts,
        "op_schema_version": event.op_schema_version,
        "provenance": event.provenance,
        "target": event.target,
        "op": event.op,
    });
    sha256(format!("{}{}", event.prev_hash.as_deref().unwrap_or_default(), canonical(hashed)).as_bytes())
}

/// The seal of a line, given that of the line before it. Lines that others wrote carry none, and count all the same.
pub fn seal(previous: &str, mut line: Value) -> String {
    line.as_object_mut().map(|fields| fields.shift_remove("seal"));
    sha256(format!("{previous}{}", canonical(line)).as_bytes())
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Orders keys as RFC 8785 does. serde_json already writes strings and integers as it asks.
fn canonical(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(canonical).collect(),
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.into_iter().map(|(key, field)| (key, canonical(field))).collect();
            fields.sort_by(|(a, _), (b, _)| a.encode_utf16().cmp(b.encode_utf16()));
            fields.into_iter().collect()
        }
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn event(seq: u64, op: Value, prev_hash: Option<&str>) -> Event {
        let ts = "2026-01-02T03:04:05.000006Z";
        let event = json!({
            "op_id": format!("o{seq}"), "seq": seq, "ts": ts, "op_schema_version": "0.3",
            "provenance": {"ts": ts, "session_id": "s", "unknown": "is not hashed"},
            "target": {"node_id": "p:00000001", "node_kind": "paragraph", "path": "/body/p[1]"},
            "op": op, "hash": "", "prev_hash": prev_hash, "author": "Supplier counsel",
        });
        serde_json::from_value(event).unwrap()
    }

    #[test]
    fn changex_hashes_agree_with_changex_core() {
        let replace = json!({"kind": "text.replace", "node_id": "p:00000001", "before": "quick", "after": "é\t\"😀\""});
        let first = event_hash(&event(1, replace, None));
        assert_eq!(first, "952b6b68ae73812d3c2be127c7cec4b4475ca83532d0f98b36a12585af7bcee0");
        let delete = json!({"kind": "text.delete", "node_id": "p:00000001", "before": "lazy "});
        let second = event_hash(&event(2, delete, Some(&first)));
        assert_eq!(second, "b5ce8d60adc670de8ce17ab158b60ec6b00a722edb64f6923f6804f26a743460");
    }

    #[test]
    fn changex_keys_sort_by_utf16_units() {
        assert_eq!(canonical(json!({"\u{FB33}": 1, "😀": 2})).to_string(), "{\"😀\":2,\"\u{FB33}\":1}");
    }
}
