"""The templates that every page is made from. What they are given stays text."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from embleak.report.wording import counted, percent

_templates = Environment(
    loader=PackageLoader("embleak.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {"percent": percent, "count": "{:,}".format, "counted": counted}


def render(template: str, **values: object) -> str:
    return _templates.get_template(template).render(**values)
