//! Where each client keeps its servers, and how it spells them.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use bulkhead_sys::search::with_suffix;
use clap::ValueEnum;

/// Above every built-in's `wall_seconds`, so that Bulkhead ends a call and says why before the client gives up.
const TOOL_TIMEOUT_SECONDS: u32 = 1200;

/// Installed as a Windows package, Claude Desktop keeps its files here, and no longer reads the usual one.
const PACKAGED_CLAUDE: &str = "Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude";

#[derive(Clone, Copy, ValueEnum)]
pub enum Client {
    ClaudeCode,
    ClaudeDesktop,
    Codex,
    Cursor,
    Vscode,
    Gemini,
}

impl Client {
    pub fn title(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Claude Code",
            Self::ClaudeDesktop => "Claude Desktop",
            Self::Codex => "Codex",
            Self::Cursor => "Cursor",
            Self::Vscode => "VS Code",
            Self::Gemini => "Gemini CLI",
        }
    }

    /// It has made its own folder, or has never been started and is on the user's `PATH`.
    pub fn is_installed(self) -> bool {
        let command = match self {
            Self::ClaudeCode => Some("claude"),
            Self::ClaudeDesktop => None,
            Self::Codex => Some("codex"),
            Self::Cursor => Some("cursor"),
            Self::Vscode => Some("code"),
            Self::Gemini => Some("gemini"),
        };
        // Claude Code's file lies in the user's home itself.
        let is_set_up =
            |file: PathBuf| file.exists() || !matches!(self, Self::ClaudeCode) && file.with_file_name("").is_dir();
        self.file(false).is_ok_and(is_set_up) || command.is_some_and(is_on_path)
    }

    pub fn file(self, is_for_project: bool) -> Result<PathBuf> {
        if is_for_project {
            return Ok(env::current_dir()?.join(match self {
                Self::ClaudeCode => ".mcp.json",
                Self::ClaudeDesktop => bail!("Claude Desktop has no project file; leave out --project"),
                Self::Codex => ".codex/config.toml",
                Self::Cursor => ".cursor/mcp.json",
                Self::Vscode => ".vscode/mcp.json",
                Self::Gemini => ".gemini/settings.json",
            }));
        }
        let user = env::home_dir().context("cannot find your home folder")?;
        let chosen = |variable: &str, usual: &str| {
            env::var_os(variable).filter(|path| !path.is_empty()).map_or_else(|| user.join(usual), PathBuf::from)
        };
        let applications = match env::consts::OS {
            "macos" => user.join("Library/Application Support"),
            "windows" => chosen("APPDATA", "AppData/Roaming"),
            _ => chosen("XDG_CONFIG_HOME", ".config"),
        };
        let packaged =
            Some(chosen("LOCALAPPDATA", "AppData/Local").join(PACKAGED_CLAUDE)).filter(|folder| folder.is_dir());
        let file = match self {
            Self::ClaudeCode => chosen("CLAUDE_CONFIG_DIR", "").join(".claude.json"),
            Self::ClaudeDesktop => packaged.unwrap_or(applications.join("Claude")).join("claude_desktop_config.json"),
            Self::Codex => chosen("CODEX_HOME", ".codex").join("config.toml"),
            Self::Cursor => user.join(".cursor/mcp.json"),
            Self::Vscode => applications.join("Code/User/mcp.json"),
            Self::Gemini => chosen("GEMINI_CLI_HOME", "").join(".gemini/settings.json"),
        };
        Ok(file.components().collect())
    }

    /// The others start a server in the folder in which they were started themselves.
    pub fn in_project(self, path: &str) -> String {
        match self {
            Self::Cursor | Self::Vscode => format!("${{workspaceFolder}}/{path}"),
            _ => format!("./{path}"),
        }
    }

    pub fn servers_key(self) -> &'static str {
        match self {
            Self::Codex => "mcp_servers",
            Self::Vscode => "servers",
            _ => "mcpServers",
        }
    }

    /// The key and value that let a long call finish, where the client's own limit is shorter and can be set.
    pub fn tool_timeout(self) -> Option<(&'static str, u32)> {
        match self {
            Self::Codex => Some(("tool_timeout_sec", TOOL_TIMEOUT_SECONDS)),
            Self::Gemini => Some(("timeout", TOOL_TIMEOUT_SECONDS * 1000)),
            _ => None,
        }
    }

    pub fn transport(self) -> Option<&'static str> {
        matches!(self, Self::ClaudeCode | Self::Vscode).then_some("stdio")
    }

    /// What the client replaces with the variable's value. Codex has a list of names instead.
    pub fn reference_to(self, variable: &str) -> Result<Option<String>> {
        Ok(match self {
            // Without a default, these two pass the reference itself when the variable is unset.
            Self::ClaudeCode | Self::Gemini => Some(format!("${{{variable}:-}}")),
            Self::Cursor | Self::Vscode => Some(format!("${{env:{variable}}}")),
            Self::Codex => None,
            Self::ClaudeDesktop => {
                bail!("Claude Desktop passes no variable on; grant the value from a file or a command")
            }
        })
    }
}

pub fn is_on_path(command: &str) -> bool {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(with_suffix(command)).is_file())
}
