// SPDX-License-Identifier: GPL-3.0-or-later
// What a signal that never pauses must tell the receiver: how it is found, followed and read.
#pragma once

#include "sync/continuous/symbol_cutter.h"
#include "sync/tuner.h"

#include <gnuradio/sparsechan/frame_estimator.h>

#include <functional>
#include <limits>
#include <list>
#include <string>
#include <variant>

namespace gr::sparsechan {

//! Each thread keeps an estimator for it, for as long as it lives.
using shared_format = std::shared_ptr<const frame_format>;

//! One thread's workspace.
class frame_tools
{
public:
    explicit frame_tools(options given) : opt(std::move(given)) {}

    frame_estimator& estimator(const shared_format& format);
    /*!
     * \brief Cuts \p windows into `cells`, and returns the view of them for an estimator.
     *
     * Its offset may be off by a quarter of a carrier, and the deviation of \p place is its prior.
     * Add pilots, or change `cells`, as needed.
     */
    frame_view cut(const stream_span& stream,
                   const signal_place& place,
                   const symbol_shape& shape,
                   const std::vector<double>& windows);

    const options opt;
    symbol_cutter cutter;
    //! Room that is reused from frame to frame.
    std::vector<gr_complex> cells, equalized;

private:
    std::list<std::pair<std::weak_ptr<const frame_format>, frame_estimator>> d_estimators;
};

//! What was made of a frame. It is reused: `fields` and `cells` come empty.
struct frame_reading {
    using field = std::pair<const char*, std::variant<long, double, bool, std::string>>;

    //! With add_clocks() applied.
    channel_estimate estimate;
    //! The stream's samples for each at which `delays` count: fft_len / n_bins of the shape.
    double decimation = 1;
    //! The carriers that were estimated, for plots.
    int lowest_carrier = 0, highest_carrier = 0;
    //! What the signal says of itself. A false `crc_ok` counts in `bad_crcs`.
    std::vector<field> fields;
    //! Equalized data cells, for the port `symbols`. Fill them only if `wants_cells`.
    std::vector<gr_complex> cells;
    bool wants_cells = false;

    //! The field with this key and type, or null.
    template <class Value>
    const Value* find(std::string_view key) const
    {
        for (const field& own : fields)
            if (own.first == key)
                return std::get_if<Value>(&own.second);
        return nullptr;
    }
};

//! The work on one frame, which any thread may do later.
struct frame_task {
    //! Gives the estimate's `offset`.
    double start = 0;
    //! Gets the samples of followed_signal::next_frame(), as far as the stream has them. It must
    //! own or share all else that it uses. False: there is nothing to publish. Leave it empty
    //! for a frame that is there but cut short.
    std::function<bool(const stream_span&, frame_tools&, frame_reading&)> read;
};

//! One signal that has been found: a multiplex, a cell or a beam. Only the block's thread calls it.
class followed_signal
{
public:
    virtual ~followed_signal() = default;

    //! Tells the signals of a stream apart. If not empty, it is the estimates' `sender`.
    virtual std::string name() const { return {}; }
    //! How many frames in a row may be missing before the signal counts as lost.
    virtual int most_missed() const { return 0; }
    //! Whether what a search has \p found under this name is of another format.
    virtual bool differs_from(const followed_signal& /*found*/) const { return false; }
    //! All that the next frame may need, with a margin for the flywheel's correction.
    virtual sample_range next_frame() const = 0;
    /*!
     * \brief Follows that frame, and goes on to the one after it. None: it was missing.
     *
     * Only at the ends of a stretch does \p stream hold less than next_frame().
     */
    virtual std::optional<frame_task> take_frame(const stream_span& stream, frame_tools& tools) = 0;
};

using signal_list = std::vector<std::unique_ptr<followed_signal>>;

//! A standard, as made for one input. Only the block's thread calls it, but for check().
class continuous_standard
{
public:
    static constexpr std::int64_t never = std::numeric_limits<std::int64_t>::max() / 2;

    virtual ~continuous_standard() = default;

    //! What the tuner must keep, in cycles for each sample of the stream.
    virtual occupied_band band() const = 0;
    //! Throws std::invalid_argument unless the options suit every format that may come.
    virtual void check(const options& opt) const = 0;

    //! The share of its power that the signal itself may have at DC. Well above it, DC is removed.
    virtual double share_at_dc() const { return 0; }
    //! When a stretch begins. In Hz: where the stream's middle is in the input, and the input's
    //! own middle by the latest `rx_freq` tag.
    virtual void set_input(double /*freq_offset*/, std::optional<double> /*center_freq*/) {}

    //! How many samples a search gets. The last of a stretch may get fewer, down to one.
    virtual std::int64_t search_len() const = 0;
    /*!
     * \brief From the beginning of one search to that of the next, or `never`.
     *
     * This bounds the CPU time that noise takes. \p n_fruitless searches in a row have found
     * nothing new. When the last signal is lost, a search begins at once.
     */
    virtual std::int64_t search_step(int n_followed, int n_fruitless) const = 0;
    /*!
     * \brief The signals in \p stream, each due at its first frame there.
     *
     * One with the name of a \p followed signal replaces that if it differs, or if the last frame
     * was missing; otherwise it is dropped. `tools.opt.max_cfo`, if set, bounds the offset.
     */
    virtual signal_list
    search(const stream_span& stream, const signal_list& followed, frame_tools& tools) = 0;
};

} // namespace gr::sparsechan
