//! Asks the model that the environment, or else the repository's config, names.

use std::io::{Read, Write};
use std::net::TcpStream;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::project::Project;
use crate::variable;

pub struct Model {
    name: String,
    url: String,
    credential: String,
}

pub struct Turn {
    pub prose: Option<String>,
    pub calls: Vec<(String, Value)>,
}

impl Model {
    pub fn choose(project: Project) -> Result<Self> {
        let name = variable("COPPERHEAD_MODEL").or(project.model).context("no model configured: set one")?;
        let required = |name: &str| variable(name).with_context(|| format!("{name} is not set"));
        let (url, credential) = if name.starts_with("compat:") {
            let key = variable("COPPERHEAD_API_KEY_ENV").or(project.api_key_env).unwrap_or("OPENAI_API_KEY".into());
            let base = variable("COPPERHEAD_BASE_URL").or(project.base_url).context("compat requires an endpoint")?;
            let key = std::env::var(key).unwrap_or("none".into());
            ensure!(!key.is_empty(), "a key may be unset, but not empty");
            (base + "/chat/completions", format!("Authorization: Bearer {key}"))
        } else if name.starts_with("claude") {
            (required("ANTHROPIC_BASE_URL")? + "/v1/messages", format!("X-Api-Key: {}", required("ANTHROPIC_API_KEY")?))
        } else {
            let credential = format!("Authorization: Bearer {}", required("OPENAI_API_KEY")?);
            (required("OPENAI_BASE_URL")? + "/chat/completions", credential)
        };
        Ok(Self { name: name.trim_start_matches("compat:").into(), url, credential })
    }

    pub fn ask(&self, messages: &[Value]) -> Result<Turn> {
        let reply = self.post(&json!({"model": self.name, "messages": messages}).to_string())?;
        let items = |list: &Value| list.as_array().cloned().unwrap_or_default().into_iter();
        let message = &reply["choices"][0]["message"];
        let openai = items(&message["tool_calls"]).filter_map(|call| {
            let arguments = serde_json::from_str(call["function"]["arguments"].as_str()?).ok()?;
            Some((call["function"]["name"].as_str()?.into(), arguments))
        });
        let anthropic =
            items(&reply["content"]).filter_map(|call| Some((call["name"].as_str()?.into(), call["input"].clone())));
        Ok(Turn { prose: message["content"].as_str().map(Into::into), calls: openai.chain(anthropic).collect() })
    }

    /// In HTTP/1.0, so that the reply ends with the connection.
    fn post(&self, body: &str) -> Result<Value> {
        let (address, path) = self.url.trim_start_matches("http://").split_once('/').context("no path")?;
        let mut stream = TcpStream::connect(address)?;
        let headers = format!("Host: {address}\r\n{}\r\nContent-Type: application/json", self.credential);
        stream.write_all(
            format!("POST /{path} HTTP/1.0\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes(),
        )?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply)?;
        let (head, body) = reply.split_once("\r\n\r\n").context("no reply")?;
        let status = head.split(' ').nth(1).unwrap_or_default();
        ensure!(status == "200", "{status} {body}");
        Ok(serde_json::from_str(body)?)
    }
}
