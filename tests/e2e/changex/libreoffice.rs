//! A word processor's view of a file. It is too large for `.ci/install`, so tests use it where it is installed.

use std::{env, fs};

use bulkhead_tests::{Run, Sandbox, skip};

/// The file as LibreOffice writes it in each format, such as `fodt`.
pub fn convert<const N: usize>(document: &[u8], formats: [&str; N]) -> Option<[Vec<u8>; N]> {
    let found = env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join("soffice")).find(|it| it.is_file());
    let soffice = found.or_else(|| skip("soffice (LibreOffice) is not on PATH"))?;
    let sandbox = Sandbox::new();
    let input = sandbox.write("input.docx", document);
    Some(formats.map(|format| {
        let mut command = sandbox.program(&soffice);
        Run::of(
            command.args(["--headless", "--convert-to", format, "--outdir"]).args([&sandbox.folder("out"), &input]),
        )
        .ok();
        fs::read(sandbox.path(&format!("out/input.{}", format.split(':').next().unwrap()))).unwrap()
    }))
}
