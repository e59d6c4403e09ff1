//! Runs in a private copy of a granted folder.

use base64::prelude::{BASE64_STANDARD, Engine};
use bulkhead_confine::launch::Supervisor;
use bulkhead_confine::record::Record;
use bulkhead_copies::{self as helper, Layout, Task};
use bulkhead_manifest::Access;
use bulkhead_policy::key::Kind;
use serde::de::DeserializeOwned;

use super::Programs;
use super::admit::{self, Extras};
use super::copying::{AskedCopy, Original, Purpose};
use crate::wit::copies::{Destination, File, Host, Outcome, Repository, Source};
use crate::wit::jobs::{Job, Step};
use crate::wit::programs::{Command, Exit, Output};
use crate::wit::{Error, ErrorKind};

impl Host for Programs<'_> {
    async fn inspect(&mut self, slot: String) -> Result<Repository, Error> {
        super::kernel()?;
        let (supervisor, original) = (Supervisor::get(), Original::of(self.call, &slot)?);
        if !original.folder.join(".git").exists() {
            let message = format!("{} is not a git repository, or not the top of one", original.folder.display());
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        let own = original.own_step(&Task::Inspect { original: original.folder.clone() }, Some(Access::Read))?;
        let admitted = admit::own_step(&self.call.plugin, self.records().new_run(), own.step, own.needs);
        let output = self.run_once(supervisor, admitted, false).await?;
        if !matches!(output.exit, Exit::Code(0)) {
            let key = Kind::Programs.key(&slot);
            let [read, write] =
                ["read", "write"].map(|part| self.call.plugin.advisor.grant_command(format!("{key}.{part}"), "PATH"));
            let words = String::from_utf8_lossy(&output.stderr);
            let message = format!(
                "{}\nIf git needs a file outside the repository, such as an included config, run: {read}\nIf its git \
                 folder lies elsewhere, run: {write}",
                words.trim()
            );
            return Err(Error::new(ErrorKind::NotGranted, message));
        }
        let helper::Repository { commit, branch, changes, hooks } = parsed(&output.stdout)?;
        Ok(Repository { commit, branch, changes, hooks })
    }

    async fn run(
        &mut self,
        commands: Vec<Command>,
        source: Source,
    ) -> wasmtime::Result<Result<(Output, Vec<File>), Error>> {
        let (supervisor, record) = (Supervisor::get(), self.records().new_run());
        let extras =
            Extras { copy: Some(AskedCopy { source: source.into(), purpose: Purpose::Files }), ..Extras::default() };
        let admitted = match admit::admit(self.call, steps(commands), record.clone(), extras).await? {
            Ok(admitted) => admitted,
            Err(error) => return Ok(Err(error)),
        };
        let is_collected = admitted.plan.copying.as_ref().is_some_and(|copying| !copying.after.is_empty());
        let output = self.run_to_end(supervisor, admitted, false).await;
        let result =
            output.and_then(|output| Ok((output, if is_collected { self.files(&record)? } else { Vec::new() })));
        if !record.has_set_aside() {
            _ = record.remove();
        }
        Ok(result)
    }

    async fn start(
        &mut self,
        commands: Vec<Command>,
        note: String,
        source: Source,
        destination: Destination,
    ) -> wasmtime::Result<Result<Job, Error>> {
        let purpose = Purpose::Commits(match destination {
            Destination::Branch(branch) => helper::Destination::Branch(branch),
            Destination::Nowhere => helper::Destination::Nowhere,
        });
        let copy = Some(AskedCopy { source: source.into(), purpose });
        self.admit_and_start(steps(commands), Extras { note: Some(note), report: None, copy }).await
    }

    fn read_outcome(&mut self, id: String) -> Result<Outcome, Error> {
        let record = self.find_ended(&id)?;
        let printed = record.copy_outcome().map_err(|fault| {
            let cause = fault.map(|fault| format!(": {fault}")).unwrap_or_default();
            let slot = record.status().map(|status| status.slot).unwrap_or_default();
            let original = Original::of(self.call, &slot).map(|original| original.folder).unwrap_or_default();
            let tree = Some(Layout { original, folder: record.copy() }.tree()).filter(|tree| tree.exists());
            let place = tree.map(|tree| format!(". Its files are in {}", tree.display())).unwrap_or_default();
            Error::new(ErrorKind::NotFound, format!("nothing came back from the job's private copy{cause}{place}"))
        })?;
        let helper::Outcome { commit, branch, obstacles, attempt, files, left_out, diff, kept } = parsed(&printed)?;
        Ok(Outcome { commit, branch, obstacles, attempt, files, left_out, diff, kept })
    }
}

impl Programs<'_> {
    fn files(&self, record: &Record) -> Result<Vec<File>, Error> {
        let printed = record.copy_outcome().map_err(|fault| {
            let fault = fault.unwrap_or_else(|| "the run was stopped".into());
            Error::new(ErrorKind::Failed, format!("cannot read the files of the private copy: {fault}"))
        })?;
        self.call.reserve_memory(printed.len())?;
        let files = parsed::<Vec<helper::File>>(&printed)?.into_iter().map(|helper::File { path, base64 }| {
            Ok(File { path, contents: BASE64_STANDARD.decode(base64).map_err(unexpected)? })
        });
        files.collect()
    }
}

impl From<Source> for helper::Source {
    fn from(Source { commit, needed, only_needed, replaced }: Source) -> Self {
        let encoded = |File { path, contents }| helper::File { path, base64: BASE64_STANDARD.encode(contents) };
        Self { commit, needed, only_needed, replaced: replaced.into_iter().map(encoded).collect() }
    }
}

fn steps(commands: Vec<Command>) -> Vec<Step> {
    commands.into_iter().map(Step::from).collect()
}

fn parsed<T: DeserializeOwned>(printed: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(printed).map_err(unexpected)
}

fn unexpected(fault: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Failed, format!("cannot read the account of the private copy: {fault}"))
}
