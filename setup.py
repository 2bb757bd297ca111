"""The package's metadata. It is here, not in pyproject.toml, because colcon reads only this."""

import sys
from pathlib import Path

from setuptools import find_packages, setup

# ROS 2 Jazzy and Kilted are built for Python 3.12.
if sys.version_info < (3, 12):  # noqa: UP036 - colcon does not check `python_requires`
    sys.exit("forlac needs Python 3.12 or later and, with a ROS install, Jazzy or later")

# `colcon build --symlink-install` runs a link to this file, from a folder that lacks the rest.
ROOT = Path(__file__).resolve().parent
SHARED = (
    "package.xml",
    "launch/*.launch.py",
    "config/**/*.*",
    "models/*/manifest.yaml",
    "models/*/policy.onnx",
    "models/*/reference_models.npz",
)


def files(*patterns: str) -> list[Path]:
    return sorted(path.relative_to(ROOT) for pattern in patterns for path in ROOT.glob(pattern))


setup(
    name="forlac",
    version="0.2.0",
    description="Keeps a learned gait when the robot's joints change",
    license="Apache-2.0",
    package_dir={"": "src"},
    packages=find_packages("src"),
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/forlac"]),
        ("lib/forlac", [str(path) for path in files("nodes/*")]),
        *((str("share/forlac" / path.parent), [str(path)]) for path in files(*SHARED)),
    ],
    entry_points={"console_scripts": ["forlac = forlac_cli.main:main"]},
    python_requires=">=3.12",
    install_requires=(ROOT / "requirements.txt").read_text().split(),
    extras_require={
        "ros": [
            "ros-rclpy[fastrtps]>=7.1,<10",
            "ros-diagnostic-msgs",
            "ros-geometry-msgs",
            "ros-nav-msgs",
            "ros-rosgraph-msgs",
            "ros-sensor-msgs",
            "ros-std-msgs",
            "ros-std-srvs",
        ],
        "train": ["torch>=2.13,<2.17", "onnx"],  # we use private parts, and TorchScript
        "robots": ["example-robot-data>=6"],
        "unitree": ["cyclonedds>=11,<12"],
        "cluster": ["dask[distributed]"],
        "dev": [
            *("absl-py", "dm-env", "dm-tree", "lxml"),  # for a test that runs dm_control itself
            "hypothesis",
            "imageio",
            "import-linter",
            "mypy",
            "pytest",
            "pytest-xdist",
            "ruff",
            "types-tqdm",
        ],
    },
)
