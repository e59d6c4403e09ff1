//! Turns a job's parcel into a commit of the user's repository, and brings that onto their branch if nothing is in
//! the way.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use bstr::ByteSlice;
use bulkhead_confine::plan::SUCCEEDED_VARIABLE;

use crate::git::{Entry, Git, line};
use crate::parcel::{Change, Committed, Parcel};
use crate::review::{Review, Reviewer};
use crate::task::{Destination, Landing, Outcome};
use crate::tree;

const MAX_DIFF_BYTES: usize = 256 << 10;
/// While one of these is in the git folder, the user is in the middle of something.
const UNFINISHED: [&str; 7] =
    ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_LOG", "rebase-merge", "rebase-apply", "sequencer"];

struct Lander<'a> {
    landing: &'a Landing,
    git: &'a Git,
    reviewer: Reviewer<'a>,
}

pub fn land(landing: &Landing) -> Result<Outcome> {
    let (parcel, git) = (Parcel::read(&landing.layout)?, &with_author(landing)?);
    let lander = Lander { landing, git, reviewer: Reviewer::new(landing, git)? };
    let mut outcome = match &parcel.committed {
        Some(committed) => lander.commit(committed)?,
        None => lander.attempt(&parcel.attempt)?,
    };
    outcome.kept = lander.keep(&parcel, outcome.commit.as_deref());
    Ok(outcome)
}

fn with_author(landing: &Landing) -> Result<Git> {
    let mut git = Git::of_user(&landing.layout.original);
    for (part, fallback) in [("NAME", landing.plugin.clone()), ("EMAIL", format!("{}@localhost", landing.plugin))] {
        let own = git.ask(&["config", "--get", &format!("user.{part}")], b"")?.as_deref().map(line);
        let value = own.filter(|own| !own.is_empty()).unwrap_or(fallback);
        git = git.with(&format!("GIT_AUTHOR_{part}"), &value).with(&format!("GIT_COMMITTER_{part}"), value);
    }
    Ok(git)
}

