//! Stands in for macOS's `sandbox-exec`. It has Landlock enforce a profile's rules for files and TCP ports, and knows
//! nothing of how Seatbelt itself reads them. A `-leaks-files`, `-leaks-writes` or `-leaks-ports` at the end of its own
//! name makes it fail at that.

fn main() -> anyhow::Result<()> {
    #[cfg(target_os = "linux")]
    return linux::run();
    #[cfg(not(target_os = "linux"))]
    anyhow::bail!("it needs Landlock")
}

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::HashMap;
    use std::env;
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    use anyhow::{Context, Result, ensure};
    use landlock::{
        ABI, Access, AccessFs, AccessNet, BitFlags, NetPort, Ruleset, RulesetAttr, RulesetCreatedAttr,
        path_beneath_rules,
    };

    pub fn run() -> Result<()> {
        let mut arguments = env::args();
        let own_name = arguments.next().unwrap_or_default();
        ensure!(arguments.next().as_deref() == Some("-p"), "usage: -p PROFILE [-DKEY=VALUE]... -- PROGRAM");
        let profile = arguments.next().context("no profile")?;
        let definition =
            |word: String| word.strip_prefix("-D")?.split_once('=').map(|(key, value)| (key.into(), value.into()));
        let parameters: HashMap<String, String> = arguments.by_ref().map_while(definition).collect();

        let (read, write) = (AccessFs::ReadFile | AccessFs::ReadDir, AccessFs::from_write(ABI::V4));
        let mut rules = Ruleset::default().handle_access(AccessFs::from_all(ABI::V4))?;
        let guards_ports = !own_name.ends_with("-leaks-ports");
        if guards_ports {
            rules = rules.handle_access(AccessNet::ConnectTcp)?;
        }
        let mut rules = rules.create()?.add_rules(path_beneath_rules(["/dev/null"], read | write))?;
        for (ending, leaked) in [("-leaks-files", read), ("-leaks-writes", write)] {
            rules = rules.add_rules(path_beneath_rules(own_name.ends_with(ending).then_some("/"), leaked))?;
        }
        for rule in profile.lines().filter(|line| line.starts_with("(allow")) {
            let quoted = |after| rule.split_once(after).and_then(|(_, rest)| rest.split('"').nth(1));
            let rights = [("file-read*", read), ("file-write*", write), ("process-exec", AccessFs::Execute.into())];
            let rights: BitFlags<AccessFs> =
                rights.iter().filter(|(name, _)| rule.contains(name)).flat_map(|(_, it)| *it).collect();
            if let Some(key) = quoted("(subpath (param").filter(|_| !rights.is_empty()) {
                rules =
                    rules.add_rules(path_beneath_rules([parameters.get(key).context("no such parameter")?], rights))?;
            } else if let Some((_, port)) =
                quoted("(remote tcp").filter(|_| guards_ports).and_then(|place| place.split_once(':'))
            {
                rules = rules.add_rule(NetPort::new(port.parse()?, AccessNet::ConnectTcp))?;
            }
        }
        rules.restrict_self()?;
        Err(Command::new(arguments.next().context("no program")?).args(arguments).exec().into())
    }
}
