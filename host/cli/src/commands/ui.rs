use std::process::ExitCode;

use anyhow::Result;
use bulkhead_policy::home::Home;
use clap::Args;

use super::{block_on, output};
use crate::page::{self, Launch};

/// Open the page on which you approve calls, look back, and see what each plugin may do
#[derive(Args)]
#[command(after_help = "The page is served to you alone, on this machine, until you press Ctrl-C.")]
pub struct Ui {
    /// Listen on this port, not on a free one
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// Print the page's address, and open no browser
    #[arg(long)]
    no_browser: bool,
}

impl Ui {
    pub fn run(self, home: Home) -> Result<ExitCode> {
        block_on(async |interrupted| {
            let url = page::open_for_owner(&home, self.port)?;
            output::line(format!("Bulkhead's page is at {url}"))?;
            output::line("Keep that address to yourself. Press Ctrl-C to close the page.")?;
            let _until_the_end = (!self.no_browser).then(|| Launch::browser(&url));
            interrupted.cancelled().await;
            Ok(ExitCode::SUCCESS)
        })
    }
}
