//! Finds, from the layout around a program, the files that it needs to run.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use bulkhead_sys::files::is_readable_by_all;
use bulkhead_sys::paths::{entries, from_bytes, name, real_path};
use bulkhead_sys::search::{SYSTEM_FOLDERS, Search, is_executable};
use object::Endianness;
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, ProgramHeader};

/// Code and data that any program may load. Nothing here is private.
const SYSTEM_FILES: [&str; 34] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib64",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/timezone",
    "/etc/os-release",
    "/etc/passwd",
    "/etc/group",
    "/etc/nsswitch.conf",
    "/etc/hosts",
    "/etc/host.conf",
    "/etc/resolv.conf",
    "/etc/gai.conf",
    "/etc/services",
    "/etc/mime.types",
    "/etc/fonts",
    "/etc/ssl/certs",
    "/etc/ssl/cert.pem",
    "/etc/ssl/openssl.cnf",
    "/etc/pki/tls/certs",
    "/etc/pki/tls/openssl.cnf",
    "/etc/pki/ca-trust/extracted",
    "/etc/ca-certificates/extracted",
    "/etc/crypto-policies",
    "/dev/zero",
    "/dev/random",
    "/dev/urandom",
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/proc/stat",
    "/sys/devices/system/cpu",
];

/// Likewise on a Mac. The user's own files lie below `/System` too, in `Volumes/Data`.
const MAC_FILES: [&str; 9] = [
    "/System/Library",
    "/System/Cryptexes/OS",
    "/System/Volumes/Preboot/Cryptexes",
    "/Library/Apple",
    "/private/var/db/dyld",
    "/private/var/db/timezone",
    "/private/var/select",
    "/etc/protocols",
    "/dev/dtracehelper",
];
/// A Mac's `/bin/sh`, `/usr/bin/git` and `/usr/bin/python3` only start another program.
const MAC_STARTERS: [(&str, &[&str]); 2] = [
    ("/bin/sh", &["/private/var/select/sh", "/bin/bash"]),
    ("/usr/bin", &["/Library/Developer/CommandLineTools", "/Applications/Xcode.app"]),
];

/// Holds a shebang line, or an ELF header with its loader's name.
const HEAD_BYTES: u64 = 16 << 10;

/// Some programs, and all that they need. Paths are free of links.
#[derive(Default)]
pub struct Runtime {
    pub read: BTreeSet<PathBuf>,
    pub execute: BTreeSet<PathBuf>,
    /// The programs and their interpreters, as they were found.
    pub programs: Vec<PathBuf>,
    /// Interpreters that a script names and that are not installed.
    pub missing: Vec<String>,
}

impl Runtime {
    pub fn of_system() -> Self {
        let mut runtime = Self::default();
        runtime.allow_reading(SYSTEM_FILES.map(PathBuf::from));
        runtime.allow_reading(MAC_FILES.iter().filter(|_| cfg!(target_os = "macos")).map(PathBuf::from));
        runtime.allow_executing(loader(&head("/bin/sh".as_ref())));
        runtime
    }

    pub fn add_system_programs(&mut self) {
        self.allow_executing(["/usr", "/bin", "/sbin", "/lib"].map(PathBuf::from));
    }

    pub fn add(&mut self, program: &Path, search: &Search) {
        let (Ok(real), false) = (program.canonicalize(), self.programs.iter().any(|known| known == program)) else {
            return;
        };
        self.programs.push(program.into());
        self.execute.insert(real.clone());
        self.add_prefix(program);
        if real != program {
            self.add_prefix(&real);
        }
        self.add_package(&real);
        let starters =
            MAC_STARTERS.iter().filter(|(starter, _)| cfg!(target_os = "macos") && real.starts_with(starter));
        self.allow_executing(starters.flat_map(|(_, started)| started.iter().map(PathBuf::from)));

        let head = head(&real);
        self.allow_executing(loader(&head));
        for interpreter in interpreters(&head) {
            let found = match interpreter.contains('/') {
                true => Some(PathBuf::from(&interpreter)).filter(|path| path.is_absolute() && is_executable(path)),
                false => search.find(&interpreter),
            };
            match found {
                Some(found) => self.add(&found, search),
                None => self.missing.push(interpreter),
            }
        }
        for wrapped in wrapped_programs(&head) {
            self.add(&wrapped, search);
        }
    }

    /// A native program that needs only the system's libraries.
    pub fn add_alone(&mut self, program: &Path) {
        self.allow_executing(loader(&head(program)).into_iter().chain([program.into()]));
    }

    /// The parts of `PREFIX` that `PREFIX/bin/program` uses. This covers the system, conda, nvm,
    /// virtual environments and whatever `make install` leaves.
    fn add_prefix(&mut self, program: &Path) {
        let Some(prefix) = program.parent().filter(|folder| folder.ends_with("bin")).and_then(Path::parent) else {
            return;
        };
        if holds_users_home(prefix) && prefix != Path::new("/") {
            return;
        }
        let own = name(program);
        let is_own =
            |path: &PathBuf| name(path).strip_prefix(own).is_some_and(|rest| !rest.starts_with(char::is_alphabetic));
        self.allow_reading(
            ["lib", "lib64", "libexec", "pyvenv.cfg", "ssl/cacert.pem", "ssl/openssl.cnf"]
                .map(|part| prefix.join(part)),
        );
        // Every desktop program keeps the user's data in ~/.local/share.
        self.allow_reading((!prefix.ends_with(".local")).then(|| prefix.join("share")));
        self.allow_executing(["lib", "libexec"].iter().flat_map(|part| entries(&prefix.join(part))).filter(is_own));

        let etc = if prefix == Path::new("/usr") { "/etc".into() } else { prefix.join("etc") };
        let settings = entries(&etc).into_iter().filter(|path| name(path).starts_with(own));
        let is_public =
            |path: &PathBuf| fs::metadata(path).is_ok_and(|file| file.is_file() && is_readable_by_all(&file));
        self.allow_reading(settings.flat_map(|path| entries(&path).into_iter().chain([path])).filter(is_public));
    }

