// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/continuous/pattern_standard.h"

namespace gr::sparsechan {

class pattern_standard::follower : public pattern_follower
{
public:
    follower(const pattern_standard& standard, const signal_place& first)
        : pattern_follower(standard.d_pattern, standard.d_limits, first), d_standard(standard)
    {
    }

private:
    reader read_frame(const stream_span&, const signal_place& place, frame_tools&) override
    {
        return [&own = d_standard, place](const stream_span& stream, frame_tools& tools,
                                          frame_reading& reading) {
            const frame_view view =
                tools.cut(stream, place, own.d_pattern.shape, own.d_pattern.windows);
            own.prepare(tools.cells, reading);
            estimate_frame(own.d_pattern, own.d_kind, place, view, tools, reading);
            return true;
        };
    }

    const pattern_standard& d_standard;
};

pattern_standard::pattern_standard(const frame_format& format,
                                   const frame_pattern::settings& settings,
                                   const clock_limits& limits)
    : d_limits(limits), d_kind(std::make_shared<frame_kind>(frame_kind{ format })),
      d_pattern(format, settings)
{
}

signal_list
pattern_standard::search(const stream_span& stream, const signal_list&, frame_tools& tools)
{
    signal_list found;
    if (const auto guards = searcher().find_guards(stream))
        if (const auto place =
                searcher().find_frame(stream, *guards, tools.opt.max_cfo, tools.cutter))
            found.push_back(std::make_unique<follower>(*this, *place));
    return found;
}

} // namespace gr::sparsechan
