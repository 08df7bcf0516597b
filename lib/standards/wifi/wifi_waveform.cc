// SPDX-License-Identifier: GPL-3.0-or-later
#include "em/require.h"
#include "standards/clear_symbols.h"
#include "standards/wifi/wifi_codec.h"
#include "standards/wifi/wifi_mac.h"

#include <gnuradio/sparsechan/wifi_waveform.h>

#include <cmath>
#include <utility>

namespace gr::sparsechan {
namespace wifi {
namespace {

//! A frame's symbols are two of training, SIGNAL, and then the data.
constexpr int signal_symbol = 2;
constexpr int first_data_symbol = 3;
//! Later standards show themselves in this many symbols after SIGNAL.
constexpr int telling_symbols = 2;

//! With I and Q swapped, the training field looks much like itself six carriers lower.
constexpr double mirror_cfo = -6;

enum class standard { legacy, ht, vht, he, eht };

const gr_complex* cells_of(const received_frame& frame, int symbol)
{
    return frame.cells.data() + (symbol - signal_symbol) * fft_len;
}

const float* precisions_of(const received_frame& frame, int symbol)
{
    return frame.precisions.data() + (symbol - signal_symbol) * fft_len;
}

//! Whether a BPSK symbol's data lies on the imaginary axis.
bool is_rotated(const received_frame& frame, int symbol)
{
    float evidence = 0;
    for (int carrier : format().occupied_carriers_at(0)) {
        const int bin = format().bin(carrier);
        const gr_complex cell = cells_of(frame, symbol)[bin];
        evidence +=
            precisions_of(frame, symbol)[bin] * (std::abs(cell.imag()) - std::abs(cell.real()));
    }
    return evidence > 0;
}

/*!
 * Where only the code makes the data certain, knowing it improves an estimate by 1 to 3 dB.
 * Elsewhere, and when the preamble is much of the frame, that would not repay the time.
 */
bool gains_from_known_data(const signal_field& signal, const channel_estimate& estimate)
{
    const double certain_snr_db = 5 + 3 * signal.rate().bits_per_cell;
    return signal.data_symbols() >= 8 && estimate.snr_db < certain_snr_db;
}

class decoder : public frame_decoder
{
public:
    explicit decoder(double samp_rate) : d_samp_rate(samp_rate) {}

    std::optional<int> read_header(received_frame& frame, frame_estimator& estimator) override
    {
        std::optional<signal_field> signal;
        if (read_clear_symbols(frame, format(), 1, format().constellation()))
            signal = decode_signal(frame, signal_symbol);
        if (!signal) {
            frame.equalize(estimator, format());
            signal = decode_signal(frame, signal_symbol);
        }
        if (!signal)
            return std::nullopt;
        d_signal = *signal;
        d_standard = standard::legacy;
        d_sender.reset();

        d_codec.reencode(d_signal_cells.data());
        frame.view.pilots = { { signal_symbol, d_signal_cells.data() } };
        const auto& points = d_codec.points(d_signal);
        frame.view.constellations = { { first_data_symbol, points.data(),
                                        static_cast<int>(points.size()) } };
        return first_data_symbol + d_signal.data_symbols();
    }

    void read_payload(received_frame& frame, frame_estimator& estimator) override
    {
        read_after_signal(frame, estimator);
        channel_estimate& estimate = frame.estimate;
        if (!frame.crc_ok && estimate.valid() && std::abs(estimate.cfo - mirror_cfo) < 1)
            estimate.status = frame_status::ambiguous;
    }

    pmt::pmt_t describe(pmt::pmt_t dict) const override
    {
        static const pmt::pmt_t standard_key = pmt::mp("standard"), rate_key = pmt::mp("rate_mbps"),
                                length_key = pmt::mp("length"), sender_key = pmt::mp("sender");
        static const pmt::pmt_t names[] = { pmt::mp("legacy"), pmt::mp("ht"), pmt::mp("vht"),
                                            pmt::mp("he"), pmt::mp("eht") };
        dict = pmt::dict_add(dict, standard_key, names[static_cast<int>(d_standard)]);
        // The SIGNAL field of a later standard only tells older stations how long to wait.
        if (d_standard != standard::legacy)
            return dict;
        const double rate = d_signal.rate().data_bits_per_symbol * d_samp_rate / (fft_len + cp_len);
        dict = pmt::dict_add(dict, rate_key, pmt::from_double(rate / 1e6));
        dict = pmt::dict_add(dict, length_key, pmt::from_long(d_signal.length));
        return d_sender ? pmt::dict_add(dict, sender_key, pmt::mp(*d_sender)) : dict;
    }

private:
    void read_after_signal(received_frame& frame, frame_estimator& estimator)
    {
        frame.crc_ok = false;
        d_standard = find_standard(frame, estimator);
        if (d_standard != standard::legacy && !is_data_like_signal(frame, estimator)) {
            // What follows the preamble has other carriers, and may come through another beam.
            estimate_from_preamble(frame, estimator);
            return;
        }
        d_standard = standard::legacy;
        if (frame.truncated) {
            estimate_from_preamble(frame, estimator);
            frame.estimate.status = frame_status::truncated;
            return;
        }
        if (!frame.crc_ok)
            decode_data(frame, estimator);
        if (frame.crc_ok) {
            d_sender = sender_address(frame.bytes);
            if (gains_from_known_data(d_signal, frame.estimate))
                estimate_from_known_data(frame, estimator);
        } else if (!frame.estimate.valid()) {
            estimate_from_preamble(frame, estimator);
        }
    }

