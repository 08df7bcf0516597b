// SPDX-License-Identifier: GPL-3.0-or-later
#include "em/require.h"

#include <gnuradio/sparsechan/limits.h>
#include <gnuradio/sparsechan/options.h>

#include <cmath>

namespace gr::sparsechan {
namespace {

void require_positive(const std::optional<double>& value, const char* name)
{
    if (value)
        require(std::isfinite(*value) && *value > 0, name, "must be above 0, not ", *value);
}

void require_not_negative(const std::optional<double>& value, const char* name)
{
    if (value)
        require(std::isfinite(*value) && *value >= 0, name, "must be 0 or more, not ", *value);
}

} // namespace

void options::check() const
{
    require_positive(tau, "tau");
    require(!tau || prior == prior::ridge || prior == prior::laplace, "tau",
            "only the ridge and laplace priors have a scale");
    require_positive(noise_var, "noise_var");
    require_not_negative(max_cfo, "max_cfo");
    require_not_negative(tolerance, "tolerance");
    if (delay_range) {
        const auto [first, last] = *delay_range;
        require(std::isfinite(first) && std::isfinite(last) && first <= last, "delay_range",
                "must be (earliest, latest), not (", first, ", ", last, ")");
    }
    if (max_iterations)
        require(*max_iterations >= 1, "max_iterations", "must be 1 or more, not ", *max_iterations);
    require(threads >= 1 && threads <= limits::max_threads, "threads", "must be from 1 to ",
            limits::max_threads, ", not ", threads);
    for (const gr_complex value : calibration)
        require(std::isfinite(std::norm(value)), "calibration",
                "has a value that is not finite; an unknown one is 0");
}

} // namespace gr::sparsechan
