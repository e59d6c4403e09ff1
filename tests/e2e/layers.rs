//! No two top-level modules of a crate use each other, directly or through others. Test code is exempt.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Item, ItemMod, ItemUse, UseTree};

type Graph = BTreeMap<String, BTreeSet<String>>;

const GLOB: &str = "*";

#[test]
fn no_crate_has_an_import_cycle() {
    let project = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let folders = ["plugins", "host"].into_iter().flat_map(|folder| fs::read_dir(project.join(folder)).unwrap());
    let crates = folders.map(|entry| entry.unwrap().path()).filter(|folder| folder.join("Cargo.toml").is_file());
    let roots: Vec<PathBuf> = crates
        .flat_map(|folder| [folder.join("src/lib.rs"), folder.join("src/main.rs")])
        .filter(|root| root.is_file())
        .collect();
    assert!(roots.contains(&project.join("plugins/sdk/src/lib.rs")), "{roots:?}");

    let faults = roots
        .iter()
        .flat_map(|root| cyclic_imports(root).into_iter().map(|import| format!("{}: {import}\n", root.display())));
    let faults: String = faults.collect();
    assert!(faults.is_empty(), "these imports are part of a cycle:\n{faults}");
}

#[test]
fn a_cycle_is_found_however_it_is_spelled() {
    for (root, user) in [
        ("", "use crate::a::A;"),
        ("", "use crate::{a::{self}, c};"),
        ("", "use super::*;"),
        ("", "fn f() { super::a::f() }"),
        ("", "mod inner { type T = Vec<super::super::a::A>; }"),
        ("", r#"fn f() { println!("{}", (crate::a::N)) }"#),
        ("", "#[cfg(not(test))] use crate::a;"),
        ("pub use a::A;", "use crate::A;"),
        ("pub use self::a::{A as Renamed};", "fn f(_: crate::Renamed) {}"),
        ("pub use a::*;", "use crate::A;"),
        ("use a::A; type Alias = Option<A>;", "use crate::Alias;"),
        ("struct S; impl S { fn f() { a::f() } }", "use crate::S;"),
    ] {
        let root = format!("mod a; mod b; mod c {{}} {root}");
        let found = cyclic_imports_of(&[("lib.rs", &root), ("a.rs", "use crate::b;"), ("b.rs", user)]);
        assert_eq!(found, ["a uses b", "b uses a"], "{root} {user}");
    }
}

#[test]
fn a_cycle_is_followed_through_files_and_other_modules() {
    let found = cyclic_imports_of(&[
        ("lib.rs", "mod a; mod b; mod c { use crate::{a, d}; } mod d {}"),
        ("a.rs", "mod inner;"),
        ("a/inner.rs", "use super::super::b;"),
        ("b/mod.rs", "use crate::c;"),
    ]);
    assert_eq!(found, ["a uses b", "b uses c", "c uses a"]);
}

#[test]
fn tests_comments_and_a_modules_own_parts_make_no_cycle() {
    let user = "/// See [`crate::a`].
        pub(crate) struct B(crate::Plain, other::a::A);
        use crate::B as Own;
        mod a { use super::a; }
        #[cfg(test)] mod tests { use crate::a; }";
    let root = "mod a; mod b; pub use b::B; type Plain = u8; fn main() { a::f() }";
    assert_eq!(cyclic_imports_of(&[("lib.rs", root), ("a.rs", "use crate::b;"), ("b.rs", user)]), [""; 0]);
}

fn cyclic_imports_of(files: &[(&str, &str)]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, source) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, source).unwrap();
    }
    cyclic_imports(&folder.path().join("lib.rs"))
}

fn cyclic_imports(root: &Path) -> Vec<String> {
    let imports = imports(root);
    let pairs = imports.iter().flat_map(|(user, all_used)| all_used.iter().map(move |used| (user, used)));
    pairs
        .filter(|(user, used)| user != used && reachable(&imports, &imports[*used]).contains(*user))
        .map(|(user, used)| format!("{user} uses {used}"))
        .collect()
}

