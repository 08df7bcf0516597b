// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/estimate_pdu.h"
#include "blocks/tag_keys.h"
#include "blocks/tag_values.h"
#include "em/require.h"

#include <gnuradio/sparsechan/tracker.h>

#include <algorithm>

namespace gr::sparsechan {
namespace {

struct track_keys {
    const pmt::pmt_t doppler = pmt::intern("doppler"), doppler_hz = pmt::intern("doppler_hz"),
                     path_ids = pmt::intern("path_ids"), frame_delay = pmt::intern("frame_delay"),
                     frame_gain = pmt::intern("frame_gain"),
                     frames_tracked = pmt::intern("frames_tracked");
    //! Frames that differ in any of these have different channels.
    const std::vector<pmt::pmt_t> of_sender = {
        pmt::intern("sender"),   pmt::intern("cell_id"),        pmt::intern("ssb_index"),
        pmt::intern("standard"), pmt::intern("channel_offset"), tag_keys().rx_freq
    };
};

const track_keys& keys()
{
    static const track_keys interned;
    return interned;
}

//! A dictionary's entries, side by side: PMT's own search is slow.
class entries
{
public:
    explicit entries(const pmt::pmt_t& dictionary)
    {
        d_all.reserve(pmt::length(dictionary));
        for (pmt::pmt_t rest = dictionary; pmt::is_pair(rest); rest = pmt::cdr(rest))
            if (const pmt::pmt_t entry = pmt::car(rest); pmt::is_pair(entry))
                d_all.push_back({ pmt::car(entry), pmt::cdr(entry) });
    }

    //! Nil if there is none.
    const pmt::pmt_t& operator[](const pmt::pmt_t& key) const
    {
        static const pmt::pmt_t none = pmt::PMT_NIL;
        const auto found = std::find_if(d_all.begin(), d_all.end(),
                                        [&](const pdu_entry& entry) { return entry.key == key; });
        return found == d_all.end() ? none : found->value;
    }

private:
    std::vector<pdu_entry> d_all;
};

template <class Real>
std::vector<Real> reals_in(const pmt::pmt_t& value)
{
    const auto converted = [](const auto& all) {
        return std::vector<Real>(all.begin(), all.end());
    };
    return value->is_f32vector()   ? converted(pmt::f32vector_elements(value))
           : value->is_f64vector() ? converted(pmt::f64vector_elements(value))
           : value->is_u8vector()  ? converted(pmt::u8vector_elements(value))
                                   : std::vector<Real>();
}

//! What the tracker reads or changes of it.
channel_estimate estimate_in(const entries& fields, const pmt::pmt_t& response)
{
    const estimate_key_table& key = estimate_keys();
    require(fields[key.valid]->is_bool() && response->is_c32vector(), "estimate",
            "must have `valid` and a complex response");
    channel_estimate frame;
    frame.delays = reals_in<float>(fields[key.delays]);
    if (!pmt::to_bool(fields[key.valid])) {
        frame.status = frame_status::no_signal;
        return frame;
    }
    require(fields[key.measured]->is_c32vector(), "estimate",
            "has no `measured`, which logs leave out: track the recording instead");
    const auto count = [&](const pmt::pmt_t& name) {
        return static_cast<int>(std::clamp<std::int64_t>(
            tag_values::integer(fields[name]).value_or(1), 0, std::numeric_limits<int>::max()));
    };
    frame.n_antennas = count(key.n_antennas);
    frame.n_ports = count(key.n_ports);
    frame.response = pmt::c32vector_elements(response);
    frame.measured = pmt::c32vector_elements(fields[key.measured]);
    frame.measured_precision = reals_in<float>(fields[key.measured_precision]);
    frame.noise_var = tag_values::real(fields[key.noise_var]).value_or(0);
    frame.antenna_used = reals_in<bool>(fields[key.antenna_used]);
    frame.antenna_noise_var = reals_in<double>(fields[key.antenna_noise_var]);
    frame.antenna_snr_db = reals_in<double>(fields[key.antenna_snr_db]);
    return frame;
}

std::string sender_of(const entries& fields)
{
    std::string name;
    for (const pmt::pmt_t& key : keys().of_sender) {
        const pmt::pmt_t& value = fields[key];
        if (const auto number = tag_values::real(value))
            name += std::to_string(*number);
        else if (value->is_symbol())
            name += pmt::symbol_to_string(value);
        name += '\n';
    }
    return name;
}

//! In samples of the radio where that is known, or else in the items of the estimator's input.
double position_of(const entries& fields)
{
    const auto samples = tag_values::real(fields[tag_keys().sample_offset]);
    return samples ? *samples : tag_values::real(fields[estimate_keys().offset]).value_or(0);
}

//! \p epoch and \p lead carry what the last `rx_time` said to the frames that have none.
std::optional<double>
seconds_of(const entries& fields, std::optional<std::int64_t>& epoch, double& lead)
{
    const bool counts_samples = !fields[tag_keys().sample_offset]->is_null();
    const auto rate_under = [&](const pmt::pmt_t& key) {
        return tag_values::real(fields[key]).value_or(0);
    };
    double rate = rate_under(counts_samples ? tag_keys().rx_rate : tag_keys().symbol_rate);
    if (counts_samples && rate <= 0)
        rate = rate_under(estimate_keys().samp_rate);
    const double counted = rate > 0 ? position_of(fields) / rate : 0;

    if (const auto time = tag_values::time(fields[tag_keys().rx_time])) {
        epoch = epoch.value_or(time->first);
        lead = static_cast<double>(time->first - *epoch) + time->second - counted;
    } else if (rate <= 0) {
        return std::nullopt;
    }
    return counted + lead;
}

} // namespace

pdu_tracker::pdu_tracker(const options& opt, int max_senders) : d_tracker(opt, max_senders) {}

pmt::pmt_t pdu_tracker::changes(const pmt::pmt_t& pdu, std::optional<double> seconds)
{
    require(pmt::is_pdu(pdu), "estimate", "must be a PDU, or a dictionary with a `response`");
    const entries given(pmt::car(pdu));
    channel_estimate frame = estimate_in(given, pmt::cdr(pdu));
    if (!seconds)
        seconds = seconds_of(given, d_epoch, d_lead);
    const tracked_estimate found = d_tracker.update(
        std::move(frame), seconds ? *seconds : position_of(given), sender_of(given));

    const track_keys& key = keys();
    pmt::pmt_t fields = pmt::make_dict();
    add_entry(fields, key.frames_tracked, pmt::from_long(found.frames_tracked));
    add_entry(fields, key.path_ids, pmt::init_s32vector(found.path_ids.size(), found.path_ids));
    add_entry(fields, seconds ? key.doppler_hz : key.doppler,
              pmt::init_f64vector(found.doppler.size(), found.doppler));
    if (found.frames_tracked == 0)
        return pmt::cons(fields, pmt::cdr(pdu));
    add_entry(fields, key.frame_gain,
              pmt::init_c32vector(found.frame_gain.size(), found.frame_gain));
    add_entry(fields, key.frame_delay,
              pmt::init_f32vector(found.frame_delay.size(), found.frame_delay));
    return with_channel(fields, found);
}

} // namespace gr::sparsechan
