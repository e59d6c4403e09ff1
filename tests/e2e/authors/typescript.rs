use bulkhead_tests::{Run, assert_says};
use serde_json::json;

use super::Walk;
use super::sampler::{self, Sampler};

#[test]
#[ignore = "slow group languages: needs Node and npm"]
fn from_the_javascript_template_to_the_tracker() {
    let walk = Walk::new("js", ["npm", "test"]);
    let line = "    if (!name.trim())";
    let crash = format!("if (name === 'crash') {{ console.log('about to crash'); throw new Error('boom'); }}\n{line}");
    walk.through_the_template(("plugin.js", line, &crash), "failed");
    for name in ["plugin", "plugin.test"] {
        std::fs::remove_file(walk.author.folder.join(format!("{name}.js"))).unwrap();
        walk.author.edit("package.json", &format!("{name}.js"), &format!("{name}.ts"));
    }
    walk.through_the_tracker("typescript");
}

#[test]
#[ignore = "slow group languages: needs Node and npm"]
fn each_function_works_natively_and_as_a_component() {
    let sampler = Sampler::new("typescript");
    let author = &sampler.author;
    author.pack_and_install();
    sampler.check_on_the_fake_host("node", "--import tsx drive.ts");
    let client = sampler.check_as_a_component();
    assert_says(&client.call("forgetful", json!({})).refused("failed"), "`roots` is a Promise; await it");

    author.write("libraries/pg/index.js", "module.exports = require('net');");
    author.write("libraries/pg/package.json", r#"{"name": "pg", "version": "1.0.0"}"#);
    author.write(".npmrc", "install-links=true");
    Run::of(&mut author.command("npm", "install --no-audit ./libraries/pg")).ok();
    let pack = |source: &str| {
        author.write("plugin.ts", source);
        author.bulkhead("plugin pack")
    };
    pack("import pg from 'pg'; export default pg")
        .fails_with("pg needs Node's net, which a component lacks. Use fetch");
    pack("export default () => import('node:fs')").fails_with("plugin.ts needs Node's node:fs");
    pack("export default () => process.env.TOKEN").fails_with("plugin.ts needs process, which a component lacks");
    pack(r"export default () => /\p{L}/u").fails_with(r"plugin.ts needs \p{…} in regular expressions");
    pack("export default () => new Date().toLocaleDateString('de')").fails_with("needs the data of locales");
    pack("export default 1").fails_with("must have a Plugin as its default export");
}

#[test]
#[ignore = "slow group languages: needs Node and npm"]
fn the_runtimes_own_fetch_goes_through_wasi_http() {
    let (author, backend) = sampler::without_sdk("javascript");
    let act = |url: &str| Run::of(author.sandbox.command(["call", "act"]).arg(json!({"text": url}).to_string()));
    for origin in ["https://api", &backend.origin()] {
        assert_eq!(act(&format!("{origin}/items/7")).json(), json!([201, "made"]));
    }
    act("https://api/items/7/8").fails_with("declares no route for POST /items/7/8");
    assert_eq!(backend.requests().iter().map(|sent| sent.body.len()).collect::<Vec<_>>(), [200_000; 2]);
}
