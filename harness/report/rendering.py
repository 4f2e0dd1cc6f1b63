"""The templates, set up so that whatever they print is escaped for their format."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from harness.records.wording import counted, printable
from harness.report import text


def render(template: str, **context: object) -> str:
    environment = _environment(html=template.endswith(".html"))
    return environment.get_template(template).render(context)


@cache
def _environment(*, html: bool) -> Environment:
    environment = Environment(
        loader=PackageLoader("harness.report"),
        autoescape=html,
        finalize=_for_html if html else _for_markdown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    formats = (text.number, text.duration, text.times, text.percent, counted)
    environment.filters.update({function.__name__: function for function in formats})
    return environment


def _for_html(value: object) -> str:
    return value if isinstance(value, Markup) else printable(str(value))


def _for_markdown(value: object) -> str:
    return text.markdown_text(str(value))
