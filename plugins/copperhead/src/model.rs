//! Which model a run uses. Only the admin's settings and grants decide, never the repository.

use bulkhead_sdk::http::Endpoint;
use bulkhead_sdk::{ErrorKind, call};

use crate::fault::{Fault, Kind};
use crate::settings::Settings;

/// These start a vendor's own program with the user's saved login, which confinement keeps out of reach.
const SAVED_LOGINS: [&str; 3] = ["codex", "cursor", "claude-code"];

pub struct Model {
    pub name: String,
    pub provider: Provider,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Provider {
    OpenAi,
    Anthropic,
    Compat,
}

impl Model {
    pub fn choose() -> Result<Self, Fault> {
        let name = match call::settings::<Settings>()?.model.filter(|name| !name.trim().is_empty()) {
            Some(name) => name.trim().to_owned(),
            None => default_name()?.into(),
        };
        let provider = match name.split_once(':').unwrap_or((&name, "")) {
            (family, _) if SAVED_LOGINS.contains(&family) => {
                return Err(unavailable(&format!(
                    "the model `{name}` uses a saved login, which a confined copperhead cannot reach. Set \
                     COPPERHEAD_MODEL to a model that takes an API key"
                )));
            }
            ("compat", "") => return Err(unavailable("`compat` needs a model's id, as in `compat:qwen3`")),
            ("compat", _) => Provider::Compat,
            _ if name.starts_with("claude") => Provider::Anthropic,
            _ => Provider::OpenAi,
        };
        if !provider.is_ready()? {
            return Err(unavailable(&format!("the model `{name}` {}", provider.lack())));
        }
        Ok(Self { name, provider })
    }
}

impl Provider {
    /// Its slot in the manifest's `endpoints`.
    pub fn slot(self) -> &'static str {
        match self {
            Self::OpenAi => "openai",
            Self::Anthropic => "anthropic",
            Self::Compat => "compat",
        }
    }

    /// A compatible server, such as a local one, may need no key.
    fn is_ready(self) -> Result<bool, Fault> {
        match Endpoint(self.slot()).credentials() {
            Ok(credentials) => Ok(self == Self::Compat || !credentials.is_empty()),
            Err(error) if error.kind == ErrorKind::NotGranted => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    fn lack(self) -> &'static str {
        match self {
            Self::OpenAi => "has no API key. Set OPENAI_API_KEY for the server, or grant endpoints.openai",
            Self::Anthropic => "has no API key. Set ANTHROPIC_API_KEY for the server, or grant endpoints.anthropic",
            Self::Compat => {
                "has no endpoint. Set COPPERHEAD_BASE_URL for the server, with COPPERHEAD_API_KEY if it takes a key, \
                 or grant endpoints.compat"
            }
        }
    }
}

fn default_name() -> Result<&'static str, Fault> {
    match (Provider::OpenAi.is_ready()?, Provider::Anthropic.is_ready()?) {
        (true, false) => Ok("gpt-5"),
        (false, true) => Ok("claude"),
        (true, true) => Err(unavailable(
            "there are keys for both OpenAI and Anthropic. Choose a model with COPPERHEAD_MODEL, or with `bulkhead \
             grant copperhead settings.model=NAME`",
        )),
        (false, false) => Err(unavailable(
            "there is no model API key. Set OPENAI_API_KEY or ANTHROPIC_API_KEY for the server; or, for a compatible \
             server, COPPERHEAD_MODEL=compat:ID and COPPERHEAD_BASE_URL. The repository's .env does not count",
        )),
    }
}

fn unavailable(cause: &str) -> Fault {
    Kind::Unavailable.because(format!(
        "copperhead_do and copperhead_sync with `resolve` run a model, and {cause}. copperhead_check, \
         copperhead_doctor, copperhead_init and copperhead_sync without `resolve` need no key."
    ))
}
