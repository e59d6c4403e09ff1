//! Fills an admitted shape with what the admin granted: real paths, ports and variables.

use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bulkhead_manifest::Access;
use bulkhead_manifest::programs::{Argument, Confinement, Piece, Placeholder, Shape, Template, ValueType};

use super::grant::{self, ProgramGrant};
use super::install::{self, Runtime, Search};
use super::kernel::{Gap, Kernel};
use super::plan::{Guarded, Input, Part, Proxy, Reach, Step, Text};
use crate::capabilities::wit::jobs::Step as Asked;
use crate::capabilities::{Error, ErrorKind, files};
use crate::home::{make_private_folder, real_path};
use crate::plugin::Plugin;

const DEFAULT_TIMEOUT_SECONDS: u32 = 3600;
const DEFAULT_GRACE_SECONDS: u32 = 5;

pub struct Resolver<'a> {
    plugin: &'a Plugin,
    grant: &'a ProgramGrant,
    shape: &'a Shape,
    confinement: &'a Confinement,
    asked: &'a Asked,
    search: Search,
    proxies: Vec<Proxy>,
    reach: Reach,
}

impl<'a> Resolver<'a> {
    pub fn new(
        plugin: &'a Plugin,
        grant: &'a ProgramGrant,
        shape: &'a Shape,
        confinement: &'a Confinement,
        proxies: Vec<Proxy>,
        asked: &'a Asked,
    ) -> Self {
        let search = grant.search(&plugin.home);
        Self { plugin, grant, shape, confinement, asked, search, proxies, reach: Reach::default() }
    }

    pub fn step(mut self, arguments: &[Argument]) -> Result<Step, Error> {
        let (plugin, confinement, command) = (self.plugin, self.confinement, &self.asked.command);
        let program = match &self.shape.program {
            Some(helper) => self.search.find(helper).ok_or_else(|| self.not_installed(helper))?,
            None => grant::locate(plugin, &command.slot)?,
        };
        let runtime = self.runtime(&program)?;
        let arguments = arguments.iter().map(|argument| self.argument(argument)).collect::<Result<_, _>>()?;
        self.add_granted_places()?;
        let mut links = self.home_links()?;
        self.keep_out_of_home()?;
        self.add_runtime(&runtime);
        self.check_kernel()?;

        // Its descendants call the program by its usual name, whatever the admin's file is called.
        let usual_name = &plugin.package.manifest.programs[&command.slot].command;
        let renamed = grant::locate(plugin, &command.slot).ok().filter(|own| !own.ends_with(usual_name));
        links.extend(renamed.map(|own| (Path::new("bin").join(usual_name), own)));
        let timeout =
            self.grant.timeout_seconds.or(self.shape.timeout_seconds).map_or(DEFAULT_TIMEOUT_SECONDS, Into::into);
        let asked_timeout = command.timeout_milliseconds.map_or(Duration::MAX, Duration::from_millis);
        Ok(Step {
            slot: command.slot.clone(),
            shape: command.shape.clone(),
            input: if self.asked.piped { Input::Piped } else { Input::Base64(BASE64_STANDARD.encode(&command.stdin)) },
            directory: confinement.directory.as_ref().map(|place| self.directory(place)).transpose()?,
            environment: self.environment(&runtime),
            admin_environment: self.grant.variables(&plugin.home),
            guarded: self.guarded()?,
            timeout: Duration::from_secs(timeout.into()).min(asked_timeout),
            grace: Duration::from_secs(self.shape.grace_seconds.map_or(DEFAULT_GRACE_SECONDS, u32::from).into()),
            tolerated: self.asked.tolerated.clone(),
            reach: self.reach,
            proxies: self.proxies,
            program,
            arguments,
            links,
        })
    }

