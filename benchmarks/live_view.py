"""What the live view costs a link that runs flat out, and one paced as in examples/live.grc."""

import argparse
import threading
import time

import numpy as np
from gnuradio import ris
from PyQt5 import QtCore, QtWidgets


def run(count: int, rate: float, watched: bool) -> tuple[float, float, float]:
    """Updates scored a second, CPU microseconds for each, and the share of them that arrived."""
    codec = ris.load_codec()
    graph = ris.loopback(ris.simris_source(count=count, rate=rate), ris.FrameFormat(codec))
    if watched:
        view = ris.live_view(codec.panel)
        graph.msg_connect(graph.monitor, "report", view, "in")
        view.widget.show()
    QtWidgets.QApplication.processEvents()
    events, runner = QtCore.QEventLoop(), threading.Thread(target=graph.run)
    timer = QtCore.QTimer(interval=200, timeout=lambda: runner.is_alive() or events.quit())
    started = time.process_time()
    runner.start()
    timer.start()
    events.exec_()
    cpu, summary = time.process_time() - started, graph.summary()
    return summary["messages_per_second"], 1e6 * cpu / count, summary["applied"] / count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    application = QtWidgets.QApplication([])
    print("| Link | View | Updates a second | CPU µs an update | Applied |\n|---|---|---|---|---|")
    for name, count, rate in (("Flat out", 10_000, 0), ("30 a second", 60, 30)):
        runs = [[run(count, rate, watched) for watched in (False, True)] for _ in range(rounds)]
        for view, (speed, cpu, applied) in zip(("no", "yes"), np.median(runs, axis=0), strict=True):
            print(f"| {name} | {view} | {speed:,.0f} | {cpu:,.0f} | {applied:.0%} |", flush=True)
    application.quit()


if __name__ == "__main__":
    main()