    /// The tree that a package manager keeps a program in.
    fn add_package(&mut self, real: &Path) {
        let outermost = |folder: &str| real.ancestors().filter(|ancestor| ancestor.ends_with(folder)).last();
        if let Some(cellar) = outermost("Cellar") {
            // A formula loads other formulae's libraries, through links in the prefix.
            self.allow_reading([cellar.into()]);
            self.allow_reading(
                ["lib", "share", "etc/ca-certificates", "etc/openssl@3/openssl.cnf"]
                    .map(|part| cellar.with_file_name(part)),
            );
            self.allow_executing(real.ancestors().find(|formula| formula.parent() == Some(cellar)).map(Into::into));
        } else if let Some(packages) = outermost("node_modules").or_else(|| outermost("nix/store")) {
            self.allow_executing([packages.into()]);
        } else if let Some(checkout) =
            real.ancestors().skip(1).take(3).find(|folder| folder.join("package.json").is_file())
            && !holds_users_home(checkout)
        {
            // As after `npm link`. Hidden files such as .env are its developer's own.
            let is_shipped = |path: &PathBuf| !name(path).starts_with('.') && !path.is_symlink();
            self.allow_reading(entries(checkout).into_iter().filter(is_shipped).chain([checkout.join("node_modules")]));
        }
    }

    fn allow_reading(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        self.read.extend(paths.into_iter().filter_map(|path| path.canonicalize().ok()));
    }

    fn allow_executing(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        self.execute.extend(paths.into_iter().filter_map(|path| path.canonicalize().ok()));
    }

    /// The folders of a `PATH` on which each program is found by its name.
    pub fn path_variable(&self, search: &Search) -> Vec<PathBuf> {
        let own: Vec<_> = self.programs.iter().filter_map(|program| program.parent()).collect();
        let is_system = |folder: &Path| SYSTEM_FOLDERS.iter().any(|system| folder == Path::new(system));
        let unsearched =
            own.iter().copied().filter(|folder| !search.folders().iter().any(|searched| searched == folder));
        let searched =
            search.folders().iter().map(PathBuf::as_path).filter(|folder| own.contains(folder) || is_system(folder));
        let mut seen = BTreeSet::new();
        unsearched
            .chain(searched)
            .filter(|folder| seen.insert(*folder))
            .map(|folder| folder.components().collect())
            .collect()
    }
}

/// `path`, or else as much of it as leaves out `protected`. Landlock itself cannot leave a part out.
pub fn without(path: &Path, protected: &[&Path]) -> Vec<PathBuf> {
    if protected.iter().any(|protected| path.starts_with(protected)) {
        Vec::new()
    } else if protected.iter().any(|protected| protected.starts_with(path)) {
        entries(path).iter().filter(|entry| !entry.is_symlink()).flat_map(|entry| without(entry, protected)).collect()
    } else {
        vec![path.into()]
    }
}

fn holds_users_home(folder: &Path) -> bool {
    std::env::home_dir().is_some_and(|home| home.starts_with(folder) || real_path(&home).starts_with(folder))
}

fn head(file: &Path) -> Vec<u8> {
    let mut head = Vec::new();
    _ = File::open(file).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head));
    head
}

/// The program on a script's `#!` line and, if that is `env`, the one that it starts.
fn interpreters(head: &[u8]) -> Vec<String> {
    let line = head.strip_prefix(b"#!").and_then(|rest| rest.split(|byte| *byte == b'\n').next());
    let line = String::from_utf8_lossy(line.unwrap_or_default());
    let mut words = line.split_whitespace();
    let first = words.next();
    let started = words.find(|word| !word.starts_with('-') && !word.contains('='));
    first
        .into_iter()
        .chain(started.filter(|_| first.is_some_and(|first| first.ends_with("/env"))))
        .map(Into::into)
        .collect()
}

/// What a wrapper script hands over to, with a line such as `exec /opt/tool/bin/tool "$@"`.
fn wrapped_programs(head: &[u8]) -> Vec<PathBuf> {
    let script = String::from_utf8_lossy(head.strip_prefix(b"#!").unwrap_or_default());
    let wrapped = script.lines().filter_map(|line| shlex::Shlex::new(line).skip_while(|word| word != "exec").nth(1));
    wrapped.map(PathBuf::from).filter(|path| path.is_absolute() && is_executable(path)).collect()
}

/// The dynamic loader that a 64-bit ELF file names. The kernel executes it too.
fn loader(head: &[u8]) -> Option<PathBuf> {
    let header = FileHeader64::<Endianness>::parse(head).ok()?;
    let order = header.endian().ok()?;
    let segments = header.program_headers(order, head).ok()?;
    let path = segments.iter().find_map(|segment| segment.interpreter(order, head).ok().flatten())?;
    Some(from_bytes(path)).filter(|path| path.is_absolute() && path.is_file())
}
