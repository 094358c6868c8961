//! Process-wide plumbing for async code.

use tokio::runtime::{Handle, RuntimeFlavor};

/// For threads that evaluate expressions, which recurses as deep as they are.
pub const STACK_BYTES: usize = 32 << 20;

/// Runs disk or CPU work without holding up other tasks. Unlike spawned work it can borrow, and
/// a cancelled request cannot leave it running behind a released lock.
pub fn blocking<T>(work: impl FnOnce() -> T) -> T {
    match Handle::current().runtime_flavor() {
        RuntimeFlavor::MultiThread => tokio::task::block_in_place(work),
        _ => work(),
    }
}

/// Like [`blocking`], but a few rows are not worth handing the thread's other tasks away.
pub fn computing<T>(rows: u64, work: impl FnOnce() -> T) -> T {
    if rows < 20_000 { work() } else { blocking(work) }
}

/// An HTTP client for `url`. A proxy from the environment cannot reach this machine's loopback.
pub fn http_client(url: &reqwest::Url) -> crate::Result<reqwest::Client> {
    let client = reqwest::Client::builder().connect_timeout(std::time::Duration::from_secs(5));
    let client = if url.host_str().is_some_and(is_loopback) { client.no_proxy() } else { client };
    client.build().map_err(crate::Error::internal)
}

/// `host` is as in a URL, without a port.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_start_matches('[').trim_end_matches(']').parse::<std::net::IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}
