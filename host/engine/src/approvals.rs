//! Approvals. A server leaves a challenge, a person signs it in another process, and the same call then
//! passes once. Everything here happens under one lock on the folder, which all servers share.

mod approvers;
mod challenge;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use bulkhead_policy::home::Home;
use bulkhead_signing::{SecretKey, approval};
use bulkhead_sys::files::{remove, write_atomically, write_unsynced};
use bulkhead_sys::locks::lock_folder_within;
use bulkhead_sys::{paths, private};
use jiff::Timestamp;

pub use approvers::{ApproverKey, Approvers, Signature};
pub use challenge::{Challenge, Preview, Secret};

const CHALLENGE_LIFETIME: Duration = Duration::from_secs(60 * 60);
/// Far longer than any proof lasts, so that setting the clock back does not revive one.
const NONCE_LIFETIME: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const MAX_PENDING: usize = 100;
const LOCK_PATIENCE: Duration = Duration::from_secs(60);

pub struct Approvals {
    home: Home,
    _lock: File,
}

pub struct Pending {
    pub challenge: Challenge,
    pub requested: Timestamp,
    pub standing: Standing,
}

/// What has become of a challenge.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Waiting,
    /// A proof is waiting for the call to be repeated.
    Signed,
    Declined,
    /// It was used, or has expired.
    Gone,
}

impl Standing {
    /// The references of the challenges that wait, in order. None of them is read.
    pub fn all_waiting(home: &Home) -> BTreeSet<String> {
        let references =
            paths::entries(&home.approvals().join("pending")).into_iter().map(|file| paths::name(&file).to_owned());
        references.filter(|reference| Self::of(home, reference) == Self::Waiting).collect()
    }

    /// It takes no lock, so it can be asked often.
    pub fn of(home: &Home, reference: &str) -> Self {
        let states = [("signed", Self::Signed), ("declined", Self::Declined), ("pending", Self::Waiting)];
        let is_in =
            |state: &str| Challenge::is_reference(reference) && home.approvals().join(state).join(reference).exists();
        states.into_iter().find(|(state, _)| is_in(state)).map_or(Self::Gone, |(_, standing)| standing)
    }
}

/// A proof that a call is using. It counts as spent unless it is given back.
pub(crate) struct Taken {
    pub approver: String,
    pub challenge: Challenge,
    proof: Vec<u8>,
    nonce: String,
}

pub(crate) enum Verdict {
    Approved(Box<Taken>),
    Unsigned,
    /// The same call has a proof, for another preview or state.
    Outdated,
    Invalid(String),
}

impl Approvals {
    pub fn lock(home: &Home) -> Result<Self> {
        Self::lock_within(home, LOCK_PATIENCE)
    }

    pub(crate) fn lock_within(home: &Home, patience: Duration) -> Result<Self> {
        for folder in ["", "pending", "signed", "declined", "taken", "used"] {
            private::ensure_folder(&home.approvals().join(folder).components().collect::<PathBuf>())?;
        }
        let approvals =
            Self { _lock: lock_folder_within(&home.approvals(), patience.min(LOCK_PATIENCE))?, home: home.clone() };
        approvals.sweep("pending", CHALLENGE_LIFETIME, MAX_PENDING)?;
        approvals.sweep("signed", CHALLENGE_LIFETIME, usize::MAX)?;
        approvals.sweep("declined", CHALLENGE_LIFETIME, usize::MAX)?;
        approvals.sweep("taken", CHALLENGE_LIFETIME, usize::MAX)?;
        approvals.sweep("used", NONCE_LIFETIME, usize::MAX)?;
        Ok(approvals)
    }

    /// Goes into each digest of a credential, since the model sees a reference and could test guesses against it.
    pub(crate) fn salt(&self) -> Result<Vec<u8>> {
        let file = self.home.approvals().join("salt");
        if file.symlink_metadata().is_err() {
            write_atomically(&file, &bulkhead_signing::random_bytes::<32>())?;
        }
        private::read(&file)
    }

    /// Spends the challenge's proof. If there is no good one, leaves the challenge for a person.
    pub(crate) fn redeem(&self, challenge: &Challenge) -> Result<Verdict> {
        let reference = challenge.reference();
        let (pending, signed) = (self.path("pending", &reference), self.path("signed", &reference));
        let verdict = match signed.symlink_metadata() {
            Ok(_) => self.take(private::read(&signed)?, challenge)?,
            Err(_) if self.has_outdated_proof(challenge)? => Verdict::Outdated,
            Err(_) => Verdict::Unsigned,
        };
        remove(&signed)?;
        remove(&self.path("declined", &reference))?;
        match verdict {
            Verdict::Approved(_) => remove(&pending)?,
            _ => write_atomically(&pending, &challenge.to_json())?,
        }
        Ok(verdict)
    }

    fn take(&self, proof: Vec<u8>, challenge: &Challenge) -> Result<Verdict> {
        let (approver, nonce) = match self.spend(&proof, challenge)? {
            Ok(spent) => spent,
            Err(fault) => return Ok(Verdict::Invalid(fault)),
        };
        write_unsynced(&self.path("taken", &nonce), &challenge.to_json())?;
        Ok(Verdict::Approved(Taken { approver, challenge: challenge.clone(), proof, nonce }.into()))
    }

    /// Gives its approver and its nonce, or why it is no good.
    fn spend(&self, proof: &[u8], challenge: &Challenge) -> Result<Result<(String, String), String>> {
        let (approver, nonce) = match Approvers::new(&self.home).verify(proof, challenge.digest())? {
            Ok(Signature { approver, nonce, .. }) => (approver, hex::encode(nonce)),
            Err(fault) => return Ok(Err(fault)),
        };
        if self.path("used", &nonce).symlink_metadata().is_ok() {
            return Ok(Err("it has been used already".into()));
        }
        write_atomically(&self.path("used", &nonce), b"")?;
        Ok(Ok((approver, nonce)))
    }

