//! Opens an address that holds a secret.

use std::io::Write;

use anyhow::Result;
use bulkhead_sys::peer;
use maud::{DOCTYPE, html};
use tempfile::NamedTempFile;

/// It must be kept until the browser has started.
pub struct Launch {
    _forwarding_page: Option<NamedTempFile>,
}

impl Launch {
    pub fn browser(url: &str) -> Option<Self> {
        Self::try_browser(url).inspect_err(|_| log::warn!("no browser could be opened; open the address yourself")).ok()
    }

    /// On Unix other users can read a command line. Unless the page can tell who connects, the address goes
    /// through a private file.
    fn try_browser(url: &str) -> Result<Self> {
        if cfg!(windows) || peer::check_support().is_ok() {
            open::that_detached(url)?;
            return Ok(Self { _forwarding_page: None });
        }
        let mut file = NamedTempFile::with_suffix(".html")?;
        file.write_all(html! { (DOCTYPE) meta http-equiv="refresh" content={ "0;url=" (url) }; }.0.as_bytes())?;
        open::that_detached(file.path())?;
        Ok(Self { _forwarding_page: Some(file) })
    }
}
