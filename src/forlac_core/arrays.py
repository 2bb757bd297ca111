"""Array types, and named arrays as `.npz` bytes that hold no pickle."""

import io
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from forlac_core.errors import ForlacError

type Array = NDArray[np.float64]
type Arrays = dict[str, NDArray[Any]]


def pack(arrays: Arrays) -> bytes:
    stream = io.BytesIO()
    np.savez(stream, allow_pickle=False, **arrays)
    return stream.getvalue()


def unpack(content: bytes, source: Path | str) -> Arrays:
    if content.startswith(np.lib.format.MAGIC_PREFIX):
        raise ForlacError(f"{source}: holds one array (.npy), and should hold named ones (.npz)")
    try:
        return dict(np.load(io.BytesIO(content), allow_pickle=False))
    except (zipfile.BadZipFile, ValueError, EOFError) as error:
        raise ForlacError(f"{source}: truncated or damaged ({error})") from None
