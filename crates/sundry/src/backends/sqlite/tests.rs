//! Which thread commits, what one commit takes on, and pauses.

use std::sync::Arc;
use std::thread::ThreadId;
use std::time::Duration;

use futures_util::future::{join, join_all, try_join_all};
use futures_util::{FutureExt, poll};
use parking_lot::Mutex;
use tempfile::TempDir;

use super::cache::CacheSize;
use super::counters::ChangeCounters;
use super::files::{beside, open_private};
use super::folder::Sqlite;
use super::lock::{LOCK_TIMEOUT, WriterLock, next_poll};
use super::transaction::{Length, WORK_TIME};
use crate::base::batcher::allow_blocking;
use crate::base::time::Clock;
use crate::ports::{Change, Key, Kind, Pause, Record, Rule, Store, downcast};

fn open() -> (Sqlite, TempDir) {
    let (folder, size) =
        (tempfile::tempdir().unwrap(), CacheSize { given: None, default: 1 << 26 });
    (Sqlite::open(folder.path(), Clock::default(), size).unwrap(), folder)
}

fn key(kind: Kind, text: &str) -> Key {
    Key { kind, text: text.to_owned() }
}

/// Writes a record, and tells whether that happened on this thread.
async fn writes_here(store: &Sqlite, key: Key) -> bool {
    let put = || Change::Put(Record::new("v", None));
    let rule: Rule = Box::new(move |_, _| (put(), Box::new(std::thread::current().id())));
    let thread: ThreadId = downcast(store.update(key, rule).await.unwrap()).unwrap();
    thread == std::thread::current().id()
}

