# SPDX-License-Identifier: GPL-3.0-or-later
"""What to say after a run with no good frame. A likely remedy is tried before it is named."""

import argparse
from typing import Any, Iterator, Optional

import numpy as np

from ..recordings.recording import Recording
from ..recordings.samples import Array
from ..recordings.signal import by_antenna
from ..views.axes import with_prefix
from ..views.summary import Summary
from . import evidence
from .replay import BAD_HEADER, CUT_SHORT
from .search import Search
from .standards import STANDARDS
from .tuning import MOST_CLOCK_PPM, MOST_SOUND_PPM

# The SNR in dB above which a steady channel loses next to no frames to noise.
_AMPLE_SNR_BY_MBPS = {6: 8, 9: 10, 12: 11, 18: 14, 24: 17, 36: 21, 48: 25, 54: 27}  # at 20 MHz
_AMPLE_SNR_BY_PAYLOAD = {"bpsk": 14, "qpsk": 17, "8psk": 22, "16qam": 24}  # with no code
_UNBROKEN_SECONDS, _MOST_UNBROKEN = 0.25, 1 << 23  # two frames of any standard; samples
_WIFI_SPAN = 16.6e6  # of the carriers in a 20 MHz channel
_OFF_CENTRE = 0.03  # of the sample rate: less is within a receiver's own search
_STATUS_CHECKS = {
    "ambiguous": "--max-cfo: the known cells fit several carrier offsets equally well",
    "nothing_known": "the layout's sync words and pilots: a frame has too few known cells",
    "too_long": "the annotations' core:sample_count: it is more than a frame may have",
    "truncated": "the frames' length: they run into a gap, the next frame or the recording's end",
    "not_finite": "the program that wrote the samples: some are NaN or infinite",
    "silent": "where the annotations point: the samples there are all zero",
}


def advice(search: Search, summary: Summary, n_samples: int) -> str:
    if not n_samples:
        return "The recording is empty."
    if n_samples < (symbol := search.layout.format.fft_len * search.tuning.ratio):
        return f"The recording is too short: a single symbol takes {symbol:,.0f} samples."
    excerpt = evidence.loudest_excerpt(search.signal)
    antennas = by_antenna(excerpt)
    faults = [evidence.fault_in(each, bool(search.tuning.freq_offset)) for each in antennas]
    soundest = faults.index(None) if None in faults else 0
    fault, samples = faults[soundest], antennas[soundest]
    if fault and not summary.statuses["ok"]:
        return f"The recording cannot be used: {fault}."
    heading = _heading(search, summary)
    band = evidence.occupied_band(samples, search.signal.is_real)
    if (search.standard or search.follows_pilots) and search.signal.recording.samples.length:
        seconds = _UNBROKEN_SECONDS * (search.tuning.samp_rate or 0) if search.standard else np.inf
        excerpt = search.signal.read(0, int(min(seconds, n_samples, _MOST_UNBROKEN)))
    for options, changes in _remedies(search, band):
        if trial := _succeeds(search, excerpt, changes):
            found = f" {trial.settings}" if trial.settings else ""
            return f"{heading}, but the signal is received with {(options + found).strip()}."
    checks = [*_measured_checks(search, summary, samples), *_usual_checks(search, summary, band)]
    return f"{heading}. Check:" + "".join(f"\n  - {check}" for check in checks)


def _heading(search: Search, summary: Summary) -> str:
    unlisted = search.replay.unlisted()
    if summary.statuses["ok"]:
        return "No CRC was right"
    if summary.statuses:
        return "No frame was valid"
    if BAD_HEADER in unlisted:
        return "No header could be read"
    if CUT_SHORT in unlisted:
        return "Every frame was cut short"
    return "No annotation holds a frame" if _follows_annotations(search) else "No frames found"


def _follows_annotations(search: Search) -> bool:
    return search.args.layout is not None and bool(search.signal.recording.annotations)


