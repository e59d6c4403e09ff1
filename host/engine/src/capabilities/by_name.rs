//! The same functions for a plugin that runs natively, in its author's test, and sends its arguments as JSON.

use serde_json::Value;
use wasmtime::bail;

use super::Capabilities;
use crate::wit;

/// A function that waits is followed by `[.await]`, and one that can also end the call by `[.await?]`.
macro_rules! functions {
    ($($interface:ident on $view:ident { $($function:ident($($parameter:ident),*) $([$($then:tt)*])?;)* })*) => {
        impl Capabilities {
            /// `name` is like `files.list_folder`, and `arguments` is an array.
            pub async fn call_by_name(&mut self, name: &str, arguments: Value) -> wasmtime::Result<Value> {
                Ok(match name.split_once('.') {
                    $($(Some((stringify!($interface), stringify!($function))) => {
                        let [$($parameter),*] = serde_json::from_value::<[Value; _]>(arguments)?;
                        serde_json::to_value(wit::$interface::Host::$function(
                            &mut self.$view(),
                            $(serde_json::from_value($parameter)?),*
                        )$($($then)*)?)?
                    })*)*
                    _ => bail!("the contract has no function `{name}`"),
                })
            }
        }
    };
}

functions! {
    call on context {
        get_origin();
        client_id();
        person_id();
        data(name);
        settings();
        progress(done, total, message);
        attach_image(mime_type, data);
        log(level, message);
        sleep(milliseconds) [.await];
        remaining_milliseconds();
        utc_offset(time);
        remember(key, value);
        recall(key);
        require_approval(consequence) [.await?];
        give_preview(preview, state) [.await?];
    }
    store on store {
        get(key);
        set(key, value);
        delete(key);
        set_lightly(key, value);
        keys(prefix);
        swap(key, expected, value);
    }
    files on files {
        roots(slot);
        resolve(slot, path);
        stat(slot, path);
        list_folder(slot, path);
        read(slot, path, offset, length);
        read_whole(slot, path);
        version_of(slot, path, known);
        write(slot, path, data);
        create(slot, path, data);
        write_if(slot, path, data, condition, like);
        write_private(slot, path, data, condition);
        make_private(slot, path);
        append(slot, path, data);
        truncate(slot, path, length);
        remove(slot, path);
        remove_if(slot, path, unchanged);
        set_executable(slot, path, executable);
        lock(slot, path, wait) [.await];
    }
    http on http {
        credentials(slot);
        send(slot, request) [.await?];
        upload(slot, request, body) [.await?];
        download(slot, request, to) [.await?];
        send_to(origin, request) [.await?];
    }
    sql on sql {
        query(slot, statement, parameters);
    }
    programs on programs {
        locate(slot);
        check_kernel(slot, shape);
        run(command, progress) [.await?];
    }
    jobs on programs {
        start(steps, note) [.await?];
        start_with_report(steps, note, report) [.await?];
        poll(id, wait, progress) [.await];
        all();
        read_output(id);
        read_stderr(id, offset);
        stop(id);
        remove(id);
    }
    copies on programs {
        inspect(slot) [.await];
        run(commands, source) [.await?];
        start(commands, note, source, destination) [.await?];
        read_outcome(id);
    }
}
