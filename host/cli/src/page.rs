//! The web page, on loopback. Its address decides what may be seen, and only a passkey changes anything.

mod activity;
mod deed;
mod enrolment;
mod frame;
mod guard;
mod launch;
mod listener;
mod plugins;
mod review;
mod routes;
mod site;
mod text;
mod undo;
mod waiting;

use std::sync::{Arc, Mutex};

use anyhow::Result;
use bulkhead_engine::call::Reviews;
use bulkhead_policy::home::Home;
use enrolment::Enrolment;
pub use launch::Launch;
use listener::Listener;
use site::{Access, Site};

/// A server's page. It opens its port for the first call that needs approval, and shows only reviews.
pub struct ReviewPages {
    home: Home,
    site: Mutex<Option<Arc<Site>>>,
}

impl ReviewPages {
    pub fn for_later(home: &Home) -> Arc<dyn Reviews> {
        Arc::new(Self { home: home.clone(), site: Mutex::default() })
    }
}

impl Reviews for ReviewPages {
    fn link(&self, reference: &str) -> Option<String> {
        let mut site = self.site.lock().unwrap();
        if site.is_none() {
            *site = open(&self.home, 0, None).inspect_err(|fault| log::warn!("cannot open the page: {fault:#}")).ok();
        }
        Some(site.as_ref()?.url(&Access::Review(reference.into())))
    }
}

/// Gives the address of all views.
pub fn open_for_owner(home: &Home, port: u16) -> Result<String> {
    Ok(open(home, port, None)?.url(&Access::Owner))
}

/// Gives the address at which a passkey is made, and where that then arrives.
pub fn open_for_enrolment(home: &Home, name: &str) -> Result<(String, Arc<Enrolment>)> {
    let enrolment = Arc::new(Enrolment::new(name));
    Ok((open(home, 0, Some(enrolment.clone()))?.url(&Access::Enrolment), enrolment))
}

/// It is served until the process ends.
fn open(home: &Home, port: u16, enrolment: Option<Arc<Enrolment>>) -> Result<Arc<Site>> {
    let listener = Listener::bind(port)?;
    let site = Arc::new(Site::new(home, listener.port, enrolment));
    let served = site.clone();
    listener.serve(move |request, peer| routes::answer(served.clone(), request, peer))?;
    Ok(site)
}
