//! What a caller gets in a secret's place. It says nothing about the secret, and only ever stands for whatever the
//! same package has at the same path.

use bulkhead_sdk::text::listed;
use serde_json::Value;

use crate::fault::{Code, Result};
use crate::model::PackageId;
use crate::values::{self, Leaves, Path};

/// For files, which people write too and other packages may read.
pub const BARE: &str = "<secret>";
const OPENING: &str = "<secret:";

pub fn of(package: &PackageId, path: &Path) -> String {
    format!("{OPENING}{}>", &values::digest(&(package, path))[..12])
}

pub fn is_one(text: &str) -> bool {
    text == BARE || text.contains(OPENING)
}

/// Fails if `value`, which goes to `place`, has a placeholder of another path or package.
pub fn check(package: &PackageId, place: &Path, value: &Value) -> Result<()> {
    let mut strays = Vec::new();
    values::map_leaves(value, &mut |path, leaf| {
        let (text, path) = (leaf.as_str().filter(|text| text.contains(OPENING))?, place.join(path));
        strays.extend((text != of(package, &path)).then_some(path));
        None
    });
    match strays.is_empty() {
        true => Ok(()),
        false => Err(Code::InvalidArgument.because(format!(
            "The placeholder at {} was not given for that path of {package}. A secret cannot be moved, copied or made \
             part of a text. Send its placeholder back unchanged where it was, or give a new value.",
            listed(&strays, 10)
        ))),
    }
}

/// Puts the secrets back, each from the first of `sources` that has one at its path.
pub fn resolve(package: &PackageId, values: &Value, sources: &[&Leaves]) -> Result<Value> {
    check(package, &Path::default(), values)?;
    let mut missing = Vec::new();
    let resolved = values::map_leaves(values, &mut |path, leaf| {
        leaf.as_str().filter(|text| is_one(text))?;
        let secret = sources.iter().find_map(|leaves| leaves.get(path));
        missing.extend(secret.is_none().then(|| path.clone()));
        secret.map(|secret| (*secret).clone())
    });
    match missing.is_empty() {
        true => Ok(resolved),
        false => Err(Code::InvalidArgument.because(format!(
            "{package} has no secret at {}, so a placeholder there stands for nothing. Give each a value, or remove it.",
            listed(&missing, 30)
        ))),
    }
}
