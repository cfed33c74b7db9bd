//! An HTTP client as light as wrk's, since it shares the machine with the server.

use std::io::Write;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::Result;

pub struct Connection {
    socket: TcpStream,
    buffer: Vec<u8>,
}

impl Connection {
    pub async fn open(port: &str) -> Result<Self> {
        let socket = TcpStream::connect(format!("127.0.0.1:{port}")).await?;
        socket.set_nodelay(true)?;
        Ok(Self { socket, buffer: Vec::with_capacity(64 << 10) })
    }

    /// The body of the reply, which must be a 200.
    pub async fn post(&mut self, path: &str, body: &[u8]) -> Result<&[u8]> {
        let (buffer, length) = (&mut self.buffer, body.len());
        buffer.clear();
        Write::write_fmt(
            buffer,
            format_args!(
                "POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {length}\r\n\r\n"
            ),
        )?;
        buffer.extend_from_slice(body);
        self.socket.write_all(buffer).await?;
        buffer.clear();
        loop {
            if self.socket.read_buf(buffer).await? == 0 {
                return Err("the server closed the connection".into());
            }
            let mut headers = [httparse::EMPTY_HEADER; 16];
            let mut head = httparse::Response::new(&mut headers);
            let httparse::Status::Complete(start) = head.parse(buffer)? else { continue };
            let length = head.headers.iter().find(|header| header.name == "content-length");
            let length: usize = str::from_utf8(length.ok_or("no length")?.value)?.parse()?;
            match head.code {
                _ if buffer.len() < start + length => {}
                Some(200) => return Ok(&buffer[start..]),
                _ => return Err(String::from_utf8_lossy(buffer).into()),
            }
        }
    }
}
