//! What this kernel cannot enforce on a plugin's programs, and the one command that accepts all of it.

use bulkhead_manifest::programs::{Placeholder, Shape};
use bulkhead_sys::destination::Destination;
use bulkhead_sys::kernel::{Gap, Kernel};

use crate::denial::Denial;
use crate::key::Kind;
use crate::kinds::programs::Program;
use crate::kinds::{Finding, Health};
use crate::plugin::Plugin;

#[derive(Clone, Copy)]
pub struct Gaps<'a> {
    pub plugin: &'a Plugin,
    pub kernel: Kernel,
}

impl<'a> Gaps<'a> {
    /// Those that a run of a granted slot's shape is open through. Fails unless the admin has accepted them.
    pub fn accepted(self, slot: &str, shape: &Shape) -> Result<Vec<Gap>, Denial> {
        let grant = self.plugin.grants.programs.of(slot, &self.plugin.advisor)?;
        let gaps = self.of_shape(slot, grant, shape);
        match gaps.iter().all(|gap| grant.accept.contains(gap)) {
            true => Ok(gaps),
            false => Err(Denial::NotGranted(self.unaccepted().unwrap_or_default())),
        }
    }

    /// What keeps any of its granted programs from running, and the command that lets them all.
    pub fn unaccepted(self) -> Option<String> {
        let lacking: Vec<_> = self.all().filter(|(_, grant, gap)| !grant.accept.contains(gap)).collect();
        let keys = lacking.iter().map(|(slot, _, gap)| format!("{}.accept={}", Kind::Programs.key(slot), gap.name()));
        let command = self.plugin.advisor.home.command(&format!(
            "grant {} {}",
            self.plugin.name(),
            Vec::from_iter(keys).join(" ")
        ));
        let risks = self.risks(lacking.iter().map(|(.., gap)| *gap).collect())?;
        let mut slots = lacking.iter().map(|(slot, ..)| Kind::Programs.key(slot));
        if let Some(reason) = slots.find_map(|key| self.plugin.advisor.policy_on(&key)) {
            return Some(format!("{risks}, and {reason}"));
        }
        Some(format!("{risks}. To run them all the same, run: {command}"))
    }

    /// Nothing, if no program is granted.
    pub fn diagnose(self) -> Option<Finding> {
        if let Some(message) = self.unaccepted() {
            return Some(Finding { health: Health::Failed, message });
        }
        let finding = match self.risks(self.all().map(|(.., gap)| gap).collect()) {
            Some(risks) => Finding { health: Health::Warning, message: format!("{risks}. You have accepted that") },
            None => Finding {
                health: Health::Ok,
                message: format!("their confinement is enforced by {}", self.kernel.enforcer()),
            },
        };
        (!self.plugin.grants.programs.all().is_empty()).then_some(finding)
    }

    fn risks(self, gaps: Vec<Gap>) -> Option<String> {
        let risks: Vec<_> = Gap::ALL.into_iter().filter(|gap| gaps.contains(gap)).map(Gap::risk).collect();
        let (name, shortcoming) = (self.plugin.name(), self.kernel.shortcoming());
        (!risks.is_empty())
            .then(|| format!("this system {shortcoming}, so the programs of {name} could {}", risks.join("; ")))
    }

    fn all(self) -> impl Iterator<Item = (&'a String, &'a Program, Gap)> {
        self.plugin.grants.programs.all().iter().flat_map(move |(slot, grant)| {
            let shapes = self.plugin.manifest().programs[slot].shapes.values();
            let gaps: Vec<_> = shapes.flat_map(|shape| self.of_shape(slot, grant, shape)).collect();
            Gap::ALL.into_iter().filter(move |gap| gaps.contains(gap)).map(move |gap| (slot, grant, gap))
        })
    }

    /// A child gets no socket of a kind that it does not need, which seccomp alone can see to.
    fn of_shape(self, slot: &str, grant: &Program, shape: &Shape) -> Vec<Gap> {
        let declared = &self.plugin.manifest().programs[slot];
        let is_open = |gap: &Gap| {
            let confinement = declared.confinement(shape);
            let mut destinations = confinement.ports.iter().flat_map(|slot| self.plugin.grants.ports.all_of(slot));
            let mut values = shape.arguments.type_names().filter_map(|name| declared.values.get(name));
            match gap {
                Gap::Files | Gap::Signals => true,
                Gap::Tcp => !confinement.ports.is_empty() || !confinement.endpoints.is_empty(),
                Gap::Udp => destinations.any(Destination::needs_lookups),
                Gap::Sockets => !confinement.sockets.is_empty(),
                Gap::Attributes => {
                    !confinement.write.is_empty()
                        || declared.copy.is_some()
                        || values.any(|kind| kind.write)
                        || (!grant.write.is_empty() && !shape.read_only)
                        || confinement.execute.iter().any(|place| place.as_place() == Some((&Placeholder::Scratch, "")))
                }
            }
        };
        Gap::ALL.into_iter().filter(|gap| self.kernel.has(*gap)).filter(is_open).collect()
    }
}
