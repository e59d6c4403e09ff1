use anyhow::Result;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;

use super::Server;

/// Serves one client until it closes stdin or the server's `shutdown` is cancelled.
pub async fn serve(server: Server) -> Result<()> {
    let shutdown = server.shutdown.clone();
    match server.serve_with_ct(rmcp::transport::io::stdio_pipes(), shutdown).await {
        Ok(service) => _ = service.waiting().await?,
        // A client may leave before its first request, or after no more than a `server/discover`.
        Err(ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::Cancelled) => {}
        Err(error) => return Err(error.into()),
    }
    Ok(())
}
