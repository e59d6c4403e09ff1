//! The repository that a granted work tree belongs to, where that lies outside it.

use std::fs;
use std::path::{Path, PathBuf};

use bulkhead_sys::paths::real_path;

/// For a linked worktree or a submodule. Whoever can write the work tree can point its `.git` at any repository, so
/// that counts only if the repository points back.
pub fn outside(work_tree: &Path) -> Option<PathBuf> {
    let leads_to = |from: &Path, path: &str| real_path(&from.join(path.trim()));
    let pointer = fs::read_to_string(work_tree.join(".git")).ok()?;
    let own = Some(leads_to(work_tree, pointer.strip_prefix("gitdir:")?)).filter(|own| !own.starts_with(work_tree))?;
    let (repository, points_back) = match fs::read_to_string(own.join("gitdir")) {
        Ok(back) => {
            let repository = own.parent().filter(|list| list.ends_with("worktrees"))?.parent()?;
            (repository, leads_to(&own, &back) == work_tree.join(".git"))
        }
        Err(_) => {
            let config = fs::read_to_string(own.join("config")).ok()?;
            let mut named = config.lines().filter_map(|line| line.trim().strip_prefix("worktree = "));
            (own.as_path(), named.any(|path| leads_to(&own, path.trim_matches('"')) == work_tree))
        }
    };
    (points_back && repository.join("objects").is_dir()).then(|| repository.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_repository_that_points_back_counts() {
        let folder = tempfile::tempdir().unwrap();
        let top = real_path(folder.path());
        let write = |path: &str, text: &str| {
            fs::create_dir_all(top.join(path).with_file_name("")).unwrap();
            fs::write(top.join(path), text).unwrap();
        };
        write("main/.git/objects/x", "");
        write("main/.git/config", "[core]\n");
        write("main/.git/worktrees/linked/gitdir", &format!("{}/linked/.git\n", top.display()));
        write("main/.git/modules/parts/objects/x", "");
        write("main/.git/modules/parts/config", "[core]\n\tworktree = ../../../parts\n");
        write("main/.git/worktrees/inside/gitdir", "../.git");
        for (work_tree, pointer, expected) in [
            ("linked", "../main/.git/worktrees/linked", Some("main/.git")),
            ("main/parts", "../.git/modules/parts", Some("main/.git/modules/parts")),
            ("other", "../main/.git/worktrees/linked", None),
            ("other", "../main/.git/modules/parts", None),
            ("other", "../main/.git", None),
            ("main/.git/worktrees", "inside", None),
        ] {
            write(&format!("{work_tree}/.git"), &format!("gitdir: {pointer}\n"));
            assert_eq!(outside(&top.join(work_tree)), expected.map(|path| top.join(path)), "{work_tree} {pointer}");
        }
    }
}
