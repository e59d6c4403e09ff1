//! The plugin in `tests/authors`, which uses each function of an SDK. It must give the same answers in each language,
//! on the fake host and as a component.

use std::fs;

use bulkhead_tests::web::{Response, Server};
use bulkhead_tests::{Author, Client, Run, assert_says};
use serde_json::{Value, json};

pub struct Sampler {
    pub author: Author,
    pub backend: Server,
}

fn answers() -> [(&'static str, Value); 5] {
    let listed = json!([["b.txt", "file", 4, true]]);
    let sent = json!({"target": "/items?q=a b&c&on=true", "body": r#"{"é":1}"#});
    [
        (
            "files",
            json!([
                "conflict",
                "one two",
                true,
                "conflict",
                "ne ",
                listed,
                true,
                "invalid_argument",
                null,
                true,
                "not_granted"
            ]),
        ),
        (
            "state",
            json!([[{"n": 1}, null, 5, ["a", "c"], [1], null], [5, null, true, true, true], [null, 1_u64 << 40, 0.5, "é", true, true]]),
        ),
        (
            "web",
            json!([
                [201, "b", sent, []],
                ["/open/one", "body"],
                ["forbidden", "forbidden"],
                [33, r#"see {"target":"/open/file","body":""}"#],
                ["Gladly", null, null]
            ]),
        ),
        (
            "programs",
            json!([[true, "Hi Ann\n", false, 3, "timed_out"], ["two", 1, 0, "said\n", "one\n", null, "stopped", 1]]),
        ),
        ("in_copy", json!(["main", true, "other", ["new.md"]])),
    ]
}

fn pictures() -> Value {
    let image = |data| json!({"type": "image", "data": data, "mimeType": "image/png"});
    json!([{"type": "text", "text": "Look:"}, image("b25l"), image("dHdv")])
}

fn chat() -> Value {
    let message = |role, text| json!({"role": role, "content": {"type": "text", "text": text}});
    json!([message("user", "dry tea"), message("assistant", "Gladly")])
}

impl Sampler {
    pub fn new(language: &str) -> Self {
        let author = Author::new("sampler", language);
        author.take(&format!("tests/authors/{language}"));
        author.write("plugin.toml", include_str!("../../authors/sampler.toml"));
        let backend = Server::start(|request| {
            let target = request.target.replace("a+b", "a b").replace("%20", " ").replace("%26", "&");
            let seen = json!({"target": target, "body": String::from_utf8_lossy(&request.body)});
            Response::new(201).header("X-Seen", request.header("x-a").unwrap_or("nothing")).json(seen)
        });
        Self { author, backend }
    }

    /// Makes fresh folders below `place`.
    fn grants(&self, place: &str) -> Vec<String> {
        let sandbox = &self.author.sandbox;
        let [work, repo] = ["work", "repo"].map(|name| sandbox.folder(&format!("{place}/{name}")));
        rusqlite::Connection::open(work.join("catalog.db")).unwrap().execute_batch("CREATE TABLE books (id)").unwrap();
        let history = "git init -qb main; git config user.name Ada; git config user.email ada@example.com; \
                       echo Notes > notes.md; git add .; git commit -qm First";
        Run::of(sandbox.program("sh").current_dir(&repo).args(["-ec", history])).ok();
        let places = [format!("dirs.work={}", json!([work])), format!("dirs.repo={}", json!([repo]))];
        let others = ["programs.shell=/bin/sh", "programs.tidy=/bin/sh"].map(String::from);
        [&places[..], &others, &[format!("endpoints.api={}", self.backend.origin())]].concat()
    }

    pub fn check_on_the_fake_host(&self, program: &str, arguments: &str) {
        let preview =
            json!({"title": "Publish", "facts": {"Pages": "2"}, "table": [["Name"], ["Ann"]], "diff": "+ line"});
        let (failed, password) = (json!({"code": "failed", "preview": null}), json!({"password": "sesame"}));
        let plain = answers().into_iter().chain([("picture", pictures()), ("crash", failed.clone()), ("half", failed)]);
        let (calls, expected): (Vec<_>, Vec<_>) = (plain.map(|(tool, answer)| (json!([tool, {}, false]), answer)))
            .chain([
                (json!(["publish", password, false]), json!({"code": "policy_denied", "preview": preview})),
                (json!(["publish", password, true]), json!("Published")),
                (json!(["publish", {"passwd": ""}, true]), json!({"code": "invalid_argument", "preview": null})),
            ])
            .unzip();
        let orders = json!({"grants": self.grants("native"), "calls": calls});
        let printed = Run::of(self.author.command(program, arguments).arg(orders.to_string())).ok();
        let printed: Value = serde_json::from_str(printed.lines().last().unwrap()).unwrap();
        assert_eq!(printed, json!([expected, ["a b", chat(), {"health": "warning", "message": "1 folder"}], "half"]));
    }

    /// It has been installed.
    pub fn check_as_a_component(&self) -> Client {
        let sandbox = &self.author.sandbox;
        Run::of(sandbox.command(["grant", "sampler", "settings.size=5"]).args(self.grants("packed"))).ok();
        sandbox.run(["grant", "sampler", "settings.size=0"]).fails_with("size");
        sandbox.init_approver();
        let client = sandbox.serve(&["--plugin", "sampler"]);
        let call = |tool| client.call(tool, json!({}));
        for (tool, answer) in answers() {
            assert_eq!(call(tool).ok(), answer, "{tool}");
        }
        assert_eq!(json!(call("picture").content), pictures());
        assert_says(&call("crash").refused("failed"), "Error: boom");
        assert_says(&call("half").text, "the plugin sampler ran `half`, and its result breaks its own output schema");
        assert_ne!(call("dice").ok(), call("dice").ok());

        let publish = || client.call("publish", json!({"password": "sesame"}));
        let shown = sandbox.approve(publish().error()["error"]["reference"].as_str().unwrap());
        assert!(shown.contains("+ line") && shown.contains("Ann") && !shown.contains("sesame"), "{shown}");
        assert_eq!(publish().text, "Published");
        assert_eq!(fs::read_to_string(sandbox.path("packed/work/published")).unwrap(), "sesame");

        assert_says(&client.read_resource("sampler://bytes/a%20b").unwrap().to_string(), r#""blob":"YSBi""#);
        assert_eq!(json!(client.prompt("chat", json!({"tone": "dry"})).unwrap()), chat());
        assert_says(&sandbox.run(["doctor", "--plugin", "sampler"]).stdout, "1 folder");
        assert_says(&client.stderr(), "sampler: warning: a line");
        self.check_instances_that_are_made_ahead();
        client
    }

    fn check_instances_that_are_made_ahead(&self) {
        let limits = ["--grant", "sampler.limits.cpu_seconds=2", "--grant", "sampler.limits.memory_mb=100"];
        let client = self.author.sandbox.serve(&[&["--plugin", "sampler"], &limits[..]].concat());
        let hoard = |megabytes: i32| client.begin("hoard", json!({"megabytes": megabytes}));
        for megabytes in [0, 8, 0, 8, 0] {
            assert_eq!(hoard(megabytes).wait().ok(), 1);
        }
        assert_says(&hoard(-1).wait().refused("limit_exceeded"), "cpu_seconds");
        assert_says(&hoard(200).wait().refused("limit_exceeded"), "memory_mb");
        let crowd: Vec<_> = (0..40).map(|_| hoard(1)).collect();
        assert!(crowd.into_iter().all(|call| call.wait().ok() == 1));
    }
}

/// A project with a `wit` folder of its own and no SDK, as `plugin new` once made them.
pub fn without_sdk(language: &str) -> (Author, Server) {
    let (author, backend) = (Author::new("bare", language), Server::start(|_| Response::new(201).body("made")));
    fs::remove_dir_all(&author.folder).unwrap();
    author.take("tests/authors/bare");
    author.take(&format!("tests/authors/bare-{language}"));
    for file in fs::read_dir(bulkhead_tests::in_project("wit")).unwrap().map(Result::unwrap) {
        author.write(format!("wit/deps/bulkhead/{}", file.file_name().display()), fs::read(file.path()).unwrap());
    }
    author.pack_and_install();
    author.sandbox.run(["grant", "bare", &format!("endpoints.api={}", backend.origin())]).ok();
    (author, backend)
}
