//! Serves one client over stdin and stdout, and ends soon after it does.

mod output;
mod transport;

use std::time::Duration;

use anyhow::Result;
use bulkhead_sys::stdin;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::Server;
use crate::connections::CLOSING_PATIENCE;
use transport::Stdio;

/// How long calls may go on once the client has left, so that `printf … | bulkhead serve` gets its answers.
const FINISHING_PATIENCE: Duration = Duration::from_secs(1);
const LAST_WORDS_PATIENCE: Duration = Duration::from_millis(50);

/// Serves until the client closes stdin or stdout, or the server's `shutdown` is cancelled.
pub async fn serve(server: Server) -> Result<()> {
    let (shutdown, client_left) = (server.shutdown.clone(), CancellationToken::new());
    let transport = Stdio::open(client_left.clone());
    let output = transport.output();
    let conversation = async {
        match server.serve_with_ct(transport, shutdown.clone()).await {
            Ok(service) => _ = service.waiting().await?,
            // A client may leave before its first request, or after no more than a `server/discover`.
            Err(_) if client_left.is_cancelled() => {}
            Err(ServerInitializeError::Cancelled) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    };
    let outcome = tokio::select! {
        outcome = conversation => outcome,
        () = out_of_time(&client_left, &shutdown) => Ok(()),
    };
    _ = timeout(LAST_WORDS_PATIENCE, output.answer_the_rest()).await;
    outcome
}

async fn out_of_time(client_left: &CancellationToken, shutdown: &CancellationToken) {
    tokio::select! {
        () = shutdown.cancelled() => {}
        () = client_left.cancelled() => {}
        // A server that waits to write does not read as far as the end.
        () = stdin::closed() => {}
    }
    let start = Instant::now();
    shutdown.run_until_cancelled(sleep_until(start + FINISHING_PATIENCE)).await;
    shutdown.cancel();
    sleep_until(start + CLOSING_PATIENCE).await;
}
