//! `/healthz` and Prometheus `/metrics`.

use std::convert::Infallible;
use std::fmt::Write;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use http::{Response, StatusCode, header};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;

const LATENCY_BUCKETS: [f64; 10] = [0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 120.0];

#[derive(Default)]
pub(super) struct Metrics(Mutex<Figures>);

#[derive(Default)]
pub(super) struct Figures {
    pub(super) leader: bool,
    pub(super) synced: bool,
    pub(super) unplaced: usize,
    pub(super) batches: u64,
    pub(super) bound: u64,
    pub(super) steered: u64,
    pub(super) failed: u64,
    pub(super) preempted: u64,
    pub(super) held: usize,
    pub(super) lost_watches: u64,
    pub(super) building: Duration,
    pub(super) solving: Duration,
    pub(super) writing: Duration,
    latencies: [u64; LATENCY_BUCKETS.len()],
    latency_count: u64,
    latency_sum: Duration,
}

impl Metrics {
    pub(super) fn figures(&self) -> MutexGuard<'_, Figures> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) async fn serve(self: Arc<Self>, listener: TcpListener) {
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                // Out of file descriptors, most likely.
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let metrics = self.clone();
            let service = service_fn(move |request| {
                std::future::ready(Ok::<_, Infallible>(metrics.answer(request.uri().path())))
            });
            tokio::spawn(
                http1::Builder::new()
                    .timer(TokioTimer::new())
                    .serve_connection(TokioIo::new(stream), service),
            );
        }
    }

    fn answer(&self, path: &str) -> Response<String> {
        let (status, body) = match path {
            // Healthy also while the API server is away: a restart would not bring it back.
            "/healthz" => (StatusCode::OK, "ok\n".to_owned()),
            "/metrics" => (StatusCode::OK, self.figures().exposition()),
            _ => (StatusCode::NOT_FOUND, "try /healthz or /metrics\n".to_owned()),
        };
        let mut response = Response::new(body);
        *response.status_mut() = status;
        let media_type = header::HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8");
        response.headers_mut().insert(header::CONTENT_TYPE, media_type);
        response
    }
}

impl Figures {
    pub(super) fn observe_latency(&mut self, latency: Duration) {
        for (count, bound) in self.latencies.iter_mut().zip(LATENCY_BUCKETS) {
            *count += u64::from(latency.as_secs_f64() <= bound);
        }
        self.latency_count += 1;
        self.latency_sum += latency;
    }

    fn exposition(&self) -> String {
        let series = [
            ("leader", "1 while this replica holds the Lease.", f64::from(self.leader)),
            ("synced", "1 while every watch is current.", f64::from(self.synced)),
            ("unplaced_pods", "Pods that the last batch left waiting.", self.unplaced as f64),
            ("held_pods", "Waiting pods for which room is kept.", self.held as f64),
            ("batches_total", "Batches solved.", self.batches as f64),
            ("pods_bound_total", "Pods bound directly.", self.bound as f64),
            ("pods_steered_total", "Gated pods handed to their scheduler.", self.steered as f64),
            ("pods_failed_total", "Placements that were refused or had gone stale.", self.failed as f64),
            ("pods_preempted_total", "Pods evicted for pods of higher priority.", self.preempted as f64),
            ("watches_lost_total", "Watches that broke and needed a new list.", self.lost_watches as f64),
            ("build_seconds_total", "Time spent building the cluster.", self.building.as_secs_f64()),
            ("solve_seconds_total", "Time spent solving and verifying.", self.solving.as_secs_f64()),
            ("write_seconds_total", "Time spent waiting for bindings.", self.writing.as_secs_f64()),
        ];
        let mut text = String::new();
        let heading = |name: &str, help: &str, kind: &str| {
            format!("# HELP stowage_{name} {help}\n# TYPE stowage_{name} {kind}\n")
        };
        for (name, help, value) in series {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            let _ = writeln!(text, "{}stowage_{name} {value}", heading(name, help, kind));
        }
        let name = "placement_latency_seconds";
        text +=
            &heading(name, "From first seeing a pod to the end of the batch that placed it.", "histogram");
        for (count, bound) in self.latencies.iter().zip(LATENCY_BUCKETS) {
            let _ = writeln!(text, "stowage_{name}_bucket{{le=\"{bound}\"}} {count}");
        }
        let _ = writeln!(text, "stowage_{name}_bucket{{le=\"+Inf\"}} {}", self.latency_count);
        let _ = writeln!(text, "stowage_{name}_sum {}", self.latency_sum.as_secs_f64());
        let _ = writeln!(text, "stowage_{name}_count {}", self.latency_count);
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn latency_buckets_are_cumulative() {
        let mut figures = Figures::default();
        for millis in [40, 400, 200_000] {
            figures.observe_latency(Duration::from_millis(millis));
        }
        let text = figures.exposition();
        for sample in
            ["{le=\"0.05\"} 1", "{le=\"0.5\"} 2", "{le=\"120\"} 2", "{le=\"+Inf\"} 3", "_sum 200.44"]
        {
            assert!(text.contains(sample), "{sample} is not in {text}");
        }
    }
}
