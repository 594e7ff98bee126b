//! DRA devices among the pods of one plan, and their selectors.

use super::build::*;
use crate::Rule;
use crate::model::*;

const DRIVER: &str = "gpu.example.com";

pub(super) fn class() -> DeviceClass {
    DeviceClass { name: "gpu".into(), selectors: vec![format!("device.driver == '{DRIVER}'").into()] }
}

/// Without a node, all nodes reach it.
pub(super) fn add_device(cluster: &mut Cluster, node: Option<usize>, model: &str, numa: i64) {
    let name: Text = format!("gpu-{}", cluster.devices.devices.len()).into();
    let attributes = [
        ("model", Attribute::String(model.into())),
        ("numa", Attribute::Int(numa)),
        ("serial", Attribute::String(name.clone())),
        ("other.example.com/firmware", Attribute::Version("1.10.0".into())),
    ];
    cluster.devices.devices.push(Device {
        id: DeviceId { driver: DRIVER.into(), pool: "pool".into(), name },
        node_name: node.map(|at| cluster.nodes[at].name.clone()),
        attributes: attributes.map(|(name, value)| (name.into(), value)).into(),
        capacity: vec![DeviceCapacity {
            name: "memory".into(),
            quantity: "80Gi".into(),
            ..Default::default()
        }],
        ..Device::default()
    });
}

pub(super) fn ask(count: Option<u32>, model: Option<&str>) -> DeviceAlternative {
    let selector = model.map(|model| format!("device.attributes['{DRIVER}'].model == '{model}'").into());
    DeviceAlternative {
        class: "gpu".into(),
        selectors: Vec::from_iter(selector),
        count,
        ..Default::default()
    }
}

pub(super) fn requirements(requests: Vec<Vec<DeviceAlternative>>, same_numa: bool) -> DeviceRequirements {
    let numa = DeviceConstraint {
        requests: Vec::new(),
        attribute: format!("{DRIVER}/numa").into(),
        distinct: false,
    };
    let request = |alternatives| DeviceRequest { name: "request".into(), alternatives };
    let constraints = Vec::from_iter(same_numa.then_some(numa));
    DeviceRequirements {
        requests: requests.into_iter().map(request).collect(),
        constraints,
        for_resource: None,
    }
}

pub(super) fn add_claim(cluster: &mut Cluster, requirements: DeviceRequirements) -> &mut DeviceClaim {
    let claims = &mut cluster.devices.claims;
    let name = format!("claim-{}", claims.len()).into();
    claims.push(DeviceClaim { namespace: "default".into(), name, requirements, ..DeviceClaim::default() });
    claims.last_mut().unwrap()
}

/// Two nodes, the first with these models and NUMA nodes.
fn with_devices(devices: &[(&str, i64)]) -> Cluster {
    let mut cluster = nodes(2);
    cluster.devices.classes.push(class());
    devices.iter().for_each(|&(model, numa)| add_device(&mut cluster, Some(0), model, numa));
    cluster
}

fn wanting(cluster: &mut Cluster, alternatives: Vec<DeviceAlternative>, same_numa: bool) -> (PodId, usize) {
    let claim = PodDeviceClaim::NewClaim(requirements(vec![alternatives], same_numa));
    (cluster.pod("a", &[], |spec| spec.device_claims.push(claim)), 0)
}

#[test]
fn no_two_pods_get_the_same_device() {
    let mut cluster = with_devices(&[("small", 0); 3]);
    let pods = [0; 2].map(|_| wanting(&mut cluster, vec![ask(Some(2), None)], false));
    assert_eq!(verdict(&cluster, &pods), Some(Rule::Devices));
}

#[test]
fn a_plan_holds_whichever_device_a_general_request_gets() {
    let mut cluster = with_devices(&[("small", 0), ("large", 0)]);
    let [any, large] =
        [None, Some("large")].map(|model| wanting(&mut cluster, vec![ask(Some(1), model)], false));
    assert_eq!(verdict(&cluster, &[any, large]), Some(Rule::Devices));
    assert_eq!(verdict(&cluster, &[large, any]), None);
}

