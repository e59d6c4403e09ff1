mod browser;
mod keeping;
mod provider;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use bulkhead_engine::audit::{Entry, Event};
use bulkhead_engine::credentials::{self, Secrets};
use bulkhead_engine::http_client::Way;
use bulkhead_engine::login::oauth::{self, Client, Flow};
use bulkhead_engine::login::{self, Place, Secret, Vault};
use bulkhead_policy::home::Home;
use bulkhead_policy::kinds::endpoints::Binding;
use bulkhead_policy::secrets::SecretSource;
use bulkhead_sys::paths;
use clap::Args;
use secrecy::ExposeSecret;

use super::grant::Grant;
use super::terminal::Terminal;
use super::{admin, block_on, output};
use crate::bundled;
use crate::recorder::Recorder;
use browser::Callback;
pub use keeping::PROBE;
use provider::Provider;

/// Log a plugin in to its service. Bulkhead keeps and renews the token, and the plugin never sees it
#[derive(Args)]
#[command(after_help = "Without flags, it logs in as it did the last time, or else by OAuth in your browser.")]
pub struct Login {
    plugin: String,
    /// The endpoint, if the plugin has several
    slot: Option<String>,
    /// Show a code to type in a browser on any device
    #[arg(long, group = "way")]
    device: bool,
    /// Log in as the OAuth client itself, with its secret
    #[arg(long, group = "way")]
    client_credentials: bool,
    /// Type a token or an API key, and use no OAuth
    #[arg(long, group = "way", conflicts_with = "Provider")]
    token: bool,
    /// Type this user's password for HTTP Basic, and use no OAuth
    #[arg(long, group = "way", value_name = "USER", conflicts_with = "Provider")]
    basic: Option<String>,
    /// Read the token, the password or the client's secret from this file, and do not ask for it
    #[arg(long, value_name = "FILE")]
    secret_file: Option<PathBuf>,
    /// Print the page's address, and do not open it
    #[arg(long)]
    no_browser: bool,
    /// Keep the login in a private file, even if there is a keychain
    #[arg(long)]
    no_keychain: bool,
    #[command(flatten)]
    provider: Provider,
}

impl Login {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        let (name, catalog, recorder) = (&self.plugin, bundled::catalog(home.clone()), Recorder::require(&home)?);
        let (slot, binding) = admin(&catalog).plan_login(name, self.slot.as_deref())?;
        let (origin, place) = (&binding.origin, binding.credentials.login.clone().context("no login is planned")?);
        let vault = Vault::at(&place.folder);
        let earlier = vault.read().ok().flatten().map(|login| login.secret);
        let secret = block_on(async |interrupted| {
            interrupted.run_until_cancelled(self.obtain(&binding, earlier)).await.context("interrupted")?
        });
        let secret = secret.with_context(|| format!("{name} was not logged in to {origin}"))?;

        let id = login::Login::new_id();
        let without_keychain =
            if self.no_keychain { Some("--no-keychain was given".into()) } else { keeping::obstacle(&id) };
        let login =
            login::Login { id, place: if without_keychain.is_some() { Place::File } else { Place::Keychain }, secret };
        vault.replace(&login)?;
        let kept = if login.place == Place::File { "file" } else { "keychain" };
        let details = [format!("endpoints.{slot}={origin}"), login.secret.to_string(), format!("kept in the {kept}")];
        recorder.report(Entry::new(Event::Login, "ok").of_plugin(name).with_details(details));
        let granted = Grant::of(name, format!("endpoints.{slot}.login=true")).apply(&home)?.plugin;
        let now = granted.grants.endpoints.binding(&slot, &granted.advisor)?;
        ensure!(
            now.credentials.login.as_ref() == Some(&place),
            "the grant changed during the login, and is now {now}; log in again"
        );

