// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/continuous/standard.h"

namespace gr::sparsechan {

frame_estimator& frame_tools::estimator(const std::shared_ptr<const frame_kind>& kind)
{
    d_estimators.remove_if([](const auto& made) { return made.first.expired(); });
    for (auto& [own_kind, made] : d_estimators)
        if (own_kind.lock() == kind)
            return made;
    options own = opt;
    own.delay_range = opt.delay_range ? opt.delay_range : kind->delay_range;
    return d_estimators.emplace_back(kind, frame_estimator(kind->format, own)).second;
}

frame_view frame_tools::cut(const stream_span& stream,
                            const signal_place& place,
                            const symbol_shape& shape,
                            const std::vector<double>& windows)
{
    cutter.cut(stream, place, shape, windows, cells);
    frame_view view;
    view.symbols = cells.data();
    view.n_symbols = static_cast<int>(windows.size());
    // A flywheel is closer than this, and short of half a carrier no whole shift is a rival.
    view.cfo_reach = 0.25;
    // The flywheel has heard some of the same cells, and knows nothing of fading.
    constexpr double caution = 2;
    view.cfo_hint_std = caution * place.doubt.cfo * shape.fft_len;
    view.sfo_std = caution * place.doubt.sfo;
    return view;
}

} // namespace gr::sparsechan
