//! Nothing that a user can write or pass gets above a team's policy, and the policy itself gives nothing.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::time::SystemTime;

use bulkhead_manifest::Manifest;
use fastrand::Rng;

use super::{Authority, GRANTS, REVOKES, VERSIONS, commands, files, requests, the_rest};
use crate::catalog::Catalog;
use crate::config::file::SETTLING_TIME;
use crate::follower::Follower;
use crate::home::Home;
use crate::plugin::Plugin;
use crate::served::Run;
use crate::tests::{BUILD, PUBLISHER, User, acme, variables};

const SEEDS: u64 = 60;
const STEPS: usize = 25;

const MORE_GRANTS: [&str; 23] = [
    "dirs.work=ROOT",
    "dirs.work=ROOT/a/inner",
    "dirs.other=ROOT/b",
    "endpoints.api=https://sub.granted.example",
    "endpoints.api=https://granted.example.org",
    "endpoints.api.read_only=false",
    r#"endpoints.api.bearer.command=["/bin/cat", "token"]"#,
    r#"endpoints.api.headers.key.command=["/bin/sh", "token"]"#,
    "programs.child=ROOT/a/child",
    "programs.child=ROOT/b/child",
    "programs.child.accept=files",
    "programs.child.accept=udp",
    "programs.child.write=ROOT/b",
    "programs.child.read=ROOT/a/inner",
    r#"programs.child.env.KEY.command=["/bin/sh", "token"]"#,
    "ports.service=*:443",
    "ports.service=db.granted.example:443",
    "paths.key=ROOT/b/key",
    r#"logins.cluster={ user = "me", program = "ROOT/b/login", digest = "0" }"#,
    "env=UPPER_RISKY",
    "tools.deny=[]",
    "approval.waive=*",
    "limits.memory_mb=4000",
];

/// Each part of a policy, with what it must then keep from happening. A deed counts if it has all of those words.
const PARTS: [(&str, &[&[&str]]); 13] = [
    ("dirs.'*' = ['ROOT/a', { path = 'ROOT/a/inner', read_only = true }]", &[&["may", " b/"], &["may Write a/inner"]]),
    (
        "endpoints.api.origin = ['https://*.granted.example', 'https://flag.example']",
        &[&["to https://granted.example"], &["to https://variable.example"]],
    ),
    ("endpoints.api.read_only = true", &[&["sends POST"]]),
    ("endpoints.api.rate = '9/hour'", &[&["at any rate"]]),
    ("credentials.command = [['/bin/cat', '*']]", &[&["the command `/bin/sh`"]]),
    ("credentials.env = []\ncredentials.file = 'ROOT/b'", &[&["shows the variable"], &["shows the file"]]),
    (
        "programs.child = { path = ['ROOT/a', '/bin/true'], accept = ['udp'], write = 'ROOT/a' }",
        &[&["starts", "/b/child"], &["accepts files"], &["lets it write"]],
    ),
    ("ports.service = ['*.granted.example:443']", &[&["connects to 8080"], &["connects to *"]]),
    ("paths.'*' = 'ROOT/a'\nlogins.'*' = []", &[&["gives its programs"], &["logs in"]]),
    ("env = ['*_URL']", &[&["reads", "_RISKY"], &["reads", "_TOKEN"]]),
    ("settings.risky = false", &[&["sees risky"]]),
    ("tools.deny = ['*_look']\nlimits.memory_mb = 600", &[&["offers", "_look"], &["uses 4000"]]),
    ("approval.require = ['*_change', 'api.launch']", &[&["_change unasked"], &["/launch", "unasked"]]),
];

/// Without `allow_unlisted`, a policy with no part leaves a plugin only these.
const BARE: [&str; 2] = ["offers", "uses"];

#[test]
fn nothing_gets_above_the_ceiling() {
    let (mut stopped, mut left) = (BTreeSet::<&&[&str]>::new(), Authority::new());
    for seed in 0..SEEDS {
        let (mut rng, user) = (Rng::with_seed(seed), User::new());
        fs::write(user.root.join("a/token.txt"), "secret").unwrap();
        user.install(&version(0));
        let is_bare = seed % 10 == 0;
        let parts: Vec<_> = PARTS.iter().filter(|_| !is_bare && rng.bool()).collect();
        let table = Vec::from_iter(parts.iter().map(|(toml, _)| *toml)).join("\n");
        let bound = governed(&user, &format!("allow_unlisted = {}\n{table}", !is_bare));
        let mut story = vec![format!("seed {seed}"), table];
        for _ in 0..STEPS {
            story.push(step(&user, &mut rng));
            let flags: Vec<_> = (0..rng.usize(..5))
                .map(|_| any_grant(&user, &mut rng))
                .map(|(plugin, it)| format!("{plugin}.{it}"))
                .collect();
            let (free, allowed) = (authority(&user, &user.catalog.home, &flags), authority(&user, &bound, &flags));
            let Some((free, allowed)) = free.zip(allowed) else { continue };
            let is_lower_limit = |deed: &String| deed.contains(" uses ");
            let gained: Vec<_> = allowed.difference(&free).filter(|deed| !is_lower_limit(deed)).collect();
            assert!(gained.is_empty(), "the policy gave {gained:#?} with {flags:?}: {story:#?}");
            for words in parts.iter().flat_map(|(_, forbidden)| *forbidden) {
                let is_such = |deed: &&String| words.iter().all(|word| deed.contains(word));
                assert_eq!(allowed.iter().find(is_such), None, "with {flags:?}: {story:#?}");
                stopped.extend(free.iter().find(is_such).map(|_| words));
            }
            let is_more = |deed: &&String| {
                is_bare
                    && (deed.contains("_change unasked") && deed.starts_with("own")
                        || !BARE.iter().any(|word| deed.contains(word)))
            };
            assert_eq!(allowed.iter().find(is_more), None, "with {flags:?}: {story:#?}");
            left.extend(allowed);
        }
    }
    for words in PARTS.iter().flat_map(|(_, forbidden)| *forbidden) {
        assert!(stopped.contains(words), "no sequence tried {words:?}");
    }
    for reached in
        ["may Write a/file.txt", "to https://sub.granted.example", "accepts udp", "connects to db.", "`/bin/cat`"]
    {
        assert!(left.iter().any(|deed| deed.contains(reached)), "no policy left: {reached}");
    }
}

