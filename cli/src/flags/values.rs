//! Parsers of flag values.

use std::time::Duration;

use stowage_solver::model::{Amounts, Operator, Requirement, Selector, Text};

/// Far beyond any use, and safe to add to a clock.
const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// `10s`, `1m30s`, `0.5s`, or bare seconds.
pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    let parsed = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    parsed.map(|span| span.min(LONGEST)).ok_or_else(|| "expected a duration such as 500ms, 10s or 2h".into())
}

pub(crate) fn bytes(text: &str) -> Result<u64, String> {
    quantity(Amounts::MEMORY, text)
}

fn quantity(resource: &str, text: &str) -> Result<u64, String> {
    let amount = stowage_ingest::parse_quantity(resource, text).map_err(|error| error.to_string())?;
    if let Some(digits) =
        text.strip_suffix('m').filter(|_| [Amounts::MEMORY, Amounts::STORAGE].contains(&resource))
    {
        crate::console::warning(&format!(
            "{text} is in thousandths of a byte; did you mean {digits}Mi? [millibytes]"
        ));
    }
    Ok(amount)
}

/// A decimal that is not negative, in millionths.
pub(crate) fn millionths(text: &str) -> Result<u64, String> {
    match text.trim().parse::<f64>() {
        Ok(value) if (0.0..=1e9).contains(&value) => Ok((value * 1e6).round() as u64),
        _ => Err(format!("`{text}` is not a number from 0 to 1,000,000,000, such as 0.96")),
    }
}

/// A resource's full name. A misspelt one is refused, since it would have no effect.
pub(crate) fn resource(name: &str) -> Result<Text, String> {
    let is_dimension = name.ends_with(|last: char| last.is_ascii_digit());
    Ok(match name {
        "gpu" => Amounts::GPU.into(),
        "disk" => Amounts::STORAGE.into(),
        Amounts::CPU | Amounts::MEMORY | Amounts::PODS | Amounts::STORAGE => name.into(),
        _ if name.contains(['/', '-']) || is_dimension => name.into(),
        _ => {
            return Err(format!(
                "`{name}` is not cpu, memory, disk, pods, gpu or a name such as example.com/fpga"
            ));
        }
    })
}

/// `memory=8Gi`.
pub(crate) fn resource_amount(text: &str) -> Result<(Text, u64), String> {
    let (name, written) = pair(text, "memory=8Gi")?;
    let name = resource(name)?;
    let amount = quantity(&name, written)?;
    Ok((name, amount))
}

pub(crate) fn pair<'a>(text: &'a str, example: &str) -> Result<(&'a str, &'a str), String> {
    let halves = text.rsplit_once('=').map(|(name, value)| (name.trim(), value.trim()));
    halves.filter(|(name, _)| !name.is_empty()).ok_or_else(|| format!("expected a pair such as {example}"))
}

/// A label selector in kubectl's syntax.
pub(crate) fn selector(text: &str) -> Result<Selector, String> {
    let mut in_list = false;
    let parts = text.split(|letter| {
        in_list = letter == '(' || (in_list && letter != ')');
        letter == ',' && !in_list
    });
    let parsed = |part: &str| {
        requirement(part.trim()).ok_or_else(|| format!("`{part}` is not like a=b, a!=b, a in (b,c), a or !a"))
    };
    parts.map(parsed).collect()
}

fn requirement(text: &str) -> Option<Requirement> {
    let (key, operator, values) = if let Some((head, list)) = text.split_once('(') {
        let (key, word) = head.trim().rsplit_once(' ')?;
        let operator =
            [("in", Operator::In), ("notin", Operator::NotIn)].into_iter().find(|known| known.0 == word)?;
        (key, operator.1, list.strip_suffix(')')?.split(',').collect())
    } else if let Some((key, value)) = text.split_once("!=") {
        (key, Operator::NotIn, vec![value])
    } else if let Some((key, value)) = text.split_once("==").or(text.split_once('=')) {
        (key, Operator::In, vec![value])
    } else if let Some(key) = text.strip_prefix('!') {
        (key, Operator::DoesNotExist, Vec::new())
    } else {
        (text, Operator::Exists, Vec::new())
    };
    let is_word =
        |word: &str| word.trim().chars().all(|letter| letter.is_alphanumeric() || "-_./".contains(letter));
    let sound = !key.trim().is_empty() && is_word(key) && values.iter().copied().all(is_word);
    sound.then(|| Requirement::new(key.trim(), operator, values.into_iter().map(str::trim)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_read_as_in_kubectl() {
        let labels = [("app", "web"), ("tier", "front")].into_iter().collect();
        for (text, matches) in [
            ("app=web,tier==front", true),
            ("app in (db, web), !canary", true),
            ("app notin (web)", false),
            ("tier!=front", false),
            ("canary", false),
        ] {
            assert_eq!(selector(text).unwrap().matches(&labels), matches, "{text}");
        }
        for text in ["", "a in (b", "a near (b)", "=b", "a b", "a=b=c"] {
            assert!(selector(text).is_err(), "{text}");
        }
    }

    #[test]
    fn durations_take_units_or_bare_seconds() {
        for (text, millis) in [("10s", 10_000), ("1m30s", 90_000), ("0.5s", 500), ("2", 2000), ("20ms", 20)] {
            assert_eq!(duration(text), Ok(Duration::from_millis(millis)));
        }
        assert!(["-1", "nan", "soon", ""].iter().all(|text| duration(text).is_err()));
    }
}
