// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/channel_estimate.h>
#include <gnuradio/tags.h>

#include <initializer_list>

namespace gr::sparsechan {

//! A key and its value, for a PDU's dictionary.
struct pdu_entry {
    pmt::pmt_t key;
    pmt::pmt_t value;
};

/*!
 * \brief The message of the port `estimate`: a dictionary and the frequency response.
 *
 * Any thread may call this.
 *
 * \param offset Where the frame is in the block's input.
 * \param samp_rate In Hz, for `cfo_hz`; 0 when it is not known.
 * \param tags Tags to copy into the dictionary. The last with a key counts, unless the estimate
 *        or \p extras have that key.
 * \param extras Further entries, such as `crc_ok`. One whose value is null is left out.
 */
pmt::pmt_t make_estimate_pdu(const channel_estimate& estimate,
                             std::uint64_t offset,
                             double samp_rate,
                             const std::vector<tag_t>& tags = {},
                             std::initializer_list<pdu_entry> extras = {});

//! About how much memory such a message takes, with so many values in its response.
constexpr std::size_t estimate_pdu_bytes(int n_values)
{
    return 3000 + sizeof(gr_complex) * n_values;
}

} // namespace gr::sparsechan
