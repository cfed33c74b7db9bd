//! A port that stays the same while what is behind it comes and goes, and can cut its
//! connections. No request can reach a stranger who took the port of a killed server.

use std::net::SocketAddr;
use std::path::PathBuf;

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

#[derive(Clone, Default)]
pub enum Upstream {
    #[default]
    Nothing,
    Tcp(SocketAddr),
    Unix(PathBuf),
}

pub struct Relay {
    pub address: SocketAddr,
    upstream: watch::Sender<Upstream>,
    _task: AbortOnDropHandle<()>,
}

impl Relay {
    pub async fn new(upstream: Upstream) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, upstream) = (listener.local_addr().unwrap(), watch::Sender::new(upstream));
        let shared = upstream.clone();
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                let (client, _) = listener.accept().await.unwrap();
                connections.spawn(relay(client, shared.subscribe()));
                while connections.try_join_next().is_some() {}
            }
        });
        Self { address, upstream, _task: AbortOnDropHandle::new(task) }
    }

    /// Cuts every connection, and sends new ones to `upstream`.
    pub fn point_to(&self, upstream: Upstream) {
        self.upstream.send_replace(upstream);
    }

    pub fn cut(&self) {
        self.upstream.send_modify(|_| {});
    }
}

async fn relay(mut client: TcpStream, mut upstream: watch::Receiver<Upstream>) {
    let target = upstream.borrow_and_update().clone();
    let copy = async {
        client.set_nodelay(true)?;
        match target {
            Upstream::Nothing => Ok((0, 0)),
            Upstream::Tcp(address) => {
                let mut server = TcpStream::connect(address).await?;
                server.set_nodelay(true)?;
                copy_bidirectional(&mut client, &mut server).await
            }
            Upstream::Unix(path) => {
                copy_bidirectional(&mut client, &mut UnixStream::connect(path).await?).await
            }
        }
    };
    tokio::select! {
        biased;
        _ = upstream.changed() => {}
        _ = copy => {}
    }
}
