//! The backend `muppy`, when something is wrong.

use std::net::TcpListener;

use bulkhead_tests::web::{Authority, Request, Response};
use serde_json::{Value, json};

use super::shop::{WEB, assert_says, closed_port};
use super::stand_in::{COOKIE, Login, RELEASES, StandIn, TOKEN};

const LOGINS: [Login; 2] = [Login::Bearer, Login::Cookie];

#[test]
fn missing_names_are_listed_before_any_request() {
    let muppy = StandIn::start(Login::Bearer);
    for table in ["release", "parts", "journal"] {
        muppy.sandbox.run(["revoke", "muppy", &format!("settings.{table}")]).ok();
    }
    let shop = muppy.serve();
    let journal = "journal.model journal.release_field journal.type_field journal.summary_field journal.message_field";
    let cases = [
        (
            "get_package_status",
            json!({}),
            "release.states release.status_field release.version_field release.last_sync_field",
        ),
        ("update_parts_config", json!({"yaml_content": WEB}), "parts.on parts.field"),
        ("sync_parts_config", json!({}), "release.sync_method"),
        ("install_package", json!({}), "release.install_method"),
        ("get_config_journal", json!({}), journal),
        ("get_journal_entry", json!({"entry_id": "1"}), journal),
    ];
    for (tool, arguments, names) in cases {
        let missing: Vec<_> =
            ["release.model"].into_iter().chain(names.split(' ')).map(|key| format!("settings.{key}")).collect();
        let error = &shop.call(tool, arguments).error()["error"];
        assert_eq!((&error["code"], &error["details"]["missing"]), (&json!("NOT_CONFIGURED"), &json!(missing)));
        assert_says(&error["message"], &missing.join(", "));
    }
    assert_eq!(muppy.server.requests().len(), 0);
    muppy.sandbox.run(["grant", "muppy", "settings.release.modle=x"]).fails_with("model");
}

#[test]
fn what_does_not_exist_is_not_found() {
    for login in LOGINS {
        let muppy = StandIn::start(login);
        let mut shop = muppy.serve();
        for id in ["1", "", "-1", "x", "99999999999999999999"] {
            shop.client.call("get_job_status", json!({ "job_id": id })).refused("JOB_NOT_FOUND");
        }
        shop.namespace = "other".into();
        for tool in ["get_package_status", "sync_parts_config", "install_package", "get_config_journal"] {
            shop.ask(tool).refused("PACKAGE_NOT_FOUND");
        }
        shop.try_update(WEB).refused("PACKAGE_NOT_FOUND");
        assert_eq!(muppy.state().changes, [""; 0]);
    }
}

#[test]
fn a_bad_parts_config_is_not_sent() {
    let muppy = StandIn::start(Login::Bearer);
    let shop = muppy.serve();
    shop.try_update("a: b: c").refused("INVALID_YAML");
    shop.validation_errors("mpy_meta_config: {}");
    assert_eq!(muppy.server.requests().len(), 0);
}

#[test]
fn a_name_on_two_clusters_is_ambiguous() {
    let muppy = StandIn::start(Login::Bearer);
    let second = muppy.state().add_release("shop", "default", "oslo");
    let shop = muppy.serve();
    assert_says(shop.ask("install_package").refused("AMBIGUOUS_PACKAGE"), "oslo, paris");
    muppy.grant(&["settings.release.cluster=oslo"]);
    shop.update(WEB);
    assert_eq!(muppy.state().record(RELEASES, second)["standin_parts"], WEB);
}

#[test]
fn a_refused_credential_or_right_is_denied() {
    for login in LOGINS {
        let muppy = StandIn::start(login);
        let shop = muppy.serve();
        muppy.state().forbidden.push(RELEASES);
        assert_says(shop.ask("get_package_status").refused("PERMISSION_DENIED"), "not allowed to access");
        muppy.state().forbidden.clear();
        muppy.sandbox.write("secret", "no-longer-valid");
        assert_says(shop.ask("get_package_status").refused("PERMISSION_DENIED"), "endpoints.muppy");
        muppy.sandbox.run(["revoke", "muppy", "endpoints.muppy"]).ok();
        assert_says(
            shop.ask("get_package_status").refused("PERMISSION_DENIED"),
            "bulkhead grant muppy endpoints.muppy",
        );
    }
    let muppy = StandIn::start(Login::Certificate);
    muppy.sandbox.write("secret", Authority::new().client_pem());
    muppy.serve().ask("get_package_status").error();
    assert_eq!(muppy.server.requests().len(), 0);
}

