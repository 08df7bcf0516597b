// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/burst_block.h"

#include <gnuradio/block_detail.h>
#include <gnuradio/buffer.h>
#include <gnuradio/buffer_reader.h>

#include <algorithm>

namespace gr::sparsechan {
namespace {

//! Samples fed at a time: few enough to be searched while they are still in the cache.
constexpr std::int64_t max_feed = 2048;

//! The input buffer is made for two output items at the declared rate. Declaring this rate while
//! buffers are allocated gets a roomy one, and with it fewer wake-ups and fewer overflows.
constexpr std::uint64_t declared_decimation = 16384;

} // namespace

burst_block::burst_block(const waveform::sptr& kind,
                         const options& opt,
                         std::optional<double> samp_rate,
                         reading depth)
    : d_finder(kind, opt), d_format(kind->format()), d_depth(depth), d_tags(samp_rate),
      d_pool(opt.threads, read_payload), d_payload_estimators(make_estimators(opt))
{
    set_tag_propagation_policy(TPP_DONT);
    set_relative_rate(1, declared_decimation);
}

void burst_block::read_payload(job& next, int worker)
{
    if (next.payload_estimators)
        next.decoder->read_payload(next.frame, (*next.payload_estimators)[worker]);
}

burst_block::estimators burst_block::make_estimators(const options& opt) const
{
    if (d_depth == reading::headers)
        return nullptr;
    auto made = std::make_shared<std::vector<frame_estimator>>();
    for (int worker = 0; worker < d_pool.threads(); ++worker)
        made->emplace_back(d_format, opt);
    return made;
}

void burst_block::set_options(const options& opt)
{
    auto tools = std::make_unique<frame_finder::tools>(d_finder.kind(), opt);
    estimators payload_estimators = make_estimators(opt);
    const std::lock_guard lock(d_changes_mutex);
    d_changes.tools = std::move(tools);
    d_changes.payload_estimators = std::move(payload_estimators);
}

void burst_block::change_rate(std::optional<double> samp_rate)
{
    sample_tags::check_rate(samp_rate);
    const std::lock_guard lock(d_changes_mutex);
    d_changes.samp_rate = samp_rate;
    d_changes.rate_is_new = true;
}

void burst_block::apply_changes()
{
    const std::lock_guard lock(d_changes_mutex);
    if (d_changes.tools) {
        d_finder.set_tools(std::move(d_changes.tools));
        d_payload_estimators = std::move(d_changes.payload_estimators);
    }
    if (std::exchange(d_changes.rate_is_new, false))
        d_tags.set_rate(d_changes.samp_rate, d_finder.stream_end());
}

bool burst_block::start()
{
    // With no output connected, the scheduler would wait for that many samples.
    set_relative_rate(1, 1);

    // Both stop() and unlock() empty the buffers and reset their counts: a new stream begins.
    for (; !d_pool.empty(); d_pool.pop())
        d_pool.wait();
    d_finder.restart(static_cast<std::int64_t>(nitems_read(0)));
    d_tags.clear();
    d_produced = detail()->noutputs() > 0 ? nitems_written(0) : 0;
    d_backlog.clear();
    d_backlog_sent = 0;
    d_has_steps_left = false;
    return true;
}

bool burst_block::stop()
{
    set_relative_rate(1, declared_decimation);
    return true;
}

// The scheduler ends a block without a last call once its input is empty and done. So the last
// sample stays unconsumed, although it has been fed, until all is finished.
void burst_block::forecast(int, gr_vector_int& required)
{
    const int held =
        static_cast<int>(d_finder.stream_end() - static_cast<std::int64_t>(nitems_read(0)));
    const bool must_run = held > 0 && (is_busy() || detail()->input(0)->done());
    required[0] = must_run ? held : held + 1;
}

int burst_block::general_work(int noutput_items,
                              gr_vector_int& ninput_items,
                              gr_vector_const_void_star& input_items,
                              gr_vector_void_star& output_items)
{
    apply_changes();
    const auto* input = static_cast<const gr_complex*>(input_items[0]);
    const auto first = static_cast<std::int64_t>(nitems_read(0)), end = first + ninput_items[0];
    const bool is_last_input = input_has_ended(ninput_items[0]);
    // With nothing new to search, the block's thread had best help the others.
    bool may_wait = end == d_finder.stream_end();

    get_tags_in_range(d_tags_ahead, 0, d_finder.stream_end(), end);
    std::stable_sort(d_tags_ahead.begin(), d_tags_ahead.end(), tag_t::offset_compare);
    std::reverse(d_tags_ahead.begin(), d_tags_ahead.end());

    const std::size_t item_size =
        output_items.empty() ? 1 : output_signature()->sizeof_stream_item(0);
    const std::size_t room = output_items.empty() ? 0 : noutput_items * item_size;
    std::size_t sent = 0;
    d_has_steps_left = true;
    while (d_has_steps_left) {
        if (d_backlog_sent < d_backlog.size()) {
            const std::size_t count = std::min(d_backlog.size() - d_backlog_sent, room - sent);
            if (count == 0)
                break;
            std::copy_n(&d_backlog[d_backlog_sent], count,
                        static_cast<char*>(output_items[0]) + sent);
            d_backlog_sent += count;
            sent += count;
            d_produced += count / item_size;
        } else if (advance()) {
            continue;
        } else if (d_finder.stream_end() < end) {
            feed(input + (d_finder.stream_end() - first), end);
        } else if (is_last_input && !d_finder.finished()) {
            d_finder.finish();
        } else if (std::exchange(may_wait, false) && !d_pool.empty()) {
            d_pool.wait();
        } else {
            d_has_steps_left = false;
        }
    }

    flush_messages();
    const bool is_over = is_last_input && !is_busy();
    const std::int64_t count = std::max<std::int64_t>(0, d_finder.stream_end() - !is_over - first);
    consume_each(static_cast<int>(count));
    return static_cast<int>(sent / item_size);
}

bool burst_block::advance()
{
    if (job* done = d_pool.full() ? &d_pool.wait() : d_pool.ready()) {
        complete(*done);
        d_pool.pop();
        return true;
    }

    // A tag on a frame's first sample comes a little early if the channel delays the frame.
    const int margin = d_format.fft_len() / 2;
    job& next = d_pool.draft();
    if (!d_finder.next(next)) {
        d_tags.release_before(d_finder.oldest_needed() - margin);
        return false;
    }
    next.samp_rate = d_tags.take(static_cast<std::int64_t>(next.frame.offset), next.start - margin,
                                 next.end - margin, next.tags);
    next.payload_estimators = d_payload_estimators;
    d_pool.submit(next.samples.size());
    return true;
}

void burst_block::feed(const gr_complex* samples, std::int64_t end)
{
    const std::int64_t position = d_finder.stream_end();
    if (d_finder.finished())
        d_finder.restart(position);

    const auto is_here = [&](const tag_t& tag) {
        return static_cast<std::int64_t>(tag.offset) == position;
    };
    const auto here_end = std::find_if_not(d_tags_ahead.rbegin(), d_tags_ahead.rend(), is_here);
    if (position > d_finder.stream_begin() &&
        std::any_of(d_tags_ahead.rbegin(), here_end,
                    [&](const tag_t& tag) { return d_tags.marks_gap(tag); })) {
        d_finder.finish();
        return;
    }
    for (; !d_tags_ahead.empty() && is_here(d_tags_ahead.back()); d_tags_ahead.pop_back())
        d_tags.add(d_tags_ahead.back());

    if (!d_tags_ahead.empty())
        end = static_cast<std::int64_t>(d_tags_ahead.back().offset);
    d_finder.append(samples, std::min(end - position, max_feed));
}

bool burst_block::input_has_ended(int n_unconsumed)
{
    const buffer_reader_sptr reader = detail()->input(0);
    const gr::thread::scoped_lock lock(*reader->mutex());
    return reader->done() && reader->items_available() == n_unconsumed;
}

void burst_block::write(const void* items, std::size_t n_bytes)
{
    const auto* bytes = static_cast<const char*>(items);
    d_backlog.assign(bytes, bytes + n_bytes);
    d_backlog_sent = 0;
}

void burst_block::write_tag(int item, const pmt::pmt_t& key, const pmt::pmt_t& value)
{
    add_item_tag(0, d_produced + item, key, value);
}

} // namespace gr::sparsechan
