//! A bounded list of targets. Reads, changes and refusals each have room of their own, as do files and other things,
//! so that a flood of one kind hides nothing of another.

use super::target::{Mishap, Omitted, Target, Touch};

const MAX_TARGETS: usize = 100;
const MAX_PATH_BYTES: usize = 16 << 10;

#[derive(Clone, Default)]
pub struct Tally {
    pub listed: Vec<Touch>,
    pub omitted: Omitted,
}

impl Tally {
    pub fn add(&mut self, mut touch: Touch) {
        if self.repeat(&touch) {
            return;
        }
        let peers = self.listed.iter().filter(|other| class(other) == class(&touch));
        let bytes: usize = peers.clone().map(|other| other.target.path_bytes()).sum();
        if peers.count() < MAX_TARGETS && bytes < MAX_PATH_BYTES {
            return self.listed.push(touch);
        }
        match touch.target.declared() {
            _ if touch.outcome == Some(Mishap::Refused) => self.omitted.refusals += 1,
            Some(declared) => {
                (touch.target, touch.status) = (declared, None);
                if !self.repeat(&touch) {
                    self.listed.push(touch);
                }
            }
            None if touch.change => self.omitted.changes += 1,
            None => self.omitted.reads += 1,
        }
    }

    fn repeat(&mut self, touch: &Touch) -> bool {
        let is_same = |other: &&mut Touch| {
            (&other.target, other.outcome, other.status) == (&touch.target, touch.outcome, touch.status)
        };
        self.listed.iter_mut().find(is_same).map(|same| same.repeats += 1).is_some()
    }
}

fn class(touch: &Touch) -> (bool, bool, bool) {
    (touch.change, touch.outcome == Some(Mishap::Refused), matches!(touch.target, Target::File { .. }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::audit::Action;

    fn file(name: impl ToString, action: Action) -> Touch {
        Touch::new(Target::file(name.to_string().as_ref(), action, None), action != Action::Read)
    }

    #[test]
    fn a_flood_of_reads_hides_no_change() {
        let mut tally = Tally::default();
        (0..250).for_each(|number| tally.add(file(number, Action::Read)));
        tally.add(file(7, Action::Read));
        tally.add(file("last", Action::Removed));
        assert_eq!((tally.listed.len(), tally.listed[7].repeats), (101, 1));
        assert_eq!(tally.listed[100], file("last", Action::Removed));
        assert_eq!(tally.omitted, Omitted { reads: 150, ..Omitted::default() });
    }

    #[test]
    fn every_route_is_named_however_many_paths_there_are() {
        let mut tally = Tally::default();
        let request = |route, path: &str| Touch::new(Target::request("api", "PUT", Some(route), Some(path)), true);
        (0..250).for_each(|number| tally.add(request("set", &format!("/{number}"))));
        tally.add(request("wipe", "/all"));
        let last: Vec<_> = tally.listed[100..].iter().map(ToString::to_string).collect();
        assert_eq!(last, ["PUT api.set (150 times)", "PUT api.wipe"]);
    }

    #[test]
    fn long_paths_fill_it_sooner() {
        let mut tally = Tally::default();
        (0..10).for_each(|number| tally.add(file(number.to_string().repeat(4096), Action::Written)));
        assert_eq!((tally.listed.len(), tally.omitted.changes), (4, 6));
    }
}
