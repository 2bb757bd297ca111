"""`forlac plot`: a picture of a bag. The demo draws with the same panels."""

import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from forlac_core.arrays import Array
from forlac_core.errors import ForlacError
from forlac_core.signals.messages import Message, read_odometry, stamp_of
from forlac_lab.bags.reading import BagClock, Decoder, decode_state, read_bag
from forlac_lab.figures.pictures import check_picture, write_picture
from forlac_mrac.estimator.quantities import COMPENSATED, QUANTITIES
from forlac_mrac.supervision.supervisor import State

HEALTH = {quantity: f"controller/health/{quantity}" for quantity in COMPENSATED}
_FIELDS = {
    "joint_states": ("position",),
    "joint_references": ("position",),
    "joint_commands": ("effort",),
    "controller/error": ("position",),
    "controller/saturation": ("position",),
    **dict.fromkeys(HEALTH.values(), ("position", "velocity")),
}
_SMOOTH = 1.0  # s: a few strides
_CLOSE_UP = 1.0  # s
_POINTS = 2000  # of a smoothed curve


class Curve(NamedTuple):
    """`odom` has the one name "torso", with the fields forward speed and x."""

    time: Array  # s
    values: Array  # (samples, names, fields); NaN where a message lacked the name
    names: Sequence[str]


class _AnyJoints:
    """Decodes with no profile. A row has a number for the list of names, then the fields."""

    def __init__(self, fields: Sequence[str]) -> None:
        self._fields = fields
        self._layouts: dict[tuple[str, ...], Array] = {}

    def __call__(self, message: Message) -> tuple[int, Array] | None:
        stamp, names = stamp_of(message), tuple(message.name)
        arrays = [getattr(message, field) for field in self._fields]
        size = len(names)
        if not size or len(arrays[0]) != size:
            return None
        if (layout := self._layouts.get(names)) is None:
            layout = self._layouts[names] = np.array([len(self._layouts)], dtype=float)
        filled = [x if len(x) == size else np.full(size, np.nan) for x in arrays]
        return stamp, np.concatenate((layout, *filled))

    def by_joint(self, rows: Array) -> tuple[Array, list[str]]:
        """Shape (samples, joints, fields), and the joints in the order of their appearance."""
        joints = list(dict.fromkeys(name for names in self._layouts for name in names))
        fields = len(self._fields)
        values = np.full((len(rows), len(joints), fields), np.nan)
        for number, names in enumerate(self._layouts):
            chosen = np.flatnonzero(rows[:, 0] == number)
            given = rows[chosen, 1 : 1 + fields * len(names)]
            places = chosen[:, None], [joints.index(name) for name in names]
            values[places] = given.reshape(len(chosen), fields, len(names)).swapaxes(1, 2)
        return values, joints


def _decode_torso(message: Message) -> tuple[int, Array] | None:
    stamp, torso = read_odometry(message)
    return (stamp, np.array([torso.forward_speed, torso.x])) if torso.valid else None


def read_curves(bag: Path, topics: Mapping[str, str]) -> dict[str, Curve]:
    """Whichever of the drawable topics the bag has, on one time axis."""
    joints = {topic: _AnyJoints(fields) for topic, fields in _FIELDS.items()}
    decoders: dict[str, Decoder] = {**joints, "odom": _decode_torso}
    found = read_bag(bag, topics, decoders | {"controller/state": decode_state}, ())
    if not found:
        raise ForlacError(f"{bag}: its messages hold nothing to draw")
    clock = BagClock(max(found.values(), key=lambda s: (s.well_stamped, len(s.stamp))))
    curves = {}
    for topic, series in found.items():
        rows = np.where(np.abs(series.values) < 1e12, series.values, np.nan)
        named = joints[topic].by_joint(rows) if topic in joints else (rows[:, None], ["torso"])
        curves[topic] = Curve(clock.place(series), *named)
    return curves


def smoothed(time: Array, values: Array) -> tuple[Array, Array]:
    """Moving means of the finite values, shape (points, columns); NaN in a gap."""
    grid = np.linspace(time[0], time[-1], _POINTS)
    half = max(_SMOOTH, grid[1] - grid[0]) / 2
    first, last = np.searchsorted(time, [grid - half, grid + half])
    sums, counts = (
        np.cumsum(np.vstack([np.zeros(values.shape[1]), x]), 0)
        for x in (np.nan_to_num(values), np.isfinite(values))
    )
    with np.errstate(invalid="ignore"):
        return grid, (sums[last] - sums[first]) / (counts[last] - counts[first])


def _colour(joint: int, joints: int) -> Any:
    """matplotlib's own ten are enough for a small robot. Beyond, neighbours are shades of one."""
    if joints <= 10:
        return f"C{joint}"
    shades = [colormaps[name](k) for name in ("tab20c", "tab20b") for k in range(20) if k % 4 < 3]
    return shades[joint % len(shades)]


def _lines(axes: Axes, curve: Curve, order: Sequence[str], line: str = "-") -> None:
    """A line for each joint. Its place in `order` gives it the same colour in every panel."""
    for name, values in zip(curve.names, curve.values.swapaxes(0, 1), strict=True):
        colour, there = _colour(order.index(name), len(order)), np.isfinite(values[:, 0])
        time, (value, *spread) = curve.time[there], values[there].T
        axes.plot(time, value, line, color=colour, linewidth=1)
        for sigma in spread:
            limits = axes.dataLim.frozen()  # the wide band before any evidence sets no scale
            alpha = min(0.12, 0.5 / len(order))  # many bands lie on each other
            axes.fill_between(time, value - 2 * sigma, value + 2 * sigma, fc=colour, alpha=alpha)
            axes.dataLim.set(limits)


