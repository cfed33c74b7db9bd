//! The five blocks over HTTP: paths, statuses, headers and bodies.

use http::HeaderMap;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::fixture::{Fixture, LONG, manual_clock, odd_keys};

struct Client {
    store: Fixture,
    http: reqwest::Client,
}

struct Reply {
    status: u16,
    headers: HeaderMap,
    text: String,
}

impl Client {
    async fn new() -> Self {
        Self::served(Fixture::open("memory://", manual_clock()).await).await
    }

    async fn served(store: Fixture) -> Self {
        let store = store.served().await;
        Self { store, http: reqwest::Client::builder().tls_certs_only([]).build().unwrap() }
    }

    /// Sends a request such as `PUT cache/k some value`, whose path follows `/v1/`.
    async fn send(&self, request: &str) -> Reply {
        self.send_with(request, ("accept", "*/*")).await
    }

    async fn send_with(&self, request: &str, (header, value): (&str, &str)) -> Reply {
        let (method, rest) = request.split_once(' ').unwrap();
        let (path, body) = rest.split_once(' ').unwrap_or((rest, ""));
        let url = format!("{}/v1/{path}", self.store.address());
        let request = self.http.request(method.parse().unwrap(), url).header(header, value);
        let response = request.body(body.to_owned()).send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Reply { status, headers, text: response.text().await.unwrap() }
    }

    /// Sends each request in turn. Its reply must have the status, and the text in its body.
    async fn expect(&self, steps: &[(&str, u16, &str)]) {
        for (request, status, text) in steps {
            let reply = self.send(request).await;
            let is_right = reply.status == *status && reply.text.contains(text);
            assert!(is_right, "{request:.200}: {} {:.500}", reply.status, reply.text);
        }
    }
}

impl Reply {
    fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }

    fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }
}

