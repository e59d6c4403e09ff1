//! A model that gives prepared replies, in OpenAI's or Anthropic's format.

use std::sync::{Arc, Condvar, Mutex};

use bulkhead_tests::web::{Request, Response, Server};
use serde_json::{Value, json};

use super::workbench::{PARTS_LIST, SCHEMATIC};

/// One reply: tool calls by name. The name `say` stands for prose.
pub type Turn = Vec<(&'static str, Value)>;

pub struct Model {
    pub server: Server,
    shared: Arc<(Mutex<Script>, Condvar)>,
}

#[derive(Default)]
struct Script {
    turns: Vec<Turn>,
    held_turn: Option<usize>,
}

impl Model {
    /// Until it has a script, it rejects the key, and repeats it.
    pub fn start() -> Self {
        let shared = Arc::<(Mutex<Script>, Condvar)>::default();
        let state = shared.clone();
        let server = Server::start(move |request| {
            let turn = turn_of(request);
            let script = state.1.wait_while(state.0.lock().unwrap(), |script| script.held_turn == Some(turn)).unwrap();
            match script.turns.get(turn).or(script.turns.last()) {
                Some(reply) => Response::new(200).json(render(request, turn, reply)),
                None => Response::new(401).json(json!({"error": {"message": request.header("authorization")}})),
            }
        });
        Self { server, shared }
    }

    /// The last reply repeats.
    pub fn play(&self, turns: Vec<Turn>) {
        self.shared.0.lock().unwrap().turns = turns;
    }

    /// Keeps back the reply to this turn, counted from 0.
    pub fn hold(&self, turn: usize) {
        self.shared.0.lock().unwrap().held_turn = Some(turn);
    }

    pub fn release(&self) {
        self.shared.0.lock().unwrap().held_turn = None;
        self.shared.1.notify_all();
    }

    pub fn has_reached(&self, turn: usize) -> bool {
        self.server.requests().iter().any(|request| turn_of(request) == turn)
    }

    /// How many conversations were started.
    pub fn runs(&self) -> usize {
        self.server.requests().iter().filter(|request| turn_of(request) == 0).count()
    }
}

/// A run outlives its server, so a failed test must not leave one waiting.
impl Drop for Model {
    fn drop(&mut self) {
        self.play(Vec::new());
        self.release();
    }
}

fn turn_of(request: &Request) -> usize {
    request.json()["messages"].as_array().into_iter().flatten().filter(|message| message["role"] == "assistant").count()
}

fn render(request: &Request, turn: usize, reply: &Turn) -> Value {
    let prose = reply.iter().find(|(name, _)| *name == "say").map(|(_, prose)| prose);
    let calls = reply.iter().filter(|(name, _)| *name != "say").enumerate();
    let calls = calls.map(|(index, (name, arguments))| (format!("call_{turn}_{index}"), name, arguments));
    if request.path().ends_with("/messages") {
        let blocks = calls.map(|(id, name, input)| json!({"type": "tool_use", "id": id, "name": name, "input": input}));
        return json!({"content": blocks.collect::<Vec<_>>(), "usage": {"input_tokens": 1, "output_tokens": 1}});
    }
    let calls = calls.map(|(id, name, arguments)| {
        json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments.to_string()}})
    });
    json!({"choices": [{"message": {"content": prose, "tool_calls": calls.collect::<Vec<_>>()}}]})
}

pub fn propose() -> Turn {
    let proposal = json!({"id": "adjust-load", "why": "Less current.", "what_changes": "- R1", "tasks": "- [ ] R1"});
    vec![("propose_change", proposal), ("validate_change", json!({}))]
}

pub fn edit(path: &str, old: &str, new: &str) -> (&'static str, Value) {
    ("edit_file", json!({"path": path, "old_string": old, "new_string": new}))
}

pub fn finish(outcome: &str, summary: &str) -> Turn {
    vec![("finish", json!({"outcome": outcome, "summary": summary}))]
}

/// The turn of [`set_r1`] at which its edits are made and not yet verified.
pub const EDITED: usize = 2;

pub fn set_r1(old: &str, new: &str) -> Vec<Turn> {
    vec![
        propose(),
        vec![
            edit(SCHEMATIC, &format!("\"Value\" \"{old}\""), &format!("\"Value\" \"{new}\"")),
            edit(PARTS_LIST, &format!("| R1 | {old} |"), &format!("| R1 | {new} |")),
        ],
        vec![("run_erc", json!({})), ("check_drift", json!({}))],
        finish("done", &format!("R1 is {new}.")),
    ]
}

/// Cuts a net in two, and never mends it.
pub fn break_a_net() -> Vec<Turn> {
    let cut = edit(SCHEMATIC, "\"TOP\" (shape passive) (at 127", "\"LOOSE\" (shape passive) (at 127");
    vec![propose(), vec![cut], vec![("run_erc", json!({}))]]
}

/// [`set_r1`] from 10k to 22k, with these calls beside its edits.
pub fn set_r1_and(more: Turn) -> Vec<Turn> {
    let mut script = set_r1("10k", "22k");
    script[1].extend(more);
    script
}

pub fn create(path: &str, content: &str) -> (&'static str, Value) {
    ("write_file", json!({"path": path, "content": content}))
}
