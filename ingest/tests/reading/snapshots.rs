//! The stored snapshot.

use stowage_ingest::Reader;

use crate::support::*;

const HEADER: usize = 16;
pub(crate) const SOURCE: &str = include_str!("data/cluster.yaml");
const VERSION_1: &[u8] = include_bytes!("data/cluster-v1.snap");
pub(crate) const VERSION_2: &[u8] = include_bytes!("data/cluster-v2.snap");

#[test]
fn every_version_opens_and_merges_like_its_source() {
    let more = format!(
        "{{kind: Deployment, metadata: {{name: web, namespace: shop}}, spec: {{replicas: 2, template: {TEMPLATE}}}}}"
    );
    let [first, second, source] = [VERSION_1, VERSION_2, SOURCE.as_bytes()].map(|first| {
        let mut reader = Reader::default();
        reader.read("first", first).unwrap();
        reader.read("more", more.as_bytes()).unwrap();
        let mut cluster = reader.finish().unwrap();
        cluster.warnings.retain(|warning| &*warning.code != "old-snapshot");
        cluster
    });
    assert_eq!([&first, &second], [&source; 2]);
    assert_eq!(
        (pending(&first), request(&first, "web-0", "memory")),
        (vec!["wanted", "web-0", "web-1"], GIB)
    );
}

#[test]
fn an_old_snapshot_says_what_it_was_stored_without_even_once_stored_again() {
    let (mut reader, mut stored) = (Reader::default(), Vec::new());
    reader.read("old.snap", VERSION_1).unwrap();
    reader.write_snapshot(&mut stored).unwrap();
    for cluster in [reader.finish().unwrap(), read_bytes(stored).unwrap()] {
        let warning = cluster.warnings.iter().find(|warning| &*warning.code == "old-snapshot").unwrap();
        assert!(warning.message.starts_with("old.snap was stored by the first release without "));
        assert!(warning.message.contains("metadata.deletionTimestamp"), "{}", warning.message);
    }
}

#[test]
fn what_only_a_newer_release_reads_is_not_called_corrupt() {
    let mut newer = VERSION_2.to_vec();
    newer[HEADER - 4] = 3;
    assert!(refusal(newer).ends_with("has format version 3, and this release reads up to 2"));
    let rename = |frame, body: &[u8]| {
        let at = memchr::memmem::find(body, b"\x04Node").filter(|_| frame == 1);
        at.map_or(body.to_vec(), |at| [&body[..at], b"\x04Edge", &body[at + 5..]].concat())
    };
    assert!(refusal(with_frames(VERSION_2, rename)).contains("or the newer release"));
    let extended = with_frames(VERSION_2, |_, body| [body, b"more"].concat());
    assert_eq!(read_bytes(extended).unwrap(), read_bytes(VERSION_2).unwrap());
}

/// The snapshot with each frame changed, and its checksums right.
pub(crate) fn with_frames(snapshot: &[u8], change: impl Fn(usize, &[u8]) -> Vec<u8>) -> Vec<u8> {
    let (mut bytes, mut rest) = (snapshot[..HEADER].to_vec(), &snapshot[HEADER..]);
    for frame in 0.. {
        let Some(length) = rest.first_chunk() else { break };
        let body;
        (body, rest) = rest[8..].split_at(u32::from_le_bytes(*length) as usize);
        let body = change(frame, body);
        bytes.extend([body.len() as u32, crc32fast::hash(&body)].map(u32::to_le_bytes).as_flattened());
        bytes.extend(body);
    }
    bytes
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
    for snapshot in [VERSION_1, VERSION_2] {
        for at in 0..snapshot.len() {
            let mut changed = snapshot.to_vec();
            changed[at] ^= 1;
            assert!(read_bytes(&snapshot[..at]).is_err() && read_bytes(changed).is_err(), "{at}");
        }
    }
    assert_eq!(refusal(&VERSION_1[..100]), "input: the snapshot is cut off at byte 100");
}
