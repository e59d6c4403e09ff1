//! The crates for this ask for a kind of console that wine lacks.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::process::Command;
use std::ptr::{null, null_mut};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use windows_sys::Win32::System::Console::{COORD, ClosePseudoConsole, CreatePseudoConsole, HPCON};
use windows_sys::Win32::System::Threading::{
    CREATE_UNICODE_ENVIRONMENT, CreateProcessW, EXTENDED_STARTUPINFO_PRESENT, GetExitCodeProcess,
    InitializeProcThreadAttributeList, PROC_THREAD_ATTRIBUTE_PSEUDOCONSOLE, PROCESS_INFORMATION, STARTF_USESTDHANDLES,
    STARTUPINFOEXW, UpdateProcThreadAttribute,
};

/// Only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(120);
/// A console draws a little after a program has written.
const QUIET: Duration = Duration::from_millis(100);
const RUNNING: u32 = 259;
/// So that nothing scrolls, and no line is broken that a test looks for.
const SIZE: COORD = COORD { X: 300, Y: 300 };

pub fn converse(command: Command, mut answer: impl FnMut(&[u8]) -> Option<String>) -> (Option<i32>, Vec<u8>) {
    let ((typed, mut keys), (mut screen, shown), mut console) = (io::pipe().unwrap(), io::pipe().unwrap(), 0);
    // SAFETY: both handles are open, and the console takes copies of them.
    assert_eq!(unsafe { CreatePseudoConsole(SIZE, typed.as_raw_handle(), shown.as_raw_handle(), 0, &mut console) }, 0);
    drop((typed, shown));
    let child = start(&command, console);
    // Under wine other processes inherit the pipe, so its end says nothing.
    let (sender, parts) = mpsc::channel();
    std::thread::spawn(move || {
        let mut buffer = [0; 4096];
        while let Ok(length @ 1..) = screen.read(&mut buffer)
            && sender.send(buffer[..length].to_vec()).is_ok()
        {}
    });
    let (start, mut drawn, mut code) = (Instant::now(), Vec::new(), RUNNING);
    while start.elapsed() < PATIENCE {
        match parts.recv_timeout(QUIET) {
            Ok(part) => drawn.extend(part),
            Err(_) if code != RUNNING => break,
            Err(_) => {
                // SAFETY: the handle is open.
                unsafe { GetExitCodeProcess(child.as_raw_handle(), &mut code) };
                if let Some(answer) = answer(&text_of(&drawn)) {
                    keys.write_all(format!("{answer}\r").as_bytes()).unwrap();
                }
            }
        }
    }
    // SAFETY: it is closed once, which ends a child that still runs.
    unsafe { ClosePseudoConsole(console) };
    ((code != RUNNING).then_some(code.cast_signed()), text_of(&drawn))
}

/// No argument may hold a quote.
fn start(command: &Command, console: HPCON) -> OwnedHandle {
    let wide = |text: OsString| Vec::from_iter(text.encode_wide().chain([0]));
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let words = String::from_iter(words.map(|word| format!("\"{}\" ", word.display())));
    // wine gives a program on a pseudo-console no stdout of its own.
    let mut line = wide(format!("cmd /d /s /c \"{words}>CON 2>&1\"").into());
    let variables = command.get_envs().flat_map(|(name, value)| [name, "=".as_ref(), value.unwrap(), "\0".as_ref()]);
    let (variables, folder) = (wide(variables.collect()), wide(command.get_current_dir().unwrap().into()));
    let (mut attributes, mut start, mut child) =
        ([0usize; 32], STARTUPINFOEXW::default(), PROCESS_INFORMATION::default());
    start.lpAttributeList = attributes.as_mut_ptr().cast();
    (start.StartupInfo.cb, start.StartupInfo.dwFlags) = (size_of_val(&start) as u32, STARTF_USESTDHANDLES);
    let (list, kind) = (start.lpAttributeList, PROC_THREAD_ATTRIBUTE_PSEUDOCONSOLE as usize);
    let flags = EXTENDED_STARTUPINFO_PRESENT | CREATE_UNICODE_ENVIRONMENT;
    // SAFETY: every text ends in NUL, the list has room for one attribute, and the last call gives two new handles.
    unsafe {
        InitializeProcThreadAttributeList(list, 1, 0, &mut size_of_val(&attributes));
        UpdateProcThreadAttribute(list, 0, kind, console as _, size_of::<HPCON>(), null_mut(), null());
        let (line, variables, folder) = (line.as_mut_ptr(), variables.as_ptr().cast(), folder.as_ptr());
        let started =
            CreateProcessW(null(), line, null(), null(), 0, flags, variables, folder, &start.StartupInfo, &mut child);
        assert_ne!(started, 0, "{}", io::Error::last_os_error());
        drop(OwnedHandle::from_raw_handle(child.hThread));
        OwnedHandle::from_raw_handle(child.hProcess)
    }
}

/// A console draws spaces by moving the cursor.
fn text_of(drawn: &[u8]) -> Vec<u8> {
    let drawn = String::from_utf8_lossy(drawn);
    let spaced = drawn.split_inclusive('C').map(|part| {
        let moved = part.strip_suffix('C').and_then(|part| part.rsplit_once("\x1b["));
        let spaces = moved.and_then(|(text, columns)| Some(text.to_owned() + &" ".repeat(columns.parse().ok()?)));
        spaces.unwrap_or(part.into())
    });
    strip_ansi_escapes::strip(String::from_iter(spaced))
}
