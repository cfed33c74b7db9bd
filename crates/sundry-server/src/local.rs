//! Keeps a server with no token to this machine. Listening on loopback is not enough, since a
//! web page or a proxy on the machine can carry a stranger's request to it.

use std::net::IpAddr;

use http::header::{HOST, ORIGIN};
use http::request::Parts;
use sundry::{Error, ErrorKind, Result};

pub(crate) fn check(head: &Parts) -> Result<()> {
    let host = head.headers.get(HOST).map(|host| host.as_bytes());
    for (name, value) in &head.headers {
        let value = value.as_bytes();
        let cause = match name.as_str() {
            "host" if !is_loopback(value) => "the Host is not this machine",
            _ if name == ORIGIN && value.strip_prefix(b"http://") != host => {
                "another site sent this"
            }
            // A browser sends no Origin for an image or a link, and a GET can take a name.
            "sec-fetch-site" if value.ends_with(b"-site") && head.uri.path() != "/" => {
                "another site sent this"
            }
            name if name == "forwarded"
                || name == "x-real-ip"
                || name.starts_with("x-forwarded-") =>
            {
                "a proxy forwarded this"
            }
            _ => continue,
        };
        let message = format!("{cause}; to serve more than this machine, set SUNDRY_TOKEN");
        return Err(Error::new(ErrorKind::Forbidden, message));
    }
    Ok(())
}

fn is_loopback(authority: &[u8]) -> bool {
    let authority = str::from_utf8(authority).unwrap_or_default();
    let host = authority.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix(':');
    let host = host.unwrap_or(authority).trim_start_matches('[').trim_end_matches(']');
    host == "127.0.0.1"
        || host.eq_ignore_ascii_case("localhost")
        || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}
