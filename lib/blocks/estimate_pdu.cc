// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/estimate_pdu.h"

#include <algorithm>
#include <array>
#include <tuple>

namespace gr::sparsechan {
namespace {

//! The estimate's own keys, interned once.
class key_table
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
                     elevations = add("elevations"), elevation_std = add("elevation_std");

    bool has(const pmt::pmt_t& key) const
    {
        return std::find(d_all.begin(), d_all.end(), key) != d_all.end();
    }
};

const key_table& keys()
{
    static const key_table table;
    return table;
}

//! Unlike pmt::dict_add, this does not search the dictionary for the key.
void add(pmt::pmt_t& dictionary, const pmt::pmt_t& key, const pmt::pmt_t& value)
{
    dictionary = pmt::dcons(pmt::cons(key, value), dictionary);
}

/*!
 * The entries that many frames have in common. An entry costs six allocations, so messages share
 * these as the tail of their dictionaries, which PMT never changes in place.
 */
const pmt::pmt_t& common_entries(const channel_estimate& estimate, double samp_rate)
{
    using values = std::tuple<frame_status, bool, int, int, double, int, int>;
    thread_local std::array<std::pair<values, pmt::pmt_t>, 64> cache;

    const values wanted{ estimate.status,    estimate.converged, estimate.iterations,
                         estimate.n_symbols, samp_rate,          estimate.n_antennas,
                         estimate.n_ports };
    const std::size_t place = estimate.iterations + 7 * estimate.n_symbols +
                              32 * estimate.converged + 11 * static_cast<int>(estimate.status);
    auto& [held, dictionary] = cache[place % cache.size()];
    if (!dictionary || held != wanted) {
        const key_table& key = keys();
        held = wanted;
        dictionary = pmt::make_dict();
        add(dictionary, key.n_ports, pmt::from_long(estimate.n_ports));
        add(dictionary, key.n_antennas, pmt::from_long(estimate.n_antennas));
        add(dictionary, key.converged, pmt::from_bool(estimate.converged));
        add(dictionary, key.iterations, pmt::from_long(estimate.iterations));
        if (samp_rate > 0)
            add(dictionary, key.samp_rate, pmt::from_double(samp_rate));
        add(dictionary, key.n_symbols, pmt::from_long(estimate.n_symbols));
        add(dictionary, key.status, pmt::intern(to_string(estimate.status)));
        add(dictionary, key.valid, pmt::from_bool(estimate.valid()));
    }
    return dictionary;
}

void add_tags(pmt::pmt_t& dictionary,
              const std::vector<tag_t>& tags,
              std::initializer_list<pdu_entry> extras)
{
    for (auto tag = tags.begin(); tag != tags.end(); ++tag) {
        const auto has_key = [&](const auto& other) { return other.key == tag->key; };
        const bool overridden = keys().has(tag->key) || std::any_of(tag + 1, tags.end(), has_key) ||
                                std::any_of(extras.begin(), extras.end(), has_key);
        // A wrapped C++ object can be neither serialized nor read from Python.
        if (!overridden && tag->key->is_symbol() && !tag->value->is_any())
            add(dictionary, tag->key, tag->value);
    }
}

pmt::pmt_t to_vector(const std::vector<float>& values)
{
    return pmt::init_f32vector(values.size(), values);
}

pmt::pmt_t to_vector(const std::vector<double>& values)
{
    return pmt::init_f64vector(values.size(), values);
}

void add_antennas(pmt::pmt_t& dictionary, const channel_estimate& estimate)
{
    const key_table& key = keys();
    add(dictionary, key.elevation_std, to_vector(estimate.elevation_std));
    add(dictionary, key.elevations, to_vector(estimate.elevations));
    add(dictionary, key.angle_std, to_vector(estimate.angle_std));
    add(dictionary, key.angles, to_vector(estimate.angles));
    add(dictionary, key.antenna_snr_db, to_vector(estimate.antenna_snr_db));
    add(dictionary, key.antenna_noise_var, to_vector(estimate.antenna_noise_var));
    const std::vector<std::uint8_t> used(estimate.antenna_used.begin(),
                                         estimate.antenna_used.end());
    add(dictionary, key.antenna_used, pmt::init_u8vector(used.size(), used));
}

} // namespace

pmt::pmt_t make_estimate_pdu(const channel_estimate& estimate,
                             std::uint64_t offset,
                             double samp_rate,
                             const std::vector<tag_t>& tags,
                             std::initializer_list<pdu_entry> extras)
{
    const key_table& key = keys();
    const std::size_t fft_len = estimate.response.size() / estimate.n_antennas / estimate.n_ports;
    pmt::pmt_t dictionary = common_entries(estimate, samp_rate);
    add_tags(dictionary, tags, extras);
    for (const pdu_entry& extra : extras)
        if (extra.value)
            add(dictionary, extra.key, extra.value);

    // With one antenna or port these would say nothing new, and each costs time.
    if (estimate.n_antennas > 1)
        add_antennas(dictionary, estimate);
    if (estimate.n_ports > 1)
        add(dictionary, key.port_cfo, to_vector(estimate.port_cfo));
    add(dictionary, key.snr_db, pmt::from_double(estimate.snr_db));
    add(dictionary, key.noise_var, pmt::from_double(estimate.noise_var));
    add(dictionary, key.sfo_ppm, pmt::from_double(estimate.sfo_ppm));
    if (samp_rate > 0)
        add(dictionary, key.cfo_hz, pmt::from_double(samp_rate / fft_len * estimate.cfo));
    add(dictionary, key.cfo_std, pmt::from_double(estimate.cfo_std));
    add(dictionary, key.cfo, pmt::from_double(estimate.cfo));
    add(dictionary, key.diffuse_power, pmt::from_double(estimate.diffuse_power));
    add(dictionary, key.delay_spread, pmt::from_double(estimate.delay_spread));
    add(dictionary, key.delay_std, to_vector(estimate.delay_std));
    add(dictionary, key.gains, pmt::init_c32vector(estimate.gains.size(), estimate.gains));
    add(dictionary, key.delays, to_vector(estimate.delays));
    add(dictionary, key.offset, pmt::from_uint64(offset));
    return pmt::cons(dictionary, pmt::init_c32vector(estimate.response.size(), estimate.response));
}

} // namespace gr::sparsechan
