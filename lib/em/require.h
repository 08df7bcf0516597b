// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <sstream>
#include <stdexcept>

namespace gr::sparsechan {

//! Refuses an argument with "name: reason", unless \p holds.
template <class... Parts>
void require(bool holds, const char* name, const Parts&... reason)
{
    if (holds)
        return;
    std::ostringstream message;
    message << name << ": ";
    (message << ... << reason);
    throw std::invalid_argument(message.str());
}

} // namespace gr::sparsechan
