//! The files that make up the design, which a private copy needs even if git ignores them.

use std::collections::BTreeSet;

use bulkhead_sdk::copies::{File, Source};
use regex_lite::Regex;

use crate::fault::Fault;
use crate::repo::{self, CONFIG, Project, REPO, files_in, folder_of};

const OWN_FILES: [&str; 3] = [CONFIG, ".copperhead/constraints.json", ".copperhead/README.md"];
const REPLY_CACHE: &str = ".copperhead/llm-cache";
const TABLES: [&str; 2] = ["sym-lib-table", "fp-lib-table"];
/// A design names other files too, and must not get an ignored one into the copy by that.
const SUFFIXES: [&str; 11] = [
    ".kicad_sch",
    ".kicad_pcb",
    ".kicad_pro",
    ".kicad_dru",
    ".kicad_wks",
    ".kicad_sym",
    ".kicad_symdir",
    ".kicad_mod",
    ".pretty",
    ".lib",
    "-lib-table",
];
/// In a table, with or without quotes.
const URI: &str = r#"\(uri\s+(?:"([^"]*)"|((?:\$\(\w+\)|[^\s)])+))"#;

pub struct Design {
    pub project: Project,
    root: String,
    files: BTreeSet<String>,
    /// Tables that name the repository by its absolute path, made to name the copy.
    tables: Vec<File>,
    /// The libraries that lie outside the repository, by their absolute paths.
    outside: BTreeSet<String>,
}

impl Design {
    pub fn read() -> Result<Self, Fault> {
        let project = Project::read()?;
        let (schematic, board) = (project.schematic.clone(), project.board.clone());
        let mut design =
            Self { project, root: repo::root()?, files: BTreeSet::new(), tables: Vec::new(), outside: BTreeSet::new() };
        let folders: BTreeSet<_> = schematic.iter().chain(&board).map(|file| plain(folder_of(file))).collect();
        schematic.inspect(|schematic| design.add_sheet(schematic));
        board.inspect(|board| _ = design.add(board));
        for folder in folders {
            let is_setting =
                |file: &String| [".kicad_pro", ".kicad_dru", ".kicad_wks"].iter().any(|end| file.ends_with(end));
            files_in(&folder).filter(is_setting).for_each(|file| _ = design.add(&file));
            TABLES.iter().for_each(|table| design.add_table(&folder, table));
        }
        Ok(design)
    }

    /// What `init` may replace.
    pub fn documents(&self) -> Vec<String> {
        let documents = files_in(self.project.docs.as_deref().unwrap_or("docs")).filter(|file| file.ends_with(".md"));
        documents.map(|file| plain(&file)).chain(OWN_FILES.map(Into::into)).collect()
    }

    pub fn working_tree(&self) -> Source {
        self.source(None, self.documents())
    }

    pub fn for_a_run(&self, commit: &str) -> Source {
        self.source(Some(commit), OWN_FILES.into_iter().chain([REPLY_CACHE]).map(Into::into).collect())
    }

    /// `changed` are the files that a run has changed, among which may be new sheets.
    pub fn for_drawing(&self, commit: &str, changed: &[String]) -> Source {
        Source { only_needed: true, ..self.source(Some(commit), changed.to_vec()) }
    }

    /// For a check that has failed with these words.
    pub fn library_advice(&self, findings: &str) -> Option<String> {
        let outside = Vec::from_iter(self.outside.iter().cloned()).join(", ");
        (findings.contains("lib_") && !outside.is_empty()).then(|| {
            format!(
                "The project names libraries outside the repository: {outside}. KiCad finds each only after `bulkhead \
                 grant copperhead programs.copperhead.read=PATH`."
            )
        })
    }

    fn source(&self, commit: Option<&str>, more: Vec<String>) -> Source {
        let needed = self.files.iter().cloned().chain(more).collect();
        Source { commit: commit.map(Into::into), needed, only_needed: false, replaced: self.tables.clone() }
    }

    /// Adds a path as it is spelled and as its links lead. Says whether it is new, and in the repository.
    fn add(&mut self, path: &str) -> bool {
        let is_kicad = |path: &String| SUFFIXES.iter().any(|suffix| path.ends_with(suffix));
        let (spelled, real) = (plain(path), repo::inside(path).ok().flatten().filter(is_kicad));
        let is_new = real.is_some_and(|real| self.files.insert(real));
        self.files.extend(Some(spelled).filter(|spelled| is_kicad(spelled) && !spelled.starts_with("../")));
        is_new
    }

    fn add_sheet(&mut self, sheet: &str) {
        let mut unread = vec![plain(sheet)];
        while let Some(sheet) = unread.pop() {
            if self.add(&sheet) {
                let text = text_of(&sheet);
                let properties =
                    ["\"Sheetfile\"", "\"Sheet file\""].into_iter().flat_map(|name| text.split(name).skip(1));
                let files = properties.filter_map(|rest| rest.split('"').nth(1));
                unread.extend(files.map(|file| plain(&format!("{}{file}", folder_of(&sheet)))));
            }
        }
    }

    fn add_table(&mut self, folder: &str, name: &str) {
        let table = plain(&format!("{folder}/{name}"));
        self.add(&table);
        let (text, top) = (text_of(&table), format!("{}/", self.root));
        let up = "../".repeat(table.matches('/').count());
        let portable = ['"', ' '].iter().fold(text.clone(), |text, before| {
            text.replace(&format!("{before}{top}"), &format!("{before}${{KIPRJMOD}}/{up}"))
        });
        for uri in Regex::new(URI).expect("the pattern is valid").captures_iter(&portable) {
            let uri = uri.get(1).or(uri.get(2)).map_or("", |uri| uri.as_str());
            let relative = uri.replace("${KIPRJMOD}", ".").replace("$(KIPRJMOD)", ".");
            if !relative.contains('$') {
                self.add_library(folder, &relative);
            }
        }
        if portable != text {
            self.tables.push(File { path: table, contents: portable.into() });
        }
    }

    fn add_library(&mut self, folder: &str, uri: &str) {
        let path = plain(&format!("{folder}/{uri}"));
        if uri.starts_with('/') {
            self.outside.insert(uri.into());
        } else if path.starts_with("../") {
            self.outside.insert(format!("/{}", plain(&format!("{}/{path}", self.root))));
        } else if !self.add(&path) && !path.ends_with(".pretty") {
            // Any folder can be a library of footprints.
            files_in(&path).filter(|file| file.ends_with(".kicad_mod")).for_each(|file| _ = self.add(&file));
        }
    }
}

fn text_of(path: &str) -> String {
    String::from_utf8_lossy(&REPO.read(&format!("./{path}")).unwrap_or_default()).into()
}

/// Without `.`, and with `..` only at its start.
pub fn plain(path: &str) -> String {
    let mut steps = Vec::new();
    for step in path.split(['/', '\\']).filter(|step| !matches!(*step, "" | ".")) {
        match steps.last() {
            Some(last) if step == ".." && *last != ".." => _ = steps.pop(),
            _ => steps.push(step),
        }
    }
    steps.join("/")
}
