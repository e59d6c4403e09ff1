//! An OpenAPI document. Each operation is read alone, so that a fault in one costs no other.

use anyhow::{Context, Result, bail, ensure};
use bulkhead_manifest::JsonObject;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use url::Url;

use crate::standard::{Operation, SecurityScheme, Version};

const MAX_BYTES: usize = 64 << 20;
const MAX_HOPS: usize = 16;
const METHODS: [&str; 8] = ["get", "head", "post", "put", "patch", "delete", "options", "trace"];
/// Stands for a server that a document leaves open.
const NO_HOST: &str = "unknown.invalid";

pub struct Document {
    root: Value,
    version: Version,
}

/// An operation as the document lists it.
pub struct Listed<'a> {
    /// In upper case.
    pub method: String,
    pub path: &'a str,
    item: Located<'a>,
    own: Located<'a>,
}

/// A part of the document, and the reference that leads to it.
#[derive(Clone)]
struct Located<'a> {
    value: &'a Value,
    reference: String,
}

impl Document {
    pub fn check_size(bytes: u64) -> Result<()> {
        ensure!(bytes <= MAX_BYTES as u64, "it is larger than {} MiB", MAX_BYTES >> 20);
        Ok(())
    }

    pub fn parse(file_name: &str, bytes: &[u8]) -> Result<Self> {
        let text = str::from_utf8(bytes).context("it is not UTF-8; save it as that")?.trim_start_matches('\u{feff}');
        let root: Value = match file_name.to_lowercase().ends_with(".json") {
            true => serde_json::from_str(text).context("it is not JSON")?,
            false => {
                let options = serde_saphyr::options! {
                    strict_booleans: true,
                    with_snippet: false,
                    budget: serde_saphyr::budget! {
                        max_nodes: MAX_BYTES / 8,
                        max_events: MAX_BYTES / 4,
                        max_total_scalar_bytes: 2 * MAX_BYTES,
                    },
                };
                serde_saphyr::from_str_with_options(text, options).context("it is not YAML")?
            }
        };
        Ok(Self { version: Version::of(&root)?, root })
    }

    pub fn title(&self) -> &str {
        self.root["info"]["title"].as_str().unwrap_or("An HTTP API").trim()
    }

    /// The origin, if the document names one.
    pub fn origin(&self) -> Option<String> {
        let server = self.server_of(&self.root).filter(|server| server.host_str() != Some(NO_HOST))?;
        Some(server.origin().ascii_serialization())
    }

    /// What goes before every path, without a final slash.
    pub(crate) fn base_path(&self) -> String {
        let path =
            self.server_of(&self.root).map(|server| percent_decode_str(server.path()).decode_utf8_lossy().into_owned());
        path.unwrap_or_default().split('/').filter(|part| !part.is_empty()).map(|part| format!("/{part}")).collect()
    }

