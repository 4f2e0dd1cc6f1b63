"""report.html: the story, with its charts."""

from harness.report import charts
from harness.report.findings import scripts
from harness.report.headline import headline
from harness.report.history import environment_of
from harness.report.rendering import render
from harness.report.story import Story
from harness.report.trends import error_trend, time_trend


def report_html(story: Story) -> str:
    earlier = [
        result.backend
        for run in story.history[:-1]
        for record in run.records
        for result in record.results
    ]
    colours = charts.colours([*story.backends, *earlier])
    rooflines = story.run.bench.rooflines if story.run.bench else {}
    return render(
        "report.html",
        story=story,
        scripts=scripts(story.faults, story.run.path),
        error_chart=charts.error_chart(story.results, colours),
        time_charts=charts.time_charts(story.timings, colours),
        speedup_chart=charts.speedup_chart(story.speedups),
        roofline_chart=charts.roofline_chart(story.timings, rooflines, colours),
        rooflines=rooflines,
        trend_charts=_trend_charts(story, colours),
        history=[(run, environment_of(run), headline(run)) for run in story.history],
    )


def _trend_charts(story: Story, colours: charts.Colours) -> list[charts.Chart]:
    if len(story.history) < 2:
        return []
    trends = {
        "Call time": time_trend(story.history),
        "Error on the fixed corpus": error_trend(story.history),
    }
    found = (charts.trend_chart(title, table, colours) for title, table in trends.items())
    return [chart for chart in found if chart]
