//! Scripts of operations. A line is a query, a JSON object, a batch, `+DURATION` to move the
//! clock, or `?TOKEN` to verify one. `$receipt` and the like stand for the latest such field of a reply.

use std::collections::HashMap;
use std::path::Path;

use serde_json::Value;
use serde_json::value::RawValue;
use sundry::operation::{Account, Budget, Fields, run_batch};
use sundry::token::Verifier;
use sundry::{Clock, ErrorKind, Options, Result, Span, Sundry, parse_operation};

const SECRETS: [&str; 6] = ["receipt", "lease", "etag", "claim", "token", "next"];

pub const SCRIPTS: &[&str] = &[
    r#"op=queue.set&queue=q&max_attempts=2
{"op":"queue.push","queue":"q","data":[1],"delay":"1s","unique":"u","unique_for":"5s"}
{"op":"queue.batch.push","queue":"q","jobs":[{"data":1},{"data":"2","delay":"9s"}]}
+2s
op=queue.receive&queue=q&count=2&ttl=5s&wait=1s
op=queue.extend&queue=q&receipts=$receipt&ttl=9s
op=queue.retry&queue=q&receipts=$receipt&delay=1s&error=e
op=queue.ack&queue=q&receipts=1-ff&receipts=$receipt"#,
    r#"{"op":"queue.push","queue":"q","data":{}}
op=queue.receive&queue=q&count=1
op=queue.retry&queue=q&receipts=$receipt&dead=true
op=queue.dead&queue=q&limit=5&after=0
op=queue.redrive&queue=q&ids=1
op=queue.show&queue=q
op=queue.list&limit=1&after=a
op=queue.purge&queue=q&dead=false"#,
    r#"op=queue.set&queue=q&keep=9s&concurrency=2&group_concurrency=1
{"op":"queue.batch.push","queue":"q","jobs":[{"data":1,"group":"g"},{"data":2,"priority":"low"}]}
op=queue.receive&queue=q&count=2&ttl=5s&worker=w
{"op":"queue.extend","queue":"q","receipts":["$receipt"],"progress":1,"renew":false}
op=queue.snooze&queue=q&receipts=$receipt&delay=1s
op=queue.cancel&queue=q&ids=2
op=queue.job&queue=q&id=2&wait=1s
op=queue.jobs&queue=q&state=ready&after=5.1&limit=1
op=queue.jobs&queue=q&limit=1
op=queue.jobs&queue=q&after=$next&limit=1
op=queue.pause&queue=q
op=queue.resume&queue=q
op=queue.drained&queue=q
op=queue.drop&queue=q"#,
    r#"{"op":"schedule.set","name":"s","queue":"q","cron":"*/5 2 1-9 * MON","tz":"Europe/Berlin"}
op=schedule.set&name=t&queue=q&every=10m
+2h
op=queue.receive&queue=q&count=2
op=schedule.show&name=s&after=2026-03-29T00:00:00Z
op=schedule.run&name=s&queue=q
op=schedule.list&limit=1&after=a
op=schedule.drop&name=t"#,
    "op=lock.acquire&name=l&ttl=5s&permits=3
op=lock.break&name=l&fence=7
op=cache.list&prefix=k&limit=2
op=cache.clear&prefix=k",
    "op=lock.acquire&name=l&ttl=5s&owner=o
op=lock.acquire&name=l&ttl=5s&wait=1s
+1s
op=lock.renew&name=l&lease=$lease&ttl=9s
op=lock.show&name=l
op=lock.list&limit=2
op=lock.release&name=l&lease=$lease",
    r#"op=cache.claim&key=k&ttl=5s&wait=1s
op=cache.set&key=k&value=1&ttl=9s&claim=$claim
[{"op":"cache.incr","key":"k","by":2,"ttl":"1s"},{"op":"cache.decr","key":"k","by":-3}]
{"op":"cache.append","key":"k","value":{"base64":"MA=="}}
op=cache.prepend&key=k&value=-
op=cache.touch&key=k&ttl=1s
op=cache.get&key=k
op=cache.del&key=k&etag=$etag"#,
    "op=limit.hit&key=k&rates=5/10s&rates=9/1ms&cost=2
+3s
op=limit.hit&key=k&rates=5/10s&cost=4
op=limit.peek&key=k&rates=5/10s&cost=1
op=limit.reset&key=k&rates=5/10s",
    "op=limit.hit&key=k&rates=5/10s&cost=2&algorithm=fixed
op=limit.hit&key=k&rates=5/10s&cost=2&algorithm=bucket
+3s
op=limit.hit&key=k&rates=5/10s&cost=4&algorithm=bucket
op=limit.hit&key=k&rates=5/10s&cost=4&algorithm=fixed",
    r#"{"op":"pool.create","pool":"p","lists":[["a","b1"],["c"]],"prefix":"x","max_length":30,"start_round":2}
op=name.take&pool=p&count=1&key=k
op=pool.exclude&pool=p&words=a
op=pool.skip&pool=p&count=3
op=name.take&pool=p&count=2
op=pool.used&pool=p&limit=3&after=1
op=pool.show&pool=p
op=pool.list&limit=1
op=pool.drop&pool=p"#,
    r#"{"op":"stream.set","stream":"s","batch_bytes":9000,"batch_age":"5s","max_backlog_bytes":90000000,"required":{"id":"any"}}
{"op":"stream.send","stream":"s","key":"k","events":[{"id":1,"ts":1700000000000}]}
op=stream.flush&stream=s
op=stream.compact&stream=s
op=stream.audit&stream=s&column=id&from=2023-11-14&to=1800000000000&max_duplicates=5
op=stream.show&stream=s
op=stream.list&limit=1"#,
    r#"op=stream.set&stream=s&retention=900d
{"op":"stream.send","stream":"s","events":[{"id":1,"ts":1769000000.5},{"id":"2"},{"id":1}]}
op=stream.read&stream=s&where=id=1&from=2026-01-01&to=1800000000&limit=1
op=stream.read&stream=s&after=$next&limit=1
op=stream.erase&stream=s&where=id=1&dry_run=false
op=stream.drop&stream=s&files=true"#,
    r#"{"op":"table.load","table":"t","file":"{\"a\":1,\"b\":\"x\"}","key":["a","b"]}
{"op":"table.get","table":"t","key":[1,"x"]}
{"op":"table.lookup","table":"t","keys":[{"a":1,"b":null},"[1,\"x\"]"]}
op=table.columns&table=t
op=table.refresh&table=t"#,
    r#"{"op":"table.load","table":"t","csv":"id,n\n1,2.5\n","key":"id","header_line":1,"min_rows":1,"type":["n=number"]}
op=table.get&table=t&key=1
{"op":"table.lookup","table":"t","keys":[1,"2"]}
op=table.show&table=t
op=table.list&limit=1
op=table.drop&table=t"#,
    "op=token.create&name=a&allow=queues:q*:push&ttl=5s
?$token
?sundry_a.b.00
op=token.list&limit=1
op=token.revoke&name=a",
];

