# SPDX-License-Identifier: GPL-3.0-or-later
"""The tracker, for estimates that are all at hand."""

import collections
from typing import Any, Iterable, Optional, Sequence

import numpy as np
from numpy.typing import ArrayLike

from .logs.band import logged_band
from .logs.log import Estimate
from .sparsechan_python import channel_tracker


def track(
    estimates: Iterable[Any],
    times: Optional[ArrayLike] = None,
    opt: Any = None,
    *,
    senders: Optional[Sequence[Any]] = None,
    **settings: Any,
) -> list[Estimate]:
    """Aligns each sender's frames, and learns its paths and their Doppler across them.

    Args:
        estimates: What `estimate` gave for a batch, or dicts from `to_dict` or `read_log`.
        times: Each frame's, in seconds. Dicts from a block that knew its rate need none.
        opt: The options with which they were estimated.
        senders: A name for each frame. By default, a dict's `sender`.
        settings: `antennas` and `max_senders`, as for the block `tracker`.

    Returns:
        A dict for each frame, with `doppler_hz` and `path_ids`. None depends on a later frame.
    """
    frames = _as_dicts(estimates)
    _stand_in_for_measured(frames)
    seconds = [None] * len(frames) if times is None else np.asarray(times, float).ravel().tolist()
    for name, values in (("times", seconds), ("senders", senders)):
        if values is not None and len(values) != len(frames):
            raise ValueError(f"{name}: has {len(values)} values for {len(frames)} estimates")
    if senders is not None:
        frames = [{**frame, "sender": str(name)} for frame, name in zip(frames, senders)]
    tracker = channel_tracker(opt, **settings)
    return [tracker.update(frame, time) for frame, time in zip(frames, seconds)]


def _as_dicts(estimates: Iterable[Any]) -> list[Estimate]:
    frames = list(estimates)
    fields: dict[type, list[str]] = {}
    for at, frame in enumerate(frames):
        if isinstance(frame, dict):
            continue
        if (kind := type(frame)) not in fields:
            fields[kind] = [key for key, kept in vars(kind).items() if isinstance(kept, property)]
        values = ((key, getattr(frame, key)) for key in fields[kind])
        frames[at] = {key: value for key, value in values if value is not None}
    return frames


def _stand_in_for_measured(frames: list[Estimate]) -> None:
    """A log has only the fitted response. It is weighed as though every cell had been known.

    Too much weight only keeps the result nearer to each frame's own; too little makes it stale.
    """
    alike = collections.defaultdict(list)
    for at, frame in enumerate(frames):
        if "measured" not in frame and frame.get("valid") and frame.get("noise_var"):
            alike[frame["response"].shape, frame.get("standard")].append(at)
    for places in alike.values():
        band = logged_band([frames[at] for at in places])
        for at in places:
            frame = frames[at] = frames[at].copy()
            is_measured = band & (frame["response"] != 0)
            frame["measured"] = frame["response"] * is_measured
            precision = frame.get("n_symbols", 1) / frame["noise_var"]
            frame["measured_precision"] = precision * is_measured
            frame.pop("symbol_rate", None)  # in the command's logs, `offset` counts samples
