// SPDX-License-Identifier: GPL-3.0-or-later
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace gr::sparsechan {

/*!
 * \brief Runs jobs on several threads, and hands them back in the order in which they came.
 *
 * One thread, the owner, makes all the calls. It fills draft() and submits it; it reads each
 * result from ready() or wait(), then pops it. Jobs are reused, so their vectors keep their room.
 * The owner is worker 0 and runs jobs while it waits: with one thread, submit() runs the job.
 */
template <class Job>
class ordered_pool
{
public:
    //! No two calls of \p run overlap with the same `worker`, which is below \p threads.
    ordered_pool(int threads, std::function<void(Job&, int worker)> run)
        : d_threads(threads), d_run(std::move(run))
    {
    }
    ~ordered_pool()
    {
        {
            const std::lock_guard lock(d_mutex);
            d_closing = true;
        }
        d_job_queued.notify_all();
        for (auto& helper : d_helpers)
            helper.join();
    }

    int threads() const { return static_cast<int>(d_threads); }
    //! No job has been submitted and not popped.
    bool empty() const { return d_submitted.empty(); }
    //! There is enough to keep all threads busy: pop a job before submitting another.
    bool full() const
    {
        if (d_threads == 1)
            return !empty();
        return d_submitted.size() >= max_jobs_per_thread * d_threads ||
               (d_submitted.size() >= 2 * d_threads && d_samples >= samples_per_thread * d_threads);
    }

    //! The job that submit() will send. It holds whatever an earlier job left in it.
    Job& draft()
    {
        if (!d_draft && d_spare.empty()) {
            d_draft = std::make_unique<slot>();
        } else if (!d_draft) {
            d_draft = std::move(d_spare.back());
            d_spare.pop_back();
        }
        return d_draft->job;
    }

    //! \p samples is the size of the job, so that full() can bound the memory in use.
    void submit(std::size_t samples)
    {
        draft();
        slot& next = *d_submitted.emplace_back(std::move(d_draft));
        next.samples = samples;
        d_samples += samples;
        if (d_threads == 1)
            return run(next, 0);

        next.done = false;
        while (d_helpers.size() + 1 < d_threads)
            d_helpers.emplace_back(&ordered_pool::help, this, d_helpers.size() + 1);
        {
            const std::lock_guard lock(d_mutex);
            d_queue.push_back(&next);
            ++d_n_queued;
        }
        d_job_queued.notify_one();
    }

    //! The oldest job if it has been run, or else null.
    Job* ready() { return !empty() && d_submitted.front()->done ? &wait() : nullptr; }

    //! The oldest job, once it has been run. Throws what it threw. The pool must not be empty.
    Job& wait()
    {
        slot& oldest = *d_submitted.front();
        while (!oldest.done) {
            if (run_queued(0) || spin_until([&] { return oldest.done.load(); }))
                continue;
            std::unique_lock lock(d_mutex);
            d_job_done.wait(lock, [&] { return oldest.done.load(); });
        }
        if (oldest.error)
            std::rethrow_exception(std::exchange(oldest.error, nullptr));
        return oldest.job;
    }

    //! Lets go of the job that ready() or wait() gave.
    void pop()
    {
        d_samples -= d_submitted.front()->samples;
        d_spare.push_back(std::move(d_submitted.front()));
        d_submitted.pop_front();
    }

private:
    static constexpr std::size_t max_jobs_per_thread = 64;
    static constexpr std::size_t samples_per_thread = 1 << 16;

    struct slot {
        Job job;
        std::size_t samples = 0;
        std::exception_ptr error;
        std::atomic<bool> done = true;
    };

    //! Waking a thread costs as much as a small job, so a short wait is spent awake.
    template <class Condition>
    static bool spin_until(Condition holds)
    {
        const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(30);
        while (!holds()) // No yield: on a busy machine that gives a whole time slice away.
            if (std::chrono::steady_clock::now() > end)
                return false;
        return true;
    }

    void run(slot& next, int worker)
    {
        try {
            d_run(next.job, worker);
        } catch (...) {
            next.error = std::current_exception();
        }
    }

    bool run_queued(int worker)
    {
        std::unique_lock lock(d_mutex);
        if (d_queue.empty())
            return false;
        slot& next = *d_queue.front();
        d_queue.pop_front();
        --d_n_queued;
        lock.unlock();
        run(next, worker);
        lock.lock();
        next.done = true;
        lock.unlock();
        d_job_done.notify_one();
        return true;
    }

    void help(int worker)
    {
        while (!d_closing) {
            if (run_queued(worker) || spin_until([&] { return d_n_queued > 0; }))
                continue;
            std::unique_lock lock(d_mutex);
            d_job_queued.wait(lock, [&] { return d_closing || !d_queue.empty(); });
        }
    }

    const std::size_t d_threads;
    const std::function<void(Job&, int)> d_run;

    // The owner's alone.
    std::unique_ptr<slot> d_draft;
    std::deque<std::unique_ptr<slot>> d_submitted;
    std::vector<std::unique_ptr<slot>> d_spare;
    std::size_t d_samples = 0;
    std::vector<std::thread> d_helpers;

    // Written under the mutex; the atomics are also read without it.
    std::mutex d_mutex;
    std::condition_variable d_job_queued, d_job_done;
    std::deque<slot*> d_queue;
    std::atomic<int> d_n_queued = 0;
    std::atomic<bool> d_closing = false;
};

} // namespace gr::sparsechan
