import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from support import ROOT

from ris_feedback.cli import main
from ris_feedback.studies import figures, runner
from ris_feedback.studies.complexity import count_all
from ris_feedback.studies.jobs import run_job
from ris_feedback.studies.plan import STUDIES, Job, Protocol, plan
from ris_feedback.studies.results import load_results, sole_use

PUBLISHED = ROOT / "docs/results/paper.json"
TINY = "--draws 40 --epochs 1 --held-out 20 --indexes 16 --widths 4 --device cpu"


def study(arguments, folder):
    return main(["study", *arguments.split(), "-o", str(folder)])


def outcomes(folder):
    return load_results(folder / "results/paper.json").outcomes


@pytest.fixture
def in_this_process(monkeypatch):
    monkeypatch.setattr(runner, "local_processes", lambda workers: ThreadPoolExecutor(1))


def test_counts_are_those_of_the_papers_tables():
    for row in count_all():
        if "4 GARBs" in row.network:
            assert row.parameters == {8: 7889, 4: 6159}[row.indexes]
            continue
        allowed = 2 if row.network.startswith("PSFNet") else 0.03 * row.printed_parameters
        assert abs(row.parameters - row.printed_parameters) <= allowed
        assert row.operations == pytest.approx(row.printed_operations, rel=0.03)


def test_a_study_resumes_after_a_failed_job(tmp_path, monkeypatch, capsys, in_this_process):
    started = []

    def fail_once(job, **settings):
        started.append(str(job))
        if started == ["csinet-c16-paper"]:
            raise MemoryError("no memory")
        return run_job(job, **settings)

    monkeypatch.setattr("ris_feedback.cli.study.run_job", fail_once)
    assert study(f"nmse {TINY}", tmp_path) == 1
    assert "1 of 5 jobs failed" in capsys.readouterr().err
    assert len(outcomes(tmp_path)) == 4
    assert study("nmse --indexes 16 --widths 4", tmp_path) == 0
    assert started[5:] == ["csinet-c16-paper"]
    points = outcomes(tmp_path)["csinet-c16-paper"].points
    assert [point.scores["bits"] for point in points] == [64, 80, 96, 112, 128]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["figures", "results"]


def test_local_processes_give_what_one_job_gives_alone(tmp_path):
    assert study(f"ablation {TINY} --workers 1", tmp_path) == 0
    alone = run_job(Job("psfnet", 16, (4,), "paper"), Protocol(40, 1, 20), "cpu", None)
    assert outcomes(tmp_path)["psfnet-c16-q4-paper"].points == alone.points
    assert (tmp_path / "figures/fig8-ablation.png").exists()


def test_every_figure_is_drawn_from_the_published_results_alone(tmp_path, monkeypatch):
    (tmp_path / "results").mkdir()
    shutil.copy(PUBLISHED, tmp_path / "results")
    monkeypatch.delattr(runner, "run_jobs")
    assert set(outcomes(tmp_path)) == set(map(str, plan(STUDIES)))
    assert study("all", tmp_path) == 0
    drawn = {path.name for path in (tmp_path / "figures").iterdir()}
    assert drawn == {path.name for path in PUBLISHED.parents[1].glob("figures/fig*.png")}


@pytest.mark.parametrize(
    ("stored", "options", "cause"),
    [
        (PUBLISHED.read_bytes, "--epochs 3", "choose another folder"),
        (lambda: PUBLISHED.read_bytes()[:500], "", "does not hold a study's results"),
        (lambda: PUBLISHED.read_bytes().replace(b'"nmse"', b'"mse"'), "", "has no nmse"),
        (PUBLISHED.read_bytes, "--scenario moon", "the scenario is one of"),
    ],
)
def test_stored_results_are_never_mixed_or_lost(stored, options, cause, tmp_path, capsys):
    (tmp_path / "results").mkdir()
    (tmp_path / "results/paper.json").write_bytes(stored())
    assert study(f"nmse {options}", tmp_path) == 1
    assert cause in capsys.readouterr().err
    assert (tmp_path / "results/paper.json").read_bytes() == stored()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [("ablation --indexes 4 8", "needs a C of 16"), ("nmse --draws 2000000", "at most")],
)
def test_a_study_that_cannot_run_is_refused_at_once(arguments, cause, tmp_path, capsys):
    assert study(arguments, tmp_path) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "results/paper.json").exists()


def test_efficiency_figures_show_every_line_and_say_what_it_was_scored_on(monkeypatch, tmp_path):
    drawn = []
    monkeypatch.setattr(figures, "save_figure", lambda figure, path: drawn.append(figure))
    figures.draw("efficiency", load_results(PUBLISHED), tmp_path)
    assert len(drawn) == 2
    for figure in drawn:
        assert "first 1,000 test draws" in figure.texts[0].get_text()
        assert all(line.get_marker() != "None" for axes in figure.axes for line in axes.lines)


def test_a_second_study_in_one_folder_is_refused(tmp_path, capsys):
    (tmp_path / "results").mkdir()
    with sole_use(tmp_path / "results"):
        assert study(f"nmse {TINY}", tmp_path) == 1
    assert "another study is running" in capsys.readouterr().err


def test_a_cluster_finishes_the_study_although_a_worker_is_killed(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    mark = tmp_path / "killed"

    def die_once(job, **settings):
        if job.recipe == "paper" and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return run_job(job, **settings)

    monkeypatch.setattr("ris_feedback.cli.study.run_job", die_once)
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        assert study(f"ablation {TINY} --scheduler {cluster.scheduler_address}", tmp_path) == 0
    assert mark.exists()
    assert set(outcomes(tmp_path)) == {"psfnet-c16-q4-paper", "psfnet-c16-q4-no-kb-loss"}


def test_an_interruption_ends_workers_in_the_middle_of_their_jobs():
    with pytest.raises(KeyboardInterrupt), runner.local_processes(1) as executor:
        worker = executor.submit(os.getpid).result()
        executor.submit(partial(time.sleep, 3600))
        raise KeyboardInterrupt
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)
