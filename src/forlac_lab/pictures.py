"""Writing figures."""

import io
from pathlib import Path

from matplotlib.figure import Figure

from forlac_core.files import write_atomic


def write_png(figure: Figure, path: Path, dpi: int = 100) -> None:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=dpi)
    write_atomic(path, picture.getvalue())
