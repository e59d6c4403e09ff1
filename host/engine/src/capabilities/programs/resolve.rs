//! Fills an admitted shape with what the admin granted: real paths, ports and variables.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bulkhead_confine::guard::Guarded;
use bulkhead_confine::install::{self, Runtime};
use bulkhead_confine::plan::{Input, Part, Reach, Step, Text};
use bulkhead_manifest::Access;
use bulkhead_manifest::programs::{Argument, Confinement, Piece, Placeholder, Shape, Template, ValueType};
use bulkhead_policy::advisor::as_typed;
use bulkhead_policy::gaps::Gaps;
use bulkhead_policy::key::Kind;
use bulkhead_policy::kinds::programs::{self, Program};
use bulkhead_policy::needs::Need;
use bulkhead_policy::places::{Intent, LastLink, Place, Places};
use bulkhead_policy::plugin::Plugin;
use bulkhead_sys::kernel::Kernel;
use bulkhead_sys::paths::real_path;
use bulkhead_sys::private::make_folder;
use bulkhead_sys::search::Search;

use super::escort;
use super::kubeconfigs::Kubeconfigs;
use super::logins::Offer;
use crate::wit::jobs::Step as Asked;
use crate::wit::{Error, ErrorKind};

const DEFAULT_TIMEOUT_SECONDS: u32 = 3600;
const DEFAULT_GRACE_SECONDS: u32 = 5;

pub struct Resolver<'a> {
    granted: Places<'a>,
    plugin: &'a Plugin,
    grant: &'a Program,
    shape: &'a Shape,
    confinement: &'a Confinement,
    asked: &'a Asked,
    search: Search,
    reach: Reach,
    kubeconfigs: Kubeconfigs,
    /// Each grant that has been drawn on.
    needs: RefCell<Vec<Need>>,
}

pub struct Resolved {
    pub step: Step,
    pub logins: Vec<Offer>,
    pub needs: Vec<Need>,
}

impl<'a> Resolver<'a> {
    pub fn new(
        granted: Places<'a>,
        grant: &'a Program,
        shape: &'a Shape,
        confinement: &'a Confinement,
        asked: &'a Asked,
    ) -> Self {
        let (plugin, search) = (granted.plugin, grant.search());
        let (reach, kubeconfigs, needs) = Default::default();
        Self { granted, plugin, grant, shape, confinement, asked, search, reach, kubeconfigs, needs }
    }

    pub fn step(mut self, arguments: &[Argument]) -> Result<Resolved, Error> {
        let (plugin, confinement, command) = (self.plugin, self.confinement, &self.asked.command);
        let program = match &self.shape.program {
            Some(helper) => self.search.find(helper).ok_or_else(|| self.not_installed(helper))?,
            None => plugin.grants.programs.locate(&command.slot, &plugin.advisor)?,
        };
        self.reach.gaps = Gaps { plugin, kernel: Kernel::current() }.accepted(&command.slot, self.shape)?;
        let mut runtime = self.runtime(&program)?;
        self.copy_kubeconfigs(&mut runtime)?;
        let arguments = arguments.iter().map(|argument| self.argument(argument)).collect::<Result<_, _>>()?;
        self.add_granted_places()?;
        let mut links = self.home_links()?;
        self.check_places()?;
        self.add_runtime(&runtime);
        self.reach.read.retain(|place| self.kubeconfigs.copy_of(place).is_none());
        self.granted.remember_written(&self.reach.write).map_err(|error| {
            Error::new(ErrorKind::Failed, format!("cannot record where the program may write: {error}"))
        })?;

        // Its descendants call the program by its usual name, whatever the admin's file is called.
        let usual_name = &plugin.manifest().programs[&command.slot].command;
        let own = self.grant.path.as_ref().and_then(|named| programs::find(&self.search, named));
        let renamed = own.filter(|own| !own.ends_with(usual_name));
        links.extend(renamed.map(|own| (Path::new("bin").join(usual_name), own)));
        let timeout =
            self.grant.timeout_seconds.or(self.shape.timeout_seconds).map_or(DEFAULT_TIMEOUT_SECONDS, Into::into);
        let asked_timeout = command.timeout_milliseconds.map_or(Duration::MAX, Duration::from_millis);
        let step = Step {
            slot: command.slot.clone(),
            shape: command.shape.clone(),
            input: if self.asked.piped { Input::Piped } else { Input::Base64(BASE64_STANDARD.encode(&command.stdin)) },
            directory: confinement.directory.as_ref().map(|place| self.directory(place)).transpose()?,
            environment: self.environment(&runtime),
            guarded: self.guarded()?,
            timeout: Duration::from_secs(timeout.into()).min(asked_timeout),
            grace: Duration::from_secs(self.shape.grace_seconds.map_or(DEFAULT_GRACE_SECONDS, u32::from).into()),
            tolerated: self.asked.tolerated.clone(),
            reach: self.reach,
            program,
            arguments,
            links,
            files: self.kubeconfigs.files(),
        };
        Ok(Resolved { step, logins: self.kubeconfigs.offers, needs: self.needs.into_inner() })
    }

