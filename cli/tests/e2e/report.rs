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
    for text in ["places 9 of 10 pending pods", "Verified", "data/index-0", "Too large", "default-src 'none'"]
    {
        assert!(page.contains(text), "{text}");
    }
    assert!(!page.contains(" src=") && !page.contains("<link") && !page.contains("https:"));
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
        "return [all('#map svg').length, all('#racks .card').length, all('#waves td:first-child').length,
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
        "const elements = all('*').length, map = all('#map svg')[1], frame = map.getBoundingClientRect();
        map.dispatchEvent(new MouseEvent('click', {clientX: frame.left + 2, clientY: frame.top + 2}));
        set('#search', 'P19999', 'input');
        return [elements < 2000, all('dialog h3')[0].textContent, all('#results td')[0].textContent];";
    assert_eq!(in_browser(&sandbox, "", probe), json!([true, "8 pods", "default/p19999"]));
}
