use anyhow::Result;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tokio_util::sync::CancellationToken;

use super::Server;

/// Serves one client until it closes stdin or `shutdown` is cancelled.
pub async fn serve(server: Server, shutdown: CancellationToken) -> Result<()> {
    match server.serve_with_ct(rmcp::transport::io::stdio_pipes(), shutdown).await {
        Ok(service) => _ = service.waiting().await?,
        // A client may leave before its first request, or after no more than a `server/discover`.
        Err(ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::Cancelled) => {}
        Err(error) => return Err(error.into()),
    }
    Ok(())
}
