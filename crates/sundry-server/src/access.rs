//! Who is calling, and what they may do. Every door asks here, once for each operation.

use std::borrow::Cow;

use http::header::AUTHORIZATION;
use http::request::Parts;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use sundry::operation::AnyOperation;
use sundry::{Error, ErrorKind, Result, Sundry};

use crate::app::Config;
use crate::call::query;
use crate::route::{Entrance, Route};

const MIN_TOKEN_BYTES: usize = 16;

pub(crate) struct Access {
    root_hash: Option<[u8; 32]>,
}

pub(crate) enum Caller {
    Root,
    /// On a route that needs no token.
    Nobody,
}

impl Access {
    pub fn new(config: &Config) -> Result<Self> {
        if config.root_token.as_ref().is_some_and(|token| token.len() < MIN_TOKEN_BYTES) {
            return Err(Error::invalid(format!(
                "the root token needs at least {MIN_TOKEN_BYTES} characters; make one with \
                 `openssl rand -hex 24`"
            )));
        }
        Ok(Self { root_hash: config.root_token.as_ref().map(|token| Sha256::digest(token).into()) })
    }

    /// Whether the server is for this machine alone.
    pub fn is_local(&self) -> bool {
        self.root_hash.is_none()
    }

    /// Refuses a request that a server with no token must not look at.
    pub fn screen(&self, head: &Parts) -> Result<()> {
        if self.is_local() { crate::local::check(head) } else { Ok(()) }
    }

    pub async fn identify(&self, route: &Route, head: &Parts) -> Result<Caller> {
        let Some(root_hash) = &self.root_hash else { return Ok(Caller::Root) };
        let (token, refusal) = match route.entrance {
            Entrance::Open => return Ok(Caller::Nobody),
            Entrance::Bearer => (bearer(head), ErrorKind::Unauthorized),
            Entrance::KeyInQuery => {
                let key = query(head).flatten().find(|(name, _)| name == "key");
                (key.map(|(_, token)| token).or_else(|| bearer(head)), ErrorKind::Forbidden)
            }
        };
        match token {
            Some(token) if Sha256::digest(&*token).ct_eq(root_hash).into() => Ok(Caller::Root),
            Some(_) => Err(Error::new(refusal, "the token is wrong")),
            None => Err(Error::new(refusal, "this needs a token, as in `Authorization: Bearer …`")),
        }
    }
}

fn bearer(head: &Parts) -> Option<Cow<'_, str>> {
    let (scheme, token) = head.headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().into())
}

impl Caller {
    /// The store, in the namespace that the request names. A server that was given a namespace
    /// serves no other.
    pub fn enter<'a>(&self, sundry: &'a Sundry, head: &Parts) -> Result<Cow<'a, Sundry>> {
        let Some(asked) = head.headers.get("sundry-namespace") else {
            return Ok(Cow::Borrowed(sundry));
        };
        let (asked, own) = (String::from_utf8_lossy(asked.as_bytes()), sundry.namespace());
        if !own.is_empty() && asked != own {
            let message = format!("this server serves only the namespace {own}");
            return Err(Error::new(ErrorKind::Forbidden, message));
        }
        sundry.in_namespace(&asked).map(Cow::Owned)
    }

    pub fn permit(&self, operation: &mut dyn AnyOperation) -> Result<()> {
        match self {
            Self::Root => Ok(()),
            Self::Nobody => Err(Error::new(
                ErrorKind::Unauthorized,
                format!("{} needs a token", operation.name()),
            )),
        }
    }
}
