// SPDX-License-Identifier: GPL-3.0-or-later
#include "kernels/fft_plans.h"

#include <mutex>
#include <vector>

namespace gr::sparsechan {
namespace {

//! In each direction. Their buffers take 16 bytes a point.
constexpr long most_spare_points = 1 << 19;

template <class Plan>
struct shelf {
    std::mutex mutex;
    //! The oldest first.
    std::vector<std::unique_ptr<Plan>> plans;
    long n_points = 0;
};

//! It is never destroyed, since a thread may let go of its plans after the program has ended.
template <class Plan>
shelf<Plan>& shelf_of()
{
    static auto* const only = new shelf<Plan>;
    return *only;
}

} // namespace

template <class Plan>
typename spare_plans<Plan>::held spare_plans<Plan>::take(int size)
{
    shelf<Plan>& spare = shelf_of<Plan>();
    std::unique_lock lock(spare.mutex);
    const auto found =
        std::find_if(spare.plans.begin(), spare.plans.end(),
                     [size](const auto& plan) { return plan->inbuf_length() == size; });
    if (found == spare.plans.end()) {
        lock.unlock();
        return held(new Plan(size));
    }
    held plan(found->release());
    spare.plans.erase(found);
    spare.n_points -= size;
    return plan;
}

template <class Plan>
void spare_plans<Plan>::operator()(Plan* let_go) const
{
    shelf<Plan>& spare = shelf_of<Plan>();
    const std::lock_guard lock(spare.mutex);
    spare.n_points += spare.plans.emplace_back(let_go)->inbuf_length();
    for (; spare.n_points > most_spare_points; spare.plans.erase(spare.plans.begin()))
        spare.n_points -= spare.plans.front()->inbuf_length();
}

template struct spare_plans<fft::fft_complex_fwd>;
template struct spare_plans<fft::fft_complex_rev>;

} // namespace gr::sparsechan
