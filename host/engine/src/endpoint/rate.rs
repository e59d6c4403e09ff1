//! Holds all servers of a home to an endpoint's rate. They share a ring of the times of the latest requests.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use bulkhead_policy::kinds::endpoints::{Rate, Restraints};
use bulkhead_sys::files::{read_at, write_at};
use bulkhead_sys::{locks, private};

use crate::wit::{Error, ErrorKind};

/// A request waits so long for its turn, and is otherwise refused.
const MAX_WAIT: Duration = Duration::from_secs(5);
const CELL_BYTES: u64 = 8;

pub async fn wait_for_turn(
    Restraints { rate, counter, is_slowed_by_policy, .. }: &Restraints,
    origin: &str,
) -> Result<(), Error> {
    let Some(rate) = *rate else { return Ok(()) };
    let wait = take_turn(counter, rate, UNIX_EPOCH.elapsed().unwrap_or_default()).map_err(|error| {
        Error::new(ErrorKind::Failed, format!("cannot count requests in {}: {error}", counter.display()))
    })?;
    if wait > MAX_WAIT {
        let seconds = wait.as_secs() + 1;
        let who = if *is_slowed_by_policy { "this machine's policy" } else { "the admin" };
        let message = format!("{who} allows {rate} to {origin}, so nothing was sent. Try again in {seconds} seconds");
        return Err(Error::new(ErrorKind::LimitExceeded, message));
    }
    tokio::time::sleep(wait).await;
    Ok(())
}

/// How long until the next turn, which is taken unless that is too long. The first cell counts all turns.
fn take_turn(counter: &Path, rate: Rate, now: Duration) -> io::Result<Duration> {
    private::make_folder(&counter.with_file_name(""))?;
    let file = private::open_or_create(counter, File::options().write(true))?;
    if !locks::lock_within(&file, MAX_WAIT)? {
        return Err(io::Error::other("another process keeps it locked"));
    }
    let place_of = |turn: u64| (1 + turn % Rate::MAX_REQUESTS) * CELL_BYTES;
    let read = |place| {
        let mut cell = [0; CELL_BYTES as usize];
        read_at(&file, &mut cell, place).map(|_| u64::from_le_bytes(cell))
    };
    let turns = read(0)?;
    let oldest =
        turns.checked_sub(rate.requests).map(|turn| read(place_of(turn))).transpose()?.map(Duration::from_micros);
    // Only a clock that has been set back leaves a turn so far ahead.
    let oldest = oldest.filter(|oldest| *oldest < now + 2 * MAX_WAIT);
    let wait = oldest.map_or(Duration::ZERO, |oldest| (oldest + Duration::from_secs(rate.seconds)).saturating_sub(now));
    if wait <= MAX_WAIT {
        write_at(&file, &((now + wait).as_micros() as u64).to_le_bytes(), place_of(turns))?;
        write_at(&file, &(turns + 1).to_le_bytes(), 0)?;
    }
    Ok(wait)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_span_has_more_than_its_share_and_a_refusal_takes_no_turn() {
        let folder = tempfile::tempdir().unwrap();
        let wait = |second: u64| {
            let rate = Rate { requests: 2, seconds: 60 };
            take_turn(&folder.path().join("api"), rate, Duration::from_secs(1000 + second)).unwrap().as_secs()
        };
        assert_eq!([0, 50, 51, 52, 57, 58, 110, 111].map(wait), [0, 0, 9, 8, 3, 52, 0, 9]);
        assert_eq!(wait(0), 0, "the clock was set back");
    }
}
