// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/stream_block.h"

#include <gnuradio/buffer_reader.h>
#include <gnuradio/sync_block.h>

#include <limits>

namespace gr::sparsechan {
namespace {

//! 6 ms of Wi-Fi, and sixteen times GNU Radio's default: for fewer wake-ups and fewer overflows.
constexpr std::size_t input_buffer_bytes = 1 << 20;

struct input_state {
    int n_items;
    bool is_done;
};

//! That of the input with the fewest items.
input_state state_of(block_detail& block)
{
    input_state least = { std::numeric_limits<int>::max(), false };
    for (int port = 0; port < block.ninputs(); ++port) {
        const buffer_reader_sptr reader = block.input(port);
        const gr::thread::scoped_lock lock(*reader->mutex());
        const input_state own = { reader->items_available(), reader->done() };
        if (own.n_items < least.n_items || (own.n_items == least.n_items && own.is_done))
            least = own;
    }
    return least;
}

int room_in(const buffer_sptr& output)
{
    const gr::thread::scoped_lock lock(*output->mutex());
    return output->space_available();
}

} // namespace

template <class Block>
stream_block<Block>::stream_block()
{
    this->set_tag_propagation_policy(Block::TPP_DONT);
    this->set_fixed_rate(false);
    ask_for_roomy_input();
}

//! The input buffer is made for two output items at the rate that is declared when it is allocated.
template <class Block>
void stream_block<Block>::ask_for_roomy_input()
{
    this->set_relative_rate(1,
                            std::max<std::size_t>(input_buffer_bytes / 2 / input_item_size(), 1));
}

template <class Block>
message_port& stream_block<Block>::add_message_port(const char* name, std::size_t message_bytes)
{
    return d_ports.emplace_back(*this, name, message_bytes, this->d_logger);
}

template <class Block>
bool stream_block<Block>::has_readers() const
{
    return std::any_of(d_ports.begin(), d_ports.end(), std::mem_fn(&message_port::connected));
}

template <class Block>
void stream_block<Block>::stop_waiting_for_readers()
{
    for (message_port& port : d_ports)
        port.stop_waiting();
}

template <class Block>
bool stream_block<Block>::check_topology(int, int n_outputs)
{
    d_buffer_limits.restore(*this, n_outputs);
    return true;
}

template <class Block>
bool stream_block<Block>::start()
{
    // With no output connected, the scheduler would wait for that much input.
    this->set_relative_rate(1, 1);
    d_window = { nullptr, input_item_size() / sizeof(gr_complex), nitems_read(0), 0, {} };
    d_window.n_antennas = detail()->ninputs();
    d_outputs.assign(detail()->noutputs(), {});
    d_has_run = false;
    for (message_port& port : d_ports)
        port.start();
    begin_stream();
    return true;
}

template <class Block>
bool stream_block<Block>::stop()
{
    for (message_port& port : d_ports)
        port.flush();
    ask_for_roomy_input();
    return true;
}

template <class Block>
bool stream_block<Block>::needs_last_call() const
{
    return holds_input() ||
           std::any_of(d_ports.begin(), d_ports.end(), std::mem_fn(&message_port::is_unread));
}

template <class Block>
void stream_block<Block>::forecast(int, gr_vector_int& required)
{
    const int held = n_held();
    const bool must_run = !d_has_run || is_busy() ||
                          (held > 0 && (!needs_last_call() || state_of(*detail()).is_done));
    std::fill(required.begin(), required.end(), must_run ? held : held + 1);
}

template <class Block>
int stream_block<Block>::general_work(int noutput_items,
                                      gr_vector_int& ninput_items,
                                      gr_vector_const_void_star& input_items,
                                      gr_vector_void_star& output_items)
{
    const auto n_outputs = static_cast<int>(d_outputs.size());
    for (int port = 0; port < n_outputs; ++port) {
        // noutput_items is the least room of any output, but a frame has more items in later ones.
        d_outputs[port].open(
            output_items[port], port == 0 ? noutput_items : room_in(detail()->output(port)),
            this->output_signature()->sizeof_stream_item(port), nitems_written(port));
    }
    run(input_items, *std::min_element(ninput_items.begin(), ninput_items.end()));
    for (int port = 0; port < n_outputs; ++port)
        this->produce(port, static_cast<int>(d_outputs[port].offset() - nitems_written(port)));
    return Block::WORK_CALLED_PRODUCE;
}

template <class Block>
int stream_block<Block>::run(const gr_vector_const_void_star& inputs, int count)
{
    d_has_run = true;
    const input_state before = state_of(*detail());
    d_window.buffers = inputs.data();
    d_window.items = static_cast<const gr_complex*>(inputs[0]) + n_held() * d_window.item_width;
    d_window.end = nitems_read(0) + count;
    d_window.is_last = before.is_done && before.n_items == count;
    this->get_tags_in_range(d_tags, 0, d_window.offset, d_window.end);
    d_window.tags = { d_tags.data(), d_tags.data() + d_tags.size() };
    for (message_port& port : d_ports)
        port.find_new_readers();

    // Readers are waited for in a call of its own, since they may need the last output to go on.
    const bool is_last_call = d_window.is_last && d_window.empty() && !is_busy() && !holds_input();
    advance(d_window);

    for (message_port& port : d_ports) {
        port.flush();
        if (is_last_call)
            port.wait_until_read();
    }
    const int taken = n_held();
    const bool keeps_last =
        taken > 0 && taken == before.n_items && (is_busy() || (!is_last_call && needs_last_call()));
    this->consume_each(taken - keeps_last);
    return taken - keeps_last;
}

template class stream_block<gr::block>;
template class stream_block<gr::sync_block>;

} // namespace gr::sparsechan
