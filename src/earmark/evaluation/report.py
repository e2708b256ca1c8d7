"""Results as one HTML page that needs no other file, or their plots as a figure."""

import io
from base64 import b64encode
from html import escape
from pathlib import Path

from earmark.errors import InputError
from earmark.evaluation.figures import Named, Plots, figure, plots_of
from earmark.evaluation.results import Evaluation, ModelComparison
from earmark.evaluation.verdict import Verdict

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; max-width: 62rem; margin: 2rem auto;
       padding: 0 1rem }
main { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(26rem, 100%), 1fr));
       gap: 1.5rem; align-items: start }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: .15rem .5rem; border-bottom: 1px solid #dde2e8; text-align: right }
th:first-child, td:first-child { text-align: left }
img { width: 100% }
footer { color: #566070; font-size: 14px; overflow-wrap: anywhere }
"""
_FORMATS = {"": "html", "htm": "html"} | {own: own for own in ("html", "pdf", "svg", "png")}


def report_format(file: Path) -> str:
    if not (kind := _FORMATS.get(file.suffix[1:].lower())):
        raise InputError(f"{file}: a report's name ends in .html, .pdf, .svg or .png")
    return kind


def write_report(found: Evaluation | ModelComparison | Verdict, file: str | Path) -> None:
    kind = report_format(file := Path(file))
    found = ModelComparison({"": found}) if isinstance(found, Evaluation) else found
    file.parent.mkdir(parents=True, exist_ok=True)
    if kind == "html":
        page = (
            ("Earmark's site check", _verdict(found))
            if isinstance(found, Verdict)
            else _results(found)
        )
        file.write_text(_page(*page), encoding="utf-8", errors="replace")
    elif isinstance(found, Verdict):
        raise InputError("the check of a gallery has no plots; name the report .html")
    else:
        figure(found.evaluations, plots_of(found.evaluations)).savefig(file, format=kind, dpi=200)


def _page(title: str, body: str) -> str:
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title>
<style>{_STYLE}</style>
<h1>{escape(title)}</h1>
{body}
</html>
"""


def _verdict(verdict: Verdict) -> str:
    answer, *reasons = map(escape, verdict.lines())
    failures = _table(verdict.table(most=None)) if verdict.failures else ""
    return f"<h2>{answer}</h2>\n<p>{'<br>'.join(reasons)}</p>\n{failures}"


def _results(found: ModelComparison) -> tuple[str, str]:
    first, named, alone = found.baseline, found.evaluations, len(found.evaluations) == 1
    measures, *more = map(_table, first.tables() if alone else found.tables())
    plots = (_plot(named, {title: draw}) for title, draw in plots_of(named).items())
    body = f"""{_verdict(first.verdict) if alone and first.verdict is not None else ""}
<p>{escape(first.summary)}</p>
<main>
{measures}
{"".join(plots)}
{"".join(more)}
</main>
<footer>
<p>Intervals resample people. Open-set and naming rates enrol half of the people at a time.
FMR is the false match rate, TAR the true accept rate, and FPIR the share of strangers' searches
that name somebody.</p>
<p>Model {", ".join(own.model_sha256 for own in named.values())}, seed {first.seed}.</p>
</footer>"""
    return f"Earmark on {first.dataset}", body


def _table(rows: list[tuple[str, ...]]) -> str:
    def line(cells: tuple[str, ...], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>\n"

    return f"<table>\n{line(rows[0], 'th')}{''.join(line(row, 'td') for row in rows[1:])}</table>"


def _plot(evaluations: Named, plot: Plots) -> str:
    figure(evaluations, plot).savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"
    return f'<img alt="{next(iter(plot))}" src="{source}">\n'
