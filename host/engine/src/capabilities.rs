//! What a plugin can ask of the host. Each module has one capability's functions, and is handed the call and its own
//! state. Whether something is granted is for policy to say.

mod by_name;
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

    /// A plugin that calls the host again has its own copy of what it was given before.
    fn entered(&mut self) -> &mut Self {
        self.call.release_handed_over();
        self
    }

    fn context(&mut self) -> call::Context<'_> {
        let Self { call, log, kept, .. } = self.entered();
        call::Context { call, log, remembered: &kept.remembered }
    }

    fn files(&mut self) -> files::Files<'_> {
        let Self { call, files, kept, .. } = self.entered();
        files::Files { call, usage: files, locks: &kept.locks, shelved: &kept.shelved }
    }

    fn store(&mut self) -> store::Store<'_> {
        let Self { call, kept, .. } = self.entered();
        store::Store { call, database: &kept.store }
    }

    pub fn http(&mut self) -> http::Http<'_> {
        http::Http(self.files())
    }

    fn sql(&mut self) -> sql::Sql<'_> {
        sql::Sql(&mut self.entered().call)
    }

    fn programs(&mut self) -> programs::Programs<'_> {
        let Self { call, programs, .. } = self.entered();
        programs::Programs { call, usage: programs }
    }
}

pub fn link<T: AsMut<Capabilities> + Send + 'static>(linker: &mut Linker<T>) -> wasmtime::Result<()> {
    wit::types::add_to_linker::<_, HasSelf<Capabilities>>(linker, T::as_mut)?;
    wit::call::add_to_linker::<_, call::Context>(linker, |state| state.as_mut().context())?;
    wit::files::add_to_linker::<_, files::Files>(linker, |state| state.as_mut().files())?;
    wit::store::add_to_linker::<_, store::Store>(linker, |state| state.as_mut().store())?;
    wit::http::add_to_linker::<_, http::Http>(linker, |state| state.as_mut().http())?;
    wit::sql::add_to_linker::<_, sql::Sql>(linker, |state| state.as_mut().sql())?;
    wit::programs::add_to_linker::<_, programs::Programs>(linker, |state| state.as_mut().programs())?;
    wit::copies::add_to_linker::<_, programs::Programs>(linker, |state| state.as_mut().programs())?;
    wit::jobs::add_to_linker::<_, programs::Programs>(linker, |state| state.as_mut().programs())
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
