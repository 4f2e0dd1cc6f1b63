"""A matplotlib figure as small inline SVG that takes its fonts and text colour from the page."""

import io
import re
from xml.etree import ElementTree

from markupsafe import Markup
from matplotlib.figure import Figure

_SVG = "{http://www.w3.org/2000/svg}"
_KEPT_STYLES = {"stroke", "stroke-width", "stroke-dasharray", "stroke-opacity", "text-anchor"}
_DECIMAL = re.compile(r"-?\d+\.\d+")


def inline_svg(figure: Figure, description: str) -> Markup:
    """The lines and text of `figure`, a fifth of the size that matplotlib writes.

    Fills, markers and clipping are left out, so the figure must do without them.
    """
    written = io.BytesIO()
    figure.savefig(written, format="svg")
    source = ElementTree.fromstring(written.getvalue())
    svg = ElementTree.Element(
        "svg", {"viewBox": source.attrib["viewBox"], "role": "img", "aria-label": description}
    )
    for element in source.iter():
        if element.tag in (f"{_SVG}path", f"{_SVG}text"):
            svg.append(_lean(element))
    return Markup(ElementTree.tostring(svg, encoding="unicode"))


def _lean(element: ElementTree.Element) -> ElementTree.Element:
    lean = ElementTree.Element(element.tag.removeprefix(_SVG))
    lean.text = element.text
    for name in ("d", "x", "y"):
        if name in element.attrib:
            lean.set(name, _rounded(element.attrib[name]))
    for declaration in element.get("style", "").split(";"):
        name, _, value = map(str.strip, declaration.partition(":"))
        if name in _KEPT_STYLES:
            lean.set(name, value)
    return lean


def _rounded(coordinates: str) -> str:
    short = _DECIMAL.sub(lambda match: f"{float(match[0]):.1f}".removesuffix(".0"), coordinates)
    return re.sub(r"\s*([ML])\s*", r"\1", short).strip()
