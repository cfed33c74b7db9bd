//! Replies that are lost, and a server that goes silent.

use std::time::Duration;

use sundry::ErrorKind;
use sundry::queue::{Job, NewJob};

use super::network::{Network, Replies};
use crate::fixture::assert_fails;

#[tokio::test]
async fn a_caller_whose_grant_was_lost_learns_that_it_holds_the_lock() {
    let network = Network::new().await;
    network.set(Replies::AreLost(1));
    let grant = network.client.lock("l").acquire().await.unwrap();
    network.mended().await;
    network.store.direct.lock("l").release(&grant.lease).await.unwrap();
}

#[tokio::test]
async fn a_unique_push_whose_reply_was_lost_can_be_made_again() {
    let network = Network::new().await;
    let (queue, job) = (network.client.queue("q"), NewJob::new(&1).unwrap().unique("k"));
    network.set(Replies::AreLost(1));
    assert_fails(queue.push_job(job.clone()).await, ErrorKind::OutcomeUnknown, "may have");
    assert!(queue.push_job(job).await.unwrap().duplicate);
    assert_eq!(queue.counts().await.unwrap().ready, 1);
}

#[tokio::test]
async fn only_what_is_safe_to_repeat_is_sent_again() {
    let network = Network::new().await;
    let (pool, cache) = (network.client.pool("p"), network.client.cache());
    network.set(Replies::AreLost(1));
    pool.take_for("k").await.unwrap();
    assert_eq!(pool.show().await.unwrap().count, 1);

    network.set(Replies::AreLost(1));
    assert_fails(cache.incr("n", 1).await, ErrorKind::OutcomeUnknown, "may have");
    assert_eq!(cache.incr("n", 0).await.unwrap(), 1);
}

#[tokio::test]
async fn a_guard_that_cannot_renew_says_so_before_its_lease_ends() {
    let network = Network::new().await;
    let guard = network.client.lock("l").ttl(Duration::from_secs(4)).hold().await.unwrap();
    network.set(Replies::Hang);
    guard.lost().await;
    assert!(guard.is_lost() && !guard.time_left().is_zero());
}

#[tokio::test]
async fn a_worker_outlasts_an_outage() {
    let network = Network::new().await;
    let worker = network.client.queue("q").worker();
    let stopper = worker.clone();
    network.set(Replies::AreLost(2));
    let push_afterwards = async {
        network.mended().await;
        network.store.direct.queue("q").push(&1).await.unwrap();
    };
    let handler = move |_: Job<u8>| {
        stopper.stop();
        async { Ok(()) }
    };
    let (totals, ()) = tokio::join!(worker.run(handler), push_afterwards);
    assert_eq!(totals.unwrap().done, 1);
}
