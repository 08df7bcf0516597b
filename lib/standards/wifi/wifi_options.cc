// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/wifi/wifi_options.h"

#include "em/require.h"
#include "standards/wifi/wifi_format.h"

#include <gnuradio/sparsechan/limits.h>

namespace gr::sparsechan::wifi {

options options_for(const options& given, int n_subchannels, int width, int n_ports)
{
    options own = given;
    const double share = static_cast<double>(width) / n_subchannels;
    if (given.delay_range)
        own.delay_range = { share * given.delay_range->first, share * given.delay_range->second };
    if (given.noise_var)
        own.noise_var = share * share * *given.noise_var;
    if (given.calibration.empty())
        return own;

    const std::size_t row_len = std::size_t{ fft_len } * n_subchannels;
    const std::size_t n_antennas = given.antennas.size();
    const std::size_t n_known = given.calibration.size() / (n_antennas * row_len);
    require(n_known * n_antennas * row_len == given.calibration.size() &&
                n_known <= limits::max_ports,
            "calibration", "has ", given.calibration.size(),
            " values, so it was made for another format: this one needs antennas x ports x "
            "fft_len = ",
            n_antennas, " x (1 to ", limits::max_ports, ") x ", row_len);
    own.calibration.clear();
    for (std::size_t antenna = 0; width == n_subchannels && antenna < n_antennas; ++antenna) {
        for (std::size_t port = 0; port < std::size_t(n_ports); ++port) {
            const gr_complex* row =
                &given.calibration[(antenna * n_known + (port < n_known ? port : 0)) * row_len];
            own.calibration.insert(own.calibration.end(), row, row + row_len);
        }
    }
    return own;
}

} // namespace gr::sparsechan::wifi
