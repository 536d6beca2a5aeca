import threading
import time

import pytest

from playalong.core import progress
from playalong.core.progress import Bar, say, stage


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    monkeypatch.setattr(progress, "_DELAY", 0.05)
    monkeypatch.setattr(progress, "_TICK", 0.01)


def wait_for(capsys, text):
    shown, deadline = "", time.monotonic() + 30
    while text not in shown and time.monotonic() < deadline:
        time.sleep(0.01)
        shown += capsys.readouterr().err
    assert text in shown
    return shown


def test_a_job_that_never_reports_is_shown_and_then_the_job_around_it(capsys):
    with stage("Outer"):
        with stage("Inner"):
            wait_for(capsys, "Inner 00:0")
        wait_for(capsys, "Outer 00:0")


def test_a_short_job_shows_nothing(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_DELAY", 60)
    with stage("Short"):
        assert list(Bar(range(3))) == [0, 1, 2]
    assert capsys.readouterr().err.strip() == ""


def test_a_stage_that_is_not_shown_silences_those_inside(capsys):
    with stage("Outer", shown=False), stage("Inner"), Bar(total=3):
        time.sleep(0.2)
    assert capsys.readouterr().err == ""


def test_a_message_gets_a_line_of_its_own(capsys):
    with stage("Working"):
        wait_for(capsys, "Working")
        say("Hello")
        assert "\rHello\n" in capsys.readouterr().err


def test_no_thread_outlives_a_job_that_fails():
    before = set(threading.enumerate())
    with pytest.raises(ZeroDivisionError), stage("Failing"):
        started = set(threading.enumerate()) - before
        raise ZeroDivisionError
    for thread in started:
        thread.join(30)
    assert started and not any(thread.is_alive() for thread in started)
