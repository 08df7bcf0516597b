// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/packet_waveform.h>
#include <gnuradio/sparsechan/receiver.h>

#include <string>

namespace gr::sparsechan {

/*!
 * \brief Receives the packets of `digital.ofdm_tx`, in place of `digital.ofdm_rx`.
 *
 * Samples in; the bytes of each packet whose CRC is right out. A packet's first byte has its
 * length, its number, `ofdm_sync_carr_offset` and the frame's input tags. The message ports
 * `estimate` and `symbols` give the channel and the equalized payload of every frame with a good
 * header.
 */
class SPARSECHAN_API ofdm_rx : virtual public receiver
{
public:
    using sptr = std::shared_ptr<ofdm_rx>;

    /*!
     * \param samp_rate The input's, in Hz. Unset: from `rx_rate` tags.
     * \param packet_num_tag_key Empty for no such tag.
     * \param debug_log Log a line about each frame.
     * \param wanted Where the signal lies in the input.
     */
    static sptr make(const packet_settings& settings = {},
                     const options& opt = {},
                     std::optional<double> samp_rate = std::nullopt,
                     const std::string& packet_length_tag_key = "packet_length",
                     const std::string& packet_num_tag_key = "packet_num",
                     bool debug_log = false,
                     const tuning& wanted = {});

    virtual void set_samp_rate(std::optional<double> samp_rate) = 0;
    virtual void set_bandwidth(std::optional<double> bandwidth) = 0;
};

} // namespace gr::sparsechan
