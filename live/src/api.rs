//! Raw JSON requests to the API server, with back-off.

use std::fmt;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{Method, Request, Response, header};
use k8s_openapi::jiff::Timestamp;
use kube::client::Body;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Error;

/// How long one request is tried again for: enough for an API server to restart.
const PATIENCE: Duration = Duration::from_secs(45);
/// A little more than the API server's own limit on a request.
const TIMEOUT: Duration = Duration::from_secs(70);
/// The query that makes a write a rehearsal.
pub(crate) const DRY_RUN: &str = "?dryRun=All";
/// How often a write is rebuilt for an object that keeps changing.
pub(crate) const CONFLICT_TRIES: usize = 8;

#[derive(Clone)]
pub(crate) struct Api {
    client: kube::Client,
    patience: Duration,
    timeout: Duration,
}

/// A request that did not succeed.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    /// `None` if no answer came, so that a write may or may not have happened.
    pub(crate) code: Option<u16>,
    pub(crate) message: String,
    /// A disruption budget refused an eviction.
    pub(crate) by_budget: bool,
    retry_after: Duration,
}

impl Failure {
    pub(crate) fn unanswered(message: impl Into<String>) -> Self {
        Self { code: None, message: message.into(), by_budget: false, retry_after: Duration::ZERO }
    }

    pub(crate) fn is(&self, code: u16) -> bool {
        self.code == Some(code)
    }

    /// Whether the same request may succeed later.
    pub(crate) fn is_transient(&self) -> bool {
        !self.by_budget && !self.is_denial() && self.code.is_none_or(|code| code == 429 || code >= 500)
    }

    /// An admission webhook or policy said no, which it may do under any status code.
    pub(crate) fn is_denial(&self) -> bool {
        ["denied the request", "denied request"].iter().any(|words| self.message.contains(words))
    }

    pub(crate) fn during(self, action: impl Into<String>) -> Error {
        Error::Request { action: action.into(), cause: self.to_string() }
    }

    fn from_status(code: u16, retry_after: Duration, body: &[u8]) -> Self {
        let status: Value = serde_json::from_slice(body).unwrap_or_default();
        let mut causes = status["details"]["causes"].as_array().into_iter().flatten();
        let budget = causes.find(|cause| cause["reason"] == "DisruptionBudget");
        let message = match budget.unwrap_or(&status)["message"].as_str() {
            Some(message) => message.to_owned(),
            None => String::from_utf8_lossy(body).trim().chars().take(200).collect(),
        };
        // The API server reports overlapping budgets as an internal error, with no cause.
        let by_budget = budget.is_some() || message.contains("more than one PodDisruptionBudget");
        Self { code: Some(code), message, by_budget, retry_after }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.code {
            Some(code) => write!(f, "{} (HTTP {code})", self.message),
            None => f.write_str(&self.message),
        }
    }
}

/// An error with its sources, since the outermost seldom names the cause.
pub(crate) fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

/// Makes a name safe as one segment of a path or one value of a query.
pub(crate) fn escaped(text: &str) -> impl fmt::Display {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, RESERVED)
}

/// Unix seconds.
pub(crate) fn now() -> i64 {
    Timestamp::now().as_second()
}

/// The present as the API writes it.
pub(crate) fn timestamp() -> String {
    format!("{:.0}", Timestamp::now())
}

/// Waits that double, with jitter so that concurrent requests do not return together.
pub(crate) struct Backoff(Duration);

impl Backoff {
    pub(crate) fn new() -> Self {
        Self(Duration::from_millis(100))
    }

    pub(crate) fn next(&mut self) -> Duration {
        let wait = self.0.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.0 = (self.0 * 2).min(Duration::from_secs(4));
        wait
    }
}

impl Api {
    pub(crate) fn new(client: kube::Client) -> Self {
        Self { client, patience: PATIENCE, timeout: TIMEOUT }
    }

    /// For requests that are worth little if they come late.
    pub(crate) fn hurried(&self, patience: Duration, timeout: Duration) -> Self {
        Self { client: self.client.clone(), patience, timeout }
    }

    pub(crate) async fn get(&self, path: &str) -> Result<Bytes, Failure> {
        self.call(Method::GET, path, "application/json", None).await
    }

