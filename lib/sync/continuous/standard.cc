// SPDX-License-Identifier: GPL-3.0-or-later
#include "sync/continuous/standard.h"

namespace gr::sparsechan {

frame_estimator& frame_tools::estimator(const shared_format& format)
{
    d_estimators.remove_if([](const auto& made) { return made.first.expired(); });
    for (auto& [own, made] : d_estimators)
        if (own.lock() == format)
            return made;
    return d_estimators.emplace_back(format, frame_estimator(*format, opt)).second;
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
    view.cfo_hint_std = caution * place.deviation.cfo * shape.fft_len;
    view.sfo_std = caution * place.deviation.sfo;
    return view;
}

} // namespace gr::sparsechan
