// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/burst_block.h"
#include "blocks/tag_keys.h"
#include "blocks/throttled_log.h"
#include "em/require.h"

#include <gnuradio/io_signature.h>
#include <gnuradio/sparsechan/frame_stream.h>
#include <gnuradio/sparsechan/frame_sync.h>

#include <algorithm>

namespace gr::sparsechan {
namespace {

//! Frames of one length, which have no header to read.
class fixed_length_waveform : public waveform
{
public:
    fixed_length_waveform(const frame_format& format, int frame_len)
        : d_format(format), d_frame_len(frame_len)
    {
        const int least = std::max(1, format.n_sync_words());
        require(frame_len >= least && frame_len <= format.max_symbols(), "frame_len",
                "counts the sync words, and must be from ", least, " to ", format.max_symbols(),
                ", not ", frame_len);
    }

    const frame_format& format() const override { return d_format; }
    int header_symbols() const override { return 0; }
    int min_payload_symbols() const override { return d_frame_len - d_format.n_sync_words(); }
    std::unique_ptr<frame_decoder> make_decoder() const override
    {
        return std::make_unique<decoder>(d_frame_len);
    }

private:
    struct decoder : frame_decoder {
        explicit decoder(int length) : frame_len(length) {}
        std::optional<int> read_header(received_frame&, frame_estimator&) override
        {
            return frame_len;
        }
        void read_payload(received_frame&, frame_estimator&) override {}
        pmt::pmt_t describe(pmt::pmt_t dict) const override { return dict; }

        int frame_len;
    };

    const frame_format d_format;
    const int d_frame_len;
};

class frame_sync_impl : public frame_sync, public burst_block
{
public:
    frame_sync_impl(const waveform::sptr& kind,
                    const options& opt,
                    std::optional<double> samp_rate,
                    const std::string& length_key,
                    const tuning& wanted)
        : gr::block(
              "frame_sync",
              inputs_for(opt.antennas.size(), sizeof(gr_complex)),
              io_signature::make(opt.antennas.size(),
                                 opt.antennas.size(),
                                 static_cast<int>(sizeof(gr_complex)) * kind->format().fft_len())),
          burst_block(kind, opt, samp_rate, wanted, reading::headers), d_fft(format().fft_len()),
          d_log(d_logger), d_length_key(pmt::intern(length_key))
    {
        require(!length_key.empty(), "length_tag_key", "must not be empty");
    }

    std::uint64_t bad_crcs() const override { return 0; }
    void set_samp_rate(std::optional<double> samp_rate) override { change_rate(samp_rate); }
    void set_bandwidth(std::optional<double> bandwidth) override { change_bandwidth(bandwidth); }

private:
    //! There is one thread, so one FFT serves.
    void process(burst_job& done, int) override
    {
        const int fft_len = format().fft_len();
        for (auto symbol = done.samples.begin(); symbol != done.samples.end(); symbol += fft_len) {
            std::copy_n(symbol, fft_len, d_fft.get_inbuf());
            d_fft.execute();
            const gr_complex* cells = d_fft.get_outbuf();
            std::rotate_copy(cells, cells + (fft_len + 1) / 2, cells + fft_len, symbol);
        }
    }

    void publish(burst_job& done) override
    {
        if (done.frame.truncated)
            d_log.warn("dropped the frame at sample ", done.frame.offset, ": after ",
                       done.frame.view.n_symbols,
                       " symbols the stream broke off or another frame began");
    }

    void write(burst_job& done) override
    {
        if (done.frame.truncated)
            return;
        const frame_view& view = done.frame.view;
        for (int antenna = 0; antenna < n_antennas(); ++antenna)
            outputs()[antenna].write(view.symbol_at(antenna, 0, format().fft_len()),
                                     view.n_symbols);
        const fixed_tag_keys& key = tag_keys();
        write_tag(0, d_length_key, pmt::from_long(view.n_symbols));
        write_tag(0, key.cfo_hint, pmt::from_double(view.cfo_hint));
        write_tag(0, key.cfo_reach, pmt::from_double(*view.cfo_reach));
        write_tag(0, key.sample_offset, pmt::from_uint64(done.frame.offset));
        if (done.is_resampled)
            write_tag(0, key.format_rate, pmt::from_double(done.samp_rate));
        for (const tag_t& tag : done.tags)
            if (tag.key != d_length_key && !key.is_hint(tag.key) && tag.key != key.sample_offset &&
                tag.key != d_pilots_key && tag.key != d_points_key)
                write_tag(0, tag.key, tag.value);
        for (const auto& [symbol, cells] : view.pilots)
            if (symbol < view.n_symbols)
                write_tag(symbol, d_pilots_key,
                          pmt::init_c32vector(static_cast<std::size_t>(format().ports()) *
                                                  format().fft_len(),
                                              cells));
        for (const auto& [symbol, points, n_points] : view.constellations)
            if (symbol < view.n_symbols)
                write_tag(symbol, d_points_key, pmt::init_c32vector(n_points, points));
    }

    fft::fft_complex_fwd d_fft;
    throttled_log d_log;
    const pmt::pmt_t d_length_key;
    const pmt::pmt_t d_pilots_key = pmt::intern(stream_format().pilot_tag_key);
    const pmt::pmt_t d_points_key = pmt::intern(stream_format().constellation_tag_key);
};

} // namespace

frame_sync::sptr frame_sync::make(const frame_format& format,
                                  int frame_len,
                                  std::optional<double> max_cfo,
                                  std::optional<double> samp_rate,
                                  const std::string& length_tag_key,
                                  const tuning& wanted,
                                  int antennas)
{
    return make(std::make_shared<fixed_length_waveform>(format, frame_len), max_cfo, samp_rate,
                length_tag_key, wanted, antennas);
}

frame_sync::sptr frame_sync::make(const waveform::sptr& kind,
                                  std::optional<double> max_cfo,
                                  std::optional<double> samp_rate,
                                  const std::string& length_tag_key,
                                  const tuning& wanted,
                                  int antennas)
{
    require(kind != nullptr, "waveform", "must not be null");
    options opt;
    opt.max_cfo = max_cfo;
    opt.antennas = antennas;
    opt.check();
    return gnuradio::make_block_sptr<frame_sync_impl>(kind, opt, samp_rate, length_tag_key, wanted);
}

} // namespace gr::sparsechan
