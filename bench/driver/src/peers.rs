//! Redis's side, through redis-rs.

use redis::aio::MultiplexedConnection;
use redis::streams::{StreamReadOptions, StreamReadReply};
use redis::{AsyncCommands, AsyncConnectionConfig};

use crate::{Load, Result, cache_keys};

async fn connect(port: &str) -> Result<MultiplexedConnection> {
    let client = redis::Client::open(format!("redis://127.0.0.1:{port}"))?;
    let patient = AsyncConnectionConfig::new().set_response_timeout(None);
    Ok(client.get_multiplexed_async_connection_with_config(&patient).await?)
}

/// The job cycle on a stream with a consumer group, in three round trips. A job that is done is
/// deleted, as in Sundry.
pub async fn jobs(load: Load, batch: usize, port: &str) -> Result<f64> {
    let mut reset = redis::pipe();
    reset.del("bench").xgroup_create_mkstream("bench", "workers", 0);
    reset.exec_async(&mut connect(port).await?).await?;
    let (mut push, data) = (redis::pipe(), "x".repeat(200));
    for _ in 0..batch {
        push.xadd("bench", "*", &[("data", &data)]);
    }
    let receive = StreamReadOptions::default().group("workers", "worker").count(batch);
    let cycle = async |redis: &mut MultiplexedConnection| {
        push.exec_async(redis).await?;
        let reply: StreamReadReply = redis.xread_options(&["bench"], &[">"], &receive).await?;
        let ids: Vec<_> = reply.keys.iter().flat_map(|key| &key.ids).map(|job| &job.id).collect();
        let mut ack = redis::pipe();
        ack.xack("bench", "workers", &ids).xdel("bench", &ids).ignore();
        Ok(ack.query_async::<(usize,)>(redis).await?.0)
    };
    load.rate(async |_| connect(port).await, cycle).await
}

/// Gets random keys, and counts the hits.
pub async fn get(load: Load, port: &str, keys: usize) -> Result<f64> {
    let names = cache_keys(keys);
    let get = async |redis: &mut MultiplexedConnection| {
        let value: Option<Vec<u8>> = redis.get(&names[fastrand::usize(..keys)]).await?;
        Ok(value.iter().count())
    };
    load.rate(async |_| connect(port).await, get).await
}