pub async fn open(store: impl AsRef<Path>, objects: Option<&Path>) -> (Sundry, Clock) {
    let clock = Clock::manual("2026-01-31T12:00:00Z".parse().unwrap());
    let objects = objects.map(|folder| folder.to_str().unwrap().to_owned());
    let options = Options { clock: clock.clone(), objects, ..Options::default() };
    (Sundry::open_with(store, options).await.unwrap(), clock)
}

/// The reply stays raw, since it may hold a user's number that is too large for a `Value`.
pub async fn call(sundry: &Sundry, operation: Value) -> Result<Box<RawValue>> {
    let json = operation.to_string();
    let reply = parse_operation(serde_json::from_str(&json).unwrap())?.call_json(sundry).await?;
    Ok(serde_json::from_slice(&reply).unwrap())
}

fn shorten_wait(fields: &mut Fields) {
    let waits = fields.take_text("wait").is_some();
    fields.rename("wait", "second wait");
    if waits {
        fields.add_text("wait", "1us");
    }
}

/// Runs a script, and gives the errors that blame Sundry and not the input.
pub async fn play(sundry: &Sundry, clock: &Clock, script: &str) -> Vec<sundry::Error> {
    let (mut secrets, mut faults) = (HashMap::<_, String>::new(), Vec::new());
    for line in script.lines() {
        let fill = |line: String, (name, secret): (&&str, &String)| {
            line.replace(&format!("${name}"), secret)
        };
        let line = secrets.iter().fold(line.to_owned(), fill);
        let mut batch: Vec<Fields> = Vec::new();
        match line.split_at_checked(1) {
            Some(("+", span)) => clock.advance(span.parse::<Span>().unwrap_or_default().0),
            Some(("?", token)) => {
                faults.extend(Verifier::new(sundry).unwrap().verify(token).await.err())
            }
            Some(("[", _)) => batch = serde_json::from_str(&line).unwrap_or_default(),
            Some(("{", _)) => batch.extend(serde_json::from_str(&line).ok()),
            _ => {
                let mut fields = Fields::default();
                url::form_urlencoded::parse(line.as_bytes())
                    .for_each(|(name, text)| fields.add_text(name, text));
                batch.push(fields);
            }
        }
        batch.iter_mut().for_each(shorten_wait);
        let account = Account::new(&Budget::default());
        for reply in
            run_batch(sundry, &account, batch.into_iter().map(parse_operation).collect(), true)
                .await
        {
            match reply {
                Ok(json) => {
                    let json = serde_json::from_slice::<&RawValue>(&json).unwrap().get();
                    secrets.extend(SECRETS.into_iter().filter_map(|name| {
                        let rest = json.split_once(&format!("\"{name}\":\""))?.1;
                        Some((name, rest.split_once('"')?.0.to_owned()))
                    }));
                }
                Err(error) if error.kind().status() >= 500 => faults.push(error),
                Err(_) => {}
            }
        }
    }
    faults
}

fn on(store: &Path, input: &[u8]) {
    crate::run(async {
        let (sundry, clock) = open(store, None).await;
        let mut faults = play(&sundry, &clock, &String::from_utf8_lossy(input)).await;
        // A full backlog is `unavailable`.
        faults.retain(|fault| fault.kind() != ErrorKind::Unavailable);
        assert_eq!(faults, []);
    });
}

pub fn in_memory(input: &[u8]) {
    on("memory://".as_ref(), input);
}

pub fn in_folder(input: &[u8]) {
    on(tempfile::tempdir().unwrap().path(), input);
}
