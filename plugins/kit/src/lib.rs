//! The files of a new plugin.

/// Each with its path in Bulkhead's own source tree.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/files.rs"));
/// What the templates call their plugin.
const PLACEHOLDER: &str = "myplugin";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Language {
    Rust,
    Python,
    JavaScript,
}

/// The paths and contents of a working plugin called `name`.
pub fn project(name: &str, language: Language) -> Vec<(String, String)> {
    let (folder, test_command) = match language {
        Language::Rust => ("rust", "cargo test"),
        Language::Python => ("python", "python3 -m unittest"),
        Language::JavaScript => ("js", "npm test"),
    };
    let mut manifest = common("plugin.toml").to_owned();
    let mut files = vec![
        (".gitignore".to_owned(), common("gitignore").to_owned()),
        ("README.md".into(), common("README.md").replace("TEST_COMMAND", test_command)),
    ];
    // Under its real name, cargo would take the template for a package.
    let own = under(format!("plugins/templates/{folder}/"));
    files.extend(own.map(|(path, text)| (path.replace(".template", ""), text.into())));
    if language != Language::Rust {
        manifest += common("tools.toml");
        files.push(("wit/world.wit".into(), common("world.wit").into()));
    }
    files.push(("plugin.toml".into(), manifest));
    files.iter_mut().for_each(|(_, text)| *text = text.replace(PLACEHOLDER, name));

    let (from, to) = if language == Language::Rust { ("", "bulkhead") } else { ("wit/", "wit/deps/bulkhead") };
    let contract = under(from.into()).filter(|(path, _)| !path.starts_with("plugins/templates/"));
    files.extend(contract.map(|(path, text)| (format!("{to}/{path}"), text.into())));
    files
}

fn under(folder: String) -> impl Iterator<Item = (&'static str, &'static str)> {
    FILES.iter().filter_map(move |(path, text)| Some((path.strip_prefix(&folder)?, *text)))
}

fn common(name: &str) -> &'static str {
    under("plugins/templates/common/".into()).find(|(path, _)| *path == name).expect("the template exists").1
}
