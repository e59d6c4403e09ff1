//! The rules for program slots, which make a shape mean what it seems to.

use super::template::is_plain_path;
use super::usage::{Form, Word};
use super::value::{BUILT_IN, whole};
use super::{Confinement, Placeholder, PrivateCopy, ProgramSlot, Shape, Template, ValueType};
use crate::check::check_names;
use crate::{Access, Manifest};

/// A child that ignores TERM outlives its call by this long at most.
const MAX_GRACE_SECONDS: u32 = 300;

impl Manifest {
    pub(crate) fn check_programs(&self) -> Result<(), String> {
        // Gates are named `SLOT.SHAPE` and `SLOT.ROUTE`, so these two tables share their names.
        check_names("slot", self.programs.keys().chain(self.endpoints.keys()))?;
        check_names("slot", self.paths.keys())?;
        check_names("slot", self.ports.keys())?;
        check_names("slot", self.logins.keys())?;
        for (name, slot) in &self.logins {
            let is_shared =
                self.logins.iter().any(|(other, known)| other != name && known.kubeconfig == slot.kubeconfig);
            declared(self.paths.contains_key(&slot.kubeconfig), "paths", &slot.kubeconfig)
                .and_then(|()| require(!is_shared, || "another slot of `logins` has its kubeconfig".into()))
                .map_err(|fault| format!("login `{name}`: {fault}"))?;
        }
        for (name, slot) in &self.programs {
            self.check_program(slot).map_err(|fault| format!("program `{name}`: {fault}"))?;
        }
        Ok(())
    }

    fn check_program(&self, slot: &ProgramSlot) -> Result<(), String> {
        check_command(&slot.command)?;
        check_names("shape", slot.shapes.keys())?;
        check_names("profile", slot.profiles.keys())?;
        check_names("type", slot.values.keys())?;
        for (name, kind) in &slot.values {
            self.check_value_type(name, kind).map_err(|fault| format!("type `{name}`: {fault}"))?;
        }
        if let Some(copy) = &slot.copy {
            self.check_copy(slot, copy).map_err(|fault| format!("`copy`: {fault}"))?;
        }
        let mut checked = Vec::new();
        for (name, shape) in &slot.shapes {
            self.check_shape(slot, shape, &mut checked).map_err(|fault| format!("shape `{name}`: {fault}"))?;
        }
        Ok(())
    }

    fn check_copy(&self, slot: &ProgramSlot, copy: &PrivateCopy) -> Result<(), String> {
        let dir = &copy.dir;
        declared(self.dirs.contains_key(dir), "dirs", dir)?;
        require(self.dirs[dir].single, || format!("it needs `dirs.{dir}` to be `single`"))?;
        require(self.dirs[dir].suffixes.is_empty(), || format!("`dirs.{dir}` cannot have `suffixes`"))?;
        if slot.shapes.values().any(|shape| shape.background) {
            self.check_writable(dir)?;
        }
        if let Some(name) = &copy.git_profile {
            declared(slot.profiles.contains_key(name), "profiles", name)?;
            let Confinement { read, home, .. } = slot.profiles[name].clone();
            require(slot.profiles[name] == Confinement { read, home, ..Confinement::default() }, || {
                format!("the profile `{name}` can have only `read` and `home`")
            })?;
            self.check_confinement(slot, &slot.profiles[name])?;
        }
        for folder in &copy.kept {
            require(is_plain_path(folder), || format!("{folder:?} in `kept` must be a plain, relative path"))?;
        }
        let original = Placeholder::Dir(dir.clone());
        let places = slot.confinements().flat_map(|Confinement { read, write, execute, sockets, home, .. }| {
            read.iter().chain(write).chain(execute).chain(sockets).chain(home.values())
        });
        let is_named = places.flat_map(Template::placeholders).any(|root| *root == original)
            || slot.values.values().any(|kind| kind.dir.as_ref() == Some(dir))
            || slot.confinements().any(|part| part.directory.is_some());
        require(!is_named, || {
            format!("the program starts in the copy, and cannot be given `dirs.{dir}` or a `directory`")
        })
    }

