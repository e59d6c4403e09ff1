//! The binary that a client is told to start.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use bulkhead_sys::{files, paths, private};

const KEPT_IN: &str = "~/.local/libexec/bulkhead";

/// `uvx` and `pipx run` start this one from a cache, which they clear. With `may_copy`, it is copied out of there.
pub fn lasting(may_copy: bool) -> Result<PathBuf> {
    let running = env::current_exe()?;
    if !may_copy || !is_in_python_cache(&running) {
        return Ok(running);
    }
    let folder = paths::absolute(KEPT_IN.as_ref())?;
    let kept = folder.join(paths::name(&running));
    let copy = || {
        private::make_folder(&folder)?;
        let staged = private::temporary_file(&folder)?;
        fs::copy(&running, &staged)?;
        files::sync(staged.as_file()).and_then(|()| files::persist(staged, &kept))
    };
    copy().with_context(|| format!("cannot copy Bulkhead to {}; if a client runs it, close that", kept.display()))?;
    Ok(kept)
}

/// uv also tags each virtual environment as a cache, so only a folder around that counts.
fn is_in_python_cache(binary: &Path) -> bool {
    let mut around = binary.ancestors().skip_while(|folder| !folder.join("pyvenv.cfg").is_file()).skip(1);
    around.any(|folder| folder.join("CACHEDIR.TAG").is_file())
}
