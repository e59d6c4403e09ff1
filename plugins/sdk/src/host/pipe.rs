//! Joins a plugin in a test to `bulkhead plugin fake-host`.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::panic::{self, AssertUnwindSafe};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::rc::Rc;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

thread_local!(static IN_CALL: RefCell<Option<Rc<Pipe>>> = const { RefCell::new(None) });

pub struct Pipe(RefCell<(Child, BufReader<ChildStdout>)>);

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Answer {
    Ready(Value),
    Export(String, Vec<String>),
    Returned(Value),
    Outcome(Value),
    Fault(String),
}

pub fn import<T: DeserializeOwned>(function: &str, arguments: Value) -> T {
    let pipe = IN_CALL.with_borrow(Clone::clone);
    let pipe = pipe.expect("Bulkhead can be used only during a call: in a test, through `fake_host()`");
    match pipe.exchange(&json!({"import": [function, arguments]})) {
        Answer::Returned(result) => serde_json::from_value(result).expect("the host has the same contract"),
        // Bulkhead has ended the call. As in a component, no more of the plugin's code runs.
        ending => panic::resume_unwind(Box::new(ending)),
    }
}

impl Pipe {
    pub fn open() -> Rc<Self> {
        let mut command = Command::new(std::env::var_os("BULKHEAD_BINARY").unwrap_or("bulkhead".into()));
        let host = command.args(["plugin", "fake-host"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut host = host.expect("a test needs bulkhead on PATH, or its path in BULKHEAD_BINARY");
        let answers = BufReader::new(host.stdout.take().expect("it is piped"));
        Rc::new(Self(RefCell::new((host, answers))))
    }

    /// Returns what the host answers in the end, once it has had the exports run that it wants.
    #[track_caller]
    pub fn tell(self: &Rc<Self>, message: &Value, export: fn(&str, Vec<String>) -> Value) -> Value {
        let mut answer = self.exchange(message);
        loop {
            match answer {
                Answer::Ready(value) | Answer::Returned(value) | Answer::Outcome(value) => return value,
                Answer::Fault(fault) => panic!("{fault}"),
                Answer::Export(name, arguments) => {
                    IN_CALL.set(Some(self.clone()));
                    let returned = panic::catch_unwind(AssertUnwindSafe(|| export(&name, arguments)));
                    IN_CALL.set(None);
                    answer = match returned {
                        Ok(returned) => self.exchange(&json!({"returned": returned})),
                        Err(ending) => *ending.downcast().unwrap_or_else(|panic| panic::resume_unwind(panic)),
                    };
                }
            }
        }
    }

    fn exchange(&self, message: &Value) -> Answer {
        let ((host, answers), mut line) = (&mut *self.0.borrow_mut(), String::new());
        let sent = host.stdin.as_mut().expect("it is piped").write_all(format!("{message}\n").as_bytes());
        _ = sent.and_then(|()| answers.read_line(&mut line));
        serde_json::from_str(&line).unwrap_or_else(|_| Answer::Fault("the fake host has ended".into()))
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        // This closes its stdin, at which it removes its folders and ends.
        _ = self.0.get_mut().0.wait();
    }
}
