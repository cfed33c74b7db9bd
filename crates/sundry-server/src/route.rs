//! The table of routes.

use std::collections::BTreeMap;

use futures_util::future::BoxFuture;
use http::Method;
use matchit::Params;
use sundry::token::Action;
use sundry::{Error, Operation, Result};

use crate::call::Call;
use crate::metrics::RouteMeter;
use crate::reply::{self, Response};

pub(crate) type Handler = for<'a> fn(Call<'a>) -> BoxFuture<'a, Result<Response>>;

/// Where a route looks for the caller's token.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Entrance {
    Bearer,
    /// uuid-queue's `?key=`, where a wrong token is 403.
    KeyInQuery,
    /// Like `Bearer`, on a route whose body names the operations.
    Batch,
    /// The route needs none.
    Open,
}

pub(crate) struct Route {
    pub method: Method,
    /// Each `{name}` in it is a field of the operation.
    pub path: &'static str,
    /// The operation that the route stands for.
    pub action: Option<Action>,
    pub entrance: Entrance,
    pub handler: Handler,
    /// Whether it takes and gives its operation's JSON. OpenAPI must be told of the others.
    pub is_plain: bool,
    pub meter: RouteMeter,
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
        Self { is_plain: true, ..route.standing_for(Action::of::<O>()) }
    }

    /// A route that stands for no one operation.
    pub fn new(method: Method, path: &'static str, handler: Handler) -> Self {
        Self {
            method,
            path,
            action: None,
            entrance: Entrance::Bearer,
            handler,
            is_plain: false,
            meter: RouteMeter::default(),
        }
    }

    /// For a request or a reply of another shape than plain JSON.
    pub fn handled_by(self, handler: Handler) -> Self {
        Self { handler, is_plain: false, ..self }
    }

    pub fn standing_for(self, action: Action) -> Self {
        Self { action: Some(action), ..self }
    }

    pub fn entrance(self, entrance: Entrance) -> Self {
        Self { entrance, ..self }
    }

    fn takes(&self, method: &Method) -> bool {
        let is_read = || self.method == Method::GET && self.action.is_none_or(|it| it.is_read);
        self.method == method || (method == Method::HEAD && is_read())
    }
}

pub(crate) struct Routes {
    pub all: Vec<Route>,
    by_path: matchit::Router<Vec<usize>>,
}

pub(crate) enum Found<'a> {
    Route(&'a Route, Params<'a, 'a>),
    OtherMethods(Vec<&'a Route>, Params<'a, 'a>),
    Nothing,
}

impl<'a> Found<'a> {
    pub fn route(&self) -> Option<&'a Route> {
        if let Self::Route(route, _) = self { Some(route) } else { None }
    }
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
            None => Found::OtherMethods(routes.collect(), found.params),
        }
    }
}

/// The methods of `routes`, as the value of an `Allow` header.
pub(crate) fn methods(routes: &[&Route]) -> String {
    routes.iter().map(|route| route.method.as_str()).collect::<Vec<_>>().join(", ")
}