    fn runtime(&self, program: &Path) -> Result<Runtime, Error> {
        let (plugin, mut runtime) = (self.plugin, Runtime::of_system());
        runtime.add(program, &self.search);
        if let Some(interpreter) = runtime.missing.first() {
            return Err(self.not_installed(interpreter));
        }
        let helpers = self.confinement.helpers.iter().chain(self.grant.helpers.iter()).chain(&self.grant.path);
        for helper in helpers.filter_map(|named| grant::find(&self.search, &plugin.home, named)) {
            runtime.add(&helper, &self.search);
        }
        if self.confinement.execute.iter().any(|place| is(place, &Placeholder::System)) {
            runtime.add_system_programs();
        }
        let roots = plugin.package.manifest.dirs.keys().flat_map(|slot| plugin.dirs.granted(slot));
        for root in roots.filter(|root| root.access == Access::Write).map(|root| real_path(&root.path)) {
            let is_inside = |program: &&PathBuf| {
                real_path(program).starts_with(&root) || real_path(&program.with_file_name("")).starts_with(&root)
            };
            if let Some(program) = runtime.programs.iter().find(is_inside) {
                let (program, root, name) = (program.display(), root.display(), plugin.name());
                return Err(forbidden(format!(
                    "{program} is in {root}, where {name} could replace it. Install it elsewhere, or grant a narrower folder"
                )));
            }
        }
        Ok(runtime)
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
        let (root, real) = files::confine(self.plugin, kind.dir.as_deref().unwrap_or_default(), spelled, access)?;
        // A link that leads nowhere yet was not followed, and whoever is handed the path may not be confined.
        if real.ancestors().any(Path::is_symlink) {
            return Err(forbidden(format!("{spelled} leads through a broken link")));
        }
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
        let added = |paths: &[PathBuf]| -> Result<Vec<_>, _> {
            paths.iter().map(|path| grant::follow(plugin, &plugin.home.config_path(path))).collect()
        };
        let (mut read, mut write) = (added(&grant.read)?, self.all_places(&confinement.write, Access::Write)?);
        read.extend(self.all_places(&confinement.read, Access::Read)?);
        if self.shape.read_only { &mut read } else { &mut write }.extend(added(&grant.write)?);
        self.reach.read.extend(read);
        self.reach.write.extend(write);
        self.reach.execute = [self.all_places(&confinement.execute, Access::Read)?, added(&grant.execute)?].concat();
        self.reach.executes_scratch = confinement.execute.iter().any(|place| is(place, &Placeholder::Scratch));
        self.reach.sockets = self.all_places(&confinement.sockets, Access::Read)?;
        for slot in &confinement.ports {
            let ports = plugin.config.ports.get(slot).filter(|ports| !ports.is_empty());
            let ports = ports.ok_or_else(|| self.not_granted("has no port", &format!("ports.{slot}"), "PORT"))?;
            self.reach.tcp_ports.extend(ports.iter().map(|port| port.get()));
        }
        self.reach.stays_on_loopback =
            !self.proxies.is_empty() && self.reach.tcp_ports.is_empty() && !grant.accept.contains(&Gap::Tcp);
        Ok(())
    }

    fn home_links(&mut self) -> Result<Vec<(PathBuf, PathBuf)>, Error> {
        let mut links = Vec::new();
        for (link, place) in &self.confinement.home {
            let target = self.places(place, Access::Read)?.into_iter().find(|target| target.exists());
            self.reach.read.extend(target.clone());
            links.extend(target.map(|target| (Path::new("home").join(link), target)));
        }
        Ok(links)
    }

