//! A real papio and its daemon, with every source on loopback and a script in place of zotio.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Child;

use bulkhead_tests::web::{Request, Response, Server};
use bulkhead_tests::{Client, Lifecycle, Sandbox, path_from};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::papio::DATA;

/// The DOIs that have a PDF, and their titles.
pub const PAPERS: [(&str, &str); 3] = [
    ("10.5555/spindles", "Sleep Spindles and the Consolidation of Motor Memory"),
    ("10.5555/lichens", "Lichen Growth Rates on Alpine Moraines"),
    ("10.5555/itemized", "Tidal Mixing in Shallow Estuaries"),
];

const OTHER_SOURCES: &str =
    "arxiv europepmc openalex core crossref_tdm crossref_metadata retraction_watch semanticscholar openaire";

/// Its library has `owned` with a PDF, and `itemized` without one.
const ZOTIO: &str = r#"#!/bin/sh
case "$*" in
  version*) echo "zotio 0.17.0" ;;
  capabilities*) echo '[{"path": "items missing-pdf", "operation": "read"}, {"path": "items get", "operation": "read"},
    {"path": "attachments add", "operation": "write", "write_target": "web_api"},
    {"path": "import scan", "operation": "read"}, {"path": "import resolve", "operation": "read"},
    {"path": "import apply", "operation": "write"}, {"path": "items add-to-collection", "operation": "write"},
    {"path": "sync", "operation": "sync"}]' ;;
  *" sync") echo '{"event": "sync_summary", "errored": 0}' ;;
  *"items find"*owned) echo '[{"key": "OWNED001"}]' ;;
  *"items find"*itemized) echo '[{"key": "ITEM0001"}]' ;;
  *"missing-pdf"*) echo '[{"key": "ITEM0001"}]' ;;
  *"import resolve"*) echo '{"entries": [{"classification": "new", "action": "create", "status": "resolved"}]}' ;;
  *--yes*) echo '{"ok": true, "mode": "apply", "result": {"summary": {"applied": 1},
    "items": [{"status": "applied", "reason": {"parent_key": "PARENT01", "attachment_key": "ATTACH01"}}]}}' ;;
  *"import apply"* | *"attachments add"*) echo '{"ok": true, "mode": "preview", "plan": {"summary": {"planned": 1}}}' ;;
  *) echo '[]' ;;
esac
"#;

pub struct World {
    pub ours: Client,
    pub program: PathBuf,
    daemon: Option<Child>,
    _sources: Server,
    pub sandbox: Sandbox,
}

impl World {
    pub fn start() -> Self {
        let program = path_from("BULKHEAD_TEST_PAPIO");
        let (sandbox, sources) = (Sandbox::new(), Server::start(answer));
        let zotio = sandbox.write("zotio", ZOTIO);
        fs::set_permissions(&zotio, fs::Permissions::from_mode(0o755)).unwrap();
        let (origin, downloads) = (sources.origin(), sandbox.folder("downloads"));
        let disabled = OTHER_SOURCES.split(' ').map(|source| {
            format!("sources.{source} = {{ enabled = false, base_url_for_dev = \"{origin}/{source}\" }}\n")
        });
        let mut config = format!(
            r#"access_mode = "conservative"
            email = "reader@example.org"
            browser.download_adoption_root = {downloads:?}
            discovery.sources = ["semanticscholar"]
            fetch.allow_http_loopback = true
            notify.enabled = false
            pdf.ocr_enabled = false
            updates.check = false
            zotio.executable = {zotio:?}
            sources.unpaywall = {{ enabled = true, rate_per_sec = 100, burst = 100, base_url_for_dev = "{origin}/oa" }}
            {}"#,
            disabled.collect::<String>()
        );
        // Later versions have one more source, and earlier ones refuse its name.
        let later = format!("{config}sources.open_books.enabled = false\n");
        sandbox.write(".config/papio/config.toml", &later);
        let status = sandbox.program(&program).args(["daemon", "status"]).output().unwrap();
        if !String::from_utf8_lossy(&status.stderr).contains("open_books") {
            config = later;
        }
        sandbox.write(".config/papio/config.toml", config);

        sandbox.folder("lists");
        fs::set_permissions(sandbox.folder(DATA), fs::Permissions::from_mode(0o700)).unwrap();
        let program_grant = format!("programs.papio={}", program.display());
        sandbox.run(["grant", "papio", &program_grant, &format!("dirs.data=~/{DATA}"), "dirs.files=~/lists"]).ok();
        let mut world = Self { ours: sandbox.serve(&[]), program, daemon: None, _sources: sources, sandbox };
        world.start_daemon();
        world
    }

