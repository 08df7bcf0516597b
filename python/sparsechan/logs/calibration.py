# SPDX-License-Identifier: GPL-3.0-or-later
"""The radios' own response, from a log of frames that came over a cable."""

import collections
import itertools
import json
import os
import zipfile
from pathlib import Path
from typing import Any, Iterator, NamedTuple, Union

import numpy as np

from ..notation import InputError
from .log import Estimate, within_band

_MOST_FRAMES, _MOST_VALUES = 1000, 1 << 22  # more would add nothing but time
_MOST_SCATTER = 1e-3  # of a frame's power about the mean, beyond its noise
_MOST_OUTLIERS = 0.2  # such as frames that collided
_KEYS = "valid response delays gains snr_db samp_rate sender standard crc_ok".split()


class Calibration(NamedTuple):
    response: np.ndarray  # shaped as an estimate's; 0 outside the band
    example: Estimate  # one of the log's frames


def read_calibration(path: Union[str, os.PathLike]) -> np.ndarray:
    """The radios' response, from an .npz or .jsonl log of frames received over a cable.

    It is shaped as `response`, has unit power and no delay, and is 0 outside the frames' band.
    """
    return calibration_of(path).response


def calibration_of(path: Union[str, os.PathLike]) -> Calibration:
    try:
        frames = _valid_frames(Path(path))
        return Calibration(_mean_response(frames), frames[0])
    except InputError as error:
        reason = str(error)
    except (ValueError, TypeError, KeyError, IndexError, EOFError, zipfile.BadZipFile):
        reason = "is not a log of estimates, or is damaged"
    raise InputError(f"calibration: {os.fspath(path)} {reason}")


def _valid_frames(path: Path) -> list[Estimate]:
    suffix = path.suffix.lower()
    if suffix not in (".npz", ".jsonl", ".ndjson", ".json"):
        raise InputError(
            "is no .npz or .jsonl log, and only those hold responses: make one with --output"
        )
    valid = (each for each in (_npz if suffix == ".npz" else _jsonl)(path) if each["valid"])
    first = next(valid, None)
    if first is None:
        raise InputError("holds no valid frame")
    most = np.clip(_MOST_VALUES // first["response"].size, 16, _MOST_FRAMES)
    return [first, *itertools.islice(valid, most - 1)]


def _npz(path: Path) -> Iterator[Estimate]:
    with np.load(path) as log:
        if log.files and "response" not in log.files:
            raise InputError("is not a log of estimates: it has no `response`")
        columns = {key: log[key] for key in _KEYS if key in log.files}
    for row in zip(*columns.values()):
        yield dict(zip(columns, row))


def _jsonl(path: Path) -> Iterator[Estimate]:
    with open(path, encoding="utf-8-sig") as file:
        for line in file:
            if line.strip() and (line.endswith("\n") or line.endswith("}")):  # else it was cut
                frame = json.loads(line)
                for key in ("response", "gains"):
                    pairs = np.array(frame[key], float)
                    frame[key] = pairs @ [1, 1j] if pairs.size else pairs
                yield frame


def _mean_response(frames: list[Estimate]) -> np.ndarray:
    shapes = collections.Counter(each["response"].shape for each in frames)
    shape = shapes.most_common(1)[0][0]
    alike = [each for each in frames if each["response"].shape == shape]
    n_ports = shape[1] if len(shape) == 3 else 1
    rows = np.array([each["response"] for each in alike], complex)
    rows = rows.reshape(len(alike), -1, n_ports, shape[-1]) * _band(alike)
    snrs = 10 ** (np.array([each["snr_db"] for each in alike], float) / 10)
    if not np.isfinite(rows).all() or not rows.any(axis=(1, 2, 3)).all():
        raise ValueError

    # The median frame first, so that a few strangers cannot set the standard.
    tried = rows[:: 1 + len(rows) // 5]
    mean = min(tried, key=lambda row: float(np.median(_aligned(rows, row)[1])))
    for margin in (4, 1):  # one frame has noise of its own
        aligned, scatter = _aligned(rows, mean)
        agree = scatter < margin * (_MOST_SCATTER + 1 / snrs)
        if agree.sum() < (1 - _MOST_OUTLIERS) * len(frames):
            raise InputError(_disagreement(frames, agree.sum(), scatter[~agree]))
        mean = np.average(aligned[agree], axis=0, weights=snrs[agree])
    if len(dead := np.flatnonzero(~mean.any(axis=(1, 2)))):
        raise InputError(f"has nothing of antenna {dead[0]}, which was dead or saturated")

    slope = np.angle(np.vdot(mean[..., :-1], mean[..., 1:]))
    mean *= np.exp(-1j * slope * _carriers(shape[-1]))
    mean *= np.exp(-1j * np.angle(mean[0, 0].sum())) / np.sqrt(np.mean(abs(mean[mean != 0]) ** 2))
    return mean.reshape(shape).astype(np.complex64)


def _disagreement(frames: list[Estimate], n_agreeing: int, scatter: np.ndarray) -> str:
    text = f"has frames that disagree: {len(frames) - n_agreeing} of {len(frames)} differ"
    if len(scatter):
        text += f" by {10 * np.log10(np.median(scatter)):.0f} dB"
    if len({str(each.get("sender", "")) for each in frames}) > 1:
        return text + ". They have several senders: record one, with --sender"
    return text + ". Record over a cable, with the radios' settings left alone"


def _carriers(fft_len: int) -> np.ndarray:
    return np.arange(fft_len) - fft_len // 2


def _band(frames: list[Estimate]) -> np.ndarray:
    """Beyond the measured carriers, a response is exactly that of its listed paths."""
    fft_len = frames[0]["response"].shape[-1]
    is_measured = np.zeros(fft_len, bool)
    for frame in frames[:32]:
        delays, gains = np.asarray(frame["delays"], float), frame["gains"]
        listed = gains @ np.exp(-2j * np.pi * np.outer(delays, _carriers(fft_len)) / fft_len)
        rounding = abs(gains).sum() * (1e-4 + 1e-6 * abs(delays).max(initial=0))
        is_measured |= (abs(frame["response"] - listed) > rounding).reshape(-1, fft_len).any(0)
    return within_band(is_measured)


def _aligned(rows: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, Any]:
    """Each port of each frame at the reference's delay and gain, and the share that differs."""
    fft_len = rows.shape[-1]
    turns = 2j * np.pi * _carriers(fft_len) / fft_len
    products = (rows * reference.conj()).sum(1)
    lags = abs(np.fft.ifft(products, 4 * fft_len)).argmax(-1, keepdims=True) / 4
    for _ in range(4):  # Newton's steps on the correlation's power
        terms = products * np.exp(turns * lags)
        value, slope, bend = (terms @ turns**order for order in range(3))
        curvature = np.minimum(abs(slope) ** 2 + (value.conj() * bend).real, -1e-300)
        lags -= np.clip((value.conj() * slope).real / curvature, -0.25, 0.25)[..., None]
    moved = rows * np.exp(turns * lags)[:, None]

    def inner(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return (first.conj() * second).sum((-3, -1), keepdims=True)

    gains = inner(reference, moved) / np.maximum(inner(reference, reference).real, 1e-300)
    left = (abs(moved - gains * reference) ** 2).sum((1, 2, 3)) / (abs(moved) ** 2).sum((1, 2, 3))
    return moved / np.where(gains == 0, 1, gains), left
