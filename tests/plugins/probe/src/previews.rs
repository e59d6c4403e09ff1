use bulkhead_sdk::files::Dir;
use bulkhead_sdk::{Error, Preview, Tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

const WORK: Dir = Dir("work");

pub fn tools() -> [Tool; 2] {
    let declared = Tool::new("publish", publish).approval("Replaces the file.").previews();
    [declared.secret("password").secret("rows.*.token"), Tool::new("publish_undeclared", publish)]
}

/// Replaces a file after a preview.
#[derive(Deserialize, JsonSchema)]
struct Publish {
    path: String,
    #[serde(default)]
    text: String,
    #[serde(default)]
    rows: Vec<Row>,
    password: Option<String>,
    fault: Option<Fault>,
}

#[derive(Deserialize, JsonSchema)]
struct Row {
    name: String,
    token: Option<String>,
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Fault {
    WriteFirst,
    NoPreview,
    Twice,
    Huge,
}

fn publish(Publish { path, text, rows, password, fault }: Publish) -> Result<Value, Error> {
    let (old, mut file) = WORK.open(&path)?;
    let old = String::from_utf8_lossy(&old);
    let mut preview = Preview::new(format!("Publish {path}")).fact("Login", password.unwrap_or("none".into()));
    if !rows.is_empty() {
        preview =
            preview.table(["name", "token"], rows.into_iter().map(|row| [row.name, row.token.unwrap_or_default()]));
    }
    preview = preview.diff(format!("-{}\n+{text}", old.lines().next().unwrap_or_default()));
    match fault {
        Some(Fault::WriteFirst) => file.save(b"too early")?,
        Some(Fault::NoPreview) => return Ok(json!(old)),
        Some(Fault::Twice) => preview.clone().give(&())?,
        Some(Fault::Huge) => preview = preview.diff("x".repeat(5 << 20)),
        None => {}
    }
    preview.give(&file.sha256())?;
    Ok(json!(file.save(text.as_bytes())?))
}
