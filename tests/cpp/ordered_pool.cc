// SPDX-License-Identifier: GPL-3.0-or-later
#include "blocks/ordered_pool.h"

#include <boost/test/unit_test.hpp>

#include <future>
#include <numeric>

using gr::sparsechan::ordered_pool;

BOOST_AUTO_TEST_SUITE(threads)

BOOST_AUTO_TEST_CASE(jobs_come_back_in_order_and_each_runs_once)
{
    constexpr int n_jobs = 3000;
    for (int n_threads : { 1, 2, 5 }) {
        std::vector<int> runs(n_threads); // Not atomic: no two threads may share a worker number.
        ordered_pool<int> pool(n_threads, [&](int& job, int worker) {
            ++runs[worker];
            if (job % 500 == 0) // Long enough for the others to overtake it, and to fall asleep.
                std::this_thread::sleep_for(std::chrono::milliseconds(1));
            job = -job;
        });
        int n_in = 0, n_out = 0;
        while (n_out < n_jobs) {
            if (n_in < n_jobs && !pool.full() && !pool.ready()) {
                pool.draft() = n_in++;
                pool.submit(1);
            } else {
                BOOST_REQUIRE_EQUAL(pool.wait(), -n_out++);
                pool.pop();
            }
        }
        BOOST_TEST(pool.empty());
        BOOST_TEST(std::accumulate(runs.begin(), runs.end(), 0) == n_jobs);
    }
}

BOOST_AUTO_TEST_CASE(two_jobs_run_at_once)
{
    std::promise<void> second_began;
    ordered_pool<int> pool(2, [&](int& job, int) {
        if (job == 2)
            second_began.set_value();
        else if (second_began.get_future().wait_for(std::chrono::minutes(1)) !=
                 std::future_status::ready)
            job = 0;
    });
    for (int job : { 1, 2 }) {
        pool.draft() = job;
        pool.submit(1);
    }
    BOOST_TEST(pool.wait() == 1);
}

BOOST_AUTO_TEST_CASE(large_jobs_fill_the_pool_sooner)
{
    const auto capacity = [](std::size_t samples) {
        ordered_pool<int> pool(2, [](int&, int) {});
        int count = 0;
        for (; !pool.full(); ++count)
            pool.submit(samples);
        return count;
    };
    BOOST_TEST(capacity(1 << 24) == 4);
    BOOST_TEST(capacity(768) > 32);
}

BOOST_AUTO_TEST_CASE(an_exception_reaches_the_owner)
{
    ordered_pool<int> pool(2, [](int&, int) { throw std::bad_alloc(); });
    pool.submit(1);
    BOOST_CHECK_THROW(pool.wait(), std::bad_alloc);
}

BOOST_AUTO_TEST_SUITE_END()
