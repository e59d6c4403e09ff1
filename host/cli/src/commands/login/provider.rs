//! Finds the OAuth provider, the client and the scopes, and has the admin confirm them.

use anyhow::{Context, Result, bail, ensure};
use bulkhead_engine::http_client::Way;
use bulkhead_engine::login::discovery::{Metadata, ProtectedResource};
use bulkhead_engine::login::oauth::{self, Client, Flow};
use bulkhead_policy::kinds::endpoints::Binding;
use clap::Args;
use url::Url;

use super::ask;

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "OAuth")]
pub struct Provider {
    /// The provider, if it is not the one that the plugin or the service names
    #[arg(long, value_name = "URL")]
    issuer: Option<Url>,
    /// The id of an application that you have registered there, with the redirect URI http://127.0.0.1/
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// Ask for that application's secret
    #[arg(long)]
    pub client_secret: bool,
    /// Ask for this scope, and not for the proposed ones. Repeat it for several
    #[arg(long = "scope", value_name = "SCOPE", value_delimiter = ' ')]
    scopes: Vec<String>,
    /// Send this too, such as resource=URL or audience=NAME
    #[arg(long = "parameter", value_name = "NAME=VALUE", value_parser = parameter)]
    parameters: Vec<(String, String)>,
    /// The port of the redirect URI, for a provider that wants a fixed one
    #[arg(long)]
    port: Option<u16>,
    /// For a provider without discovery
    #[arg(long, value_name = "URL", conflicts_with = "issuer")]
    token_url: Option<Url>,
    /// Likewise
    #[arg(long, value_name = "URL", requires = "token_url")]
    authorization_url: Option<Url>,
    /// Likewise
    #[arg(long, value_name = "URL", requires = "token_url")]
    device_url: Option<Url>,
    /// Do not ask. It needs --issuer or --token-url, and takes no scope but those of --scope
    #[arg(long)]
    yes: bool,
}

impl Provider {
    pub fn is_given(&self) -> bool {
        *self != Self::default()
    }

    pub fn is_named(&self) -> bool {
        self.issuer.is_some() || self.token_url.is_some()
    }

    /// The client, which may still lack an id, and where one can be registered.
    pub async fn find(
        &self,
        binding: &Binding,
        way: &Way,
        flow: Flow,
        earlier: Option<Client>,
    ) -> Result<(Client, Option<Url>)> {
        let is_named = self.is_named();
        ensure!(is_named || !self.yes, "--yes needs --issuer or --token-url, as nobody would see who is asked");
        let (mut client, registration) = match earlier.filter(|_| !is_named) {
            Some(earlier) => (earlier, None),
            None => self.discover(binding, way, flow).await?,
        };
        if let Some(id) = self.client_id.as_ref().filter(|id| **id != client.id) {
            (client.id, client.secret) = (id.clone(), None);
        }
        if self.yes || !self.scopes.is_empty() {
            client.scopes = self.scopes.clone();
        }
        if !self.parameters.is_empty() {
            client.parameters = self.parameters.clone();
        }
        client.port = self.port.unwrap_or(client.port);
        match flow {
            Flow::Browser if client.authorization_url.is_none() => {
                bail!("{} has no login for a browser; try --device or --client-credentials", client.issuer)
            }
            Flow::Device if client.device_url.is_none() => {
                bail!("{} has no login by device code; leave --device out", client.issuer)
            }
            _ => Ok((client, registration)),
        }
    }

