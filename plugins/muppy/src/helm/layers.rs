//! The values of an install. They start from the release's own. The admin's base values fill the gaps, and the config
//! file and the caller's change go on top.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::fault::Result;
use crate::model::PackageId;
use crate::parts::ROOT;
use crate::secrets::placeholder;
use crate::values::{self, Change, Leaves, Path};

pub struct Layers<'a> {
    pub release: &'a Value,
    pub base: &'a Value,
    pub file: Option<&'a Value>,
    pub change: &'a Change,
}

/// Where the release's values came from. It is kept in the cluster, beside the values themselves.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Origins {
    /// Callers set these, or the admin has withdrawn them. They may be deleted without approval.
    own: Prints,
    base: Prints,
    file: Prints,
}

/// Digests of paths with their values, so a value that someone has changed is no longer among them.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Prints(BTreeSet<u64>);

pub struct Composed {
    pub values: Value,
    pub origins: Origins,
    /// The base values that give way to the release's or the caller's.
    pub shadowed: Vec<Path>,
    /// Where the config file has said the same before, and the release has something else.
    pub reverted: Vec<Path>,
}

impl Layers<'_> {
    pub fn compose(&self, package: &PackageId, known: &Origins) -> Result<Composed> {
        let before = values::leaves(self.release);
        let mut values = self.change.restored.as_ref().unwrap_or(self.release).clone();
        let (base, file) = (sections(self.base), self.file.map(sections).unwrap_or_default());

        let now = values.clone();
        for (path, value) in sections(&now) {
            let is_withdrawn =
                |prints: &Prints, layer: &Leaves| !layer.contains_key(&path) && prints.cover(&path, value);
            if !path.is_within(&Path::key(ROOT))
                && (is_withdrawn(&known.base, &base) || (self.file.is_some() && is_withdrawn(&known.file, &file)))
            {
                remove_with_parents(&mut values, &path);
            } else if let Some(newer) = base.get(&path).filter(|_| known.base.cover(&path, value)) {
                path.set(&mut values, (*newer).clone())?;
            }
        }
        for (path, value) in &file {
            // As in a values file, an empty mapping adds nothing to one that is there.
            if !value.as_object().is_some_and(|fields| fields.is_empty()) || path.get(&values).is_none() {
                path.set(&mut values, (*value).clone())?;
            }
        }
        self.change.apply(&mut values)?;
        for (path, value) in &base {
            if is_vacant(&values, path) {
                path.set(&mut values, (*value).clone())?;
            }
        }
        let values = values::normal(&placeholder::resolve(package, &values, &[&before, &values::leaves(self.base)])?);

        let (applied, shadowed): (Leaves, Leaves) =
            base.into_iter().partition(|(path, value)| path.get(&values) == Some(value));
        let of_file: Leaves = file.into_keys().filter_map(|path| Some((path.clone(), path.get(&values)?))).collect();
        let is_reverted = |(path, value): &(&Path, &&Value)| {
            known.file.cover(path, value) && path.get(self.release).is_some_and(|live| live != **value)
        };
        let changed = values::leaves(&values).into_iter().filter(|(path, leaf)| before.get(path) != Some(leaf));
        let mut own = known.own.still_in(&before).with(&changed.collect());
        own.0.extend(known.base.still_in(&before).0);
        own.0 = &own.0 - &Prints::default().with(&sections(self.base)).0;
        Ok(Composed {
            origins: Origins {
                own,
                base: known.base.still_in(&before).with(&applied),
                file: known.file.still_in(&before).with(&of_file),
            },
            shadowed: shadowed
                .into_iter()
                .filter(|(path, value)| *path != Path::key(ROOT) && !values::is_hollow(value))
                .map(|(path, _)| path)
                .collect(),
            reverted: of_file.iter().filter(is_reverted).map(|(path, _)| path.clone()).collect(),
            values,
        })
    }
}

impl Origins {
    /// For a release that was installed before origins were kept, when an install replaced all values.
    pub fn all_own(values: &Value) -> Self {
        let all = Prints::default().with(&Leaves::from([(Path::default(), values)]));
        Self { own: all.clone(), base: all, file: Prints::default() }
    }

    /// The values that `new` lacks or has as null, and that came from elsewhere.
    pub fn foreign_losses(&self, old: &Value, new: &Value) -> Vec<Path> {
        let kept = values::leaves(new);
        let lost = values::leaves(old).into_iter().filter(|(path, leaf)| {
            !leaf.is_null() && !values::is_hollow(leaf) && kept.get(path).is_none_or(|kept| kept.is_null())
        });
        lost.filter(|(path, leaf)| !self.own.0.contains(&print(path, leaf))).map(|(path, _)| path).collect()
    }
}

impl Prints {
    fn cover(&self, place: &Path, value: &Value) -> bool {
        prints(place, value).iter().all(|print| self.0.contains(print))
    }

    fn still_in(&self, leaves: &Leaves) -> Self {
        Self(leaves.iter().map(|(path, leaf)| print(path, leaf)).filter(|print| self.0.contains(print)).collect())
    }

    fn with(mut self, values: &Leaves) -> Self {
        self.0.extend(values.iter().flat_map(|(place, value)| prints(place, value)));
        self
    }
}

