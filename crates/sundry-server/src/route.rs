//! The table of routes.

use std::collections::BTreeMap;

use futures_util::future::BoxFuture;
use http::Method;
use matchit::Params;
use sundry::operation::Effect;
use sundry::{Error, Operation, Result};

use crate::call::Call;
use crate::reply::{self, Response};

pub(crate) type Handler = for<'a> fn(Call<'a>) -> BoxFuture<'a, Result<Response>>;

/// Where a route looks for the caller's token.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Entrance {
    Bearer,
    /// uuid-queue's `?key=`, where a wrong token is 403.
    KeyInQuery,
    /// The route needs none.
    Open,
}

pub(crate) struct Route {
    pub method: Method,
    /// Each `{name}` in it is a field of the operation.
    pub path: &'static str,
    /// The name of the operation that the route stands for.
    pub operation: Option<&'static str>,
    pub entrance: Entrance,
    pub handler: Handler,
    answers_head: bool,
}

impl Route {
    /// A route that reads an `O` from the path, the query and a JSON body, and answers in JSON.
    pub fn to<O: Operation>(method: Method, path: &'static str) -> Self {
        let route = Self::new(method, path, |mut call| {
            Box::pin(async move {
                let operation: O = call.parse().await?;
                reply::json(&call.run(operation).await?)
            })
        });
        Self { operation: Some(O::NAME), answers_head: O::EFFECT == Effect::Read, ..route }
    }

    /// A route that stands for no one operation.
    pub fn new(method: Method, path: &'static str, handler: Handler) -> Self {
        Self {
            method,
            path,
            operation: None,
            entrance: Entrance::Bearer,
            handler,
            answers_head: true,
        }
    }

    /// For a request or a reply of another shape than plain JSON.
    pub fn handled_by(self, handler: Handler) -> Self {
        Self { handler, ..self }
    }

    pub fn entrance(self, entrance: Entrance) -> Self {
        Self { entrance, ..self }
    }

    fn takes(&self, method: &Method) -> bool {
        self.method == method
            || (method == Method::HEAD && self.method == Method::GET && self.answers_head)
    }
}

pub(crate) struct Routes {
    pub all: Vec<Route>,
    by_path: matchit::Router<Vec<usize>>,
}

pub(crate) enum Found<'a> {
    Route(&'a Route, Params<'a, 'a>),
    /// The value of an `Allow` header.
    OtherMethods(String),
    Nothing,
}

impl Routes {
    pub fn new(all: Vec<Route>) -> Result<Self> {
        let mut paths = BTreeMap::<_, Vec<_>>::new();
        all.iter()
            .enumerate()
            .for_each(|(at, route)| paths.entry(route.path).or_default().push(at));
        let mut by_path = matchit::Router::new();
        for (path, routes) in paths {
            by_path.insert(path, routes).map_err(Error::internal)?;
        }
        Ok(Self { all, by_path })
    }

    pub fn find<'a>(&'a self, method: &Method, path: &'a str) -> Found<'a> {
        let Ok(found) = self.by_path.at(path) else { return Found::Nothing };
        let routes = found.value.iter().map(|&at| &self.all[at]);
        match routes.clone().find(|route| route.takes(method)) {
            Some(route) => Found::Route(route, found.params),
            None => Found::OtherMethods(
                routes.map(|route| route.method.as_str()).collect::<Vec<_>>().join(", "),
            ),
        }
    }
}
