//! `sundry serve`

use std::net::SocketAddr;

use clap::Args;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::Signal;
use sundry::token::Grant;
use sundry::{Error, Result};
use sundry_server::{App, Config};
use tokio::net::{TcpListener, TcpSocket, lookup_host};

use crate::context::{Context, Exit};
use crate::group::Signals;
use crate::settings::ServeFlags;

/// Serve the HTTP API and the console
#[derive(Args)]
#[command(after_help = "\
Examples:
  sundry serve
  SUNDRY_TOKEN=… sundry serve --listen 0.0.0.0:7700 --store /var/lib/sundry
  SUNDRY_TOKEN=… sundry serve --public names:default:take")]
pub struct Serve {
    #[command(flatten)]
    pub settings: ServeFlags,
    /// Open this to callers with no token, on any site's pages. It can be repeated
    #[arg(long, value_name = "BLOCK:PATTERN:VERB")]
    public: Vec<Grant>,
}

impl Serve {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let listen = &cx.settings.listen;
        let address = lookup_host(listen.text().unwrap_or_default())
            .await
            .ok()
            .and_then(|mut all| all.next());
        let address =
            address.ok_or_else(|| listen.refuse("it is an address such as 127.0.0.1:7700"))?;
        let options = cx.settings.options()?;
        let config = Config { root_token: options.token.clone(), public: self.public };
        let app = App::new(cx.open_with(options).await?, config).await?;
        app.check_address(address)?;
        allow_many_files();
        let listener = bind(address)
            .map_err(|cause| Error::unavailable(format!("cannot listen on {address}: {cause}")))?;

        let mut signals = Signals::catch(&[Signal::SIGINT, Signal::SIGTERM])?;
        tracing::info!("listening on http://{}", listener.local_addr()?);
        let shutdown = async move {
            signals.next().await;
            tracing::info!("finishing the requests under way");
            tokio::spawn(async move { std::process::exit(128 + signals.next().await as i32) });
        };
        sundry_server::serve(listener, app, shutdown).await?;
        Ok(Exit::YES)
    }
}

fn bind(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    // The default backlog drops connections when thousands of workers start together.
    socket.listen(4096)
}

/// Each waiting client holds a file, and the usual soft limit is 1,024.
pub fn allow_many_files() {
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        _ = setrlimit(Resource::RLIMIT_NOFILE, soft.max(hard.min(24_576)), hard);
    }
}