/// The writer's thread may still lead for a moment after its last reply.
async fn soon_writes_here(store: &Sqlite, kind: Kind) -> bool {
    for _ in 0..100 {
        if writes_here(store, key(kind, "k")).await {
            return true;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    false
}

#[tokio::test]
async fn the_caller_commits_unless_that_could_block_an_event_loop() {
    let (store, folder) = open();
    assert!(allow_blocking(writes_here(&store, key(Kind::State, "k"))).await);
    assert!(!writes_here(&store, key(Kind::State, "k")).await);
    assert!(writes_here(&store, key(Kind::Meter, "k")).await);
    assert!(soon_writes_here(&store, Kind::Cached).await);

    let path = folder.path().join("cache.db");
    let lock = WriterLock::open(&path, &ChangeCounters::open(&path).unwrap()).unwrap();
    let other_process = lock.acquire().unwrap();
    let mut write = std::pin::pin!(writes_here(&store, key(Kind::Cached, "k")));
    (0..5).for_each(|_| assert!(write.as_mut().now_or_never().is_none()));
    drop(other_process);
    assert!(!write.await);
}

#[tokio::test]
async fn a_write_that_is_not_polled_again_holds_up_no_other() {
    let (store, _folder) = open();
    assert!(soon_writes_here(&store, Kind::Cached).await);
    let mut forgotten = std::pin::pin!(writes_here(&store, key(Kind::Cached, "a")));
    assert!(poll!(&mut forgotten).is_pending());
    writes_here(&store, key(Kind::Cached, "b")).await;
}

#[tokio::test]
async fn a_small_update_overtakes_heavy_requests_that_came_before_it() {
    let (store, _folder) = open();
    let heavy = |_| {
        store.state.write(Length::Short, |transaction| {
            std::thread::sleep(WORK_TIME);
            Ok(transaction.clock.now())
        })
    };
    let rule: Rule = Box::new(|_, _| (Change::Keep, Box::new(())));
    let mut heavy = std::pin::pin!(try_join_all((0..30).map(heavy)));
    assert!(poll!(&mut heavy).is_pending());
    store.update(key(Kind::State, "k"), rule).await.unwrap();
    let answered_at = Clock::default().now();
    assert!(answered_at < *heavy.await.unwrap().last().unwrap());
}

#[tokio::test]
async fn small_writes_are_committed_before_long_work_starts() {
    let (store, _folder) = open();
    let store = Arc::new(store);
    for (length, sees_it) in [(Length::Short, false), (Length::Long, true)] {
        let (reader, name) = (Arc::downgrade(&store), format!("{sees_it}"));
        let small = writes_here(&store, key(Kind::State, &name));
        let work = store.state.write(length, move |_| reader.upgrade().unwrap().state.get(&name));
        let (stored, _) = allow_blocking(join(work, small)).await;
        assert_eq!(stored.unwrap().is_some(), sees_it);
    }
}

#[tokio::test]
async fn small_cache_writes_are_committed_before_a_large_value_is_written() {
    let (store, _folder) = open();
    let store = Arc::new(store);
    let reader = Arc::downgrade(&store);
    let rule: Rule = Box::new(move |_, _| {
        let small = reader.upgrade().unwrap().cache().unwrap().get("small").unwrap();
        (Change::Put(Record::new(vec![0; 1 << 19], None)), Box::new(small.is_some()))
    });
    let small = writes_here(&store, key(Kind::Cached, "small"));
    let large = store.update(key(Kind::Cached, "large"), rule);
    let (_, saw_small) = allow_blocking(join(small, large)).await;
    assert!(downcast::<bool>(saw_small.unwrap()).unwrap());
    assert!(store.get(&key(Kind::Cached, "large")).await.unwrap().is_some());
}

#[tokio::test]
async fn slow_updates_of_one_key_are_split_over_commits_and_stay_in_order() {
    let (store, _folder) = open();
    let (store, committed) = (Arc::new(store), Arc::new(Mutex::new(Vec::new())));
    let append = |number: u8| {
        let (reader, committed) = (Arc::downgrade(&store), committed.clone());
        let rule: Rule = Box::new(move |old, _| {
            let stored = reader.upgrade().unwrap().state.get("k").unwrap();
            committed.lock().push(stored.map_or(0, |record| record.value.len()));
            std::thread::sleep(WORK_TIME);
            let value = [old.map_or(&[][..], |old| &old.value), &[number]].concat();
            (Change::Put(Record::new(value, None)), Box::new(()))
        });
        store.update(key(Kind::State, "k"), rule)
    };
    allow_blocking(try_join_all((0..5).map(append))).await.unwrap();
    assert_eq!(*committed.lock(), [0, 1, 2, 3, 4]);
    assert_eq!(store.state.get("k").unwrap().unwrap().value, [0, 1, 2, 3, 4][..]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_paused_store_holds_no_lock_and_goes_on_afterwards() {
    let (store, folder) = open();
    let store = Arc::new(store);
    let writers = [Kind::State, Kind::Cached, Kind::Meter].map(|kind| {
        let store = store.clone();
        tokio::spawn(async move {
            for _ in 0..200 {
                writes_here(&store, key(kind, "k")).await;
                assert!(store.get(&key(kind, "k")).await.unwrap().is_some());
            }
        })
    });
    let is_free = |path| open_private(&folder.path().join(path)).unwrap().try_lock().is_ok();
    while !writers.iter().all(|writer| writer.is_finished()) {
        for how in [Pause::BetweenCommits, Pause::CloseFiles] {
            store.run_paused(how, &mut || {
                assert!(is_free("state.db-board") && is_free("cache.db-board"))
            });
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    join_all(writers).await.into_iter().for_each(Result::unwrap);
    store.get(&key(Kind::Meter, "k")).await.unwrap();
    assert!(!is_free("limits/owner-1"));
    store.run_paused(Pause::CloseFiles, &mut || assert!(is_free("limits/owner-1")));
}

#[tokio::test]
async fn a_pause_waits_for_the_commits_of_a_store_that_is_being_dropped() {
    let folder = tempfile::tempdir().unwrap();
    let sundry = crate::Sundry::open(&folder).await.unwrap();
    // A long WAL, which the store empties under the writers' lock as it closes.
    sundry.queue("q").push(&"x".repeat(500_000)).await.unwrap();
    let file = |name| open_private(&folder.path().join(name)).unwrap();
    let (pauser, other_writer) = (sundry.pauser(), file("state.db-board"));
    other_writer.lock().unwrap();
    let has_released = Mutex::new(false);
    std::thread::scope(|scope| {
        let closing = scope.spawn(move || drop(sundry));
        while file("state.db-gate").try_lock().is_ok() {
            assert!(!closing.is_finished(), "the store closed without taking the lock");
            std::thread::sleep(Duration::from_millis(1));
        }
        scope.spawn(|| {
            std::thread::sleep(Duration::from_millis(100));
            *has_released.lock() = true;
            other_writer.unlock().unwrap();
        });
        pauser.between_commits(|| assert!(*has_released.lock()));
    });
}

#[tokio::test]
async fn a_process_that_is_stopped_at_the_gate_blocks_nobody() {
    let (store, folder) = open();
    let gate = open_private(&beside(&folder.path().join("state.db"), "gate")).unwrap();
    gate.lock().unwrap();
    writes_here(&store, key(Kind::State, "k")).await;
}

#[test]
fn the_error_for_a_locked_store_names_the_process() {
    let (_store, folder) = open();
    let path = folder.path().join("state.db");
    let counters = ChangeCounters::open(&path).unwrap();
    let lock = WriterLock::open(&path, &ChangeCounters::open(&path).unwrap()).unwrap();
    let _guard = lock.acquire().unwrap();
    let holder = counters.lock_holder().load(std::sync::atomic::Ordering::Relaxed);
    let error = next_poll(LOCK_TIMEOUT, holder).unwrap_err();
    assert!(error.message().starts_with(&format!("process {} ", std::process::id())));
}

#[tokio::test]
async fn clearing_takes_every_key_under_the_prefix_and_no_other() {
    let (store, _folder) = open();
    let mut keys: Vec<_> = (0..3_000).map(|number| format!("a/{number}")).collect();
    keys.extend(["a/", "a/1\0", "a/1\0\0", "a/\u{10FFFF}", "a", "a0"].map(String::from));
    join_all(keys.iter().map(|text| writes_here(&store, key(Kind::Cached, text)))).await;
    assert!(store.get(&key(Kind::Cached, "a/7")).await.unwrap().is_some());

    assert_eq!(store.clear_cached(&key(Kind::Cached, "a/")).await.unwrap(), 3_004);
    assert!(store.get(&key(Kind::Cached, "a/7")).await.unwrap().is_none());
    let left = store.list_cached(&key(Kind::Cached, ""), None, 10).await.unwrap();
    assert_eq!(Vec::from_iter(left.iter().map(|entry| &entry.key.text)), ["a", "a0"]);
}
