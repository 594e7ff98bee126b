//! What must hold for any input. Each function panics if it does not.

use stowage_datasets::Instance;
use stowage_ingest::plan::Document;
use stowage_ingest::{Reader, decode_text};

/// Any format of cluster data gives a printable message, or a sound cluster that its snapshot gives too.
pub fn cluster(bytes: &[u8]) {
    let (mut reader, mut stored) = (Reader::default(), Vec::new());
    let read = reader.read("input", bytes).and_then(|()| reader.write_snapshot(&mut stored));
    let cluster = match read.and_then(|()| reader.finish()) {
        Ok(cluster) => cluster,
        Err(error) => return assert!(!error.to_string().contains(char::is_control)),
    };
    cluster.validate().unwrap();
    let mut reader = Reader::default();
    reader.read("snapshot", &stored[..]).unwrap();
    assert_eq!(reader.finish().unwrap(), cluster);
}

/// A snapshot whose checksums are made right, so that damage reaches the decoder.
pub fn snapshot(bytes: &[u8]) {
    const HEADER: usize = 16;
    let mut bytes = bytes.to_vec();
    let mut rest = bytes.get_mut(HEADER..).unwrap_or_default();
    while let Some(([a, b, c, d, checksum @ ..], after)) = rest.split_first_chunk_mut::<8>() {
        let length = u32::from_le_bytes([*a, *b, *c, *d]) as usize;
        let Some((body, after)) = after.split_at_mut_checked(length) else { break };
        *checksum = crc32fast::hash(body).to_le_bytes();
        rest = after;
    }
    let mut reader = Reader::default();
    if let Ok(cluster) = reader.read("input", &bytes[..]).and_then(|()| reader.finish()) {
        cluster.validate().unwrap();
    }
}

/// A plan in JSON, YAML or CSV gives a printable message, or nodes that can be built.
pub fn plan(bytes: &[u8]) {
    match decode_text("input", bytes).map(|text| Document::parse(&text)) {
        Ok(Ok(plan)) => plan.added_nodes.iter().for_each(|node| assert_eq!(node.to_node().name, node.name)),
        Ok(Err(error)) => assert!(!error.to_string().contains(char::is_control)),
        Err(_) => {}
    }
}

/// A packing benchmark gives a message or a sound cluster.
pub fn benchmark(bytes: &[u8]) {
    if let Ok(instance) = Instance::read(bytes) {
        instance.to_cluster().validate().unwrap();
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    /// What fuzzing has found is kept among the seeds.
    #[test]
    fn every_seed_passes_its_target() {
        let targets: [fn(&[u8]); _] = [super::cluster, super::snapshot, super::plan, super::benchmark];
        for (name, target) in ["cluster", "snapshot", "plan", "benchmark"].into_iter().zip(targets) {
            let seeds = fs::read_dir(format!("{}/seeds/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
            let run = seeds.map(|seed| target(&fs::read(seed.unwrap().path()).unwrap()));
            assert!(run.count() > 0, "{name}");
        }
    }
}