    fn check_value_type(&self, name: &str, kind: &ValueType) -> Result<(), String> {
        require(!BUILT_IN.contains(&name), || "that name is built in; choose another".into())?;
        kind.pattern.iter().chain(&kind.except).try_for_each(|pattern| whole(pattern).map(drop))?;
        if let Some(setting) = &kind.setting {
            declared(self.settings.contains_key(setting), "settings", setting)?;
        }
        match &kind.dir {
            Some(_) if kind.setting.is_some() => Err("it cannot have both `dir` and `setting`".into()),
            Some(dir) if kind.write => self.check_writable(dir),
            Some(dir) => declared(self.dirs.contains_key(dir), "dirs", dir),
            None => require(!kind.write && !kind.relative, || "`write` and `relative` need `dir`".into()),
        }
    }

    /// A slot may have a hundred shapes and few confinements, so `checked` keeps those that have passed.
    fn check_shape<'a>(
        &self,
        slot: &ProgramSlot,
        shape: &'a Shape,
        checked: &mut Vec<(&'a Shape, Confinement)>,
    ) -> Result<(), String> {
        for profile in &shape.profiles {
            declared(slot.profiles.contains_key(profile), "profiles", profile)?;
        }
        for tool in &shape.tools {
            require(self.tools.iter().any(|known| known.name == *tool), || format!("there is no tool `{tool}`"))?;
        }
        require(shape.grace_seconds.is_none_or(|grace| grace.get() <= MAX_GRACE_SECONDS), || {
            format!("`grace_seconds` can be at most {MAX_GRACE_SECONDS}")
        })?;
        for setting in shape.when.keys() {
            declared(self.settings.contains_key(setting), "settings", setting)?;
        }
        let alike = checked.iter().position(|(other, _)| other.profiles == shape.profiles && other.own == shape.own);
        let index = alike.unwrap_or(checked.len());
        if alike.is_none() {
            checked.push((shape, slot.confinement(shape)));
            self.check_confinement(slot, &checked[index].1)?;
        }
        let confinement = &checked[index].1;
        if let Some(program) = &shape.program {
            require(confinement.helpers.contains(program), || {
                format!("its program `{program}` is not in its `helpers`")
            })?;
        }

        let mut writes = !confinement.write.is_empty() || !confinement.restore.is_empty();
        let mut open_ended: Option<&Word> = None;
        for word in &shape.arguments.words {
            let (prefix, type_name) = match &word.form {
                Form::Fixed(fixed) => {
                    open_ended = open_ended.filter(|_| word.optional);
                    self.check_template(confinement, fixed)?;
                    continue;
                }
                Form::Value { prefix, type_name, .. } => (prefix, type_name),
            };
            let kind = value_type(slot, type_name)?;
            writes |= kind.is_some_and(|kind| kind.write);
            let is_free = type_name == "text" || kind.is_some_and(ValueType::is_free_text);
            let is_attached = prefix.contains('=');
            require(!is_free || is_attached || word.after_separator, || {
                format!(
                    "`{word}` could be a flag or a subcommand; put it after `--`, write `--flag=<{type_name}>`, \
                     or give it a type with a pattern"
                )
            })?;
            if let Some(earlier) = open_ended.filter(|_| prefix.is_empty() && !word.optional) {
                return Err(format!("`{earlier}` would take the argument meant for `{word}`; put a word between them"));
            }
            if prefix.is_empty() && (word.optional || word.repeated) {
                open_ended = Some(word);
            }
        }
        require(!(shape.read_only && writes), || "it is read-only, so it cannot write or restore".into())
    }

