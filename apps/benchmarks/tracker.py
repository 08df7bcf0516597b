# SPDX-License-Identifier: GPL-3.0-or-later
"""The tracker's speed on frames of Wi-Fi's 52 carriers, and what it gains over single frames."""

import time
from typing import Any

import numpy as np
import pmt
from gnuradio import gr, pdu, sparsechan

import rooms
from workloads import print_head, print_row

N_FRAMES, FRAME_RATE, SNR_DB, ROUNDS = 2000, 400, 20, 3


def scenes(times: np.ndarray) -> dict[str, np.ndarray]:
    rng, still = np.random.default_rng(1), rooms.still_paths(times)
    pace = 16 * np.cos(2 * np.pi * times / 8)
    scatter = zip(rng.uniform(1, 6, 20), 20 * np.cos(rng.uniform(0, np.pi, 20)))
    cluster = (rooms.path(times, at, rng.normal(-2 * at, 3)) for at in rng.uniform(0, 8, 30))
    return {
        "3 still paths": still,
        "and 1 at a steady speed": still + rooms.path(times, 5.6, -20, 18),
        "and 1 that walks to and fro": still + rooms.path(times, 5.6, -20, pace),
        "and 20 that move": still + sum(rooms.path(times, at, -28, hz) for at, hz in scatter),
        "30 still paths and 1 that moves": sum(cluster, rooms.path(times, 4, -15, 18)),
    }


def as_pdus(estimates: Any, times: np.ndarray, n_senders: int) -> list[Any]:
    """With as many keys as those of `wifi_rx`."""
    made = []
    for frame, seconds in zip(estimates, times):
        fields = {f"other_{key}": 0 for key in range(20)}
        fields |= {key: getattr(frame, key) for key in ("measured", "measured_precision", "delays")}
        for sender in range(n_senders):
            more = {"valid": True, "sender": f"{sender}", "rx_time": (0, float(seconds))}
            made.append(pmt.cons(pmt.to_pmt(fields | more), pmt.to_pmt(frame.response)))
        if len(made) >= N_FRAMES * min(n_senders, 8):
            break
    return made


def frames_per_second(pdus: list[Any]) -> float:
    """Of the block and of a reader of its messages, on one core."""
    graph, tracker = gr.top_block(), sparsechan.tracker()
    port = pmt.intern("estimate")
    graph.msg_connect(tracker, port, pdu.pdu_filter(pmt.PMT_NIL, pmt.PMT_T), pmt.intern("pdus"))
    for each in (*pdus, pmt.cons(pmt.intern("done"), pmt.from_long(1))):
        tracker.to_basic_block()._post(port, each)
    start = time.process_time()
    graph.run()
    return len(pdus) / (time.process_time() - start)


def main() -> None:
    print(f"{N_FRAMES} frames of 12 symbols at {SNR_DB} dB, {FRAME_RATE} a second. The gain is")
    print("that of the response over each frame's own, in the second half.\n")
    print_head("Room", "Gain, dB", "Frames/s", "With 64 senders")
    times = np.arange(N_FRAMES) / FRAME_RATE
    for name, truth in scenes(times).items():
        alone = rooms.estimates_of(truth, SNR_DB)
        gain = rooms.gain_db(alone, sparsechan.track(alone, times), truth, np.s_[N_FRAMES // 2:])
        loads = (as_pdus(alone, times, n_senders) for n_senders in (1, 64))
        speeds = (max(frames_per_second(pdus) for _ in range(ROUNDS)) for pdus in loads)
        print_row(name, gain, *(f"{speed:,.0f}" for speed in speeds))
