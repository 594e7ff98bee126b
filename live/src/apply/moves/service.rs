//! What a pod's controller says about the service that the pod is a replica of.

use std::time::Duration;

use serde_json::Value;

use crate::GATE;
use crate::api::{Api, Failure, escaped};
use crate::pod::LivePod;

#[derive(Clone, Debug)]
pub(super) struct Service {
    /// How many pods the pod's own controller should have, if that could be read.
    pub(super) replicas: Option<u64>,
    pub(super) is_rolling_out: bool,
    /// Why it cannot run one replica more for a while.
    pub(super) no_surge: Option<&'static str>,
    /// How long a new pod must be ready before it counts.
    pub(super) min_ready: Duration,
    /// Its new pods wait for stowage.
    pub(super) waits_for_us: bool,
}

impl Service {
    /// What the pod alone tells.
    pub(super) fn unknown(pod: &LivePod, no_surge: &'static str) -> Self {
        Self {
            replicas: None,
            is_rolling_out: false,
            no_surge: Some(no_surge),
            min_ready: Duration::ZERO,
            waits_for_us: pod.ours || (pod.steered_to.is_some() && !pod.gated_by_policy),
        }
    }

    pub(super) async fn read(api: &Api, pod: &LivePod) -> Result<Self, Failure> {
        let get = async |kind: &str, name: &str| -> Result<Value, Failure> {
            let (namespace, plural) = (escaped(&pod.key.0), kind.to_lowercase() + "s");
            api.get_json(&format!("/apis/apps/v1/namespaces/{namespace}/{plural}/{}", escaped(name))).await
        };
        let unknown = Self::unknown(pod, NOT_A_DEPLOYMENT);
        if !matches!(&*pod.owner_kind, "ReplicaSet" | "StatefulSet") {
            return Ok(unknown);
        }
        let read = async {
            let set = get(&pod.owner_kind, &pod.owner_name).await?;
            let mut owners = set["metadata"]["ownerReferences"].as_array().into_iter().flatten();
            let name =
                owners.find(|owner| owner["kind"] == "Deployment").and_then(|owner| owner["name"].as_str());
            let deployment = match name {
                Some(name) => Some(get("Deployment", name).await?),
                None => None,
            };
            Ok::<_, Failure>(Self::of(pod, &set, deployment.as_ref()))
        };
        match read.await {
            // Other API groups have kinds of these names too.
            Err(failure) if failure.is(404) => Ok(unknown),
            result => result,
        }
    }

    fn of(pod: &LivePod, set: &Value, deployment: Option<&Value>) -> Self {
        let number = |value: &Value| value.as_u64().unwrap_or(0);
        let (top, template) = (deployment.unwrap_or(set), &set["spec"]["template"]["spec"]);
        let has_revisions = deployment.is_some() || &*pod.owner_kind == "StatefulSet";
        let strategy = &top["spec"]["strategy"];
        let surge = &strategy["rollingUpdate"]["maxSurge"];
        let mut gates = template["schedulingGates"].as_array().into_iter().flatten();
        Self {
            replicas: set["spec"]["replicas"].as_u64(),
            is_rolling_out: number(&top["status"]["observedGeneration"])
                < number(&top["metadata"]["generation"])
                || (has_revisions
                    && number(&top["status"]["updatedReplicas"]) < number(&top["status"]["replicas"])),
            no_surge: if deployment.is_none() || pod.revision.is_none() {
                Some(NOT_A_DEPLOYMENT)
            } else if strategy["type"] == "Recreate" || *surge == 0 || *surge == "0%" {
                Some("its Deployment's strategy allows no extra pod")
            } else {
                None
            },
            min_ready: Duration::from_secs(number(&top["spec"]["minReadySeconds"])),
            waits_for_us: pod.ours || gates.any(|gate| gate["name"] == GATE),
        }
    }
}

const NOT_A_DEPLOYMENT: &str = "only a Deployment can start a replacement first";

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::pod::tests::parsed;

    fn of_deployment(deployment: Value) -> Service {
        let pod = parsed(&json!({"metadata": {"labels": {"pod-template-hash": "7d9"}}}));
        Service::of(&pod, &json!({}), Some(&deployment))
    }

    #[test]
    fn a_strategy_that_forbids_an_extra_pod_is_obeyed() {
        for (strategy, may_surge) in [
            (json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%"}}), true),
            (json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 0}}), false),
            (json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "0%"}}), false),
            (json!({"type": "Recreate"}), false),
        ] {
            assert_eq!(of_deployment(json!({"spec": {"strategy": strategy}})).no_surge.is_none(), may_surge);
        }
    }

    #[test]
    fn a_rollout_lasts_from_the_change_until_no_old_pod_is_left() {
        for (observed, updated, is_rolling_out) in [(1, 3, true), (2, 2, true), (2, 3, false)] {
            let status = json!({"observedGeneration": observed, "replicas": 3, "updatedReplicas": updated});
            let service = of_deployment(json!({"metadata": {"generation": 2}, "status": status}));
            assert_eq!(service.is_rolling_out, is_rolling_out);
        }
    }
}
