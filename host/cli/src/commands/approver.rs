use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use bulkhead_engine::approvals::Approvers;
use bulkhead_engine::audit::{Entry, Event};
use bulkhead_policy::home::Home;
use bulkhead_signing::PublicKey;
use bulkhead_sys::paths;
use clap::Subcommand;
use serde::Serialize;

use super::recorder::Recorder;
use super::{key_file, output};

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
    key: PublicKey,
}

impl Approver {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        let approvers = Approvers::new(&home);
        let add = |recorder: Recorder, name: &str, key: PublicKey| {
            let entry = Entry::new(Event::Approver, "added").with_details([name.into(), key.to_string()]);
            approvers.add(name, key).map(|()| recorder.report(entry))
        };
        match self {
            Self::Init { name, key, no_passphrase } => {
                approvers.check_free(&name)?;
                let file = key.map_or_else(|| Ok(home.approver_key()), |file| paths::absolute(&file))?;
                let (recorder, key) = (Recorder::require(&home)?, key_file::generate(&file, no_passphrase)?);
                add(recorder, &name, key)?;
                output::line(format!("{name} can now approve calls, with the key in {}", file.display()))?;
                output::line(format!("Its public half is {key}"))
            }
            Self::Add { name, key } => {
                add(Recorder::require(&home)?, &name, key_file::public_key(&key)?)?;
                output::line(format!("{name} can now approve calls"))
            }
            Self::List { json } => {
                let listed: Vec<_> = approvers.all()?.into_iter().map(|(name, key)| Listed { name, key }).collect();
                match (json, &listed[..]) {
                    (true, _) => output::json(&listed),
                    (_, []) => output::line(format!(
                        "There is no approver. Become one with: {}",
                        home.command("approver init")
                    )),
                    _ => output::table(listed.into_iter().map(|approver| [approver.name, approver.key.to_string()])),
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
