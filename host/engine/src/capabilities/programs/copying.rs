//! Moves a plan's steps into a private copy, and adds the host's own steps that make it and bring its work back.

use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bulkhead_confine::install::{Runtime, without};
use bulkhead_confine::plan::{Copying, Input, Plan, Step};
use bulkhead_copies::{Destination, Landing, Layout, Source, Task, USER_HOME};
use bulkhead_manifest::Access;
use bulkhead_manifest::programs::{Confinement, PrivateCopy, Shape, is_plain_path};
use bulkhead_policy::git_folder;
use bulkhead_policy::kinds::programs::Program;
use bulkhead_policy::needs::Need;
use bulkhead_policy::plugin::Plugin;
use bulkhead_policy::text::shortened;

use super::own_binary;
use super::resolve::{Resolved, Resolver};
use crate::call::Call;
use crate::gate::Discretion;
use crate::wit::jobs::Step as Asked;
use crate::wit::programs::Command;
use crate::wit::{Error, ErrorKind};

/// What the host's steps are called in the audit log.
const OWN_SHAPE: &str = "private-copy";
const OWN_TIMEOUT: Duration = Duration::from_secs(600);
/// So much of a job's id, which ends at random, names its branch.
const NAME_DIGITS: usize = 8;

pub struct AskedCopy {
    pub source: Source,
    pub purpose: Purpose,
}

pub enum Purpose {
    /// What it prints, and the files that it writes.
    Files,
    Commits(Destination),
}

/// A slot's folder, from which copies are made.
pub struct Original<'a> {
    call: &'a Call,
    slot: &'a str,
    grant: &'a Program,
    rules: &'a PrivateCopy,
    pub folder: PathBuf,
    /// The folder, and its repository if that lies elsewhere.
    places: Vec<PathBuf>,
}

impl AskedCopy {
    pub fn describe(&self, discretion: &Discretion) -> String {
        match &self.purpose {
            Purpose::Commits(Destination::Branch(branch)) => {
                let branch = discretion.text(branch.as_deref().unwrap_or("HEAD"));
                format!("(in a private copy, whose commit goes onto {branch:?})")
            }
            _ => "(in a private copy, which is then discarded)".into(),
        }
    }

    fn check(&self) -> Result<(), Error> {
        let Source { commit, needed, replaced, .. } = &self.source;
        let invalid = |fault: String| Err(Error::new(ErrorKind::InvalidArgument, fault));
        let mut paths = needed.iter().chain(replaced.iter().map(|file| &file.path));
        if let Some(path) = paths.find(|path| !is_plain_path(path)) {
            return invalid(format!("{:?} must be a plain path, relative to the copy", shortened(path, 200)));
        }
        let is_id = |id: &String| matches!(id.len(), 40 | 64) && id.bytes().all(|digit| digit.is_ascii_hexdigit());
        match commit.as_ref().map_or(matches!(self.purpose, Purpose::Files), is_id) {
            true => Ok(()),
            false => invalid("the copy's source must be the full id of a commit".into()),
        }
    }
}

pub fn require_no_copy(plugin: &Plugin, plan: &Plan) -> Result<(), Error> {
    match plan.steps.iter().find(|step| plugin.manifest().programs[&step.slot].copy.is_some()) {
        Some(step) => {
            Err(Error::forbidden(format!("`{}` declares `copy`, so it runs only through `copies`", step.slot)))
        }
        None => Ok(()),
    }
}

/// Gives what the run then depends on as well.
pub fn arrange(call: &Call, plan: &mut Plan, asked: &AskedCopy) -> Result<Vec<Need>, Error> {
    asked.check()?;
    let slot = plan.steps[0].slot.clone();
    if plan.steps.iter().any(|step| step.slot != slot) {
        return Err(Error::forbidden("the commands in one copy must be of one program"));
    }
    let (original, shapes) = (Original::of(call, &slot)?, &call.plugin.manifest().programs[&slot].shapes);
    let layout = Layout { original: original.folder.clone(), folder: plan.record.copy() };
    let commits = matches!(asked.purpose, Purpose::Commits(_));
    if commits && plan.steps.last().is_some_and(|step| shapes[&step.shape].read_only) {
        return Err(Error::forbidden("a job whose last shape is read-only cannot commit"));
    }
    for step in &mut plan.steps {
        original.move_into(&layout, step, shapes[&step.shape].read_only, commits);
    }

    let (source, rules) = (asked.source.clone(), commits.then(|| original.rules.clone()));
    let is_collected = !commits && plan.steps.iter().any(|step| !shapes[&step.shape].read_only);
    let make = Task::Make { layout: layout.clone(), source, rules, is_collected, neighbours: original.neighbours()? };
    let Resolved { step: mut before, mut needs, .. } = original.own_step(&make, Some(Access::Read))?;
    before.reach.write.push(layout.folder.clone());
    let in_copy = |task: Task| {
        let mut step = original.own_step(&task, None)?.step;
        step.reach.read.push(layout.folder.clone());
        step.reach.write.extend([layout.git(), layout.parcel()]);
        Ok::<_, Error>(step)
    };
    let after = match &asked.purpose {
        Purpose::Files if is_collected => vec![in_copy(Task::Collect { layout: layout.clone() })?],
        Purpose::Files => Vec::new(),
        Purpose::Commits(destination) => {
            let (id, plugin) = (plan.record.id(), call.plugin.name());
            let landing = Landing {
                layout: layout.clone(),
                rules: original.rules.clone(),
                base: asked.source.commit.clone().unwrap_or_default(),
                replaced: asked.source.replaced.iter().map(|file| file.path.clone()).collect(),
                destination: destination.clone(),
                name: format!("{plugin}-{}", &id[id.len() - NAME_DIGITS..]),
                plugin: plugin.into(),
            };
            let mut land = original.own_step(&Task::Land(landing), Some(Access::Write))?;
            land.step.reach.read.push(layout.parcel());
            needs.extend(land.needs);
            vec![in_copy(Task::Export { layout: layout.clone(), rules: original.rules.clone() })?, land.step]
        }
    };
    plan.copying = Some(Copying { before, after });
    Ok(needs)
}

