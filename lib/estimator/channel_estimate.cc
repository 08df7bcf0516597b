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

void channel_estimate::reject(frame_status reason, int fft_len, int frame_symbols)
{
    status = reason;
    n_symbols = frame_symbols;
    response.assign(fft_len, 0);
    delays.clear();
    delay_std.clear();
    gains.clear();
    delay_spread = diffuse_power = cfo = cfo_std = sfo_ppm = noise_var = snr_db = 0;
    iterations = 0;
    converged = false;
}

} // namespace gr::sparsechan
