//! Times operations one at a time. For each line of JSON on stdin it prints the seconds, a tab
//! and the reply.

use std::time::Instant;

use sundry::operation::Fields;
use sundry::{Sundry, parse_operation};

use crate::Result;
use crate::http::Connection;

fn report(started: Instant, reply: &[u8]) {
    println!("{}\t{}", started.elapsed().as_secs_f64(), String::from_utf8_lossy(reply).trim());
}

pub async fn library(store: &str) -> Result<()> {
    let sundry = Sundry::open(store).await?;
    for line in std::io::stdin().lines() {
        let line = line?;
        let mut fields = Fields::default();
        fields.add_object(line.as_bytes())?;
        let operation = parse_operation(fields)?;
        let started = Instant::now();
        report(started, &operation.call_json(&sundry).await?);
    }
    Ok(())
}

pub async fn http(port: &str) -> Result<()> {
    let mut connection = Connection::open(port).await?;
    for line in std::io::stdin().lines() {
        let batch = format!("[{}]", line?);
        let started = Instant::now();
        let reply = connection.post("/v1/ops", batch.as_bytes()).await?.trim_ascii();
        let ok = reply.strip_prefix(br#"[{"ok":"#).and_then(|ok| ok.strip_suffix(b"}]"));
        report(started, ok.ok_or_else(|| String::from_utf8_lossy(reply).into_owned())?);
    }
    Ok(())
}
