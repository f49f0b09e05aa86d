"""TensorFlow's own rules."""

from gpuenv_gui.diagnose.package_rules import PackageRules
from gpuenv_gui.model.actions import Action, Run, Subcommand
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.packages.fit import fitting_builds
from gpuenv_gui.packages.recipes import requirements_for


class Rules(PackageRules):
    def way_on_windows(self, machine: Machine) -> tuple[Text, list[Action]] | None:
        builds = fitting_builds(machine, None, "tensorflow", "2.10")
        if not builds:
            return None
        # NVIDIA's wheels are left to the repair, which also adds the hook that finds them.
        lines = requirements_for(builds[0], machine, "3.10")
        wanted = [f'"{line}"' for line in lines if not line.startswith("nvidia-")]
        advice = msg(
            "TensorFlow 2.10 is the last that can. The commands put it in a new environment; they need Python 3.10."
        )
        return advice, [
            Run("py -3.10 -m venv tf210"),
            Run(" ".join([r"tf210\Scripts\python -m pip install", *wanted]), on_windows=True),
            Subcommand("fix", options=("--python", "tf210")),
        ]
