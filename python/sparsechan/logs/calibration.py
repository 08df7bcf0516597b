# SPDX-License-Identifier: GPL-3.0-or-later
"""The radios' own response, from a log of frames that came over a cable."""

import collections
import os
from typing import Any, NamedTuple, Union

import numpy as np

from ..notation import InputError
from .band import logged_band, signed_carriers
from .log import Estimate
from .reading import read_log

_MOST_FRAMES, _MOST_VALUES = 1000, 1 << 22  # more would add nothing but time
_LEAST_FRAMES = 16  # of any size, so that strangers can be told
_MOST_SCATTER = 1e-3  # of a frame's power about the mean, beyond its noise
_MOST_OUTLIERS = 0.2  # such as frames that collided
_REFERENCES_TRIED = 5
_SINGLE_FRAME_MARGIN = 4  # on the scatter about one frame, which has noise of its own
_MOST_SNR_DB = 200  # beyond what float32 holds
_LAG_OVERSAMPLING, _NEWTON_STEPS = 4, 4
_TINY = 1e-300  # keeps a dead port from dividing by zero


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
        frames = _valid_frames(path)
    except InputError as error:
        raise InputError(f"calibration: {error}") from None
    try:
        return Calibration(_mean_response(frames), frames[0])
    except InputError as error:
        raise InputError(f"calibration: {os.fspath(path)} {error}") from None


def _valid_frames(path: Union[str, os.PathLike]) -> list[Estimate]:
    frames, n_values = [], 0
    for frame in (each for each in read_log(path) if each["valid"]):
        frames.append(frame)
        n_values += frame["response"].size
        if len(frames) >= (_MOST_FRAMES if n_values < _MOST_VALUES else _LEAST_FRAMES):
            break
    return frames


def _mean_response(frames: list[Estimate]) -> np.ndarray:
    if not frames:
        raise InputError("holds no valid frame")
    shapes = collections.Counter(each["response"].shape for each in frames)
    shape = shapes.most_common(1)[0][0]
    alike = [each for each in frames if each["response"].shape == shape]
    n_ports = shape[1] if len(shape) == 3 else 1
    rows = np.array([each["response"] for each in alike], complex)
    rows = rows.reshape(len(alike), -1, n_ports, shape[-1]) * logged_band(alike)
    snrs_db = [each["snr_db"] for each in alike]
    if not rows.any(axis=(1, 2, 3)).all() or not all(abs(db) < _MOST_SNR_DB for db in snrs_db):
        raise InputError("is damaged: a valid frame has no response, or an absurd SNR")
    snrs = 10 ** (np.array(snrs_db) / 10)
    rows /= abs(rows).max(axis=(1, 2, 3), keepdims=True)

    # The median frame first, so that a few strangers cannot set the standard.
    tried = rows[:: 1 + len(rows) // _REFERENCES_TRIED]
    mean = min(tried, key=lambda row: float(np.median(_aligned(rows, row)[1])))
    for margin in (_SINGLE_FRAME_MARGIN, 1):
        aligned, scatter = _aligned(rows, mean)
        agree = scatter < margin * (_MOST_SCATTER + 1 / snrs)
        if agree.sum() < (1 - _MOST_OUTLIERS) * len(frames):
            raise InputError(_disagreement(frames, agree.sum(), scatter[~agree]))
        mean = np.average(aligned[agree], axis=0, weights=snrs[agree])
    if len(dead := np.flatnonzero(~mean.any(axis=(1, 2)))):
        raise InputError(f"has nothing of antenna {dead[0]}, which was dead or saturated")

    slope = np.angle(np.vdot(mean[..., :-1], mean[..., 1:]))
    mean *= np.exp(-1j * slope * signed_carriers(shape[-1]))
    mean *= np.exp(-1j * np.angle(mean[0, 0].sum())) / np.sqrt(np.mean(abs(mean[mean != 0]) ** 2))
    return mean.reshape(shape).astype(np.complex64)


def _disagreement(frames: list[Estimate], n_agreeing: int, scatter: np.ndarray) -> str:
    text = f"has frames that disagree: {len(frames) - n_agreeing} of {len(frames)} differ"
    if len(scatter):
        text += f" by {10 * np.log10(np.median(scatter)):.0f} dB"
    if len({str(each.get("sender", "")) for each in frames}) > 1:
        return text + ". They have several senders: record one, with --sender"
    return text + ". Record over a cable, with the radios' settings left alone"


def _aligned(rows: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, Any]:
    """Each port of each frame at the reference's delay and gain, and the share that differs."""
    fft_len = rows.shape[-1]
    turns = 2j * np.pi * signed_carriers(fft_len) / fft_len
    products = (rows * reference.conj()).sum(1)
    correlations, step = np.fft.ifft(products, _LAG_OVERSAMPLING * fft_len), 1 / _LAG_OVERSAMPLING
    lags = step * abs(correlations).argmax(-1, keepdims=True)
    for _ in range(_NEWTON_STEPS):  # on the correlation's power
        terms = products * np.exp(turns * lags)
        value, slope, bend = (terms @ turns**order for order in range(3))
        curvature = np.minimum(abs(slope) ** 2 + (value.conj() * bend).real, -_TINY)
        lags -= np.clip((value.conj() * slope).real / curvature, -step, step)[..., None]
    moved = rows * np.exp(turns * lags)[:, None]

    def inner(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return (first.conj() * second).sum((-3, -1), keepdims=True)

    gains = inner(reference, moved) / np.maximum(inner(reference, reference).real, _TINY)
    left = (abs(moved - gains * reference) ** 2).sum((1, 2, 3)) / (abs(moved) ** 2).sum((1, 2, 3))
    return moved / np.where(gains == 0, 1, gains), left