    pub(crate) async fn get_json<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        parse(&self.get(path).await?)
    }

    pub(crate) async fn post(&self, path: &str, body: &Value) -> Result<Bytes, Failure> {
        self.call(Method::POST, path, "application/json", Some(body)).await
    }

    pub(crate) async fn put(&self, path: &str, body: &Value) -> Result<Bytes, Failure> {
        self.call(Method::PUT, path, "application/json", Some(body)).await
    }

    /// Lists in `body` replace the object's.
    pub(crate) async fn merge(&self, path: &str, body: &Value) -> Result<Bytes, Failure> {
        self.call(Method::PATCH, path, "application/merge-patch+json", Some(body)).await
    }

    /// Lists in `body` are merged into the object's by key.
    pub(crate) async fn merge_by_key(&self, path: &str, body: &Value) -> Result<Bytes, Failure> {
        self.call(Method::PATCH, path, "application/strategic-merge-patch+json", Some(body)).await
    }

    /// One attempt at a response that is read as it arrives.
    pub(crate) async fn stream(&self, path: &str) -> Result<Body, Failure> {
        self.in_time(self.open(Method::GET, path, "application/json", None)).await.map(Response::into_body)
    }

    /// Every write of this crate carries a precondition or a fixed name, so repeating it is safe.
    async fn call(
        &self,
        method: Method,
        path: &str,
        media_type: &str,
        body: Option<&Value>,
    ) -> Result<Bytes, Failure> {
        let deadline = Instant::now() + self.patience;
        let mut backoff = Backoff::new();
        loop {
            let attempt = async {
                let response = self.open(method.clone(), path, media_type, body).await?;
                response.into_body().collect_bytes().await.map_err(|e| Failure::unanswered(describe(&e)))
            };
            match self.in_time(attempt).await {
                Err(failure) if failure.is_transient() && Instant::now() < deadline => {
                    tokio::time::sleep(backoff.next().max(failure.retry_after.min(self.patience))).await;
                }
                result => return result,
            }
        }
    }

    async fn in_time<T>(&self, request: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        let late = |_| Err(Failure::unanswered(format!("no answer in {} s", self.timeout.as_secs())));
        tokio::time::timeout(self.timeout, request).await.unwrap_or_else(late)
    }

    async fn open(
        &self,
        method: Method,
        path: &str,
        media_type: &str,
        body: Option<&Value>,
    ) -> Result<Response<Body>, Failure> {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::ACCEPT, "application/json")
            .header(header::CONTENT_TYPE, media_type)
            .header(header::USER_AGENT, concat!("stowage/", env!("CARGO_PKG_VERSION")))
            .body(body.map_or_else(Body::empty, |body| body.to_string().into_bytes().into()))
            .map_err(|e| Failure::unanswered(describe(&e)))?;
        let response = self.client.send(request).await.map_err(|e| Failure::unanswered(describe(&e)))?;
        if response.status().is_success() {
            return Ok(response);
        }
        let code = response.status().as_u16();
        let seconds = response.headers().get(header::RETRY_AFTER).and_then(|v| v.to_str().ok()?.parse().ok());
        let body = response.into_body().collect_bytes().await.unwrap_or_default();
        Err(Failure::from_status(code, Duration::from_secs(seconds.unwrap_or(0)), &body))
    }
}

pub(crate) fn parse<'a, T: serde::Deserialize<'a>>(json: &'a [u8]) -> Result<T, Failure> {
    serde_json::from_slice(json).map_err(|e| Failure::unanswered(format!("the answer is not readable: {e}")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn failure(code: u16, status: Value) -> Failure {
        Failure::from_status(code, Duration::ZERO, status.to_string().as_bytes())
    }

    #[test]
    fn a_budget_is_told_from_rate_limiting_and_server_errors() {
        let cause = json!({"reason": "DisruptionBudget", "message": "web needs 2 healthy pods"});
        let refused = failure(429, json!({"message": "Cannot evict", "details": {"causes": [cause]}}));
        assert!(refused.by_budget && !refused.is_transient());
        assert_eq!(refused.message, "web needs 2 healthy pods");
        assert!(failure(500, json!({"message": "This pod has more than one PodDisruptionBudget"})).by_budget);
        assert!(failure(429, json!({"message": "Too many requests"})).is_transient());
        assert!(failure(503, json!("no upstream")).is_transient());
        let denial = json!({"message": "admission webhook \"vm.example.com\" denied the request: migrating"});
        assert!(!failure(429, denial).is_transient());
        assert!(!failure(403, json!({"message": "forbidden"})).is_transient());
    }

    #[test]
    fn a_name_cannot_leave_its_path_segment() {
        assert_eq!(escaped("a.b-c/d?e=f").to_string(), "a.b-c%2Fd%3Fe%3Df");
    }
}
