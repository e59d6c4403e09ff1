//! A word processor's view of a file. LibreOffice is too large for `.ci/install`.

use std::fs;

use bulkhead_tests::{Run, Sandbox, program};

/// The file as LibreOffice writes it in each format, such as `fodt`.
pub fn convert<const N: usize>(document: &[u8], formats: [&str; N]) -> [Vec<u8>; N] {
    let soffice = program("soffice");
    let sandbox = Sandbox::new();
    let input = sandbox.write("input.docx", document);
    formats.map(|format| {
        let mut command = sandbox.program(&soffice);
        Run::of(
            command.args(["--headless", "--convert-to", format, "--outdir"]).args([&sandbox.folder("out"), &input]),
        )
        .ok();
        fs::read(sandbox.path(&format!("out/input.{}", format.split(':').next().unwrap()))).unwrap()
    })
}
