import csv
from pathlib import Path

import pytest
from corridor import corridor_route

import playalong as pa
from playalong.agents.run import RunRecord

pytestmark = pytest.mark.expensive

GAME = ("--env", "corridor:Corridor-v0", "--envs", 2, "--steps", 8, "--episodes", 2, "--seeds", 0)


def test_a_saved_route_takes_other_featurizers_and_the_table_keeps_every_row(cli, tmp_path):
    corridor_route(range(4, 8)).save(tmp_path / "007")  # it starts mid-play
    command = ("sweep", tmp_path / "007", *GAME, "--out", tmp_path / "out", "--workers", 1)
    first = cli(*command)
    assert "failed the audit" in first.err and " done" not in first.err
    second = cli(*command, "--featurizers", "scenery", "--json").figures
    assert not second["failed"]
    with Path(second["table_file"]).open() as file:
        rows = list(csv.DictReader(file))
    assert [(row["featurizer"], row["audits_passed"]) for row in rows] == [
        ("scenery", "0"),
        ("default", "0"),
    ]
    assert {"win_rate", "games_cut"} <= set(rows[0]) and rows[0]["clip"] == "'007"


def test_rewards_and_rule_flags_are_crossed(cli, tmp_path):
    corridor_route().save(tmp_path / "route")
    command = ("sweep", tmp_path / "route", *GAME, "--out", tmp_path / "out", "--workers", 1)
    flags = ("--rewards", "checkpoints", "goal", "--bonus", 1, 2, "--look-ahead", 2, "--json")
    figures = cli(*command, *flags).figures
    assert [(row["reward"], row["rule"], row["hints"]) for row in figures["table"]] == [
        (reward, f"look_ahead=2 bonus={bonus}", reward == "checkpoints")
        for reward in ("checkpoints", "goal")
        for bonus in (1.0, 2.0)
    ]
    rule = pa.Route.load(tmp_path / "out" / figures["runs"][1]["run"] / "route").rule
    assert (rule.bonus, rule.look_ahead) == (2, 2)
    refused = cli(*command, "--threshold", 0.5, 7)
    assert refused.code == 2 and "threshold is a cosine" in refused.err


def test_a_sweep_takes_the_envs_keywords_and_keeps_each_learning_curve(cli, tmp_path):
    corridor_route().save(tmp_path / "route")
    command = ("sweep", tmp_path / "route", *GAME, "--steps", 2200, "--out", tmp_path / "out")
    done = cli(*command, "--env-arg", "max_episode_steps=5", "--workers", 1, "--json")
    assert "route, default, checkpoints, seed 0: " in done.err
    (row,) = done.figures["runs"]
    record = RunRecord.load(tmp_path / "out" / row["run"])
    assert max(episode.steps for episode in record.episodes) <= 5
    assert row["curve"] == [[record.steps, record.history[-1]["score"]]]
    assert "with another game" in cli(*command).err
