// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <pmt/pmt.h>

namespace gr::sparsechan {

//! The keys of the tags that no parameter renames.
struct fixed_tag_keys {
    // From radios.
    pmt::pmt_t rx_time = pmt::intern("rx_time");
    pmt::pmt_t rx_rate = pmt::intern("rx_rate");
    pmt::pmt_t rx_freq = pmt::intern("rx_freq");
    // From frame_sync.
    pmt::pmt_t cfo_hint = pmt::intern("cfo_hint");
    pmt::pmt_t cfo_reach = pmt::intern("cfo_reach");
    pmt::pmt_t sample_offset = pmt::intern("sample_offset");
    pmt::pmt_t format_rate = pmt::intern("format_rate");
    // In the estimates of blocks whose items are symbols.
    pmt::pmt_t symbol_rate = pmt::intern("symbol_rate");
    // From digital.ofdm_chanest_vcvc.
    pmt::pmt_t stock_response = pmt::intern("ofdm_sync_chan_taps");
    pmt::pmt_t stock_shift = pmt::intern("ofdm_sync_carr_offset");

    //! Whether this is one that frame_sync writes for the estimator, and not for the user.
    bool is_hint(const pmt::pmt_t& key) const
    {
        return key == cfo_hint || key == cfo_reach || key == format_rate;
    }
};

inline const fixed_tag_keys& tag_keys()
{
    static const fixed_tag_keys interned;
    return interned;
}

} // namespace gr::sparsechan
