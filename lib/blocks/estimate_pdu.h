// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/sparsechan/channel_estimate.h>
#include <gnuradio/tags.h>

#include <algorithm>
#include <initializer_list>

namespace gr::sparsechan {

//! The estimate's own keys, interned once.
class estimate_key_table
{
    std::vector<pmt::pmt_t> d_all;
    pmt::pmt_t add(const char* name) { return d_all.emplace_back(pmt::intern(name)); }

public:
    const pmt::pmt_t valid = add("valid"), status = add("status"), offset = add("offset"),
                     n_symbols = add("n_symbols"), delays = add("delays"), gains = add("gains"),
                     delay_std = add("delay_std"), delay_spread = add("delay_spread"),
                     diffuse_power = add("diffuse_power"), cfo = add("cfo"),
                     cfo_std = add("cfo_std"), cfo_hz = add("cfo_hz"), samp_rate = add("samp_rate"),
                     sfo_ppm = add("sfo_ppm"), noise_var = add("noise_var"), snr_db = add("snr_db"),
                     iterations = add("iterations"), converged = add("converged"),
                     n_antennas = add("n_antennas"), n_ports = add("n_ports"),
                     antenna_used = add("antenna_used"),
                     antenna_noise_var = add("antenna_noise_var"),
                     antenna_snr_db = add("antenna_snr_db"), port_cfo = add("port_cfo"),
                     angles = add("angles"), angle_std = add("angle_std"),
                     elevations = add("elevations"), elevation_std = add("elevation_std"),
                     measured = add("measured"), measured_precision = add("measured_precision");

    bool has(const pmt::pmt_t& key) const
    {
        return std::find(d_all.begin(), d_all.end(), key) != d_all.end();
    }
};

const estimate_key_table& estimate_keys();

//! Unlike pmt::dict_add, this does not search the dictionary for the key.
inline void add_entry(pmt::pmt_t& dictionary, const pmt::pmt_t& key, const pmt::pmt_t& value)
{
    dictionary = pmt::dcons(pmt::cons(key, value), dictionary);
}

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

//! A PDU of the response, with the paths, the measurements and the noise added to \p dictionary.
pmt::pmt_t with_channel(pmt::pmt_t dictionary, const channel_estimate& estimate);

//! About how much memory such a message takes, with so many values in its response.
constexpr std::size_t estimate_pdu_bytes(int n_values)
{
    return 3000 + (2 * sizeof(gr_complex) + sizeof(float)) * n_values;
}

} // namespace gr::sparsechan
