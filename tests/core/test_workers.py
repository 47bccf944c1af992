"""Local workers. Each case runs in a new interpreter, since one with other threads or torch is never forked."""

import os
import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

PRELUDE = """
import os, signal, sys, threading, time
from nodulekit import InputError, NodulekitError
from nodulekit.parallel import run_tasks
sys.marked = True
"""
BESIDE_A_THREAD = "threading.Thread(target=time.sleep, args=[600], daemon=True).start()\n"
SLEEPERS = "run_tasks(lambda _: os.write(1, b'started\\n') and time.sleep(600), range(9), 2, None)"
either_kind = pytest.mark.parametrize("start", ["", BESIDE_A_THREAD], ids=["forks", "new processes"])


def output_of(code):
    done = subprocess.run([sys.executable, "-c", PRELUDE + code], capture_output=True, text=True, timeout=300)
    assert done.stderr == ""
    return done.stdout.strip()


@pytest.mark.parametrize(("start", "forked"), [("", True), (BESIDE_A_THREAD, False)])
def test_outcomes_come_in_order_and_only_a_lone_thread_forks(start, forked):
    code = "for _ in 'ab': print(run_tasks(lambda n: (n * n, hasattr(sys, 'marked')), range(50), 2, None))"
    assert output_of(start + code).splitlines() == [str([(n * n, forked) for n in range(50)])] * 2


@either_kind
@pytest.mark.parametrize(
    ("fault", "message"),
    [("raise InputError('a bad row')", "a bad row"), ("os.kill(os.getpid(), signal.SIGKILL)", "a worker died")],
)
def test_a_failure_stops_the_rest_with_a_message(start, fault, message):
    code = f"""
def work(number):
    if number == 0:
        {fault}
    time.sleep(600)
try:
    run_tasks(work, range(9), 2, None)
except NodulekitError as error:
    print(error)
"""
    assert output_of(start + code).startswith(message)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_forks_end_with_their_parent(ending):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    code = PRELUDE + "signal.signal(signal.SIGINT, signal.default_int_handler)\n" + SLEEPERS
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as parent:
        assert parent.stdout.read(16) == b"started\n" * 2
        os.kill(parent.pid, ending)
        assert parent.communicate(timeout=120)[0] == b""  # the pipe closes once no worker holds it


def test_forks_are_made_before_a_progress_bar_could_start_its_thread():
    code = """
import multiprocessing
from nodulekit.parallel.workers import in_workers
with in_workers(abs, [-1, -2], 2) as outcomes:
    print(len(multiprocessing.active_children()), list(outcomes))
"""
    assert output_of(code) == "2 [1, 2]"


def test_forks_train_the_scorer_that_one_process_does():
    code = """
import nodulekit
from tests.studies import simulated_frames
one, two = (nodulekit.train(simulated_frames(80), jobs=jobs) for jobs in (1, 2))
print(one.scorer.content == two.scorer.content)
"""
    assert output_of(code) == "True"
