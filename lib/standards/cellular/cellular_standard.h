// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "standards/cellular/numerology.h"

namespace gr::sparsechan::cellular {

//! What the searches of LTE and NR have in common. Their stream keeps the input's rate if it can.
class cellular_standard : public continuous_standard
{
public:
    //! In Hz, as all below.
    double stream_rate() const { return d_tuning.samp_rate; }

    occupied_band band() const final { return d_band; }
    void set_input(double freq_offset, std::optional<double> center_freq) override;

protected:
    /*!
     * \param center_freq Of the input. It overrides `rx_freq` tags.
     * \param least_rate An input below this is resampled to it.
     * \param least_width What the input must hold of a cell.
     */
    cellular_standard(double input_rate,
                      std::optional<double> center_freq,
                      double least_rate,
                      double least_width);

    //! Throws std::invalid_argument unless the options suit this format, the longest that may come.
    void check_options(const frame_format& longest, options opt) const;
    const stream_tuning& tuned() const { return d_tuning; }
    std::int64_t samples_in(double seconds) const;
    //! The antennas that the next search may try, one by one. Over a few searches all have a turn.
    std::vector<stream_span> antennas_to_search(const stream_span& stream);
    //! For one antenna, and with none of the user's options: a search needs no more than bits.
    frame_tools& search_tools() { return d_tools; }

private:
    const std::optional<double> d_given_freq;
    stream_tuning d_tuning;
    occupied_band d_band;
    int d_next_antenna = 0;
    frame_tools d_tools{ options() };
};

} // namespace gr::sparsechan::cellular
