mod network;
mod system;

use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{self, Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use tokio::signal::unix::{SignalKind, signal};

/// Whatever a failed test leaves behind ends by itself.
const PATIENCE: Duration = Duration::from_secs(120);

pub fn run() {
    for action in env::args().skip(1).skip_while(|argument| argument == "--") {
        let words: Vec<String> = action.split('|').map(with_variables).collect();
        match act(&words.iter().map(String::as_str).collect::<Vec<_>>()) {
            Ok(found) => println!("{}", format!("ok {found}").trim_end()),
            Err(error) => println!("error {:?}", error.kind()),
        }
    }
}

fn with_variables(word: &str) -> String {
    env::vars().fold(word.into(), |word, (name, value)| word.replace(&format!("${{{name}}}"), &value))
}

fn act(words: &[&str]) -> io::Result<String> {
    match *words {
        ["say", text] => Ok(text.into()),
        ["read", path] => fs::read_to_string(path),
        ["list", path] => Ok(fs::read_dir(path)?.count().to_string()),
        ["input"] => io::read_to_string(io::stdin()),
        ["variables"] => Ok(env::vars().map(|(name, _)| name).collect::<Vec<_>>().join(",")),
        ["descriptors"] => Ok((3..64)
            .filter(|number| fs::symlink_metadata(format!("/proc/self/fd/{number}")).is_ok())
            .count()
            .to_string()),
        ["run", program, ref arguments @ ..] => {
            Ok(String::from_utf8_lossy(&Command::new(program).args(arguments).output()?.stdout).into())
        }
        ["log-in", kubeconfig, user] => log_in(kubeconfig, user),
        ["look-up", name] => network::look_up(name),
        ["http", method, url, ref headers @ ..] => network::http(method, url, headers, None),
        ["stream", url, seen] => network::http("GET", url, &[], Some(seen)),
        ["race-tcp", one, other] => network::race_tcp(one, other),
        ["time-tcp", to, count] => network::time_tcp(to, count.parse().unwrap()),
        ["race-unix", path] => network::race_unix(path),
        _ => change(words).map(|()| String::new()),
    }
}

fn change(words: &[&str]) -> io::Result<()> {
    let number = |text: &str| text.parse::<u32>().unwrap();
    match *words {
        ["write", path, text] => fs::write(path, text)?,
        ["remove", path] => fs::remove_file(path)?,
        ["rename", from, to] => fs::rename(from, to)?,
        ["link", target, path] => symlink(target, path)?,
        ["hard-link", target, path] => fs::hard_link(target, path)?,
        ["chmod", path] => fs::set_permissions(path, fs::Permissions::from_mode(0o777))?,
        ["truncate", path] => {
            rustix::fs::open(path, rustix::fs::OFlags::RDONLY | rustix::fs::OFlags::TRUNC, rustix::fs::Mode::empty())?;
        }
        ["log", text] => eprintln!("{text}"),
        ["flood-stdout", kilobytes] => {
            (0..number(kilobytes)).try_for_each(|_| io::stdout().write_all(&[b'x'; 1024]))?
        }
        ["flood-stderr", kilobytes] => (0..number(kilobytes)).for_each(|_| eprintln!("{}", "x".repeat(1023))),
        ["flood-processes", count] => (0..number(count)).try_for_each(|_| start(&["hang"]))?,
        ["flood-files", megabytes] => {
            (0..number(megabytes)).try_for_each(|index| fs::write(format!("flood-{index}"), vec![b'x'; 1 << 20]))?
        }
        ["hog", megabytes] => _ = std::hint::black_box(vec![1u8; (number(megabytes) as usize) << 20].leak()),
        ["spin"] => {
            let start = std::time::Instant::now();
            while start.elapsed() < PATIENCE {}
        }
        ["exit", code] => process::exit(number(code) as i32),
        ["abort"] => process::abort(),
        ["hang"] => thread::sleep(PATIENCE),
        ["await", path] => {
            let start = std::time::Instant::now();
            while !fs::exists(path)? && start.elapsed() < PATIENCE {
                thread::sleep(Duration::from_millis(10));
            }
        }
        ["announce", path] => announce(path, process::id())?,
        ["announce-parent", path] => announce(path, std::os::unix::process::parent_id())?,
        // A daemon's way: its parent exits, and it leaves the session and ignores TERM.
        ["daemon", path] => start(&[&format!("start|setsid;endure-term|{path}")])?,
        ["start", ref actions @ ..] => start(&actions.join("|").split(';').collect::<Vec<_>>())?,
        ["setsid"] => _ = rustix::process::setsid()?,
        ["setpgid"] => rustix::process::setpgid(None, None)?,
        ["await-term", path] => await_terms(path, 1)?,
        ["endure-term", path] => await_terms(path, usize::MAX)?,
        _ => {
            network::act(words).or_else(|| system::act(words)).unwrap_or_else(|| panic!("unknown action {words:?}"))?
        }
    }
    Ok(())
}

fn start(actions: &[&str]) -> io::Result<()> {
    Command::new("puppet").args(actions).stdout(Stdio::null()).spawn().map(drop)
}

fn announce(path: &str, pid: u32) -> io::Result<()> {
    let staged = format!("{path}.staged");
    fs::write(&staged, pid.to_string()).and_then(|()| fs::rename(&staged, path))
}

/// Announces itself once it can take the signal.
fn await_terms(path: &str, count: usize) -> io::Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut terms = signal(SignalKind::terminate())?;
        announce(path, process::id())?;
        for _ in 0..count {
            tokio::time::timeout(PATIENCE, terms.recv()).await?;
            fs::write(format!("{path}.term"), "")?;
        }
        Ok(())
    })
}

/// As kubectl does it, from a kubeconfig in JSON.
fn log_in(kubeconfig: &str, user: &str) -> io::Result<String> {
    let kubeconfig: serde_json::Value = serde_json::from_slice(&fs::read(kubeconfig)?)?;
    let exec =
        &kubeconfig["users"].as_array().unwrap().iter().find(|entry| entry["name"] == user).unwrap()["user"]["exec"];
    let arguments = exec["args"].as_array().into_iter().flatten().filter_map(|argument| argument.as_str());
    let output = Command::new(exec["command"].as_str().unwrap()).args(arguments).output()?;
    fs::write("credential", &output.stdout)?;
    Ok(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
}
