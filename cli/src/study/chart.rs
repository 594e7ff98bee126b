//! Plain SVG charts. A series is told by its number and its dashes as well as by its colour.

use maud::{Markup, html};

pub(super) const SIZE: (f64, f64) = (560.0, 340.0);
/// The plot's edges.
const LEFT: f64 = 56.0;
const RIGHT: f64 = 530.0;
const TOP: f64 = 16.0;
const BOTTOM: f64 = 292.0;
const COLOURS: usize = 7;
const DASHES: [&str; 5] = ["", "7 3", "2 3", "10 3 2 3", "4 5"];
const BADGE: f64 = 9.0;

pub(crate) struct Axis {
    title: &'static str,
    /// The first and the last are the ends.
    ticks: Vec<f64>,
    /// From a value to a distance along the axis.
    scale: fn(f64) -> f64,
}

impl Axis {
    /// From zero to at least `highest`, in round steps.
    pub(crate) fn linear(title: &'static str, highest: f64) -> Self {
        let rough = if highest > 0.0 { highest / 5.0 } else { 0.2 };
        let power = 10f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0]
            .into_iter()
            .map(|digit| digit * power)
            .find(|&step| step >= rough)
            .unwrap_or(10.0 * power);
        let steps = (highest / step).ceil().max(1.0) as usize;
        Self { title, ticks: (0..=steps).map(|at| at as f64 * step).collect(), scale: |value| value }
    }

    /// From zero, with ever larger steps, so that one far-off value does not flatten the others.
    pub(crate) fn widening(title: &'static str, highest: f64) -> Self {
        if highest <= 10.0 {
            return Self::linear(title, highest);
        }
        let steps = (0..300).flat_map(|power| [1.0, 3.0].map(|digit| digit * 10f64.powi(power)));
        let below = steps.clone().take_while(|&tick| tick < highest).count();
        Self { title, ticks: [0.0].into_iter().chain(steps.take(below + 1)).collect(), scale: f64::ln_1p }
    }

    pub(crate) fn logarithmic(title: &'static str, values: impl Iterator<Item = f64> + Clone) -> Self {
        let powers = values.filter(|value| value.is_finite() && *value > 0.0).map(f64::log10);
        let low = powers.clone().reduce(f64::min).unwrap_or(0.0).floor() as i32;
        let high = (powers.reduce(f64::max).unwrap_or(0.0).ceil() as i32).max(low + 1);
        Self { title, ticks: (low..=high).map(|power| 10f64.powi(power)).collect(), scale: f64::ln }
    }

    pub(crate) fn end(&self) -> f64 {
        self.ticks[self.ticks.len() - 1]
    }

    /// From 0 at the low end to 1 at the high one.
    fn share(&self, value: f64) -> f64 {
        let scaled = self.scale;
        let (low, high) = (scaled(self.ticks[0]), scaled(self.end()));
        ((scaled(value) - low) / (high - low)).clamp(0.0, 1.0)
    }
}

pub(crate) struct Chart {
    pub(crate) x: Axis,
    pub(crate) y: Axis,
}

impl Chart {
    fn x(&self, value: f64) -> f64 {
        (LEFT + (RIGHT - LEFT) * self.x.share(value)).round()
    }

    fn y(&self, value: f64) -> f64 {
        (BOTTOM - (BOTTOM - TOP) * self.y.share(value)).round()
    }

    /// A numbered point for each series that has one. Numbers that would overlap step aside.
    pub(crate) fn points(&self, points: &[Option<(f64, f64)>], labels: &[&str]) -> Markup {
        let mut taken: Vec<(f64, f64)> = Vec::new();
        let mut free_spot = |(x, y): (f64, f64)| {
            let spots = (0..)
                .map(|step| (x + f64::from(step / 4) * 2.0 * BADGE, y - f64::from(step % 4) * 2.0 * BADGE));
            let is_free = |spot: &(f64, f64)| {
                taken.iter().all(|other| (other.0 - spot.0).hypot(other.1 - spot.1) >= 2.0 * BADGE)
            };
            let spot = spots.filter(|spot| spot.1 >= BADGE).find(is_free).unwrap_or((x, y));
            taken.push(spot);
            spot
        };
        let placed = points.iter().enumerate().filter_map(|(series, point)| Some((series, (*point)?)));
        let placed: Vec<_> = placed
            .map(|(series, (x, y))| (series, (self.x(x), self.y(y))))
            .map(|(series, at)| (series, at, free_spot(at)))
            .collect();
        self.frame(html! {
            @for (series, at, spot) in &placed {
                path class=(class(*series)) d=(format!("M{} {}L{} {}", at.0, at.1, spot.0, spot.1)) {}
            }
            @for (series, _, spot) in placed { (badge(series, spot, labels[series])) }
        })
    }

