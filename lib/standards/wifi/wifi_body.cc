// SPDX-License-Identifier: GPL-3.0-or-later
#include "standards/wifi/wifi_body.h"

#include "kernels/row_math.h"
#include "standards/wifi/space_time_code.h"
#include "standards/wifi/wifi_options.h"

#include <algorithm>

namespace gr::sparsechan::wifi {
namespace {

space_time_code code_of(const announcement& announced)
{
    return { announced.data.mode.n_streams, announced.shape.n_ports,
             static_cast<std::size_t>(announced.shape.width) * fft_len };
}

//! One stream's space-time code cancels its second port. Otherwise the antennas must.
bool can_decode(const announcement& announced, int n_antennas)
{
    return announced.data.n_symbols > 0 &&
           (announced.data.mode.n_streams == 1 || n_antennas >= announced.shape.n_ports);
}

/*!
 * How many data symbols repay the time. Where too few antennas leave the ports mixed, the estimator
 * weighs every choice of their points, if there are not too many, and needs many steps.
 */
int affordable_symbols(const announcement& announced, int n_antennas)
{
    constexpr int most_weighed_bits = 8, choices_per_carrier = 2048;
    const int n_bits = announced.data.mode.bits_per_cell * announced.shape.n_ports;
    return announced.shape.n_ports > n_antennas && n_bits <= most_weighed_bits
               ? std::min(announced.data.n_symbols, choices_per_carrier >> n_bits)
               : announced.data.n_symbols;
}

void remove_turns(const std::vector<gr_complex>& turns, std::vector<gr_complex>& links)
{
    for (auto link = links.begin(); link != links.end();)
        for (const gr_complex turn : turns)
            *link++ *= std::conj(turn);
}

//! A calibrated estimate is zero beyond the band. One that was only turned has its paths there.
void extend_by_paths(int half_band, channel_estimate& estimate)
{
    const int n_links = estimate.n_antennas * estimate.n_ports;
    const int size = size_of(estimate.response) / n_links, dc = size / 2;
    const kernels::cyclic_run band{ size, dc - half_band, 2 * half_band + 1 };
    const auto& math = kernels::row_math();
    const gr_complex* gain = estimate.gains.data();
    for (std::size_t first = 0; first < estimate.response.size(); first += size) {
        complex_row paths = complex_row::zeros(size);
        for (const double delay : estimate.delays)
            math.add_tone(*gain++, { delay * dc / size, -delay / size }, paths);
        gr_complex* response = &estimate.response[first];
        const complex_row fitted = math.read(response, band, 1);
        math.write(paths, { size, 0, size }, response);
        math.write(fitted, band, response);
    }
}

} // namespace

bool gains_from_known_data(const data_field& data, const channel_estimate& estimate)
{
    // From this SNR on, the estimator's own decisions are as good as the decoded ones.
    constexpr double bpsk_snr_db = 8, db_per_bit = 3;
    constexpr int least_symbols = 8;
    const double certain_snr_db = bpsk_snr_db + db_per_bit * (data.mode.bits_per_cell - 1);
    return estimate.n_ports > estimate.n_antennas ||
           (data.n_symbols >= least_symbols && estimate.snr_db < certain_snr_db);
}

// The estimator takes the turns for a part of the radios, and so finds the paths of the air.
body_reader::tools::tools(const body_shape& shape, const options& given, int n_subchannels)
    : format(body_format(shape)), turns(stream_turns(shape)),
      is_turned(shape.width > 1 || shape.n_ports > 1), cutter(shape, format, n_subchannels)
{
    options opt = options_for(given, n_subchannels, shape.width, shape.n_ports);
    // One stream that is sent from several antennas has shifted copies, up to 400 ns early.
    if (shape.has_short_guard && !opt.delay_range)
        opt.delay_range = { -shape.width * cp_len / 2, shape.width * cp_len };
    has_own_calibration = !opt.calibration.empty();
    if (is_turned) {
        opt.calibration.resize(opt.antennas.size() * turns.size(), 1);
        for (std::size_t at = 0; at < opt.calibration.size(); ++at)
            opt.calibration[at] *= turns[at % turns.size()];
    }
    estimator.emplace(format, opt);
    if (shape.n_ports > opt.antennas.size())
        by_pilots.emplace(body_format(shape, /*with_data=*/false), opt);
}

body_reader::body_reader(std::shared_ptr<const options> opt, int n_subchannels)
    : d_options(std::move(opt)), d_n_subchannels(n_subchannels)
{
}

void body_reader::check(const options& opt, int n_subchannels)
{
    const tools widest({ standard::vht, n_subchannels, 1, 1 }, opt, n_subchannels);
}

bool body_reader::read(const announcement& announced, found_frame& found, payload& contents)
{
    const body_shape& shape = announced.shape;
    tools& own = d_tools.try_emplace(shape.key(), shape, *d_options, d_n_subchannels).first->second;
    const int n_symbols = shape.n_words() + announced.data.n_symbols;
    d_view.n_symbols = own.cutter.cut(found, n_symbols, d_windows);
    if (d_view.n_symbols < shape.n_words())
        return false;

    received_frame& frame = found.frame;
    d_view.symbols = d_windows.data();
    d_view.antenna_stride = d_windows.size() / d_options->antennas.size();
    d_view.time_domain = true;
    d_view.cfo_hint = frame.view.cfo_hint;
    d_view.cfo_reach = frame.view.cfo_reach;
    d_view.is_precoded = false;
    d_view.pilots.clear();
    const std::vector<gr_complex>& points = constellation(announced.data.mode.bits_per_cell);
    d_view.constellations = { { 0, points.data(), size_of(points) } };
    frame.cells.clear();
    const bool is_whole = d_view.n_symbols == n_symbols;
    const int n_antennas = d_options->antennas.size();
    if (can_decode(announced, n_antennas) && d_view.n_symbols > shape.n_words()) {
        decode(announced, own, frame, contents);
    } else {
        d_view.n_symbols =
            std::min(d_view.n_symbols, shape.n_words() + affordable_symbols(announced, n_antennas));
        own.estimator->compute(d_view, frame.estimate);
    }

    contents.is_right &= is_whole;
    if (contents.is_right && gains_from_known_data(announced.data, frame.estimate)) {
        estimate_from_known_data(announced, own, frame.estimate);
    } else if (!frame.estimate.valid() && d_view.n_symbols > shape.n_words()) {
        d_view.n_symbols = shape.n_words();
        own.estimator->compute(d_view, frame.estimate);
    }
    if (!is_whole)
        frame.estimate.status = frame_status::truncated;
    if (own.is_turned) {
        remove_turns(own.turns, frame.estimate.response);
        remove_turns(own.turns, frame.estimate.measured);
        if (!own.has_own_calibration)
            extend_by_paths(own.format.occupied_carriers_at(0).back(), frame.estimate);
    }
    return true;
}

void body_reader::decode(const announcement& announced,
                         tools& own,
                         received_frame& frame,
                         payload& contents)
{
    // The space-time code needs no decisions to cancel its ports, but a weak frame gains by them.
    decode_once(announced, own.by_pilots ? *own.by_pilots : *own.estimator, frame, contents);
    if (contents.is_right ||
        affordable_symbols(announced, d_options->antennas.size()) < announced.data.n_symbols)
        return;
    if (own.by_pilots)
        decode_again(announced, *own.estimator, frame, contents);
    // Most beamformed frames are smooth enough, and that is the more sensitive way.
    if (announced.is_beamformed && !contents.is_right) {
        d_view.is_precoded = true;
        d_view.is_precoded = decode_again(announced, *own.estimator, frame, contents);
    }
}

void body_reader::decode_once(const announcement& announced,
                              frame_estimator& estimator,
                              received_frame& frame,
                              payload& contents)
{
    const int n_rows = d_view.n_symbols - announced.shape.n_words();
    frame.cells.resize(code_of(announced).row_len * announced.shape.n_ports * n_rows);
    frame.precisions.resize(frame.cells.size());
    const bool separates_ports = !announced.has_stbc() || announced.data.mode.n_streams > 1;
    estimator.compute(d_view, frame.estimate,
                      { frame.cells.data(), frame.precisions.data(), separates_ports });
    if (announced.has_stbc())
        code_of(announced).combine(frame.cells, frame.precisions);
    d_codec.decode_data(announced.data, { frame.cells.data(), frame.precisions.data(), n_rows },
                        frame.bytes);
    contents.read(frame.bytes, announced.is_aggregate);
}

bool body_reader::decode_again(const announcement& announced,
                               frame_estimator& estimator,
                               received_frame& frame,
                               payload& contents)
{
    decode_once(announced, estimator, d_retried, d_retried_contents);
    if (d_retried_contents.n_right() <= contents.n_right())
        return false;
    std::swap(frame.estimate, d_retried.estimate);
    frame.cells.swap(d_retried.cells);
    frame.precisions.swap(d_retried.precisions);
    frame.bytes.swap(d_retried.bytes);
    std::swap(contents, d_retried_contents);
    return true;
}

void body_reader::estimate_from_known_data(const announcement& announced,
                                           tools& own,
                                           channel_estimate& estimate)
{
    const int n_rows = announced.data.n_symbols;
    d_known_cells.assign(n_rows * own.turns.size(), 0);
    d_codec.reencode(d_known_cells.data(), announced.shape.n_ports);
    if (announced.has_stbc())
        code_of(announced).encode(n_rows, d_known_cells.data());
    // The estimator starts from the first symbols, where half a pair would mix the ports again.
    const int first = own.by_pilots && n_rows > 2 ? 2 : 0;
    for (int row = first; row < n_rows; ++row)
        d_view.pilots.push_back(
            { announced.shape.n_words() + row, &d_known_cells[row * own.turns.size()] });
    (own.by_pilots ? own.by_pilots : own.estimator)->compute(d_view, estimate);
}

} // namespace gr::sparsechan::wifi
