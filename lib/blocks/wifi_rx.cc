// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/receiver_base.h"
#include "blocks/tag_keys.h"
#include "blocks/tag_values.h"
#include "standards/wifi/wifi_decoder.h"
#include "standards/wifi/wifi_options.h"

#include <gnuradio/io_signature.h>
#include <gnuradio/sparsechan/wifi_rx.h>
#include <gnuradio/sparsechan/wifi_waveform.h>

#include <algorithm>
#include <array>

namespace gr::sparsechan {
namespace {

constexpr double subchannel_width = 20e6;

//! The widest single channel whose carriers fit. Below the narrowest, the clock has been slowed.
double likely_bandwidth(double samp_rate)
{
    constexpr std::array<double, 3> widths = { subchannel_width, 10e6, 5e6 };
    const double occupied = occupied_band::of(wifi::format()).width();
    const auto fits = [&](double width) { return occupied * width <= samp_rate; };
    return samp_rate >= widths.back() ? *std::find_if(widths.begin(), widths.end(), fits)
                                      : samp_rate;
}

//! Any width but 40 and 80 MHz is one channel with its own clock.
int n_subchannels_in(double bandwidth)
{
    // Far more than a crystal's error, for which a user may have corrected.
    constexpr double same_width = 1e-3;
    for (int count = 2; count <= wifi::max_width; count *= 2)
        if (std::abs(bandwidth / (count * subchannel_width) - 1) < same_width)
            return count;
    return 1;
}

wifi::decoder& decoder_of(const burst_job& job)
{
    return static_cast<wifi::decoder&>(*job.decoder);
}

class wifi_rx_impl : public wifi_rx, public receiver_base
{
public:
    wifi_rx_impl(double samp_rate, const options& opt, const tuning& wanted, int n_subchannels)
        : gr::block("wifi_rx",
                    inputs_for(opt.antennas.size(), sizeof(gr_complex)),
                    io_signature::make(0, 0, 0)),
          receiver_base(wifi_waveform(*wanted.bandwidth / n_subchannels),
                        wifi::options_for(opt, n_subchannels, 1, 1),
                        samp_rate,
                        wanted,
                        bonded_channel{ n_subchannels }),
          d_n_subchannels(n_subchannels), d_options(checked(opt)), d_bodies(threads()),
          d_frames_port(add_message_port("frames", typical_bytes_pdu))
    {
    }

    void set_options(const options& given) override
    {
        options opt = given;
        opt.antennas = std::atomic_load(&d_options)->antennas;
        std::shared_ptr<const options> whole = checked(opt);
        receiver_base::set_options(wifi::options_for(opt, d_n_subchannels, 1, 1));
        std::atomic_store(&d_options, std::move(whole));
    }

private:
    //! Bodies get their estimators on a worker, which is too late to refuse the options.
    std::shared_ptr<const options> checked(const options& opt) const
    {
        if (!opt.calibration.empty() || opt.prior != prior::adaptive)
            wifi::body_reader::check(opt, d_n_subchannels);
        return std::make_shared<const options>(opt);
    }

    void read_payload(burst_job& job, int worker) override
    {
        std::optional<wifi::body_reader>& bodies = d_bodies[worker];
        if (auto opt = std::atomic_load(&d_options); !bodies || bodies->given_options() != opt)
            bodies.emplace(std::move(opt), d_n_subchannels);
        decoder_of(job).read_payload(job, (*job.estimators)[worker], *bodies);
        if (d_n_subchannels > 1)
            move_to_own_band(job);
    }

    //! An estimate speaks of the band that it covers, which may be a part of the channel.
    void move_to_own_band(burst_job& job) const
    {
        static const pmt::pmt_t offset_key = pmt::intern("channel_offset");
        const int width = decoder_of(job).width(), lowest = job.excerpt.subchannel / width * width;
        const double step = job.samp_rate / d_n_subchannels;
        const double offset = step * (lowest + (width - d_n_subchannels) / 2.0);
        job.samp_rate = step * width;
        for (tag_t& tag : job.tags)
            if (const auto hertz = tag_values::real(tag.value);
                hertz && tag.key == tag_keys().rx_freq)
                tag.value = pmt::from_double(*hertz + offset);
        job.tags.emplace_back().key = offset_key;
        job.tags.back().value = pmt::from_double(offset);
    }

    std::vector<gr_complex> payload_cells(const burst_job& job) const override
    {
        return decoder_of(job).data_cells(job.frame);
    }

    //! Each MPDU goes by itself, with a `crc_ok` of its own. Only `bytes` gets the wrong ones.
    void send_bytes(const burst_job& job, message_port& port) const override
    {
        static const pmt::pmt_t crc_key = pmt::intern("crc_ok");
        for (const auto& [first, length, is_right] : decoder_of(job).contents().mpdus) {
            if (!is_right && &port == &d_frames_port)
                continue;
            pmt::pmt_t fields = pmt::car(job.pdu);
            if (is_right != job.frame.crc_ok)
                fields = pmt::dict_add(fields, crc_key, pmt::from_bool(is_right));
            port.defer(pmt::cons(fields, pmt::init_u8vector(length, &job.frame.bytes[first])));
        }
    }

    void publish(burst_job& job) override
    {
        if (job.pdu && d_frames_port.connected())
            send_bytes(job, d_frames_port);
        receiver_base::publish(job);
    }

    const int d_n_subchannels;
    std::shared_ptr<const options> d_options;
    //! One for each thread.
    std::vector<std::optional<wifi::body_reader>> d_bodies;
    message_port& d_frames_port;
};

} // namespace

wifi_rx::sptr wifi_rx::make(double samp_rate, const options& opt, tuning wanted)
{
    tuner::check(wanted);
    wanted.bandwidth = wanted.bandwidth.value_or(likely_bandwidth(samp_rate));
    return gnuradio::make_block_sptr<wifi_rx_impl>(samp_rate, opt, wanted,
                                                   n_subchannels_in(*wanted.bandwidth));
}

} // namespace gr::sparsechan
