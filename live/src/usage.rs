//! Measured use: the metrics API, and each kubelet's summary and configuration.

use std::time::Duration;

use futures_util::{StreamExt, stream};

use crate::api::{Api, Failure, escaped};
use crate::list::Pager;
use crate::survey::{Piece, unavailable};

/// Where to look for measured memory, CPU and disk use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Usage {
    /// The metrics API, and every kubelet through the API server's proxy.
    All,
    #[default]
    Metrics,
    None,
}

const CONCURRENCY: usize = 16;
/// Kubelets are given up on when this many have failed and none has answered.
const HOPELESS: usize = 2 * CONCURRENCY;

pub(crate) async fn measure<E>(
    api: &Api,
    usage: Usage,
    nodes: &[String],
    take: &mut impl FnMut(Piece) -> Result<(), E>,
) -> Result<(), E> {
    if usage == Usage::None {
        return Ok(());
    }
    let summaries = if usage == Usage::All { kubelets(api, nodes, take).await? } else { 0 };
    if summaries > 0 && summaries == nodes.len() {
        return Ok(());
    }
    let api = api.hurried(Duration::from_secs(1), Duration::from_secs(30));
    let effects = [
        ("nodes", "nodes without a kubelet summary are judged by requests, not real use"),
        ("pods", "pods without a kubelet summary are taken to use what they request"),
    ];
    for (plural, effect) in effects {
        let path = format!("/apis/metrics.k8s.io/v1beta1/{plural}");
        match Pager::new(&api, &path).rest().await {
            Ok(pages) => pages.into_iter().try_for_each(|page| take(Piece::Usage(path.clone(), page)))?,
            // Pod metrics add little without the nodes', and one cause needs one warning.
            Err(failure) => {
                return take(Piece::Warning(unavailable(
                    &format!("list {plural}.metrics.k8s.io"),
                    &failure,
                    effect,
                )));
            }
        }
    }
    Ok(())
}

/// Returns how many nodes gave a summary.
async fn kubelets<E>(
    api: &Api,
    nodes: &[String],
    take: &mut impl FnMut(Piece) -> Result<(), E>,
) -> Result<usize, E> {
    let api = api.hurried(Duration::ZERO, Duration::from_secs(10));
    let ask = |at: usize| {
        let (api, node) = (api.clone(), nodes[at].clone());
        async move {
            let proxy = format!("/api/v1/nodes/{}/proxy", escaped(&node));
            let summary = api.get(&format!("{proxy}/stats/summary")).await?;
            Ok::<_, Failure>((summary, api.get(&format!("{proxy}/configz")).await, node))
        }
    };
    let mut answers = stream::iter(0..nodes.len()).map(ask).buffered(CONCURRENCY);
    let (mut answered, mut silent, mut unconfigured) = (0, Vec::new(), Vec::new());
    while let Some(answer) = answers.next().await {
        match answer {
            Ok((summary, config, node)) => {
                answered += 1;
                take(Piece::Usage(node.clone(), summary))?;
                match config {
                    Ok(config) => take(Piece::Usage(node, config))?,
                    Err(failure) => unconfigured.push(failure),
                }
            }
            Err(failure) => silent.push(failure),
        }
        if answered == 0 && silent.len() >= HOPELESS {
            break;
        }
    }
    let mut warn = |failure: Option<&Failure>, what, count: usize, effect| {
        let action = format!("get nodes/proxy for the kubelet {what} of {count} of {} nodes", nodes.len());
        failure.map_or(Ok(()), |failure| take(Piece::Warning(unavailable(&action, failure, effect))))
    };
    warn(silent.first(), "summary", nodes.len() - answered, "their free disk is estimated")?;
    warn(
        unconfigured.first(),
        "configuration",
        unconfigured.len(),
        "default eviction thresholds are assumed",
    )?;
    Ok(answered)
}