/// Helm's entries, but for the parts config, which goes whole.
fn sections(values: &Value) -> Leaves<'_> {
    let (root, mut entries) = (Path::key(ROOT), values::entries(values));
    entries.retain(|path, _| !path.is_within(&root));
    entries.extend(values.get(ROOT).map(|parts| (root, parts)));
    entries
}

/// Whether `path` can be set without replacing anything. A null counts, as it takes away a default.
fn is_vacant(values: &Value, path: &Path) -> bool {
    let mut ancestors = std::iter::successors(path.parent(), Path::parent);
    path.get(values).is_none() && ancestors.find_map(|ancestor| ancestor.get(values)).is_some_and(Value::is_object)
}

fn remove_with_parents(values: &mut Value, path: &Path) {
    path.remove(values);
    if let Some(parent) =
        path.parent().filter(|parent| !parent.steps().is_empty() && parent.get(values).is_some_and(values::is_hollow))
    {
        remove_with_parents(values, &parent);
    }
}

fn prints(place: &Path, value: &Value) -> Vec<u64> {
    match values::leaves(value) {
        none if none.is_empty() => vec![print(place, value)],
        leaves => leaves.iter().map(|(path, leaf)| print(&place.join(path), leaf)).collect(),
    }
}

fn print(path: &Path, leaf: &Value) -> u64 {
    u64::from_str_radix(&values::digest(&(path.to_string(), leaf))[..12], 16).expect("a digest is in hex")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::values::Edit;

    /// A release, and the installs that it goes through.
    struct Story {
        values: Value,
        origins: Origins,
    }

    impl Story {
        fn new(values: Value) -> Self {
            Self { values, origins: Origins::default() }
        }

        /// Returns what needs approval, and the base values that gave way.
        fn install(&mut self, base: Value, file: Option<Value>, edits: Vec<Edit>) -> [Vec<String>; 2] {
            let (change, id) = (Change { edits, ..Change::default() }, json!({"package_name": "a", "namespace": "b"}));
            let layers = Layers { release: &self.values, base: &base, file: file.as_ref(), change: &change };
            let id = serde_json::from_value(id).unwrap();
            let synced = layers.compose(&id, &self.origins).unwrap();
            assert_eq!(layers.compose(&id, &synced.origins).unwrap().values, synced.values, "install as synced");
            let lost = synced.origins.foreign_losses(&self.values, &synced.values);
            (self.values, self.origins) = (synced.values, synced.origins);
            [[lost, synced.reverted].concat(), synced.shadowed].map(|paths| paths.iter().map(Path::to_string).collect())
        }
    }

    fn set(path: &str, value: Value) -> Vec<Edit> {
        vec![Edit::Set(Path::parse(path).unwrap(), value)]
    }

    fn unset(path: &str) -> Vec<Edit> {
        vec![Edit::Unset(Path::parse(path).unwrap())]
    }

    #[test]
    fn only_losing_what_came_from_elsewhere_counts() {
        let mut story = Story::new(json!({"db": {"password": "x"}, "tag": 1}));
        assert!(story.install(json!({}), None, set("tag", json!(2)))[0].is_empty());
        assert!(story.install(json!({}), None, unset("tag"))[0].is_empty());
        assert!(story.install(json!({}), None, set("mine", json!([1, 2])))[0].is_empty());
        story.values["mine"][1] = json!(3);
        assert_eq!(story.install(json!({}), None, unset("mine"))[0], ["mine[1]"]);
        assert_eq!(story.install(json!({}), None, set("db.password", Value::Null))[0], ["db.password"]);
    }

    #[test]
    fn only_the_admin_takes_a_base_value_away_unasked() {
        let (mut story, base) = (Story::new(json!({})), json!({"db": {"password": "x"}, "mail": 1}));
        story.install(base.clone(), None, vec![]);
        assert_eq!(story.install(base, None, set("db", Value::Null))[0], ["db.password"]);
        assert!(story.install(json!({}), None, vec![])[0].is_empty());
        assert_eq!(story.values, json!({"db": null}));
    }

    #[test]
    fn base_values_follow_the_admin_until_someone_overrides_them() {
        let mut story = Story::new(json!({"replicas": 3, "same": 1}));
        assert_eq!(
            story.install(json!({"replicas": 1, "same": 1, "a": {"b": 1}, "c": 1}), None, vec![])[1],
            ["replicas"]
        );
        story.install(json!({"same": 2, "c": 2}), None, set("c", json!("mine")));
        assert_eq!(story.values, json!({"replicas": 3, "same": 2, "c": "mine"}));
        assert_eq!(story.install(json!({"c": 3}), None, vec![])[1], ["c"]);
        story.install(json!({"c": 3}), None, unset("c"));
        assert_eq!(story.values, json!({"replicas": 3, "c": 3}));
    }

    #[test]
    fn a_file_wins_but_says_where_it_undoes_someones_change() {
        let mut story = Story::new(json!({"tag": 1, "password": "x", "other": 1}));
        let file = json!({"tag": 2, "password": placeholder::BARE});
        assert!(story.install(json!({}), Some(file.clone()), vec![])[0].is_empty());
        assert_eq!(story.values, json!({"tag": 2, "password": "x", "other": 1}));
        story.values["tag"] = json!(1);
        assert_eq!(story.install(json!({}), Some(file), vec![])[0], ["tag"]);
        assert_eq!(story.install(json!({}), Some(json!({})), vec![])[0], ["password"]);
        assert_eq!(story.values, json!({"other": 1}));
    }
}
