mod review;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use bulkhead_engine::approvals::{Approvals, ApproverKey, Approvers, Challenge, Pending, Standing};
use bulkhead_policy::home::Home;
use bulkhead_signing::approval::MAX_LIFETIME_SECONDS;
use bulkhead_sys::paths;
use clap::Args;
use jiff::Timestamp;
use serde::Serialize;

use super::key_file::LockedKey;
use super::output;
use super::terminal::Terminal;
use crate::recorder::Recorder;
use review::Review;

/// List the calls that wait for approval, or review and approve one
#[derive(Args)]
pub struct Approve {
    /// The `apv1-…` that the refused call returned
    reference: Option<String>,
    /// Sign with this private key, not the one in Bulkhead's home
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// How long the approval can be used
    #[arg(long, value_name = "SECONDS", default_value_t = 120, value_parser = 1..=MAX_LIFETIME_SECONDS)]
    ttl_seconds: i64,
    /// Show all of the call, even if that does not fit the screen
    #[arg(long)]
    full: bool,
    /// Print what is pending as JSON, and approve nothing
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Listed<'a> {
    reference: String,
    requested: Timestamp,
    signed: bool,
    #[serde(flatten)]
    challenge: &'a Challenge,
}

impl Approve {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        // The lock is not held while a person reads.
        let pending = match &self.reference {
            Some(reference) => vec![Approvals::lock(&home)?.find(reference.trim())?],
            None => Approvals::lock(&home)?.pending()?,
        };
        match (self.json, &self.reference) {
            (true, _) => output::json(&pending.iter().map(listed).collect::<Vec<_>>()),
            (false, None) => list(&pending, &home),
            (false, Some(_)) => self.approve(&pending[0].challenge, &home),
        }?;
        Ok(ExitCode::SUCCESS)
    }

    fn approve(&self, challenge: &Challenge, home: &Home) -> Result<()> {
        let approvers = Approvers::new(home).all()?;
        ensure!(!approvers.is_empty(), "there is no approver. Become one with: {}", home.command("approver init"));
        ensure!(
            self.key.is_some() || approvers.values().any(|key| key.terminal().is_some()),
            "a passkey signs in the browser. Run `{}`, or make a key for the terminal with: {}",
            home.command("ui"),
            home.command("approver init")
        );
        let file = self.key.as_deref().map_or_else(|| Ok(home.approver_key()), paths::absolute)?;
        let key = LockedKey::read(&file)?;
        let terminal = Terminal::open("the word `approve` is never read from stdin")?;
        let recorder = Recorder::require(home)?;

        if ask(&terminal, challenge, self.full)? != "approve" {
            let had_proof = Approvals::lock(home)?.decline(challenge)?;
            recorder.record_approval(challenge, "declined", None)?;
            anyhow::bail!(
                "nothing was approved{}",
                if had_proof { ", and the earlier approval of this call is void" } else { "" }
            );
        }
        let key = key.unlock()?;
        let public = ApproverKey::Terminal(key.public());
        let approver = approvers.into_iter().find_map(|(name, own)| (own == public).then_some(name));
        let approver = approver.with_context(|| {
            format!(
                "{} is not an approver's key. Add it with: {}",
                file.display(),
                home.command(&format!("approver add NAME {}", key.public()))
            )
        })?;
        Approvers::new(home).check_allowed(&public).context("nothing was approved")?;
        recorder.record_approval(challenge, "signed", Some(approver))?;
        Approvals::lock(home)?.sign(challenge, &key, self.ttl_seconds)?;
        output::line(format!("Approved. The same call passes once, within {} seconds.", self.ttl_seconds))
    }
}

fn ask(terminal: &Terminal, challenge: &Challenge, is_full: bool) -> Result<String> {
    let Review { lines, is_whole } = Review::of(challenge, terminal.screen(), is_full)?;
    lines.iter().try_for_each(|line| terminal.show(line))?;
    let more = if is_whole { "" } else { "Some is left out; type `all` to see it. " };
    match terminal.ask(&format!("{more}Type `approve` to allow this once: "))? {
        answer if answer == "all" => ask(terminal, challenge, true),
        answer => Ok(answer),
    }
}

fn listed(pending: &Pending) -> Listed<'_> {
    let Pending { challenge, requested, standing } = pending;
    Listed { reference: challenge.reference(), requested: *requested, signed: *standing == Standing::Signed, challenge }
}

fn list(pending: &[Pending], home: &Home) -> Result<()> {
    if pending.is_empty() {
        return output::line("No call waits for approval.");
    }
    let rows = pending.iter().map(|Pending { challenge, requested, standing }| {
        let age = format!("{} min ago", Timestamp::now().duration_since(*requested).as_mins());
        let state = if *standing == Standing::Signed { format!("{age}, signed") } else { age };
        [
            challenge.reference(),
            state,
            challenge.plugin.clone(),
            challenge.tool.clone(),
            output::first_sentence(challenge.preview.as_ref().map_or(&challenge.consequence, |preview| &preview.title)),
        ]
    });
    output::table(
        [["REFERENCE", "REQUESTED", "PLUGIN", "TOOL", "CONSEQUENCE"].map(String::from)].into_iter().chain(rows),
    )?;
    output::line(format!("Review one with: {}", home.command("approve REFERENCE")))
}
