// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "blocks/frame_runner.h"
#include "blocks/sample_framer.h"

#include <gnuradio/sparsechan/receiver.h>

namespace gr::sparsechan {

//! One for each thread.
using estimator_set = std::shared_ptr<std::vector<frame_estimator>>;

struct burst_job : tagged_frame {
    //! Null when only headers are read.
    estimator_set estimators;
    bool wants_pdu = false;
    //! Of the estimate.
    pmt::pmt_t pdu;
};

//! A block that finds frames in samples, with its counts and its setters.
class burst_block : virtual public receiver, public frame_runner<burst_job>
{
public:
    std::uint64_t frames_detected() const override
    {
        return d_framer.finder().count(&frame_finder::n_detected);
    }
    std::uint64_t bad_headers() const override
    {
        return d_framer.finder().count(&frame_finder::n_bad_headers);
    }
    std::uint64_t frames_truncated() const override
    {
        return d_framer.finder().count(&frame_finder::n_truncated);
    }

    void set_options(const options& opt) override;
    void set_freq_offset(double freq_offset) override;

protected:
    //! Whether the jobs get estimators.
    enum class reading { headers, payloads };

    //! Without \p samp_rate, the rate comes from `rx_rate` tags.
    burst_block(const waveform::sptr& kind,
                const options& opt,
                std::optional<double> samp_rate,
                const tuning& wanted,
                reading depth,
                std::optional<bonded_channel> bonding = {});

    //! Any thread may call these.
    void change_rate(std::optional<double> samp_rate);
    void change_bandwidth(std::optional<double> bandwidth);

    const frame_format& format() const { return d_format; }
    int n_antennas() const { return d_antennas.size(); }
    //! Within write(): a tag on one of the frame's items, on every output.
    void write_tag(int item, const pmt::pmt_t& key, const pmt::pmt_t& value);

private:
    //! What the setters leave for the block's thread.
    struct settings {
        double samp_rate;
        tuning wanted;
        bool input_is_new = false;
        channel_finder::tools tools{};
        estimator_set estimators = nullptr;
    };

    void begin_stream() final { d_framer.restart(); }
    bool holds_input() const final { return d_framer.in_stretch(); }
    void apply_changes(std::uint64_t position) final;
    std::optional<std::size_t> cut(input_window& window, burst_job& job) final;
    estimator_set make_estimators(const options& opt) const;

    std::mutex d_settings_mutex;
    settings d_settings;

    sample_framer d_framer;
    const frame_format& d_format;
    const antenna_array d_antennas;
    const reading d_depth;
    estimator_set d_estimators;
};

} // namespace gr::sparsechan
