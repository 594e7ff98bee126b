use proptest::prelude::*;
use stowage_datasets::{Format, Instance};
use stowage_solver::model::Cluster;

const VBP: &str = "2\n10 20\n3\n4 5 2\n6 0 1\n1 20 1\n";
const BPPLIB: &str = "3\n100\n60\n50\n40\n";
const CUTTING_STOCK: &str = "2\n100\n60 1\n40 2\n";
const VMP: &str = "VMP_A2\n3\n500\n400\n2\n70 20 8\n4 79 3\n";
const VMP_TWO_HOSTS: &str = "mixed\n2,1\n16,32\n32,128\n2\n6 26 2\n3 15 10\n";
const APPS: &str = "app_id\tnb_instances\tcore\tmemory\tinter_degree\tinter_aff\n\
    7\t2\t1\t8\t2\t[(9, 1), (8, 0)]\n8\t1\t2\t4\t0\t[]\n9\t40\t1\t1\t0\t[]\n";
const FILES: [(&str, Format); 6] = [
    (VBP, Format::Vbp),
    (BPPLIB, Format::Bpplib),
    (CUTTING_STOCK, Format::Bpplib),
    (VMP, Format::Vmp),
    (VMP_TWO_HOSTS, Format::Vmp),
    (APPS, Format::AntiAffinity),
];

fn cluster(text: &str) -> Cluster {
    Instance::read(text.as_bytes()).unwrap().to_cluster()
}

fn sizes(cluster: &Cluster, resource: &str) -> Vec<u64> {
    cluster.pending().map(|pod| cluster.shape_of(pod).requests.get(resource)).collect()
}

fn refusal(text: &str) -> String {
    Instance::read(text.as_bytes()).unwrap_err().to_string()
}

#[test]
fn counts_repeat_items_in_file_order() {
    let vectors = cluster(VBP);
    assert_eq!(sizes(&vectors, "size-1"), [4, 4, 6, 1]);
    assert_eq!(sizes(&vectors, "size-2"), [5, 5, 0, 20]);
    assert_eq!((&*vectors.pods[3].name, &*vectors.nodes[1].name), ("item-3", "bin-1"));
    assert_eq!(vectors.nodes[0].allocatable.get("pods"), 4);
    assert_eq!(sizes(&cluster(BPPLIB), "size"), [60, 50, 40]);
    assert_eq!(sizes(&cluster(CUTTING_STOCK), "size"), [60, 40, 40]);
}

#[test]
fn one_dimension_is_told_from_one_item() {
    assert_eq!(sizes(&cluster("1\n10\n2\n4 1\n5 1\n"), "size"), [4, 5]);
    assert_eq!(sizes(&cluster("1\n10\n2\n"), "size"), [2]);
}

#[test]
fn hosts_come_small_first_and_as_many_as_stated() {
    let ram = |text| cluster(text).nodes.iter().map(|node| node.allocatable.get("ram")).collect::<Vec<_>>();
    assert_eq!(ram(VMP), [400; 3]);
    assert_eq!(ram(VMP_TWO_HOSTS), [32, 32, 128]);
    assert_eq!(sizes(&cluster(VMP), "ram"), [20, 79]);
}

#[test]
fn a_limit_selects_the_other_application_in_any_order() {
    (0..8)
        .for_each(|seed| check_limits(&Instance::read(APPS.as_bytes()).unwrap().shuffled(seed).to_cluster()));
}

fn check_limits(cluster: &Cluster) {
    let mut all_limits = cluster.pending().map(|pod| &cluster.template_of(pod).spec.node_limits);
    let limits = all_limits.find(|limits| !limits.is_empty()).unwrap();
    let selected = |limit: usize| {
        cluster
            .pending()
            .filter(|&pod| limits[limit].selector.matches(&cluster.template_of(pod).labels))
            .count()
    };
    assert_eq!([(selected(0), limits[0].most), (selected(1), limits[1].most)], [(40, 1), (1, 0)]);
}

#[test]
fn rules_get_the_bins_that_they_force() {
    let apart = "app_id\tnb_instances\tcore\tmemory\tinter_aff\n1\t50\t1\t1\t[(1, 1)]\n";
    assert_eq!(cluster(apart).nodes.len(), 50);
}

#[test]
fn small_items_are_not_offered_a_bin_each() {
    assert_eq!(cluster("1\n100\n1\n1 10000\n").nodes.len(), 103);
}