    std::optional<signal_field> decode_signal(const received_frame& frame, int symbol)
    {
        return d_codec.decode_signal(cells_of(frame, symbol), precisions_of(frame, symbol));
    }

    void decode_data(received_frame& frame, frame_estimator& estimator)
    {
        frame.equalize(estimator, format());
        d_codec.decode_data(d_signal, cells_of(frame, first_data_symbol),
                            precisions_of(frame, first_data_symbol), frame.bytes);
        frame.crc_ok = has_right_fcs(frame.bytes);
    }

    //! Later standards claim the lowest rate, and then rotate a symbol or repeat SIGNAL.
    standard find_standard(received_frame& frame, frame_estimator& estimator)
    {
        constexpr int n_symbols = first_data_symbol + telling_symbols;
        if (d_signal.rate_index != 0 || frame.view.n_symbols < n_symbols)
            return standard::legacy;
        static const std::vector<gr_complex> either_axis = {
            { 1, 0 }, { 0, 1 }, { -1, 0 }, { 0, -1 }
        };
        if (!read_clear_symbols(frame, format(), n_symbols - signal_symbol, either_axis)) {
            const int all_symbols = std::exchange(frame.view.n_symbols, n_symbols);
            const auto stated = std::exchange(frame.view.constellations.front(),
                                              { first_data_symbol, either_axis.data(), 4 });
            frame.equalize(estimator, format());
            frame.view.n_symbols = all_symbols;
            frame.view.constellations.front() = stated;
        }

        if (is_rotated(frame, first_data_symbol))
            return standard::ht;
        if (is_rotated(frame, first_data_symbol + 1))
            return standard::vht;
        const auto repeat = decode_signal(frame, first_data_symbol);
        if (repeat && repeat->rate_index == 0 && repeat->length == d_signal.length)
            return d_signal.length % 3 == 0 ? standard::eht : standard::he;
        return standard::legacy;
    }

    //! With some scrambler seeds the first data symbol reads as SIGNAL again. The FCS tells.
    bool is_data_like_signal(received_frame& frame, frame_estimator& estimator)
    {
        const bool repeats_signal = d_standard == standard::he || d_standard == standard::eht;
        if (repeats_signal && !frame.truncated && d_codec.could_be_service())
            decode_data(frame, estimator);
        return frame.crc_ok;
    }

    void estimate_from_known_data(received_frame& frame, frame_estimator& estimator)
    {
        const int n_rows = d_signal.data_symbols();
        d_data_cells.resize(static_cast<std::size_t>(n_rows) * fft_len);
        d_codec.reencode(d_data_cells.data());
        for (int row = 0; row < n_rows; ++row)
            frame.view.pilots.push_back({ first_data_symbol + row, &d_data_cells[row * fft_len] });
        estimator.compute(frame.view, frame.estimate);
    }

    static void estimate_from_preamble(received_frame& frame, frame_estimator& estimator)
    {
        frame.view.n_symbols = first_data_symbol;
        frame.view.constellations.clear();
        estimator.compute(frame.view, frame.estimate);
        frame.cells.clear();
    }

    double d_samp_rate;
    codec d_codec;
    signal_field d_signal;
    std::array<gr_complex, fft_len> d_signal_cells{};
    std::vector<gr_complex> d_data_cells;
    standard d_standard = standard::legacy;
    std::optional<std::string> d_sender;
};

class legacy_waveform : public waveform
{
public:
    explicit legacy_waveform(double samp_rate) : d_samp_rate(samp_rate) {}

    const frame_format& format() const override { return wifi::format(); }
    int header_symbols() const override { return 1; }
    std::unique_ptr<frame_decoder> make_decoder() const override
    {
        return std::make_unique<decoder>(d_samp_rate);
    }

private:
    double d_samp_rate;
};

} // namespace
} // namespace wifi

waveform::sptr wifi_waveform(double samp_rate)
{
    require(std::isfinite(samp_rate) && samp_rate > 0, "samp_rate",
            "must be the channel's width in Hz, such as 20e6, not ", samp_rate);
    return std::make_shared<wifi::legacy_waveform>(samp_rate);
}

} // namespace gr::sparsechan
