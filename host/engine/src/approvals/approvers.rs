//! The people who may approve: one public key each, in a file of their name.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use bulkhead_policy::home::Home;
use bulkhead_policy::text::unknown;
use bulkhead_signing::PublicKey;
use bulkhead_sys::{files, private};

pub struct Approvers(PathBuf);

impl Approvers {
    pub fn new(home: &Home) -> Self {
        Self(home.approvers())
    }

    pub fn all(&self) -> Result<BTreeMap<String, PublicKey>> {
        private::ensure_folder(&self.0)?;
        let mut approvers = BTreeMap::new();
        for entry in fs::read_dir(&self.0)? {
            let file = entry?.path();
            if let Some(name) = file.file_name().and_then(|name| name.to_str()?.strip_suffix(".pub")) {
                let key = PublicKey::from_pem(&String::from_utf8_lossy(&private::read(&file)?));
                approvers.insert(name.to_owned(), key.with_context(|| file.display().to_string())?);
            }
        }
        Ok(approvers)
    }

    pub fn check_free(&self, name: &str) -> Result<()> {
        let is_allowed = |one: char| one.is_alphanumeric() || "-_.@".contains(one);
        ensure!(
            name.starts_with(char::is_alphanumeric) && name.chars().all(is_allowed),
            "an approver's name has only letters, digits and -_.@, and starts with a letter or digit"
        );
        ensure!(
            !self.all()?.contains_key(name),
            "the approver `{name}` exists; remove it first, or choose another name"
        );
        Ok(())
    }

    pub fn add(&self, name: &str, key: PublicKey) -> Result<()> {
        self.check_free(name)?;
        Ok(files::write_atomically(&self.file(name), key.to_pem().as_bytes())?)
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        let approvers = self.all()?;
        ensure!(approvers.contains_key(name), unknown("approver", name, approvers.keys()));
        Ok(fs::remove_file(self.file(name))?)
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.join(format!("{name}.pub"))
    }
}
