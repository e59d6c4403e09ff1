//! A long run of mixed calls through the probe.

use std::ops::Range;
use std::sync::Mutex;
use std::{fs, thread};

use serde_json::{Value, json};

use crate::web::{Response, Server};
use crate::{Client, Sandbox, TestPlugin};

const AT_ONCE: usize = 64;
/// The calls repeat after this many, of which one runs a program.
pub const CYCLE: usize = 200;

pub struct Soak {
    pub client: Client,
    sandbox: Sandbox,
    backend: Server,
}

impl Soak {
    pub fn start() -> Self {
        let backend = Server::start(|request| Response::new(200).body(request.target.clone()));
        let sandbox = TestPlugin::probe().sandbox(&format!(
            "dirs.work = \"~/work\"\nprograms.child = \"/usr/bin/true\"\n\
             endpoints.api = {{ origin = {:?}, bearer = {{ file = \"~/token\" }} }}",
            backend.origin()
        ));
        sandbox.write("token", "a token for the soak");
        sandbox.write("work/constant.txt", "constant");
        Self { client: sandbox.serve(&[]), sandbox, backend }
    }

    /// Makes the calls with these numbers, 64 at a time, and panics at any answer but the right one.
    pub fn run(&self, numbers: Range<usize>) {
        let numbers = Mutex::new(numbers);
        let next = || numbers.lock().unwrap().next();
        thread::scope(|scope| {
            for _ in 0..AT_ONCE {
                scope.spawn(|| std::iter::from_fn(next).for_each(|number| self.call(number)));
            }
        });
        self.backend.take_requests();
    }

    pub fn call(&self, number: usize) {
        let (text, name) = (number.to_string(), (number % CYCLE).to_string());
        let call = |tool: &str, arguments: Value| self.client.call(tool, arguments);
        match number % 10 {
            0 if number.is_multiple_of(CYCLE) => {
                let run = json!({"op": "run", "steps": [{"shape": "any", "arguments": ["--"]}]});
                assert_eq!(call("program", run).ok()["exit"], "exited with code 0");
            }
            1 => assert_eq!(call("file", json!({"op": "read", "path": "constant.txt"})).ok(), "constant"),
            2 => _ = call("file", json!({"op": "write", "path": name, "text": text})).ok(),
            3 => _ = call("store", json!({"op": "increment", "key": name})).ok(),
            4 => assert_eq!(call("store", json!({"op": "get", "key": "absent"})).ok(), Value::Null),
            5 => {
                let target = format!("/open/{number}");
                assert_eq!(call("request", json!({"target": target})).ok()["body"], target);
            }
            6 => _ = call("file", json!({"op": "read", "path": "../outside.txt"})).refused("not_granted"),
            7 => _ = call("echo", json!({"txet": text})).refused("invalid_argument"),
            _ => assert_eq!(call("echo", json!({"text": text})).ok()["text"], text),
        }
    }

    pub fn descriptors(&self) -> usize {
        self.count("fd")
    }

    pub fn threads(&self) -> usize {
        self.count("task")
    }

    /// Asserts that the audit chain is valid, and returns how many records it has had.
    pub fn audited(&self) -> u64 {
        self.sandbox.run(["audit", "verify", "--json"]).json()["last"].as_u64().unwrap()
    }

    fn count(&self, listing: &str) -> usize {
        fs::read_dir(format!("/proc/{}/{listing}", self.client.pid())).unwrap().count()
    }
}
