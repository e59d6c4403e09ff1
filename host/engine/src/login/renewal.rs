//! Renews a login once for all calls and all servers of a home.

use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, bail};
use bulkhead_policy::kinds::endpoints;
use tokio::runtime::Handle;
use tokio_util::task::TaskTracker;

use super::oauth::Failure;
use super::{Login, Secret, Vault};
use crate::credentials::PATIENCE;
use crate::http_client::Way;

static RENEWALS: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);

/// A program that ends before this loses the only refresh token that the provider still takes.
pub async fn all_ended() {
    RENEWALS.close();
    RENEWALS.wait().await;
}

/// The login, with a token that is not about to expire, and is not the `rejected` one.
pub async fn current(place: &endpoints::Login, way: &Way, rejected: Option<String>) -> Result<Login> {
    let (vault, way) = (Vault::at(&place.folder), way.clone());
    // On a thread of its own, it goes on when the call is cancelled.
    let renewal = RENEWALS.spawn_blocking(move || read_and_renew(&vault, &way, rejected.as_deref()));
    let outcome =
        tokio::time::timeout(PATIENCE, renewal).await.context("the keychain or the provider does not answer")?;
    outcome?
        .map_err(|fault| anyhow!("{fault:#}. To log in, ask the user to run `{}` in their own terminal", place.command))
}

fn read_and_renew(vault: &Vault, way: &Way, rejected: Option<&str>) -> Result<Login> {
    let read = || vault.read()?.context("nobody has logged in to this origin for this plugin");
    let is_rejected = |login: &Login| login.tokens().is_some_and(|tokens| Some(&*tokens.access) == rejected);
    let will_do = |login: &Login| !is_rejected(login) && login.tokens().is_none_or(|tokens| !tokens.is_due());
    if let Some(login) = Some(read()?).filter(will_do) {
        return Ok(login);
    }
    let _others_wait = vault.lock()?;
    let mut login = read()?;
    let (will_do, is_rejected) = (will_do(&login), is_rejected(&login));
    let (Secret::Oauth(grant), false) = (&mut login.secret, will_do) else { return Ok(login) };
    let still_works = !is_rejected && !grant.tokens.has_expired();
    // A 401 may be about one request alone, and this is the only token that there will be.
    if !grant.can_be_renewed() && !grant.tokens.has_expired() {
        return Ok(login);
    }
    let failure = match grant.ended.clone() {
        Some(reason) => Failure::Ended(reason),
        None => match vault.check_room().map(|()| Handle::current().block_on(grant.renew(way)))? {
            Ok(()) => {
                grant.tokens.follows_rejection = is_rejected;
                return vault.write(&login).map(|()| login);
            }
            Err(Failure::Ended(reason)) => {
                // Providers take a second try with a dead token for theft.
                grant.ended = Some(reason.clone());
                vault.write(&login)?;
                Failure::Ended(reason)
            }
            Err(failure) => failure,
        },
    };
    match failure {
        _ if still_works => Ok(login),
        Failure::Ended(reason) => bail!("the login has ended, as {reason}"),
        Failure::Lost(cause) => {
            bail!("the provider's reply to a renewal was lost ({cause}), so the login may have ended")
        }
        Failure::Passing(cause) => bail!("the login cannot be renewed just now ({cause}); try again"),
    }
}
