//! What the hub's refusals mean, and what to do about each.

use std::time::Duration;

use anyhow::{Error, anyhow};

use super::http::Reply;
use super::retry::Transient;
use super::settings::{Settings, Token};

pub(crate) fn explain(reply: &Reply, repo: &str, revision: &str, settings: &Settings) -> Error {
    let status = reply.status;
    if let (401 | 403, Token::Withheld(why)) = (status, &settings.token) {
        return anyhow!("{repo} is private, gated or missing ({status}), and your token was not sent: {why}");
    }
    match (status, reply.last("x-error-code")) {
        (_, Some("GatedRepo")) => anyhow!(
            "{repo} is gated ({status}); accept its terms on its hub page, and set HF_TOKEN to that account's token"
        ),
        (_, Some("RevisionNotFound")) => anyhow!("{repo} has no revision `{revision}` ({status}); check it"),
        (401, _) if matches!(settings.token, Token::Missing) => {
            anyhow!("{repo} is private or does not exist (401); check its name, or set HF_TOKEN")
        }
        (401, _) => anyhow!("the hub refused the token for {repo} (401); check the name, or renew HF_TOKEN"),
        (403, _) => anyhow!("access to {repo} is forbidden (403); check what HF_TOKEN and your network may read"),
        (404, Some("EntryNotFound")) => anyhow!("{repo} has no such file (404); check the name and its letter case"),
        (404, _) => anyhow!("there is no repository {repo} (404); check its name, and that HF_TOKEN may read it"),
        _ => general(reply),
    }
}

/// For a refusal that is about no repository.
pub(crate) fn general(reply: &Reply) -> Error {
    let asked = asked_wait(reply);
    let again =
        |unless: &str| asked.map_or(format!("run again {unless}"), |wait| format!("run again in {} s", wait.as_secs()));
    let failure = match reply.status {
        status @ (401 | 403) => return anyhow!("the hub refused the request ({status}); set or renew HF_TOKEN"),
        408 => Transient::new("the hub timed out (408)", again("later")),
        429 => Transient::new(
            "the hub has had too many requests (429)",
            again("in a few minutes") + ". HF_TOKEN raises the limit",
        ),
        status @ 500.. => Transient::new(format!("the hub is failing ({status})"), again("later")),
        status => return anyhow!("the hub answered with status {status}; check HF_ENDPOINT and your proxy"),
    };
    failure.lasting(asked).into()
}

/// The hub's own header reads `"api";r=0;t=55`: the requests that remain, and the seconds until there are more.
fn asked_wait(reply: &Reply) -> Option<Duration> {
    let seconds = |text: &str| text.trim().parse::<u32>().ok();
    let until_reset = |limit: &str| {
        let value = |key| limit.split(';').find_map(|part| seconds(part.trim().strip_prefix(key)?));
        value("t=").filter(|_| reply.status == 429 && value("r=") == Some(0))
    };
    let limits = reply.last("ratelimit").into_iter().flat_map(|limits| limits.split(','));
    let longest = limits.filter_map(until_reset).chain(reply.last("retry-after").and_then(seconds)).max();
    longest.map(|seconds| Duration::from_secs(seconds.into()))
}
