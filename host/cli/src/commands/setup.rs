//! A newcomer's first minutes: a folder, the clients that are installed, and something to try.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use bulkhead_bundle::STARTER;
use bulkhead_engine::approvals::Approvers;
use bulkhead_policy::home::Home;
use bulkhead_policy::key::Kind;
use bulkhead_sys::{paths, private};
use clap::{Args, ValueEnum};

use super::approver::enrol_passkey;
use super::connect::{Client, Connect};
use super::grant::Grant;
use super::terminal::Terminal;
use super::{exit_code, output};

/// Choose a folder for your documents, and connect the clients that are installed
#[derive(Args)]
#[command(after_help = "It asks for whatever no flag gives, and changes nothing before the last answer. \
    Run it again to add a folder or a client.")]
pub struct Setup {
    /// The folder with your documents
    #[arg(long)]
    folder: Option<String>,
    /// Make that folder if it is missing
    #[arg(long)]
    make_folder: bool,
    /// Connect this client, found or not. Repeat it for several
    #[arg(long = "client", value_name = "CLIENT")]
    clients: Vec<Client>,
    /// Connect no client
    #[arg(long, conflicts_with = "clients")]
    no_client: bool,
    /// Also make a passkey in your browser, to approve calls with
    #[arg(long)]
    passkey: bool,
    /// Take the usual answer to every other question: the usual folder, and each client that is found
    #[arg(long, short)]
    yes: bool,
}

impl Setup {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        let (folder, clients) = (self.choose_folder()?, self.choose_clients()?);
        let wants_passkey = self.wants_passkey(&home)?;
        private::make_folder(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
        let text = folder.to_str().with_context(|| format!("{} is not valid UTF-8", folder.display()))?;
        let portable = paths::with_tilde(&folder).unwrap_or(text.into());
        Grant::of(STARTER.plugin, format!("{}={portable}", Kind::Dirs.key(STARTER.slot))).apply(&home)?;
        output::line(format!("{} may now read and change {} in {text}", STARTER.plugin, STARTER.files))?;

        let is_connected = |client: &&Client| {
            Connect::writing(**client)
                .run(home.clone())
                .inspect_err(|fault| log::error!("{}: {fault:#}", client.title()))
                .is_ok()
        };
        let connected: Vec<_> = clients.iter().filter(is_connected).map(|client| client.title()).collect();
        let enrolled =
            wants_passkey.then(|| enrol_passkey(&home, None, true).inspect_err(|fault| log::error!("{fault:#}")));
        output::line("")?;
        if connected.is_empty() {
            output::line(format!(
                "No client was connected. To connect one, run: {}",
                home.command("connect CLIENT --write")
            ))?;
        }
        let file = latest_file(&folder);
        if file.is_none() {
            output::line(format!("Put one of your {} in that folder first.", STARTER.files))?;
        }
        output::line(format!(
            "Restart {}, and try:",
            if connected.is_empty() { "your client".into() } else { connected.join(" or ") }
        ))?;
        let file = file.unwrap_or(folder.join(format!("NAME{}", STARTER.suffix)));
        output::line(format!("  {}", (STARTER.request)(&file.to_string_lossy())))?;
        Ok(exit_code(connected.len() == clients.len() && enrolled.is_none_or(|outcome| outcome.is_ok())))
    }

    /// Only someone who is being asked anyway is asked this.
    fn wants_passkey(&self, home: &Home) -> Result<bool> {
        if self.passkey
            || self.yes
            || self.folder.is_some()
            || (home.approvers().exists() && !Approvers::new(home).passkey_ids()?.is_empty())
        {
            return Ok(self.passkey);
        }
        Terminal::open("pass --yes")?.ask_for_consent("Make a passkey, to approve risky calls in your browser?")
    }

    fn choose_folder(&self) -> Result<PathBuf> {
        let usual = paths::absolute(STARTER.usual_folder.as_ref())?;
        loop {
            let typed = match &self.folder {
                Some(folder) => folder.clone(),
                None if self.yes => String::new(),
                None => Terminal::open("name the folder with --folder, or pass --yes")?
                    .ask(&format!("Which folder holds your {}? [{}] ", STARTER.files, STARTER.usual_folder))?,
            };
            let folder = if typed.is_empty() { usual.clone() } else { meant_by(&typed)? };
            let may_make = || {
                let flag = format!("{} does not exist; name another folder, or pass --make-folder", folder.display());
                ensure!(self.folder.is_none(), flag);
                Terminal::open(&flag)?.confirm(&format!("{} does not exist. Make it?", folder.display()))
            };
            ensure!(
                folder.is_dir() || !folder.exists(),
                "{} is a file; name the folder that it is in",
                folder.display()
            );
            if folder.is_dir() || folder == usual || self.make_folder || may_make()? {
                return Ok(folder);
            }
        }
    }

    fn choose_clients(&self) -> Result<Vec<Client>> {
        if self.no_client || !self.clients.is_empty() {
            return Ok(self.clients.clone());
        }
        let mut chosen = Vec::new();
        for &client in Client::value_variants().iter().filter(|client| client.is_installed()) {
            let otherwise = "name the clients with --client, or pass --yes or --no-client";
            if self.yes || Terminal::open(otherwise)?.confirm(&format!("Found {}. Connect it?", client.title()))? {
                chosen.push(client);
            }
        }
        Ok(chosen)
    }
}

/// A folder that is dragged onto a terminal, or copied in Explorer, comes with the shell's quotes and escapes.
fn meant_by(typed: &str) -> Result<PathBuf> {
    let unquoted = match cfg!(windows) {
        true => Some(typed.trim_matches(['"', '\'']).into()),
        false => shlex::split(typed).filter(|words| words.len() == 1).and_then(|mut words| words.pop()),
    };
    let literal = paths::absolute(typed.as_ref())?;
    Ok(unquoted
        .filter(|_| !literal.exists())
        .and_then(|path: String| paths::absolute(path.as_ref()).ok())
        .unwrap_or(literal))
}

/// Word keeps a file that starts with `~$` beside each open one, and a Mac one that starts with a dot.
fn latest_file(folder: &Path) -> Option<PathBuf> {
    let is_document = |name: &str| name.to_lowercase().ends_with(STARTER.suffix) && !name.starts_with(['~', '.']);
    let documents = paths::entries(folder).into_iter().filter(|file| is_document(paths::name(file)));
    documents.max_by_key(|file| file.metadata().and_then(|file| file.modified()).ok())
}
