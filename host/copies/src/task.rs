//! What the host asks for, and is told. `wit/copies.wit` describes the fields that a plugin sees.

use std::path::{Path, PathBuf};

use bulkhead_manifest::programs::PrivateCopy;
use serde::{Deserialize, Serialize};

/// The variable that names the user's real home to a task.
pub const USER_HOME: &str = "BULKHEAD_USER_HOME";

#[derive(Serialize, Deserialize)]
pub enum Task {
    /// Prints a [`Repository`].
    Inspect {
        original: PathBuf,
    },
    Make {
        layout: Layout,
        source: Source,
        /// For a copy in which commits are made.
        rules: Option<PrivateCopy>,
        /// It will be followed by [`Task::Collect`].
        is_collected: bool,
        /// Places outside that the program may read, and that a relative path from the copy must still find.
        neighbours: Vec<PathBuf>,
    },
    /// Prints each [`File`] that has been written since the copy was made.
    Collect {
        layout: Layout,
    },
    Export {
        layout: Layout,
        rules: PrivateCopy,
    },
    /// Prints an [`Outcome`].
    Land(Landing),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Layout {
    /// The user's folder.
    pub original: PathBuf,
    /// Holds the copy and all that belongs to it.
    pub folder: PathBuf,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Source {
    pub commit: Option<String>,
    pub needed: Vec<String>,
    pub only_needed: bool,
    pub replaced: Vec<File>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct File {
    pub path: String,
    pub base64: String,
}

#[derive(Serialize, Deserialize)]
pub struct Landing {
    pub layout: Layout,
    pub rules: PrivateCopy,
    /// The commit that was copied.
    pub base: String,
    /// The files that the copy had in another version.
    pub replaced: Vec<String>,
    pub destination: Destination,
    /// For the branch or the attempt.
    pub name: String,
    /// The author, for a user who has told git of none.
    pub plugin: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Destination {
    Branch(Option<String>),
    Nowhere,
}

#[derive(Serialize, Deserialize)]
pub struct Repository {
    pub commit: Option<String>,
    pub branch: Option<String>,
    pub changes: Vec<String>,
    pub hooks: String,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Outcome {
    pub commit: Option<String>,
    pub branch: Option<String>,
    pub obstacles: Vec<String>,
    pub attempt: Option<(String, String)>,
    pub files: Vec<String>,
    pub left_out: Vec<String>,
    pub diff: String,
    pub kept: Vec<String>,
}

impl Layout {
    /// Stands for the root of the file system.
    pub fn mirror(&self) -> PathBuf {
        self.folder.join("files")
    }

    pub fn mirrored(&self, absolute: &Path) -> PathBuf {
        self.mirror().join(absolute.strip_prefix("/").unwrap_or(absolute))
    }

    /// Where the program works.
    pub fn tree(&self) -> PathBuf {
        self.mirrored(&self.original)
    }

    /// It lies outside the tree, where no tool that edits the tree's files comes across it.
    pub fn git(&self) -> PathBuf {
        self.folder.join("git")
    }

    /// The program can run these, and not change them.
    pub fn hooks(&self) -> PathBuf {
        self.folder.join("hooks")
    }

    pub fn parcel(&self) -> PathBuf {
        self.folder.join("parcel")
    }

    /// What makes git use the copy, whatever its own config comes to say.
    pub fn git_variables(&self) -> Vec<(String, String)> {
        let text = |path: PathBuf| path.to_string_lossy().into_owned();
        let hooks = text(self.hooks());
        let settings = [
            ("core.hooksPath", hooks.as_str()),
            ("core.fsmonitor", "false"),
            ("core.fsync", "none"),
            ("maintenance.auto", "false"),
            // The commit that comes back is made anew, in the user's name.
            ("user.name", "Bulkhead"),
            ("user.email", "bulkhead@localhost"),
        ];
        let mut variables = vec![
            ("GIT_DIR".into(), text(self.git())),
            ("GIT_WORK_TREE".into(), text(self.tree())),
            ("GIT_CONFIG_NOSYSTEM".into(), "1".into()),
            ("GIT_CONFIG_GLOBAL".into(), "/dev/null".into()),
            ("GIT_CONFIG_COUNT".into(), settings.len().to_string()),
        ];
        for (index, (key, value)) in settings.into_iter().enumerate() {
            variables.push((format!("GIT_CONFIG_KEY_{index}"), key.into()));
            variables.push((format!("GIT_CONFIG_VALUE_{index}"), value.into()));
        }
        variables
    }
}
