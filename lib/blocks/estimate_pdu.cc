// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/estimate_pdu.h"

#include <tuple>

namespace gr::sparsechan {
namespace {

/*!
 * The entries that many frames have in common. An entry costs six allocations, so messages share
 * these as the tail of their dictionaries, which PMT never changes in place.
 */
const pmt::pmt_t& common_entries(const channel_estimate& estimate, double samp_rate)
{
    using values = std::tuple<frame_status, bool, int, int, double, int, int>;
    constexpr std::size_t n_places = 64;
    thread_local std::vector<std::pair<values, pmt::pmt_t>> cache(n_places);

    const values wanted{ estimate.status,    estimate.converged, estimate.iterations,
                         estimate.n_symbols, samp_rate,          estimate.n_antennas,
                         estimate.n_ports };
    const std::size_t place = estimate.iterations + 7 * estimate.n_symbols +
                              32 * estimate.converged + 11 * static_cast<int>(estimate.status);
    auto& [held, dictionary] = cache[place % n_places];
    if (!dictionary || held != wanted) {
        const estimate_key_table& key = estimate_keys();
        held = wanted;
        dictionary = pmt::make_dict();
        add_entry(dictionary, key.n_ports, pmt::from_long(estimate.n_ports));
        add_entry(dictionary, key.n_antennas, pmt::from_long(estimate.n_antennas));
        add_entry(dictionary, key.converged, pmt::from_bool(estimate.converged));
        add_entry(dictionary, key.iterations, pmt::from_long(estimate.iterations));
        if (samp_rate > 0)
            add_entry(dictionary, key.samp_rate, pmt::from_double(samp_rate));
        add_entry(dictionary, key.n_symbols, pmt::from_long(estimate.n_symbols));
        add_entry(dictionary, key.status, pmt::intern(to_string(estimate.status)));
        add_entry(dictionary, key.valid, pmt::from_bool(estimate.valid()));
    }
    return dictionary;
}

void add_tags(pmt::pmt_t& dictionary,
              const std::vector<tag_t>& tags,
              std::initializer_list<pdu_entry> extras)
{
    for (auto tag = tags.begin(); tag != tags.end(); ++tag) {
        const auto has_key = [&](const auto& other) { return other.key == tag->key; };
        const bool overridden = estimate_keys().has(tag->key) ||
                                std::any_of(tag + 1, tags.end(), has_key) ||
                                std::any_of(extras.begin(), extras.end(), has_key);
        // A wrapped C++ object can be neither serialized nor read from Python.
        if (!overridden && tag->key->is_symbol() && !tag->value->is_any())
            add_entry(dictionary, tag->key, tag->value);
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

pmt::pmt_t to_vector(const std::vector<gr_complex>& values)
{
    return pmt::init_c32vector(values.size(), values);
}

void add_antennas(pmt::pmt_t& dictionary, const channel_estimate& estimate)
{
    const estimate_key_table& key = estimate_keys();
    add_entry(dictionary, key.elevation_std, to_vector(estimate.elevation_std));
    add_entry(dictionary, key.elevations, to_vector(estimate.elevations));
    add_entry(dictionary, key.angle_std, to_vector(estimate.angle_std));
    add_entry(dictionary, key.angles, to_vector(estimate.angles));
    add_entry(dictionary, key.antenna_snr_db, to_vector(estimate.antenna_snr_db));
    add_entry(dictionary, key.antenna_noise_var, to_vector(estimate.antenna_noise_var));
    const std::vector<std::uint8_t> used(estimate.antenna_used.begin(),
                                         estimate.antenna_used.end());
    add_entry(dictionary, key.antenna_used, pmt::init_u8vector(used.size(), used));
}

} // namespace

pmt::pmt_t make_estimate_pdu(const channel_estimate& estimate,
                             std::uint64_t offset,
                             double samp_rate,
                             const std::vector<tag_t>& tags,
                             std::initializer_list<pdu_entry> extras)
{
    const estimate_key_table& key = estimate_keys();
    const std::size_t fft_len = estimate.response.size() / estimate.n_antennas / estimate.n_ports;
    pmt::pmt_t dictionary = common_entries(estimate, samp_rate);
    add_tags(dictionary, tags, extras);
    for (const pdu_entry& extra : extras)
        if (extra.value)
            add_entry(dictionary, extra.key, extra.value);

    if (estimate.n_ports > 1)
        add_entry(dictionary, key.port_cfo, to_vector(estimate.port_cfo));
    add_entry(dictionary, key.snr_db, pmt::from_double(estimate.snr_db));
    add_entry(dictionary, key.sfo_ppm, pmt::from_double(estimate.sfo_ppm));
    if (samp_rate > 0)
        add_entry(dictionary, key.cfo_hz, pmt::from_double(samp_rate / fft_len * estimate.cfo));
    add_entry(dictionary, key.cfo_std, pmt::from_double(estimate.cfo_std));
    add_entry(dictionary, key.cfo, pmt::from_double(estimate.cfo));
    add_entry(dictionary, key.offset, pmt::from_uint64(offset));
    return with_channel(dictionary, estimate);
}

pmt::pmt_t with_channel(pmt::pmt_t dictionary, const channel_estimate& estimate)
{
    const estimate_key_table& key = estimate_keys();
    // With one antenna these would say nothing new, and each costs time.
    if (estimate.n_antennas > 1)
        add_antennas(dictionary, estimate);
    if (estimate.valid()) {
        add_entry(dictionary, key.measured_precision, to_vector(estimate.measured_precision));
        add_entry(dictionary, key.measured, to_vector(estimate.measured));
    }
    add_entry(dictionary, key.noise_var, pmt::from_double(estimate.noise_var));
    add_entry(dictionary, key.diffuse_power, pmt::from_double(estimate.diffuse_power));
    add_entry(dictionary, key.delay_spread, pmt::from_double(estimate.delay_spread));
    add_entry(dictionary, key.delay_std, to_vector(estimate.delay_std));
    add_entry(dictionary, key.gains, to_vector(estimate.gains));
    add_entry(dictionary, key.delays, to_vector(estimate.delays));
    return pmt::cons(dictionary, to_vector(estimate.response));
}

const estimate_key_table& estimate_keys()
{
    static const estimate_key_table table;
    return table;
}

} // namespace gr::sparsechan