/// The top-level modules that each one uses, directly or through what the crate's root imports or defines.
fn imports(root: &Path) -> Graph {
    let (mut modules, mut root_items) = (Graph::new(), Graph::new());
    for item in parse(root).items.iter().filter(|item| !is_for_tests(item)) {
        let mut uses = Uses { folder: root.with_file_name(""), depth: 0, names: BTreeSet::new() };
        uses.visit_item(item);
        match item {
            Item::Mod(module) => modules.entry(module.ident.to_string()).or_default().extend(uses.names),
            Item::Use(import) => {
                for (name, path) in flatten(&import.tree, &[]) {
                    root_items.entry(name).or_default().extend(name_in_root(&path, 0).cloned());
                }
            }
            _ => defined_name(item).into_iter().for_each(|name| {
                root_items.entry(name).or_default().extend(uses.names.iter().cloned());
            }),
        }
    }
    root_items.retain(|name, _| !modules.contains_key(name));
    let root_names: BTreeSet<String> = modules.keys().chain(root_items.keys()).cloned().collect();
    let resolve = |names: &BTreeSet<String>| {
        // A glob may bring in anything, and a name that the root does not spell out comes from one of its globs.
        let names = if names.contains(GLOB) { &root_names } else { names };
        let names = names.iter().map(|name| if root_names.contains(name) { name.clone() } else { GLOB.into() });
        reachable(&root_items, &names.collect()).into_iter().filter(|name| modules.contains_key(name)).collect()
    };
    modules.iter().map(|(module, names)| (module.clone(), resolve(names))).collect()
}

fn reachable(graph: &Graph, starts: &BTreeSet<String>) -> BTreeSet<String> {
    let (mut reached, mut pending) = (BTreeSet::new(), Vec::from_iter(starts));
    while let Some(name) = pending.pop() {
        if reached.insert(name.clone()) {
            pending.extend(graph.get(name).into_iter().flatten());
        }
    }
    reached
}

/// Collects the names in the crate's root that an item refers to.
struct Uses {
    /// Where the files of the current module's children are.
    folder: PathBuf,
    /// How many modules lie between the root and the code.
    depth: usize,
    names: BTreeSet<String>,
}

impl Uses {
    fn add(&mut self, path: &[String]) {
        self.names.extend(name_in_root(path, self.depth).cloned());
    }

    /// A macro's input has no grammar, so any names joined by colons count as a path.
    fn add_tokens(&mut self, tokens: TokenStream) {
        let (mut path, mut colons) = (Vec::new(), 0);
        for token in tokens {
            match token {
                TokenTree::Punct(mark) if mark.as_char() == ':' => {
                    colons += 1;
                    continue;
                }
                TokenTree::Ident(name) if colons == 2 => path.push(name.to_string()),
                TokenTree::Ident(name) => path = vec![name.to_string()],
                TokenTree::Group(group) => self.add_tokens(group.stream()),
                _ => path.clear(),
            }
            colons = 0;
            self.add(&path);
        }
    }
}

impl<'ast> Visit<'ast> for Uses {
    fn visit_item(&mut self, item: &'ast Item) {
        if !is_for_tests(item) {
            visit::visit_item(self, item);
        }
    }

    fn visit_item_mod(&mut self, module: &'ast ItemMod) {
        let folder = self.folder.join(module.ident.to_string());
        let mut inner = Self { folder, depth: self.depth + 1, names: BTreeSet::new() };
        match &module.content {
            Some((_, items)) => items.iter().for_each(|item| inner.visit_item(item)),
            None => {
                // A `#[path]` starts at the folder of the file that has it: ours for a root, or else the one above.
                let moved = module.attrs.iter().filter_map(path_attribute);
                let moved = moved.flat_map(|path| [self.folder.join(&path), self.folder.with_file_name(&path)]);
                let usual = [inner.folder.with_extension("rs"), inner.folder.join("mod.rs")];
                let file = moved.chain(usual).find(|file| file.is_file());
                inner.visit_file(&parse(&file.unwrap_or_else(|| panic!("no file for {}", inner.folder.display()))));
            }
        }
        self.names.extend(inner.names);
    }

