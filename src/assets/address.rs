//! Web addresses.

use anyhow::{Context, Result, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::{Host, Url};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

fn is_on_the_web(address: &Url) -> bool {
    matches!(address.scheme(), "http" | "https")
}

pub(crate) fn web_address(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(is_on_the_web)
}

/// Text as one part of an address's path.
pub(crate) fn escape(part: &str) -> String {
    utf8_percent_encode(part, RESERVED).to_string()
}

/// A path with each of its parts escaped.
pub(crate) fn escape_path(path: &str) -> String {
    path.split('/').map(escape).collect::<Vec<_>>().join("/")
}

pub(crate) fn redirected(from: &Url, location: &str) -> Result<Url> {
    let to = from.join(location).ok().filter(is_on_the_web);
    let to = to.with_context(|| format!("{} redirects to something that is not a web address", host(from)))?;
    ensure!(from.scheme() == "http" || to.scheme() == "https", "{} redirects to an unencrypted address", host(from));
    Ok(to)
}

pub(crate) fn host(address: &Url) -> &str {
    address.host_str().unwrap_or_default()
}

/// Whether what is sent there is encrypted, or never leaves this machine.
pub(crate) fn is_private(address: &Url) -> bool {
    address.scheme() == "https" || is_loopback(address)
}

pub(crate) fn is_loopback(address: &Url) -> bool {
    match address.host() {
        Some(Host::Ipv4(ip)) => ip.is_loopback(),
        Some(Host::Ipv6(ip)) => ip.is_loopback(),
        name => name == Some(Host::Domain("localhost")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_encryption_or_this_machine_is_private() {
        let private = |text| is_private(&web_address(text).unwrap());
        assert!(
            ["https://hub.test", "HTTPS://hub.test", "http://localhost:80", "http://[::1]"].into_iter().all(private)
        );
        let open = ["http://hub.test", "http://10.0.0.1", "http://localhost.hub.test", "http://127.0.0.1@hub.test"];
        assert!(!open.into_iter().any(private));
    }

    #[test]
    fn redirects_resolve_and_keep_encryption() {
        let from = web_address("https://hub.test/a/b?x=1").unwrap();
        for (location, to) in
            [("/c?y", "https://hub.test/c?y"), ("c", "https://hub.test/a/c"), ("//cdn.test/c", "https://cdn.test/c")]
        {
            assert_eq!(redirected(&from, location).unwrap().as_str(), to);
        }
        assert!(redirected(&from, "http://hub.test/c").unwrap_err().to_string().contains("unencrypted"));
    }
}