    /// Ends a call's hold on a proof. Says whether it is good again: not if the call was declined or signed anew.
    pub(crate) fn release(&self, Taken { challenge, proof, nonce, .. }: &Taken, is_unused: bool) -> Result<bool> {
        let (taken, signed) = (self.path("taken", nonce), self.path("signed", &challenge.reference()));
        let is_good = is_unused && taken.exists() && !signed.exists();
        if is_good {
            write_atomically(&self.path("pending", &challenge.reference()), &challenge.to_json())?;
            write_atomically(&signed, proof)?;
            remove(&self.path("used", nonce))?;
        }
        remove(&taken)?;
        Ok(is_good)
    }

    /// Voids every unused proof of this call. Says whether there was one.
    pub fn decline(&self, declined: &Challenge) -> Result<bool> {
        let signed = self.signed(|challenge| challenge.is_of_same_call(declined))?;
        for challenge in &signed {
            let file = self.path("signed", &challenge.reference());
            _ = self.spend(&private::read(&file)?, challenge)?;
            remove(&file)?;
        }
        self.remove_taken(|challenge| challenge.is_of_same_call(declined))?;
        write_unsynced(&self.path("declined", &declined.reference()), b"")?;
        Ok(!signed.is_empty())
    }

    fn has_outdated_proof(&self, now: &Challenge) -> Result<bool> {
        let differs = |then: &Challenge| (&then.preview, &then.state) != (&now.preview, &now.state);
        Ok(!self.signed(|then| then.is_of_same_call(now) && then.uses == now.uses && differs(then))?.is_empty())
    }

    fn signed(&self, is_wanted: impl Fn(&Challenge) -> bool) -> Result<Vec<Challenge>> {
        Ok(self.listed("signed")?.into_iter().map(|pending| pending.challenge).filter(is_wanted).collect())
    }

    fn remove_taken(&self, is_wanted: impl Fn(&Challenge) -> bool) -> Result<()> {
        for (_, file) in newest_first(&self.path("taken", ""))? {
            if serde_json::from_slice(&private::read(&file)?).ok().as_ref().is_none_or(&is_wanted) {
                remove(&file)?;
            }
        }
        Ok(())
    }

    /// Newest first. A damaged challenge is left out, as nobody can approve it.
    pub fn pending(&self) -> Result<Vec<Pending>> {
        self.listed("pending")
    }

    fn listed(&self, state: &str) -> Result<Vec<Pending>> {
        let files = newest_first(&self.path(state, ""))?;
        Ok(files.iter().filter_map(|(_, file)| self.find(file.file_name()?.to_str()?).ok()).collect())
    }

    pub fn find(&self, reference: &str) -> Result<Pending> {
        let file = self.path("pending", reference);
        ensure!(Challenge::is_reference(reference), "a reference is `apv1-` followed by 32 hex digits");
        let requested = file.symlink_metadata().and_then(|entry| entry.modified()).ok().with_context(|| {
            format!("{reference} is not pending: it was used, or is over an hour old. Have the call made again")
        })?;
        let challenge = serde_json::from_slice::<Challenge>(&private::read(&file)?).ok();
        let challenge = challenge.filter(|challenge| challenge.reference() == reference).with_context(|| {
            format!("{} was changed after the server wrote it. Have the call made again", file.display())
        })?;
        Ok(Pending { challenge, requested: requested.try_into()?, standing: Standing::of(&self.home, reference) })
    }

    pub fn sign(&self, challenge: &Challenge, key: &SecretKey, lifetime_seconds: i64) -> Result<()> {
        let proof = approval::sign(challenge.digest(), key, Timestamp::now().as_second(), lifetime_seconds);
        self.store(challenge, &proof)
    }

    /// Leaves a proof for the call, which checks it.
    pub fn store(&self, challenge: &Challenge, proof: &str) -> Result<()> {
        write_atomically(&self.path("signed", &challenge.reference()), proof.as_bytes())?;
        Ok(remove(&self.path("declined", &challenge.reference()))?)
    }

    /// Drops a plugin's challenges, and the proofs that wait for them.
    pub(crate) fn forget(&self, plugin: &str) -> Result<()> {
        for Pending { challenge, .. } in self.pending()?.iter().filter(|pending| pending.challenge.plugin == plugin) {
            ["signed", "pending"].iter().try_for_each(|state| remove(&self.path(state, &challenge.reference())))?;
        }
        self.remove_taken(|challenge| challenge.plugin == plugin)
    }

    fn path(&self, state: &str, name: &str) -> PathBuf {
        self.home.approvals().join(state).join(name)
    }

    fn sweep(&self, state: &str, lifetime: Duration, keep: usize) -> io::Result<()> {
        for (index, (modified, file)) in newest_first(&self.path(state, ""))?.into_iter().enumerate() {
            // A flood of challenges must not hide a proof from whoever declines its call.
            let is_spare = index >= keep && !self.path("signed", paths::name(&file)).exists();
            if is_spare || modified.elapsed().is_ok_and(|age| age > lifetime) {
                remove(&file)?;
            }
        }
        Ok(())
    }
}

fn newest_first(folder: &Path) -> io::Result<Vec<(SystemTime, PathBuf)>> {
    let files =
        fs::read_dir(folder)?.map(|entry| entry.and_then(|entry| Ok((entry.metadata()?.modified()?, entry.path()))));
    let mut files = files.collect::<io::Result<Vec<_>>>()?;
    files.sort_by(|one, other| other.cmp(one));
    Ok(files)
}
