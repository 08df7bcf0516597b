// SPDX-License-Identifier: GPL-3.0-or-later
#include "em/require.h"
#include "standards/packet/packet_decoder.h"

#include <gnuradio/digital/constellation.h>
#include <gnuradio/sparsechan/packet_waveform.h>

namespace gr::sparsechan {
namespace {

std::vector<gr_complex> stock_points(int bits_per_cell, const char* name)
{
    require(bits_per_cell >= 1 && bits_per_cell <= 4, name,
            "GNU Radio has constellations for 1 to 4 bits, not ", bits_per_cell,
            "; a payload may have any other as `constellation`");
    switch (bits_per_cell) {
    case 1:
        return digital::constellation_bpsk::make()->points();
    case 2:
        return digital::constellation_qpsk::make()->points();
    case 3:
        return digital::constellation_8psk::make()->points();
    default:
        return digital::constellation_16qam::make()->points();
    }
}

frame_format packet_format(const packet_settings& settings)
{
    frame_format::arguments layout = settings.layout;
    require(layout.ports == 1, "ports", "GNU Radio's packets come from one, not ", layout.ports);
    const std::size_t n_points = layout.constellation.size();
    if (n_points == 0) {
        layout.constellation = stock_points(settings.bps_payload.value_or(1), "bps_payload");
    } else {
        require(soft_demapper::has_bit_labels(n_points), "constellation", "its ", n_points,
                " points do not carry a whole number of bits");
        const int bits = soft_demapper(layout.constellation).bits_per_cell();
        require(settings.bps_payload.value_or(bits) == bits, "bps_payload", "is ",
                settings.bps_payload.value_or(bits), ", but the constellation carries ", bits,
                " bits");
    }
    frame_format format(std::move(layout));
    for (const auto& carriers : format.occupied_carriers())
        require(!carriers.empty(), "occupied_carriers", "every set needs at least one carrier");
    return format;
}

class packet_waveform_impl : public waveform
{
public:
    explicit packet_waveform_impl(const packet_settings& settings)
        : d_format(packet_format(settings)),
          d_header_points(stock_points(settings.bps_header, "bps_header")),
          d_scrambled(settings.scramble_bits)
    {
    }

    const frame_format& format() const override { return d_format; }
    int header_symbols() const override { return 1; }
    int min_payload_symbols() const override { return 1; }
    std::unique_ptr<frame_decoder> make_decoder() const override
    {
        return std::make_unique<packet_decoder>(d_format, d_header_points, d_scrambled);
    }

private:
    const frame_format d_format;
    const std::vector<gr_complex> d_header_points;
    const bool d_scrambled;
};

} // namespace

waveform::sptr packet_waveform(const packet_settings& settings)
{
    return std::make_shared<packet_waveform_impl>(settings);
}

} // namespace gr::sparsechan
