"""Build the plugin. Tool settings are in pyproject.toml."""

import re
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

NAME = "pioreactor-calibration-shrinkage"
PACKAGE = "pioreactor_calibration_shrinkage"
HERE = Path(__file__).parent
README = HERE / "README.md"

# Python reads a .pth file, and the host looks for LEADER_ONLY, at the wheel's root alone.
ROOT_FILES = (f"{PACKAGE}.pth", "LEADER_ONLY")

# On a leader, pip would replace the copies that the host pins. post_install.sh adds what is missing there.
NOT_ON_A_RASPBERRY_PI = '"rpi" not in platform_release'
REQUIREMENTS = (
    "click>=8.1",
    "Jinja2>=3.1",
    "msgspec>=0.19",
    "numpy>=2.0",
    "openpyxl>=3.1,<3.2",
    "plotext>=5.2.8,<6",
    "PyYAML>=6.0",
)
TEST_REQUIREMENTS = (
    "Adafruit-Blinka~=9.1",  # the host imports it before it reads even a mock photodiode
    "amqtt",
    "build",
    "hypothesis",
    "mypy~=2.5.0",
    "numpy==2.3.2",  # as on a leader
    "pexpect",
    "playwright",
    "pytest",
    "ruff~=0.17.8",
    "ruptures",
    "scipy",
    "setuptools>=70.1",
    "statsmodels",
    "types-PyYAML",
)


class BuildWithRootFiles(build_py):
    def run(self):
        super().run()
        self.mkpath(self.build_lib)
        for name in ROOT_FILES:
            self.copy_file(name, str(Path(self.build_lib, name)))


setup(
    name=NAME,
    version=re.search(r'__version__ = "(.+)"', (HERE / PACKAGE / "__init__.py").read_text("utf-8"))[1],
    description="Better calibrations for every Pioreactor in a cluster, by pooling what all of them measured",
    long_description=README.read_text("utf-8") if README.exists() else "",
    long_description_content_type="text/markdown",
    url="http://127.0.0.1/api/shrinkage",  # the Plugins page turns this into a link to the leader's own page
    author=f"The {NAME} contributors",
    license="MIT",
    python_requires=">=3.11",
    packages=find_packages(include=[PACKAGE, f"{PACKAGE}.*"]),
    package_data={
        PACKAGE: ["post_install.sh", "py.typed", "display/templates/*", "display/templates/vendor/*"]
    },
    install_requires=[f"{requirement}; {NOT_ON_A_RASPBERRY_PI}" for requirement in REQUIREMENTS],
    extras_require={
        "host": ["pioreactor>=26.1.30"],
        "standalone": list(REQUIREMENTS),  # for a Raspberry Pi's own virtual environment, with no host in it
        "test": list(TEST_REQUIREMENTS),
    },
    entry_points={
        "console_scripts": [f"pio-shrinkage = {PACKAGE}.cli.main:shrinkage"],
        # The host looks up a plugin's metadata under the name of its entry point.
        "pioreactor.plugins": [f"{NAME} = {PACKAGE}"],
    },
    cmdclass={"build_py": BuildWithRootFiles},
)
