// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/continuous_block.h"

#include "blocks/estimate_pdu.h"
#include "blocks/tag_keys.h"

namespace gr::sparsechan {
namespace {

//! The ports' queues are sized for these: DVB-T's longer FFT, and a frame of DAB.
constexpr int typical_fft_len = 8192, typical_n_cells = 1 << 17;

pmt::pmt_t to_pmt(long value) { return pmt::from_long(value); }
pmt::pmt_t to_pmt(double value) { return pmt::from_double(value); }
pmt::pmt_t to_pmt(bool value) { return pmt::from_bool(value); }
pmt::pmt_t to_pmt(const std::string& value) { return pmt::intern(value); }

pmt::pmt_t make_pdu(continuous_job& job)
{
    const frame_reading& reading = job.reading;
    const auto add = [&](const char* key, const auto& value) {
        job.tags.emplace_back().key = pmt::intern(key);
        job.tags.back().value = to_pmt(value);
    };
    add("lowest_carrier", long{ reading.lowest_carrier });
    add("highest_carrier", long{ reading.highest_carrier });
    if (!job.sender.empty())
        add("sender", job.sender);
    for (const frame_reading::field& field : reading.fields)
        std::visit([&](const auto& value) { add(field.first, value); }, field.second);
    return make_estimate_pdu(reading.estimate, job.offset, job.samp_rate / reading.decimation,
                             job.tags,
                             { { tag_keys().sample_offset, pmt::from_uint64(job.offset) } });
}

void keep_samples(continuous_job& job)
{
    stream_span& span = job.samples;
    job.own_samples.resize(span.size() * span.n_antennas());
    gr_complex* out = job.own_samples.data();
    for (const gr_complex*& samples : span.antennas) {
        std::copy_n(samples, span.size(), out);
        samples = std::exchange(out, out + span.size());
    }
}

} // namespace

continuous_block::tuned_finder::tuned_finder(std::unique_ptr<continuous_standard> standard,
                                             const options& opt,
                                             double samp_rate,
                                             const tuning& wanted,
                                             gr::logger_ptr logger)
    : tuned_input(standard->band(), 0, opt.antennas.size(), samp_rate, wanted, std::move(logger)),
      finder(std::move(standard), opt), d_cleaners(opt.antennas.size(), sample_cleaner(0))
{
    finder.standard().check(opt);
}

void continuous_block::tuned_finder::restart_finder(double freq_offset,
                                                    std::optional<double> center_freq)
{
    finder.standard().set_input(freq_offset, center_freq);
    finder.restart();
    d_cleaners.assign(d_cleaners.size(), sample_cleaner(finder.standard().share_at_dc()));
}

void continuous_block::tuned_finder::append(tuner::samples tuned, int antenna)
{
    finder.append(tuned.first, tuned.count, antenna);
}

bool continuous_block::tuned_finder::next(input_window& window, continuous_job& job)
{
    while (!finder.next(job))
        if (!feed(window))
            return false;
    job.offset = locate(std::llround(job.task.start), job.samples.begin, job.samples.end, job);
    return true;
}

continuous_block::continuous_block(std::unique_ptr<continuous_standard> standard,
                                   const options& opt,
                                   std::optional<double> samp_rate,
                                   const tuning& wanted)
    : frame_runner(opt), d_samp_rate(checked_rate(samp_rate)), d_antennas(opt.antennas),
      d_input(std::move(standard), opt, d_samp_rate, wanted, d_logger), d_tools(make_tools(opt)),
      d_estimate_port(
          add_message_port("estimate", estimate_pdu_bytes(d_antennas.size() * typical_fft_len))),
      d_symbols_port(add_message_port("symbols", estimate_pdu_bytes(typical_n_cells))),
      d_log(d_logger), d_wanted(wanted)
{
}

tool_set continuous_block::make_tools(const options& opt) const
{
    auto made = std::make_shared<tool_set::element_type>();
    for (int worker = 0; worker < threads(); ++worker)
        made->emplace_back(opt);
    return made;
}

void continuous_block::set_options(const options& opt)
{
    options own = opt;
    own.antennas = d_antennas;
    own.check();
    d_input.finder.standard().check(own);
    const std::lock_guard lock(d_settings_mutex);
    d_new_options = std::move(own);
}

void continuous_block::set_freq_offset(double freq_offset)
{
    tuner::check({ freq_offset, std::nullopt });
    const std::lock_guard lock(d_settings_mutex);
    d_wanted.freq_offset = freq_offset;
    d_is_retuned = true;
}

void continuous_block::apply_changes(std::uint64_t position)
{
    const std::lock_guard lock(d_settings_mutex);
    if (const std::optional<options> opt = std::exchange(d_new_options, std::nullopt)) {
        d_input.finder.set_options(*opt);
        d_tools = make_tools(*opt);
    }
    if (std::exchange(d_is_retuned, false))
        d_input.set_input(d_samp_rate, d_wanted, position);
}

std::optional<std::size_t> continuous_block::cut(input_window& window, continuous_job& job)
{
    if (!d_input.next(window, job))
        return std::nullopt;
    if (threads() > 1)
        keep_samples(job);
    job.tools = d_tools;
    job.wants_pdu = has_readers();
    job.reading.wants_cells = d_symbols_port.connected() || !outputs().empty();
    return job.samples.size();
}

void continuous_block::process(continuous_job& job, int worker)
{
    job.reading.fields.clear();
    job.reading.cells.clear();
    job.fault.clear();
    job.was_read = false;
    try {
        job.was_read = job.task.read(job.samples, (*job.tools)[worker], job.reading);
    } catch (const std::invalid_argument& fault) {
        // What the signal turned out to be does not suit the options, as a calibration may not.
        job.fault = fault.what();
    }
    job.task.read = nullptr;
    job.pdu = job.was_read && job.wants_pdu ? make_pdu(job) : nullptr;
}

std::string continuous_block::last_refusal() const
{
    const std::lock_guard lock(d_refusal_mutex);
    return d_last_refusal;
}

void continuous_block::publish(continuous_job& job)
{
    if (!job.fault.empty()) {
        d_log.warn("skipped the frame at sample ", job.offset, ": ", job.fault);
        const std::lock_guard lock(d_refusal_mutex);
        d_last_refusal = job.fault;
    }
    if (const bool* crc_ok = job.reading.find<bool>("crc_ok"); job.was_read && crc_ok && !*crc_ok)
        ++d_bad_crcs;
    if (!job.pdu)
        return;
    if (const std::vector<gr_complex>& cells = job.reading.cells;
        d_symbols_port.connected() && !cells.empty())
        d_symbols_port.defer(
            pmt::cons(pmt::car(job.pdu), pmt::init_c32vector(cells.size(), cells)));
    d_estimate_port.defer(std::exchange(job.pdu, nullptr));
}

} // namespace gr::sparsechan
