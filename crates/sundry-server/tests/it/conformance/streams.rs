//! Streams, as far as they stand on the store and the broker.

use serde_json::json;
use sundry::ErrorKind;
use sundry::stream::ListStreams;

use super::suite;
use crate::fixture::{Fixture, assert_fails};

suite!(
    racing_senders_and_compactors_archive_each_event_once,
    senders_that_race_with_one_key_add_their_events_once,
    a_refused_request_makes_no_stream,
    a_full_backlog_refuses_senders_until_it_is_flushed needs [ExactCounts],
);

pub async fn racing_senders_and_compactors_archive_each_event_once(store: &Fixture) {
    let senders = store.race(8, async |sundry, sender| {
        let stream = sundry.stream("s");
        let events =
            [0, 1].map(|event| json!({"ts": 1_700_000_000_000_u64, "id": [sender, event]}));
        assert_eq!(stream.send(&events).await.unwrap(), 2);
        if sender < 2 {
            stream.compact().await.unwrap();
        }
    });
    senders.await;
    let stream = store.sundry.stream("s");
    stream.compact().await.unwrap();
    let report = stream.audit("id").await.unwrap();
    assert_eq!((report.files, report.rows, report.distinct), (1, 16, 16));
    assert_eq!(stream.show().await.unwrap().rows, 16);
    assert_fails(store.neighbour().stream("s").show().await, ErrorKind::NotFound, "no stream");
}

pub async fn senders_that_race_with_one_key_add_their_events_once(store: &Fixture) {
    let send = async |sundry: sundry::Sundry, _| {
        sundry.stream("s").key("k").send_json(r#"{"id":1}"#).await
    };
    assert!(store.race(8, send).await.iter().all(|accepted| *accepted == Ok(1)));
    store.sundry.stream("s").flush().await.unwrap();
    assert_eq!(store.sundry.stream("s").audit("id").await.unwrap().rows, 1);
}

pub async fn a_refused_request_makes_no_stream(store: &Fixture) {
    for (json, words) in [(r#"{} {"ts":1}"#, "event 2: ts"), ("{} {", "event 2")] {
        assert_fails(store.sundry.stream("s").send_json(json).await, ErrorKind::Invalid, words);
    }
    assert_eq!(store.sundry.call(ListStreams { after: None, limit: 10 }).await.unwrap().items, []);
}

pub async fn a_full_backlog_refuses_senders_until_it_is_flushed(store: &Fixture) {
    let stream = store.direct.stream("s");
    stream.set(|stream| stream.max_backlog_bytes = Some(1_000)).await.unwrap();
    let event = json!({"text": "x".repeat(1_000)});
    stream.send(&event).await.unwrap();
    assert_fails(stream.send(&event).await, ErrorKind::Unavailable, "backlog of s is full");
    assert_eq!(stream.flush().await.unwrap().events, 1);
    stream.send(&event).await.unwrap();
}
