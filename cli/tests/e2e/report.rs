//! The HTML report: its markup, and its script in headless Chromium.

use serde_json::{Value, json};

use crate::harness::{EXAMPLE, Ran, Sandbox, node, pod};

const HOSTILE: &str = "</script><img src=x onerror=alert(1)><!--";

/// Writes plan.html for a cluster with that text as a node, a pod, a label and an unplaced pod.
fn hostile_report(sandbox: &Sandbox) {
    let labels = format!(r#""labels":{{"{HOSTILE}":"{HOSTILE}"}},"name""#);
    let host = node(HOSTILE, r#""cpu":1,"pods":9"#).replace(r#""name""#, &labels);
    sandbox.write("c.json", host + &pod(HOSTILE, "", "") + &pod(&format!("{HOSTILE}2"), "", r#""cpu":2"#));
    sandbox.run("plan c.json -o plan.html").exits(0);
}

/// Opens plan.html, runs `probe` as a function's body after the page's own script, and returns its value.
fn in_browser(sandbox: &Sandbox, flags: &str, probe: &str) -> Value {
    let helpers = "const all = (query) => [...document.querySelectorAll(query)];
        const set = (id, value, event) => { all(id)[0].value = value; all(id)[0].dispatchEvent(new Event(event)); };";
    let script = format!(
        "<script>{helpers} document.body.textContent = JSON.stringify((() => {{ {probe} }})())</script>"
    );
    sandbox.write("probe.html", sandbox.read("plan.html").replace("</body>", &format!("{script}</body>")));
    let mut chromium = sandbox.program("chromium");
    // The page is a local file, and the browser is kept from looking up any name of its own accord.
    chromium.args([
        "--headless",
        "--no-sandbox",
        "--window-size=1280,900",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]);
    chromium.args(flags.split_whitespace()).args(["--dump-dom", "probe.html"]);
    let page = Ran::of(chromium.output().unwrap()).exits(0).stdout;
    let body = page.rsplit_once("<body>").and_then(|(_, rest)| rest.split_once("</body>")).unwrap().0;
    serde_json::from_str(body).unwrap_or_else(|_| panic!("the probe failed: {probe}"))
}

#[test]
fn the_report_gives_the_result_without_a_script_or_a_request() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("plan {EXAMPLE} -o plan.json")).exits(0);
    sandbox.run(&format!("report plan.json {EXAMPLE} -o plan.html")).exits(0);
    let page = sandbox.read("plan.html");
    for text in
        ["Placed 9 of 10 pending pods", "does not do all", "data/index-0", "Too large", "default-src 'none'"]
    {
        assert!(page.contains(text), "{text}");
    }
    assert!(!page.contains(" src=") && !page.contains("<link") && !page.contains("https:"));
}

/// What a page says without its script, with a space between elements.
fn text_of(page: &str) -> String {
    let body = page.split_once("<body>").unwrap().1.split_once("<script").unwrap().0;
    let pieces = body.split('<').filter_map(|piece| Some(piece.split_once('>')?.1));
    let text = pieces.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"").replace("&amp;", "&")
}

#[test]
fn the_page_says_all_that_the_summary_says_whether_made_at_once_or_from_the_plan() {
    let sandbox = Sandbox::new();
    sandbox.run("generate fragmented --nodes 40 -o fragmented.json").exits(0);
    sandbox.run("generate preempt --nodes 8 -o preempt.json").exits(0);
    sandbox.write("prices.csv", "name,price\ncpu-1,9\n");
    let cluster = "examples/cluster.yaml";
    for (command, inputs, flags) in [
        ("plan", EXAMPLE, ""),
        ("plan", EXAMPLE, "--job etl --objective spread"),
        ("plan", EXAMPLE, "--maximize gpu --objective cost --prices prices.csv"),
        ("plan", EXAMPLE, "--add-nodes examples/node-types.csv"),
        ("plan", "examples/cluster.yaml examples/queued.yaml", ""),
        ("rebalance", cluster, "--drain cpu-1,cpu-3"),
        ("rebalance", cluster, "--goal relieve --threshold cpu=10%"),
        ("rebalance", cluster, "--add-nodes examples/node-types.csv"),
        ("rebalance", "fragmented.json", "--effort fast"),
        ("rebalance", "fragmented.json", "--effort fast --max-moves 9"),
        ("rebalance", "fragmented.json", "--goal repair"),
        ("rebalance", "preempt.json", "--goal make-room --preempt"),
        ("survive", cluster, "--each kubernetes.io/hostname"),
    ] {
        let run = |output| sandbox.run(&format!("{command} {inputs} {flags} -o {output}")).exits(0).stdout;
        let (summary, mut pages) = (run("direct.html"), vec![text_of(&sandbox.read("direct.html"))]);
        if command != "survive" {
            run("plan.json");
            sandbox.run(&format!("report plan.json {inputs} -o later.html")).exits(0);
            pages.push(text_of(&sandbox.read("later.html")));
        }
        let is_said = |line: &&str| !line.starts_with("and ") && !line.starts_with("REQUESTED");
        let lines = summary.lines().filter(is_said);
        // The page has the rest of a list in place of its length.
        let phrases =
            lines.flat_map(|line| line.split("  ")).map(|phrase| match phrase.rsplit_once(" and ") {
                Some((start, rest)) if rest.ends_with(" more") => start.trim(),
                _ => phrase.trim(),
            });
        for phrase in phrases {
            assert!(
                pages.iter().all(|page| page.contains(phrase)),
                "{command} {flags}: `{phrase}` is not in {pages:#?}"
            );
        }
    }
}

#[test]
fn a_plan_is_measured_against_what_was_asked_of_it() {
    let sandbox = Sandbox::new();
    let page = |command: &str, inputs: &str| {
        sandbox.run(&format!("{command} {inputs} -o plan.json")).exits(0);
        sandbox.run(&format!("report plan.json {inputs} -o plan.html")).exits(0);
        text_of(&sandbox.read("plan.html"))
    };
    let drain = page("rebalance --drain cpu-1,cpu-3", "examples/cluster.yaml");
    assert!(drain.contains("Drains 1 of 2 nodes") && drain.contains("Cannot be drained: cpu-1"), "{drain}");
    assert!(!drain.contains("Verified") && !drain.contains("gap"), "{drain}");

    let job = page("plan --job train", EXAMPLE);
    assert!(job.contains("Placed all 3 pending pods") && job.contains("Verified"), "{job}");

    sandbox.run("generate fragmented --nodes 40 -o fragmented.json").exits(0);
    let capped = page("rebalance --max-moves 9", "fragmented.json");
    assert!(capped.contains("With any number of moves") && !capped.contains("gap"), "{capped}");
}

#[test]
fn a_new_node_has_its_listed_price_and_is_no_part_of_before() {
    let sandbox = Sandbox::new();
    let priced =
        node("n", r#""cpu":4,"pods":9"#).replace(r#""name""#, r#""labels":{"stowage/price":"7"},"name""#);
    sandbox.write("c.json", priced + &pod("old", "n", r#""cpu":2"#) + &pod("new", "", r#""cpu":3"#));
    sandbox.write("prices.csv", "name,price\nn,5\n");
    let command = "plan c.json --add-nodes n --prices prices.csv";
    sandbox.run(&format!("{command} -o plan.html")).exits(0).says("2  50%");
    let page = text_of(&sandbox.read("plan.html"));
    assert!(page.contains("Nodes to buy 1 at a price of 5") && page.contains("2 · 50%"), "{page}");
    let plan = sandbox.run(&format!("{command} -o json")).json();
    assert_eq!(plan["addedNodes"][0]["labels"]["stowage/price"], "5");
}

#[test]
fn a_plan_that_no_longer_holds_is_reported_as_such() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("plan {EXAMPLE} -o plan.json")).exits(0);
    sandbox.run("report plan.json examples/cluster.yaml -o plan.html").exits(3);
    assert!(sandbox.read("plan.html").contains("Not valid on this cluster: 9 faults"));
}

#[test]
fn names_cannot_leave_their_element() {
    let sandbox = Sandbox::new();
    hostile_report(&sandbox);
    let page = sandbox.read("plan.html");
    assert!(page.contains("&lt;/script&gt;") && !page.contains("<img") && !page.contains("<!--"));
}

#[test]
#[ignore = "needs Chromium"]
fn the_script_keeps_names_as_text() {
    let sandbox = Sandbox::new();
    hostile_report(&sandbox);
    let probe = "set('#group', all('#group option')[1].value, 'change'); set('#search', 'onerror', 'input');
        const found = all('#results tr').length; all('#results button')[0].click();
        return [found, all('img').length, all('dialog h2')[0].textContent.length];";
    assert_eq!(in_browser(&sandbox, "", probe), json!([3, 0, HOSTILE.len()]));
}

#[test]
#[ignore = "needs Chromium"]
fn moves_cards_and_groups_are_drawn_in_light_and_dark() {
    let sandbox = Sandbox::new();
    sandbox.run("rebalance examples/cluster.yaml -o plan.json").exits(0);
    sandbox.run("report plan.json examples/cluster.yaml -o plan.html").exits(0);
    let moves = sandbox.json("plan.json")["moves"].as_array().unwrap().len();
    let probe =
        "return [all('#boxes svg').length, all('#racks .card').length, all('#steps td:first-child').length,
        getComputedStyle(document.body).backgroundColor];";
    assert_eq!(in_browser(&sandbox, "", probe), json!([4, 24, moves, "rgb(245, 246, 248)"]));
    assert_eq!(in_browser(&sandbox, "--force-dark-mode", probe)[3], "rgb(16, 20, 26)");
}

#[test]
#[ignore = "needs Chromium"]
fn five_thousand_nodes_take_few_elements_and_can_be_searched() {
    let sandbox = Sandbox::new();
    let nodes = (0..5000).map(|at| node(&format!("n{at}"), r#""cpu":8,"nvidia.com/gpu":8,"pods":110"#));
    let pods = (0..20_000).map(|at| pod(&format!("p{at}"), "", r#""cpu":1,"nvidia.com/gpu":1"#));
    sandbox.write("c.json", nodes.chain(pods).collect::<String>());
    sandbox.run("plan c.json --effort fast -o plan.html").exits(0);
    let probe =
        "const elements = all('*').length, map = all('#boxes svg')[1], frame = map.getBoundingClientRect();
        map.dispatchEvent(new MouseEvent('click', {clientX: frame.left + 2, clientY: frame.top + 2}));
        set('#search', 'P19999', 'input');
        return [elements < 2000, all('dialog h3')[0].textContent, all('#results td')[0].textContent];";
    assert_eq!(in_browser(&sandbox, "", probe), json!([true, "8 pods", "default/p19999"]));
}

#[test]
#[ignore = "needs Chromium"]
fn long_tables_are_filtered_and_printed_whole_and_the_map_takes_keys() {
    let sandbox = Sandbox::new();
    sandbox.run("generate fragmented --nodes 40 -o c.json").exits(0);
    sandbox.run("rebalance c.json --effort fast -o plan.json").exits(0);
    sandbox.run("report plan.json c.json -o plan.html").exits(0);
    let plan = sandbox.json("plan.json");
    let moves = plan["moves"].as_array().unwrap();
    let source = moves[0]["from"].as_str().unwrap();
    let probe = format!(
        "const rows = () => all('#steps tbody tr'), first = rows().length;
        set('#steps input', '{source}', 'input');
        const filtered = rows().length > 0 && rows().every((row) => row.textContent.includes('{source}'));
        dispatchEvent(new Event('beforeprint'));
        for (const key of ['ArrowRight', 'Enter']) all('#boxes svg')[0].dispatchEvent(new KeyboardEvent('keydown', {{key}}));
        const named = location.hash === '#node=' + all('dialog[open] h2')[0].textContent;
        history.replaceState(null, '', '#');
        dispatchEvent(new PopStateEvent('popstate'));
        return [first, filtered, rows().length, named, all('dialog[open]').length];"
    );
    assert_eq!(in_browser(&sandbox, "", &probe), json!([12, true, moves.len(), true, 0]));
}