#[test]
fn failures_of_http_have_their_codes() {
    let cases = [
        (Response::new(403), "PERMISSION_DENIED"),
        (Response::new(303).header("Location", "/web/login"), "PERMISSION_DENIED"),
        (Response::new(502), "CLUSTER_UNREACHABLE"),
        (Response::new(503), "CLUSTER_UNREACHABLE"),
        (Response::new(504), "TIMEOUT"),
        (Response::new(500), "MUPPY_FAILED"),
        (Response::new(200).body("<html>"), "MUPPY_FAILED"),
        (Response::new(200).json([1]), "MUPPY_FAILED"),
        (Response::new(200).json(json!({"jsonrpc": "2.0", "result": [[]]})), "MUPPY_FAILED"),
        (Response::hang_up(), "MUPPY_FAILED"),
    ];
    for login in LOGINS {
        let muppy = StandIn::start(login);
        let shop = muppy.serve();
        for (response, code) in cases.clone() {
            muppy.state().intercept = Some(Box::new(move |_| Some(response.clone())));
            shop.ask("get_package_status").refused(code);
        }
        let (closed, _held) = closed_port();
        muppy.grant(&[&format!("endpoints.muppy.origin=http://{closed}")]);
        assert_says(shop.ask("get_package_status").refused("CLUSTER_UNREACHABLE"), "Muppy cannot be reached");
        let silent = TcpListener::bind("127.0.0.1:0").unwrap();
        muppy.grant(&[
            &format!("endpoints.muppy.origin=http://{}", silent.local_addr().unwrap()),
            "settings.request_seconds=1",
        ]);
        shop.ask("get_package_status").refused("TIMEOUT");
    }
}

#[test]
fn a_change_is_never_sent_twice() {
    let is_install = |request: &Request| String::from_utf8_lossy(&request.body).contains("standin_install");
    for login in LOGINS {
        let muppy = StandIn::start(login);
        let shop = muppy.serve();
        for response in [Response::hang_up(), Response::new(404), Response::new(503), Response::new(504)] {
            muppy.state().intercept = Some(Box::new(move |request| is_install(request).then(|| response.clone())));
            assert_says(shop.ask("install_package").error(), "may have taken effect");
            assert_eq!(muppy.server.take_requests().into_iter().filter(is_install).count(), 1);
        }
    }
}

#[test]
fn a_job_is_never_guessed() {
    let muppy = StandIn::start(Login::Cookie);
    let shop = muppy.serve();
    for answer in
        [json!(true), Value::Null, json!({"type": "ir.actions.act_window", "id": 1}), json!({"MessageId": "x"})]
    {
        muppy.state().answer = Some(answer);
        assert_says(shop.ask("sync_parts_config").refused("JOB_ID_MISSING"), "do not call it again");
    }
    muppy.state().answer = Some(json!({"MessageId": "queued-1"}));
    assert_eq!(shop.start("sync_parts_config"), "2");
}

#[test]
fn an_error_has_neither_the_credential_nor_a_traceback() {
    for (login, secret) in [(Login::Bearer, TOKEN), (Login::Cookie, COOKIE)] {
        let muppy = StandIn::start(login);
        muppy.grant(&["settings.release.version_field=absent"]);
        let shop = muppy.serve();
        let error = shop.ask("get_package_status").error().to_string();
        assert!(error.contains("Invalid field 'absent'") && !error.contains("Traceback"), "{error}");
        muppy.state().intercept = Some(Box::new(|request| {
            Some(Response::new(200).json(json!({"error": {"message": format!("Echo: {:?}", request.headers)}})))
        }));
        let message = shop.ask("get_package_status").refused("MUPPY_FAILED");
        assert!(message.contains("Echo") && !message.contains(secret), "{message}");
    }
}

#[test]
fn the_doctor_tries_each_model() {
    let muppy = StandIn::start(Login::Bearer);
    muppy.state().forbidden.push("imq.message");
    let report = muppy.sandbox.run(["doctor"]).fails_with("not allowed to access imq.message");
    assert_says(report, "Muppy lets this user search standin.release.");
}
