"""Render a template from `templates/` as a self-contained HTML page."""

from typing import Any

import jinja2

import boundnet
from boundnet._common.text import escape_control_characters
from boundnet.files.atomic import StrPath, atomic_write
from boundnet.report.figures import encode_data_uri


def _escape_value(value: object) -> object:
    return value if hasattr(value, "__html__") else escape_control_characters(value)


def write_page(path: StrPath, template: str, **values: Any) -> None:
    """Render `template` with `values`, which are all escaped, and write the page atomically to `path`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("boundnet.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_escape_value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["data_uri"] = encode_data_uri
    page = environment.get_template(template).render(version=boundnet.__version__, **values)
    with atomic_write(path) as file:
        file.write(page.encode())
