//! The routes that speak of the server itself.

use http::Method;
use sundry::{Error, Result};

use crate::call::Call;
use crate::reply::{self, Response};
use crate::route::{Entrance, Route};

pub(super) fn routes() -> Vec<Route> {
    vec![
        Route::new(Method::GET, "/healthz", |call| Box::pin(health(call))).entrance(Entrance::Open),
    ]
}

async fn health(call: Call<'_>) -> Result<Response> {
    call.sundry.check_health().await.map_err(|error| {
        // Anybody may ask, so the cause goes only to the log.
        reply::log(&error);
        Error::unavailable("the store is failing; the server's log says why")
    })?;
    Ok(reply::text("ok\n"))
}
