//! Takes a file of any size from a caller, to the store or to a server.

use std::io::{self, Read};

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::build::too_large;
use super::definition::Definition;
use super::draft::Draft;
use super::info::TableInfo;
use super::options::TableOptions;
use crate::bounds::check_name;
use crate::error::Result;
use crate::node::Node;

/// The most bytes in an uploaded file, both as it is sent and as text.
pub const MAX_UPLOAD_BYTES: u64 = 2 << 30;

/// Refuses an upload whose size is known to be past the limit.
pub fn check_upload_size(bytes: u64) -> Result<()> {
    if bytes > MAX_UPLOAD_BYTES { Err(too_large(MAX_UPLOAD_BYTES)) } else { Ok(()) }
}

/// A reader for a thread outside the runtime.
pub(super) fn blocking_reader(
    chunks: impl Stream<Item = Result<Bytes>> + Send + 'static,
) -> impl Read + Send + 'static {
    SyncIoBridge::new(StreamReader::new(Box::pin(chunks.map_err(io::Error::other))))
}

struct Limited<R> {
    file: R,
    read: u64,
}

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.file.read(buffer)?;
        self.read += read as u64;
        check_upload_size(self.read).map_err(io::Error::other)?;
        Ok(read)
    }
}

pub(super) async fn load(
    node: &Node,
    table: &str,
    file: impl Read + Send + 'static,
    options: TableOptions,
) -> Result<TableInfo> {
    check_name("table", table)?;
    options.check()?;
    let file: Box<dyn Read + Send> = Box::new(Limited { file, read: 0 });
    let draft = Draft::build(node, table, file, options, MAX_UPLOAD_BYTES).await?;
    let definition = Definition::of(node, draft, None).await?;
    definition.publish(node, table, |_| true).await?;
    Ok(definition.info(table))
}

/// Streams a file to a server's `PUT /v1/tables/{table}`.
#[cfg(feature = "remote")]
pub(super) async fn send(
    client: &crate::remote::Client,
    table: &str,
    file: impl Read + Send + 'static,
    options: TableOptions,
) -> Result<TableInfo> {
    const CHUNK_BYTES: u64 = 256 << 10;
    check_name("table", table)?;
    let path = format!("/v1/tables/{table}?{}", query(&options)?);
    let (sender, mut chunks) = tokio::sync::mpsc::channel(4);
    let (failed, mut failure) = tokio::sync::oneshot::channel();
    let mut file = Limited { file, read: 0 };
    tokio::task::spawn_blocking(move || {
        loop {
            let mut chunk = Vec::with_capacity(CHUNK_BYTES as usize);
            match file.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk) {
                Ok(1..) if sender.blocking_send(Ok(Bytes::from(chunk))).is_ok() => {}
                Ok(_) => break,
                Err(error) => {
                    _ = failed.send(error);
                    // The body must break off: to end it would load a part of the file.
                    _ = sender.blocking_send(Err(io::Error::from(io::ErrorKind::BrokenPipe)));
                    break;
                }
            }
        }
    });
    let body = futures_util::stream::poll_fn(move |context| chunks.poll_recv(context));
    let request = client.request(reqwest::Method::PUT, &path);
    let reply = client.send(request.body(reqwest::Body::wrap_stream(body))).await;
    reply.map_err(|error| failure.try_recv().map_or(error, Into::into))
}

#[cfg(feature = "remote")]
fn query(options: &TableOptions) -> Result<String> {
    use serde_json::Value;

    let mut query = url::form_urlencoded::Serializer::new(String::new());
    let fields = serde_json::to_value(options).map_err(crate::Error::internal)?;
    for (name, value) in fields.as_object().into_iter().flatten() {
        for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            match item {
                Value::Null => continue,
                Value::String(text) => query.append_pair(name, text),
                other => query.append_pair(name, &other.to_string()),
            };
        }
    }
    Ok(query.finish())
}
