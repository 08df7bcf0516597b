// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "blocks/ordered_pool.h"
#include "blocks/sample_tags.h"
#include "sync/frame_finder.h"

#include <gnuradio/sparsechan/receiver.h>

namespace gr::sparsechan {

/*!
 * \brief The scheduler's side of a block that finds frames in samples.
 *
 * It feeds the frame finder, watches for gaps and for the end of the stream, spreads frames over
 * threads, and holds output that does not fit the buffer. No frame needs to fit any buffer.
 */
class burst_block : virtual public receiver
{
public:
    std::uint64_t frames_detected() const override { return d_finder.n_detected; }
    std::uint64_t bad_headers() const override { return d_finder.n_bad_headers; }
    std::uint64_t frames_truncated() const override { return d_finder.n_truncated; }

    void set_options(const options& opt) override;

    bool start() override;
    bool stop() override;
    void forecast(int noutput_items, gr_vector_int& required) override;
    int general_work(int noutput_items,
                     gr_vector_int& ninput_items,
                     gr_vector_const_void_star& input_items,
                     gr_vector_void_star& output_items) override;

protected:
    //! One for each thread.
    using estimators = std::shared_ptr<std::vector<frame_estimator>>;

    struct job : found_frame {
        estimators payload_estimators;
        std::vector<tag_t> tags;
        double samp_rate = 0; //!< 0 when it is not known.
    };
    //! How much of a frame is read before complete() gets it.
    enum class reading { headers, payloads };

    //! Without \p samp_rate, the rate comes from `rx_rate` tags.
    burst_block(const waveform::sptr& kind,
                const options& opt,
                std::optional<double> samp_rate,
                reading depth);

    //! Called in order, on the block's thread, for each frame with a good header.
    virtual void complete(job& done) = 0;
    //! Called at the end of each work call.
    virtual void flush_messages() {}

    //! Within complete(), once: the frame's items for output 0, and a tag on one of them.
    void write(const void* items, std::size_t n_bytes);
    void write_tag(int item, const pmt::pmt_t& key, const pmt::pmt_t& value);

    //! Any thread may call this.
    void change_rate(std::optional<double> samp_rate);

    const frame_format& format() const { return d_format; }

private:
    //! What the setters leave for the block's thread.
    struct changes {
        std::unique_ptr<frame_finder::tools> tools;
        estimators payload_estimators;
        std::optional<double> samp_rate;
        bool rate_is_new = false;
    };

    static void read_payload(job& next, int worker);
    estimators make_estimators(const options& opt) const;
    void apply_changes();
    //! Takes one step with the frames found so far. Returns false when it takes more samples.
    bool advance();
    //! Gives the finder the next run of \p samples, or ends its stream at a gap.
    void feed(const gr_complex* samples, std::int64_t end);
    bool input_has_ended(int n_unconsumed);
    bool is_busy() const
    {
        return d_has_steps_left || !d_pool.empty() || d_backlog_sent < d_backlog.size();
    }

    frame_finder d_finder;
    const frame_format& d_format;
    const reading d_depth;
    sample_tags d_tags;
    ordered_pool<job> d_pool;
    estimators d_payload_estimators;

    std::mutex d_changes_mutex;
    changes d_changes;

    //! Tags on the input that has not been fed yet, the earliest last.
    std::vector<tag_t> d_tags_ahead;
    std::uint64_t d_produced = 0;
    bool d_has_steps_left = false;
    std::vector<char> d_backlog;
    std::size_t d_backlog_sent = 0;
};

} // namespace gr::sparsechan
