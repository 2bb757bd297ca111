"""Bags as crashes, compression and converters leave them."""

import os

import pytest
import zstandard
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from small_bags import STORE, write

from forlac_lab.bags.files import open_bag

MESSAGES = [("joint_states", tick, tick, bytes([0, 1, 0, 0, tick])) for tick in range(1, 13)]
WHOLE = [(f"/{topic}", arrival, data) for topic, _, arrival, data in MESSAGES]
PLUGINS = pytest.mark.parametrize("plugin", list(StoragePlugin))


def read(bag):
    with open_bag(bag) as files:
        return list(files.messages(files.topics))


def split_bag(folder, plugin):
    """Twelve parts of one message each. Return the folder and the parts."""
    (bag := folder / "run").mkdir()
    parts = []
    for number, message in enumerate(MESSAGES):
        alone = write(folder / f"run_{number}", [message], plugin)
        (part,) = alone.glob("run_*")
        parts.append(part.rename(bag / part.name))
    text = (alone / "metadata.yaml").read_text()
    listed = "".join(f"  - {part.name}\n" for part in parts)
    (bag / "metadata.yaml").write_text(text.replace(f"  - {part.name}\n", listed))
    return bag, parts


@PLUGINS
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("storage_identifier", "other"),
        ("offered_qos_profiles: []", "offered_qos_profiles: [{history: keep_all, depth: 0}]"),
        ("message_count: 1", "message_count: 0"),
    ],
)
def test_metadata_at_odds_with_the_parts_changes_nothing(tmp_path, capsys, plugin, old, new):
    bag, _ = split_bag(tmp_path, plugin)
    text = (bag / "metadata.yaml").read_text()
    assert old in text
    (bag / "metadata.yaml").write_text(text.replace(old, new))
    assert read(bag) == read(bag / "metadata.yaml") == WHOLE
    assert not capsys.readouterr().err


@PLUGINS
@pytest.mark.parametrize("metadata", [None, "", "rosbag2_bagfile_information: {ver"])
def test_packed_parts_are_read_in_order_without_metadata(tmp_path, capsys, plugin, metadata):
    bag, parts = split_bag(tmp_path, plugin)
    (bag / "metadata.yaml").unlink()
    if metadata is not None:
        (bag / "metadata.yaml").write_text(metadata)
    for part in parts[:-1]:
        part.with_name(f"{part.name}.zstd").write_bytes(zstandard.compress(part.read_bytes()))
        part.unlink()
    parts[-1].with_name(f"{parts[-1].name}.zstd").touch()  # it died as it began to pack this
    assert read(bag) == WHOLE
    assert "cut short" in capsys.readouterr().err


@PLUGINS
def test_the_readable_parts_are_read_and_the_rest_is_named(tmp_path, capsys, plugin):
    bag, parts = split_bag(tmp_path, plugin)
    parts[2].unlink()
    parts[5].write_text("no bag")
    os.truncate(parts[-1], 0)
    assert read(bag) == [m for number, m in enumerate(WHOLE) if number not in (2, 5, 11)]
    said = capsys.readouterr().err
    for number, flaw in ((2, "missing"), (5, "damaged"), (11, "empty")):
        assert f"{parts[number].name} is {flaw}" in said


@pytest.mark.parametrize("mode", [CompressionMode.MESSAGE, CompressionMode.FILE])
def test_each_of_rosbag2s_kinds_of_compression_is_read(tmp_path, capsys, mode):
    writer = Writer(tmp_path / "bag", version=9)
    writer.set_compression(mode, CompressionFormat.ZSTD)
    with writer:
        kind = "sensor_msgs/msg/JointState"
        connection = writer.add_connection("/joint_states", kind, typestore=STORE)
        for _, arrival, data in WHOLE:
            writer.write(connection, arrival, data)
    assert read(tmp_path / "bag") == WHOLE
    assert not capsys.readouterr().err