    pub fn start_daemon(&mut self) {
        let log = fs::File::create(self.sandbox.path("daemon.out")).unwrap();
        let mut command = self.sandbox.program(&self.program);
        let daemon = command.arg("daemon").stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let daemon = self.daemon.insert(daemon);
        while UnixStream::connect(self.sandbox.path(DATA).join("papio.sock")).is_err() {
            let log = || fs::read_to_string(self.sandbox.path("daemon.out")).unwrap();
            assert!(daemon.try_wait().unwrap().is_none(), "the daemon ended: {}", log());
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
    }

    pub fn stop_daemon(&mut self) {
        if let Some(mut daemon) = self.daemon.take() {
            _ = kill_process(Pid::from_child(&daemon), Signal::TERM);
            _ = daemon.wait();
        }
    }

    /// papio's own MCP server, on the same data.
    pub fn theirs(&self, surface: &str) -> Client {
        let mut command = self.sandbox.program(&self.program);
        command.arg("mcp").env("PAPIO_MCP_SURFACE", surface);
        Client::start(command, Lifecycle::Initialize)
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.stop_daemon();
    }
}

fn answer(request: &Request) -> Response {
    let origin = format!("http://{}", request.header("host").unwrap());
    let path = request.path().replace("%2F", "/");
    let paper = PAPERS.iter().find(|(doi, _)| path.ends_with(doi));
    match (path.split('/').nth(1), paper) {
        (Some("oa"), Some((doi, title))) => Response::new(200).json(json!({
            "doi": doi, "is_oa": true, "title": title, "year": 2024, "z_authors": [{"given": "Ada", "family": "Example"}],
            "best_oa_location": {"url_for_pdf": format!("{origin}/pdf/{doi}"), "version": "publishedVersion", "license": "cc-by"},
        })),
        (Some("pdf"), Some((doi, title))) => Response::new(200).header("Content-Type", "application/pdf").body(pdf(doi, title)),
        (Some("semanticscholar"), _) => Response::new(200).json(json!({"data": [search_hit()]})),
        _ => Response::new(404),
    }
}

fn search_hit() -> Value {
    let (doi, title) = PAPERS[0];
    json!({
        "externalIds": {"DOI": doi, "ArXiv": "2401.00001"}, "title": title, "year": 2024,
        "authors": [{"name": "Ada Example"}], "isOpenAccess": true,
    })
}

/// One page that passes papio's checks of size, text and identity.
fn pdf(doi: &str, title: &str) -> String {
    let words: Vec<&str> =
        "signal night trial sample method result measure effect model cohort error field".split(' ').collect();
    let mut random = fastrand::Rng::with_seed(title.len() as u64);
    let prose = (0..55).map(|line| {
        (0..12).fold(format!("Finding {line}:"), |text, _| format!("{text} {}", words[random.usize(..words.len())]))
    });
    let lines = [title.into(), "Ada Example".into(), format!("2024. DOI: {doi}")].into_iter().chain(prose);
    let content =
        format!("BT /F 9 Tf 12 TL 40 760 Td\n{}ET", lines.map(|line| format!("({line}) Tj T*\n")).collect::<String>());
    let objects = [
        "<< /Type /Catalog /Pages 2 0 R >>".into(),
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>".into(),
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R /Resources << /Font << /F 5 0 R >> >> >>"
            .into(),
        format!("<< /Length {} >>\nstream\n{content}\nendstream", content.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>".into(),
    ];
    let (mut file, mut table) = (String::from("%PDF-1.4\n"), String::from("xref\n0 6\n0000000000 65535 f \n"));
    for (index, object) in objects.iter().enumerate() {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{} 0 obj\n{object}\nendobj\n", index + 1);
    }
    format!("{file}{table}trailer\n<< /Size 6 /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n", file.len())
}
