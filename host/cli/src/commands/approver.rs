use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use bulkhead_engine::approvals::{ApproverKey, Approvers};
use bulkhead_engine::audit::{Entry, Event};
use bulkhead_policy::home::Home;
use bulkhead_sys::paths;
use clap::Subcommand;
use serde::Serialize;

use super::terminal::Terminal;
use super::{key_file, output};
use crate::page::{self, Launch};
use crate::recorder::Recorder;

const MAX_TRIES: usize = 3;

/// Manage the people who may approve calls
#[derive(Subcommand)]
pub enum Approver {
    /// Make a key, and let it approve
    Init {
        #[arg(default_value = "owner")]
        name: String,
        /// Keep the private key here, not in Bulkhead's home
        #[arg(long, value_name = "FILE")]
        key: Option<PathBuf>,
        /// Leave the key unencrypted. Any program that runs as you could then approve
        #[arg(long)]
        no_passphrase: bool,
    },
    /// Make a passkey in your browser, and let it approve on Bulkhead's page
    Passkey {
        /// Without it, `passkey`, with a number if that is taken
        name: Option<String>,
        /// Print the page's address, and open no browser
        #[arg(long)]
        no_browser: bool,
    },
    /// Let an existing key approve
    Add {
        name: String,
        /// `ed25519:…`, or a file with the public key
        key: String,
    },
    /// List the approvers
    List {
        #[arg(long)]
        json: bool,
    },
    /// Take an approver's right away, and with it their unused approvals
    Remove { name: String },
}

#[derive(Serialize)]
struct Listed {
    name: String,
    key: String,
}

impl Approver {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        let approvers = Approvers::new(&home);
        match self {
            Self::Init { name, key, no_passphrase } => {
                approvers.check_free(&name)?;
                let file = key.map_or_else(|| Ok(home.approver_key()), |file| paths::absolute(&file))?;
                let (recorder, key) = (Recorder::require(&home)?, key_file::generate(&file, no_passphrase)?);
                add(&home, &recorder, &name, &ApproverKey::Terminal(key))?;
                output::line(format!("{name} can now approve calls, with the key in {}", file.display()))?;
                output::line(format!("Its public half is {key}"))
            }
            Self::Passkey { name, no_browser } => enrol_passkey(&home, name, !no_browser),
            Self::Add { name, key } => {
                add(&home, &Recorder::require(&home)?, &name, &ApproverKey::Terminal(key_file::public_key(&key)?))?;
                output::line(format!("{name} can now approve calls"))
            }
            Self::List { json } => {
                let listed: Vec<_> =
                    approvers.all()?.into_iter().map(|(name, key)| Listed { name, key: key.to_string() }).collect();
                match (json, &listed[..]) {
                    (true, _) => output::json(&listed),
                    (_, []) => output::line(format!(
                        "There is no approver. Become one with: {}",
                        home.command("approver init")
                    )),
                    _ => output::table(listed.into_iter().map(|approver| [approver.name, approver.key])),
                }
            }
            Self::Remove { name } => {
                approvers.remove(&name)?;
                Recorder::open(&home).report(Entry::new(Event::Approver, "removed").with_details([name.clone()]));
                output::line(format!("{name} can no longer approve calls. No private key was deleted."))
            }
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

/// The code shows that the passkey was made in the browser of whoever sits at this terminal.
pub fn enrol_passkey(home: &Home, name: Option<String>, opens_browser: bool) -> Result<()> {
    let approvers = Approvers::new(home);
    let mut usual = std::iter::once("passkey".into()).chain((2..100).map(|number| format!("passkey-{number}")));
    let name = name.or_else(|| usual.find(|name| approvers.check_free(name).is_ok())).unwrap_or("passkey".into());
    approvers.check_free(&name)?;
    let (terminal, recorder) = (Terminal::open("a passkey is enrolled only there")?, Recorder::require(home)?);
    let (url, enrolment) = page::open_for_enrolment(home, &name)?;
    terminal.show(&format!("Make your passkey on this page: {url}"))?;
    let _until_the_end = opens_browser.then(|| Launch::browser(&url));
    for _ in 0..MAX_TRIES {
        let code = terminal.ask("Type the code that the page then shows, or Enter to give up: ")?;
        match enrolment.passkey(&code) {
            _ if code.is_empty() => break,
            Ok(passkey) => {
                add(home, &recorder, &name, &ApproverKey::Passkey(passkey))?;
                return output::line(format!(
                    "{name} can now approve calls, on the page that `{}` opens",
                    home.command("ui")
                ));
            }
            Err(fault) => terminal.show(&fault.to_string())?,
        }
    }
    bail!("no passkey was enrolled. To try again, run: {}", home.command("approver passkey"))
}

/// One that the machine's policy does not name is added too, as the administrator needs its public half for that.
fn add(home: &Home, recorder: &Recorder, name: &str, key: &ApproverKey) -> Result<()> {
    let approvers = Approvers::new(home);
    approvers.add(name, key)?;
    recorder.report(Entry::new(Event::Approver, "added").with_details([name.into(), key.to_string()]));
    _ = approvers.check_allowed(key).inspect_err(|fault| log::warn!("{name} approves nothing yet, as {fault:#}"));
    Ok(())
}
