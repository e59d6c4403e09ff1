//! Tells clients when a list has changed: unasked after `initialize`, and on request in the 2026-07-28 revision.

use std::sync::Arc;
use std::time::Duration;

use bulkhead_engine::registry::Snapshot;
use bulkhead_policy::plugin::Plugin;
use rmcp::model::{
    PromptListChangedNotification, ResourceListChangedNotification, ServerNotification, ToolListChangedNotification,
};
use rmcp::service::SubscriptionSink;
use rmcp::{Peer, RoleServer};
use tokio::sync::watch;

/// VS Code and OpenAI's API refuse a request with more.
const MAX_TOOLS: usize = 128;
/// How often to look whether a client that has nothing to be told is still there.
const PEER_PATIENCE: Duration = Duration::from_secs(10);

type Snapshots = watch::Receiver<Arc<Snapshot>>;

struct Changes {
    snapshots: Snapshots,
    told: Arc<Snapshot>,
}

pub async fn tell_peer(snapshots: Snapshots, peer: Peer<RoleServer>) {
    let mut changes = Changes::new(snapshots);
    while !peer.is_transport_closed() {
        for notification in tokio::time::timeout(PEER_PATIENCE, changes.next()).await.unwrap_or_default() {
            _ = peer.send_notification(notification).await;
        }
    }
}

pub async fn tell_subscriber(snapshots: Snapshots, sink: &SubscriptionSink) {
    let mut changes = Changes::new(snapshots);
    loop {
        for notification in changes.next().await {
            // The sink refuses the kinds that were not asked for.
            _ = sink.send(notification).await;
        }
    }
}

pub fn too_many_tools(count: usize) -> Option<String> {
    (count > MAX_TOOLS).then(|| {
        format!(
            "{count} tools are served, and some clients take no more than {MAX_TOOLS}. \
             Serve fewer plugins with --plugin, or fewer tools with `tools.allow` or `tools.deny`"
        )
    })
}

pub async fn warn_of_too_many_tools(mut snapshots: Snapshots) {
    let mut known = 0;
    while let Ok(count) = snapshots.wait_for(|now| now.tools.len() != known).await.map(|now| now.tools.len()) {
        too_many_tools(count).inspect(|warning| log::warn!("{warning}"));
        known = count;
    }
}

impl Changes {
    fn new(mut snapshots: Snapshots) -> Self {
        let told = snapshots.borrow_and_update().clone();
        Self { snapshots, told }
    }

    /// Waits for another snapshot, whose lists may well be the same.
    async fn next(&mut self) -> Vec<ServerNotification> {
        if self.snapshots.changed().await.is_err() {
            std::future::pending::<()>().await;
        }
        let old = std::mem::replace(&mut self.told, self.snapshots.borrow_and_update().clone());
        let notifications = [
            ToolListChangedNotification::default().into(),
            PromptListChangedNotification::default().into(),
            ResourceListChangedNotification::default().into(),
        ];
        let differ = lists(&old).into_iter().zip(lists(&self.told)).map(|(old, new)| old != new);
        differ.zip(notifications).filter_map(|(differs, notification)| differs.then_some(notification)).collect()
    }
}

/// The tools, prompts and resources, each with the package that describes it.
fn lists(snapshot: &Snapshot) -> [Vec<(String, String)>; 3] {
    let entry = |name: String, plugin: &Plugin| (name, plugin.package.verified.digest().to_string());
    [
        snapshot.tools.iter().map(|tool| entry(tool.name.clone(), &tool.plugin)).collect(),
        snapshot.prompts().map(|prompt| entry(prompt.name, prompt.plugin)).collect(),
        snapshot.resources().map(|resource| entry(resource.name, resource.plugin)).collect(),
    ]
}
