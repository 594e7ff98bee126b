//! The frame of every HTML page: colours for light and dark, and a policy that forbids any request.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde::Serialize;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

/// `style` and `script` are the program's own, never a user's text.
pub(crate) fn page(title: &str, style: &'static str, body: Markup, script: &'static str) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { (title) }
                style { (PreEscaped(include_str!("shell.css"))) (PreEscaped(style)) }
            }
            body {
                (body)
                script { (PreEscaped(include_str!("tables.js"))) (PreEscaped(script)) }
            }
        }
    }
}

/// JSON for a script to read by `id`. No text in it can close the element.
pub(crate) fn data(id: &str, value: &impl Serialize) -> serde_json::Result<Markup> {
    let json = serde_json::to_string(value)?.replace('<', "\\u003c");
    Ok(html! { script type="application/json" id=(id) { (PreEscaped(json)) } })
}
