"""Draws the comparison with the peers: python -m bench.search.chart FIGURES.json >docs/search-peers.svg

Each system is shown at its best: the mode with the highest recall, and the quickest one.
"""

import json
import statistics
import sys
from html import escape
from pathlib import Path

LABELS, PANEL, BAR, ROW, TOP = 190, 220, 160, 28, 50
OURS, THEIRS = "#0f766e", "#a8a29e"


def figures(result: dict) -> tuple[float, float, float]:
    recall = max(statistics.mean(one["recall"] for one in sets.values()) for sets in result["quality"].values())
    return recall, result["create_ms"], min(result["search_ms"].values())


def chart(results: dict[str, dict]) -> str:
    rows = sorted(((name, figures(result)) for name, result in results.items()), key=lambda row: -row[1][0])
    width, height = LABELS + 3 * PANEL, TOP + ROW * len(rows) + 8
    shapes = [f'<rect width="{width}" height="{height}" fill="#fff"/>']
    headings = [
        ("Recall@5, %", "higher is better"),
        ("Create, ms", "lower is better"),
        ("Search, ms", "lower is better"),
    ]
    for panel, (heading, hint) in enumerate(headings):
        left, most = LABELS + panel * PANEL, max(values[panel] for _, values in rows)
        shapes.append(f'<text x="{left}" y="22" font-weight="bold">{heading}</text>')
        shapes.append(f'<text x="{left}" y="38" font-size="11" fill="#57534e">{hint}</text>')
        for row, (name, values) in enumerate(rows):
            top, length = TOP + row * ROW, BAR * values[panel] / most
            colour = OURS if name.startswith("Afterchat") else THEIRS
            if not panel:
                shapes.append(f'<text x="{LABELS - 12}" y="{top + 14}" text-anchor="end">{escape(name)}</text>')
            shapes.append(f'<rect x="{left}" y="{top}" width="{length:.1f}" height="18" fill="{colour}"/>')
            shapes.append(f'<text x="{left + length + 6:.1f}" y="{top + 14}">{values[panel]:.0f}</text>')
    frame = f'width="{width}" height="{height}" font-family="sans-serif" font-size="13" fill="#1c1917"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *shapes, "</svg>"])


if __name__ == "__main__":
    print(chart(json.loads(Path(sys.argv[1]).read_text())))
