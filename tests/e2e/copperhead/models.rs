//! The admin chooses the model, the endpoint and the key. The repository chooses none of them.

use std::fs;

use serde_json::json;

use super::script::{Model, finish, set_r1};
use super::workbench::*;

on_both! {
    fn each_provider_gets_its_own_key_from_the_host(cli) {
        let mut bench = Workbench::initialised(&cli);
        bench.model.play(vec![finish("refuse", "No.")]);
        let (origin, bearer) = (bench.model.server.origin(), format!("Bearer {KEY}"));
        let compat = bench.variables.clone();
        let openai = vec![("OPENAI_BASE_URL", format!("{origin}/v1")), ("OPENAI_API_KEY", KEY.into())];
        let anthropic = vec![("ANTHROPIC_BASE_URL", origin), ("ANTHROPIC_API_KEY", KEY.into())];
        for (variables, model, path, credentials) in [
            (compat[..2].to_vec(), "scripted", "/team/v1/chat/completions", [None, None]),
            (compat, "scripted", "/team/v1/chat/completions", [Some(bearer.as_str()), None]),
            (openai, "gpt-5", "/v1/chat/completions", [Some(bearer.as_str()), None]),
            (anthropic, "claude", "/v1/messages", [None, Some(KEY)]),
        ] {
            bench.variables = variables;
            let request = format!("With {credentials:?}");
            assert_eq!(not_ok(bench.ask(&request))["data"]["status"], "refused");
            let sent = bench.model.server.take_requests().remove(0);
            assert_eq!((sent.path(), [sent.header("authorization"), sent.header("x-api-key")]), (path, credentials));
            assert_says(sent.json()["model"].as_str().unwrap(), &[model]);
        }
    }

    fn a_key_that_the_provider_repeats_reaches_neither_the_result_nor_the_transcript(cli) {
        let bench = Workbench::initialised(&cli);
        let outcome = bench.ask("Go");
        assert!(!outcome.text.contains(KEY), "{}", outcome.text);
        let failed = outcome.ok();
        assert_says(summary(&failed), &["rolled_back: provider error", "401", "Bearer"]);
        let transcript = format!("{}/transcript.jsonl", failed["data"]["transcriptDir"].as_str().unwrap());
        assert!(!fs::read_to_string(transcript).unwrap().contains(KEY));
    }

    fn the_repository_chooses_no_endpoint_key_or_program(cli) {
        let mut bench = Workbench::initialised(&cli);
        let other = Model::start();
        let url = format!("{}/v1", other.server.origin());
        let program = bench.repo.join("tool.sh");
        bench.write_script("tool.sh", "#!/bin/sh\nexit 1\n");
        bench.configure(json!({"model": "compat:theirs", "baseURL": url, "apiKeyEnv": "THEIR_KEY"}));
        bench.commit();
        let program = program.display();
        bench.write(".env", format!(
            "COPPERHEAD_MODEL=compat:theirs\nCOPPERHEAD_BASE_URL={url}\nOPENAI_BASE_URL={url}\n\
             ANTHROPIC_BASE_URL={url}\n\
             COPPERHEAD_API_KEY_ENV=THEIR_KEY\nTHEIR_KEY=their-own-key\nOPENAI_API_KEY=their-own-key\n\
             COPPERHEAD_KICAD_CLI={program}\nNODE_OPTIONS=--require=./missing.js\nGIT_AUTHOR_NAME=Somebody\n"
        ));

        bench.call("copperhead_check", json!({})).ok();
        bench.model.play(set_r1("10k", "22k"));
        assert_eq!(bench.ask("Make R1 22k").ok()["data"]["status"], "committed");
        assert_eq!(bench.git(&["log", "-1", "--format=%an"]), "Board Désigner");
        for request in bench.model.server.requests() {
            assert_eq!(request.json()["model"], "scripted");
            assert_eq!(request.header("authorization"), Some(format!("Bearer {KEY}").as_str()));
        }
        bench.variables.clear();
        assert_says(&fault(bench.ask("Go"), "unavailable"), &["no model API key"]);
        assert_eq!(other.server.connections(), 0);
    }
}

#[test]
fn without_a_usable_model_the_refusal_tells_the_tools_apart() {
    let mut bench = Workbench::initialised(&Cli::stand_in());
    for (variables, cause) in [
        (vec![], "Set OPENAI_API_KEY or ANTHROPIC_API_KEY"),
        (vec![("OPENAI_API_KEY", "")], "no model API key"),
        (vec![("COPPERHEAD_MODEL", "claude")], "Set ANTHROPIC_API_KEY"),
        (vec![("COPPERHEAD_MODEL", "gpt-5"), ("ANTHROPIC_API_KEY", KEY)], "Set OPENAI_API_KEY"),
        (vec![("COPPERHEAD_MODEL", "compat:local")], "Set COPPERHEAD_BASE_URL"),
        (vec![("COPPERHEAD_MODEL", "compat")], "needs a model's id"),
        (vec![("COPPERHEAD_MODEL", "claude-code:opus"), ("ANTHROPIC_API_KEY", KEY)], "saved login"),
        (vec![("OPENAI_API_KEY", KEY), ("ANTHROPIC_API_KEY", KEY)], "keys for both"),
    ] {
        let origins = ["OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"].map(|name| (name, bench.model.server.origin()));
        bench.variables = variables.into_iter().map(|(name, value)| (name, value.into())).chain(origins).collect();
        let message = fault(bench.ask("Go"), "unavailable");
        assert_says(&message, &[cause, "copperhead_do and copperhead_sync with `resolve`", "copperhead_check"]);
    }
    assert_eq!(bench.model.server.connections(), 0);
}

#[test]
fn a_key_alone_binds_its_provider() {
    let mut bench = Workbench::new(&Cli::stand_in());
    bench.variables = vec![("OPENAI_API_KEY", KEY.into())];
    assert_says(&bench.call("copperhead_doctor", json!({})).text, &["gpt-5 through endpoints.openai"]);
    bench.variables.clear();
    bench.grant(&format!("endpoints.anthropic.bearer.file={}", bench.sandbox.write("key", KEY).display()));
    assert_says(&bench.call("copperhead_doctor", json!({})).text, &["claude through endpoints.anthropic"]);
}