    pub(crate) fn operations(&self) -> Vec<Listed<'_>> {
        let (paths, mut all) = (self.top().child("paths"), Vec::new());
        for path in paths.value.as_object().into_iter().flat_map(JsonObject::keys).filter(|path| path.starts_with('/'))
        {
            let item = self.follow(paths.child(path)).unwrap_or_else(|_| paths.child(path));
            for method in METHODS.into_iter().filter(|method| item.value[method].is_object()) {
                all.push(Listed { method: method.to_uppercase(), path, own: item.child(method), item: item.clone() });
            }
        }
        all
    }

    /// The paths whose operations lie in other files.
    pub(crate) fn unreadable_paths(&self) -> Vec<(String, String)> {
        let paths = self.top().child("paths");
        let keys = paths.value.as_object().into_iter().flat_map(JsonObject::keys);
        keys.filter_map(|path| Some((path.clone(), self.follow(paths.child(path)).err()?.to_string()))).collect()
    }

    /// In the form of OpenAPI 3.1. A schema stays where it is, and is given as a reference.
    pub(crate) fn read(&self, listed: &Listed) -> Result<Operation> {
        let own_server = [&listed.own, &listed.item].into_iter().find(|part| part.value["servers"][0].is_object());
        if let Some(server) = own_server.and_then(|part| self.server_of(part.value)) {
            ensure!(Some(&server) == self.server_of(&self.root).as_ref(), "it has a server of its own, {server}");
        }
        let mut parameters: Vec<Value> = Vec::new();
        for list in [listed.own.child("parameters"), listed.item.child("parameters")] {
            for index in 0..list.value.as_array().map_or(0, Vec::len) {
                let parameter = self.outline(list.child(&index.to_string()))?;
                let is_same = |other: &Value| ["name", "in"].iter().all(|key| other[key] == parameter[key]);
                if !parameters.iter().any(is_same) {
                    parameters.push(parameter);
                }
            }
        }
        let mut operation = json!({"parameters": parameters, "responses": {"200": self.success(listed)}});
        if self.version == Version::Swagger {
            for key in ["consumes", "produces"] {
                let stated = listed.own.value.get(key).or(self.root.get(key));
                operation[key] = stated.cloned().unwrap_or(json!(["application/json"]));
            }
        } else if listed.own.value.get("requestBody").is_some() {
            operation["requestBody"] = self.outline(listed.own.child("requestBody"))?;
        }
        let spec = self.version.convert(json!({"paths": {"/": {"post": operation}}}));
        let mut operations = spec.context("the document's entry for it is not valid")?.paths.into_values().flatten();
        operations.next().map(|(_, operation)| operation).context("it is empty")
    }

    /// Those that the document asks for come first.
    pub(crate) fn security_schemes(&self) -> Vec<SecurityScheme> {
        let is_swagger = self.version == Version::Swagger;
        let all =
            if is_swagger { &self.root["securityDefinitions"] } else { &self.root["components"]["securitySchemes"] };
        let mut all: Vec<_> = all.as_object().into_iter().flatten().collect();
        let asked = self.root["security"].as_array().map(Vec::as_slice).unwrap_or_default();
        all.sort_by_key(|(name, _)| asked.iter().position(|one| one.get(name).is_some()).unwrap_or(usize::MAX));
        let converted = all.into_iter().filter_map(|(name, scheme)| {
            let part = match is_swagger {
                true => json!({"paths": {}, "securityDefinitions": {name: scheme}}),
                false => json!({"paths": {}, "components": {"securitySchemes": {name: scheme}}}),
            };
            self.version.convert(part).ok()?.components.security_schemes.into_values().next()
        });
        converted.collect()
    }

    pub(crate) fn resolve(&self, reference: &str) -> Option<&Value> {
        self.root.pointer(&percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?)
    }

    /// A reply is of use whatever its document says, so a fault here is passed over.
    fn success(&self, listed: &Listed) -> Value {
        let responses = listed.own.child("responses");
        let mut statuses = responses.value.as_object().into_iter().flat_map(JsonObject::keys);
        let first = statuses
            .find(|status| status.starts_with('2'))
            .and_then(|status| self.outline(responses.child(status)).ok());
        let kept =
            first.iter().flat_map(|first| ["schema", "content"].map(|key| Some((key.into(), first.get(key)?.clone()))));
        kept.flatten().chain([("description".to_owned(), json!("Success"))]).collect()
    }

    /// A parameter, a body or a response, without its examples and with references for its schemas.
    fn outline(&self, part: Located) -> Result<Value> {
        let part = self.follow(part)?;
        let entries = part.value.as_object().with_context(|| format!("{} is not an object", part.reference))?;
        let schema = |owner: &Located| json!({"$ref": owner.child("schema").reference});
        let outlined = entries.iter().filter_map(|(key, value)| {
            let value = match (key.as_str(), value) {
                ("example" | "examples" | "deprecated" | "allowEmptyValue" | "allowReserved", _) | (_, Value::Null) => {
                    return None;
                }
                _ if key.starts_with("x-") => return None,
                ("schema", _) => schema(&part),
                ("content", Value::Object(types)) => {
                    let media = |kind: &String| json!({"schema": schema(&part.child("content").child(kind))});
                    types.keys().map(|kind| (kind.clone(), media(kind))).collect()
                }
                _ => value.clone(),
            };
            Some((key.clone(), value))
        });
        let mut outlined: Value = outlined.collect();
        if outlined["in"] == "path" {
            outlined["required"] = true.into();
        }
        Ok(outlined)
    }

    fn follow<'a>(&'a self, mut part: Located<'a>) -> Result<Located<'a>> {
        for _ in 0..MAX_HOPS {
            let Some(reference) = part.value["$ref"].as_str() else { return Ok(part) };
            ensure!(reference.starts_with('#'), "it refers to another file, {reference}; bundle the document into one");
            let value =
                self.resolve(reference).with_context(|| format!("it refers to {reference}, which is not there"))?;
            part = Located { value, reference: reference.into() };
        }
        bail!("its references go round in a circle")
    }

    fn top(&self) -> Located<'_> {
        Located { value: &self.root, reference: "#".into() }
    }

    fn server_of(&self, part: &Value) -> Option<Url> {
        let text = |value: &Value| value.as_str().map(String::from);
        let spelled = if self.version == Version::Swagger {
            let is_plain = part["schemes"] == json!(["http"]);
            let (host, path) =
                (text(&part["host"]).unwrap_or(NO_HOST.into()), text(&part["basePath"]).unwrap_or_default());
            format!("http{}://{host}/{}", if is_plain { "" } else { "s" }, path.trim_start_matches('/'))
        } else {
            let server = &part["servers"][0];
            server["variables"].as_object().into_iter().flatten().fold(
                text(&server["url"])?,
                |url, (name, variable)| {
                    url.replace(&format!("{{{name}}}"), &variable["default"].to_string().replace('"', ""))
                },
            )
        };
        Url::parse(&format!("https://{NO_HOST}/")).ok()?.join(&spelled).ok()
    }
}

impl<'a> Located<'a> {
    fn child(&self, key: &str) -> Self {
        let value = key.parse::<usize>().ok().and_then(|index| self.value.get(index)).unwrap_or(&self.value[key]);
        let escaped = key.replace('~', "~0").replace('/', "~1").replace('%', "%25");
        Self { value, reference: format!("{}/{escaped}", self.reference) }
    }
}

impl Listed<'_> {
    /// As the author's file names it.
    pub fn request(&self) -> String {
        format!("{} {}", self.method, self.path)
    }

    pub fn id(&self) -> Option<&str> {
        self.own.value["operationId"].as_str()
    }

    pub fn tags(&self) -> Vec<String> {
        let tags = self.own.value["tags"].as_array().into_iter().flatten();
        tags.filter_map(Value::as_str).map(Into::into).collect()
    }

    pub fn is_deprecated(&self) -> bool {
        self.own.value["deprecated"] == true
    }

    /// The summary, and then the description.
    pub fn texts(&self) -> Vec<&str> {
        let texts = ["summary", "description"].into_iter().filter_map(|key| self.own.value[key].as_str());
        let mut texts: Vec<_> = texts.map(str::trim).filter(|text| !text.is_empty()).collect();
        texts.dedup();
        texts
    }
}
