"""The package's metadata. It is here, not in pyproject.toml, because colcon reads only this."""

from pathlib import Path

from setuptools import find_packages, setup

SHARED = [
    *Path("launch").glob("*.launch.py"),
    *Path("config").rglob("*.*"),
    *Path("models").glob("*/manifest.yaml"),
    *Path("models").glob("*/policy.onnx"),
    *Path("models").glob("*/reference_models.npz"),
    Path("package.xml"),
]

setup(
    name="forlac",
    version="0.1.0",
    description="Keeps a learned gait when the robot's joints change",
    license="Apache-2.0",
    package_dir={"": "src"},
    packages=find_packages("src"),
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/forlac"]),
        ("lib/forlac", sorted(map(str, Path("nodes").iterdir()))),
        *((str("share/forlac" / path.parent), [str(path)]) for path in sorted(SHARED)),
    ],
    entry_points={"console_scripts": ["forlac = forlac_cli.main:main"]},
    python_requires=">=3.11",
    install_requires=Path("requirements.txt").read_text().split(),
    extras_require={
        "ros": [
            "ros-rclpy[fastrtps]",
            "ros-diagnostic-msgs",
            "ros-nav-msgs",
            "ros-rosgraph-msgs",
            "ros-sensor-msgs",
            "ros-std-msgs",
            "ros-std-srvs",
        ],
        "train": ["torch>=2.13", "onnx"],
        "paper": ["dm_control"],
        "cluster": ["dask[distributed]"],
        "dev": ["hypothesis", "import-linter", "mypy", "pytest", "ruff", "scipy", "types-tqdm"],
    },
)
