// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <gnuradio/logger.h>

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
        if (!admit())
            return;
        std::ostringstream line;
        (line << ... << parts);
        write(line);
    }

private:
    using clock = std::chrono::steady_clock;

    bool admit();
    void write(std::ostringstream& line);

    gr::logger_ptr d_logger;
    clock::time_point d_paid_until = clock::now();
    std::uint64_t d_held_back = 0;
};

} // namespace gr::sparsechan
