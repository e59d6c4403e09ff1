//! A package's config as a values file in a checkout. Secrets are placeholders in it, and nothing is committed.

mod edit;

use bulkhead_sdk::files::{Dir, File};
use bulkhead_sdk::text::listed;
use serde_json::Value;

use super::layers::{Layers, Origins};
use super::package::Spec;
use crate::fault::{Code, Result};
use crate::secrets::{Secrets, placeholder};
use crate::values::{self, Change};
use crate::yaml;

const CHECKOUT: Dir = Dir("checkout");

pub struct ConfigFile {
    pub name: String,
    pub values: Value,
    text: String,
    /// `None` until the first update makes it.
    file: Option<File>,
}

impl ConfigFile {
    pub fn of(spec: &Spec) -> Result<Option<Self>> {
        let Some(name) = spec.settings.config_file.clone() else { return Ok(None) };
        spec.require_extended(&format!("{} has a config_file", spec.id))?;
        let (bytes, file) = CHECKOUT.stat(&name)?.map(|_| CHECKOUT.open(&name)).transpose()?.unzip();
        let what = format!("The config file {name}");
        let text = String::from_utf8(bytes.unwrap_or_default());
        let text = text.map_err(|_| Code::NotConfigured.because(format!("{what} is not UTF-8. Save it as that.")))?;
        if text.lines().any(|line| line.starts_with("<<<<<<< ")) {
            return Err(Code::Conflict.because(format!("{what} has a merge conflict. Resolve it first.")));
        }
        Ok(Some(Self { values: values::normal(&yaml::parse_values(&text, &what)?), name, text, file }))
    }

    pub fn sha256(&self) -> Option<&str> {
        self.file.as_ref().map(File::sha256)
    }

    /// Else a branch that lacks the file would take away all that it has set.
    pub fn require_existing(&self) -> Result<()> {
        let missing = format!("There is no config file {} in dirs.checkout. An update makes it.", self.name);
        self.file.as_ref().map(drop).ok_or_else(|| Code::NoPartsConfig.because(missing))
    }

    pub fn require_as_seen(&self, seen: Option<&str>) -> Result<()> {
        match seen.is_none() || seen == self.sha256() {
            true => Ok(()),
            false => Err(Code::Conflict.because(format!(
                "Someone has changed {} since you read or wrote it. Read it with get_package_config and the source \
                 draft, and then update or sync again.",
                self.name
            ))),
        }
    }

    /// New secrets stay in the draft alone.
    pub fn write(&mut self, change: &Change) -> Result<()> {
        let mut wanted = change.restored.as_ref().unwrap_or(&self.values).clone();
        change.apply(&mut wanted)?;
        let mut secrets = Secrets::default();
        secrets.add_values(&wanted);
        let hidden = secrets.screen(&[]).values(&wanted, |_| placeholder::BARE.into());
        let (before, plain) = (values::leaves(&self.values), values::leaves(&wanted));
        // What a person has written into the file is theirs to keep there.
        let wanted = values::map_leaves(&hidden, &mut |path, _| {
            before.get(path).filter(|had| plain.get(path) == Some(had)).map(|had| (*had).clone())
        });
        let text = edit::rewritten(&self.text, &wanted).ok_or_else(|| {
            Code::InvalidArgument.because(format!(
                "This change cannot be made in {} without losing its comments or anchors. Edit the file, and then sync.",
                self.name
            ))
        })?;
        match &mut self.file {
            Some(_) if text == self.text => {}
            Some(file) => file.save(text.as_bytes()).map_err(overtaken)?,
            None => {
                CHECKOUT.create(&self.name, text.as_bytes()).map_err(overtaken)?;
                self.file = Some(CHECKOUT.open(&self.name)?.1);
            }
        }
        (self.text, self.values) = (text, wanted);
        Ok(())
    }

    /// A sentence on how it differs from the release's values.
    pub fn drift(&self, spec: &Spec, release: &Value, origins: &Origins) -> Result<String> {
        self.require_existing()?;
        let (base, change) = (spec.base_values()?, Change::default());
        let compose = |file| Layers { release, base: &base, file, change: &change }.compose(&spec.id, origins);
        Ok(match values::differences(&compose(None)?.values, &compose(Some(&self.values))?.values) {
            none if none.is_empty() => format!("The release has the values that {} says.", self.name),
            paths => format!("Drift: {} and the cluster differ at {}.", self.name, listed(&paths, 20)),
        })
    }
}

fn overtaken(error: bulkhead_sdk::Error) -> crate::fault::Fault {
    match error.kind {
        bulkhead_sdk::ErrorKind::Conflict => Code::Conflict.because(error.message),
        _ => error.into(),
    }
}