    /// Reading Bulkhead's binary gives nothing away, so only writing keeps clear of that too.
    fn private_paths(&self) -> Vec<&'a Path> {
        let binary = std::env::current_exe().ok();
        let protected = self.plugin.protected().private.iter().filter(|path| Some(*path) != binary.as_ref());
        protected.map(PathBuf::as_path).collect()
    }

    fn keep_out_of_home(&self) -> Result<(), Error> {
        let Reach { read, write, execute, sockets, .. } = &self.reach;
        let (private, protected) = (self.private_paths(), self.plugin.protected());
        let reading =
            read.iter().chain(execute).chain(sockets).flat_map(|place| private.iter().map(move |own| (place, *own)));
        let writing = write.iter().flat_map(|place| protected.unchangeable().map(move |own| (place, own.as_path())));
        match reading.chain(writing).find(|(place, own)| own.starts_with(place) || place.starts_with(own)) {
            Some((place, own)) => Err(forbidden(format!(
                "a program cannot be given {}: {} belongs to Bulkhead itself or to a credential, and the kernel \
                 cannot keep a program out of one part of a folder. Grant a narrower folder",
                place.display(),
                own.display()
            ))),
            None => Ok(()),
        }
    }

    fn add_runtime(&mut self, runtime: &Runtime) {
        let private = self.private_paths();
        self.reach.read.extend(runtime.read.iter().flat_map(|path| install::without(path, &private)));
        self.reach.execute.extend(runtime.execute.iter().flat_map(|path| install::without(path, &private)));
    }

    fn check_kernel(&self) -> Result<(), Error> {
        let gaps = Kernel::current().gaps_for(&self.reach, !self.proxies.is_empty());
        let Some(gap) = gaps.into_iter().find(|gap| !self.grant.accept.contains(gap)) else { return Ok(()) };
        let command = self.plugin.grant_command(&format!("programs.{}.accept", self.asked.command.slot), gap.name());
        Err(Error::new(ErrorKind::NotGranted, format!("{gap}. To run the program all the same, run: {command}")))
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
        variables
            .extend(pass_env.iter().filter_map(|name| Some((name.clone(), self.plugin.environment.get(name)?.into()))));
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
                return Err(forbidden(format!("{below} is a link that leaves {}", root.display())));
            }
            let is_protected = self.plugin.protected().unchangeable().any(|own| real.starts_with(own));
            if access == Access::Write && !is_protected && !real.exists() {
                make_private_folder(&real).map_err(|error| {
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
                let roots = files::roots(plugin, slot)?;
                match roots.iter().find(|root| root.access < access) {
                    Some(root) => {
                        Err(self.not_granted("may only read its folder", &format!("dirs.{slot}"), &text(&root.path)))
                    }
                    None => Ok(roots.into_iter().map(|root| root.path).collect()),
                }
            }
            Placeholder::Path(slot) => match self.path(slot) {
                Err(_) if plugin.package.manifest.paths[slot].optional => Ok(Vec::new()),
                path => Ok(vec![path?]),
            },
            _ => Ok(Vec::new()),
        }
    }

    fn path(&self, slot: &str) -> Result<PathBuf, Error> {
        let key = format!("paths.{slot}");
        let usual = self.plugin.package.manifest.paths[slot].default.as_deref().unwrap_or("PATH");
        let bound = grant::bound_path(self.plugin, slot).ok_or_else(|| self.not_granted("has no path", &key, usual))?;
        Some(grant::follow(self.plugin, &bound)?).filter(|real| real.exists()).ok_or_else(|| {
            let command = self.plugin.grant_command(&key, "PATH");
            Error::new(
                ErrorKind::NotFound,
                format!("{} does not exist. To name another, run: {command}", bound.display()),
            )
        })
    }

    fn fill(&self, template: &Template) -> Result<Text, Error> {
        let parts = template.pieces().iter().map(|piece| match piece {
            Piece::Text(text) => Ok(Part::Known(text.clone())),
            Piece::Placeholder(placeholder) => self.part(placeholder),
        });
        parts.collect::<Result<_, _>>().map(Text)
    }

    fn part(&self, placeholder: &Placeholder) -> Result<Part, Error> {
        let plugin = self.plugin;
        let path = match placeholder {
            Placeholder::Dir(slot) => files::roots(plugin, slot)?.swap_remove(0).path,
            Placeholder::Path(slot) => self.path(slot)?,
            Placeholder::Helper(name) => self.search.find(name).ok_or_else(|| self.not_installed(name))?,
            Placeholder::Home => std::env::home_dir().unwrap_or_default(),
            Placeholder::System => "/usr".into(),
            Placeholder::Scratch => return Ok(Part::Scratch),
            Placeholder::Setting(name) => {
                let value = plugin.settings.get(name).filter(|value| !value.is_null());
                let value =
                    value.ok_or_else(|| self.not_granted("has no value", &format!("settings.{name}"), "VALUE"))?;
                return Ok(Part::Known(value.as_str().map_or_else(|| value.to_string(), Into::into)));
            }
            Placeholder::EndpointUrl(slot) => {
                return plugin.endpoints.client(plugin, slot).map(|_| Part::ProxyUrl(slot.clone()));
            }
            Placeholder::EndpointKey(slot) => {
                let has_none = plugin.endpoints.client(plugin, slot)?.binding.credentials.kinds().is_empty();
                return Ok(if has_none { Part::Known(String::new()) } else { Part::ProxyKey(slot.clone()) });
            }
        };
        Ok(Part::Known(text(&path)))
    }

    fn not_granted(&self, fault: &str, key: &str, value: &str) -> Error {
        let (name, command) = (self.plugin.name(), self.plugin.grant_command(key, value));
        Error::new(ErrorKind::NotGranted, format!("{name} {fault} for `{key}`. To allow it, run: {command}"))
    }

    fn not_installed(&self, name: &str) -> Error {
        let command = self.plugin.grant_command(&format!("programs.{}.search", self.asked.command.slot), "FOLDER");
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

fn forbidden(message: String) -> Error {
    Error::new(ErrorKind::Forbidden, message)
}
