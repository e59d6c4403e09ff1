//! The files of a new plugin, and those that packing it needs.

/// Each with its path in Bulkhead's own source tree.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/files.rs"));
/// What the templates call their plugin.
const PLACEHOLDER: &str = "myplugin";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Language {
    Rust,
    Python,
    TypeScript,
    JavaScript,
}

/// The paths and contents of a working plugin called `name`.
pub fn project(name: &str, language: Language) -> Vec<(String, String)> {
    let (template, test_command) = match language {
        Language::Rust => ("rust", "cargo test"),
        Language::Python => ("python", "python3 -m unittest"),
        Language::TypeScript | Language::JavaScript => ("typescript", "npm install && npm test"),
    };
    let own = under("plugins/templates/common/").chain(under(&format!("plugins/templates/{template}/")));
    let filled_in = own.map(|(path, text)| {
        // Under their real names, cargo and git would heed the templates.
        let path = path.replace(".template", "").replace("gitignore", ".gitignore");
        let text = text.replace(PLACEHOLDER, name).replace("TEST_COMMAND", test_command);
        match language {
            // Zod gives the template all its types, so it needs no annotation.
            Language::JavaScript => (as_javascript(&path), as_javascript(&text)),
            _ => (path, text),
        }
    });
    filled_in.chain(sdk(language).into_iter().map(|(path, text)| (format!("bulkhead/{path}"), text.into()))).collect()
}

/// The files of the WIT package.
pub fn contract() -> impl Iterator<Item = (&'static str, &'static str)> {
    under("wit/")
}

/// What runs inside a Python component, beneath the author's code.
pub fn python_loader() -> impl Iterator<Item = (&'static str, &'static str)> {
    under("plugins/python-loader/")
}

fn sdk(language: Language) -> Vec<(&'static str, &'static str)> {
    let license = FILES.iter().copied().filter(|(path, _)| *path == "LICENSE");
    match language {
        Language::Rust => {
            let is_needed = |path: &str| !path.starts_with("plugins/") || path.starts_with("plugins/sdk/");
            FILES.iter().copied().filter(|(path, _)| is_needed(path)).collect()
        }
        Language::Python => under("plugins/sdk-python/bulkhead/").chain(license).collect(),
        Language::TypeScript | Language::JavaScript => under("plugins/sdk-typescript/").chain(license).collect(),
    }
}

fn as_javascript(text: &str) -> String {
    text.replace("plugin.ts", "plugin.js").replace("plugin.test.ts", "plugin.test.js")
}

fn under(folder: &str) -> impl Iterator<Item = (&'static str, &'static str)> + use<> {
    let folder = folder.to_owned();
    FILES.iter().filter_map(move |(path, text)| Some((path.strip_prefix(&folder)?, *text)))
}
