//! Tables: the conformance tests wherever files can be kept, and what is beyond them.

mod files;
mod http;
mod links;
mod storage;

use sundry::Options;
use sundry_server::{App, Config};
use tokio_util::task::AbortOnDropHandle;

use crate::conformance::conformance;
use crate::fixture::{Fixture, manual_clock};
use crate::s3;

conformance!(mod folder, Fixture::in_folder(manual_clock()), lacks [], only [tables]);

conformance!(mod memory, in_memory(), lacks [], only [tables]);

conformance!(mod remote, async { through_a_server().await.0 }, lacks [], only [tables]);

conformance!(
    #[ignore = "needs MinIO: run scripts/test"]
    mod minio,
    on_minio(),
    lacks [],
    only [tables]
);

async fn in_memory() -> Fixture {
    let files = tempfile::tempdir().unwrap();
    let objects = files.path().to_str().map(String::from);
    Fixture::open("memory://", Options { objects, ..manual_clock() }).await.keeping(files)
}

async fn on_minio() -> Fixture {
    let objects = Some(s3::unique_place());
    Fixture::in_folder(Options { objects, s3: s3::settings(), ..manual_clock() }).await
}

/// A client of a server on a folder, and that server's URL.
async fn through_a_server() -> (Fixture, String) {
    let store = Fixture::in_folder(manual_clock()).await;
    let root = store.sundry.in_namespace("").unwrap();
    let app = App::new(root.clone(), Config::default()).await.unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let server = tokio::spawn(sundry_server::serve(listener, app, std::future::pending()));
    let options = Options { clock: store.clock.clone(), ..Options::default() };
    let mut client = Fixture::open(&url, options).await;
    client.direct = root.in_namespace(client.sundry.namespace()).unwrap();
    (client.keeping(store).keeping(AbortOnDropHandle::new(server)), url)
}
