"""Reading a URDF, and rewriting it into one that MuJoCo takes. This imports no MuJoCo."""

import contextlib
import copy
import functools
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from forlac_core.bodies.meshes import read_mesh
from forlac_core.bodies.packages import find_file
from forlac_core.errors import ForlacError, unknown
from forlac_core.files import read_bytes

MAX_BYTES = 50_000_000
_NUMERIC = {"xyz", "rpy", "value", "size", "radius", "length", "scale", "damping", "friction"}
_NUMERIC |= {"ixx", "ixy", "ixz", "iyy", "iyz", "izz"}


class FileJoint(NamedTuple):
    """What a URDF or an MJCF says of a joint. A limit that it leaves out is None."""

    kind: str  # hinge, slide, ball or free
    driven: bool
    effort: float | None
    range: tuple[float, float] | None


def read_urdf(path: Path, fixed: Collection[str] = ()) -> Element | None:
    """The <robot>, with the `fixed` joints made rigid; or None for an MJCF."""
    content = read_bytes(path, MAX_BYTES).lstrip()  # XML allows no blank line before `<?xml`
    try:
        robot = ElementTree.fromstring(content)
    except (ElementTree.ParseError, ValueError, LookupError) as error:  # the last two: encodings
        if b"<mujoco" in content and b"<robot" not in content:
            return None  # MuJoCo's parser is more lenient, and has its own messages
        cause = f"is no valid XML in UTF-8: {error}" if content else "is empty"
        raise ForlacError(f"{path}: {cause}") from None
    own_namespace, _, kind = robot.tag.rpartition("}")
    if kind != "robot":
        return None
    for element in robot.iter():  # ROS's parser ignores an `xmlns` too
        element.tag = element.tag.removeprefix(own_namespace + "}")
    if any("xacro" in element.tag for element in robot.iter()):
        raise ForlacError(f"{path}: is a xacro file; make a URDF of it: xacro FILE -o robot.urdf")
    joints = {joint.get("name", ""): joint for joint in robot.findall("joint")}
    for name in fixed:
        if name not in joints:
            raise ForlacError(f"{path}: body.fixed: {unknown('joint', name, joints)}")
        joints[name].set("type", "fixed")
    return robot


def urdf_joints(robot: Element, path: Path) -> dict[str, FileJoint]:
    kinds = {"revolute": "hinge", "continuous": "hinge", "prismatic": "slide"}
    joints = {}
    for joint in robot.findall("joint"):
        name, kind = joint.get("name", ""), joint.get("type", "")
        if kind in kinds:
            low, high, effort = (
                _number(joint, f"limit/{key}", 0.0, path) for key in ("lower", "upper", "effort")
            )
            limits = (low, high) if kind != "continuous" and low < high else None
            driven = joint.find("mimic") is None
            joints[name] = FileJoint(kinds[kind], driven, effort if effort > 0 else None, limits)
    return joints


def mimics(robot: Element, path: Path) -> list[tuple[str, str, float, float]]:
    """Follower, leader, offset and multiplier of each joint that follows another."""
    moving = urdf_joints(robot, path)
    return [
        (
            joint.get("name", ""),
            mimic.get("joint", ""),
            _number(joint, "mimic/offset", 0.0, path),
            _number(joint, "mimic/multiplier", 1.0, path),
        )
        for joint in robot.findall("joint")
        for mimic in joint.findall("mimic")
        if joint.get("name") in moving
    ]


def _number(joint: Element, place: str, default: float, path: Path) -> float:
    tag, key = place.split("/")
    element = joint.find(tag)
    text = default if element is None else element.get(key, default)
    try:
        return float(text)
    except ValueError:
        raise _no_number(joint, tag, key, text, path) from None


def for_mujoco(robot: Element, path: Path, visual: bool) -> tuple[str, dict[str, bytes]]:
    """With one kind of shape on each link, whole paths to the meshes, and no tie to the world.

    With `visual`, a link has its visual shapes if they can all be read. Meshes that had to be
    converted come with the text, by their new names.
    """
    for element in robot.findall("mujoco"):  # it could move the meshes' folder
        robot.remove(element)
    SubElement(SubElement(robot, "mujoco"), "compiler", discardvisual="false")
    for joint in robot.findall("joint"):
        if joint.find("parent[@link='world']") is not None:
            robot.remove(joint)
    meshes = _Meshes(path)
    for link in robot.findall("link"):
        if link.get("name") == "world":
            robot.remove(link)
        shapes = []
        if visual:
            with contextlib.suppress(ForlacError):
                shapes = meshes.loadable(link.findall("visual"))
        shapes = shapes or meshes.loadable(link.findall("collision"))
        link[:] = [*link.findall("inertial"), *shapes]
    _check_numbers(robot, path)
    return ElementTree.tostring(robot, "unicode"), meshes.converted


def _check_numbers(robot: Element, path: Path) -> None:
    """MuJoCo would name a line of the rewritten text, which is not the line in the user's file."""
    for part in [*robot.findall("link"), *robot.findall("joint")]:
        for element in part.iter():
            for key in element.attrib.keys() & _NUMERIC:
                text = element.attrib[key]
                try:
                    [float(word) for word in text.split()]
                except ValueError:
                    raise _no_number(part, element.tag, key, text, path) from None


def _no_number(part: Element, tag: str, key: str, text: object, path: Path) -> ForlacError:
    hint = "; write decimals with a point, and no commas" * ("," in str(text))
    cause = f"{key} should be a number (got {text!r}){hint}"
    return ForlacError(f"{path}: {part.tag} {part.get('name')}: {tag}: {cause}")


class _Meshes:
    def __init__(self, path: Path) -> None:
        self._path, self._read = path, functools.cache(read_mesh)
        self.converted: dict[str, bytes] = {}
        self._stems: dict[str, Path] = {}

    def loadable(self, shapes: list[Element]) -> list[Element]:
        """These <visual> or <collision> elements, with meshes that MuJoCo finds and reads."""
        result = []
        for shape in shapes:
            shape.attrib.pop("name", None)  # MuJoCo refuses a name that two of them have
            mesh = shape.find("geometry/mesh")
            result += [shape] if mesh is None else self._with_mesh(shape, mesh)
        return result

    def _with_mesh(self, shape: Element, mesh: Element) -> list[Element]:
        file = find_file(mesh.get("filename", ""), self._path)
        if not file.is_file():
            raise ForlacError(f"{self._path}: names the mesh {file}, which is not there")
        parts = self._read(file)
        # MuJoCo names a mesh by its file's stem alone, and would take two for one.
        if parts is None and self._stems.setdefault(file.stem, file) == file:
            mesh.set("filename", str(file.absolute()))
            return [shape]
        contents: list[tuple[bytes, str, str | None]]  # each with its suffix and its colour
        if parts is None:
            contents = [(read_bytes(file, MAX_BYTES), file.suffix, None)]
        else:
            contents = [(stl, ".stl", part.rgba) for part in parts for stl in part.as_stl()]
        pieces = []
        for content, suffix, rgba in contents:
            name = f"{file.stem}-{zlib.crc32(content):x}{suffix}"
            self.converted[name] = content
            mesh.set("filename", name)
            pieces.append(piece := copy.deepcopy(shape))
            if rgba and shape.tag == "visual":
                piece[:] = [child for child in piece if child.tag != "material"]
                SubElement(SubElement(piece, "material", name=name), "color", rgba=rgba)
        return pieces