    fn runtime(&self, program: &Path) -> Result<Runtime, Error> {
        let (plugin, mut runtime) = (self.plugin, Runtime::of_system());
        runtime.add(program, &self.search);
        if let Some(interpreter) = runtime.missing.first() {
            return Err(self.not_installed(interpreter));
        }
        let helpers = self.confinement.helpers.iter().chain(self.grant.helpers.iter()).chain(&self.grant.path);
        for helper in helpers.filter_map(|named| programs::find(&self.search, named)) {
            runtime.add(&helper, &self.search);
        }
        if self.confinement.execute.iter().any(|place| is(place, &Placeholder::System)) {
            runtime.add_system_programs();
        }
        for root in plugin.grants.dirs.writable().map(|root| real_path(root)) {
            let is_inside = |program: &&PathBuf| {
                real_path(program).starts_with(&root) || real_path(&program.with_file_name("")).starts_with(&root)
            };
            if let Some(program) = runtime.programs.iter().find(is_inside) {
                let (program, root, name) = (program.display(), root.display(), plugin.name());
                return Err(Error::forbidden(format!(
                    "{program} is in {root}, where {name} could replace it. Install it elsewhere, or grant a narrower folder"
                )));
            }
        }
        runtime.programs.iter().try_for_each(|program| self.granted.follow(program).map(drop))?;
        Ok(runtime)
    }

    fn copy_kubeconfigs(&mut self, runtime: &mut Runtime) -> Result<(), Error> {
        let may_start = |command: &str| {
            let mut executed = self.grant.execute.iter().map(|place| real_path(place)).chain(runtime.execute.clone());
            let found = programs::find(&self.search, command).map(|found| real_path(&found));
            found.is_some_and(|found| executed.any(|place| found.starts_with(place)))
        };
        for (slot, declared) in &self.plugin.manifest().logins {
            let kubeconfig = Placeholder::Path(declared.kubeconfig.clone());
            if self.confinement.read.iter().chain(self.confinement.home.values()).any(|place| is(place, &kubeconfig))
                && let Some(file) = self.roots(&kubeconfig, Access::Read)?.pop()
            {
                let spelled = self.plugin.grants.paths.of(&declared.kubeconfig).unwrap_or(&file);
                self.kubeconfigs.add(self.plugin, slot, spelled, &file, may_start)?;
            }
        }
        self.kubeconfigs.stand_in().into_iter().for_each(|stand_in| runtime.add_alone(stand_in));
        Ok(())
    }

    fn need(&self, need: Need) {
        let mut needs = self.needs.borrow_mut();
        if !needs.contains(&need) {
            needs.push(need);
        }
    }

