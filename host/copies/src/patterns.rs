//! Sets of paths, written as in a .gitignore.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// They stay out of a copy even if they are committed. A URL in git's own files can hold a token.
const SECRETS: &str = "
    .env .env.* *.env .envrc .dev.vars !.env.example !.env.sample !.env.template
    .git .gitmodules .lfsconfig .gitconfig .git-credentials
    .netrc _netrc .npmrc .pypirc .pgpass .htpasswd .mcp.json .ssh .aws .gnupg .kube .docker .secrets
    *.pem *.key *.p12 *.pfx *.jks *.kdbx *.tfvars *.tfstate id_rsa id_dsa id_ecdsa id_ed25519
    secrets credentials {secret,secrets,credentials}.{json,yaml,yml,toml,ini,xml,properties,csv,txt,md,h,py,js,sh}";

pub struct Patterns(Gitignore);

impl Patterns {
    pub fn new(lines: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let mut builder = GitignoreBuilder::new("");
        builder.case_insensitive(true)?;
        for line in lines {
            builder.add_line(None, line.as_ref())?;
        }
        Ok(Self(builder.build()?))
    }

    /// Whether a file matches, or a folder above it.
    pub fn has(&self, relative: &Path) -> bool {
        self.0.matched_path_or_any_parents(relative, false).is_ignore()
    }

    /// Whether a file matches by its own path.
    pub fn names(&self, relative: &Path) -> bool {
        self.0.matched(relative, false).is_ignore()
    }
}

pub fn is_secret(relative: &Path) -> bool {
    static PATTERNS: LazyLock<Patterns> =
        LazyLock::new(|| Patterns::new(SECRETS.split_whitespace()).expect("the patterns are valid"));
    PATTERNS.has(relative)
}

#[test]
fn secrets_are_known_in_any_folder_and_case() {
    for secret in [".env", "fw/.env.local", "PROD.ENV", "fw/src/secrets.h", "a/.ssh/config", "lib/.git/config", "x.pem"]
    {
        assert!(is_secret(secret.as_ref()), "{secret}");
    }
    for harmless in
        [".env.example", "environment.md", ".gitignore", "keyer/key.md", "docs/secretary.md", "secrets.kicad_sch"]
    {
        assert!(!is_secret(harmless.as_ref()), "{harmless}");
    }
}
