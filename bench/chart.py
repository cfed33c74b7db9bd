"""Draws docs/images/speed.svg from the first table of docs/performance.md."""

import math
from html import escape
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
LEFT, PER_DOUBLING, LINE = 660, 60, 24
STYLE = "font: 13px system-ui, sans-serif; fill: #1f2328"

table = (DOCS / "performance.md").read_text().split("|---", 1)[1].split("\n\n")[0]
rows = [[cell.strip() for cell in line.split("|")[1:]] for line in table.splitlines()[1:]]
height = LINE * (len(rows) + 2)
parts = [
    f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 920 {height}" style="{STYLE}">',
    '<rect width="100%" height="100%" rx="8" fill="#fff"/>',
    f'<text x="{LEFT}" y="20" text-anchor="middle">← peer faster · Sundry faster →</text>',
]
for number, cells in enumerate(rows):
    workload, peer, ratio = cells[0], cells[2], cells[4]
    y, width = LINE * (number + 2), PER_DOUBLING * math.log2(float(ratio.rstrip("×")))
    label = f'{escape(workload)} <tspan fill="#59636e">against {escape(peer)}</tspan>'
    colour = "#1a7f64" if width >= 0 else "#bc4c00"
    parts += [
        f'<text x="12" y="{y}">{label.replace("`", "")}</text>',
        f'<rect x="{LEFT + min(width, 0):.0f}" y="{y - 13}" width="{max(abs(width), 1):.0f}" '
        f'height="17" fill="{colour}"/>',
        f'<text x="{LEFT + max(width, 0) + 6:.0f}" y="{y}">{ratio}</text>',
    ]
parts.append(f'<path d="M{LEFT} 30V{height - 12}" stroke="#59636e"/></svg>')
(DOCS / "images/speed.svg").write_text("\n".join(parts) + "\n")
