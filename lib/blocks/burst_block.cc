// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/burst_block.h"

namespace gr::sparsechan {

burst_block::burst_block(const waveform::sptr& kind,
                         const options& opt,
                         std::optional<double> samp_rate,
                         const tuning& wanted,
                         reading depth,
                         std::optional<bonded_channel> bonding)
    : frame_runner(opt), d_settings{ checked_rate(samp_rate), wanted },
      d_framer(kind, opt, d_settings.samp_rate, wanted, bonding, d_logger),
      d_format(kind->format()), d_antennas(opt.antennas), d_depth(depth),
      d_estimators(make_estimators(opt))
{
}

estimator_set burst_block::make_estimators(const options& opt) const
{
    if (d_depth == reading::headers)
        return nullptr;
    auto made = std::make_shared<std::vector<frame_estimator>>();
    for (int worker = 0; worker < threads(); ++worker)
        made->emplace_back(d_format, opt).prepare();
    return made;
}

void burst_block::set_options(const options& given)
{
    options opt = given;
    opt.antennas = d_antennas;
    channel_finder::tools tools = d_framer.finder().make_tools(opt);
    estimator_set estimators = make_estimators(opt);
    const std::lock_guard lock(d_settings_mutex);
    d_settings.tools = std::move(tools);
    d_settings.estimators = std::move(estimators);
}

void burst_block::set_freq_offset(double freq_offset)
{
    tuner::check({ freq_offset, std::nullopt });
    const std::lock_guard lock(d_settings_mutex);
    d_settings.wanted.freq_offset = freq_offset;
    d_settings.input_is_new = true;
}

void burst_block::change_bandwidth(std::optional<double> bandwidth)
{
    tuner::check({ 0, bandwidth });
    const std::lock_guard lock(d_settings_mutex);
    d_settings.wanted.bandwidth = bandwidth;
    d_settings.input_is_new = true;
}

void burst_block::change_rate(std::optional<double> samp_rate)
{
    const double rate = checked_rate(samp_rate);
    const std::lock_guard lock(d_settings_mutex);
    d_settings.samp_rate = rate;
    d_settings.input_is_new = true;
}

void burst_block::apply_changes(std::uint64_t position)
{
    const std::lock_guard lock(d_settings_mutex);
    if (!d_settings.tools.empty()) {
        d_framer.finder().set_tools(std::exchange(d_settings.tools, {}));
        d_estimators = std::move(d_settings.estimators);
    }
    if (std::exchange(d_settings.input_is_new, false))
        d_framer.set_input(d_settings.samp_rate, d_settings.wanted, position);
}

std::optional<std::size_t> burst_block::cut(input_window& window, burst_job& job)
{
    if (!d_framer.next(window, job))
        return std::nullopt;
    job.estimators = d_estimators;
    job.wants_pdu = has_readers();
    return job.samples.size();
}

void burst_block::write_tag(int item, const pmt::pmt_t& key, const pmt::pmt_t& value)
{
    for (unsigned port = 0; port < outputs().size(); ++port)
        add_item_tag(port, outputs()[port].offset() + item, key, value);
}

} // namespace gr::sparsechan
