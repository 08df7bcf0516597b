// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/continuous/pattern_standard.h"

#include "sync/continuous/warp_follower.h"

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
            own.read(tools.cut(stream, place, own.d_pattern.shape, own.d_pattern.windows), place,
                     tools, reading);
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

void pattern_standard::read(const frame_view& view,
                            const signal_place& place,
                            frame_tools& tools,
                            frame_reading& reading) const
{
    prepare(tools.cells, reading);
    estimate_frame(d_pattern, d_kind, place, view, tools, reading);
}

std::unique_ptr<followed_signal> pattern_standard::follower_from(const signal_place& first) const
{
    if (d_pattern.beats.empty())
        return std::make_unique<follower>(*this, first);
    return std::make_unique<warp_follower>(d_pattern, d_limits, first,
                                           [this](auto&... arguments) { read(arguments...); });
}

signal_list
pattern_standard::search(const stream_span& stream, const signal_list&, frame_tools& tools)
{
    signal_list found;
    const std::optional<guard_match> guards = searcher().find_guards(stream);
    if (guards)
        if (const auto place =
                searcher().find_frame(stream, *guards, tools.opt.max_cfo, tools.cutter))
            found.push_back(follower_from(*place));
    // A burst would be missed in a pause between searches.
    d_pace.note(guards && found.empty() && !d_limits.may_pause);
    return found;
}

} // namespace gr::sparsechan
