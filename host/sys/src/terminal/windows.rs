//! The console takes UTF-16, whatever its code page is. Commands are written for PowerShell.

use std::fs::File;
use std::io;
use std::ptr::null;

use windows_sys::Win32::System::Console::{
    CONSOLE_SCREEN_BUFFER_INFO, FlushConsoleInputBuffer, GetConsoleScreenBufferInfo, ReadConsoleW, SMALL_RECT,
    WriteConsoleW,
};

use crate::win32::{checked, raw};

/// PowerShell takes the curly ones for the straight one.
const SINGLE_QUOTES: [char; 5] = ['\'', '\u{2018}', '\u{2019}', '\u{201a}', '\u{201b}'];

pub struct Console {
    input: File,
    output: File,
}

impl Console {
    pub fn open() -> io::Result<Self> {
        let open = |device| File::options().read(true).write(true).open(device);
        let console = Self { input: open("CONIN$")?, output: open("CONOUT$")? };
        console.size().map(|_| console).ok_or(io::ErrorKind::NotFound.into())
    }

    pub fn size(&self) -> Option<(usize, usize)> {
        let mut screen = CONSOLE_SCREEN_BUFFER_INFO::default();
        // SAFETY: the handle is open, and the call fills the structure.
        checked(unsafe { GetConsoleScreenBufferInfo(raw(&self.output), &mut screen) }).ok()?;
        let SMALL_RECT { Left, Top, Right, Bottom } = screen.srWindow;
        Some(((Bottom - Top + 1).try_into().ok()?, (Right - Left + 1).try_into().ok()?))
    }

    pub fn discard_typed(&self) -> io::Result<()> {
        // SAFETY: the handle is open.
        checked(unsafe { FlushConsoleInputBuffer(raw(&self.input)) })
    }

    pub fn write(&self, text: &str) -> io::Result<()> {
        let (text, mut written) = (Vec::from_iter(text.encode_utf16()), 0);
        // SAFETY: the handle is open, and the call reads the given length.
        checked(unsafe { WriteConsoleW(raw(&self.output), text.as_ptr(), text.len() as u32, &mut written, null()) })
    }

    pub fn read_line(&self) -> io::Result<String> {
        let (mut line, mut part) = (Vec::new(), [0u16; 256]);
        while line.last() != Some(&u16::from(b'\n')) {
            let (room, mut length) = (part.len() as u32, 0);
            // SAFETY: the handle is open, and the call fills no more than `room`.
            checked(unsafe { ReadConsoleW(raw(&self.input), part.as_mut_ptr().cast(), room, &mut length, null()) })?;
            if length == 0 {
                break;
            }
            line.extend(&part[..length as usize]);
        }
        Ok(String::from_utf16_lossy(&line))
    }
}

/// Double quotes can stand inside `KEY=VALUE`, and cmd.exe takes them too. They do where nothing in them is expanded.
pub(super) fn quoted(word: &str) -> String {
    let is_bare = |one: char| one.is_alphanumeric() || r"\/:._-+=~".contains(one);
    if !word.is_empty() && word.chars().all(is_bare) {
        word.into()
    } else if word.contains(['$', '`', '"', '%', '\u{201c}', '\u{201d}', '\u{201e}']) || word.ends_with('\\') {
        literal(word)
    } else {
        format!("\"{word}\"")
    }
}

pub(super) fn assignment(variable: &str, value: &str) -> String {
    format!("$env:{variable}={}; ", literal(value))
}

fn literal(text: &str) -> String {
    let doubled = text.chars().flat_map(|one| std::iter::repeat_n(one, 1 + usize::from(SINGLE_QUOTES.contains(&one))));
    format!("'{}'", String::from_iter(doubled))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_stays_one_word_in_powershell() {
        assert_eq!(quoted(r"C:\Verträge\a.docx"), r"C:\Verträge\a.docx");
        assert_eq!(quoted(r"C:\A & B's;(x)"), r#""C:\A & B's;(x)""#);
        assert_eq!(quoted("$(a)'\u{2019}"), "'$(a)''\u{2019}\u{2019}'");
        assert_eq!(assignment("A", r"C:\b"), r"$env:A='C:\b'; ");
    }
}
