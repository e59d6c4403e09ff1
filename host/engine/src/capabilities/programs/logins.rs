//! Runs a pinned login program outside the confinement, and gives the child its token and nothing else.
//!
//! The child starts [`ask`] in the login's place, which asks the escort, which asks a runner. That is a process apart
//! from the supervisor's, so that a browser or an agent that a login starts is not ended with the run.

use std::io::{self, Write};
use std::net::TcpStream;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use bulkhead_confine::launch::own_command;
use bulkhead_policy::kinds::logins::Pin;
use bulkhead_policy::kinds::logins::kubeconfig::Login;
use bulkhead_sys::process;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{ChildStdin, ChildStdout, Command};

use crate::credentials::{self, PATIENCE};

/// The hidden subcommands that run [`ask`] and [`run`].
pub const ASK: &str = "ask-login";
pub const RUN: &str = "run-logins";
/// Tells [`ask`] the escort's address and, after a space, the token to show.
pub(super) const VARIABLE: &str = "BULKHEAD_LOGIN";

/// A login that a child can ask for.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Offer {
    pub slot: String,
    pub user: String,
    pub login: Login,
    /// Or else what the user is told.
    pub pin: Result<Pin, String>,
}

/// All of Kubernetes' `ExecCredential` that a client needs.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Credential {
    api_version: String,
    kind: String,
    status: Status,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    expiration_timestamp: Option<String>,
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
}

/// A fault is what the user is told.
pub(super) type Answer = Result<Credential, String>;

pub(super) struct Runner {
    orders: ChildStdin,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Credential {
    pub fn secret_lines(&self) -> impl Iterator<Item = &str> {
        let lines = self.status.token.iter().chain(&self.status.client_key_data).flat_map(|secret| secret.lines());
        lines.filter(|line| !line.starts_with("-----"))
    }
}

impl Runner {
    /// It ends when this is dropped. Call it before this process adopts orphans.
    pub async fn start() -> io::Result<Self> {
        let mut command = own_command(RUN)?;
        process::detach(command.as_std_mut());
        let mut parent = command.spawn()?;
        let (orders, answers) = parent.stdin.take().zip(parent.stdout.take()).expect("both are piped");
        parent.wait().await?;
        Ok(Self { orders, answers: BufReader::new(answers).lines() })
    }

    pub async fn log_in(&mut self, pin: &Pin, login: &Login) -> Answer {
        let exchange = async {
            self.orders.write_all(format!("{}\n", json!((&pin.program, login))).as_bytes()).await?;
            anyhow::Ok(serde_json::from_str::<Answer>(&self.answers.next_line().await?.unwrap_or_default())?)
        };
        exchange.await.unwrap_or_else(|_| Err("the process that runs it has gone".into()))
    }
}

/// The runner. A login that is under way when its supervisor goes is killed.
pub async fn run() -> Result<()> {
    let mut orders = BufReader::new(tokio::io::stdin()).lines();
    while let Some(order) = orders.next_line().await? {
        let (program, login) = serde_json::from_str(&order).context("only Bulkhead itself can use this command")?;
        let outcome = tokio::select! {
            outcome = tokio::time::timeout(PATIENCE, log_in(program, login)) => outcome,
            _ = orders.next_line() => break,
        };
        let outcome = outcome.unwrap_or_else(|_| Err(anyhow!("it took more than {} seconds", PATIENCE.as_secs())));
        writeln!(io::stdout(), "{}", json!(outcome.map_err(|fault| format!("{fault:#}"))))?;
    }
    Ok(())
}

async fn log_in(program: PathBuf, login: Login) -> Result<Credential> {
    let mut spec = json!({"interactive": false});
    login.cluster.into_iter().for_each(|cluster| spec["cluster"] = cluster);
    let told = json!({"apiVersion": login.api_version, "kind": "ExecCredential", "spec": spec});
    // Google's login starts the gcloud beside it.
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let path =
        std::env::join_paths(program.parent().map(PathBuf::from).into_iter().chain(std::env::split_paths(&inherited)))?;
    let mut command = Command::new(&program);
    command.args(login.arguments).current_dir("/").env("PATH", path).envs(login.variables);
    let printed =
        credentials::printed_by(command.env("KUBERNETES_EXEC_INFO", told.to_string()), "it cannot be started").await?;
    // The parser's own words could quote the token.
    serde_json::from_str(&printed).ok().context("it printed no ExecCredential")
}

/// The stand-in, inside the confinement.
pub fn ask(number: usize) -> Result<()> {
    let escort = std::env::var(VARIABLE).unwrap_or_default();
    let (address, token) =
        escort.split_once(' ').context("only a program that Bulkhead has started can use this command")?;
    let mut connection = TcpStream::connect(address)?;
    connection.write_all(format!("{token} {number}\n").as_bytes())?;
    let credential =
        serde_json::from_reader::<_, Answer>(io::BufReader::new(connection))?.map_err(anyhow::Error::msg)?;
    Ok(writeln!(io::stdout(), "{}", json!(credential))?)
}
