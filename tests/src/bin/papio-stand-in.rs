//! Stands in for papio's command line. It does what the real one does on its own side of the socket: it finds the
//! data folder, starts a missing daemon, and reads and writes files. The daemon is in the test.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs, net};

use bulkhead_tests::papio::{Answer, Question};

fn main() -> ExitCode {
    run().map(ExitCode::from).unwrap_or_else(|error| {
        eprintln!("papio: {}", error.to_string().replace("Permission", "permission"));
        ExitCode::FAILURE
    })
}

#[cfg(unix)]
fn connect(socket: &Path) -> io::Result<std::os::unix::net::UnixStream> {
    std::os::unix::net::UnixStream::connect(socket)
}

#[cfg(windows)]
fn connect(_: &Path) -> io::Result<net::TcpStream> {
    Err(io::ErrorKind::Unsupported.into())
}

fn run() -> io::Result<u8> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    if arguments.first().is_some_and(|first| first == "version") {
        println!(r#"{{"version":"0.0.0-stand-in"}}"#);
        return Ok(0);
    }
    let data = data_folder()?;
    let Ok(mut daemon) = connect(&data.join("papio.sock")) else { return start_daemon(&data) };
    let question = Question { arguments, input: io::read_to_string(io::stdin())?, variables: env::vars().collect() };
    daemon.write_all(&serde_json::to_vec(&question)?)?;
    daemon.shutdown(net::Shutdown::Write)?;
    let mut reply = Vec::new();
    daemon.read_to_end(&mut reply)?;

    let answer: Answer = serde_json::from_slice(&reply)?;
    answer.reads.iter().try_for_each(|path| fs::read(path).map(drop))?;
    for (path, contents) in answer.writes {
        let path = data.join(path);
        let staged = path.with_extension("staged");
        fs::write(&staged, contents)?;
        fs::rename(staged, path)?;
    }
    print!("{}", answer.stdout);
    eprint!("{}", answer.stderr);
    Ok(answer.code)
}

fn data_folder() -> io::Result<PathBuf> {
    let variable = |name: &str| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let home = variable("HOME").unwrap_or_default();
    let config = variable("PAPIO_CONFIG_DIR").unwrap_or_else(|| home.join(".config/papio"));
    let config: toml::Table = match fs::read_to_string(config.join("config.toml")) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => toml::Table::new(),
        text => text?.parse().map_err(io::Error::other)?,
    };
    Ok(config.get("data_dir").and_then(toml::Value::as_str).map_or_else(|| home.join(".local/share/papio"), Into::into))
}

/// Leaves the files that a real start would, if it may.
fn start_daemon(data: &Path) -> io::Result<u8> {
    fs::File::create(data.join("papio.sock.start.lock"))
        .map_err(|error| io::Error::other(format!("open autostart lock: {error}")))?;
    fs::write(data.join("daemon.log"), "started")?;
    Err(io::Error::other("started a daemon"))
}
