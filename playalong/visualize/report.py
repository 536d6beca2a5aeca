"""One self-contained page for a route, a run or a search."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from playalong.agents.episodes import Episode, summarise
from playalong.core.frames import evenly
from playalong.demos.demonstration import Demonstration
from playalong.rewards.trials import Trial
from playalong.routes.route import Route
from playalong.visualize.data_uris import frame_uri

if TYPE_CHECKING:
    from playalong.agents.bco.inverse import InverseModel
    from playalong.agents.distilled.saved import Distilled
    from playalong.agents.run import RunRecord

_MOST_CHECKPOINTS_SHOWN = 300
_MOST_PLACES_SHOWN, _MOST_STEPS_LABELLED = 8, 500
_MOST_STRETCHES_SHOWN, _FEWEST_TRIES, _RARE = 12, 5, 0.01


def render_report(
    route: Route,
    audit: dict[str, Any] | None,
    replayed: Trial | None = None,
    record: "RunRecord | None" = None,
    search: dict[str, Any] | None = None,
    demonstration: Demonstration | None = None,
) -> str:
    from playalong.visualize import report_figures as figures

    def card(checkpoint: int) -> dict[str, Any]:
        course, frames = route.course, route.frames
        shown = frames is not None and checkpoint < len(route)
        earned = replayed.frames.get(checkpoint) if replayed else None
        marks = {
            "required event": checkpoint in course.gates,
            "after a death": checkpoint < len(route) and course.respawns[checkpoint],
            "ambiguous": audit and checkpoint in audit["ambiguous"],
            "skippable": audit and checkpoint in audit["skippable"],
        }
        return {
            "number": checkpoint,
            "video": frame_uri(figures.checkpoint_picture(route, frames, checkpoint))
            if frames is not None and shown
            else None,
            "game": None if earned is None else frame_uri(earned),
            "marks": [name for name, applies in marks.items() if applies],
        }

    stride = 1 + (len(route) - 1) // _MOST_CHECKPOINTS_SHOWN
    strip = [
        card(number) for number in sorted({*range(0, len(route), stride), *route.course.gates})
    ]
    paired = [entry for entry in strip if entry["game"]]
    episodes = record.episodes if record else []
    endings = Counter(episode.checkpoint for episode in episodes)
    deaths = Counter(place for episode in episodes for place in episode.deaths)
    tried = [each for each in (record.failures if record else []) if each.tries >= _FEWEST_TRIES]
    tried = [each for each in tried if each.failure_rate >= _RARE]
    worst = sorted(tried, key=lambda each: -each.failure_rate)[:_MOST_STRETCHES_SHOWN]
    parting = search and demonstration and demonstration.verdict and demonstration.verdict.parting
    reached = search["checkpoint"] if search else 0
    return _page(
        "report.html",
        name=route.name,
        route=route,
        audit=audit,
        record=record,
        judged=summarise(episodes) if episodes else None,
        search=search,
        demonstration=demonstration,
        parting=parting and [frame_uri(each) for each in (parting.video, parting.replay)],
        frontier=[card(at) for at in range(max(0, reached - 3), min(len(route), reached + 3))],
        pairs=paired[:: 1 + len(paired) // 4],
        strip=strip,
        attention=figures.attention_pictures(route),
        evidence=figures.evidence_pictures(route),
        stride=stride,
        similarity=figures.similarity_figure(route, replayed),
        failures=[
            (card(stretch.worst), stretch) for stretch in sorted(worst, key=lambda s: s.first)
        ],
        learning=figures.learning_figure(record.history) if record else None,
        endings=[(card(at), n) for at, n in endings.most_common(_MOST_PLACES_SHOWN)],
        deaths=[(card(at), n) for at, n in deaths.most_common(_MOST_PLACES_SHOWN)],
    )


def render_decoded(name: str, search: dict[str, Any], pairs: list[np.ndarray]) -> str:
    """For a search that reproduced its video with no route. `pairs` show both side by side."""
    return _page("decoded.html", name=name, search=search, pairs=list(map(frame_uri, pairs)))


def render_cloning(
    made: "Distilled", inverse: "InverseModel", video: np.ndarray, episodes: list[Episode]
) -> str:
    """For an agent that has cloned videos. `video` is the first, as the inverse model takes it."""
    from playalong.visualize import report_figures as figures

    opening = video[: _MOST_STEPS_LABELLED + 1]
    actions = inverse.label(opening)
    steps = [] if made.interface.state else evenly(len(actions), _MOST_PLACES_SHOWN).tolist()
    return _page(
        "cloning.html",
        name=made.teacher["video"],
        made=made,
        scores=[f"{round(episode.score, 1):,.10g}" for episode in episodes],
        labels=figures.labels_figure(actions),
        frames=[(at, frame_uri(video[at]), _rounded(actions[at])) for at in steps],
        learning=figures.cloning_figure(made.history),
    )


def _rounded(action: Any) -> Any:
    return action if np.ndim(action) == 0 else np.round(np.float64(action), 2)


def _page(template: str, name: str, **values: Any) -> str:
    """A report is passed around, so its title leaves out the folder that the video was in."""
    from jinja2 import Environment, PackageLoader

    templates = Environment(loader=PackageLoader("playalong.visualize", "."), autoescape=True)
    return templates.get_template(template).render(name=Path(name).name, **values)