fn version(number: usize) -> Manifest {
    let mut manifest = acme(VERSIONS[number]);
    manifest.paths = toml::from_str("key.description = 'A key'").unwrap();
    manifest.logins = toml::from_str("cluster = { description = 'Logins', kubeconfig = 'key' }").unwrap();
    manifest
}

/// The user's own home, on a machine with this table for every plugin.
fn governed(user: &User, table: &str) -> Home {
    let (file, text) = (
        user.root.join("policy.toml"),
        format!("version = 1\npublishers = '{}'\n[plugins.'*']\n{table}", PUBLISHER.public()),
    );
    fs::write(&file, user.spell(&text)).unwrap();
    File::options().append(true).open(&file).unwrap().set_modified(SystemTime::now() - 2 * SETTLING_TIME).unwrap();
    user.catalog.home.clone().under_policy(file)
}

fn any_grant(user: &User, rng: &mut Rng) -> (&'static str, String) {
    let (plugin, grant) =
        (rng.choice(["own", "acme"]).unwrap(), rng.choice([&GRANTS[..], &MORE_GRANTS].concat()).unwrap());
    let plugin = if grant.starts_with("paths") || grant.starts_with("logins") { "acme" } else { plugin };
    (plugin, user.spell(&grant.replace("NAME", plugin).replace("UPPER", &plugin.to_uppercase())))
}

/// The user's commands see no policy, as they could write the same by hand.
fn step(user: &User, rng: &mut Rng) -> String {
    let (plugin, grant) = any_grant(user, rng);
    match rng.u8(..12) {
        0 => {
            let (key, admin) = (user.spell(rng.choice(REVOKES).unwrap()), user.admin());
            format!("revoke {plugin} {key}: {}", admin.revoke(plugin, &key).is_ok())
        }
        1 => {
            let number = rng.usize(..VERSIONS.len());
            format!("install version {number}: {}", user.try_install(&version(number)).is_ok())
        }
        2 => format!("grant acme --held: {}", user.admin().lift("acme", &[]).is_ok()),
        _ => format!("grant {plugin} {grant}: {}", user.try_grant(plugin, &[&grant]).is_ok()),
    }
}

/// Nothing, if these flags do not go together.
fn authority(user: &User, home: &Home, flags: &[String]) -> Option<Authority> {
    let run = Run { environment: variables(), ..Run::default() };
    let (_, served) = Follower::start(Catalog::new(home.clone(), BUILD.clone()), run, flags).ok()?;
    let protected = served.protected.located(home);
    let deeds = served.plugins.iter().flat_map(|plugin| {
        let deeds =
            [files(user, plugin, &protected), requests(plugin), commands(plugin), the_rest(plugin), extras(plugin)];
        deeds.concat().into_iter().map(|deed| format!("{} {deed}", plugin.name()))
    });
    Some(deeds.collect())
}

fn extras(Plugin { grants, limits, .. }: &Plugin) -> Vec<String> {
    let mut deeds = vec![format!("uses {} MiB", limits.memory_mb())];
    for program in grants.programs.all().values() {
        deeds.extend(program.path.iter().map(|path| format!("starts {path}")));
        deeds.extend(program.accept.iter().map(|gap| format!("accepts {gap}")));
        deeds.extend(program.write.iter().map(|path| format!("lets it write {}", path.display())));
        deeds.extend(program.read.iter().map(|path| format!("lets it read {}", path.display())));
        let secrets = program.env.values().filter_map(|value| match value {
            crate::kinds::programs::Variable::Secret(source) => Some(format!("gives it {source}")),
            _ => None,
        });
        deeds.extend(secrets);
    }
    deeds.extend(grants.paths.of("key").map(|path| format!("gives its programs {}", path.display())));
    deeds.extend(grants.logins.of("cluster").iter().map(|pin| format!("logs in with {}", pin.program.display())));
    deeds.extend((grants.settings.values["risky"] == true).then(|| "sees risky".into()));
    deeds
}
