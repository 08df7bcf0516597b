# SPDX-License-Identifier: GPL-3.0-or-later
import csv
import gc
import json
import os
import subprocess
import sys
import textwrap
import time

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr, sparsechan
from gnuradio.sparsechan import simulation
from gnuradio.sparsechan.views.even_sample import EvenSample

FORMAT = sparsechan.frame_format(constellation=simulation.qam(4))


def test_an_even_sample_spans_the_stream():
    sample = EvenSample(10)
    for start in range(0, 98, 7):
        sample.extend(list(range(start, start + 7)))
    assert sample.items == list(range(0, 98, 16))


def test_to_dict_refuses_what_is_no_pdu():
    with pytest.raises(ValueError, match="pdu"):
        sparsechan.to_dict(pmt.intern("text"))


def flowgraph(sink, n_frames, port="estimate"):
    symbols = simulation.simulate(FORMAT, 4, seed=1).symbols.ravel()
    graph = gr.top_block()
    estimator = sparsechan.estimator(FORMAT, frame_len=4)
    source = blocks.vector_source_c(symbols, True, 64)
    graph.connect(source, blocks.head(8 * 64, 4 * n_frames), estimator)
    graph.msg_connect(estimator, "estimate", sink, port)
    return graph


def test_log_sink_thread_loses_nothing_and_keeps_the_old_file_until_it_stops(tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_text("earlier")
    graph = flowgraph(sparsechan.log_sink(path), 1500)
    gc.collect()  # the flowgraph alone keeps the sink alive
    assert path.read_text() == "earlier"
    graph.run()
    offsets = [json.loads(line)["offset"] for line in path.read_text().splitlines()]
    assert offsets == list(range(0, 6000, 4))
    assert list(tmp_path.iterdir()) == [path]


def test_log_sink_appends_under_one_header(tmp_path):
    for _ in range(2):
        sink = sparsechan.log_sink(tmp_path / "a.csv", append=True)
        flowgraph(sink, 3).run()
    with open(tmp_path / "a.csv", newline="") as file:
        assert [row["offset"] for row in csv.DictReader(file)] == ["0", "4", "8"] * 2


@pytest.mark.parametrize("name", ["a.npz", "a.csv"])
def test_a_finished_log_sink_holds_no_file_open(tmp_path, name):
    sink = sparsechan.log_sink(tmp_path / name)
    flowgraph(sink, 3).run()
    opened = [os.path.realpath(link) for link in os.scandir("/proc/self/fd")]
    assert [path for path in opened if path.startswith(str(tmp_path))] == []
    assert os.listdir(tmp_path) == [name]


def test_log_sink_takes_from_python_and_outlives_a_full_disk(tmp_path):
    class relay(gr.basic_block):
        def __init__(self):
            super().__init__("relay", None, None)
            self.message_port_register_in(pmt.intern("in"))
            self.message_port_register_out(pmt.intern("out"))
            self.set_msg_handler(pmt.intern("in"), self.repeat)

        def repeat(self, pdu):
            for _ in range(2000):  # more than the sink's queue holds
                self.message_port_pub(pmt.intern("out"), pdu)

    (tmp_path / "full.jsonl").symlink_to("/dev/full")
    block = relay()
    graph = flowgraph(block, 1, "in")
    for name in ("a.npz", "full.jsonl"):
        graph.msg_connect(block, "out", sparsechan.log_sink(tmp_path / name), "estimate")
    graph.run()
    assert len(np.load(tmp_path / "a.npz")["cfo"]) == 2000


def test_a_full_queue_holds_the_sending_thread_or_forgets():
    lossy = sparsechan.sparsechan_python._pdu_queue(4, lossless=False)
    flowgraph(lossy, 50, "in").run()
    assert [each["offset"] for each in lossy.take()] == [184, 188, 192, 196]

    lossless = sparsechan.sparsechan_python._pdu_queue(4, lossless=True)
    graph, sizes = flowgraph(lossless, 50, "in"), []
    graph.start()
    deadline = time.monotonic() + 60
    while sum(sizes) < 50 and time.monotonic() < deadline:
        time.sleep(0.005)
        sizes.append(len(lossless.take()))
    graph.stop()
    graph.wait()
    assert sum(sizes) == 50 and max(sizes) <= 4


def run_python(code, **environment):
    without_display = {key: value for key, value in os.environ.items() if key != "DISPLAY"}
    command = [sys.executable, "-c", textwrap.dedent(code)]
    subprocess.run(command, env={**without_display, **environment}, check=True, timeout=120)


def test_log_sink_outlasts_the_first_of_two_senders(tmp_path):
    run_python(
        f"""
        from gnuradio import blocks, gr, sparsechan

        graph, sink = gr.top_block(), sparsechan.log_sink({str(tmp_path / "a.npz")!r})
        for n_frames in (1, 3000):
            estimator = sparsechan.estimator(sparsechan.frame_format(), frame_len=4)
            graph.connect(blocks.null_source(8 * 64), blocks.head(8 * 64, 4 * n_frames), estimator)
            graph.msg_connect(estimator, "estimate", sink, "estimate")
        graph.run()
    """
    )
    assert len(np.load(tmp_path / "a.npz")["valid"]) == 3001


def test_log_sink_saves_when_python_exits_with_the_flowgraph_running(tmp_path):
    run_python(
        f"""
        import time
        from gnuradio import blocks, gr, sparsechan

        graph, source = gr.top_block(), blocks.null_source(8 * 64)
        estimator = sparsechan.estimator(sparsechan.frame_format(), frame_len=4)
        graph.connect(source, estimator)
        sink = sparsechan.log_sink({str(tmp_path / "a.npz")!r})
        graph.msg_connect(estimator, "estimate", sink, "estimate")
        graph.start()
        while source.nitems_written(0) < 20_000:
            time.sleep(0.01)
    """
    )
    assert np.load(tmp_path / "a.npz")["offset"][:3].tolist() == [0, 4, 8]


def test_an_npz_log_outlasts_a_kill(tmp_path):
    code = f"""
        import os, time
        import numpy as np
        from gnuradio import blocks, gr, sparsechan

        path, graph = {str(tmp_path / "a.npz")!r}, gr.top_block()
        estimator = sparsechan.estimator(sparsechan.frame_format(), frame_len=4)
        graph.connect(blocks.null_source(8 * 64), estimator)
        graph.msg_connect(estimator, "estimate", sparsechan.log_sink(path), "estimate")
        assert not np.load(path).files
        graph.start()
        while estimator.frames() < 5000:
            time.sleep(0.01)
        os.kill(os.getpid(), 9)
    """
    with pytest.raises(subprocess.CalledProcessError, match="SIGKILL"):
        run_python(code)
    offsets = np.load(tmp_path / "a.npz")["offset"]
    assert len(offsets) > 3000 and np.array_equal(offsets, 4 * np.arange(len(offsets)))


def test_importing_loads_no_gui():
    run_python(
        """
        import sys
        from gnuradio import sparsechan
        from gnuradio.sparsechan import log_sink, qt_sink
        from gnuradio.sparsechan.cli import main
        assert not {"PyQt5", "pyqtgraph", "matplotlib", "scipy"} & set(sys.modules)
    """
    )


def test_qt_sink_draws_the_channel_in_seconds_and_hertz():
    run_python(
        """
        import numpy as np
        from PyQt5.QtWidgets import QApplication
        from gnuradio import blocks, gr, sparsechan
        from gnuradio.sparsechan import simulation

        application = QApplication([])
        fmt = sparsechan.frame_format(constellation=simulation.qam(4))
        channel = simulation.Channel([2, 7.5, 14], [1, 0.5, 0.003], cfo=0.1)
        symbols = simulation.simulate(fmt, 12, 40, paths=channel, snr_db=55).symbols
        estimator = sparsechan.estimator(fmt, frame_len=12, samp_rate=64e3)
        sink, graph = sparsechan.qt_sink(fmt, name="<i>"), gr.top_block()
        graph.connect(blocks.vector_source_c(symbols.ravel(), False, 64), estimator)
        graph.msg_connect(estimator, "estimate", sink, "estimate")
        graph.run()  # it ends although nothing is drawn

        view = sink.qwidget()
        view.refresh()
        delays, levels = view.heads.getData()
        assert np.allclose(delays[levels > -20] * 64e3, [0, 5.5], atol=0.05)
        assert np.allclose(levels[levels > -20], [0, -6], atol=0.2)
        assert np.allclose(view.offset_dots.getData()[1], 100, atol=1)
        assert view.responses[0].getData()[0].max() == 26e3
        (_, latest), (lowest, _) = view.heads.getViewBox().viewRange()
        assert latest > delays.max() and lowest < levels.min() < -45
        assert "&lt;i&gt;" in view.caption.text()
    """,
        QT_QPA_PLATFORM="offscreen",
    )


def test_qt_sink_shows_one_sender_at_a_time_with_its_doppler_and_angles():
    run_python(
        """
        import numpy as np
        from PyQt5.QtWidgets import QApplication
        from gnuradio import sparsechan
        from gnuradio.sparsechan.views.qt_view import ChannelView
        from unittest import mock
        from rooms import FORMAT, estimates_of, path

        application, times = QApplication([]), np.arange(80) / 400
        array = sparsechan.antenna_array([0, 0.5])
        walker = path(times, 6, -10, 20)[:, None] * np.array([[1], [1j]])
        direct = path(times, 0, 0)[:, None].repeat(2, axis=1)
        rooms = {"a": direct + walker, "b": direct}
        last = [
            sparsechan.track(estimates_of(truth, 25, antennas=array), times, senders=name * 80,
                             antennas=array)[-1]
            for name, truth in rooms.items()
        ]
        last[1]["snr_db"] -= 10
        heard = [last, last[1:], last[1:]]
        view = ChannelView(lambda: heard.pop(0), FORMAT, 10, 0.1, "", None)
        for seconds, shown in ((0, "a"), (1, "a"), (3, "b")):
            with mock.patch("time.monotonic", lambda: seconds):
                view.refresh()
            assert view.chooser.currentText() == shown

        view = ChannelView(lambda: last, FORMAT, 10, 0.1, "", "B")
        view.refresh()
        assert view.chooser.currentText() == "b" and len(view.heads.getData()[0]) == 1
        view.choose("a")
        assert view.chooser.currentText() == "a" and "antennas: 2 of 2" in view.caption.text()
        assert [view.chooser.itemText(at) for at in range(view.chooser.count())] == ["a", "b"]
        for title, wanted in (("Delay against Doppler", 20), ("Delay against angle", 30)):
            pixels = view.maps[title].image.image
            row = pixels[:, pixels.shape[1] // 2:].max(1).argmax()
            heights = np.linspace(*view.maps[title].plot.viewRange()[1], len(pixels))
            assert abs(heights[row] - wanted) < 2, (title, heights[row])
    """,
        QT_QPA_PLATFORM="offscreen",
        PYTHONPATH=os.pathsep.join([os.path.dirname(__file__), *sys.path]),
    )