    fn check_confinement(&self, slot: &ProgramSlot, confinement: &Confinement) -> Result<(), String> {
        let Confinement { read, write, execute, sockets, restore, directory, .. } = confinement;
        confinement.helpers.iter().try_for_each(|helper| check_command(helper))?;
        for port in &confinement.ports {
            declared(self.ports.contains_key(port), "ports", port)?;
        }
        for endpoint in &confinement.endpoints {
            declared(self.endpoints.contains_key(endpoint), "endpoints", endpoint)?;
        }
        let executed = execute.iter().filter(|place| !matches!(place.as_str(), "${system}" | "${scratch}"));
        let places = read.iter().chain(write).chain(executed).chain(sockets).chain(restore).chain(directory);
        for place in places.chain(confinement.home.values()) {
            require(matches!(place.as_place(), Some((Placeholder::Dir(_) | Placeholder::Path(_), _))), || {
                format!("`{place}` must be `${{dirs.SLOT}}` or `${{paths.SLOT}}`, perhaps with a path below it")
            })?;
            place.placeholders().try_for_each(|root| self.check_placeholder(confinement, root))?;
        }
        for link in confinement.home.keys() {
            let is_nested = confinement.home.keys().any(|other| link.starts_with(&format!("{other}/")));
            require(is_plain_path(link) && !is_nested, || {
                format!("{link:?} in `home` must be a relative path of its own")
            })?;
        }
        for place in write {
            if let Some((Placeholder::Dir(dir), _)) = place.as_place() {
                self.check_writable(dir)?;
            }
        }
        for place in restore {
            let is_below = |written: &Template| place.as_str().starts_with(&format!("{written}/"));
            require(write.iter().any(is_below), || format!("`{place}` in `restore` is below nothing in `write`"))?;
        }
        require(restore.iter().all(|place| place.placeholders().eq(restore[0].placeholders())), || {
            "all of `restore` must be in one slot".into()
        })?;
        for template in confinement.env.values().chain(directory).chain(restore) {
            self.check_template(confinement, template)?;
        }
        for (name, type_name) in &confinement.variables {
            let is_path = value_type(slot, type_name)?.is_some_and(|kind| kind.dir.is_some());
            require(!is_path, || format!("the variable {name} cannot be a path; pass it as an argument"))?;
            require(!confinement.env.contains_key(name), || format!("{name} is in both `env` and `variables`"))?;
        }
        confinement.env.iter().try_for_each(|(name, value)| check_variable(name, value.as_str().is_empty()))?;
        confinement.variables.keys().chain(&confinement.pass_env).try_for_each(|name| check_variable(name, false))
    }

    /// For a template that stands for one text.
    fn check_template(&self, confinement: &Confinement, template: &Template) -> Result<(), String> {
        for placeholder in template.placeholders() {
            self.check_placeholder(confinement, placeholder)?;
            if let Placeholder::Dir(dir) = placeholder {
                require(self.dirs[dir].single, || format!("`{template}` needs `dirs.{dir}` to be `single`"))?;
            }
        }
        Ok(())
    }

    fn check_placeholder(&self, confinement: &Confinement, placeholder: &Placeholder) -> Result<(), String> {
        let listed = |list: &[String], key: &str, name: &String| {
            require(list.contains(name), || format!("a placeholder names `{name}`, which is not in its `{key}`"))
        };
        match placeholder {
            Placeholder::Dir(slot) => declared(self.dirs.contains_key(slot), "dirs", slot),
            Placeholder::Path(slot) => declared(self.paths.contains_key(slot), "paths", slot),
            Placeholder::Setting(name) => declared(self.settings.contains_key(name), "settings", name),
            Placeholder::Helper(name) => listed(&confinement.helpers, "helpers", name),
            Placeholder::EndpointUrl(slot) | Placeholder::EndpointKey(slot) => {
                listed(&confinement.endpoints, "endpoints", slot)
            }
            Placeholder::Scratch | Placeholder::Home => Ok(()),
            Placeholder::System => Err("`${system}` can stand only in `execute`".into()),
        }
    }

    fn check_writable(&self, dir: &str) -> Result<(), String> {
        declared(self.dirs.contains_key(dir), "dirs", dir)?;
        require(self.dirs[dir].access == Access::Write, || {
            format!("it writes to `dirs.{dir}`, which asks only to read")
        })
    }
}

impl ValueType {
    fn is_free_text(&self) -> bool {
        self.one_of.is_empty() && self.pattern.is_none() && self.setting.is_none() && self.dir.is_none()
    }
}

/// `None` for a built-in type.
fn value_type<'a>(slot: &'a ProgramSlot, name: &str) -> Result<Option<&'a ValueType>, String> {
    let kind = slot.values.get(name);
    require(kind.is_some() || BUILT_IN.contains(&name), || {
        format!("there is no type `{name}`; declare it in `values`, or use {}", BUILT_IN.join(", "))
    })?;
    Ok(kind)
}

fn check_command(name: &str) -> Result<(), String> {
    let is_plain = name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._+-".contains(&byte));
    require(is_plain, || format!("{name:?} must be a program's name, without a folder"))
}

fn check_variable(name: &str, is_always_empty: bool) -> Result<(), String> {
    let is_plain = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    require(is_plain, || format!("{name:?} is not a variable's name"))?;
    require(name != "PATH" && (is_always_empty || !name.starts_with("LD_")), || {
        format!("{name} would choose the code that runs, which is for the admin to do")
    })
}

fn declared(is_declared: bool, table: &str, name: &str) -> Result<(), String> {
    require(is_declared, || format!("`{table}.{name}` is not declared"))
}

fn require(holds: bool, fault: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(fault()) }
}
