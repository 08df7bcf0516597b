// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "blocks/buffer_limits.h"
#include "blocks/input_window.h"
#include "blocks/message_port.h"
#include "blocks/stream_output.h"

#include <gnuradio/io_signature.h>

#include <deque>

namespace gr::sparsechan {

//! One input for each antenna.
inline io_signature::sptr inputs_for(int n_antennas, std::size_t item_bytes)
{
    return io_signature::make(n_antennas, n_antennas, static_cast<int>(item_bytes));
}

/*!
 * \brief The scheduler's side of a block that takes whatever input has come, and keeps its own
 * frames. No frame needs to fit any buffer.
 *
 * The scheduler ends a block without a last call once its input is empty and done. So while
 * anything is unfinished, the last item stays unconsumed, although it has been taken.
 * Several inputs are read in step, and end with the shortest.
 */
template <class Block>
class stream_block : virtual public Block
{
public:
    using Block::detail, Block::nitems_read, Block::nitems_written;

    bool check_topology(int n_inputs, int n_outputs) override;
    bool start() override;
    bool stop() override;
    void forecast(int noutput_items, gr_vector_int& required) override;
    int general_work(int noutput_items,
                     gr_vector_int& ninput_items,
                     gr_vector_const_void_star& input_items,
                     gr_vector_void_star& output_items) override;

protected:
    stream_block();

    //! After start() and after unlock(), which both empty the buffers and count from 0 again.
    virtual void begin_stream() = 0;
    //! Takes from \p window and writes to the outputs, until the one is empty or another is full.
    virtual void advance(input_window& window) = 0;
    //! Whether there is something to do even if no input comes.
    virtual bool is_busy() const = 0;
    //! Whether there would be if the stream ended.
    virtual bool holds_input() const = 0;

    //! For the constructor. \p message_bytes is a typical size.
    message_port& add_message_port(const char* name, std::size_t message_bytes);
    //! Whether any message port is connected.
    bool has_readers() const;
    //! From here to the next start().
    void stop_waiting_for_readers();
    //! Those that are connected.
    std::vector<stream_output>& outputs() { return d_outputs; }
    //! Advances through the first \p count unconsumed items of each input. Returns how many it has
    //! consumed.
    int run(const gr_vector_const_void_star& inputs, int count);

private:
    //! Items that have been taken but not consumed: none or one between work calls.
    int n_held() { return static_cast<int>(d_window.offset - nitems_read(0)); }
    std::size_t input_item_size() const { return this->input_signature()->sizeof_stream_item(0); }
    void ask_for_roomy_input();
    bool needs_last_call() const;

    input_window d_window;
    std::vector<tag_t> d_tags;
    std::vector<stream_output> d_outputs;
    std::deque<message_port> d_ports;
    buffer_limits d_buffer_limits;
    bool d_has_run = false;
};

} // namespace gr::sparsechan
