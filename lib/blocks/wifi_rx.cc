// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/receiver_base.h"
#include "standards/wifi/wifi_format.h"

#include <gnuradio/io_signature.h>
#include <gnuradio/sparsechan/wifi_rx.h>
#include <gnuradio/sparsechan/wifi_waveform.h>

#include <algorithm>
#include <array>

namespace gr::sparsechan {
namespace {

//! The widest standard channel whose carriers fit. Below the narrowest, the clock has been slowed.
double likely_bandwidth(double samp_rate)
{
    constexpr std::array<double, 3> widths = { 20e6, 10e6, 5e6 };
    const double occupied = occupied_band::of(wifi::format()).width();
    const auto fits = [&](double width) { return occupied * width <= samp_rate; };
    return samp_rate >= widths.back() ? *std::find_if(widths.begin(), widths.end(), fits)
                                      : samp_rate;
}

class wifi_rx_impl : public wifi_rx, public receiver_base
{
public:
    wifi_rx_impl(double samp_rate, const options& opt, const tuning& wanted)
        : gr::block("wifi_rx",
                    inputs_for(opt.antennas.size(), sizeof(gr_complex)),
                    io_signature::make(0, 0, 0)),
          receiver_base(wifi_waveform(*wanted.bandwidth), opt, samp_rate, wanted),
          d_frames_port(add_message_port("frames", typical_bytes_pdu))
    {
    }

private:
    void publish(burst_job& job) override
    {
        if (job.frame.crc_ok && job.pdu && d_frames_port.connected())
            d_frames_port.defer(bytes_pdu(job));
        receiver_base::publish(job);
    }

    message_port& d_frames_port;
};

} // namespace

wifi_rx::sptr wifi_rx::make(double samp_rate, const options& opt, tuning wanted)
{
    tuner::check(wanted);
    wanted.bandwidth = wanted.bandwidth.value_or(likely_bandwidth(samp_rate));
    return gnuradio::make_block_sptr<wifi_rx_impl>(samp_rate, opt, wanted);
}

} // namespace gr::sparsechan