impl Lander<'_> {
    fn commit(&self, committed: &Committed) -> Result<Outcome> {
        let Landing { base, name, destination, .. } = self.landing;
        let Review { held, left_out, mut obstacles } = self.reviewer.review(&committed.changes)?;
        let commit = self.write_commit(&self.write_tree(&held)?, &[base], &committed.message)?;
        let diff = self.git.run(&["diff-tree", "--patch", "--no-textconv", "--no-ext-diff", base, &commit])?;
        let diff = diff[..diff.len().min(MAX_DIFF_BYTES)].to_str_lossy().into();
        if std::env::var_os(SUCCEEDED_VARIABLE).is_none() {
            obstacles.push("the program failed after it had committed".into());
        }
        let mut branch = None;
        if let Destination::Branch(onto) = destination {
            // The branch comes first, so that the commit is safe whatever happens next.
            let waiting = format!("refs/heads/{name}");
            self.git.run(&["update-ref", &waiting, &commit, ""])?;
            obstacles.extend(self.reviewer.unsaved(&held));
            if obstacles.is_empty() {
                obstacles.extend(
                    self.fast_forward(onto.as_deref(), &commit).unwrap_or_else(|fault| Some(fault.to_string())),
                );
            }
            match obstacles.is_empty() {
                true => _ = self.git.run(&["update-ref", "-d", &waiting, &commit]),
                false => branch = Some(name.clone()),
            }
        }
        Ok(Outcome {
            commit: Some(commit),
            branch,
            obstacles,
            files: paths(&held),
            left_out,
            diff,
            ..Outcome::default()
        })
    }

    /// Gives what is in the way, if anything is. Git itself refuses to overwrite what the user has changed.
    fn fast_forward(&self, onto: Option<&str>, commit: &str) -> Result<Option<String>> {
        for mark in UNFINISHED {
            if self.git.path_of(mark)?.exists() {
                return Ok(Some("a merge, a rebase or the like is under way".into()));
            }
        }
        let name = onto.unwrap_or("HEAD");
        if self.git.branch()?.as_deref() != onto {
            return Ok(Some(format!("{name} is no longer checked out")));
        }
        if self.git.find("HEAD")?.as_ref() != Some(&self.landing.base) {
            return Ok(Some(format!("{name} has moved")));
        }
        // The user's config could turn each of these round.
        let as_asked = ["--no-overwrite-ignore", "--no-autostash", "--no-squash", "--no-verify-signatures"];
        let merged = self.git.run(&[&["merge", "--quiet", "--ff-only"], &as_asked[..], &[commit]].concat());
        Ok(merged.err().map(|refusal| {
            let refusal = refusal.to_string();
            match Vec::from_iter(refusal.lines().filter_map(|line| line.strip_prefix('\t'))) {
                files if files.is_empty() => refusal.lines().next().unwrap_or_default().into(),
                files => format!("uncommitted changes are in the way ({})", files.join(", ")),
            }
        }))
    }

    /// It is kept under a ref of its own. On the user's stash, their next `git stash pop` would get it.
    fn attempt(&self, changes: &[Change]) -> Result<Outcome> {
        let Landing { base, name, .. } = self.landing;
        let Review { held, left_out, obstacles } = self.reviewer.review(changes)?;
        let mut attempt = None;
        if !held.is_empty() {
            let index = self.write_commit(&format!("{base}^{{tree}}"), &[base], &format!("index of {name}"))?;
            let stash = self.write_commit(&self.write_tree(&held)?, &[base, &index], &format!("The attempt {name}"))?;
            let keeper = format!("refs/attempts/{name}");
            self.git.run(&["update-ref", &keeper, &stash, ""])?;
            attempt = Some((stash, keeper));
        }
        Ok(Outcome { attempt, obstacles, files: paths(&held), left_out, ..Outcome::default() })
    }

    fn write_tree(&self, changes: &[&Change]) -> Result<String> {
        let (Landing { base, layout, .. }, folder) = (self.landing, tempfile::tempdir()?);
        let filtered = self.git.filtered(changes.iter().map(|change| change.path.as_ref()))?;
        let entry = |Change { path, version, .. }: &&Change| {
            let Some(version) = version else {
                return Ok(Entry { mode: "0".into(), id: "0".repeat(base.len()), path: path.into() });
            };
            let filters =
                if filtered.contains(&path.into()) { format!("--path={path}") } else { "--no-filters".into() };
            let id = self.git.feed(&["hash-object", "-w", "--stdin", &filters], &fs::read(version.file(layout))?)?;
            Ok(Entry { mode: version.mode.clone(), id: line(&id), path: path.into() })
        };
        let entries = changes.iter().map(entry).collect::<Result<Vec<_>>>()?;
        let git = self.git.with("GIT_INDEX_FILE", folder.path().join("index"));
        git.run(&["read-tree", "--no-sparse-checkout", base])?;
        git.stage(&entries)?;
        git.text(&["write-tree"])
    }

    /// The signing key is out of reach.
    fn write_commit(&self, tree: &str, parents: &[&String], message: &str) -> Result<String> {
        let parents = parents.iter().flat_map(|parent| ["-p", parent]);
        let arguments: Vec<_> = ["commit-tree", "--no-gpg-sign", tree].into_iter().chain(parents).collect();
        Ok(line(&self.git.feed(&arguments, format!("{message}\n").as_bytes())?))
    }

    /// They replace nothing, git ignores them, and they name the repository's commits in place of the copy's.
    fn keep(&self, parcel: &Parcel, commit: Option<&str>) -> Vec<String> {
        let Landing { layout, rules, base, .. } = self.landing;
        let create = |path: &Path, contents: &[u8]| {
            let file = tree::unlinked(&layout.original, path)?;
            fs::create_dir_all(file.with_file_name("")).and_then(|()| File::create_new(file)?.write_all(contents)).ok()
        };
        let made = parcel.committed.iter().flat_map(|committed| &committed.ids).filter_map(|id| Some((id, commit?)));
        let ids: Vec<_> =
            made.chain([(&parcel.base, base.as_str())]).filter(|(own, _)| own.len() == base.len()).collect();
        let keep = |change: &Change| {
            let path = Path::new(&change.path);
            let folder = rules.kept.iter().find(|folder| path.starts_with(folder))?;
            let is_plain = !self.reviewer.may_run_code(change) && !path.ends_with(".gitignore");
            let contents = fs::read(change.version.as_ref().filter(|_| is_plain)?.file(layout)).ok()?;
            create(&Path::new(folder).join(".gitignore"), b"*\n");
            create(path, &ids.iter().fold(contents, |contents, (own, real)| contents.replace(own, real)))?;
            Some(change.path.clone())
        };
        parcel.kept.iter().filter_map(keep).collect()
    }
}

fn paths(changes: &[&Change]) -> Vec<String> {
    changes.iter().map(|change| change.path.clone()).collect()
}
