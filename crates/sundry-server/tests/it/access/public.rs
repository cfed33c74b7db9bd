use futures_util::future::join_all;
use serde_json::json;
use sundry::ErrorKind;
use sundry_server::App;

use super::{ROOT, Visitor, config, serve};
use crate::fixture::assert_fails;

const ALLOW_ORIGIN: &str = "access-control-allow-origin";

#[tokio::test]
async fn a_public_pool_is_made_at_the_start_and_answers_any_site() {
    let (fixture, guarded) = serve(&["names:default:take"]).await;
    assert_eq!(guarded.bearing(ROOT).send("GET /v1/names/default").await.json()["count"], 0);
    let local = Visitor::of(&fixture.sundry, config(None, &["names:default:take"])).await;
    for (server, refusal) in [(guarded, 401), (local, 403)] {
        let page = server.with("origin", "https://example.com");
        for (method, path) in [("GET", "/v1/generate-word"), ("POST", "/v1/names/default")] {
            let preflight = page.send(&format!("OPTIONS {path}")).await;
            assert_eq!(preflight.headers["access-control-allow-methods"], method);
            for answer in [preflight, page.send(&format!("{method} {path}")).await] {
                assert!(answer.status == 200 && answer.headers[ALLOW_ORIGIN] == "*", "{answer:?}");
            }
        }
        for line in ["POST /v1/names/other", "GET /v1/names/default", "GET /v1/names"] {
            let answer = page.send(line).await;
            assert!(
                answer.status == refusal && !answer.headers.contains_key(ALLOW_ORIGIN),
                "{line}"
            );
        }
        assert!(!page.send("OPTIONS /v1/names/other").await.headers.contains_key(ALLOW_ORIGIN));
        assert_eq!(page.run(&json!({"op": "pool.list"})).await.unwrap_err(), "unauthorized");
    }
}

#[tokio::test]
async fn a_stranger_leaves_no_pool_and_no_key_behind() {
    let (_fixture, stranger) = serve(&["names:*:*", "names:hosts:take"]).await;
    assert_eq!(stranger.status("POST /v1/names/hosts?count=100").await, 200);
    assert_eq!(stranger.status("POST /v1/names/new?create=true").await, 404);
    assert_eq!(stranger.status("GET /v1/generate-word").await, 404);
    for line in [
        "PUT /v1/names/new",
        "POST /v1/names/hosts?key=k",
        "POST /v1/names/hosts?count=101",
        "POST /v1/names/hosts/exclude?words=a",
        &format!("POST /v1/ops {}", json!(vec![json!({"op": "name.take", "pool": "hosts"}); 101])),
    ] {
        assert_eq!(stranger.status(line).await, 401, "{line}");
    }
    for operation in
        [json!({"op": "pool.create"}), json!({"op": "name.take", "pool": "hosts", "key": "k"})]
    {
        assert_eq!(stranger.run(&operation).await.unwrap_err(), "unauthorized");
    }
    assert_eq!(stranger.send("GET /v1/names").await.json()["items"].as_array().unwrap().len(), 1);
    assert_eq!(stranger.bearing("wrong").status("POST /v1/names/hosts").await, 401);
}

#[tokio::test]
async fn a_stranger_fills_a_queue_only_so_far() {
    let (_fixture, stranger) = serve(&["queues:contact:push"]).await;
    let push = |jobs| format!("POST /v1/queues/contact/push {jobs}");
    assert_eq!(stranger.status(&push(json!({"data": 1, "unique": "k"}))).await, 401);
    assert_eq!(stranger.status(&push(json!([{"data": "x".repeat(16_000)}]))).await, 401);
    assert_eq!(stranger.status(&push(json!(vec![json!({"data": 1}); 9_999]))).await, 200);
    assert_eq!(stranger.status(&push(json!([{"data": 1}, {"data": 2}]))).await, 401);
    assert_eq!(stranger.send(&push(json!({"data": 1}))).await.json()["duplicate"], false);
    let batched = json!({"op": "queue.push", "queue": "contact", "data": 1});
    assert_eq!(stranger.run(&batched).await.unwrap_err(), "unauthorized");
    assert!(stranger.bearing(ROOT).run(&batched).await.is_ok());
}

