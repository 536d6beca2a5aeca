import numpy as np
import onnxruntime
import pytest
import torch
from corridor import Corridor, corridor_route
from gymnasium.spaces import Box, Discrete
from stable_baselines3 import PPO

import playalong as pa
from playalong.agents.distilled.dagger import DistilSettings
from playalong.agents.distilled.student import Student

PICTURES = np.random.default_rng(0).integers(256, size=(3, 4, 84, 84), dtype=np.uint8)


@pytest.mark.parametrize("actions", [Discrete(5), Box(-9, 9, (2,))])
def test_the_stock_policy_is_the_same_function_as_the_student(actions):
    student, stacks = Student(actions), torch.from_numpy(PICTURES).permute(0, 2, 3, 1)
    student(stacks)  # so that batch norm has something to fold
    policy = student.folded().policy
    outputs = policy.action_net(policy.extract_features(torch.from_numpy(PICTURES)))
    torch.testing.assert_close(outputs, student.eval()(stacks), atol=1e-4, rtol=1e-3)


def test_a_distilled_agent_plays_with_no_route_and_opens_elsewhere(cli, tmp_path):
    run, out = tmp_path / "run", tmp_path / "plain"
    teacher = pa.imitate(corridor_route(), Corridor, run, steps=1500, envs=4)
    quick = DistilSettings(games=4, round_steps=16, batch_size=16, reuse=2)
    made = pa.distil(run, out, env=Corridor, steps=400, settings=quick)
    again = cli("distil", run, "--out", out)
    assert again.code == 2 and "--force" in again.err
    run.rename(tmp_path / "gone")
    judged = pa.rollout(out, 10, env=Corridor)
    assert judged.mean_score == teacher.mean_score == 10 and max(judged.lengths) < 15

    (logits,) = onnxruntime.InferenceSession(made.onnx).run(None, {"pictures": PICTURES})
    stock = PPO.load(made.policy).predict(PICTURES, deterministic=True)[0]
    ours = pa.load_agent(out).policy.predict(PICTURES, deterministic=True)[0]
    assert logits.argmax(1).tolist() == stock.tolist() == ours.tolist()
