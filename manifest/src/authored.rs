//! From what an author has written to the manifest that is signed. Packages that exist are not held to these rules.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{Manifest, ManifestError, Prompt, Resource, Route, SLASHED_SEGMENT, Setting, Tool};

/// What an SDK finds in a plugin's code.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Derived {
    pub settings: BTreeMap<String, Setting>,
    pub tools: Vec<Tool>,
    pub resources: Vec<Resource>,
    pub prompts: Vec<Prompt>,
}

impl Manifest {
    /// Adds what the code declares, spells each `{name}` in a route as `*`, and refuses what could never match.
    pub fn completed(mut self, derived: Derived) -> Result<Self, ManifestError> {
        if let Some(name) = derived.settings.keys().find(|name| self.settings.contains_key(*name)) {
            return Err(ManifestError::Invalid(format!("the setting `{name}` is declared twice; remove one")));
        }
        self.settings.extend(derived.settings);
        self.tools.extend(derived.tools);
        self.resources.extend(derived.resources);
        self.prompts.extend(derived.prompts);
        for (slot, endpoint) in &mut self.endpoints {
            for (name, route) in &mut endpoint.routes {
                route.respell().map_err(|fault| ManifestError::Invalid(format!("route `{slot}.{name}`: {fault}")))?;
            }
        }
        for Resource { uri, .. } in &self.resources {
            if uri.split('/').any(|segment| segment.contains(['{', '}']) && !is_placeholder(segment)) {
                let fault = format!("in the resource {uri}, each {{name}} must be a whole segment");
                return Err(ManifestError::Invalid(fault));
            }
        }
        self.check()?;
        Ok(self)
    }
}

impl Route {
    fn respell(&mut self) -> Result<(), String> {
        if self.path.starts_with('/') && self.path.contains("//") {
            return Err("no request's path has an empty segment; remove a /".into());
        }
        let segments = self.path.split('/').map(|segment| match segment {
            _ if is_placeholder(segment) => Ok("*"),
            _ if is_placeholder(&segment.replacen("+}", "}", 1)) => Ok(SLASHED_SEGMENT),
            _ if segment.contains(['{', '}', '<', '>']) || segment.starts_with(':') => {
                Err(format!("`{segment}` would match only those very characters; write {{name}} for a whole segment"))
            }
            _ if matches!(segment, "." | "..") || segment.contains([';', '\\', '#']) => {
                Err(format!("no request's path may hold `{segment}`"))
            }
            _ if segment.split('%').skip(1).any(starts_with_hex_pair) => {
                Err(format!("a path is decoded before it is matched; write `{segment}` without percent-encoding"))
            }
            _ => Ok(segment),
        });
        self.path = segments.collect::<Result<Vec<_>, _>>()?.join("/");
        Ok(())
    }
}

fn is_placeholder(segment: &str) -> bool {
    let name = segment.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
    name.is_some_and(|name| !name.is_empty() && name.chars().all(|one| one.is_alphanumeric() || "_-.".contains(one)))
}

fn starts_with_hex_pair(text: &str) -> bool {
    text.as_bytes().get(..2).is_some_and(|pair| pair.iter().all(u8::is_ascii_hexdigit))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn completed(path: &str, uri: &str) -> Result<Manifest, String> {
        let manifest = json!({
            "format": 1, "name": "tracker", "version": "1.0.0", "description": "",
            "endpoints": {"api": {"description": "", "routes": {"one": {"method": "GET", "path": path}}}},
        });
        let derived = json!({"resources": [{"uri": uri, "name": "", "description": "", "mime_type": ""}]});
        let manifest: Manifest = serde_json::from_value(manifest).unwrap();
        manifest.completed(serde_json::from_value(derived).unwrap()).map_err(|fault| fault.to_string())
    }

    #[test]
    fn a_name_in_braces_is_one_segment() {
        let manifest = completed("/v1/{project-id}/issues/{id}", "issues://{id}").unwrap();
        let route = &manifest.endpoints["api"].routes["one"];
        assert!(route.matches("GET", "/v1/web/issues/7"));
        assert!(!route.matches("GET", "/v1/web/issues/7/secret") && !route.matches("GET", "/v1/web/issues/"));
    }

    #[test]
    fn only_a_segment_with_a_plus_takes_an_encoded_slash() {
        let matches =
            |route, path| completed(route, "a://b").unwrap().endpoints["api"].routes["one"].matches("GET", path);
        assert!(matches("/projects/{id+}/issues/{n}", "/projects/team%2Fweb/issues/7"));
        assert!(matches("/projects/{id+}", "/projects/7") && !matches("/projects/{id+}", "/projects/team/web"));
        assert!(!matches("/projects/{id+}/issues/{n}", "/projects/7/issues/a%2Fb"));
        assert!(!matches("/projects/**", "/projects/7/a%2Fb") && !matches("/projects/{id}", "/projects/*+"));
    }

    #[test]
    fn what_could_never_match_is_refused() {
        for (path, words) in [
            ("/issues/{id}.json", "whole segment"),
            ("/issues/:id", "whole segment"),
            ("/issues/<int:id>", "whole segment"),
            ("/files/{+path}", "whole segment"),
            ("/v1//issues", "empty segment"),
            ("/v1/../issues", "may hold `..`"),
            ("/issues;all", "may hold"),
            ("/caf%C3%A9", "without percent-encoding"),
            ("https://host/issues", "starts with /"),
        ] {
            let fault = completed(path, "issues://all").unwrap_err();
            assert!(fault.contains("route `api.one`") && fault.contains(words), "{path}: {fault}");
        }
        assert!(completed("/v1/jobs:cancel/100%/", "issues://all").is_ok());
        assert!(completed("/", "issues://issue-{id}").unwrap_err().contains("whole segment"));
    }
}
