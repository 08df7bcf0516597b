// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/throttled_log.h"

#include <algorithm>
#include <utility>

namespace gr::sparsechan {
namespace {

constexpr int burst = 5;
constexpr std::chrono::seconds interval{ 10 };

} // namespace

bool throttled_log::admit()
{
    const auto now = clock::now();
    if (now < d_paid_until - (burst - 1) * interval) {
        ++d_held_back;
        return false;
    }
    d_paid_until = std::max(d_paid_until, now) + interval;
    return true;
}

void throttled_log::write(std::ostringstream& line)
{
    if (d_held_back > 0)
        line << " (" << std::exchange(d_held_back, 0) << " earlier warnings were held back)";
    d_logger->warn("{}", line.str());
}

} // namespace gr::sparsechan
