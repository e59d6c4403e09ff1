//! Kubernetes' client config, as far as its logins go. All else in it is passed on unread.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use bulkhead_signing::Digest;
use bulkhead_sys::paths::without_dots;
use bulkhead_sys::terminal::shell_word;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

const MAX_BYTES: u64 = 16 << 20;
/// The lists, the table in each entry, and the keys there whose paths start from the kubeconfig's folder.
const PATHS: [(&str, &str, &[&str]); 2] = [
    ("clusters", "cluster", &["certificate-authority"]),
    ("users", "user", &["client-certificate", "client-key", "tokenFile"]),
];
/// What a login may be told of its cluster.
const CLUSTER_KEYS: [&str; 6] = [
    "server",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "certificate-authority-data",
    "proxy-url",
    "disable-compression",
];
const EXEC_EXTENSION: &str = "client.authentication.k8s.io/exec";

pub struct Kubeconfig {
    document: Value,
    folder: PathBuf,
}

/// All that a login program is run with.
#[derive(Clone, Serialize, Deserialize)]
pub struct Login {
    /// A name, or an absolute path.
    pub command: String,
    pub arguments: Vec<String>,
    pub variables: Vec<(String, String)>,
    pub api_version: String,
    /// For a program that asks to be told.
    pub cluster: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Exec {
    command: String,
    args: Option<Vec<String>>,
    env: Option<Vec<Variable>>,
    api_version: String,
    provide_cluster_info: Option<bool>,
}

#[derive(Deserialize)]
struct Variable {
    name: String,
    value: String,
}

impl Kubeconfig {
    pub fn read(file: &Path) -> Result<Self> {
        let metadata = file.metadata()?;
        ensure!(
            metadata.is_file() && metadata.len() <= MAX_BYTES,
            "it is not a file of at most {} MiB",
            MAX_BYTES >> 20
        );
        let bytes = fs::read(file)?;
        // The parser's own words would quote the file, and its keys with it.
        let document =
            serde_saphyr::from_reader::<_, Map<String, Value>>(&bytes[..]).map_err(|fault| match fault.location() {
                Some(place) => anyhow!("line {} is not valid in a kubeconfig", place.line()),
                None => anyhow!("it is not a kubeconfig"),
            })?;
        Ok(Self { document: document.into(), folder: file.with_file_name("") })
    }

    /// Each with the name of its user.
    pub fn logins(&self) -> Result<Vec<(String, Login)>> {
        let users = entries(&self.document, "users").filter(|user| user["user"]["exec"].is_object());
        let login = |user: &Value| {
            let name = user["name"].as_str().unwrap_or_default();
            let exec = Exec::deserialize(&user["user"]["exec"]).ok().with_context(|| {
                format!("the `exec` of the user {name} needs `command` and `apiVersion`, and text in `args` and `env`")
            })?;
            let in_folder = exec
                .command
                .contains('/')
                .then(|| without_dots(&self.folder.join(&exec.command)).to_string_lossy().into());
            let login = Login {
                command: in_folder.unwrap_or(exec.command),
                arguments: exec.args.unwrap_or_default(),
                variables: exec.env.into_iter().flatten().map(|Variable { name, value }| (name, value)).collect(),
                api_version: exec.api_version,
                cluster: self.cluster_of(name).filter(|_| exec.provide_cluster_info == Some(true)),
            };
            Ok((name.into(), login))
        };
        users.map(login).collect()
    }

    /// Unless the user has several.
    fn cluster_of(&self, user: &str) -> Option<Value> {
        let contexts = entries(&self.document, "contexts").map(|context| &context["context"]);
        let mut names = contexts.filter(|context| context["user"] == user).map(|context| &context["cluster"]);
        let name = names.next().filter(|first| names.all(|other| other == *first))?;
        let cluster = &entries(&self.document, "clusters").find(|cluster| cluster["name"] == *name)?["cluster"];
        let config = entries(cluster, "extensions").find(|extension| extension["name"] == EXEC_EXTENSION);
        let told = CLUSTER_KEYS.iter().filter_map(|key| Some((*key, cluster.get(key)?.clone())));
        Some(told.chain(config.map(|config| ("config", config["extension"].clone()))).collect())
    }

    /// A copy that works from any folder. `replace` gets the number of each login, and may give another command for it.
    pub fn copy(mut self, replace: impl Fn(usize) -> Option<Vec<String>>) -> String {
        let execs = tables(&mut self.document, "users", "user").filter_map(|user| user.get_mut("exec"));
        for (number, exec) in execs.filter(|exec| exec.is_object()).enumerate() {
            match replace(number) {
                Some(words) => {
                    let version = exec["apiVersion"].take();
                    *exec = json!({"apiVersion": version, "command": words[0], "args": words[1..], "interactiveMode": "Never"});
                }
                None if exec["command"].as_str().is_some_and(|command| command.contains('/')) => {
                    make_absolute(&mut exec["command"], &self.folder);
                }
                None => {}
            }
        }
        for (list, table, keys) in PATHS {
            let fields = tables(&mut self.document, list, table).filter_map(Value::as_object_mut).flatten();
            fields
                .filter(|(key, _)| keys.contains(&key.as_str()))
                .for_each(|(_, path)| make_absolute(path, &self.folder));
        }
        self.document.to_string()
    }
}

impl Login {
    pub fn digest(&self) -> String {
        let Self { command, arguments, variables, api_version, cluster } = self;
        Digest::of(json!([command, arguments, variables, api_version, cluster]).to_string()).to_string()
    }

    pub fn command_line(&self, program: &Path) -> String {
        let variables =
            self.variables.iter().map(|(name, value)| format!("{}={}", shell_word(name), shell_word(value)));
        let arguments = self.arguments.iter().map(|argument| shell_word(argument));
        Vec::from_iter(variables.chain([shell_word(&program.to_string_lossy())]).chain(arguments)).join(" ")
    }
}

fn entries<'a>(table: &'a Value, list: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    table[list].as_array().into_iter().flatten()
}

fn tables<'a>(document: &'a mut Value, list: &str, table: &'a str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    document
        .get_mut(list)
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
        .filter_map(move |entry| entry.get_mut(table))
}

fn make_absolute(path: &mut Value, folder: &Path) {
    if let Some(spelled) = path.as_str().filter(|spelled| !spelled.is_empty()) {
        *path = folder.join(spelled).to_string_lossy().into();
    }
}
