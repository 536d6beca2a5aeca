import numpy as np
import onnxruntime
import pytest
import torch
from corridor import Corridor, corridor_route, draw
from gymnasium.spaces import Box, Discrete
from safetensors.numpy import load_file
from stable_baselines3 import PPO

import playalong as pa
from playalong.agents.distilled.dagger import DistilSettings, Teaching
from playalong.agents.distilled.saved import Distilled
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


def test_a_killed_distillation_plays_as_it_stood_and_resumes(tmp_path, monkeypatch):
    class Killed(BaseException):
        pass

    def save_and_die(self, path, teaching, force):
        save(self, path, teaching, force)
        raise Killed

    run, out, save = tmp_path / "run", tmp_path / "plain", Distilled.save
    pa.imitate(corridor_route(), Corridor, run, steps=64, envs=2)
    options = {"env": Corridor, "settings": DistilSettings(games=2, round_steps=16, batch_size=16)}
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr("playalong.workflows.distil.SAVE_EVERY_SECONDS", 0)
        patch.setattr(Distilled, "save", save_and_die)
        pa.distil(run, out, steps=10_000, **options)
    assert Distilled.load(out).steps == 64 and pa.load_agent(out).act(draw(0)) in range(5)
    updates = load_file(out / "student.safetensors")["optimizer/0.step"].item()
    with pytest.raises(pa.InputError, match="another seed"):
        pa.distil(run, out, steps=128, seed=1, **options)
    resumed, resume = [], Teaching.resume
    monkeypatch.setattr(Teaching, "resume", lambda *a: resume(*a) or resumed.append(a[0].tensors()))
    assert pa.distil(run, out, steps=128, **options).steps == 128
    assert resumed[0]["optimizer/0.step"].item() == updates > 0
    assert not (out / "student.safetensors").exists()
