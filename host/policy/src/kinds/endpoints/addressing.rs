//! Finds the slot that a URL means, for a plugin that uses an HTTP library.

use super::Endpoints;
use super::binding::{Binding, bare_url};
use crate::advisor::Advisor;
use crate::denial::Denial;
use crate::text::shortened;

impl Endpoints {
    /// The slot, and the target below its base path. Whether the request may be made there is still to be checked.
    pub fn addressed(
        &self,
        method: &str,
        origin: &str,
        target: &str,
        advisor: &Advisor,
    ) -> Result<(String, String), Denial> {
        let Some(url) = bare_url(origin) else {
            return Err(Denial::Forbidden("a request's URL is HTTP or HTTPS, with one host and no login".into()));
        };
        if let Some(slot) = url.domain().filter(|name| url.port().is_none() && self.declared.contains_key(*name)) {
            return Ok((slot.into(), target.into()));
        }
        let origin = url.origin().ascii_serialization();
        let whole = format!("{origin}{target}");
        let below = |binding: &Binding| whole.strip_prefix(&binding.origin).filter(|rest| rest.starts_with('/'));
        let bound = self.bound.iter().filter(|_| target.starts_with('/'));
        let mut found: Vec<_> = bound.filter_map(|(slot, binding)| Some((slot, below(binding)?))).collect();
        let has_route = |(slot, target): &(&String, &str)| {
            let path = target.split('?').next().unwrap_or_default();
            self.bound[*slot].declared.routes.values().any(|route| route.matches(method, path))
        };
        found.sort_by_key(|candidate| !has_route(candidate));
        match &found[..] {
            [] => Err(self.leads_nowhere(&origin, advisor)),
            [(one, _), other, ..] if has_route(other) => Err(Denial::Invalid(format!(
                "`{one}` and `{}` are both granted {origin}, perhaps with different credentials; write https://SLOT",
                other.0
            ))),
            [(slot, target), ..] => Ok((slot.to_string(), target.to_string())),
        }
    }

    /// A model may have chosen the URL, so the command that is suggested does not hold it.
    fn leads_nowhere(&self, origin: &str, advisor: &Advisor) -> Denial {
        let fault = format!("this request to {} is outside every endpoint granted", shortened(origin, 200));
        match self.declared.keys().find_map(|slot| self.binding(slot, advisor).err()) {
            Some(lack) => Denial::NotGranted(format!("{fault}. {lack}")),
            None if self.declared.is_empty() => Denial::Forbidden(format!("{fault}; the manifest declares none")),
            None => Denial::Forbidden(format!("{fault}; write https://SLOT for a slot of the manifest")),
        }
    }
}