    /// For each series, the percentage of its values that are at most x.
    pub(crate) fn profiles(&self, series: &[Vec<f64>], labels: &[&str]) -> Markup {
        let curves: Vec<_> = series.iter().map(|values| self.steps(values)).collect();
        self.frame(html! {
            @for (at, steps) in curves.iter().enumerate() {
                @let path: String = steps.iter().map(|(x, y)| format!("H{x}V{y}")).collect();
                path class=(class(at)) stroke-dasharray=(DASHES[at % DASHES.len()]) d=(format!("M{LEFT} {BOTTOM}{path}H{RIGHT}")) {}
            }
            @for (at, steps) in curves.iter().enumerate() {
                // Each number sits on its curve, in a column of its own.
                @let x = (LEFT + (RIGHT - LEFT) * (at + 1) as f64 / (curves.len() + 1) as f64).round();
                @let y = steps.iter().rfind(|step| step.0 <= x).map_or(BOTTOM, |step| step.1);
                (badge(at, (x, y), labels[at]))
            }
        })
    }

    /// A line through the points of each series, on axes from zero that hold them all.
    pub(crate) fn of_lines(
        (x, y): (&'static str, &'static str),
        lines: &[Vec<(f64, f64)>],
        labels: &[&str],
    ) -> Markup {
        let highest = |of: fn(&(f64, f64)) -> f64| lines.iter().flatten().map(of).fold(0.0, f64::max);
        let chart = Self { x: Axis::linear(x, highest(|it| it.0)), y: Axis::linear(y, highest(|it| it.1)) };
        let spot = |&(x, y): &(f64, f64)| (chart.x(x), chart.y(y));
        let drawn = || lines.iter().enumerate().filter(|(_, line)| !line.is_empty());
        chart.frame(html! {
            @for (at, line) in drawn() {
                @let path: Vec<String> = line.iter().map(spot).map(|(x, y)| format!("{x} {y}")).collect();
                path class=(class(at)) stroke-dasharray=(DASHES[at % DASHES.len()]) d=(format!("M{}", path.join("L"))) {}
            }
            @for (at, line) in drawn() {
                // Lines part late, so the numbers share the last third.
                @let place = line.len() - 1 - line.len() * at / (3 * lines.len());
                (badge(at, spot(&line[place]), labels[at]))
            }
        })
    }

    /// One step for each column of pixels in which the curve rises.
    fn steps(&self, values: &[f64]) -> Vec<(f64, f64)> {
        let mut columns: Vec<f64> =
            values.iter().filter(|value| value.is_finite()).map(|&value| self.x(value)).collect();
        columns.sort_by(f64::total_cmp);
        let mut reached = 0;
        let step = |run: &[f64]| {
            reached += run.len();
            (run[0], self.y(100.0 * reached as f64 / values.len() as f64))
        };
        columns.chunk_by(|a, b| a == b).map(step).collect()
    }

    fn frame(&self, marks: Markup) -> Markup {
        let label = |tick: f64| format!("{tick:.6}").trim_end_matches('0').trim_end_matches('.').to_owned();
        html! {
            g {
                @for &tick in &self.x.ticks {
                    path.grid d=(format!("M{} {TOP}V{BOTTOM}", self.x(tick))) {}
                    text x=(self.x(tick)) y=(BOTTOM + 22.0) { (label(tick)) }
                }
                @for &tick in &self.y.ticks {
                    path.grid d=(format!("M{LEFT} {}H{RIGHT}", self.y(tick))) {}
                    text.end x=(LEFT - 12.0) y=(self.y(tick) + 4.0) { (label(tick)) }
                }
                text x=((LEFT + RIGHT) / 2.0) y=(SIZE.1 - 6.0) { (self.x.title) }
                text transform=(format!("translate(12 {}) rotate(-90)", (TOP + BOTTOM) / 2.0)) { (self.y.title) }
                (marks)
            }
        }
    }
}

fn class(series: usize) -> String {
    format!("series c{}", series % COLOURS)
}

fn badge(series: usize, (x, y): (f64, f64), label: &str) -> Markup {
    html! {
        g class=(class(series)) {
            title { (crate::text::printable(label)) }
            circle cx=(x) cy=(y) r=(BADGE) {}
            text x=(x) y=(y + 4.0) { (series + 1) }
        }
    }
}

/// A series' line and number, for a legend.
pub(super) fn key(series: usize, label: &str) -> Markup {
    html! {
        g {
            path class=(class(series)) stroke-dasharray=(DASHES[series % DASHES.len()]) d="M20 10H64" {}
            (badge(series, (10.0, 10.0), label))
        }
    }
}
