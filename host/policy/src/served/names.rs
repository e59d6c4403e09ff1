//! Each name of a tool or a prompt, and each URI, belongs to the first plugin that claims it.

use std::collections::HashMap;

use bulkhead_manifest::{Manifest, Resource};

use crate::plugin::Plugin;

#[derive(Default)]
pub struct Names {
    /// Each leads to its plugin's name.
    tools: HashMap<String, String>,
    prompts: HashMap<String, String>,
    resources: Vec<(Resource, String)>,
}

impl Names {
    /// Takes all of the plugin's names, or none of them.
    pub fn claim(&mut self, plugin: &mut Plugin, is_built_in: impl Fn(&str) -> bool) -> Result<(), String> {
        let package = plugin.package.clone();
        let (manifest, name) = (&package.manifest, package.name());
        if !plugin.prefix.is_empty() {
            let is_foreign = |resource: &&Resource| {
                let scheme = resource.uri.split(':').next().unwrap_or_default();
                self.owner_of(&resource.uri).is_some() || (scheme != name && is_built_in(scheme))
            };
            plugin.prefixed_resources =
                manifest.resources.iter().filter(is_foreign).map(|resource| resource.uri.clone()).collect();
        }
        let offered = manifest.tools.iter().filter(|tool| plugin.offers(tool));
        let tools: Vec<_> = offered.map(|tool| plugin.public_name(&tool.name)).collect();
        let prompts: Vec<_> = manifest.prompts.iter().map(|prompt| plugin.public_name(&prompt.name)).collect();
        let public =
            |resource: &Resource| Resource { uri: plugin.uri_prefix(resource) + &resource.uri, ..resource.clone() };
        let resources: Vec<_> = manifest.resources.iter().map(public).collect();

        let mut clashes = (tools.iter().filter_map(|tool| Some((tool, self.tools.get(tool)?))))
            .chain(prompts.iter().filter_map(|prompt| Some((prompt, self.prompts.get(prompt)?))))
            .chain(resources.iter().filter_map(|resource| Some((&resource.uri, self.owner_of(&resource.uri)?))));
        if let Some((clashing, owner)) = clashes.next() {
            let command = plugin.advisor.grant_command("prefix", &format!("{name}_"));
            return Err(format!(
                "`{clashing}` is also offered by {owner}. Set `prefix` for one of them, for instance: {command}"
            ));
        }
        self.add(name, tools, prompts, resources);
        Ok(())
    }

    /// Takes those that are free of all the names that a plugin might have offered.
    pub fn reserve(&mut self, manifest: &Manifest, prefix: &str) {
        let tools = manifest.tools.iter().map(|tool| format!("{prefix}{}", tool.name)).collect();
        let prompts = manifest.prompts.iter().map(|prompt| format!("{prefix}{}", prompt.name)).collect();
        self.add(&manifest.name, tools, prompts, manifest.resources.clone());
    }

    fn add(&mut self, plugin: &str, tools: Vec<String>, prompts: Vec<String>, resources: Vec<Resource>) {
        for (owners, names) in [(&mut self.tools, tools), (&mut self.prompts, prompts)] {
            names.into_iter().for_each(|name| _ = owners.entry(name).or_insert_with(|| plugin.into()));
        }
        self.resources.extend(resources.into_iter().map(|resource| (resource, plugin.into())));
    }

    fn owner_of(&self, uri: &str) -> Option<&String> {
        self.resources.iter().find(|(resource, _)| resource.overlaps(uri)).map(|(_, owner)| owner)
    }
}
