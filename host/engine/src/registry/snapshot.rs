use std::collections::HashMap;
use std::sync::Arc;

use bulkhead_manifest::{Prompt, Resource, Tool};
use bulkhead_policy::package::Package;
use bulkhead_policy::plugin::Plugin;
use bulkhead_policy::served::{Failure, Served};
use bulkhead_policy::text::unknown;

#[derive(Default)]
pub struct Snapshot {
    pub served: Served,
    /// In the order in which they are listed.
    pub tools: Vec<ServedTool>,
    /// Tools that were offered earlier. Clients keep old lists, and still call them.
    gone: HashMap<String, Arc<Package>>,
}

#[derive(Clone)]
pub struct ServedTool {
    pub name: String,
    pub plugin: Arc<Plugin>,
    /// Its place in the manifest.
    pub index: usize,
}

/// A resource or a prompt.
pub struct Offer<'a, T> {
    /// The name or URI that clients see.
    pub name: String,
    pub plugin: &'a Arc<Plugin>,
    pub declared: &'a T,
    /// Its place in the manifest.
    pub index: usize,
}

pub struct Withheld {
    pub package: Arc<Package>,
    pub reason: String,
}

impl Snapshot {
    /// A plugin whose package and grants are unchanged stays the same one, so its calls and its instance go on.
    pub(super) fn followed_by(&self, mut served: Served) -> Self {
        for plugin in &mut served.plugins {
            if let Some(same) = self.served.plugins.iter().find(|known| *known == plugin) {
                *plugin = same.clone();
            }
        }
        let tools = served.plugins.iter().flat_map(|plugin| {
            let offered = plugin.manifest().tools.iter().enumerate().filter(|(_, tool)| plugin.offers(tool));
            offered.map(|(index, tool)| ServedTool {
                name: plugin.public_name(&tool.name),
                plugin: plugin.clone(),
                index,
            })
        });
        let mut gone = self.gone.clone();
        gone.extend(self.tools.iter().map(|tool| (tool.name.clone(), tool.plugin.package.clone())));
        Self { tools: tools.collect(), gone, served }
    }

    /// Whether `plugin` still has the package and the grants that it had.
    pub fn serves(&self, plugin: &Arc<Plugin>) -> bool {
        self.served.plugins.iter().any(|served| Arc::ptr_eq(served, plugin))
    }

    pub fn offered(&self, name: &str) -> Option<&ServedTool> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    pub fn resources(&self) -> impl Iterator<Item = Offer<'_, Resource>> {
        self.served.plugins.iter().flat_map(|plugin| {
            plugin.manifest().resources.iter().enumerate().map(move |(index, declared)| Offer {
                name: plugin.uri_prefix(declared) + &declared.uri,
                plugin,
                declared,
                index,
            })
        })
    }

    pub fn prompts(&self) -> impl Iterator<Item = Offer<'_, Prompt>> {
        self.served.plugins.iter().flat_map(|plugin| {
            let prompts = plugin.manifest().prompts.iter().enumerate();
            prompts.map(move |(index, declared)| Offer {
                name: plugin.public_name(&declared.name),
                plugin,
                declared,
                index,
            })
        })
    }

    pub fn prompt(&self, name: &str) -> Result<Offer<'_, Prompt>, String> {
        let found = self.prompts().find(|prompt| prompt.name == name);
        found.ok_or_else(|| unknown("prompt", name, self.prompts().map(|prompt| prompt.name)))
    }

    /// Why a tool that is not offered is not, if a plugin has or had it.
    pub fn withheld(&self, name: &str) -> Option<Withheld> {
        let declared = self.served.plugins.iter().find_map(|plugin| {
            let tool = plugin.manifest().tools.iter().find(|tool| plugin.public_name(&tool.name) == name)?;
            Some(Withheld { package: plugin.package.clone(), reason: plugin.withholds(tool)? })
        });
        declared.or_else(|| {
            let package = self.gone.get(name)?.clone();
            let failure = self.served.failures.iter().find(|failure| failure.plugin == package.name());
            let reason = match (self.fault(), failure, self.served.plugin(package.name())) {
                (Some(fault), ..) => fault,
                (None, Some(failure), _) => failure.reason.clone(),
                (None, None, Some(_)) => "its plugin no longer has a tool of that name; list the tools again".into(),
                (None, None, None) => "its plugin is no longer in the config".into(),
            };
            Some(Withheld { package, reason })
        })
    }

    /// Why nothing at all is served.
    pub fn fault(&self) -> Option<String> {
        self.served.fault.as_ref().map(|fault| format!("nothing is served until this is mended: {fault}"))
    }

    /// What is left of the server's memory for each plugin.
    pub(crate) fn memory_share_bytes(&self) -> u64 {
        self.served.server.memory_bytes() / self.served.plugins.len().max(1) as u64
    }

    pub fn report_faults(&self) {
        self.report_faults_since(&Self::default());
    }

    pub(super) fn report_faults_since(&self, earlier: &Self) {
        if let Some(fault) = self.fault().filter(|_| self.served.fault != earlier.served.fault) {
            log::error!("{fault}");
        }
        let new = self.served.failures.iter().filter(|failure| !earlier.served.failures.contains(failure));
        for Failure { plugin, reason, .. } in new {
            log::warn!("{plugin} is not served: {reason}");
        }
        for plugin in self.served.plugins.iter().filter(|plugin| !earlier.serves(plugin)) {
            let Some(policy) = &plugin.advisor.policy else { continue };
            let lost = policy.cuts.iter().filter(|cut| cut.is_whole);
            lost.for_each(|cut| log::warn!("{}: {}", plugin.name(), policy.authority.says(&cut.effect)));
        }
    }
}

impl ServedTool {
    pub fn declared(&self) -> &Tool {
        &self.plugin.manifest().tools[self.index]
    }
}
