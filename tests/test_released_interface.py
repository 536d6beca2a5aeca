"""All that the first release offered still works. Its list was taken from that code."""

import dataclasses
import inspect
import json
import pkgutil
import re
from pathlib import Path

import gymnasium as gym
import pytest

import playalong as pa

RELEASED = json.loads((Path(__file__).parent / "samples" / "v1-interface.json").read_text())


def test_every_call_takes_the_arguments_that_it_did():
    """A `*` marks a keyword-only argument, and `=` an optional one."""
    for name, listed in RELEASED["calls"].items():
        call = pkgutil.resolve_name(name)
        if not listed.split():
            continue
        parameters = inspect.signature(call).parameters
        signature = inspect.Signature([p for p in parameters.values() if p.name != "self"])
        old = [(word.strip("*="), word[0] == "*", word[-1] == "=") for word in listed.split()]
        positional = [argument for argument, by_keyword, _ in old if not by_keyword]
        assert list(signature.parameters)[: len(positional)] == positional, name
        signature.bind(
            *positional, **{argument: 0 for argument, by_keyword, _ in old if by_keyword}
        )
        signature.bind(**{argument: 0 for argument, _, optional in old if not optional})


def test_every_class_has_the_attributes_that_it_did():
    for name, listed in RELEASED["attributes"].items():
        kind = pkgutil.resolve_name(name)
        fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
        assert set(listed.split()) <= {*dir(kind), *(field.name for field in fields)}, name


def test_every_name_and_env_id_is_there():
    names = {n.split(":")[1].split(".")[0] for n in RELEASED["calls"] if n.startswith("playalong:")}
    assert len(names) == 19 and names <= set(pa.__all__)
    for env_id in RELEASED["env_ids"]:
        assert issubclass(pkgutil.resolve_name(gym.spec(env_id).entry_point), gym.Env)


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_every_flag_is_there(command, cli):
    offered = re.findall(r"--[a-z-]+", cli(command, "--help").out)
    assert set(RELEASED["flags"][command].split()) <= set(offered)


def keys(value, prefix=""):
    if isinstance(value, dict):
        return [at for key in value for at in (prefix + key, *keys(value[key], f"{prefix}{key}."))]
    return keys(value[0], prefix) if isinstance(value, list) and value else []


def test_the_commands_print_the_json_keys_that_they_did(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("playalong.agents.evaluation.LONGEST_GAME", 20)
    monkeypatch.setattr(  # in this process, where that limit holds
        "playalong.core.jobs._on_processes", lambda do, jobs, _: ((job, do(job)) for job in jobs)
    )
    for command, listed in RELEASED["json_keys"].items():
        result = cli(*command.split(), "--json")
        assert result.code == 0, result.err
        assert set(listed.split()) <= set(keys(result.figures)), command
