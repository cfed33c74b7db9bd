//! The tower layer for rate limits.

use std::convert::Infallible;

use http::request::Parts;
use http::{Request, Response};
use tower::{Layer, ServiceExt, service_fn};

use crate::fixture::{Fixture, LONG, manual_clock};

#[tokio::test]
async fn requests_over_the_limit_never_reach_the_service() {
    let store = Fixture::open("memory://", manual_clock()).await;
    let user = |request: &Parts| request.uri.query().unwrap_or_default().to_owned();
    let greet = service_fn(|_: Request<()>| async { Ok::<_, Infallible>(Response::new("hello")) });
    let service = store.sundry.limiter(["1/1h"]).unwrap().layer(user).layer(greet);
    let get = async |uri| {
        let response = service.clone().oneshot(Request::get(uri).body(()).unwrap()).await.unwrap();
        let retry_after = response.headers().get("retry-after").cloned();
        (response.status().as_u16(), retry_after, response.into_body())
    };

    assert_eq!(get("/?a").await, (200, None, "hello"));
    assert_eq!(get("/?a").await, (429, Some(3600.into()), ""));
    assert_eq!(get("/?b").await, (200, None, "hello"));
    assert_eq!(get("/").await, (400, None, ""));
    store.pass(LONG).await;
    assert_eq!(get("/?a").await, (200, None, "hello"));
}
