// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/logger.h>

#include <algorithm>
#include <chrono>
#include <sstream>

namespace gr::sparsechan {

//! Warnings that a stream can cause without end: a few at once, then one now and then.
class throttled_log
{
public:
    explicit throttled_log(gr::logger_ptr logger) : d_logger(std::move(logger)) {}

    //! Writes the \p parts as one line. They are not formatted when the line is held back.
    template <class... Parts>
    void warn(const Parts&... parts)
    {
        const auto now = clock::now();
        if (now < d_paid_until - (burst - 1) * interval) {
            ++d_held_back;
            return;
        }
        d_paid_until = std::max(d_paid_until, now) + interval;
        std::ostringstream line;
        (line << ... << parts);
        if (d_held_back > 0)
            line << " (" << d_held_back << " earlier warnings were held back)";
        d_held_back = 0;
        d_logger->warn("{}", line.str());
    }

private:
    using clock = std::chrono::steady_clock;
    static constexpr int burst = 5;
    static constexpr std::chrono::seconds interval{ 10 };

    gr::logger_ptr d_logger;
    clock::time_point d_paid_until = clock::now();
    std::uint64_t d_held_back = 0;
};

} // namespace gr::sparsechan
