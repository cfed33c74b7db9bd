//! Who is calling, and what they may do. Every door asks here, once for each operation.

mod caller;
mod condition;
mod local;
mod public;

use std::borrow::Cow;
use std::time::Duration;

pub(crate) use caller::{Caller, Who};
use http::header::{AUTHORIZATION, ORIGIN};
use http::request::Parts;
use matchit::Params;
pub(crate) use public::Public;
use sundry::token::{Fingerprint, Verifier, is_scoped};
use sundry::{Error, ErrorKind, Result, Sundry};

use crate::app::Config;
use crate::call::query;
use crate::route::{Entrance, Route};

const MIN_TOKEN_BYTES: usize = 16;
/// With the 2 seconds for which a token is trusted, this keeps a revocation within 5.
const RECHECK: Duration = Duration::from_secs(2);

pub(crate) struct Access {
    root: Option<Fingerprint>,
    verifier: Verifier,
    pub public: Public,
}

impl Access {
    pub async fn new(sundry: &Sundry, config: Config) -> Result<Self> {
        config.root_token.as_deref().map(check_root_token).transpose()?;
        Ok(Self {
            root: config.root_token.as_deref().map(Fingerprint::of),
            verifier: Verifier::new(sundry)?,
            public: Public::open(sundry, config.public).await?,
        })
    }

    /// Whether the server is for this machine alone.
    pub fn is_local(&self) -> bool {
        self.root.is_none()
    }

    /// Refuses a request that a server with no token must not look at.
    pub fn screen(&self, head: &Parts) -> Result<local::Origin> {
        if self.is_local() { local::check(head) } else { Ok(local::Origin::default()) }
    }

    /// Finds the caller. One who has no token is turned away here, before any body is read,
    /// unless the route is public.
    pub async fn identify(
        &self,
        route: &Route,
        params: &Params<'_, '_>,
        head: &Parts,
    ) -> Result<Caller<'_>> {
        let origin = self.screen(head)?;
        let is_public = || self.public.opens(route, params);
        let refusal = match route.entrance {
            Entrance::KeyInQuery => ErrorKind::Forbidden,
            _ => ErrorKind::Unauthorized,
        };
        let who = match token(route, head) {
            _ if origin.is_another_site => {
                let is_link =
                    route.entrance == Entrance::Open && !head.headers.contains_key(ORIGIN);
                if !is_link && !is_public() {
                    origin.refuse_another_site()?;
                }
                Who::Anybody
            }
            _ if route.entrance == Entrance::Open => Who::Anybody,
            // This counts with no root token too, so that a scoped one can be tried out.
            Some(text) if is_scoped(&text) => {
                let token = self.verifier.verify(&text).await;
                let token = token.map_err(|cause| hide_cause(Error::unavailable(cause)))?;
                Who::Token(token.ok_or_else(|| Error::new(refusal, WRONG_TOKEN))?)
            }
            _ if self.is_local() => Who::Root,
            Some(text) if self.root == Some(Fingerprint::of(&text)) => Who::Root,
            Some(_) => return Err(Error::new(refusal, WRONG_TOKEN)),
            _ if is_public() => Who::Anybody,
            _ => return Err(Error::new(refusal, NO_TOKEN)),
        };
        Ok(Caller { who, public: Some(&self.public) })
    }

    /// Returns once the request's scoped token has ended, so that no long wait outlives it.
    pub async fn revocation(&self, route: &Route, head: &Parts) -> Error {
        loop {
            tokio::time::sleep(RECHECK).await;
            let text = token(route, head).unwrap_or_default();
            if matches!(self.verifier.verify(&text).await, Ok(None)) {
                return Error::new(ErrorKind::Unauthorized, "the token ended during the request");
            }
        }
    }
}

const NO_TOKEN: &str = "this needs a token, as in `Authorization: Bearer …`";
const WRONG_TOKEN: &str = "the token is wrong, has expired or was revoked";

fn check_root_token(token: &str) -> Result<()> {
    let is_sendable =
        token.bytes().all(|byte| matches!(byte, b' '..=b'~')) && token.trim() == token;
    let cause = match () {
        () if token.len() < MIN_TOKEN_BYTES => {
            format!("needs at least {MIN_TOKEN_BYTES} characters")
        }
        () if !is_sendable => "must be printable ASCII, with no space at its ends".to_owned(),
        () if is_scoped(token) => "cannot be a scoped token, which a client holds".to_owned(),
        () => return Ok(()),
    };
    Err(Error::invalid(format!("the root token {cause}; make one with `openssl rand -hex 24`")))
}

fn token<'a>(route: &Route, head: &'a Parts) -> Option<Cow<'a, str>> {
    if route.entrance == Entrance::KeyInQuery
        && let Some((_, token)) = query(head).flatten().find(|(name, _)| name == "key")
    {
        return Some(token);
    }
    let (scheme, token) = head.headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().into())
}

/// An error as a stranger gets to see it. The cause of a failure can name paths and hosts, so it
/// goes only to the log. The kind stays, since it tells whether to try again.
pub(crate) fn hide_cause(error: Error) -> Error {
    let what = match error.kind() {
        kind if kind.status() < 500 => return error,
        ErrorKind::OutcomeUnknown => "the write may have landed",
        ErrorKind::Unavailable => "this cannot be done now",
        _ => "this failed",
    };
    crate::reply::log(&error);
    Error::new(error.kind(), format_args!("{what}; the server's log says why"))
}