def _remedies(
    search: Search, band: Optional[tuple[float, float]]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each as the user would type it, and as changes to the arguments."""
    args, (samp_rate, freq_offset, *_) = search.args, search.tuning
    any_packet = {"waveform": "packet", "header": None, "payload": None, "scrambled": False}
    searching = "--search " * _follows_annotations(search)
    if args.waveform == "packet" or searching:
        yield searching, any_packet if args.waveform else {}
    if not search.signal.is_real:
        yield searching + ("no " * args.swap_iq + "--swap-iq"), {"swap_iq": True}
    if args.waveform == "wifi":
        yield "--waveform packet", any_packet
        for megahertz in (20, 10, 5, 40, 80):
            yield f"--bandwidth {megahertz}e6", {"bandwidth": megahertz * 1e6}
    elif args.waveform == "packet":
        yield "--waveform wifi", {"waveform": "wifi"}
    elif search.standard:
        for width in search.standard.bandwidths:
            yield f"--bandwidth {width / 1e6:g}e6", {"bandwidth": width}
        for name in STANDARDS:
            if name != args.waveform:
                yield f"--waveform {name}", {"waveform": name, "bandwidth": None}
    if band and samp_rate:
        centre = sum(band) / 2 * samp_rate
        if abs(centre - freq_offset) > _OFF_CENTRE * (search.tuning.own_rate or samp_rate):
            rounded = float(f"{centre:.3g}")
            yield f"{searching}--freq-offset {rounded:.0f}", {"freq_offset": rounded}


def _succeeds(search: Search, excerpt: np.ndarray, changes: dict[str, Any]) -> Optional[Search]:
    """Runs the command on the excerpt, which has only the channels, and I and Q, as asked."""
    channels = ",".join(map(str, range(search.signal.n_antennas)))
    plain = {"channel": channels, "swap_iq": False, "plot": None, "pcap": None, "bytes": False}
    args = argparse.Namespace(**{**vars(search.args), **plain, **changes})
    rows = (excerpt.real if search.signal.is_real else excerpt).reshape(len(excerpt), -1)
    try:
        trial = Search(args, Recording(Array(rows), search.tuning.samp_rate), search.layout)
    except ValueError:  # these options do not suit the recording
        return None
    summary = Summary()
    for batch in trial.replay.batches():
        summary.add(batch.estimates)
    return trial if summary.is_success else None


def _measured_checks(search: Search, summary: Summary, excerpt: np.ndarray) -> Iterator[str]:
    if share := evidence.clipped_share(excerpt):
        yield f"the radio's gain, and --format: {share:.0%} of the loudest values are at full scale"
    if summary.failed.items and search.standard:
        snr = np.median(summary.failed.items, axis=0)[0]
        yield f"the SNR: at {snr:.0f} dB the channel can be measured, but the signalling not read"
    elif summary.failed.items:
        snr, mbps = np.median(summary.failed.items, axis=0)
        if search.settings:
            ample = _AMPLE_SNR_BY_PAYLOAD[search.settings.payload]
        else:
            ample = _AMPLE_SNR_BY_MBPS[min(_AMPLE_SNR_BY_MBPS, key=lambda rate: abs(rate - mbps))]
        if snr < ample:
            yield f"the SNR: {snr:.0f} dB may be too low for this modulation"
        else:
            yield (
                f"that the sender appends the usual CRC-32: at {snr:.0f} dB of SNR noise is not "
                "the cause, and --bytes shows what was received"
            )
    elif summary.statuses and (check := _STATUS_CHECKS.get(summary.statuses.most_common(1)[0][0])):
        yield check


def _usual_checks(
    search: Search, summary: Summary, band: Optional[tuple[float, float]]
) -> Iterator[str]:
    args, tuning = search.args, search.tuning
    if summary.statuses["ok"]:
        return
    if search.standard:
        yield f"the signal: this run looked for {search.standard.searched(tuning, args.max_cfo)}"
    elif args.waveform == "packet":
        yield (
            "the waveform: this run looked for GNU Radio's packets, on their default carriers; "
            "others need --layout"
        )
    elif args.waveform == "wifi":
        if not tuning.bandwidth and (tuning.samp_rate or 0) < _WIFI_SPAN:
            yield (
                f"the sample rate: at {with_prefix(tuning.samp_rate or 0, 'Hz')} this run looked "
                f"for a narrow or clocked-down link; ordinary Wi-Fi needs {_WIFI_SPAN / 1e6:g} MHz"
            )
        if not summary.statuses:
            yield "that there is OFDM traffic: beacons at 2.4 GHz are mostly 802.11b, not OFDM"
    else:
        yield f"that the carriers, pilots and sync words in {args.layout} are the signal's"
        if search.follows_pilots:
            guards = "silence after" if search.layout.zero_padded else "a prefix before"
            yield (
                f"zero_padded and samp_rate: this run looked for {guards} each symbol, at a time "
                f"scale within {MOST_SOUND_PPM if search.is_sound else MOST_CLOCK_PPM:,} ppm"
            )
        if _follows_annotations(search):
            yield "that each annotation starts at the first sample of a frame's first prefix"
            yield "that the annotations are frames at all: --search passes them over"
    if band is None:
        yield "the radio's gain and frequency, and --format: no band stands out from the noise"
    elif tuning.samp_rate:
        low, high = (with_prefix(edge * tuning.samp_rate, "Hz", "+.3g") for edge in band)
        yield f"--freq-offset and --bandwidth: the strongest signal lies from {low} to {high}"
    else:
        yield (
            "--samp-rate, --freq-offset and --bandwidth: the strongest signal lies from "
            f"{band[0]:+.2f} to {band[1]:+.2f} of the sample rate"
        )
