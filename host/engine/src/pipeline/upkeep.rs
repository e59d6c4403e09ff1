//! What a server does in the background.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::Duration;

use bulkhead_sys::stderr;

use super::Pipeline;
use crate::capabilities::programs::record_lost_jobs;
use crate::registry::{Registry, Snapshot};
use crate::runtime::code::compile_ahead;
use crate::undo;

const INTERVAL: Duration = Duration::from_millis(250);
const TIDYING_INTERVAL: Duration = Duration::from_secs(3600);

impl Pipeline {
    /// From now on, changes apply even while no call comes, so that clients can be told of them.
    pub fn keep_up(&self) {
        let Self { registry, residents, expects_calls, .. } = self.clone();
        let tidied = registry.clone();
        thread::spawn(move || keep_tidy(&tidied));
        thread::spawn(move || {
            let mut compiled = Arc::default();
            loop {
                thread::sleep(INTERVAL);
                registry.catch_up();
                residents.keep_to(|| registry.current());
                stderr::flush();
                let current = registry.current();
                if expects_calls.load(Ordering::Relaxed) && !Arc::ptr_eq(&compiled, &current) {
                    compiled = current.clone();
                    thread::spawn(move || compile(&current));
                }
            }
        });
    }

    /// Has whatever is served compiled in the background, if it has never been, as after an upgrade of Bulkhead.
    pub fn expect_calls(&self) {
        self.expects_calls.store(true, Ordering::Relaxed);
    }
}

fn keep_tidy(registry: &Registry) {
    loop {
        thread::sleep(INTERVAL);
        undo::sweep(&registry.home);
        registry.current().served.plugins.iter().for_each(|plugin| record_lost_jobs(registry, plugin.name()));
        thread::sleep(TIDYING_INTERVAL);
    }
}

fn compile(snapshot: &Snapshot) {
    let plugins = snapshot.served.plugins.iter();
    plugins.filter_map(|plugin| compile_ahead(&plugin.package, &plugin.advisor.home)).for_each(|compile| compile());
}
