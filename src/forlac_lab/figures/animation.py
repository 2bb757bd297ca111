"""A film of the same fault and seed under two laws, side by side."""

from __future__ import annotations

import collections
import contextlib
import io
import itertools
import math
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

from forlac_core.errors import ForlacError
from forlac_core.files import validate, write_atomic
from forlac_core.model import Model
from forlac_core.profile import Profile
from forlac_sim.events import Event
from forlac_sim.terrain import Terrain

if TYPE_CHECKING:
    from forlac_lab.loop import ClosedLoop
    from forlac_mrac.health import Health
    from forlac_sim.scene import Colour, Scene

MAX_DURATION = 120.0  # s; every frame is held in memory
_LAWS, _SEED = {"fixed": "fixed gains", "kalman": "forlac"}, 0
_WIDTH, _HEIGHT, _BAND, _GAP = 360, 180, 28, 4  # pixels: a view, a line of text, between views
_FRAME = 0.04  # s, rounded to whole steps of the policy
_MEAN_WINDOW = 1.0  # s; several strides
_COLOURS = 32
_PAPER, _INK, _ALERT = "#1c2128", "#ffffff", "#ffb454"
_LATER_COLOURS = _ALERT, "#e08a10", "#e02020"  # of an event's text, and of faulty links
_FORMATS: dict[str, dict[str, Any]] = {
    ".gif": {"format": "GIF"},
    ".webp": {"format": "WEBP", "quality": 70, "method": 2},
}


def animate(
    profile: Profile,
    model: Model,
    events: Sequence[Event],
    duration: float,
    out: Path,
    command: Sequence[float] | None = None,
    plant: Path | None = None,
    ground: Mapping[str, object] | None = None,
) -> None:
    """Write `duration` seconds, at their true speed, as a GIF or a WebP by the suffix of `out`."""
    suffix = out.suffix.lower()
    if suffix not in _FORMATS:
        raise ForlacError(f"{out}: should end in {' or '.join(_FORMATS)}")
    if duration > MAX_DURATION:
        raise ForlacError(f"duration: should be at most {MAX_DURATION:g} s (got {duration:g})")
    if duration < model.description.period:
        raise ForlacError(f"duration: should be at least the policy's period (got {duration:g})")
    with _opengl():  # importing MuJoCo loads the back end that MUJOCO_GL names
        from forlac_lab.loop import ClosedLoop
        from forlac_mrac.controller import Controller
        from forlac_mrac.reference.fitted import FittedModels
        from forlac_sim.plant import Plant
        from forlac_sim.scene import Scene

    profile = profile.with_policy(model.description)
    terrain = validate(Terrain, ground or {}, "arguments")
    possible = Controller(profile, FittedModels.of(model)).laws
    laws = [law for law in _LAWS if law in possible]
    loops = [
        ClosedLoop(profile, model, {"law": law}, Plant(profile, plant=plant, terrain=terrain))
        for law in laws
    ]
    loops[0].plant.warn_of_no_effect(events)
    for loop in loops:
        loop.start(_SEED, events, command=command)
    scene = Scene(profile, plant, terrain, _SEED)
    period = max(1, round(_FRAME / profile.policy_period)) * profile.policy_period
    drawn = _frames(loops, scene, period, max(1, round(duration / period)))
    frames = list(_on_one_palette(drawn) if suffix == ".gif" else drawn)
    stream = io.BytesIO()
    options: dict[str, Any] = _FORMATS[suffix] | {"duration": round(1000 * period), "loop": 0}
    frames[0].save(stream, save_all=True, append_images=frames[1:], **options)
    write_atomic(out, stream.getvalue())


def _frames(
    loops: Sequence[ClosedLoop], scene: Scene, period: float, count: int
) -> Iterator[Image.Image]:
    import mujoco

    from forlac_mrac.health import Health

    camera = mujoco.MjvCamera()
    scene.follow(camera, distance=2.4)
    font = ImageFont.truetype(font_manager.findfont("DejaVu Sans"), 15)
    size = len(loops) * (_WIDTH + _GAP) - _GAP, _HEIGHT + 2 * _BAND
    window = max(1, round(_MEAN_WINDOW / period))
    histories = [collections.deque[tuple[float, float]](maxlen=window) for _ in loops]
    healths = [Health(loop.supervisor) for loop in loops]
    scene.model.vis.global_.offwidth, scene.model.vis.global_.offheight = _WIDTH, _HEIGHT
    with _opengl():
        renderer = mujoco.Renderer(scene.model, _HEIGHT, _WIDTH)
    with renderer:
        for _ in range(count):
            frame = Image.new("RGB", size, _PAPER)
            draw = ImageDraw.Draw(frame)
            for index, (law, loop, recent) in enumerate(zip(_LAWS, loops, histories, strict=False)):
                means = loop.measure(period)
                recent.append((means.velocity[0], math.degrees(means.tilt)))
                scene.tint(_faulty_links(healths[index], loop.profile.names))
                scene.pose(loop.torso, loop.joints[0])
                renderer.update_scene(scene.data, camera)
                left = index * (_WIDTH + _GAP)
                frame.paste(Image.fromarray(renderer.render()), (left, _BAND))
                gait = "{:z.1f} m/s, tilt {:.0f}°".format(*np.mean(recent, axis=0))
                gait = "fell" if loop.fell else gait
                draw.text((left + 10, _BAND / 2), _LAWS[law], _INK, font, "lm")
                draw.text((left + _WIDTH - 10, _BAND / 2), gait, _INK, font, "rm")
            plant, middle = loops[0].plant, size[1] - _BAND / 2
            started = plant.timeline.started
            latest = ", ".join(str(event) for event in started if event.at == started[-1].at)
            draw.text((10, middle), f"{plant.time:.1f} s", _INK, font, "lm")
            text, colour = (latest, _ALERT) if latest else ("healthy", _INK)
            draw.text((size[0] / 2, middle), text, colour, font, "mm")
            yield frame


def _faulty_links(health: Health, joints: Sequence[str]) -> dict[str, Colour]:
    from forlac_sim.scene import ORANGE, RED

    health.update()
    found = {name: health.joint(j) for j, name in enumerate(joints)}
    return {name: RED if f.beyond_help else ORANGE for name, f in found.items() if f.faults}


@contextlib.contextmanager
def _opengl() -> Iterator[None]:
    """Turn a failure to start OpenGL into advice."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # GLFW's, which come before the same failure
            yield
    except Exception as error:  # each back end has its own kinds
        raise ForlacError(
            f"cannot render with MUJOCO_GL={os.environ.get('MUJOCO_GL', '')!r}. With no display, "
            "set MUJOCO_GL=egl, or MUJOCO_GL=osmesa (Debian and Ubuntu: libosmesa6). "
            f"MuJoCo says: {error}"
        ) from None


def _on_one_palette(frames: Iterator[Image.Image]) -> Iterator[Image.Image]:
    """With few colours and no dither, a GIF has long runs and stores only what moved."""
    first = next(frames)
    sample = first.copy()
    for place, colour in enumerate(_LATER_COLOURS):
        ImageDraw.Draw(sample).text((50 * place, 0), "event", colour, font_size=15)
    palette = sample.quantize(_COLOURS, Image.Quantize.MAXCOVERAGE)
    for frame in itertools.chain([first], frames):
        yield frame.quantize(palette=palette, dither=Image.Dither.NONE)
