//! A user with a KiCad repository, a copperhead and a model.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use bulkhead_tests::{Client, Lifecycle, Outcome, Run, Sandbox, path_from};
use serde_json::{Value, json};

use super::script::{Model, Turn};

pub const SCHEMATIC: &str = "hardware/load.kicad_sch";
pub const BOARD: &str = "hardware/load.kicad_pcb";
pub const PARTS_LIST: &str = "docs/BOM.md";
pub const CONFIG: &str = ".copperhead/config.json";
pub const HOOK: &str = ".git/hooks/pre-commit";
/// Of no known shape, so that only the host can keep it out of a result.
pub const KEY: &str = "the-real-model-key-4821";

const REPO: &str = "Schéma: de charge";

pub struct Cli {
    pub path: PathBuf,
    pub is_real: bool,
}

impl Cli {
    pub fn stand_in() -> Self {
        Self { path: env!("CARGO_BIN_EXE_copperhead-stand-in").into(), is_real: false }
    }

    pub fn real() -> Self {
        Self { path: path_from("BULKHEAD_TEST_COPPERHEAD"), is_real: true }
    }
}

pub struct Workbench {
    pub model: Model,
    pub sandbox: Sandbox,
    pub repo: PathBuf,
    /// The server's environment.
    pub variables: Vec<(&'static str, String)>,
}

impl Workbench {
    /// One commit of a KiCad project that copperhead has never seen.
    pub fn new(cli: &Cli) -> Self {
        let (sandbox, model) = (Sandbox::new(), Model::start());
        let variables = vec![
            ("COPPERHEAD_MODEL", "compat:scripted".into()),
            ("COPPERHEAD_BASE_URL", format!("{}/team/v1", model.server.origin())),
            ("COPPERHEAD_API_KEY", KEY.into()),
        ];
        let bench = Self { repo: sandbox.folder(REPO), sandbox, model, variables };
        bench.write(SCHEMATIC, include_str!("../../fixtures/kicad/load.kicad_sch"));
        bench.write(BOARD, include_str!("../../fixtures/kicad/load.kicad_pcb"));
        bench.write("hardware/load.kicad_pro", include_str!("../../fixtures/kicad/load.kicad_pro"));
        bench.write(".gitignore", ".env\n");
        bench.sandbox.write(".gitconfig", "[user]\nname = Board Désigner\nemail = designer@example.com\n");
        bench.git(&["init", "--quiet"]);
        bench.commit();

        let mut program = cli.path.clone();
        if !cli.is_real {
            program = bench.sandbox.folder("bin").join("copperhead");
            symlink(&cli.path, &program).unwrap();
            symlink(&cli.path, program.with_file_name("kicad-cli")).unwrap();
        }
        bench.grant(&format!("dirs.repo={}", bench.repo.display()));
        bench.grant(&format!("programs.copperhead={}", program.display()));
        // Runs end when the script does, however slow the machine is.
        bench.grant("settings.wait_seconds=600");
        bench
    }

    /// The same after `copperhead_init` and a commit.
    pub fn initialised(cli: &Cli) -> Self {
        let bench = Self::new(cli);
        bench.call("copperhead_init", json!({})).ok();
        bench.commit();
        bench
    }

    pub fn grant(&self, grant: &str) {
        self.sandbox.run(["grant", "copperhead", grant]).ok();
    }

    pub fn serve(&self) -> Client {
        let mut command = self.sandbox.command(["serve", "--plugin", "copperhead"]);
        command.envs(self.variables.iter().cloned());
        Client::start(command, Lifecycle::Initialize)
    }

    /// One call, on a server of its own.
    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> Outcome {
        self.serve().call(tool, arguments)
    }

    #[track_caller]
    pub fn ask(&self, request: &str) -> Outcome {
        self.call("copperhead_do", json!({"request": request}))
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        self.sandbox.write(self.repo.join(path).to_str().unwrap(), contents);
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.repo.join(path)).unwrap()
    }

    pub fn replace(&self, path: &str, old: &str, new: &str) {
        let text = self.read(path);
        assert!(text.contains(old), "{path} lacks {old}");
        self.write(path, text.replace(old, new));
    }

    /// Sets keys in copperhead's config.
    pub fn configure(&self, keys: Value) {
        let mut config: Value = serde_json::from_str(&self.read(CONFIG)).unwrap();
        config.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        self.write(CONFIG, config.to_string());
    }

    /// Has the stand-in print this, for the command line that has these words.
    pub fn replay(&self, words: &str, stdout: &str, stderr: &str, code: u64) {
        let replay = json!({"words": words, "stdout": stdout, "stderr": stderr, "code": code});
        self.steer("replay", &replay);
    }

    pub fn steer(&self, name: &str, orders: &Value) {
        let folder = self.sandbox.path("steering");
        let is_granted = folder.exists();
        self.sandbox.write(&format!("steering/{name}.json"), orders.to_string());
        if !is_granted {
            self.grant(&format!("programs.copperhead.read={}", folder.display()));
            self.grant(&format!("programs.copperhead.env.STEERING={}", folder.display()));
        }
    }

    /// Plays the script, and does `meanwhile` while its last turn is awaited.
    pub fn ask_while(&self, arguments: Value, script: Vec<Turn>, meanwhile: impl FnOnce()) -> Outcome {
        let last = script.len() - 1;
        self.model.server.take_requests();
        self.model.play(script);
        self.model.hold(last);
        let client = self.serve();
        let pending = client.begin("copperhead_do", arguments);
        client.wait_until(|_| self.model.has_reached(last));
        meanwhile();
        self.model.release();
        pending.wait()
    }

    /// All that has been sent to the model.
    pub fn told_to_the_model(&self) -> String {
        self.model.server.requests().iter().map(|request| request.json().to_string()).collect()
    }

    pub fn write_script(&self, path: &str, text: &str) {
        self.write(path, text);
        fs::set_permissions(self.repo.join(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        Run::of(self.sandbox.program("git").current_dir(&self.repo).args(arguments)).ok().trim_end().into()
    }

    pub fn commit(&self) {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--no-verify", "--message", "By hand"]);
    }

    pub fn head(&self) -> String {
        self.git(&["rev-parse", "HEAD"])
    }

    pub fn status(&self) -> String {
        self.git(&["status", "--porcelain"])
    }
}

/// Asserts a typed error of this kind, in upstream's form, and returns its message.
#[track_caller]
pub fn fault(outcome: Outcome, kind: &str) -> String {
    let body = outcome.error();
    let message = summary(&body);
    assert_eq!(body, json!({"ok": false, "summary": message, "error": {"kind": kind, "message": message}}));
    message.into()
}

/// Asserts a report that is not `ok`, which has data and no error, and returns the envelope.
#[track_caller]
pub fn not_ok(outcome: Outcome) -> Value {
    let body = outcome.error();
    assert!(body["ok"] == false && body["data"].is_object() && body.get("error").is_none(), "{body:#}");
    body
}

#[track_caller]
pub fn summary(envelope: &Value) -> &str {
    envelope["summary"].as_str().unwrap_or_else(|| panic!("no summary in {envelope}"))
}

#[track_caller]
pub fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "expected {phrase:?} in: {text}");
    }
}
