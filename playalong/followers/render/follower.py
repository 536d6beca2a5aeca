"""The `render` follower: decode the clip, or else keep near its pictures, or else to its scores."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from itertools import islice

import numpy as np

from playalong.core.budget import Timer
from playalong.core.errors import InputError
from playalong.core.progress import Bar
from playalong.core.workers import one_thread
from playalong.demos.demonstration import Demonstration, leading_steps
from playalong.demos.judging import goal_by_goal
from playalong.demos.judging.samples import Samples
from playalong.demos.judging.settings import JudgingSettings
from playalong.demos.judging.verdict import Verdict
from playalong.followers.follower import SAVE_EVERY_SECONDS, FollowTask, SharedTask
from playalong.followers.render.exact import verdict as frame_by_frame
from playalong.followers.render.exact.stage import Report, decode
from playalong.followers.render.loose.rollouts import Rollouts
from playalong.followers.render.loose.stage import follow_loosely, pool_of
from playalong.followers.render.meter import Meter
from playalong.followers.render.registered import RegisteredClip
from playalong.followers.render.scoring.stage import follow_scores
from playalong.followers.render.settings import RenderSettings
from playalong.followers.render.take import Take
from playalong.followers.render.whole_steps import grey, retrace
from playalong.games.adapter import Game


def render(task: FollowTask, settings: RenderSettings = RenderSettings()) -> Demonstration:
    shared_task = SharedTask(task)
    renderer = Renderer.required(shared_task, settings)
    found = renderer.exactly()
    return shared_task.closed(found if found.reproduced else renderer.loosely(found))


class Renderer:
    def __init__(self, shared_task: SharedTask, clip: RegisteredClip, step: int) -> None:
        self._shared_task, self._clip, self._step = shared_task, clip, step
        self._settings, self._notes = clip.settings, shared_task.so_far.notes.get("render", {})
        self._take = Take.restored(shared_task.so_far.arrays, self._notes)
        self._stalled_at = 0  # the picture that the decoder last failed on

    @classmethod
    def find(cls, shared_task: SharedTask, settings: RenderSettings) -> "Renderer | None":
        """None without a clip that begins on this game's opening, and an emulator to draw it."""
        task = shared_task.task()
        settings = task.changes.to("render", settings)
        settings = replace(settings, **task.begun.notes.get("render", {}).get("settings", {}))
        with task.game(exact=True) as game, one_thread():
            if task.clip is None or not game.has_frames:
                return None
            clip = RegisteredClip.find(task.clip, game.emulator(), settings, bytes(task.after))
            return None if clip is None else cls(shared_task, clip, game.frameskip)

    @classmethod
    def required(cls, shared_task: SharedTask, settings: RenderSettings) -> "Renderer":
        task = shared_task.task()
        if task.clip is None:
            raise InputError(f"{task.route.name}: rendering needs the video itself, not its route")
        with task.game() as game:
            game.require_frames("the render follower")
        if (found := cls.find(shared_task, settings)) is not None:
            return found
        if len(task.after):
            raise InputError(
                f"{task.clip.path}: the run given as --after never shows how it starts"
            )
        raise InputError(
            f"{task.clip.path}: does not show this game's opening. It may be another game. If it "
            "starts mid-game, give a demonstration that passes through its start as --after"
        )

    def exactly(self) -> Demonstration:
        """Decode as far as possible, unless a resumed search has already gone past that stage."""
        take = self._take
        if not self._notes.get("stalled"):
            begun = take.cut(take.exact - self._settings.resume_pictures)
            with self._working("Decoding", 1.0) as (meter, report), one_thread():
                take = self._take = decode(self._clip, begun, meter, report)
                self._notes = {**self._notes, "stalled": not meter.is_spent()}
        return self._judged(take if self._take.exact else Take(), loosely=False)

    def loosely(self, best: Demonstration, in_one_pass: bool = False) -> Demonstration:
        """The better of `best` and what passes of the beam find, each taken on by its scores."""
        take, settings = self._take, self._settings
        goes_on = bool(self._notes.get("loose"))
        self._notes = {**self._notes, "loose": True}
        for number, share in enumerate([1.0] if in_one_pass else settings.passes):
            if self._shared_task.part(1.0, self._steps_in(take)).is_spent(
                self._shared_task.so_far.steps
            ):
                break
            if not goes_on:
                take = self._backed_off(take, settings.back_off * 4**number)
            take = self._pass(take, share)
            found = self._judged(take, loosely=True)
            best = best if best.standing > found.standing else found
            assert found.verdict is not None
            if found.verdict.parting is None or found.verdict.starts_mid_game:
                break
            if scored := self._by_scores(take, found.verdict.parting.score_line):
                best = max(best, scored, key=lambda each: each.standing)
            if best.reproduced:
                break
            goes_on = found.verdict.parting.video_frame > max(found.video_frames)
        return best

    def in_whole_steps(self, found: Demonstration, share: float, frames: int) -> Demonstration:
        """A bounded try at the same in the game's own steps, judged by `found`'s pictures."""
        task, actions = self._shared_task.task(), bytes(list(found.frame_actions))
        with task.game(exact=True) as game, self._working("Retracing", share, frames) as (meter, _):
            emulators = self._clip.emulator, game.emulator()
            parts = retrace(
                actions, emulators, self._step, meter, task.workers, task.seed, self._settings
            )
            shown = np.asarray(found.video_frames)[self._step - 1 :: self._step]
            shown = np.append(shown, found.video_frames[-1])[: len(parts)]
            video_frames = shown.repeat([len(part) for part in parts])[self._step - 1 :: self._step]
            steps = leading_steps(b"".join(parts), self._step)
            tried = Demonstration(steps, task.seed, video_frames=video_frames.tolist())
            if len(parts) * self._step < len(actions):
                return tried
            return replace(tried, verdict=judge_against(found, tried, game))

    def _pass(self, take: Take, share: float) -> Take:
        clip, task, total = self._clip, self._shared_task.task(), len(self._clip.survey[0])
        rollouts = Rollouts(
            clip.emulator, clip.lens(), clip.cost(), self._step, False, self._settings.beam
        )
        with (
            self._working("Searching", share) as (meter, report),
            pool_of(rollouts, task.workers, meter, task.seed) as pool,
        ):
            while True:
                can_decode = take.camera is not None and take.camera.gaps
                past = self._past(take) if can_decode else None
                take, is_in_step = follow_loosely(clip, take, pool, report, past)
                if is_in_step:
                    take = decode(clip, take, meter, report)
                self._take = take
                if not is_in_step or take.exact == total or meter.is_spent():
                    return take
                take = self._backed_off(take, self._settings.back_off)

    def _by_scores(self, take: Take, line: np.ndarray | None) -> Demonstration | None:
        task, share = self._shared_task.task(), self._settings.scoring.share
        if line is None or not line.any() or not share:
            return None
        with self._working("Scoring", share) as (meter, report):
            scored = follow_scores(
                self._clip, take, line, self._step, meter, report, task.workers, task.seed
            )
            self._take = scored or take
        return None if scored is None else self._demonstration(scored, self._goal_by_goal(scored))

    def _backed_off(self, take: Take, frames: int) -> Take:
        self._stalled_at = take.exact
        return take.cut(take.exact - round(frames / take.camera.rate)) if take.camera else take

    def _past(self, take: Take) -> int:
        assert take.camera is not None
        stalled_at = max(len(take.parts), self._stalled_at)
        return stalled_at + round(self._settings.back_off / take.camera.rate)

    def _steps_in(self, take: Take) -> int:
        """The estimated game steps in the whole clip, from the camera's frame gaps."""
        pictures = self._clip.timing.pictures or len(take.parts)
        return round(pictures * take.camera.rate / self._step) if take.camera else pictures

    @contextmanager
    def _working(
        self, title: str, share: float, frames: int | None = None
    ) -> Iterator[tuple[Meter, Report]]:
        """A meter for this share of what is left, with a progress bar and regular saves."""
        shared_task, emulator = self._shared_task, self._clip.emulator
        budget, steps = (
            shared_task.part(share, self._steps_in(self._take)),
            shared_task.so_far.steps,
        )
        if frames is not None:
            budget = budget.up_to(min(budget.steps or 2**62, steps + 1 + frames // self._step))
        meter, saving = Meter(emulator, self._step, budget, steps), Timer(SAVE_EVERY_SECONDS)
        latest: Callable[[], Take] | None = None
        bar = Bar(
            desc=title,
            total=self._clip.timing.pictures,
            unit="picture",
            disable=frames is not None,
        )

        def save() -> None:
            arrays, notes = self._take.saved()
            notes = {**self._notes, **notes, "settings": asdict(self._settings)}
            shared_task.keep(meter.steps, arrays, render=notes)

        def report(passed: int, take: Callable[[], Take]) -> None:
            nonlocal latest
            latest = take
            bar.total = bar.total and max(bar.total, passed)
            bar.set_postfix_str(f"{meter.steps:,} steps")
            bar.update(passed - bar.n)
            if saving.rings():
                self._take = take()
                save()

        try:
            with bar:
                yield meter, report
        except KeyboardInterrupt:
            with suppress(LookupError, ValueError):  # it was caught in the middle of a change
                self._take = latest() if latest else self._take
            save()
            raise
        save()

    def _judged(self, take: Take, loosely: bool) -> Demonstration:
        clip = self._clip
        with one_thread():
            if take.camera is not None and take.camera.gaps:
                lens, pooling = clip.lens(), take.camera.pooling
                pictures = islice(clip.pictures(lens), len(take.parts) if take.next_game else None)
                shown = (take.parts, pictures, pooling, lens, self._settings)
                verdict, kept = frame_by_frame.judge(clip.emulator, *shown)
                if verdict.reproduced and clip.foreign and clip.foreign.adds_marks:
                    loose = self._goal_by_goal(take)  # it may have passed over a score
                    verdict = loose if loose.starts_mid_game else verdict
                if verdict.reproduced or not loosely:
                    return self._demonstration(take.cut(kept), verdict)
            return self._demonstration(take, self._goal_by_goal(take) if loosely else None)

    def _goal_by_goal(self, take: Take) -> Verdict:
        clip, found = self._clip, self._demonstration(take, None)
        with self._shared_task.task().game(exact=True) as game:
            steps = len(found.frame_actions) // self._step
            run = found.replay, steps, clip.survey[0][max(0, len(take.parts) - 1)]
            return goal_by_goal.judge(clip.survey[1], game, *run, clip.see)

    def _demonstration(self, take: Take, verdict: Verdict | None) -> Demonstration:
        clip, step, task = self._clip, self._step, self._shared_task.task()
        parts = take.parts if take.actions else (bytes(step),)
        actions, lengths = b"".join(parts), [len(part) for part in parts]
        video_frames = np.repeat(clip.survey[0][: len(parts)], lengths)
        steps = leading_steps(actions, step)
        is_whole = len(steps) * step == len(actions)
        camera = {**(take.camera.describe() if take.camera else {}), **clip.registration.describe()}
        is_short = len(parts) < len(clip.survey[0])
        stopped, reason = ("budget", "Its budget ran out.") if is_short else ("finished", "")
        if take.next_game is not None:
            frame, seconds = take.next_game
            stopped = "finished"
            reason = (
                f"This is the clip's first game. Another begins at frame {frame:,}, "
                f"{seconds:.2f} s in; use --start to follow that one."
            )
        improvised = None if take.improvised_from is None else clip.survey[0][take.improvised_from]
        if improvised is not None:
            reason += (
                f" From frame {improvised:,}, the run reaches the clip's scores by moves of its "
                "own, which are not the player's."
            )
        next_game_at = take.next_game and take.next_game[0]
        return Demonstration(
            steps if is_whole else list(actions),
            task.seed,
            stopped,
            reason.strip(),
            video_frames=(video_frames[step - 1 :: step] if is_whole else video_frames).tolist(),
            figures={"camera": camera, "next_game_at": next_game_at, "improvised_from": improvised},
            verdict=verdict,
            frame_actions=list(actions),
            is_finer=not is_whole,
            registration=clip.registration.source(self._settings),
        )


def judge_against(original: Demonstration, other: Demonstration, game: Game) -> Verdict:
    """Goal by goal, with the original's replay as the video."""
    video = Samples(JudgingSettings().samples[0])
    for step, moment in enumerate(original.replay(game)):
        video.add(step, last := grey(moment.picture))
    (end,) = deque(other.replay(game), 1)
    verdict = goal_by_goal.judge(video, game, other.replay, len(other.actions), step, grey)
    return replace(verdict, reproduced=True) if np.array_equal(grey(end.picture), last) else verdict
