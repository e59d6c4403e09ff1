//! Keeps track of a run's processes where orphans cannot be adopted. They are those in the child's session, and all
//! that were once seen below one of them.

use std::collections::{HashMap, HashSet};

use rustix::process::Pid;
use sysinfo::{Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use super::proxy::Proxy;
use crate::hold::Hold;
use crate::plan::Usage;

pub struct Session {
    leader: Option<sysinfo::Pid>,
    system: System,
    /// By id and time of starting, as ids are used again. What one has used stays when it ends.
    seen: HashMap<(sysinfo::Pid, u64), Spent>,
    _proxy: Option<Proxy>,
}

#[derive(Default)]
struct Spent {
    processor_milliseconds: u64,
    written_bytes: u64,
}

impl Session {
    pub fn new(proxy: Option<Proxy>) -> Self {
        Self { leader: None, system: System::new(), seen: HashMap::new(), _proxy: proxy }
    }

    fn living(&mut self) -> Vec<&Process> {
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_memory().with_cpu().with_disk_usage();
        self.system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
        let all = || self.system.processes().values().filter(|process| process.status() != ProcessStatus::Zombie);
        let key = |process: &Process| (process.pid(), process.start_time());
        let is_known = |process: &&Process| {
            self.seen.contains_key(&key(process))
                || self.leader.is_some_and(|leader| process.session_id() == Some(leader))
        };
        let (mut members, mut others): (Vec<_>, Vec<_>) = all().partition(is_known);
        let mut visited = 0;
        while visited < members.len() {
            let parents: HashSet<_> = members[visited..].iter().map(|member| member.pid()).collect();
            visited = members.len();
            members
                .extend(others.extract_if(.., |other| other.parent().is_some_and(|parent| parents.contains(&parent))));
        }
        self.seen.extend(members.iter().map(|member| {
            let written_bytes = member.disk_usage().total_written_bytes;
            (key(member), Spent { processor_milliseconds: member.accumulated_cpu_time(), written_bytes })
        }));
        members
    }
}

impl Hold for Session {
    fn take(&mut self, child: Pid) {
        self.leader = Some(sysinfo::Pid::from_u32(child.as_raw_pid().cast_unsigned()));
    }

    fn usage(&mut self) -> Usage {
        let living = self.living();
        Usage {
            processes: living.len(),
            memory_bytes: living.iter().map(|process| process.memory()).sum(),
            processor_seconds: self.seen.values().map(|spent| spent.processor_milliseconds).sum::<u64>() / 1000,
            written_bytes: self.seen.values().map(|spent| spent.written_bytes).sum(),
        }
    }

    fn members(&mut self) -> Vec<Pid> {
        self.living().iter().filter_map(|process| Pid::from_raw(process.pid().as_u32().cast_signed())).collect()
    }

    fn has_orphans(&mut self) -> bool {
        !self.living().is_empty()
    }
}
