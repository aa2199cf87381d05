"""The medians as four small bar charts, in one SVG that reads on a light or a dark page."""

_PANELS = {
    "single": "One submit call a task (tasks/s; more is better)",
    "batch": "Batches of 50 (tasks/s; more is better)",
    "start": "Submit to start (ms; less is better)",
    "hop": "Each hop of a chain (ms; less is better)",
}
_NAMES = {
    "requal": "Requal",
    "rest": "Requal, plain HTTP",
    "pgqueuer": "PgQueuer",
    "procrastinate": "Procrastinate",
    "dbos": "DBOS",
}
_WIDTH, _HEIGHT, _LABEL, _BAR, _ROW = 420, 160, 130, 220, 22


def unit(run: str) -> str:
    return "ms" if run.endswith((".start", ".parked", ".hop")) else "tasks/s"


def draw(medians: dict[str, float]) -> str:
    corners = [f"{x + 16} {y + 24}" for y in (0, _HEIGHT) for x in (0, _WIDTH)]
    panels = [
        f'<g transform="translate({corner})">{_panel(workload, medians)}</g>'
        for corner, workload in zip(corners, _PANELS, strict=True)
    ]
    size = f'width="{2 * _WIDTH}" height="{2 * _HEIGHT - 20}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" fill="#222">'
    )
    return "\n".join([head, f'<rect {size} rx="6" fill="#fff"/>', *panels, "</svg>\n"])


def _panel(workload: str, medians: dict[str, float]) -> str:
    bars = {system: medians[run] for system in _NAMES if (run := f"{system}.{workload}") in medians}
    parts = [f'<text font-weight="bold">{_PANELS[workload]}</text>']
    for row, (system, figure) in enumerate(bars.items(), 1):
        y, length = row * _ROW, _BAR * figure / max(bars.values())
        colour = "#2563eb" if system in ("requal", "rest") else "#9ca3af"
        shown = f"{figure:.1f}" if figure < 100 else f"{figure:,.0f}"
        parts.append(
            f'<text y="{y}">{_NAMES[system]}</text>'
            f'<rect x="{_LABEL}" y="{y - 12}" width="{length:.0f}" height="15" fill="{colour}"/>'
            f'<text x="{_LABEL + length + 6:.0f}" y="{y}">{shown}</text>'
        )
    return "\n".join(parts)
