"""Making the user's environment."""

import importlib
import pkgutil
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from regretless.errors import InputError

Env = gymnasium.Env[Any, Any]
importlib.import_module("regretless.control.tabular.mazes")  # It registers them.


@dataclass(frozen=True)
class EnvSource:
    """An id, `module:callable`, a callable, or the one environment that there is."""

    given: Any
    arguments: Mapping[str, Any]

    @property
    def is_single(self) -> bool:
        return hasattr(self.given, "step") and not isinstance(self.given, type)

    @property
    def name(self) -> str:
        if isinstance(self.given, str):
            return self.given
        if isinstance(self.given, EnvSpec):
            return self.given.id
        if self.is_single and (spec := getattr(self.given, "spec", None)):
            return str(spec.id)
        made_by = (
            type(self.given.unwrapped) if isinstance(self.given, gymnasium.Env) else self.given
        )
        return getattr(made_by, "__name__", type(made_by).__name__)

    def opened(self) -> AbstractContextManager[Env]:
        """An environment that is closed after use, unless it is the user's own."""
        return nullcontext(self._make()) if self.is_single else closing(self._make())

    def portable(self) -> "EnvSource":
        """The same for another machine, which has neither our registry nor our current folder."""
        if not isinstance(self.given, str):
            return self
        if self._names_a_callable:
            return replace(self, given=self._maker())
        with self.opened() as env:
            spec = gymnasium.spec(env.unwrapped.spec.id)  # type: ignore[union-attr]
        if isinstance(spec.entry_point, str):
            spec = replace(spec, entry_point=load_env_creator(spec.entry_point))  # type: ignore[arg-type]
        return replace(self, given=spec)

    @property
    def _names_a_callable(self) -> bool:
        module, _, name = self.given.rpartition(":")
        return bool(module and name.replace(".", "_").isidentifier())

    def _make(self) -> Env:
        if self.is_single and self.arguments:
            raise InputError("env_args are for making an environment, and this one is made.")
        try:
            env = self.given if self.is_single else self._maker()(**self.arguments)
        except gymnasium.error.DependencyNotInstalled as error:
            hint = ' In a clone: pip install ".[mujoco]"' * ("mujoco" in str(error).lower())
            raise InputError(f"{self.name} needs a package. {error}{hint}") from error
        except (gymnasium.error.Error, ImportError, TypeError) as error:
            raise InputError(f"Cannot make the environment {self.name}: {error}") from error
        if not all(hasattr(env, part) for part in ("observation_space", "action_space", "reset")):
            raise InputError(f"{self.name} gave {env!r:.60}, which is no Gymnasium environment.")
        if hasattr(env, "num_envs"):
            raise InputError(f"{self.name} is a vector of environments. Give a single one.")
        return env  # type: ignore[no-any-return]

    def _maker(self) -> Callable[..., Any]:
        if callable(self.given):
            return self.given  # type: ignore[no-any-return]
        if isinstance(self.given, EnvSpec):
            return partial(gymnasium.make, self.given)
        if not isinstance(self.given, str):
            raise InputError(
                f"An environment is an id, a function or an Env, not {self.given!r:.60}."
            )
        if self._names_a_callable:
            return imported(self.given)  # type: ignore[no-any-return]
        module, _, name = self.given.rpartition(":")
        if name.endswith(".py"):
            raise InputError(f"Name the class or function in that file, as in {name}:MyEnv.")
        if module:
            imported(f"{module}:__name__", function=False)
        return partial(gymnasium.make, name)


def imported(name: str, *, function: bool = True) -> Any:
    """What `module:callable` names. The module may be in the current folder, or be a path."""
    folder, (module, colon, inner) = Path.cwd(), name.rpartition(":")
    file = Path(module).expanduser()
    if file.suffix == ".py" and file.is_file():
        is_inside = (file := file.resolve()).is_relative_to(folder)
        folder = folder if is_inside else file.parent
        module = file.relative_to(folder).with_suffix("").as_posix()
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    try:
        found = pkgutil.resolve_name(module.removesuffix(".py").replace("/", ".") + colon + inner)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import {name!r}, as module:callable: {error}") from error
    if function and not callable(found):
        raise InputError(f"{name!r} is not callable.")
    return found


def time_limit(env: Env) -> int | None:
    """The most steps in an episode, if a wrapper or the environment's spec says."""
    while isinstance(env, gymnasium.Wrapper):
        if isinstance(env, gymnasium.wrappers.TimeLimit):
            return int(env._max_episode_steps)
        env = env.env
    return getattr(getattr(env, "spec", None), "max_episode_steps", None)
