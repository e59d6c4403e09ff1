use std::ffi::OsString;
use std::io;
use std::path::{Component, Path, PathBuf, Prefix};

const RESERVED_CHARACTERS: [char; 7] = ['<', '>', ':', '"', '|', '?', '*'];
const DEVICES: [&str; 6] = ["CON", "PRN", "AUX", "NUL", "CONIN$", "CONOUT$"];
const NUMBERED_DEVICES: [&str; 2] = ["COM", "LPT"];

/// It has each name in its long form and its own case, and a share in place of a drive that is mapped to one.
pub fn canonical(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().map(|path| plain(&path))
}

/// `\\?\C:\a` becomes `C:\a`, and `\\?\UNC\server\share` becomes `\\server\share`.
pub fn plain(path: &Path) -> PathBuf {
    let mut components = path.components();
    let mut plain = match components.next() {
        Some(Component::Prefix(prefix)) => match prefix.kind() {
            Prefix::VerbatimDisk(drive) => OsString::from(format!("{}:", char::from(drive))),
            Prefix::VerbatimUNC(server, share) => OsString::from_iter([r"\\".as_ref(), server, r"\".as_ref(), share]),
            _ => return path.into(),
        },
        _ => return path.into(),
    };
    plain.push(components.as_path());
    plain.into()
}

pub fn check_spelling(path: &Path) -> Result<(), String> {
    path.components().try_for_each(|component| match component {
        Component::Prefix(prefix) => match prefix.kind() {
            Prefix::Disk(_) if !path.has_root() => Err(r"starts from no folder; put a \ after the drive".into()),
            Prefix::Disk(_) | Prefix::UNC(..) => Ok(()),
            _ => Err(r"is a device's path; write it as C:\FOLDER or \\SERVER\SHARE".into()),
        },
        Component::Normal(name) => check_name(&name.to_string_lossy()),
        _ => Ok(()),
    })
}

fn check_name(name: &str) -> Result<(), String> {
    let stem = name.split('.').next().unwrap_or_default().trim_end().to_uppercase();
    let is_number = |rest: &str| rest.chars().count() == 1 && "0123456789¹²³".contains(rest);
    let is_numbered = NUMBERED_DEVICES.iter().any(|device| stem.strip_prefix(device).is_some_and(is_number));
    let fault = match name.chars().find(|one| RESERVED_CHARACTERS.contains(one) || *one < ' ') {
        Some(':') => "has a `:` in a name, which Windows takes for a hidden stream of another file".into(),
        Some(reserved) => format!("has {reserved:?} in a name, which Windows does not allow"),
        None if name.ends_with(['.', ' ']) => "has a name that ends in a dot or a space, which Windows drops".into(),
        None if is_numbered || DEVICES.contains(&stem.as_str()) => {
            format!("has the name {stem}, which Windows keeps for a device")
        }
        None => return Ok(()),
    };
    Err(format!("{fault}; choose another name"))
}

/// Windows logs in to any server that a path names, with the user's own credentials.
pub fn is_on_other_machine(path: &Path, known: impl IntoIterator<Item = PathBuf>) -> bool {
    let share = |path: &Path| match plain(path).components().next()? {
        Component::Prefix(prefix) => match prefix.kind() {
            Prefix::UNC(server, share) => Some([server, share].map(|name| name.to_ascii_lowercase())),
            _ => None,
        },
        _ => None,
    };
    share(path).is_some_and(|wanted| !known.into_iter().any(|known| share(&known).as_ref() == Some(&wanted)))
}

pub fn with_slashes(path: &Path) -> String {
    path.to_string_lossy().replace('\\', "/")
}

pub fn from_bytes(bytes: &[u8]) -> PathBuf {
    String::from_utf8_lossy(bytes).as_ref().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_verbatim_path_is_the_plain_one() {
        for (verbatim, expected) in
            [(r"\\?\C:\a\b", r"C:\a\b"), (r"\\?\UNC\files\legal\a", r"\\files\legal\a"), ("a/b", "a/b")]
        {
            assert_eq!(plain(verbatim.as_ref()).as_os_str(), expected);
        }
    }

    #[test]
    fn what_windows_would_take_for_something_else_is_refused() {
        for (path, words) in [
            (r"C:\a\b.docx:hidden", "stream"),
            (r"C:\a::$INDEX_ALLOCATION\b", "stream"),
            (r"C:\a.\b", "dot or a space"),
            ("b.docx ", "dot or a space"),
            ("nul.docx", "NUL"),
            (r"C:\a\Com¹ .tar.gz", "COM¹"),
            ("conout$", "CONOUT$"),
            (r"\??\C:\a", "'?'"),
            ("a*.docx", "'*'"),
            ("C:b.docx", "after the drive"),
            (r"\\.\pipe\a", "device's path"),
            ("//./C:/a", "device's path"),
            (r"\\?\GLOBALROOT\Device\Mup\a", "device's path"),
        ] {
            assert!(check_spelling(&plain(path.as_ref())).unwrap_err().contains(words), "{path}");
        }
        for path in [r"C:\a\..\.b", "c:/a/console.docx", r"\\files\legal$\COM10.docx", r"\\?\C:\a", "./a b/c"] {
            assert_eq!(check_spelling(&plain(path.as_ref())), Ok(()), "{path}");
        }
    }

    #[test]
    fn only_a_known_share_is_contacted() {
        let is_other = |path: &str| is_on_other_machine(path.as_ref(), [r"C:\a".into(), r"\\Files\Legal\a".into()]);
        assert!(!is_other("//files/legal/b") && !is_other(r"D:\b") && !is_other("b"));
        assert!(
            is_other(r"\\files\other\b") && is_other("//elsewhere/legal/a") && is_other(r"\\?\UNC\elsewhere\legal")
        );
    }
}
