"""The study's index and its figures' files, and the strip that ties each report to them."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path, PurePath

from markupsafe import escape

from fmtct.core.atomic import replacing
from fmtct.pipeline.batch.courses import Course, courses_of
from fmtct.pipeline.batch.figures import hours_label, plot_animals, plot_course
from fmtct.pipeline.batch.outcome import Outcome
from fmtct.pipeline.batch.timeline import timeline_of
from fmtct.pipeline.report.pages import fill, write_page
from fmtct.pipeline.report.style import PaperFigure
from fmtct.pipeline.results.amounts import QUANTITIES
from fmtct.pipeline.results.folder import REPORT, RESULT

TABLE, INDEX, FIGURES, OWN_FOLDER = "study.csv", "index.html", "study-figures", ".fmtct-batch"
_FIGURE_LIST = f"{OWN_FOLDER}/figures.txt"
_TITLE = re.compile(rb"<title>.*?</title>", re.DOTALL)
_TOP = re.compile(rb'<main>(<nav id="study".*?</nav>)?', re.DOTALL)


def write_index(
    out: Path, title: str, outcomes: Sequence[Outcome], passed_over: Sequence[str]
) -> None:
    timeline = timeline_of(outcomes)
    courses = _by_stem(courses_of(timeline))
    sheets = {f"animals-{number}": one for number, one in enumerate(plot_animals(timeline), 1)}
    charts = {stem: plot_course(course, timeline) for stem, course in courses.items()}
    _write_figures(out, charts | sheets)
    by_kind = groupby(courses, lambda stem: courses[stem].kind)
    write_page(
        out / INDEX,
        "study.html",
        title=title,
        counts=Counter(outcome.status for outcome in outcomes),
        outcomes=outcomes,
        timeline=timeline,
        stems_by_kind={kind: list(stems) for kind, stems in by_kind},
        courses=courses,
        charts=charts,
        sheets=sheets,
        quantities=QUANTITIES,
        hours_label=hours_label,
        passed_over=passed_over,
        table=TABLE,
        folder=FIGURES,
        report=REPORT,
    )


def tie_report(out: Path, title: str, outcome: Outcome) -> None:
    """Give a scan's report its own title and a way back, and say so there if it is stale."""
    place = outcome.member.place
    path = out / place / REPORT
    if not (path.is_file() and (path.parent / RESULT).is_file()):
        return
    index = PurePath(*[".."] * len(place.parts), INDEX)
    strip = fill("study-strip.html", title=title, outcome=outcome, index=index).strip()
    heading = f"{'' if outcome.result else 'Stale: '}{outcome.member.name} · {title}"
    before = path.read_bytes()
    after = _TITLE.sub(lambda _: f"<title>{escape(heading)}</title>".encode(), before, count=1)
    after = _TOP.sub(lambda _: f"<main>{strip}".encode(errors="replace"), after, count=1)
    if after != before:
        with replacing(path) as partial:
            partial.write_bytes(after)


def _by_stem(courses: Sequence[Course]) -> dict[str, Course]:
    """Names for files, which stay apart and safe whatever the user called a region."""
    named: dict[str, Course] = {}
    for number, course in enumerate(courses, 1):
        words = re.findall(r"[a-z0-9]+", course.name.lower()) if course.kind != "sources" else []
        stem = "-".join([course.kind, *words])[:60]
        named[f"{stem}_{number}" if stem in named else stem] = course
    return named


def _write_figures(out: Path, figures: dict[str, PaperFigure]) -> None:
    """Those of an earlier writing that are no longer drawn go; the user's own files stay."""
    listing = out / _FIGURE_LIST
    gone = set(listing.read_text().split() if listing.exists() else ()) - figures.keys()
    for file in (out / FIGURES).glob("*"):
        if file.stem in gone and file.suffix in (".png", ".svg"):
            file.unlink()
    listing.write_text("\n".join(figures))
    for stem, figure in figures.items():
        figure.write(out / FIGURES, stem)
