from playalong.core.budget import Timer


def test_a_timer_rings_once_in_each_interval(monkeypatch):
    now = 100
    monkeypatch.setattr("playalong.core.budget.time.monotonic", lambda: now)
    timer, rang = Timer(10), []
    for now in (105, 110, 111, 119, 135, 140, 145):
        rang += [now] * timer.rings()
    assert rang == [110, 135, 145]
