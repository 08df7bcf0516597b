// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "blocks/frame_runner.h"
#include "blocks/tuned_input.h"
#include "sync/continuous/sample_cleaner.h"
#include "sync/continuous/signal_finder.h"

#include <gnuradio/sparsechan/receiver.h>

namespace gr::sparsechan {

//! One for each thread.
using tool_set = std::shared_ptr<std::deque<frame_tools>>;

struct continuous_job : due_frame, frame_origin {
    std::uint64_t offset = 0;
    //! With several threads, `samples` are these, as the finder goes on.
    std::vector<gr_complex> own_samples;
    tool_set tools;
    bool wants_pdu = false;

    frame_reading reading;
    //! Whether `reading` is one; if not, perhaps why.
    bool was_read = false;
    std::string fault;
    pmt::pmt_t pdu;
};

inline io_signature::sptr antenna_inputs(const options& opt)
{
    return inputs_for(opt.antennas.size(), sizeof(gr_complex));
}

/*!
 * \brief Samples of a signal that never pauses in, its frames' estimates out.
 *
 * It has the ports `estimate` and `symbols`. A block derives from this and from its public class,
 * and constructs gr::block with antenna_inputs().
 */
class continuous_block : virtual public receiver, public frame_runner<continuous_job>
{
public:
    std::uint64_t frames_detected() const override { return d_input.finder.n_detected; }
    std::uint64_t bad_headers() const override { return 0; }
    std::uint64_t frames_truncated() const override { return d_input.finder.n_truncated; }
    std::uint64_t bad_crcs() const override { return d_bad_crcs; }
    std::string last_refusal() const override;

    void set_options(const options& opt) override;
    void set_freq_offset(double freq_offset) override;

protected:
    //! The standard's stream has the rate `wanted.bandwidth`. With no \p samp_rate, the input's
    //! comes from `rx_rate` tags.
    continuous_block(std::unique_ptr<continuous_standard> standard,
                     const options& opt,
                     std::optional<double> samp_rate,
                     const tuning& wanted);

private:
    class tuned_finder : public tuned_input
    {
    public:
        tuned_finder(std::unique_ptr<continuous_standard> standard,
                     const options& opt,
                     double samp_rate,
                     const tuning& wanted,
                     gr::logger_ptr logger);
        bool next(input_window& window, continuous_job& job);

        signal_finder finder;

    private:
        void restart_finder(double freq_offset, std::optional<double> center_freq) override;
        const gr_complex*
        prepared(const gr_complex* samples, std::size_t count, int antenna) override
        {
            return d_cleaners[antenna].clean(samples, count);
        }
        void append(tuner::samples tuned, int antenna) override;
        void finish_finder() override { finder.finish(); }
        std::int64_t oldest_needed() const override { return finder.oldest_needed(); }

        std::vector<sample_cleaner> d_cleaners;
    };

    void begin_stream() final { d_input.restart(); }
    bool holds_input() const final { return d_input.in_stretch(); }
    void apply_changes(std::uint64_t position) final;
    std::optional<std::size_t> cut(input_window& window, continuous_job& job) final;
    void process(continuous_job& job, int worker) final;
    void publish(continuous_job& job) final;
    tool_set make_tools(const options& opt) const;

    const double d_samp_rate;
    const antenna_array d_antennas;
    tuned_finder d_input;
    tool_set d_tools;
    message_port& d_estimate_port;
    message_port& d_symbols_port;
    throttled_log d_log;
    std::atomic<std::uint64_t> d_bad_crcs = 0;
    mutable std::mutex d_refusal_mutex;
    std::string d_last_refusal;

    //! What the setters leave for the block's thread.
    std::mutex d_settings_mutex;
    tuning d_wanted;
    bool d_is_retuned = false;
    std::optional<options> d_new_options;
};

//! The whole of a \p Public block that has no stream output.
template <class Public>
class estimates_only : public Public, public continuous_block
{
public:
    estimates_only(const char* name,
                   std::unique_ptr<continuous_standard> standard,
                   const options& opt,
                   std::optional<double> samp_rate,
                   const tuning& wanted)
        : gr::block(name, antenna_inputs(opt), io_signature::make(0, 0, 0)),
          continuous_block(std::move(standard), opt, samp_rate, wanted)
    {
    }
};

} // namespace gr::sparsechan
