"""Solve times on a logarithmic axis, as an SVG file."""

from __future__ import annotations

import math
from html import escape

from .programs import Result
from .table import duration

WIDTH, LEFT, RIGHT, LINE = 860, 230, 620, 28
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #19212b }
.title { font-weight: 700 } .end { text-anchor: end } .tick { text-anchor: middle; fill: #566170 }
.page { fill: #fff } .grid { stroke: #d5dae1 } .ours { fill: #1660c4 } .peer { fill: #8993a1 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6eaf0 } .tick { fill: #9ca8b7 }
  .page { fill: #10141a } .grid { stroke: #343d49 } .ours { fill: #6db1ff }
}
"""


def svg(panels: dict[str, list[Result]]) -> str:
    """A bar for each result, under the title of its panel."""
    powers = [math.log10(result.solve_seconds) for panel in panels.values() for result in panel]
    low, high = math.floor(min(powers) - 0.1), math.ceil(max(powers))

    def x(power: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * (power - low) / (high - low), 1)

    marks, y = [], 0
    for title, results in panels.items():
        y += LINE
        marks.append(f'<text class="title" x="16" y="{y}">{escape(title)}</text>')
        top, bottom = y + 8, y + 12 + LINE * len(results)
        marks += [f'<path class="grid" d="M{x(p)} {top}V{bottom}"/>' for p in range(low, high + 1)]
        for result in results:
            y += LINE
            kind = "ours" if result.solver.startswith("stowage") else "peer"
            length = x(math.log10(result.solve_seconds)) - LEFT
            outcome = f"{duration(result.solve_seconds)}, {result.nodes:,} nodes"
            outcome += f", {result.unplaced:,} unplaced" if result.unplaced else ""
            marks += [
                f'<text class="end" x="{LEFT - 10}" y="{y}">{escape(result.solver)}</text>',
                f'<rect class="{kind}" x="{LEFT}" y="{y - 13}" width="{length:.1f}" height="17"/>',
                f'<text x="{RIGHT + 12}" y="{y}">{outcome}</text>',
            ]
        y += LINE // 2
    y += LINE // 2
    for power in range(low, high + 1):
        marks.append(f'<text class="tick" x="{x(power)}" y="{y}">{duration(10.0**power)}</text>')
    axis = "Solve time, on a logarithmic scale"
    marks.append(f'<text class="tick" x="{(LEFT + RIGHT) // 2}" y="{y + 20}">{axis}</text>')
    size = f'width="{WIDTH}" height="{y + 36}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {WIDTH} {y + 36}" role="img">'
    )
    page = [f"<title>{axis}</title>", f"<style>{STYLE}</style>", f'<rect class="page" {size}/>']
    return "\n".join([head, *page, *marks, "</svg>\n"])