    fn argument(&mut self, argument: &Argument) -> Result<Text, Error> {
        match argument {
            Argument::Fixed(template) => self.fill(template),
            Argument::Value(value) => Ok(value.to_string().into()),
            Argument::Path { prefix, path, suffix, kind } => {
                Ok(format!("{prefix}{}{suffix}", self.path_value(path, kind)?).into())
            }
        }
    }

    fn path_value(&mut self, spelled: &str, kind: &ValueType) -> Result<String, Error> {
        let access = if kind.write { Access::Write } else { Access::Read };
        let slot = kind.dir.as_deref().unwrap_or_default();
        let Place { root, path: real } =
            self.granted.locate(slot, spelled, access, Intent::FileOrFolder, LastLink::Follow)?;
        // A link that leads nowhere yet was not followed, and whoever is handed the path may not be confined.
        if real.ancestors().any(Path::is_symlink) {
            return Err(Error::forbidden(format!("{spelled} leads through a broken link")));
        }
        self.need(Need::Folder(slot.into(), real.clone(), access));
        match kind.write {
            // Programs replace a file by renaming another, which needs its folder.
            true => self.reach.write.extend(real.ancestors().find(|folder| folder.is_dir()).map(Into::into)),
            false => self.reach.read.push(real.clone()),
        }
        Ok(match real.strip_prefix(root).ok().filter(|_| kind.relative).map(text) {
            Some(relative) if relative.is_empty() => ".".into(),
            Some(relative) if relative.starts_with('-') => format!("./{relative}"),
            relative => relative.unwrap_or_else(|| text(&real)),
        })
    }

    fn add_granted_places(&mut self) -> Result<(), Error> {
        let (plugin, grant, confinement) = (self.plugin, self.grant, self.confinement);
        let added =
            |paths: &[PathBuf]| -> Result<Vec<_>, _> { paths.iter().map(|path| self.granted.follow(path)).collect() };
        let (mut read, mut write) = (added(&grant.read)?, self.all_places(&confinement.write, Access::Write)?);
        read.extend(self.all_places(&confinement.read, Access::Read)?);
        if self.shape.read_only { &mut read } else { &mut write }.extend(added(&grant.write)?);
        self.reach.read.extend(read);
        self.reach.write.extend(write);
        self.reach.execute = [self.all_places(&confinement.execute, Access::Read)?, added(&grant.execute)?].concat();
        self.reach.executes_scratch = confinement.execute.iter().any(|place| is(place, &Placeholder::Scratch));
        self.reach.sockets = self.all_places(&confinement.sockets, Access::Read)?;
        for slot in &confinement.ports {
            for destination in plugin.grants.ports.of(slot, &plugin.advisor)? {
                self.need(Need::Port(slot.clone(), destination.clone()));
                self.reach.destinations.push(destination.clone());
            }
        }
        Ok(())
    }

    fn home_links(&mut self) -> Result<Vec<(PathBuf, PathBuf)>, Error> {
        let mut links = Vec::new();
        for (link, place) in &self.confinement.home {
            let target = self.places(place, Access::Read)?.into_iter().find(|target| target.exists());
            self.reach.read.extend(target.clone());
            let target = target.map(|target| self.kubeconfigs.copy_of(&target).map_or(target, PathBuf::from));
            links.extend(target.into_iter().flat_map(|target| links_to(target, link)));
        }
        Ok(links)
    }

    fn check_places(&self) -> Result<(), Error> {
        let Reach { read, write, execute, sockets, .. } = &self.reach;
        let reading = read.iter().chain(execute).chain(sockets).map(|place| (place, Access::Read));
        let mut wanted = reading.chain(write.iter().map(|place| (place, Access::Write)));
        Ok(wanted.try_for_each(|(place, access)| self.granted.check_for_program(place, access))?)
    }

    fn add_runtime(&mut self, runtime: &Runtime) {
        let hidden = self.granted.hidden_from_programs();
        self.reach.read.extend(runtime.read.iter().flat_map(|path| install::without(path, &hidden)));
        self.reach.execute.extend(runtime.execute.iter().flat_map(|path| install::without(path, &hidden)));
    }