    fn visit_item_use(&mut self, import: &'ast ItemUse) {
        flatten(&import.tree, &[]).iter().for_each(|(_, path)| self.add(path));
    }

    fn visit_path(&mut self, path: &'ast syn::Path) {
        self.add(&path.segments.iter().map(|segment| segment.ident.to_string()).collect::<Vec<_>>());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, invocation: &'ast syn::Macro) {
        self.visit_path(&invocation.path);
        self.add_tokens(invocation.tokens.clone());
    }
}

/// The name that `path` looks up in the crate's root, if it gets there from a module at `depth`.
fn name_in_root(path: &[String], depth: usize) -> Option<&String> {
    match path {
        [first, rest @ ..] if first == "crate" => rest.first(),
        [first, rest @ ..] if first == "self" => name_in_root(rest, depth),
        [first, rest @ ..] if first == "super" => name_in_root(rest, depth.checked_sub(1)?),
        _ => path.first().filter(|_| depth == 0),
    }
}

/// Each name that a `use` brings in, with its whole path.
fn flatten(tree: &UseTree, prefix: &[String]) -> Vec<(String, Vec<String>)> {
    let path_to = |last: &dyn ToString| [prefix, &[last.to_string()]].concat();
    match tree {
        UseTree::Path(step) => flatten(&step.tree, &path_to(&step.ident)),
        UseTree::Group(group) => group.items.iter().flat_map(|tree| flatten(tree, prefix)).collect(),
        UseTree::Name(leaf) if leaf.ident == "self" => vec![(prefix[prefix.len() - 1].clone(), prefix.into())],
        UseTree::Name(leaf) => vec![(leaf.ident.to_string(), path_to(&leaf.ident))],
        UseTree::Rename(leaf) => vec![(leaf.rename.to_string(), path_to(&leaf.ident))],
        UseTree::Glob(_) => vec![(GLOB.into(), path_to(&GLOB))],
    }
}

/// An `impl` counts as a part of its type.
fn defined_name(item: &Item) -> Option<String> {
    let name = match item {
        Item::Const(item) => &item.ident,
        Item::Enum(item) => &item.ident,
        Item::Fn(item) => &item.sig.ident,
        Item::Impl(item) => match &*item.self_ty {
            syn::Type::Path(implementor) => &implementor.path.segments.last()?.ident,
            _ => return None,
        },
        Item::Macro(item) => item.ident.as_ref()?,
        Item::Static(item) => &item.ident,
        Item::Struct(item) => &item.ident,
        Item::Trait(item) => &item.ident,
        Item::Type(item) => &item.ident,
        _ => return None,
    };
    Some(name.to_string())
}

fn is_for_tests(item: &Item) -> bool {
    let (Item::Mod(ItemMod { attrs, .. }) | Item::Use(ItemUse { attrs, .. })) = item else { return false };
    attrs.iter().any(|attribute| {
        attribute.path().is_ident("cfg") && attribute.parse_args::<syn::Ident>().is_ok_and(|flag| flag == "test")
    })
}

fn path_attribute(attribute: &Attribute) -> Option<String> {
    match &attribute.meta.require_name_value().ok().filter(|pair| pair.path.is_ident("path"))?.value {
        syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(path), .. }) => Some(path.value()),
        _ => None,
    }
}

fn parse(file: &Path) -> syn::File {
    syn::parse_file(&fs::read_to_string(file).unwrap()).unwrap_or_else(|error| panic!("{}: {error}", file.display()))
}
