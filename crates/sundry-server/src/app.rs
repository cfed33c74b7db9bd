//! From a request to its reply: the route, the caller, the handler.

use std::sync::Arc;

use bytes::Bytes;
use http::header::ALLOW;
use http::request::Parts;
use http::{HeaderValue, Request};
use sundry::{Error, ErrorKind, Result, Sundry};

use crate::access::Access;
use crate::body::{Body, Budget};
use crate::call::Call;
use crate::reply::{self, Response};
use crate::route::{Found, Routes};

/// How a server is run. Set what you need, and take the rest from [`Default`].
#[derive(Clone, Default)]
pub struct Config {
    /// The token that may do everything. Without one, only this machine is served.
    pub root_token: Option<String>,
}

/// The routes and the access rules over one store, with no socket. Clones share it.
#[derive(Clone)]
pub struct App(pub(crate) Arc<State>);

pub(crate) struct State {
    pub sundry: Sundry,
    pub routes: Routes,
    pub access: Access,
    pub budget: Budget,
}

impl App {
    /// An app over `sundry`, which must reach its store directly.
    pub async fn new(sundry: Sundry, config: Config) -> Result<Self> {
        if !sundry.is_direct() {
            return Err(Error::invalid("a server needs a store of its own, not another server"));
        }
        let access = Access::new(&config)?;
        let routes = Routes::new(crate::routes::all())?;
        Ok(Self(Arc::new(State { sundry, routes, access, budget: Budget::default() })))
    }

    /// The store that this app serves.
    pub fn sundry(&self) -> &Sundry {
        &self.0.sundry
    }

    /// Answers one request.
    pub async fn handle<B>(&self, request: Request<B>) -> http::Response<Bytes>
    where
        B: hyper::body::Body<Data = Bytes, Error: std::fmt::Display> + Send + 'static,
    {
        let (head, body) = request.into_parts();
        self.dispatch(&head, Body::new(body)).await.unwrap_or_else(|error| reply::error(&error))
    }

    async fn dispatch(&self, head: &Parts, body: Body) -> Result<Response> {
        let state = &*self.0;
        state.access.screen(head)?;
        let (route, params) = match state.routes.find(&head.method, head.uri.path()) {
            Found::Route(route, params) => (route, params),
            Found::OtherMethods(allowed) => return wrong_method(head, &allowed),
            Found::Nothing => {
                return Err(Error::not_found("there is no such route; /openapi.json lists them"));
            }
        };
        let caller = state.access.identify(route, head).await?;
        let sundry = caller.enter(&state.sundry, head)?;
        (route.handler)(Call { state, head, params, caller, sundry, body }).await
    }
}

fn wrong_method(head: &Parts, allowed: &str) -> Result<Response> {
    let message = format!("this route takes {allowed}, not {}", head.method);
    let mut response = reply::error(&Error::new(ErrorKind::MethodNotAllowed, message));
    response.headers_mut().insert(ALLOW, HeaderValue::try_from(allowed).map_err(Error::internal)?);
    Ok(response)
}