#[tokio::test]
async fn a_stranger_acks_a_job_but_stores_no_result() {
    let (fixture, stranger) = serve(&["queues:q:*"]).await;
    fixture.sundry.queue("q").push(&1).await.unwrap();
    let receipt = &stranger.send("POST /v1/queues/q/receive").await.json()[0]["receipt"];
    let ack = |field: &str, value| {
        format!("POST /v1/queues/q/ack {}", json!({"receipts": [receipt], field: value}))
    };
    assert_eq!(stranger.status(&ack("result", json!(1))).await, 401);
    assert_eq!(stranger.status(&ack("results", json!([1]))).await, 401);
    assert_eq!(stranger.send(&ack("results", json!([null]))).await.json()["applied"][0], true);
}

#[tokio::test]
async fn strangers_who_push_together_do_not_share_the_same_room() {
    let (fixture, stranger) = serve(&["queues:contact:push"]).await;
    let push = format!("POST /v1/queues/contact/push {}", json!(vec![json!({"data": 1}); 4_000]));
    let statuses = join_all((0..5).map(|_| stranger.status(&push))).await;
    let ready = fixture.sundry.queue("contact").counts().await.unwrap().ready;
    assert!(matches!(ready, 4_000 | 8_000), "{ready} after {statuses:?}");
    assert_eq!(stranger.status(r#"POST /v1/queues/contact/push {"data": 1}"#).await, 200);
}

#[tokio::test]
async fn a_star_opens_no_stream_and_only_the_rows_of_a_table() {
    let (_fixture, stranger) = serve(&["*:uuids:*"]).await;
    assert_eq!(stranger.bearing(ROOT).status("PUT /v1/tables/uuids?key=id id\n1\n").await, 200);
    assert_eq!(stranger.status("GET /v1/tables/uuids/rows/1").await, 200);
    assert_eq!(stranger.status(r#"POST / {"ts":1700000000000,"id_type":1,"id":"a"}"#).await, 403);
    for operation in [
        json!({"op": "stream.send", "stream": "uuids", "events": [{"id": 1}]}),
        json!({"op": "stream.show", "stream": "uuids"}),
        json!({"op": "table.show", "table": "uuids"}),
        json!({"op": "table.list"}),
    ] {
        assert_eq!(stranger.run(&operation).await.unwrap_err(), "unauthorized", "{operation}");
    }
}

#[tokio::test]
async fn a_stranger_learns_the_kind_of_a_failure_and_not_its_cause() {
    let (fixture, server) = serve(&[]).await;
    assert_eq!(server.bearing(ROOT).status("PUT /v1/tables/t?key=id id\n1\n").await, 200);
    std::fs::remove_dir_all(format!("{}/objects/sundry.tables", fixture.address())).unwrap();
    let restarted = fixture.second().await.in_namespace("").unwrap();
    let stranger = Visitor::of(&restarted, config(Some(ROOT), &["tables:t:get"])).await;
    for (line, place) in [
        ("GET /v1/tables/t/rows/1", ""),
        (r#"POST /v1/ops [{"op": "table.get", "table": "t", "key": "1"}]"#, "/0/error"),
    ] {
        let (told, full) = (stranger.send(line).await, stranger.bearing(ROOT).send(line).await);
        let kind = format!("{place}/type");
        assert_eq!(told.json().pointer(&kind), full.json().pointer(&kind));
        assert!(full.text.contains("sundry.tables"), "{full:?}");
        assert!(!told.text.contains("sundry.tables") && told.text.contains("log"), "{told:?}");
    }
}

#[tokio::test]
async fn a_grant_that_would_let_strangers_make_things_is_refused_at_the_start() {
    let (fixture, _) = serve(&[]).await;
    for (grant, cause) in [
        ("queues:*:push", "fill the store"),
        ("limits:ip-*:hit", "fill the store"),
        ("*:*:*", "fill the store"),
        ("locks:a:break", "takes a token"),
        ("cache:a*:clear", "takes a token"),
        ("names:a:create", "takes a token"),
        ("streams:clicks:send", "an archive only grows"),
        ("tables:prices:show", "the server's files"),
    ] {
        let app = App::new(fixture.sundry.clone(), config(Some(ROOT), &[grant])).await;
        assert_fails(app.map(drop), ErrorKind::Invalid, cause);
    }
}

#[tokio::test]
async fn only_its_own_verb_opens_a_queues_jobs_to_everyone() {
    let jobs = json!({"op": "queue.jobs", "queue": "q"});
    for (grant, is_open) in
        [("queues:q:read", false), ("queues:q:*", false), ("queues:q:jobs", true)]
    {
        let (_fixture, stranger) = serve(&[grant]).await;
        let refusal = stranger.run(&jobs).await.err();
        assert_eq!(refusal.as_deref() != Some("unauthorized"), is_open, "{grant}");
    }
}
