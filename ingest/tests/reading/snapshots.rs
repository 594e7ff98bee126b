//! The stored snapshot.

use stowage_ingest::Reader;

use crate::support::*;

pub(crate) const SOURCE: &str = include_str!("data/cluster.yaml");
pub(crate) const VERSION_1: &[u8] = include_bytes!("data/cluster-v1.snap");

#[test]
fn version_1_opens_and_merges_like_its_source() {
    let more = format!(
        "{{kind: Deployment, metadata: {{name: web, namespace: shop}}, spec: {{replicas: 2, template: {TEMPLATE}}}}}"
    );
    let [stored, source] = [VERSION_1, SOURCE.as_bytes()].map(|first| {
        let mut reader = Reader::default();
        reader.read("first", first).unwrap();
        reader.read("more", more.as_bytes()).unwrap();
        reader.finish().unwrap()
    });
    assert_eq!(stored, source);
    assert_eq!((pending(&stored), request(&stored, "web-0", "memory")), (vec!["wanted", "web-0"], GIB));
}

#[test]
fn a_snapshot_holds_no_secrets() {
    let (mut reader, mut stored) = (Reader::default(), Vec::new());
    reader.read("source", SOURCE.as_bytes()).unwrap();
    reader.write_snapshot(&mut stored).unwrap();
    let text = String::from_utf8_lossy(&stored);
    assert!(text.contains("nginx") && !text.contains("hunter2"));
}

#[test]
fn any_cut_or_changed_byte_is_refused() {
    for at in 0..VERSION_1.len() {
        let mut changed = VERSION_1.to_vec();
        changed[at] ^= 1;
        assert!(read_bytes(&VERSION_1[..at]).is_err() && read_bytes(changed).is_err(), "{at}");
    }
    assert_eq!(refusal(&VERSION_1[..100]), "input: the snapshot is cut off at byte 100");
}
