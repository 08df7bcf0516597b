// SPDX-License-Identifier: GPL-3.0-or-later
#include <gnuradio/sparsechan/channel_estimate.h>

#include <array>

namespace gr::sparsechan {

const char* to_string(frame_status status)
{
    static constexpr std::array<const char*, n_frame_statuses> names = {
        "ok",        "not_finite", "silent",    "nothing_known", "no_signal",
        "ambiguous", "poor_fit",   "truncated", "too_long",      "bad_tag",
    };
    return names.at(static_cast<std::size_t>(status));
}

void channel_estimate::reject(
    frame_status reason, int fft_len, int frame_symbols, int antennas, int ports)
{
    status = reason;
    n_symbols = frame_symbols;
    n_antennas = antennas;
    n_ports = ports;
    response.assign(static_cast<std::size_t>(antennas) * ports * fft_len, 0);
    measured = response;
    measured_precision.assign(response.size(), 0);
    for (auto* of_paths : { &delays, &delay_std, &angles, &angle_std, &elevations, &elevation_std })
        of_paths->clear();
    gains.clear();
    antenna_used.assign(antennas, false);
    antenna_noise_var.assign(antennas, 0);
    antenna_snr_db.assign(antennas, 0);
    port_cfo.assign(ports, 0);
    delay_spread = diffuse_power = cfo = cfo_std = sfo_ppm = noise_var = snr_db = 0;
    iterations = 0;
    converged = false;
}

} // namespace gr::sparsechan
