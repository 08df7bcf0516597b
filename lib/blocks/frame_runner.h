// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "blocks/ordered_pool.h"
#include "blocks/stream_block.h"

#include <gnuradio/sparsechan/options.h>

namespace gr::sparsechan {

/*!
 * \brief Runs every block that makes something of frames, from symbols or from samples.
 *
 * Each frame is a job, which is cut from the input, processed on any thread, and then written to
 * the streams and published, in the order in which the frames came.
 */
template <class Job, class Block = gr::block>
class frame_runner : public stream_block<Block>
{
public:
    //! The frames in flight are published. Their stream output goes the way of that in the buffers.
    bool stop() override
    {
        this->stop_waiting_for_readers();
        for (; !d_pool.empty(); d_pool.pop())
            publish(d_pool.wait());
        d_is_sending = false;
        return stream_block<Block>::stop();
    }

protected:
    explicit frame_runner(const options& opt)
        : d_pool(opt.threads, [this](Job& job, int worker) { process(job, worker); })
    {
        opt.check();
    }

    int threads() const { return d_pool.threads(); }

    //! At the start of each work call: the time to take up what setters have left.
    virtual void apply_changes(std::uint64_t position) = 0;
    /*!
     * Takes from \p window until \p job holds a frame, and returns its size in samples; none when
     * the window is empty first. Until then each call gets the same job.
     */
    virtual std::optional<std::size_t> cut(input_window& window, Job& job) = 0;
    //! On any thread. No two calls overlap with the same \p worker, which is below threads().
    virtual void process(Job& job, int worker) = 0;
    //! Gives the outputs their items, which stay in the job, and adds their tags.
    virtual void write(Job&) {}
    //! Counts the frame and sends its messages, once its items are out.
    virtual void publish(Job& job) = 0;

private:
    bool is_busy() const final { return !d_pool.empty(); }

    void advance(input_window& window) final
    {
        apply_changes(window.offset);
        // With no new input, the block's thread had best help the others.
        bool may_wait = window.empty();
        for (;;) {
            if (Job* done = d_pool.full() ? &d_pool.wait() : d_pool.ready()) {
                if (!send(*done))
                    return;
                publish(*done);
                d_pool.pop();
            } else if (const auto n_samples = cut(window, d_pool.draft())) {
                d_pool.submit(*n_samples);
            } else if (std::exchange(may_wait, false) && !d_pool.empty()) {
                d_pool.wait();
            } else {
                return;
            }
        }
    }

    //! False when an output is full.
    bool send(Job& job)
    {
        if (!d_is_sending && !this->outputs().empty())
            write(job);
        d_is_sending = false;
        for (stream_output& output : this->outputs())
            d_is_sending |= !output.send();
        return !d_is_sending;
    }

    ordered_pool<Job> d_pool;
    bool d_is_sending = false;
};

} // namespace gr::sparsechan
