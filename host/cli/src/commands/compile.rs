//! Fills the code cache while the admin is there, so that a client's first call is fast.

use std::time::Duration;

use anyhow::Result;
use bulkhead_policy::home::Home;
use bulkhead_policy::package::Package;
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};

pub fn ahead(package: &Package, home: &Home) {
    if let Some(compile) = bulkhead_engine::compile_ahead(package, home) {
        with_spinner(package, compile);
    }
}

/// Fails if the package could not be run. `interpreter` names the one that its author has just built into it.
pub fn and_check(package: &Package, home: &Home, interpreter: Option<&str>) -> Result<()> {
    with_spinner(package, || bulkhead_engine::check_fit(package, home, interpreter))
}

/// Cranelift does not say how far it has come.
fn with_spinner<T>(package: &Package, compile: impl FnOnce() -> T) -> T {
    let task = format!("compiling {} ({})", package.name(), HumanBytes(package.verified.bytes().len() as u64));
    let style = ProgressStyle::with_template("{spinner} {msg} {elapsed}").expect("the template is valid");
    let progress = ProgressBar::new_spinner().with_style(style);
    if progress.is_hidden() {
        log::info!("{task}");
    }
    progress.set_message(task);
    progress.enable_steady_tick(Duration::from_millis(100));
    let compiled = compile();
    progress.finish_and_clear();
    compiled
}