    fn environment(&self, runtime: &Runtime) -> Vec<(String, Text)> {
        let in_scratch = |rest: String| Text(vec![Part::Scratch, Part::Known(rest)]);
        let folders: Vec<_> = runtime.path_variable(&self.search).iter().map(|folder| text(folder)).collect();
        let mut variables = vec![
            ("PATH".into(), in_scratch(format!("/bin:{}", folders.join(":")))),
            ("HOME".into(), in_scratch("/home".into())),
            ("TMPDIR".into(), in_scratch("/tmp".into())),
            ("LANG".into(), "C.UTF-8".to_owned().into()),
        ];
        let Confinement { env, pass_env, .. } = self.confinement;
        variables.extend(env.iter().map(|(name, value)| (name.clone(), self.fill(value).unwrap_or_default())));
        for (name, value) in pass_env.iter().filter_map(|name| Some((name, self.plugin.grants.env.passed(name)?))) {
            self.need(Need::Variable(name.clone()));
            variables.push((name.clone(), value.clone().into()));
        }
        variables.extend(self.asked.command.variables.iter().map(|(name, value)| (name.clone(), value.clone().into())));
        variables
    }

    fn directory(&self, place: &Template) -> Result<PathBuf, Error> {
        let folder = self.places(place, Access::Read)?.into_iter().find(|folder| folder.is_dir());
        folder.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("the working directory {place} does not exist")))
    }

    fn guarded(&self) -> Result<Option<Guarded>, Error> {
        let places: Vec<_> = self.confinement.restore.iter().filter_map(Template::as_place).collect();
        let Some((root, _)) = places.first() else { return Ok(None) };
        let paths = places.iter().map(|(_, below)| below.to_string()).collect();
        Ok(self.roots(root, Access::Write)?.pop().map(|root| Guarded { root, paths }))
    }

    fn all_places(&self, places: &[Template], access: Access) -> Result<Vec<PathBuf>, Error> {
        let resolved = places.iter().map(|place| self.places(place, access));
        Ok(resolved.collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// One path for each folder of the slot.
    fn places(&self, place: &Template, access: Access) -> Result<Vec<PathBuf>, Error> {
        let Some((slot, below)) = place.as_place() else { return Ok(Vec::new()) };
        let resolve = |root: PathBuf| {
            let real = if below.is_empty() { root.clone() } else { real_path(&root.join(below)) };
            if !real.starts_with(&root) {
                return Err(Error::forbidden(format!("{below} is a link that leaves {}", root.display())));
            }
            if access == Access::Write && !real.exists() {
                self.granted.check_for_program(&real, access)?;
                make_folder(&real).map_err(|error| {
                    Error::new(ErrorKind::Failed, format!("cannot make {}: {error}", real.display()))
                })?;
            }
            Ok(real)
        };
        self.roots(slot, access)?.into_iter().map(resolve).collect()
    }

    fn roots(&self, placeholder: &Placeholder, access: Access) -> Result<Vec<PathBuf>, Error> {
        let plugin = self.plugin;
        match placeholder {
            Placeholder::Dir(slot) => {
                let roots = self.granted.roots(slot)?;
                roots.iter().for_each(|root| self.need(Need::Folder(slot.clone(), root.path.clone(), access)));
                match roots.iter().find(|root| root.access < access) {
                    Some(root) => {
                        Err(self.not_granted("may only read its folder", Kind::Dirs, slot, &text(&root.path)))
                    }
                    None => Ok(roots.into_iter().map(|root| root.path).collect()),
                }
            }
            Placeholder::Path(slot) => match self.path(slot) {
                Err(_) if plugin.manifest().paths[slot].optional => Ok(Vec::new()),
                path => Ok(vec![path?]),
            },
            _ => Ok(Vec::new()),
        }
    }

    fn path(&self, slot: &str) -> Result<PathBuf, Error> {
        let usual = self.plugin.manifest().paths[slot].default.as_deref().unwrap_or("PATH");
        let bound = self
            .plugin
            .grants
            .paths
            .of(slot)
            .ok_or_else(|| self.not_granted("has no path", Kind::Paths, slot, usual))?;
        let real = Some(self.granted.follow(bound)?).filter(|real| real.exists());
        real.inspect(|_| self.need(Need::Path(slot.into(), bound.clone()))).ok_or_else(|| {
            let command = self.plugin.advisor.grant_command(Kind::Paths.key(slot), "PATH");
            Error::new(
                ErrorKind::NotFound,
                format!("{} does not exist. To name another, run: {command}", bound.display()),
            )
        })
    }

    fn fill(&self, template: &Template) -> Result<Text, Error> {
        let parts = template.pieces().iter().map(|piece| match piece {
            Piece::Text(text) => Ok(vec![Part::Known(text.clone())]),
            Piece::Placeholder(placeholder) => self.part(placeholder).map(|part| self.kubeconfigs.redirect(part)),
        });
        Ok(Text(parts.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect()))
    }

    fn part(&self, placeholder: &Placeholder) -> Result<Part, Error> {
        let plugin = self.plugin;
        let path = match placeholder {
            Placeholder::Dir(slot) => self.granted.roots(slot)?.swap_remove(0).path,
            Placeholder::Path(slot) => self.path(slot)?,
            Placeholder::Helper(name) => self.search.find(name).ok_or_else(|| self.not_installed(name))?,
            Placeholder::Home => std::env::home_dir().unwrap_or_default(),
            Placeholder::System => "/usr".into(),
            Placeholder::Scratch => return Ok(Part::Scratch),
            Placeholder::Setting(name) => {
                let value = plugin.grants.settings.in_force.get(name).filter(|value| !value.is_null());
                let value = value.ok_or_else(|| self.not_granted("has no value", Kind::Settings, name, "VALUE"))?;
                return Ok(Part::Known(as_typed(value)));
            }
            Placeholder::EndpointUrl(slot) => {
                plugin.grants.endpoints.binding(slot, &plugin.advisor)?;
                return Ok(Part::Provided(escort::url_name(slot)));
            }
            Placeholder::EndpointKey(slot) => {
                let has_none = plugin.grants.endpoints.binding(slot, &plugin.advisor)?.credentials.is_empty();
                return Ok(if has_none { Part::Known(String::new()) } else { Part::Provided(escort::key_name(slot)) });
            }
        };
        Ok(Part::Known(text(&path)))
    }

    fn not_granted(&self, fault: &str, kind: Kind, slot: &str, value: &str) -> Error {
        let key = kind.key(slot);
        self.plugin.advisor.not_granted(format!("{} {fault} for `{key}`", self.plugin.name()), &key, value).into()
    }

    fn command_to_add(&self, part: &str, value: &str) -> String {
        self.plugin.advisor.grant_command(format!("{}.{part}", Kind::Programs.key(&self.asked.command.slot)), value)
    }

    fn not_installed(&self, name: &str) -> Error {
        let command = self.command_to_add("search", "FOLDER");
        let message = format!("the program {name} was not found. Install it or, if it is installed, run: {command}");
        Error::new(ErrorKind::NotFound, message)
    }
}

fn is(place: &Template, wanted: &Placeholder) -> bool {
    place.as_place() == Some((wanted, ""))
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into()
}

/// `FOLDER/*SUFFIX` links each such entry of `target`, so that the child can write beside them.
fn links_to(target: PathBuf, link: &str) -> Vec<(PathBuf, PathBuf)> {
    let home = Path::new("home");
    let Some((folder, suffix)) = link.rsplit_once("/*") else { return vec![(home.join(link), target)] };
    let entries = target.read_dir().into_iter().flatten().flatten();
    let wanted = entries.filter(|entry| entry.file_name().to_string_lossy().ends_with(suffix));
    wanted.map(|entry| (home.join(folder).join(entry.file_name()), entry.path())).collect()
}
