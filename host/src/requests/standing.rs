use bulkhead_manifest::Access;

use super::Request;
use crate::capabilities::programs;
use crate::plugin::Plugin;

/// How far a request has been granted.
pub struct Standing {
    pub granted: Vec<String>,
    /// The command that grants what is lacking.
    pub missing: Option<String>,
}

impl Request {
    pub fn standing(&self, plugin: &Plugin) -> Standing {
        let manifest = &plugin.package.manifest;
        let mut lacking = None;
        let granted: Vec<String> = match self.key.split_once('.').unwrap_or((&self.key, "")) {
            ("dirs", slot) => {
                let is_cut = |access: Access| if access < manifest.dirs[slot].access { " (read-only)" } else { "" };
                plugin
                    .dirs
                    .granted(slot)
                    .iter()
                    .map(|root| format!("{}{}", root.path.display(), is_cut(root.access)))
                    .collect()
            }
            ("endpoints", slot) => {
                plugin.endpoints.client(plugin, slot).iter().map(|client| client.binding.to_string()).collect()
            }
            ("programs", slot) => programs::granted(plugin, slot),
            ("paths", slot) => {
                programs::bound_path(plugin, slot).iter().map(|path| path.display().to_string()).collect()
            }
            ("ports", slot) => {
                plugin.config.ports.get(slot).iter().flat_map(|ports| ports.iter()).map(ToString::to_string).collect()
            }
            _ => {
                let (allowed, others): (Vec<_>, Vec<_>) =
                    manifest.variables().into_iter().partition(|name| plugin.environment.allows(name));
                lacking = others.first().copied();
                allowed.into_iter().map(Into::into).collect()
            }
        };
        let lacking = lacking.or(granted.is_empty().then_some(self.example.as_str()));
        Standing { missing: lacking.map(|value| plugin.grant_command(&self.key, value)), granted }
    }
}
