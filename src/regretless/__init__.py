"""Find what works in as few tries as possible.

Names load on first use, so that importing the package, and `regretless --help`, is instant.
"""

import importlib
from typing import TYPE_CHECKING, Any

from regretless._version import __version__ as __version__

if TYPE_CHECKING:
    from regretless.analysis.effects import Analysis as Analysis
    from regretless.analysis.evaluation import Evaluation as Evaluation
    from regretless.analysis.evaluator import evaluate as evaluate
    from regretless.bandits import problems as problems
    from regretless.bandits.allocation import Allocation as Allocation
    from regretless.bandits.bandit import Bandit as Bandit
    from regretless.bandits.comparison import Comparison as Comparison
    from regretless.bandits.policies.auto import Auto as Auto
    from regretless.bandits.policies.base import Policy as Policy
    from regretless.bandits.policies.epsilon_greedy import EpsilonGreedy as EpsilonGreedy
    from regretless.bandits.policies.exp3 import Exp3 as Exp3
    from regretless.bandits.policies.fixed import Fixed as Fixed
    from regretless.bandits.policies.gradient import Gradient as Gradient
    from regretless.bandits.policies.inverse_gap import InverseGap as InverseGap
    from regretless.bandits.policies.kernel_ucb import KernelUCB as KernelUCB
    from regretless.bandits.policies.kl_ucb import KLUCB as KLUCB
    from regretless.bandits.policies.lints import LinTS as LinTS
    from regretless.bandits.policies.linucb import LinUCB as LinUCB
    from regretless.bandits.policies.thompson import Thompson as Thompson
    from regretless.bandits.policies.top_two import TopTwo as TopTwo
    from regretless.bandits.policies.ucb import UCB as UCB
    from regretless.bandits.policies.uniform import Uniform as Uniform
    from regretless.bandits.simulator import simulate as simulate
    from regretless.control.agent import Agent as Agent
    from regretless.control.agents.backprop import Backprop as Backprop
    from regretless.control.agents.mbpo import MBPO as MBPO
    from regretless.control.agents.mve import MVE as MVE
    from regretless.control.agents.pets import PETS as PETS
    from regretless.control.agents.pilco import PILCO as PILCO
    from regretless.control.agents.sac import SAC as SAC
    from regretless.control.diagnosis.examiner import diagnose as diagnose
    from regretless.control.diagnosis.findings import Diagnosis as Diagnosis
    from regretless.control.folders import load_agent as load_agent
    from regretless.control.models.bnn import BNN as BNN
    from regretless.control.models.ensemble import Ensemble as Ensemble
    from regretless.control.models.gp import GP as GP
    from regretless.control.planners.icem import ICEM as ICEM
    from regretless.control.tabular.dyna import DynaQ as DynaQ
    from regretless.control.tabular.dyna import DynaQPlus as DynaQPlus
    from regretless.control.tabular.dyna import QLearning as QLearning
    from regretless.control.trainer import train as train
    from regretless.control.training import Training as Training
    from regretless.errors import ConflictError as ConflictError
    from regretless.errors import DivergenceError as DivergenceError
    from regretless.errors import InputError as InputError
    from regretless.errors import NotFoundError as NotFoundError
    from regretless.errors import StoreError as StoreError
    from regretless.live.experiment import Experiment as Experiment
    from regretless.trials.characteristics import Characteristics as Characteristics
    from regretless.trials.design import Design as Design
    from regretless.trials.entries import allocate as allocate
    from regretless.trials.entries import analyze as analyze
    from regretless.trials.interim import Interim as Interim
    from regretless.trials.simulator import trial as trial

_HOMES = {
    "Allocation": "bandits.allocation",
    "Analysis": "analysis.effects",
    "Auto": "bandits.policies.auto",
    "Bandit": "bandits.bandit",
    "Characteristics": "trials.characteristics",
    "Comparison": "bandits.comparison",
    "ConflictError": "errors",
    "Design": "trials.design",
    "DivergenceError": "errors",
    "EpsilonGreedy": "bandits.policies.epsilon_greedy",
    "Evaluation": "analysis.evaluation",
    "Exp3": "bandits.policies.exp3",
    "Fixed": "bandits.policies.fixed",
    "Gradient": "bandits.policies.gradient",
    "InputError": "errors",
    "Interim": "trials.interim",
    "InverseGap": "bandits.policies.inverse_gap",
    "KLUCB": "bandits.policies.kl_ucb",
    "KernelUCB": "bandits.policies.kernel_ucb",
    "LinTS": "bandits.policies.lints",
    "LinUCB": "bandits.policies.linucb",
    "NotFoundError": "errors",
    "Policy": "bandits.policies.base",
    "StoreError": "errors",
    "Thompson": "bandits.policies.thompson",
    "TopTwo": "bandits.policies.top_two",
    "UCB": "bandits.policies.ucb",
    "Uniform": "bandits.policies.uniform",
    "allocate": "trials.entries",
    "analyze": "trials.entries",
    "evaluate": "analysis.evaluator",
    "problems": "bandits.problems",
    "simulate": "bandits.simulator",
    "trial": "trials.simulator",
}
__all__ = list(_HOMES)
# These need an extra, so `import *` leaves them out.
_HOMES |= {
    "Agent": "control.agent",
    "BNN": "control.models.bnn",
    "Backprop": "control.agents.backprop",
    "Diagnosis": "control.diagnosis.findings",
    "DynaQ": "control.tabular.dyna",
    "DynaQPlus": "control.tabular.dyna",
    "Ensemble": "control.models.ensemble",
    "Experiment": "live.experiment",
    "GP": "control.models.gp",
    "ICEM": "control.planners.icem",
    "MBPO": "control.agents.mbpo",
    "MVE": "control.agents.mve",
    "PETS": "control.agents.pets",
    "PILCO": "control.agents.pilco",
    "QLearning": "control.tabular.dyna",
    "SAC": "control.agents.sac",
    "Training": "control.training",
    "diagnose": "control.diagnosis.examiner",
    "load_agent": "control.folders",
    "train": "control.trainer",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'regretless' has no attribute {name!r}")
    module = importlib.import_module(f"regretless.{_HOMES[name]}")
    globals()[name] = module if name == "problems" else getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    """Without the names whose extra is missing, which would break `help` and completion."""
    packages = {home.partition(".")[0] for home in _HOMES.values()}
    for package in ("control", "live"):
        try:
            importlib.import_module(f"regretless.{package}")
        except ValueError:
            packages.remove(package)
    return [*(name for name in _HOMES if _HOMES[name].partition(".")[0] in packages), "__version__"]