#[test]
fn negative_sizes_read_as_zero_with_one_warning() {
    let cluster = cluster("2\n9 9\n2\n-1 3 1\n-2 4 1\n");
    assert_eq!(sizes(&cluster, "size-1"), [0, 0]);
    assert_eq!(
        cluster.warnings.iter().map(|w| (&*w.code, w.count)).collect::<Vec<_>>(),
        [("negative-size", 2)]
    );
}

#[test]
fn files_as_people_save_them_read_the_same() {
    for (text, format) in FILES {
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let variants: [Vec<u8>; 8] = [
            marked.clone().into(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            text.replace('\n', "\r").into(),
            text.replace('\n', "  \n\n").into(),
            text.trim_end().into(),
            format!("# from a paper\n\n{text}\x1a").into(),
            text.replace('\t', ";").into(),
        ];
        for bytes in variants {
            assert_eq!(Format::detect(&bytes), Some(format));
            assert_eq!(Instance::read(&bytes), Instance::read(text.as_bytes()));
        }
    }
}

#[test]
fn line_breaks_between_numbers_are_free() {
    for text in [VBP, BPPLIB] {
        assert_eq!(cluster(&text.replace('\n', " ")), cluster(text));
        assert_eq!(cluster(&text.replace(' ', "\n")), cluster(text));
    }
}

#[test]
fn a_spreadsheet_may_reorder_quote_and_title_the_table() {
    let saved = "Applications,,,,\nINTER_AFF,Core,Memory,App_Id,nb_instances\n\
        \"[(9, 1), (8, 0)]\",1,8.0,7,2\n,,,,\n[],2,4,8,1\n[],1,1,9,40\n";
    assert_eq!(cluster(saved), cluster(APPS));
}

#[test]
fn other_inputs_are_not_claimed() {
    for text in
        ["", "{\"kind\": \"List\"}", "kind: Pod\n", "[\n1,\n2\n]", "sn,cpu_milli\nn,1\n", "NAME CPU\nn 1\n"]
    {
        assert_eq!(Format::detect(text.as_bytes()), None, "{text}");
    }
}

#[test]
fn refusals_name_the_line_and_the_cause() {
    for (text, expected) in [
        ("", "the file is empty"),
        ("2\0\n\0", "line 1: it holds a zero byte, so it is corrupt, binary, or UTF-16 without"),
        ("2\n10 20\n3\n4 5 2\n6", "line 5: the file is cut off"),
        ("3\n100\n60\n50\n", "line 4: the file is cut off"),
        ("2\n100\n60\n50\n40\n", "line 5: more follows the 2 items"),
        ("2\n100\n60\n36.6\n", "line 4: an item's size must be a whole number"),
        ("2\n100\n60\n-5\n", "line 4: an item's size cannot be negative"),
        ("2\n10 10\n1\n1 1 999999999999\n", "line 4: 999999999999 items are more than the limit"),
        ("999 1 1", "line 1: 999 dimensions are more than the limit"),
        ("VMP_A1\n900000000\n5\n5\n1\n1 1 1\n", "line 2: 900000000 nodes are more than the limit"),
        (&APPS[..APPS.len() - 14], "line 2: application 9 is not listed"),
        (&APPS.replace("(8, 0)", "(8)"), "line 2: inter_aff must look like"),
        (&APPS.replace("\n8", "\n7"), "line 3: application 7 is listed twice"),
    ] {
        assert!(refusal(text).starts_with(expected), "{}", refusal(text));
    }
}

#[test]
fn a_file_that_lacks_its_last_line_is_refused() {
    for (text, _) in FILES {
        let cut = text.trim_end().rsplit_once('\n').unwrap().0;
        assert!(Instance::read(cut.as_bytes()).is_err(), "{cut}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_files_are_refused_or_give_a_sound_cluster(
        file in 0..FILES.len(),
        edits in prop::collection::vec(
            (any::<prop::sample::Index>(), 0..4usize, "[-0-9 \n\t,.#()\\[\\]\u{0}é]{0,3}|9223372036854775807"),
            1..4,
        ),
    ) {
        let mut bytes = FILES[file].0.as_bytes().to_vec();
        for (at, removed, inserted) in edits {
            let at = at.index(bytes.len() + 1);
            bytes.splice(at..(at + removed).min(bytes.len()), inserted.into_bytes());
        }
        if let Ok(instance) = Instance::read(&bytes) {
            prop_assert!(instance.to_cluster().validate().is_ok());
        }
    }
}
