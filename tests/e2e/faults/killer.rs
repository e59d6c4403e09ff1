//! Picks the moments at which to send SIGKILL.

use std::process::Command;
use std::time::{Duration, Instant};

use bulkhead_tests::{Client, Sandbox, binary};
use rustix::process::Signal;
use serde_json::Value;

/// The seed fixes each moment as a share of the time that the work takes. That time depends on the
/// machine and its load, so the estimate follows the outcomes.
pub struct Killer {
    random: fastrand::Rng,
    estimate: Duration,
    /// How many kills fell before the acknowledgement, and how many after.
    outcomes: [usize; 2],
    /// An odd power. The higher it is, the closer the kills fall to the end.
    crowding: i32,
}

impl Killer {
    /// `work` is one run that is left to finish.
    pub fn timing(seed: u64, work: impl FnOnce()) -> Self {
        let start = Instant::now();
        work();
        Self { random: fastrand::Rng::with_seed(seed), estimate: start.elapsed(), outcomes: [0; 2], crowding: 3 }
    }

    /// For work that writes from its start to its end.
    pub fn evenly(self) -> Self {
        Self { crowding: 1, ..self }
    }

    /// Whether there have been fewer than `kills`, or too few on either side of the acknowledgement.
    pub fn goes_on(&self, kills: usize) -> bool {
        let [before, after] = self.outcomes;
        assert!(before + after < 4 * kills, "{before} kills fell before the acknowledgement, and {after} after it");
        let goes_on = before + after < kills || before.min(after) < kills / 5;
        if !goes_on {
            println!("{before} kills fell before the acknowledgement, and {after} after it");
        }
        goes_on
    }

    pub fn round(&self) -> usize {
        self.outcomes.iter().sum()
    }

    /// Kills the server during a call, and says whether the call had been answered.
    pub fn during_call(&mut self, mut client: Client, tool: &str, arguments: Value) -> bool {
        let call = client.begin(tool, arguments);
        std::thread::sleep(self.delay());
        client.stop(Signal::KILL);
        self.learn(call.try_wait().map(|answer| answer.ok()).is_ok())
    }

    /// Kills a command that `run` runs, and says whether it had printed `acknowledgement`.
    pub fn during_command(
        &mut self,
        sandbox: &Sandbox,
        arguments: &[&str],
        acknowledgement: &str,
        run: impl FnOnce(Command) -> bulkhead_tests::Run,
    ) -> bool {
        let mut command = sandbox.program("timeout");
        command.args(["--foreground", "--signal=KILL", &format!("{:.6}", self.delay().as_secs_f64())]);
        command.arg(binary()).args(arguments);
        let ended = run(command);
        assert!(matches!(ended.code, Some(0 | 124 | 137)), "{ended:?}");
        self.learn(ended.stdout.contains(acknowledgement))
    }

    fn delay(&mut self) -> Duration {
        self.estimate.mul_f64(1.0 + (2.0 * self.random.f64() - 1.0).powi(self.crowding)).max(Duration::from_micros(1))
    }

    fn learn(&mut self, was_acknowledged: bool) -> bool {
        self.outcomes[usize::from(was_acknowledged)] += 1;
        self.estimate = self.estimate.mul_f64(if was_acknowledged { 0.8 } else { 1.25 });
        was_acknowledged
    }
}