        output::line(format!("Logged {name} in to {origin} with {}.", login.secret))?;
        output::line(match without_keychain {
            None => "It is sealed with a key in the system's keychain.".into(),
            Some(reason) => format!("It is in the private file {}, as {reason}.", vault.file().display()),
        })?;
        if let Secret::Oauth(grant) = &login.secret
            && let Some(end) = grant.tokens.expires.filter(|_| !grant.can_be_renewed())
        {
            output::line(format!(
                "It ends at {end:.0}, as the provider gave no refresh token. Try --scope offline_access."
            ))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    async fn obtain(&self, binding: &Binding, earlier: Option<Secret>) -> Result<Secret> {
        let is_as_before =
            !(self.device || self.client_credentials || self.token || self.basic.is_some() || self.provider.is_given());
        let (is_token, user) = match earlier.as_ref().filter(|_| is_as_before) {
            Some(Secret::Token(_)) => (true, None),
            Some(Secret::Basic(pair)) => (false, pair.split(':').next()),
            _ => (self.token, self.basic.as_deref()),
        };
        if is_token {
            return Ok(Secret::Token(self.secret(&format!("Token for {}", binding.origin)).await?));
        } else if let Some(user) = user {
            ensure!(!user.contains(':'), "--basic takes the user alone, and asks for the password");
            let password = self.secret(&format!("Password of {user} at {}", binding.origin)).await?;
            return Ok(Secret::Basic(format!("{user}:{password}")));
        }
        let earlier = if let Some(Secret::Oauth(grant)) = earlier { Some(grant) } else { None };
        let flow = match &earlier {
            _ if self.client_credentials => Flow::ClientCredentials,
            _ if self.device => Flow::Device,
            Some(grant) if !self.provider.is_named() => grant.flow,
            _ => Flow::Browser,
        };
        // A provider may have registered the client for one flow alone.
        let client = earlier.filter(|grant| grant.flow == flow).map(|grant| grant.client);
        Ok(Secret::Oauth(self.by_oauth(binding, flow, client).await?.into()))
    }

    async fn by_oauth(&self, binding: &Binding, flow: Flow, earlier: Option<Client>) -> Result<oauth::Grant> {
        let way = Way::of(binding, &mut Secrets::default()).await?;
        let (mut client, registration) = self.provider.find(binding, &way, flow, earlier).await?;
        self.provider.confirm(&self.plugin, binding, &client, flow).await?;
        let callback = if flow == Flow::Browser { Some(Callback::listen(client.port).await?) } else { None };
        if client.id.is_empty() {
            let redirect = callback.as_ref().map(|callback| &callback.url);
            provider::identify(&mut client, registration.filter(|_| flow != Flow::ClientCredentials), redirect, &way)
                .await?;
        }
        if self.secret_file.is_some()
            || self.provider.client_secret
            || flow == Flow::ClientCredentials && client.secret.is_none()
        {
            client.secret = Some(self.secret(&format!("Secret of the client {}", client.id)).await?);
        }
        match callback {
            Some(callback) => {
                let authorization = client.authorization(callback.url.clone())?;
                let code = callback.code(&client, &authorization, !self.no_browser).await?;
                client.redeem(authorization, code, &way).await
            }
            None if flow == Flow::Device => {
                client
                    .by_device(&way, |page, code| output::line(format!("Open {page} and type this code: {code}")))
                    .await
            }
            None => client.by_own_secret(&way).await,
        }
    }

    async fn secret(&self, what: &str) -> Result<String> {
        let secret = match &self.secret_file {
            Some(file) => {
                credentials::read(&SecretSource::File(paths::absolute(file)?)).await?.expose_secret().to_owned()
            }
            None => {
                let prompt = format!("{what}: ");
                ask("use --secret-file", move |terminal| terminal.ask_passphrase(&prompt)).await?.trim().to_owned()
            }
        };
        ensure!(
            !secret.is_empty() && !secret.contains(char::is_control),
            "a secret is one line of text, and not empty"
        );
        Ok(secret)
    }
}

/// On another thread, so that Ctrl-C is heeded meanwhile.
async fn ask<T: Send + 'static>(
    otherwise: &str,
    question: impl FnOnce(Terminal) -> Result<T> + Send + 'static,
) -> Result<T> {
    let terminal = Terminal::open(otherwise)?;
    tokio::task::spawn_blocking(move || question(terminal)).await?
}
