use anyhow::{Context, Result, bail, ensure};

use super::Admin;
use crate::config::{Assignment, Editor};
use crate::kinds::endpoints::Binding;
use crate::text::unknown;

impl Admin<'_> {
    /// The slot, and its endpoint as it will be once `login` is granted. Nothing is changed.
    pub fn plan_login(&self, name: &str, slot: Option<&str>) -> Result<(String, Binding)> {
        let config = self.catalog.config()?;
        let installed = self.catalog.load(name, &config)?;
        let manifest = &installed.package.manifest;
        let slots: Vec<&str> = manifest.endpoints.keys().map(String::as_str).collect();
        let required: Vec<&str> = slots.iter().copied().filter(|slot| manifest.endpoints[*slot].required).collect();
        let slot = match (slot, &slots[..], &required[..]) {
            (_, [], _) => bail!("{name} has no endpoint to log in to"),
            (Some(slot), ..) => {
                slots.contains(&slot).then_some(slot).with_context(|| unknown("endpoint", slot, &slots))?
            }
            (None, [only], _) | (None, _, [only]) => only,
            _ => bail!("{name} has several endpoints; name one of {}", slots.join(", ")),
        };
        ensure!(!config.has_revoked(name), "{name} has been revoked; grant it an origin first");
        let mut editor = Editor::new(&config, &self.catalog.home)?;
        editor.add_plugin(name)?;
        editor.grant(&Assignment::parse(manifest, &format!("endpoints.{slot}.login=true"))?)?;
        let plugin = self.bind_within_policy(&config, &editor.config()?, &installed)?;
        Ok((slot.into(), plugin.grants.endpoints.binding(slot, &plugin.advisor)?.clone()))
    }
}
