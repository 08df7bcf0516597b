// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include "kernels/dispatch.h"

#include <boost/test/unit_test.hpp>
#include <hwy/targets.h>

#include <cstdint>

namespace gr::sparsechan::test {

//! Calls \p check once for each instruction set that is compiled in and that this CPU has.
template <class Check>
void for_each_simd_target(const Check& check)
{
    struct forced_target {
        explicit forced_target(std::int64_t target) { force(target); }
        ~forced_target() { force(0); }

        static void force(std::int64_t target)
        {
            hwy::SetSupportedTargetsForTest(target);
            kernels::chosen_table::choose_all_again();
        }
    };
    for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
        const forced_target forced(target);
        BOOST_TEST_CONTEXT("SIMD target " << hwy::TargetName(target)) { check(); }
    }
}

} // namespace gr::sparsechan::test
