"""The files of a ROS 2 bag: whatever can be read of them, and a word on the rest.

Each part is opened by itself. metadata.yaml only says which parts there should be, since a crash
leaves it out or empty, and a converter leaves it at odds with them.
"""

import contextlib
import os
import sys
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

import zstandard
from mcap.reader import NonSeekingReader
from mcap.writer import MCAP0_MAGIC
from rosbags.rosbag2 import Reader
from ruamel.yaml import YAML

from forlac_core.errors import ForlacError

_SUFFIXES = (".mcap", ".db3", ".mcap.zstd", ".db3.zstd")
_UNFINISHED = "the recording was cut short, as by a full disk or a crash, or is still running"


@contextlib.contextmanager
def open_bag(bag: Path) -> Iterator["BagFiles"]:
    """At the end, what was amiss goes to stderr."""
    with tempfile.TemporaryDirectory() as scratch:
        files = BagFiles(bag, Path(scratch))
        if not files.topics:
            raise ForlacError(f"{bag}: {'; '.join(['the bag is empty', *files.flaws])}")
        try:
            yield files
        finally:
            if files.flaws:
                flaws = "; ".join(files.flaws)
                print(f"forlac: {bag}: {flaws}; reading what there is", file=sys.stderr)


class BagFiles:
    def __init__(self, bag: Path, scratch: Path) -> None:
        self.topics: dict[str, str] = {}  # those that have messages, and their types
        self.flaws: list[str] = []
        self._parts: list[Path] = []
        for part in self._find_parts(bag):
            with self._errors_naming(part):
                plain = _unpacked(part, scratch)
                self.topics |= self._topics(plain)
                self._parts.append(plain)

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, int, bytes]]:
        """Topic, time of arrival [ns] and CDR."""
        for part in self._parts:
            with self._errors_naming(part):
                for topic, arrival, data in _messages(part, topics):
                    if data.startswith(zstandard.FRAME_HEADER):  # CDR begins with a zero
                        data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
                    yield topic, arrival, data

    def _find_parts(self, bag: Path) -> list[Path]:
        if not bag.exists():
            raise ForlacError(f"{bag}: no such file or folder")
        if bag.name == "metadata.yaml":
            bag = bag.parent
        files = [f for f in (bag.iterdir() if bag.is_dir() else [bag]) if _is_part(f.name)]
        listed = _listed(bag / "metadata.yaml")
        if not files and not listed:
            raise ForlacError(f"{bag}: not a ROS 2 bag; give its folder, or a .mcap or .db3 file")
        # rosbag2 leaves a part both packed and plain if it dies while it turns one into the other.
        files.sort(key=lambda file: (file.name in listed, file.suffix != ".zstd"))
        parts = {file.name.removesuffix(".zstd"): file for file in files}
        wanted = [name.removesuffix(".zstd") for name in listed]
        self.flaws += [f"{name} is missing" for name in wanted if name not in parts]
        if parts.keys() & wanted:
            self.flaws += [f"{name} is not of this bag" for name in parts if name not in wanted]
            return [parts[name] for name in wanted if name in parts]
        self.flaws += [_UNFINISHED] * (bag.is_dir() and not listed)
        return [parts[name] for name in sorted(parts, key=lambda n: (len(n), n))]  # _9 before _10

    def _topics(self, part: Path) -> dict[str, str]:
        if not part.stat().st_size:
            self.flaws.append(f"{part.name} is empty")
            return {}
        if _lacks_ending(part):
            self.flaws.append(f"{part.name} is damaged (cut short)")
            return {topic: kind for topic, kind, _, _ in _salvage(part)}
        with Reader(part) as reader:
            return {c.topic: c.msgtype for c in reader.connections if c.msgcount}

    @contextlib.contextmanager
    def _errors_naming(self, part: Path) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.flaws.append(f"{part.name} cannot be read ({error.strerror or error})")
        except Exception as error:  # each format and decompressor has errors of its own
            cause = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
            self.flaws.append(f"{part.name} is damaged ({cause})")


def _is_part(name: str) -> bool:
    return name.endswith(_SUFFIXES) and not name.startswith("._")  # macOS adds those to a copy


def _listed(metadata: Path) -> list[str]:
    """The names of the parts, or none if the file does not tell."""
    try:
        content = YAML(typ="safe").load(metadata)["rosbag2_bagfile_information"]
        return [Path(path).name for path in content["relative_file_paths"]]
    except Exception:
        return []


def _unpacked(part: Path, scratch: Path) -> Path:
    if part.suffix != ".zstd":
        return part
    with part.open("rb") as packed, (scratch / part.stem).open("wb") as plain:
        zstandard.ZstdDecompressor().copy_stream(packed, plain)
    return scratch / part.stem


def _messages(part: Path, topics: Collection[str]) -> Iterator[tuple[str, int, bytes]]:
    if _lacks_ending(part):
        yield from ((t, at, data) for t, _, at, data in _salvage(part) if t in topics)
    elif part.stat().st_size:
        with Reader(part) as reader:
            chosen = [c for c in reader.connections if c.topic in topics]
            for connection, arrival, data in reader.messages(chosen) if chosen else ():
                yield connection.topic, arrival, bytes(data)


def _lacks_ending(part: Path) -> bool:
    """Whether this is an MCAP file with no ending, which rosbags refuses."""
    with part.open("rb") as file:
        if file.read(len(MCAP0_MAGIC)) != MCAP0_MAGIC:
            return False
        file.seek(-len(MCAP0_MAGIC), os.SEEK_END)
        return file.read() != MCAP0_MAGIC


def _salvage(part: Path) -> Iterator[tuple[str, str, int, bytes]]:
    """The messages up to the first record that cannot be read."""
    with part.open("rb") as file, contextlib.suppress(Exception):
        for schema, channel, message in NonSeekingReader(file).iter_messages(log_time_order=False):
            yield channel.topic, schema.name if schema else "", message.log_time, message.data
