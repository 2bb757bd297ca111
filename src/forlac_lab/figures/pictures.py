"""Writing figures."""

import io
from pathlib import Path

from matplotlib.figure import Figure

from forlac_core.errors import ForlacError
from forlac_core.files import write_atomic

FORMATS = (".png", ".svg", ".pdf")


def check_picture(path: Path) -> None:
    """Call this before the work whose result is drawn."""
    if path.suffix.lower() not in FORMATS:
        raise ForlacError(f"{path}: should end in {' or '.join(FORMATS)}")


def write_picture(figure: Figure, path: Path, dpi: int = 100) -> None:
    """The suffix of `path`, one of `FORMATS`, gives the format."""
    picture = io.BytesIO()
    figure.savefig(picture, format=path.suffix[1:].lower(), dpi=dpi)
    write_atomic(path, picture.getvalue())