    async fn discover(&self, binding: &Binding, way: &Way, flow: Flow) -> Result<(Client, Option<Url>)> {
        let (api, hints): (Url, _) = (binding.origin.parse()?, &binding.declared.oauth);
        let hinted = |hint: &Option<String>| {
            let absolute = |hint: &String| {
                hint.parse().or_else(|_| format!("{}/{}", binding.origin, hint.trim_start_matches('/')).parse::<Url>())
            };
            hint.as_ref().map(absolute).transpose()
        };
        let is_named = self.is_named();
        let resource = if is_named { None } else { ProtectedResource::of(&api, way).await? };
        let named_by_api = resource.as_ref().and_then(|resource| resource.authorization_servers.first().cloned());
        let metadata = if let Some(token_url) = &self.token_url {
            Metadata::stated(token_url.clone(), self.authorization_url.clone(), self.device_url.clone())?
        } else if let Some(issuer) = self.issuer.clone().or(named_by_api).or(hinted(&hints.issuer)?) {
            Metadata::of(&issuer, way).await?.with_context(|| {
                format!("{issuer} publishes no OAuth metadata; give --token-url and --authorization-url")
            })?
        } else if let Some(metadata) = Metadata::of(&api, way).await? {
            metadata
        } else if let Some(token_url) = hinted(&hints.token_url)? {
            Metadata::stated(token_url, hinted(&hints.authorization_url)?, hinted(&hints.device_url)?)?
        } else {
            bail!("{} names no OAuth provider. Give one with --issuer, or type a token with --token", binding.origin)
        };

        let mut client =
            Client { id: hints.client_id.clone().filter(|_| !is_named).unwrap_or_default(), ..Client::of(&metadata) };
        client.parameters.extend(resource.iter().map(|_| ("resource".into(), binding.origin.clone())));
        let of_resource = resource.map(|resource| resource.scopes_supported).unwrap_or_default();
        client.scopes = if hints.scopes.is_empty() { of_resource } else { hints.scopes.clone() };
        let offline =
            metadata.scopes_supported.iter().find(|scope| *scope == "offline_access" && !client.scopes.contains(scope));
        client.scopes.extend(offline.filter(|_| flow != Flow::ClientCredentials).cloned());
        Ok((client, metadata.registration_endpoint))
    }

    /// The plugin's author and the service have proposed these, and either could name another service's provider.
    pub async fn confirm(&self, plugin: &str, binding: &Binding, client: &Client, flow: Flow) -> Result<()> {
        if self.yes {
            return Ok(());
        }
        let scopes = if client.scopes.is_empty() {
            "none, so the provider's default, which may be everything".into()
        } else {
            client.scopes.join(" ")
        };
        let page = client
            .authorization_url
            .as_ref()
            .filter(|_| flow == Flow::Browser)
            .or(client.device_url.as_ref().filter(|_| flow == Flow::Device));
        let lines = [
            Some(format!("Issuer:        {}", client.issuer)),
            page.map(|page| format!("Login at:      {page}")),
            Some(format!("Tokens from:   {}", client.token_url)),
            page.filter(|page| page.host() != client.token_url.host()).map(|_| {
                "               That is another host than the login's. It gets your tokens, so be sure of it.".into()
            }),
            Some(format!("Client:        {}", client.id)).filter(|_| !client.id.is_empty()),
            Some(format!("Scopes:        {scopes} (--scope changes them)")),
        ];
        let parameters = client.parameters.iter().map(|(name, value)| format!("Parameter:     {name}={value}"));
        let sent = format!("Tokens go to:  {}, with each request of {plugin}", binding.origin);
        let lines: Vec<_> = lines.into_iter().flatten().chain(parameters).chain([sent]).collect();
        let consent = ask("give --issuer, --scope and --yes", move |terminal| {
            lines.iter().try_for_each(|line| terminal.show(line))?;
            terminal.ask_for_consent("Log in?")
        });
        ensure!(consent.await?, "you said no");
        Ok(())
    }
}

/// Registers a client where the provider lets anyone do that, and otherwise asks for one.
pub async fn identify(client: &mut Client, registration: Option<Url>, redirect: Option<&Url>, way: &Way) -> Result<()> {
    if let Some(place) = registration {
        match oauth::register(&place, redirect, way).await {
            Ok((id, secret)) => {
                (client.id, client.secret) = (id, secret);
                return Ok(());
            }
            Err(fault) => log::info!("{} did not register Bulkhead as a client: {fault:#}", client.issuer),
        }
    }
    let advice = format!(
        "Register an OAuth application at {}{}.",
        client.issuer,
        redirect.map(|_| ", as a public client with the redirect URI http://127.0.0.1/").unwrap_or_default()
    );
    client.id =
        ask("give --client-id", move |terminal| terminal.show(&advice).and_then(|()| terminal.ask("Its client id: ")))
            .await?;
    ensure!(!client.id.is_empty(), "OAuth needs a client id; to type a token, use --token");
    Ok(())
}

fn parameter(text: &str) -> Result<(String, String)> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).context("it must have the form NAME=VALUE")
}
