//! Wakes those who wait for a key or a queue to change.

use std::sync::Arc;

use hashbrown::HashMap;
use parking_lot::Mutex;
use tokio::sync::watch;

/// The hash of a key or of a queue's name, the same in every process and every release.
/// A collision only wakes somebody for nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Topic(pub u64);

impl Topic {
    pub fn of(name: &str) -> Self {
        Self(xxhash_rust::xxh3::xxh3_64(name.as_bytes()))
    }
}

/// One bell for each topic that somebody in this process listens to.
#[derive(Clone, Default)]
pub(crate) struct Bells(Arc<Mutex<HashMap<Topic, watch::Sender<()>>>>);

impl Bells {
    pub fn listen(&self, topic: Topic) -> Listener {
        let rings = self.0.lock().entry(topic).or_default().subscribe();
        Listener { bells: self.clone(), topic, rings: Some(rings) }
    }

    pub fn ring(&self, topics: impl IntoIterator<Item = Topic>) {
        let bells = self.0.lock();
        if !bells.is_empty() {
            let heard = topics.into_iter().filter_map(|topic| bells.get(&topic));
            heard.for_each(|bell| bell.send_replace(()));
        }
    }

    pub fn ring_where(&self, changed: impl Fn(Topic) -> bool) {
        let bells = self.0.lock();
        let heard = bells.iter().filter(|(topic, _)| changed(**topic));
        heard.for_each(|(_, bell)| bell.send_replace(()));
    }

    pub fn has_listeners(&self) -> bool {
        !self.0.lock().is_empty()
    }
}

/// Hears one topic's bell.
pub(crate) struct Listener {
    bells: Bells,
    topic: Topic,
    /// `None` only while it is dropped.
    rings: Option<watch::Receiver<()>>,
}

impl Listener {
    /// Returns once the topic may have changed since the last call, or since listening began.
    pub async fn changed(&mut self) {
        if let Some(rings) = &mut self.rings {
            _ = rings.changed().await;
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let mut bells = self.bells.0.lock();
        self.rings = None;
        if bells.get(&self.topic).is_some_and(watch::Sender::is_closed) {
            bells.remove(&self.topic);
        }
    }
}