def draw_speed(axes: Axes, odom: Curve) -> None:
    axes.plot(*smoothed(odom.time, odom.values[:, :, 0]), color="black")
    axes.update_datalim([(odom.time[0], 0)])
    label(axes, f"Forward speed, mean over {_SMOOTH:g} s", "m/s")


def draw_health(axes: Axes, curve: Curve, order: Sequence[str], quantity: str) -> None:
    _lines(axes, curve, order)
    # A healthy joint should look flat, so the scale always leaves room for a real change.
    unit, room = "× nominal", (0.7, 1.3)
    # With no nominal value the topic holds a change, which starts from zero and not from one.
    if quantity == "dry_friction" or (
        quantity != "motor" and (abs(curve.values[0, :, 0]) < 0.3).all()
    ):
        unit, room = next(q.unit for q in QUANTITIES if q.name == quantity), (-2, 2)
    axes.update_datalim([(curve.time[0], value) for value in room])
    label(axes, f"{quantity.replace('_', ' ').capitalize()}, estimate ± 2σ", unit)


def _draw_rms(axes: Axes, curve: Curve, order: Sequence[str], title: str, unit: str) -> None:
    time, squares = smoothed(curve.time, curve.values[:, :, 0] ** 2)
    _lines(axes, Curve(time, np.sqrt(np.abs(squares))[..., None], curve.names), order)
    axes.update_datalim([(time[0], 0), (time[0], 0.1)])
    label(axes, f"{title}, RMS over {_SMOOTH:g} s", unit)


def _draw_state(axes: Axes, curve: Curve) -> None:
    seen, rows = np.unique(curve.values[:, 0, 0], return_inverse=True)
    names = {state.value: state.name.lower() for state in State}
    axes.step(curve.time, rows, where="post", color="black")
    axes.set_yticks(range(len(seen)), [names.get(number, f"{number:g}") for number in seen])
    axes.set_ylim(-0.5, len(seen) - 0.5)
    label(axes, "Controller state", "")


def _draw_close_up(axes: Axes, curves: Mapping[str, Curve], order: Sequence[str]) -> None:
    lines = {
        t: line for t, line in (("joint_states", "-"), ("joint_references", ":")) if t in curves
    }
    end = min(curves[topic].time[-1] for topic in lines)
    for topic, line in lines.items():
        time, values, names = curves[topic]
        shown = (end - _CLOSE_UP <= time) & (time <= end)
        if order[0] in names:
            joint = values[shown][:, [names.index(order[0])]]
            _lines(axes, Curve(time[shown], joint, order[:1]), order, line)
    label(axes, f"{order[0]} at the end: angle (solid), reference (dotted)", "rad")


def label(axes: Axes, title: str, unit: str) -> None:
    axes.set_title(title, loc="left", fontsize="medium", parse_math=False)
    axes.set_ylabel(unit)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def save_with_legend(
    figure: Figure, order: Sequence[str], out: Path, extra: Sequence[Line2D] = ()
) -> None:
    """Add the joints' legend, and write the picture."""
    handles = [Line2D([], [], color=_colour(j, len(order))) for j in range(len(order))]
    if labels := [*order, *(str(line.get_label()) for line in extra)]:
        inches = 0.7 + 0.08 * max(map(len, labels))  # of one entry
        columns = int(np.clip(figure.get_figwidth() // inches, 1, 8))
        legend = figure.legend(
            [*handles, *extra], labels, loc="outside lower center", ncols=columns, frameon=False
        )
        for text in legend.get_texts():
            text.set_parse_math(False)  # a joint's name may hold `$`
    write_picture(figure, out)


def plot_bag(bag: Path, topics: Mapping[str, str], out: Path) -> None:
    check_picture(out)
    curves = read_curves(bag, topics)
    order = list(dict.fromkeys(n for t in _FIELDS if t in curves for n in curves[t].names))
    rms = functools.partial(_draw_rms, order=order)
    drawers: dict[str, Callable[[Axes, Curve], None]] = {
        "odom": draw_speed,
        "controller/error": functools.partial(rms, title="Tracking error", unit="rad"),
        "joint_commands": functools.partial(rms, title="Torque", unit="N·m"),
        "controller/saturation": functools.partial(
            rms, title="Torque lacking", unit="of the limit"
        ),
        "controller/state": _draw_state,
        **{t: functools.partial(draw_health, order=order, quantity=q) for q, t in HEALTH.items()},
    }
    shown = [topic for topic in drawers if topic in curves]
    close_up = "joint_states" in curves or "joint_references" in curves
    count = len(shown) + close_up
    columns = 1 if count <= 5 else 2
    rows = -(-count // columns)
    figure = Figure(figsize=(4 + 5 * columns, 0.9 + 1.9 * rows), layout="constrained")
    grid = figure.add_gridspec(rows, columns)
    panels = [figure.add_subplot(grid[k % rows, k // rows]) for k in range(count)]
    for axes, topic in zip(panels, shown, strict=False):
        if axes is not panels[0]:
            axes.sharex(panels[0])
        drawers[topic](axes, curves[topic])
    if close_up:
        _draw_close_up(panels[-1], curves, order)
    for axes in (panels[rows - 1], panels[-1]):
        axes.set_xlabel("time [s]")
    figure.suptitle(bag.resolve().name, parse_math=False)
    save_with_legend(figure, order, out)
