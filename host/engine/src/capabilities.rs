//! What a plugin can ask of the host. Each module has one capability's functions, and is handed the call and its own
//! state. Whether something is granted is for policy to say.

mod call;
mod files;
mod http;
pub mod programs;
mod sql;
pub mod store;

use std::sync::Arc;

use bulkhead_policy::plugin::Plugin;
use wasmtime::component::{HasData, HasSelf, Linker};

use crate::call::Call;
use crate::output::Log;
use crate::undo::Shelved;
use crate::wit;

/// What the capabilities keep for a plugin between its calls.
pub struct Kept {
    remembered: call::Remembered,
    locks: files::Locks,
    shelved: Shelved,
    store: store::Database,
}

/// All that they have during one call.
pub struct Capabilities {
    pub call: Call,
    log: Log,
    kept: Arc<Kept>,
    files: files::Usage,
    programs: programs::Usage,
}

impl Kept {
    pub fn new(plugin: &Plugin) -> Self {
        let (shelved, store) = (Shelved::new(&plugin.advisor.home, plugin.name()), store::Database::of(plugin));
        Self { remembered: Default::default(), locks: Default::default(), shelved, store }
    }
}

impl Capabilities {
    pub fn new(call: Call, log: Log, kept: Arc<Kept>) -> Self {
        Self { call, log, kept, files: Default::default(), programs: Default::default() }
    }
}

pub fn link<T: AsMut<Capabilities> + Send + 'static>(linker: &mut Linker<T>) -> wasmtime::Result<()> {
    wit::types::add_to_linker::<_, HasSelf<Capabilities>>(linker, T::as_mut)?;
    wit::call::add_to_linker::<_, call::Context>(linker, |state| {
        let Capabilities { call, log, kept, .. } = entered(state);
        call::Context { call, log, remembered: &kept.remembered }
    })?;
    wit::files::add_to_linker::<_, files::Files>(linker, |state| {
        let Capabilities { call, files, kept, .. } = entered(state);
        files::Files { call, usage: files, locks: &kept.locks, shelved: &kept.shelved }
    })?;
    wit::store::add_to_linker::<_, store::Store>(linker, |state| {
        let Capabilities { call, kept, .. } = entered(state);
        store::Store { call, database: &kept.store }
    })?;
    wit::http::add_to_linker::<_, http::Http>(linker, |state| http::Http(&mut entered(state).call))?;
    wit::sql::add_to_linker::<_, sql::Sql>(linker, |state| sql::Sql(&mut entered(state).call))?;
    wit::programs::add_to_linker::<_, programs::Programs>(linker, programs_of)?;
    wit::copies::add_to_linker::<_, programs::Programs>(linker, programs_of)?;
    wit::jobs::add_to_linker::<_, programs::Programs>(linker, programs_of)
}

fn programs_of(state: &mut impl AsMut<Capabilities>) -> programs::Programs<'_> {
    let Capabilities { call, programs, .. } = entered(state);
    programs::Programs { call, usage: programs }
}

/// A plugin that calls the host again has its own copy of what it was given before.
fn entered(state: &mut impl AsMut<Capabilities>) -> &mut Capabilities {
    let capabilities = state.as_mut();
    capabilities.call.release_handed_over();
    capabilities
}

impl wit::types::Host for Capabilities {}

/// Tells wasmtime that these borrow from the instance's state.
macro_rules! borrowed {
    ($($module:ident::$view:ident),*) => {$(
        impl HasData for $module::$view<'static> {
            type Data<'a> = $module::$view<'a>;
        }
    )*};
}

borrowed!(call::Context, files::Files, http::Http, programs::Programs, sql::Sql, store::Store);
