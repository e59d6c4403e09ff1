//! The contract's imports in a native build, where each goes to the fake host of this thread's test.

pub mod pipe;

/// Each stands in the place of the generated function of its name, which would only panic.
macro_rules! imports {
    ($($interface:ident { $(fn $function:ident($($parameter:ident: $kind:ty),*) $(-> $result:ty)?;)* })*) => {$(
        pub mod $interface {
            pub use crate::bindings::bulkhead::plugin::$interface::*;
            $(
                pub fn $function($($parameter: $kind),*) $(-> $result)? {
                    let name = concat!(stringify!($interface), ".", stringify!($function));
                    super::pipe::import(name, serde_json::json!([$($parameter),*]))
                }

                const _: fn($($kind),*) $(-> $result)? = crate::bindings::bulkhead::plugin::$interface::$function;
            )*
        }
    )*};
}

imports! {
    call {
        fn get_origin() -> Origin;
        fn client_id() -> String;
        fn person_id() -> Option<String>;
        fn data(name: &str) -> Option<String>;
        fn settings() -> String;
        fn progress(done: f64, total: Option<f64>, message: Option<&str>);
        fn attach_image(mime_type: &str, data: &[u8]) -> Result<(), Error>;
        fn log(level: Level, message: &str);
        fn sleep(milliseconds: u64);
        fn remaining_milliseconds() -> u64;
        fn utc_offset(time: i64) -> i32;
        fn remember(key: &str, value: &[u8]) -> Result<(), Error>;
        fn recall(key: &str) -> Option<Vec<u8>>;
        fn require_approval(consequence: &str);
        fn give_preview(preview: &Preview, state: &[u8]) -> Result<(), Error>;
    }
    store {
        fn get(key: &str) -> Result<Option<Vec<u8>>, Error>;
        fn set(key: &str, value: &[u8]) -> Result<(), Error>;
        fn delete(key: &str) -> Result<(), Error>;
        fn set_lightly(key: &str, value: &[u8]) -> Result<(), Error>;
        fn keys(prefix: &str) -> Result<Vec<String>, Error>;
        fn swap(key: &str, expected: Option<&[u8]>, value: Option<&[u8]>) -> Result<bool, Error>;
    }
    files {
        fn roots(slot: &str) -> Result<Vec<String>, Error>;
        fn resolve(slot: &str, path: &str) -> Result<String, Error>;
        fn stat(slot: &str, path: &str) -> Result<Option<Entry>, Error>;
        fn list_folder(slot: &str, path: &str) -> Result<Vec<Entry>, Error>;
        fn read(slot: &str, path: &str, offset: u64, length: Option<u64>) -> Result<Vec<u8>, Error>;
        fn read_whole(slot: &str, path: &str) -> Result<(Vec<u8>, Version), Error>;
        fn version_of(slot: &str, path: &str, known: Option<&Version>) -> Result<Option<Version>, Error>;
        fn write(slot: &str, path: &str, data: &[u8]) -> Result<(), Error>;
        fn create(slot: &str, path: &str, data: &[u8]) -> Result<(), Error>;
        fn write_if(slot: &str, path: &str, data: &[u8], condition: &Condition, like: Option<&Source>)
            -> Result<Version, Error>;
        fn write_private(slot: &str, path: &str, data: &[u8], condition: &Condition) -> Result<Version, Error>;
        fn make_private(slot: &str, path: &str) -> Result<(), Error>;
        fn append(slot: &str, path: &str, data: &[u8]) -> Result<(), Error>;
        fn truncate(slot: &str, path: &str, length: u64) -> Result<(), Error>;
        fn remove(slot: &str, path: &str) -> Result<(), Error>;
        fn remove_if(slot: &str, path: &str, unchanged: &Version) -> Result<(), Error>;
        fn set_executable(slot: &str, path: &str, executable: bool) -> Result<(), Error>;
        fn lock(slot: &str, path: &str, wait_milliseconds: u64) -> Result<(), Error>;
    }
    http {
        fn credentials(slot: &str) -> Result<Vec<CredentialKind>, Error>;
        fn send(slot: &str, request: &Request) -> Result<Response, Error>;
        fn upload(slot: &str, request: &Request, body: &[Part]) -> Result<Response, Error>;
        fn download(slot: &str, request: &Request, to: &File) -> Result<(Response, Option<Saved>), Error>;
        fn send_to(origin: &str, request: &Request) -> Result<Response, Error>;
    }
    sql {
        fn query(slot: &str, statement: &str, parameters: &[Value]) -> Result<Rows, Error>;
    }
    programs {
        fn locate(slot: &str) -> Result<String, Error>;
        fn check_kernel(slot: &str, shape: &str) -> Result<(), Error>;
        fn run(command: &Command, progress: bool) -> Result<Output, Error>;
    }
    jobs {
        fn start(steps: &[Step], note: &str) -> Result<Job, Error>;
        fn start_with_report(steps: &[Step], note: &str, report: &Report) -> Result<Job, Error>;
        fn poll(id: &str, wait_milliseconds: u64, progress: bool) -> Result<Job, Error>;
        fn all() -> Result<Vec<Job>, Error>;
        fn read_output(id: &str) -> Result<Output, Error>;
        fn read_stderr(id: &str, offset: u64) -> Result<Vec<u8>, Error>;
        fn stop(id: &str) -> Result<(), Error>;
        fn remove(id: &str) -> Result<(), Error>;
    }
    copies {
        fn inspect(slot: &str) -> Result<Repository, Error>;
        fn run(commands: &[Command], source: &Source) -> Result<(Output, Vec<File>), Error>;
        fn start(commands: &[Command], note: &str, source: &Source, destination: &Destination) -> Result<Job, Error>;
        fn read_outcome(id: &str) -> Result<Outcome, Error>;
    }
}
