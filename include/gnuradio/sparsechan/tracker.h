// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/block.h>
#include <gnuradio/sparsechan/channel_tracker.h>

#include <optional>

namespace gr::sparsechan {

//! A channel_tracker for the PDUs of the port `estimate`.
class SPARSECHAN_API pdu_tracker
{
public:
    explicit pdu_tracker(const options& opt = {},
                         int max_senders = channel_tracker::default_senders);

    /*!
     * \brief A PDU of the tracked response, and of the keys that tracking adds or changes.
     *
     * The sender is told by `sender`, `cell_id`, `ssb_index`, `standard` and `rx_freq`.
     * \param seconds The frame's time. Unset: from `rx_time`, or from its offset and a rate.
     *
     * Throws std::invalid_argument when \p pdu is no estimate, or does not suit the options.
     */
    pmt::pmt_t changes(const pmt::pmt_t& pdu, std::optional<double> seconds = {});

    int n_senders() const { return d_tracker.n_senders(); }

private:
    channel_tracker d_tracker;
    //! The whole seconds of the first `rx_time`, from which a double can count finely.
    std::optional<std::int64_t> d_epoch;
    //! By how much the last `rx_time` was ahead of the count of items.
    double d_lead = 0;
};

/*!
 * \brief Aligns each sender's estimates, and learns its paths and their Doppler across frames.
 *
 * Both ports are named `estimate`. Each message in gives one out.
 */
class SPARSECHAN_API tracker : virtual public gr::block
{
public:
    using sptr = std::shared_ptr<tracker>;

    //! The arguments are those of channel_tracker.
    static sptr make(const options& opt = {}, int max_senders = channel_tracker::default_senders);

    //! For when the estimator's have changed. All tracks start anew.
    virtual void set_options(const options& opt) = 0;
    virtual int n_senders() const = 0;
};

} // namespace gr::sparsechan
