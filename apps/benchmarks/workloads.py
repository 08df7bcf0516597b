# SPDX-License-Identifier: GPL-3.0-or-later
"""Frames to time, and the cost of one through each interface."""

import subprocess
import time
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Callable, Iterable, Optional

import numpy as np
import pmt
from gnuradio import blocks, gr, pdu, sparsechan
from gnuradio.sparsechan import simulation

BUILD = Path(sparsechan.__file__).parents[3]
DISTINCT_CELLS = 200_000
BUFFERED_CELLS = 1 << 17

# Some cases have frames that are not valid; the tables count them.
gr.logging().set_default_level(gr.log_levels.err)

Clock = Callable[[], float]


@dataclass
class Workload:
    """Frames like those of ofdm_tx, scaled to any FFT length, each through its own channel."""

    fft_len: int = 64
    n_symbols: int = 12
    order: Optional[int] = 4  # of the QAM; None for Gaussian data
    snr_db: float = 20
    n_frames: int = 0  # distinct ones; 0 for a number that suits their size
    pilot_tags: bool = False  # in place of the format's sync words and pilots
    channel: dict[str, Any] = field(default_factory=dict)  # for simulation.simulate
    options: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def carriers(self) -> np.ndarray:
        edge = self.fft_len * 26 // 64
        return np.setdiff1d(np.arange(-edge, edge + 1), [0])

    @cached_property
    def points(self) -> np.ndarray:
        return simulation.qam(self.order) if self.order else np.zeros(0)

    @cached_property
    def sent_format(self) -> Any:
        """A frame of one symbol has no sync words, and more pilots."""
        is_short = self.n_symbols == 1
        is_pilot = self.carriers % 3 == 0 if is_short else abs(self.carriers) % 14 == 7
        signs = np.random.default_rng(0).choice([1, -1], is_pilot.sum())
        return sparsechan.frame_format(
            self.fft_len, self.fft_len // 4, self.carriers[~is_pilot], self.carriers[is_pilot],
            signs, () if is_short else None, self.points,
        )

    @cached_property
    def fmt(self) -> Any:
        if not self.pilot_tags:
            return self.sent_format
        return sparsechan.frame_format(
            self.fft_len, self.fft_len // 4, self.carriers, (), (), (), self.points
        )

    @cached_property
    def pilots(self) -> Optional[np.ndarray]:
        return simulation.cell_map(self.sent_format, self.n_symbols)[0] if self.pilot_tags else None

    @cached_property
    def symbols(self) -> np.ndarray:
        count = self.n_frames or max(4, DISTINCT_CELLS // (self.fft_len * self.n_symbols))
        channel = {"max_cfo": 0.02, "seed": 7, **self.channel}
        frames = simulation.simulate(
            self.sent_format, self.n_symbols, count, snr_db=self.snr_db, **channel
        )
        return frames.symbols

    @property
    def opt(self) -> Any:
        return sparsechan.options(**self.options)

    @property
    def samples(self) -> int:
        """In one frame on the air, prefixes included."""
        return self.fmt.symbol_start(self.n_symbols)

    def frames_in(self, seconds: float) -> int:
        """About how many frames take that long to estimate."""
        return max(len(self.symbols), int(seconds / self.time_function()))

    def time_function(self, passes: int = 1, clock: Clock = time.process_time) -> float:
        """Seconds for each frame of a batch in `sparsechan.estimate`."""
        batch, opt = np.tile(self.symbols, (passes, 1, 1)), self.opt
        sparsechan.estimate(batch[:1], self.fmt, opt, self.pilots)
        spent = least(lambda: sparsechan.estimate(batch, self.fmt, opt, self.pilots), clock)
        return spent / len(batch)

    def time_blocks(
        self,
        connect: Callable[[Any, Any], Iterable[Any]],
        n_frames: int,
        clock: Clock = time.process_time,
    ) -> float:
        """Seconds for each frame of a flowgraph, its source included.

        `connect(graph, tagged_source)` adds the blocks and returns them, to be given roomy buffers:
        with small ones, the time goes to waking threads.
        """
        tags = [_tag(0, "frame_len", pmt.from_long(self.n_symbols))]
        if self.pilots is not None:
            rows = self.pilots.astype(np.complex64)
            tags += [_tag(at, "pilots", pmt.to_pmt(row)) for at, row in enumerate(rows)]
        starts = range(0, len(self.symbols) * self.n_symbols, self.n_symbols)
        tags = [_tag(at + tag.offset, str(tag.key), tag.value) for at in starts for tag in tags]

        graph = gr.top_block()
        source = blocks.vector_source_c(self.symbols.ravel(), True, self.fft_len, tags)
        head = blocks.head(8 * self.fft_len, n_frames * self.n_symbols)
        graph.connect(source, head)
        for block in (source, head, *connect(graph, head)):
            block.set_min_output_buffer(0, max(BUFFERED_CELLS // self.fft_len, 2 * self.n_symbols))
        start = clock()
        graph.run()
        return (clock() - start) / n_frames

    def into_sink(self, *chain: Any) -> Callable[[Any, Any], Iterable[Any]]:
        """A `connect` for `time_blocks`, from blocks in a row."""

        def connect(graph: Any, source: Any) -> Iterable[Any]:
            graph.connect(source, *chain, blocks.null_sink(8 * self.fft_len))
            for block in chain:
                read_messages(graph, block)
            return chain

        return connect

    def time_each_frame(self, target: str = "best") -> np.ndarray:
        """Seconds that each frame takes in the C++ `frame_estimator`, on default options."""
        known, is_data = simulation.cell_map(self.sent_format, 3)
        parts = (self.points, known, is_data[-1], self.symbols)
        cells = np.concatenate(parts, axis=None).astype(np.complex64)
        sizes = (self.fft_len, self.n_symbols, len(self.points), self.sent_format.n_sync_words)
        command = [str(BUILD / "apps" / "frame_times"), *map(str, sizes), target]
        done = subprocess.run(command, input=cells.tobytes(), stdout=subprocess.PIPE, check=True)
        return np.array(done.stdout.split(), float)


def read_messages(graph: Any, block: Any) -> None:
    """Gives the block's estimates and frames, if it has any, to a stock block that drops them."""
    reader = pdu.pdu_filter(pmt.PMT_NIL, pmt.PMT_T)
    for port in ("frames", "estimate"):
        if port in (pmt.to_python(block.message_ports_out()) or ()):
            graph.msg_connect(block, port, reader, "pdus")


def least(action: Callable[[], Any], clock: Clock = time.process_time, repeats: int = 3) -> float:
    """The shortest of several timings: whatever else the machine does only adds to them."""
    timings = []
    for _ in range(repeats):
        start = clock()
        action()
        timings.append(clock() - start)
    return min(timings)


def print_row(*cells: Any) -> None:
    texts = [f"{c:.{2 if c < 10 else 1}f}" if isinstance(c, float) else str(c) for c in cells]
    print(f"| {texts[0]:30} |", " | ".join(f"{text:>10}" for text in texts[1:]), "|", flush=True)


def print_head(*titles: str) -> None:
    print_row(*titles)
    print_row("-" * 30, *["-" * 9 + ":"] * (len(titles) - 1))


def _tag(offset: int, key: str, value: Any) -> Any:
    return gr.tag_utils.python_to_tag((offset, pmt.intern(key), value, pmt.PMT_F))