#[tokio::test]
async fn names() {
    let client = Client::new().await;
    let create = r#"PUT names/default {"words":["ant","bee","cat"],"shuffle":false}"#;
    client
        .expect(&[
            ("GET names/default", 404, "not_found"),
            (create, 201, r#""size":3"#),
            (create, 200, r#""size":3"#),
            (r#"PUT names/default {"words":["ant"]}"#, 409, "conflict"),
            (r#"PUT names/other {"words":[]}"#, 400, "empty"),
            (r#"PUT names/other {"word":["ant"]}"#, 400, "word"),
            ("POST names/default?count=0", 400, "count"),
            ("POST names/default?count=2&key=k", 200, "ant\nbee\n"),
            (r#"POST names/default/exclude {"words":["cat"]}"#, 200, ""),
            ("PATCH names/default", 405, ""),
        ])
        .await;
    let as_json = client.send_with("POST names/default", ("accept", "application/json")).await;
    assert_eq!(as_json.json(), json!({"names": ["ant2"]}));

    assert_eq!(client.send("GET generate-word?warming=true").await.status, 200);
    let word = client.send("GET generate-word").await;
    assert_eq!((word.text.as_str(), word.header("cache-control")), ("bee2", "no-store"));
    assert!(word.header("content-type").starts_with("text/plain"));
    client
        .expect(&[
            ("GET names/default/used", 200, r#"["ant","bee","ant2","bee2"]"#),
            ("GET names/default", 200, r#""round":2,"count":4"#),
            ("GET names", 200, r#""name":"default""#),
        ])
        .await;
}

#[tokio::test]
async fn queues() {
    let client = Client::new().await;
    let unique = r#"POST queues/q/push {"data":{"n":0.10},"unique":"k","unique_for":"1h"}"#;
    client
        .expect(&[
            (r#"PUT queues/q {"max_attempts":1}"#, 200, r#"{"max_attempts":1,"#),
            (r#"POST queues/q/push [{"data":1},{"data":},{"data":3}]"#, 400, "invalid"),
            (r#"POST queues/q/push [{"data":1},{"data":2,"delay":5}]"#, 400, "5s"),
            (r#"POST queues/q/push {"n":1}"#, 400, "data"),
            ("POST queues/q/receive", 200, "[]"),
            (unique, 200, r#""duplicate":false}"#),
            (unique, 200, r#""duplicate":true}"#),
            (r#"POST queues/q/push [{"data":null},{"data":3,"delay":"10s"}]"#, 200, "},{"),
            ("GET queues/q", 200, r#""ready":2,"delayed":1,"running":0,"dead":0"#),
        ])
        .await;
    let received = client.send("POST queues/q/receive?count=5&ttl=60s&wait=0").await;
    assert!(received.text.contains(r#""data":{"n":0.10},"attempt":1"#), "{}", received.text);
    let [first, second] = [0, 1].map(|at| received.json()[at]["receipt"].clone());
    let settle = |verb, fields: Value| format!("POST queues/q/{verb} {fields}");
    client
        .expect(&[
            (&settle("extend", json!({"receipts": [first], "ttl": "1h"})), 200, "[true]"),
            (&settle("ack", json!({"receipts": [first, "x"]})), 200, r#"{"applied":[true,false]}"#),
            (&settle("retry", json!({"receipts": [second], "error": "oops"})), 200, "[true]"),
            ("GET queues/q/dead", 200, r#""data":null,"attempts":1,"error":"oops""#),
            ("POST queues/q/redrive", 200, r#"{"redriven":1}"#),
            ("GET queues", 200, r#"{"name":"q","ready":1,"delayed":1"#),
            ("POST queues/q/purge?dead=true", 200, r#"{"purged":0}"#),
            ("POST queues/q/purge", 200, r#"{"purged":2}"#),
        ])
        .await;
}

#[tokio::test]
async fn jobs() {
    let client = Client::new().await;
    client
        .expect(&[
            (r#"POST queues/q/push {"data":1,"priority":"top"}"#, 400, "`high`"),
            (
                r#"POST queues/q/push [{"data":1,"priority":"low","group":"g"},{"data":2}]"#,
                200,
                "2",
            ),
            (
                r#"PUT queues/q {"keep":"1h","concurrency":5}"#,
                200,
                r#""keep":"1h","concurrency":5"#,
            ),
            ("POST queues/q/pause", 200, r#""paused":true"#),
            ("POST queues/q/receive", 200, "[]"),
            ("POST queues/q/resume", 200, r#""paused":false"#),
            (
                "GET queues/q/jobs/1",
                200,
                r#""state":"ready","data":1,"priority":"low","group":"g""#,
            ),
            ("GET queues/q/jobs/9?wait=1s", 404, "no job 9"),
            ("GET queues/q/jobs?state=stuck", 400, "`running`"),
        ])
        .await;
    let received = client.send("POST queues/q/receive?count=2&worker=w").await.json();
    let settle = |verb, at: usize, field: &str, value: Value| {
        format!(
            "POST queues/q/{verb} {}",
            json!({"receipts": [received[at]["receipt"]], field: value})
        )
    };
    client
        .expect(&[
            (&settle("extend", 0, "progress", json!(0.5)), 200, "[true]"),
            ("GET queues/q/jobs?state=running", 200, r#""worker":"w","progress":0.5"#),
            (&settle("ack", 0, "result", json!({"n": 1})), 200, "[true]"),
            ("GET queues/q/jobs/2?wait=1m", 200, r#""result":{"n":1}"#),
            (&settle("snooze", 1, "delay", json!("1m")), 200, "[true]"),
            ("GET queues/q/drained", 200, "false"),
            (r#"POST queues/q/cancel {"ids":["1","2"]}"#, 200, "[true,false]"),
            ("DELETE queues/q", 200, r#"{"purged":0}"#),
            ("GET queues/q", 200, r#""exists":false"#),
        ])
        .await;
}

#[tokio::test]
async fn locks() {
    let client = Client::new().await;
    let grant = client.send("POST locks/l/acquire?ttl=30s&wait=0&owner=me").await.json();
    assert!(grant["fence"].is_u64() && grant["expires_at"] == "2030-01-01T00:00:30.000Z");
    let with_lease = |path| format!("POST locks/l/{path} {}", json!({"lease": grant["lease"]}));
    assert!(!client.send("GET locks/l").await.text.contains("lease"));
    client
        .expect(&[
            ("POST locks/l/acquire?owner=", 409, r#""type":"lock_held""#),
            ("POST locks/l/acquire?ttl=30", 400, "30s"),
            ("GET locks/l", 200, r#""owner":"me""#),
            ("GET locks", 200, r#""name":"l""#),
            (&with_lease("renew?ttl=1h"), 200, "2030-01-01T01:00:00.000Z"),
            (&with_lease("release"), 200, ""),
            (&with_lease("release"), 409, "lease_lost"),
            (&with_lease("renew"), 409, "lease_lost"),
            ("GET locks/l", 404, "not_found"),
            ("POST locks/l/break", 404, "not_found"),
            ("POST locks/l/acquire", 200, ""),
            ("POST locks/l/break?fence=1", 409, ""),
            ("POST locks/l/break", 200, r#"{"broken":1}"#),
        ])
        .await;
}

#[tokio::test]
async fn cache() {
    let client = Client::new().await;
    let put_if = async |condition| client.send_with("PUT cache/k?ttl=1h <p>", condition).await;
    assert_eq!(put_if(("if-match", "*")).await.status, 412);
    assert_eq!(put_if(("if-none-match", "*")).await.status, 200);
    assert_eq!(put_if(("if-none-match", "*")).await.status, 412);
    let value = client.send("GET cache/k").await;
    assert_eq!((&*value.text, value.header("content-type")), ("<p>", "application/octet-stream"));
    assert_eq!(value.header("x-content-type-options"), "nosniff");
    let etag = value.header("etag");
    assert_eq!(client.send_with("GET cache/k", ("if-none-match", etag)).await.status, 304);
    assert_eq!(put_if(("if-match", etag)).await.status, 200);
    assert_eq!(put_if(("if-match", etag)).await.status, 412);
    assert_eq!(client.send(&format!(r#"DELETE cache/k {{"etag":{etag}}}"#)).await.status, 412);
    assert_eq!(client.send_with("POST cache/k/touch?ttl=2h", ("if-match", etag)).await.status, 400);
    client.store.pass(LONG).await;
    client
        .expect(&[
            ("GET cache/k", 404, "not_found"),
            ("POST cache/k/touch?ttl=1h", 404, "not_found"),
            ("POST cache/k/incr", 200, r#"{"value":1}"#),
            ("POST cache/k/incr?by=-5", 200, r#"{"value":-4}"#),
            ("POST cache/k/append ]", 200, ""),
            ("POST cache/k/prepend [", 200, ""),
            ("POST cache/k/incr", 409, "not a whole number"),
            (&format!("PUT cache/k {}", "x".repeat(1_000_001)), 413, "1000000"),
            ("POST cache/k/claim", 200, "[-4]"),
            ("DELETE cache/k", 200, ""),
            ("DELETE cache/k", 404, ""),
            ("PUT cache/a:1 x", 200, ""),
            ("GET cache?prefix=a:", 200, r#""key":"a:1""#),
            ("DELETE cache", 400, "prefix"),
            ("DELETE cache?prefix=a:", 200, r#"{"deleted":1}"#),
        ])
        .await;

    let claimed = client.send("POST cache/k/claim?wait=1s").await;
    assert_eq!(claimed.status, 201);
    let fill = format!("PUT cache/k?claim={} loaded", claimed.json()["claim"].as_str().unwrap());
    let waits = "POST cache/k/claim?wait=10ms";
    client.expect(&[(waits, 409, "loading"), (&fill, 200, ""), (waits, 200, "loaded")]).await;
}

#[tokio::test]
async fn limits() {
    let client = Client::new().await;
    let hit = "POST limits/k/hit?rate=5/10s&rate=100/1h&cost=3";
    let verdict =
        |allowed, ms| json!({"allowed": allowed, "count": 3, "remaining": 2, "retry_after_ms": ms});
    assert_eq!(client.send(hit).await.json(), verdict(true, 0));
    client.store.pass(std::time::Duration::from_millis(1)).await;
    let refusal = client.send(hit).await;
    assert_eq!((refusal.status, refusal.header("retry-after")), (429, "10"));
    assert_eq!(refusal.json(), verdict(false, 9_999));
    client
        .expect(&[
            ("GET limits/k?rate=5/10s&cost=3", 200, r#""allowed":false,"count":3"#),
            ("POST limits/k/hit?rate=5/10s&algorithm=fixed", 200, r#""count":1"#),
            ("POST limits/k/hit?rate=5/10s&algorithm=leaky", 400, "bucket"),
            ("POST limits/k/hit?rate=5/10s&cost=6", 400, "never fit"),
            ("POST limits/k/hit?rate=5", 400, "5/10s"),
            ("POST limits/k/hit", 400, "rate"),
            ("DELETE limits/k", 200, r#""count":0"#),
            (hit, 200, ""),
        ])
        .await;
}

#[tokio::test]
async fn a_key_in_a_path_is_the_key_in_the_library() {
    let client = Client::new().await;
    let cache = client.store.direct.in_namespace("").unwrap().cache();
    // URL parsers resolve these two away.
    for key in odd_keys().iter().filter(|key| !matches!(key.as_str(), "." | "..")) {
        let put = format!("PUT cache/{} {key}", utf8_percent_encode(key, NON_ALPHANUMERIC));
        client.expect(&[(&put, 200, "")]).await;
        assert_eq!(cache.get(key).await.unwrap().unwrap(), key.as_bytes());
    }
}

#[tokio::test]
async fn a_batch_answers_in_order_and_goes_on_after_an_error() {
    let client = Client::served(Fixture::in_folder(manual_clock()).await).await;
    let hit = json!({"op": "limit.hit", "key": "..", "rates": ["1/10s"]});
    let acquire = json!({"op": "lock.acquire", "name": "..", "ttl": "10s"});
    let batch = json!([
        {"op": "cache.get", "key": ".."},
        {"op": "cache.set", "key": "..", "value": "4"},
        {"op": "cache.append", "key": "..", "value": {"base64": "MQ=="}},
        {"op": "cache.explode", "key": ".."},
        {"op": "cache.incr", "key": "..", "step": 1},
        {"op": "cache.incr", "key": ".."},
        {"op": "cache.get", "key": ".."},
        hit, hit, acquire, acquire,
        {"op": "queue.push", "queue": "q", "data": [1]},
        {"op": "queue.receive", "queue": "q"},
        {"op": "name.take"},
    ]);
    let reply = client.send(&format!("POST ops {batch}")).await;
    assert_eq!(reply.status, 200);
    for (pointer, expected) in [
        ("/0/ok", json!(null)),
        ("/3/error/type", json!("invalid")),
        ("/4/error/type", json!("invalid")),
        ("/5/ok/value", json!(42)),
        ("/6/ok/value", json!("42")),
        ("/7/ok/allowed", json!(true)),
        ("/8/ok/allowed", json!(false)),
        ("/10/error/type", json!("lock_held")),
        ("/12/ok/0/data", json!([1])),
        ("/13/ok/created", json!(true)),
    ] {
        assert_eq!(reply.json().pointer(pointer), Some(&expected), "{pointer}: {}", reply.text);
    }
}

#[tokio::test]
async fn input_past_a_limit_is_refused_whole() {
    let client = Client::new().await;
    let array = |item: &str, count| format!("[{}]", vec![item; count].join(","));
    let push = |jobs| format!("POST queues/q/push {jobs}");
    let largest = format!(r#"{{"data":"{}"}}"#, "x".repeat(999_998));
    let nested = |depth| format!(r#"{{"data":{}{}}}"#, "[".repeat(depth), "]".repeat(depth));
    let incrs = |count| format!("POST ops {}", array(r#"{"op":"cache.incr","key":"n"}"#, count));
    client
        .expect(&[
            (&push(array(r#"{"data":1}"#, 10_001)), 413, "10000"),
            (&push(array(&largest, 9)), 413, "too_large"),
            (&push(largest.replace("x\"", "xx\"")), 413, "1000000"),
            (&push(nested(129)), 400, "128"),
            (&push(nested(100_000)), 400, "128"),
            ("GET queues/q", 200, r#""ready":0"#),
            (&push(array(&largest, 8)), 200, ""),
            (&push(nested(128)), 200, ""),
            ("POST queues/q/receive?count=10001", 400, "10000"),
            ("POST queues/q/receive?wait=301s", 400, "5m"),
            (&format!("POST queues/{}/receive", "q".repeat(49)), 400, "48"),
            (&format!("GET cache/{}", "k".repeat(513)), 400, "512"),
            (&incrs(10_001), 413, "10000"),
            (&incrs(10_000), 200, r#"{"value":10000}}]"#),
        ])
        .await;
}

#[tokio::test]
async fn a_batch_stops_at_its_bound_although_its_operations_run_at_once_and_may_wait() {
    let client = Client::served(Fixture::in_folder(manual_clock()).await).await;
    let (sundry, large) = (client.store.direct.in_namespace("").unwrap(), "x".repeat(990_000));
    let mut batch = Vec::new();
    for queue in (0..140).map(|number| format!("q{number}")) {
        sundry.queue(&queue).push(&large).await.unwrap();
        batch.push(json!({"op": "queue.receive", "queue": queue, "wait": "1ms"}));
    }
    let reply = client.send(&format!("POST ops {}", json!(batch))).await;
    assert!(reply.text.rsplit("{\"error\"").next().unwrap().contains("not run"));
    assert_eq!(sundry.queue("q139").counts().await.unwrap().ready, 1);
}

#[tokio::test]
async fn the_openapi_document_describes_an_error() {
    let document = Client::new().await.send("GET ../openapi.json").await.json();
    let schemas = &document["components"]["schemas"];
    assert_eq!(schemas["Error"]["required"], json!(["type", "message"]));
    assert!(schemas["ErrorKind"].to_string().contains("outcome_unknown"));
}
