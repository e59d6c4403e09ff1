//! How one version's request differs from another's.

use bulkhead_manifest::Manifest;

use crate::grants::{self, Rules};
use crate::key::{Key, Kind};

/// One line for each difference, with `+` for more and `-` for less.
pub fn changes(old: &Manifest, new: &Manifest) -> Vec<String> {
    let (had, has) = (grants::keys(old), grants::keys(new));
    let mut lines = Vec::new();
    for key in &has {
        lines.extend(more(key, Some(old), new).iter().map(|more| format!("+ {key}: {more}")));
        if had.contains(key) {
            let less = (Rules::of(key.kind).compare)(&key.slot, old, new).less;
            lines.extend(less.iter().map(|less| format!("- {key}: {less}")));
        }
    }
    let gone = grants::requests(old).into_iter().filter(|request| !has.contains(&request.key));
    lines.extend(gone.map(|request| format!("- {}: {}", request.key, request.summary)));
    for (sign, keys, others) in [('+', &has, &had), ('-', &had, &has)] {
        let tools = keys.iter().filter(|key| key.kind == Kind::Tools && !others.contains(key));
        lines.extend(tools.map(|tool| format!("{sign} the tool {}", tool.slot)));
    }
    lines
}

/// What `new` may do under one of its keys, and `old` may not.
pub(super) fn more(key: &Key, old: Option<&Manifest>, new: &Manifest) -> Vec<String> {
    let rules = Rules::of(key.kind);
    let has_slot = |manifest: &Manifest| (rules.slots)(manifest).contains(&key.slot);
    match old.filter(|old| has_slot(old) && has_slot(new)) {
        Some(old) => (rules.compare)(&key.slot, old, new).more,
        None => {
            let request = (rules.requests)(new).into_iter().filter(|request| request.key == *key);
            request.flat_map(|request| [vec![request.summary], request.rights].concat()).collect()
        }
    }
}
