// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "channel/statistics.h"
#include "estimator/demodulator.h"

#include <gnuradio/sparsechan/frame_format.h>

namespace gr::sparsechan {

/*!
 * \brief The radios' own response F on each link. The cells see F times the response of the air.
 *
 * Channels are fitted to the air's alone. Without a calibration each step returns what it is given.
 */
class calibration
{
public:
    //! \p responses is `options::calibration`.
    calibration(const std::vector<gr_complex>& responses,
                const list<antenna_input>& antennas,
                int n_ports,
                const band& carriers);

    bool is_known() const { return !d_response.empty(); }
    //! The F used here has unit mean power. This is the amplitude of the one that was given.
    float size_of_link(int link) const { return is_known() ? d_sizes[link] : 1; }

    complex_row applied_to(complex_row air) const;
    //! From matches and weights that measure the whole response to those that measure the air's.
    complex_row air_matches(complex_row matches) const;
    real_row air_weights(real_row weights) const;
    //! And back.
    real_row whole_weights(real_row air_weights) const;

private:
    complex_row d_response;
    list<float> d_sizes;
};

//! Throws std::invalid_argument if the responses lack more than a few of the format's carriers.
void check_coverage(const std::vector<gr_complex>& responses, const frame_format& format);

} // namespace gr::sparsechan