impl<'a> Original<'a> {
    pub fn of(call: &'a Call, slot: &'a str) -> Result<Self, Error> {
        let plugin = call.granted()?;
        let grant = plugin.grants.programs.of(slot, &plugin.advisor)?;
        let rules = plugin.manifest().programs[slot].copy.as_ref();
        let rules =
            rules.ok_or_else(|| Error::forbidden(format!("the plugin's manifest declares no `copy` for `{slot}`")))?;
        let folder = call.with_places(|places| places.roots(&rules.dir))?.swap_remove(0).path;
        let places = [folder.clone()].into_iter().chain(git_folder::outside(&folder)).collect();
        Ok(Self { call, slot, grant, rules, folder, places })
    }

    /// Bulkhead itself as a confined step, with this access to the user's repository.
    pub fn own_step(&self, task: &Task, access: Option<Access>) -> Result<Resolved, Error> {
        let (plugin, slot) = (&self.call.plugin, self.slot);
        let place = |text: String| text.try_into().expect("a slot's name makes a valid placeholder");
        let mut own = Confinement { helpers: vec!["git".into()], ..Confinement::default() };
        if let Some(access) = access {
            // For filters such as Git LFS.
            own.execute.push(place("${system}".into()));
            if access == Access::Write { &mut own.write } else { &mut own.read }
                .push(place(format!("${{dirs.{}}}", self.rules.dir)));
        }
        let profiles = access.and(self.rules.git_profile.clone()).into_iter().collect();
        let shape = Shape { read_only: access != Some(Access::Write), profiles, own, ..Shape::default() };
        let confinement = plugin.manifest().programs[slot].confinement(&shape);
        let (arguments, variables, stdin, timeout_milliseconds, exclusive) = Default::default();
        let command = Command {
            slot: slot.into(),
            shape: OWN_SHAPE.into(),
            arguments,
            variables,
            stdin,
            timeout_milliseconds,
            exclusive,
        };
        let asked = Asked::from(command);
        let mut resolved = self.call.with_places(|places| {
            let mut outside = self.places.iter().skip(1).zip(access);
            outside.try_for_each(|(repository, access)| places.check_for_program(repository, access))?;
            Resolver::new(places, self.grant, &shape, &confinement, &asked).step(&[])
        })?;

        let (step, mut runtime) = (&mut resolved.step, Runtime::default());
        step.program = own_binary("a private copy")?;
        runtime.add_alone(&step.program);
        step.reach.execute.extend(runtime.execute);
        step.arguments = vec![bulkhead_copies::COMMAND.to_owned().into()];
        let task = serde_json::to_vec(task)
            .map_err(|error| Error::new(ErrorKind::Failed, format!("cannot make a private copy: {error}")))?;
        step.input = Input::Base64(BASE64_STANDARD.encode(task));
        let home = std::env::home_dir().unwrap_or_default().to_string_lossy().into_owned();
        step.environment.push((USER_HOME.into(), home.into()));
        step.timeout = OWN_TIMEOUT;
        match access {
            Some(Access::Write) => step.reach.write.extend(self.places.clone()),
            Some(Access::Read) => step.reach.read.extend(self.places.clone()),
            None => self.shut_out(step),
        }
        Ok(resolved)
    }

    fn move_into(&self, layout: &Layout, step: &mut Step, read_only: bool, has_git: bool) {
        self.shut_out(step);
        step.directory = Some(layout.tree());
        let reach = &mut step.reach;
        reach.read.push(layout.mirror());
        reach.execute.push(layout.hooks());
        if read_only { &mut reach.read } else { &mut reach.write }.extend([layout.tree(), layout.git()]);
        if has_git {
            step.environment.extend(layout.git_variables().into_iter().map(|(name, value)| (name, value.into())));
        }
    }

    fn shut_out(&self, step: &mut Step) {
        for places in [&mut step.reach.read, &mut step.reach.write, &mut step.reach.execute] {
            *places = places.iter().flat_map(|place| self.around(place)).collect();
        }
    }

    /// A place without the user's repository, should it hold that. One inside it the admin has granted by name.
    fn around(&self, place: &Path) -> Vec<PathBuf> {
        let held: Vec<_> = self.places.iter().filter(|own| own.starts_with(place)).map(PathBuf::as_path).collect();
        without(place, &held)
    }

    fn neighbours(&self) -> Result<Vec<PathBuf>, Error> {
        let grant = self.grant;
        let granted = self.call.with_places(|places| {
            grant.read.iter().chain(grant.write.iter()).map(|path| places.follow(path)).collect::<Result<Vec<_>, _>>()
        })?;
        Ok(granted
            .iter()
            .flat_map(|place| self.around(place))
            .filter(|place| !place.starts_with(&self.folder))
            .collect())
    }
}
