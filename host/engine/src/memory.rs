//! The server's memory, of which each plugin has an equal share.
//!
//! A call that finds its plugin's share used up waits. Calls grow as they go, so all of them could wait for each
//! other. One call of each plugin may therefore leave the share, and is then bound by its own limits alone.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

/// What one plugin's calls are using.
#[derive(Default)]
pub struct Share {
    usage: Mutex<Usage>,
    freed: Condvar,
}

#[derive(Default)]
struct Usage {
    bytes: u64,
    is_one_outside: bool,
}

/// The memory of one call and its result. It counts until this is dropped.
pub struct Claim {
    share: Arc<Share>,
    /// `None` once it has left the share.
    bytes: Mutex<Option<u64>>,
}

impl Claim {
    pub fn new(share: Arc<Share>) -> Self {
        Self { share, bytes: Mutex::new(Some(0)) }
    }

    /// Says whether it got `more`. If not, it has waited for other calls to end, for `patience` at most.
    pub fn grow(&self, more: u64, share_bytes: u64, patience: Duration) -> bool {
        let mut claimed = self.bytes.lock().unwrap();
        let Some(own) = *claimed else { return true };
        let fits = |usage: &Usage| usage.bytes + more <= share_bytes;
        let must_wait = |usage: &mut Usage| usage.is_one_outside && !fits(usage);
        let usage = self.share.usage.lock().unwrap();
        let (mut usage, wait) = self.share.freed.wait_timeout_while(usage, patience, must_wait).unwrap();
        if wait.timed_out() {
            return false;
        }
        if fits(&usage) {
            (usage.bytes, *claimed) = (usage.bytes + more, Some(own + more));
        } else {
            (*usage, *claimed) = (Usage { bytes: usage.bytes - own, is_one_outside: true }, None);
            self.share.freed.notify_all();
        }
        true
    }

    /// Gives back what the call held only for a moment.
    pub fn shrink(&self, less: u64) {
        if let Some(own) = &mut *self.bytes.lock().unwrap() {
            let less = less.min(*own);
            *own -= less;
            self.share.usage.lock().unwrap().bytes -= less;
            self.share.freed.notify_all();
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut usage = self.share.usage.lock().unwrap();
        match *self.bytes.get_mut().unwrap() {
            Some(own) => usage.bytes -= own,
            None => usage.is_one_outside = false,
        }
        self.share.freed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grows(claim: &Claim, more: u64) -> bool {
        claim.grow(more, 100, Duration::ZERO)
    }

    #[test]
    fn calls_beyond_the_share_go_on_one_at_a_time() {
        let share = Arc::new(Share::default());
        let [first, second, third] = [(); 3].map(|()| Claim::new(share.clone()));
        assert!(grows(&first, 60) && grows(&second, 30) && grows(&first, 1000));
        assert!(grows(&third, 70), "the call that left the share has freed its part");
        assert!(!grows(&second, 1) && grows(&first, 1000));
        drop(first);
        assert!(grows(&second, 1000) && !grows(&third, 31));
    }

    #[test]
    fn what_is_given_back_is_there_for_others() {
        let share = Arc::new(Share::default());
        let [outside, first, second] = [(); 3].map(|()| Claim::new(share.clone()));
        assert!(grows(&outside, 101) && grows(&first, 100) && !grows(&second, 40));
        first.shrink(40);
        assert!(grows(&second, 40) && !grows(&second, 1));
        drop(first);
        assert!(grows(&second, 60));
    }
}