#[test]
fn pairs_on_one_numa_node_fill_the_machine_unless_singles_may_split_them() {
    let mut cluster = with_devices(&[0, 0, 0, 0, 1, 1, 1, 1].map(|numa| ("small", numa)));
    let pairs = [0; 4].map(|_| wanting(&mut cluster, vec![ask(Some(2), None)], true));
    let singles = [0; 2].map(|_| wanting(&mut cluster, vec![ask(Some(1), None)], false));
    assert_eq!(verdict(&cluster, &pairs), None);
    assert_eq!(verdict(&cluster, &[&singles, &pairs[..3]].concat()), Some(Rule::Devices));
    assert_eq!(verdict(&cluster, &[&pairs[..3], &singles].concat()), None);
}

#[test]
fn the_first_alternative_that_fits_is_the_one_that_counts() {
    let mut cluster = with_devices(&[("large", 0), ("small", 0), ("small", 0)]);
    let either = wanting(&mut cluster, vec![ask(Some(1), Some("large")), ask(Some(2), Some("small"))], false);
    let [small, large] =
        ["small", "large"].map(|model| wanting(&mut cluster, vec![ask(Some(1), Some(model))], false));
    assert_eq!(verdict(&cluster, &[either, small]), None);
    assert_eq!(verdict(&cluster, &[either, large]), Some(Rule::Devices));
    assert_eq!(verdict(&cluster, &[large, either, small]), Some(Rule::Devices));
}

#[test]
fn pods_share_a_claim_where_its_devices_reach() {
    for (home, expected) in [(Some(0), vec![0]), (None, vec![0, 1])] {
        let mut cluster = with_devices(&[]);
        add_device(&mut cluster, home, "small", 0);
        let name = add_claim(&mut cluster, requirements(vec![vec![ask(Some(1), None)]], false)).name.clone();
        let first = cluster.pod("a", &[], |spec| spec.device_claims.push(PodDeviceClaim::Claim(name)));
        let second = cluster.twin(first);
        assert_eq!(takers(&cluster, &[(first, 0)], second), expected);
    }
}

#[test]
fn selectors_have_the_functions_of_kubernetes_and_bad_ones_refuse() {
    let (nested, chained) =
        (format!("{}true{}", "(".repeat(4000), ")".repeat(4000)), "1+".repeat(5000) + "1 < 0");
    for (expression, accepts) in [
        ("device.capacity['gpu.example.com'].memory.compareTo(quantity('40Gi')) >= 0", true),
        ("device.capacity['gpu.example.com'].memory.isGreaterThan(quantity('80Gi'))", false),
        ("device.attributes['other.example.com'].firmware.isGreaterThan(semver('1.9.0'))", true),
        ("cel.bind(gpu, device.attributes['gpu.example.com'], gpu.numa == 0 && gpu.model == 'small')", true),
        ("!has(device.attributes['absent.example.com'].model)", true),
        ("'absent.example.com' in device.attributes", false),
        ("device.attributes['gpu.example.com'].?colour.orValue('none') == 'none'", true),
        ("device.attributes['gpu.example.com'].model.upperAscii().matches('^SM')", true),
        ("device.attributes['gpu.example.com'].serial == 'gpu-1'", true),
        ("device.attributes['gpu.example.com'].exists(key, key == 'serial')", true),
        ("device.attributes['gpu.example.com'].colour != 'red'", false),
        ("device.driver", false),
        ("device.driver ==", false),
        ("lists.range(9999999999).size() > 0", false),
        (&nested, false),
        (&chained, false),
    ] {
        let mut cluster = with_devices(&[("small", 0); 3]);
        let alternative = DeviceAlternative { selectors: vec![expression.into()], ..ask(Some(1), None) };
        let pod = wanting(&mut cluster, vec![alternative], false);
        assert_eq!(verdict(&cluster, &[pod]).is_none(), accepts, "{expression:.80}");
    }
}
