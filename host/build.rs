//! `BULKHEAD_LINK_ORDER` names a file of the functions that the linker puts first. docs/performance.md says why.

fn main() {
    println!("cargo::rerun-if-env-changed=BULKHEAD_LINK_ORDER");
    if let Ok(file) = std::env::var("BULKHEAD_LINK_ORDER") {
        for argument in ["-Xlinker", &format!("--symbol-ordering-file={file}"), "-Wl,--no-warn-symbol-ordering"] {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
}
