//! Places that make other programs run code. A plugin that could write one would be out of its sandbox the next time
//! that the user opens a shell, a repository or their client.

use std::env;
use std::path::{Path, PathBuf};

use bulkhead_sys::links::Trail;
use bulkhead_sys::paths::{folded, real_path};

/// Who runs what it finds there, and the places. Each counts in any folder, in any case, with all that is below it.
const PLACES: [(&str, &[&str]); 7] = [
    ("git", &[".git", ".gitconfig", ".config/git", ".githooks", ".husky"]),
    ("ssh", &[".ssh"]),
    ("a cluster's client or login", &[".kube/config", ".aws/config", ".aws/cli/alias", ".config/gcloud", ".azure"]),
    (
        "a shell",
        &[
            ".profile",
            ".bash_profile",
            ".bash_login",
            ".bash_logout",
            ".bash_aliases",
            ".bashrc",
            ".bashrc.d",
            ".zshenv",
            ".zprofile",
            ".zshrc",
            ".zlogin",
            ".zlogout",
            ".kshrc",
            ".cshrc",
            ".tcshrc",
            ".login",
            ".logout",
            ".envrc",
            ".config/fish",
            ".config/nushell",
            ".config/powershell",
            "PowerShell/profile.ps1",
            "PowerShell/Microsoft.PowerShell_profile.ps1",
            "PowerShell/Modules",
            "WindowsPowerShell",
        ],
    ),
    (
        "the desktop",
        &[
            ".xprofile",
            ".xinitrc",
            ".xsession",
            ".config/autostart",
            ".config/systemd",
            "Library/LaunchAgents",
            "Start Menu/Programs/Startup",
        ],
    ),
    (
        "Word or Excel",
        &["Microsoft/Word/STARTUP", "Microsoft/Templates", "Microsoft/Excel/XLSTART", "UBF8T346G9.Office"],
    ),
    (
        "an AI client or an editor",
        &[
            ".mcp.json",
            ".claude.json",
            ".claude/settings.json",
            ".claude/settings.local.json",
            ".claude/hooks",
            "Claude/claude_desktop_config.json",
            "Claude/Claude Extensions",
            "Claude/Claude Extensions Settings",
            CODEX,
            ".cursor/mcp.json",
            ".cursor/hooks.json",
            ".gemini/settings.json",
            ".vscode/mcp.json",
            ".vscode/settings.json",
            ".vscode/tasks.json",
            "Code/User/mcp.json",
            "Code/User/settings.json",
        ],
    ),
];
const CODEX: &str = ".codex/config.toml";
/// The folders, in the user's home, from which programs look for those places.
const USUAL_FOLDERS: &[&str] =
    if cfg!(windows) { &["", "AppData/Roaming"] } else { &["", ".config", "Library/Application Support"] };

#[derive(Debug, PartialEq)]
pub struct CodePlace {
    /// The path from the place on, as a manifest declares it: `.git/hooks/pre-commit`.
    pub name: PathBuf,
    pub runner: &'static str,
}

impl CodePlace {
    pub fn is_among(&self, declared: &[String]) -> bool {
        declared.iter().any(|place| plain(&self.name).starts_with(plain(place.as_ref())))
    }
}

/// The code places that a path lies in, which is free of links, or leads through as it was spelled.
pub fn around(real: &Path, spelled: &Path) -> Vec<CodePlace> {
    let mut found = by_name(real);
    found.extend(by_name(spelled));
    found.extend(in_repository(real));
    found.extend(moved().into_iter().filter_map(|(place, runner, Trail { links, end })| {
        let below = real.strip_prefix(&end).ok().or(links.iter().any(|link| link == real).then_some("".as_ref()))?;
        Some(CodePlace { name: Path::new(place).join(below), runner })
    }));
    found
}

fn all() -> impl Iterator<Item = (&'static str, &'static str)> {
    PLACES.into_iter().flat_map(|(runner, places)| places.iter().map(move |place| (*place, runner)))
}

fn by_name(path: &Path) -> Vec<CodePlace> {
    let names: Vec<_> = path.iter().collect();
    let tails = (0..names.len()).map(|start| names[start..].iter().collect::<PathBuf>());
    let found = tails.filter_map(|name| {
        let tail = plain(&name);
        all().find(|(place, _)| tail.starts_with(place.to_uppercase())).map(|(_, runner)| CodePlace { name, runner })
    });
    found.collect()
}

/// A repository's folder need not be called `.git`. Git knows one by these three entries.
fn in_repository(real: &Path) -> Option<CodePlace> {
    let is_repository = |folder: &&Path| {
        ["objects", "refs", "HEAD"].iter().map(|name| folder.join(name)).all(|entry| entry == real || entry.exists())
    };
    let below = real.strip_prefix(real.ancestors().skip(1).find(is_repository)?).ok()?;
    Some(CodePlace { name: Path::new(".git").join(below), runner: "git" })
}

/// The user's own places that lie elsewhere under another name, as dotfile managers arrange it.
fn moved() -> Vec<(&'static str, &'static str, Trail)> {
    let Some(home) = env::home_dir().map(|home| real_path(&home)) else { return Vec::new() };
    let codex = env::var_os("CODEX_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let mut moved = Vec::new();
    for (place, runner) in all() {
        let folders = if place.starts_with('.') { &USUAL_FOLDERS[..1] } else { USUAL_FOLDERS };
        let usual = folders.iter().filter_map(|folder| Trail::with_links(&home, &Path::new(folder).join(place)));
        let chosen = codex.iter().filter(|_| place == CODEX).map(|folder| Trail::of(&folder.join("config.toml")));
        moved.extend(usual.chain(chosen).map(|trail| (place, runner, trail)));
    }
    moved
}

/// As file systems that ignore case, and final dots and spaces, take it.
fn plain(path: &Path) -> PathBuf {
    folded(path).iter().map(|name| name.to_string_lossy().trim_end_matches(['.', ' ']).to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(path: &str) -> Vec<PathBuf> {
        by_name(path.as_ref()).into_iter().map(|place| place.name).collect()
    }

    #[test]
    fn a_place_counts_at_any_depth_and_in_any_case() {
        assert_eq!(names("/work/a/.git/refs/x.docx"), [Path::new(".git/refs/x.docx")]);
        assert_eq!(names("/work/.GIT./config"), [Path::new(".GIT./config")]);
        assert_eq!(names("/u/.config/code/user/mcp.json"), [Path::new("code/user/mcp.json")]);
        for harmless in ["/work/.gitignore", "/work/my.git.docx", "/work/.claude/worktrees/a/b.docx", "/work/mcp.json"]
        {
            assert_eq!(names(harmless), [] as [PathBuf; 0], "{harmless}");
        }
    }

    #[test]
    fn a_declared_place_covers_only_what_is_below_it() {
        let is_covered = |path: &str| by_name(path.as_ref())[0].is_among(&[".git/info".into()]);
        assert!(is_covered("/work/.git/info/exclude"));
        assert!(!is_covered("/work/.git/information") && !is_covered("/work/.git/config") && !is_covered("/work/.git"));
    }
}
