// SPDX-License-Identifier: GPL-3.0-or-later
#include "track/movers.h"

#include "em/significance.h"
#include "track/mover_likelihood.h"

#include <Eigen/LU>

namespace gr::sparsechan::tracking {
namespace {

using complex = std::complex<double>;
using namespace mover_state;
using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr int most_frames_unconfirmed = 32;

//! The amplitude's power over its variance, from which a path is listed.
constexpr double least_significance = em::one_in::thousand;
//! In radians squared: beyond this the filter's linear view of the phase fails.
constexpr double most_phase_variance = 0.5;
//! A mover that keeps losing its phase in gaps which its search bridged is better sought anew.
constexpr double most_slips = 4;
//! The most of a mover's power by which the still part at its delay is taken to be wrong.
constexpr double most_still_error = 0.01;
//! Paths within this share of a search's resolution, in delay and in Doppler, are one.
constexpr double inseparable = 0.3;
//! A path is at rest once it has turned less than a quarter in so many times its first span.
constexpr double spans_to_rest = 8;

Eigen::Map<MatrixXd> as_matrix(std::vector<double>& values, std::size_t n_movers)
{
    const auto size = static_cast<Eigen::Index>(n_states * n_movers);
    return { values.data(), size, size };
}

//! From a column for each state, one for each thing that a frame shows.
MatrixXd seen_columns(const MatrixXd& all)
{
    const Eigen::Index count = all.cols() / n_states;
    MatrixXd seen(all.rows(), n_seen * count);
    for (Eigen::Index index = 0; index < count; ++index) {
        seen.middleCols<n_seen>(n_seen * index) = all.middleCols<n_seen>(n_states * index);
        seen.middleCols<2>(n_seen * index) += all.middleCols<2>(n_states * index + still_real);
    }
    return seen;
}

} // namespace

double mover_filter::significance(int index) const
{
    const int size = n_states * size_of(d_movers), at = n_states * index * (size + 1);
    return std::norm(d_movers[index].amplitude) / (d_covariance[at] + d_covariance[at + size + 1]);
}

void mover_filter::lose_phase(int index)
{
    auto covariance = as_matrix(d_covariance, d_movers.size());
    const int at = n_states * index;
    const double power = std::max(std::norm(d_movers[index].amplitude), covariance(at, at));
    covariance.middleRows(at, 2).setZero();
    covariance.middleCols(at, 2).setZero();
    covariance.diagonal().segment(at, 2).setConstant(power);
}

void mover_filter::advance(int index, double elapsed)
{
    auto covariance = as_matrix(d_covariance, d_movers.size());
    mover& own = d_movers[index];
    const int at = n_states * index;
    const double half_square = square(elapsed) / 2;
    const double phase_variance =
        square(elapsed) * covariance(at + speed, at + speed) +
        square(half_square) * covariance(at + acceleration, at + acceleration);
    own.time_at_rest += std::abs(elapsed);
    own.slips *= std::max(0.0, 1 - std::abs(elapsed) / (4 * own.span));
    if (elapsed < 0 || phase_variance > most_phase_variance) {
        // The speed is likelier to be as it was than to have kept changing.
        covariance(at + speed, at + speed) +=
            std::min(square(elapsed * own.acceleration), square(two_pi / own.span));
        own.time_at_rest = 0;
        own.slips += elapsed > 0 && elapsed < own.span / 4;
        return lose_phase(index);
    }

    const double turn = elapsed * own.speed + half_square * own.acceleration;
    const complex rotation = std::polar(1.0, turn);
    own.amplitude *= rotation;
    own.speed += elapsed * own.acceleration;
    if (std::abs(own.turned += turn) > two_pi / 4)
        own.turned = own.time_at_rest = 0;

    const Eigen::Vector2d across(-own.amplitude.imag(), own.amplitude.real());
    Eigen::Matrix<double, n_states, n_states> step;
    step.setIdentity();
    step.topLeftCorner<2, 2>() << rotation.real(), -rotation.imag(), rotation.imag(),
        rotation.real();
    step.block<2, 1>(0, speed) = elapsed * across;
    step.block<2, 1>(0, acceleration) = half_square * across;
    step(speed, acceleration) = elapsed;
    covariance.middleRows<n_states>(at) =
        step.lazyProduct(covariance.middleRows<n_states>(at)).eval();
    covariance.middleCols<n_states>(at) =
        covariance.middleCols<n_states>(at).lazyProduct(step.transpose()).eval();
}

void mover_filter::predict(double elapsed)
{
    auto covariance = as_matrix(d_covariance, d_movers.size());
    for (int index = 0; index < size_of(d_movers); ++index) {
        advance(index, elapsed);
        // Where the frames say nothing, fading would raise the variance without end.
        if (d_movers[index].frames_unconfirmed == 0)
            covariance.block<n_moving, n_moving>(n_states * index, n_states * index) *=
                1 + 1 / d_movers[index].memory;
    }
}

void mover_filter::forget_gains()
{
    for (int index = 0; index < size_of(d_movers); ++index)
        lose_phase(index);
}

void mover_filter::adapt(int index, const std::array<double, 3>& innovation)
{
    mover& own = d_movers[index];
    if (own.note_innovation(innovation)) {
        auto covariance = as_matrix(d_covariance, d_movers.size())
                              .block<n_states, n_states>(n_states * index, n_states * index);
        covariance.topLeftCorner<n_moving, n_moving>() *= 2;
        if (covariance(still_real, still_real) < most_still_error * std::norm(own.amplitude) / 2)
            covariance.bottomRightCorner<2, 2>() *= 2;
    }
}

responses mover_filter::update(const measurement& seen,
                               const responses& expected,
                               double noise_var,
                               double model_error,
                               const track_grid& grid)
{
    const int count = size_of(d_movers), size = n_seen * count;
    const measurement left = without(seen, expected);
    const mover_likelihood frame = likelihood_of(d_movers, left, expected, grid);
    auto covariance = as_matrix(d_covariance, count);
    const MatrixXd with_seen = seen_columns(covariance),
                   among_seen = seen_columns(with_seen.transpose());

    // The Kalman update in the form that needs no inverse of the information, which may have none.
    const MatrixXd inverse =
        MatrixXd(noise_var * MatrixXd::Identity(size, size) + frame.information * among_seen)
            .inverse();
    const VectorXd innovation = inverse * frame.gradient;
    const MatrixXd spread = inverse * frame.information;
    const VectorXd change = with_seen * innovation;
    covariance -= with_seen * spread * with_seen.transpose();
    covariance = (covariance + covariance.transpose()).eval() / 2;

    responses still_change(grid.n_links(), complex_row::zeros(grid.carriers.count));
    const responses before = grid.n_links() > 1 ? response(grid) : responses();
    for (int index = 0; index < count; ++index) {
        mover& own = d_movers[index];
        const int at = n_seen * index;
        const auto in_deviations = [&](const Eigen::Vector3d& way) {
            const double variance =
                (1 + model_error / noise_var) * way.dot(spread.block<n_seen, n_seen>(at, at) * way);
            return variance > 0 ? way.dot(innovation.segment<n_seen>(at)) / std::sqrt(variance) : 0;
        };
        const double real = own.amplitude.real(), imag = own.amplitude.imag();
        adapt(index, { in_deviations({ real, imag, 0 }), in_deviations({ -imag, real, 0 }),
                       in_deviations({ 0, 0, 1 }) });

        const auto own_change = change.segment<n_states>(n_states * index);
        add_response(still_change, own, { own_change[still_real], own_change[still_imag] }, grid);
        own.amplitude += complex(own_change[real_part], own_change[imag_part]);
        own.delay += own_change[delay];
        own.speed += own_change[speed];
        own.acceleration += own_change[acceleration];
        own.frames_unconfirmed =
            significance(index) > least_significance ? 0 : own.frames_unconfirmed + 1;
    }
    if (grid.n_links() > 1) {
        const measurement still_left =
            without(without(left, still_change), plus(response(grid), before, -1));
        for (mover& own : d_movers)
            learn_signature(own, still_left, noise_var, grid);
    }
    return still_change;
}

bool mover_filter::add(const mover_detection& found, double elapsed, const track_grid& grid)
{
    const double power = mean_power(found.path.gains), resolution = grid.carriers.resolution();
    const auto is_known = [&](const mover& own) {
        return are_within(1, own, found.path.delay, two_pi * found.path.doppler, found.span,
                          grid.carriers) &&
               are_alike(own, found.path.gains, 1);
    };
    if (!(found.snr > least_significance) ||
        std::any_of(d_movers.begin(), d_movers.end(), is_known))
        return false;
    if (size_of(d_movers) == most_movers) {
        const auto weakest =
            std::min_element(d_movers.begin(), d_movers.end(), [](const mover& a, const mover& b) {
                return std::norm(a.amplitude) < std::norm(b.amplitude);
            });
        if (power < 2 * std::norm(weakest->amplitude))
            return false;
        erase(static_cast<int>(weakest - d_movers.begin()));
    }

    const MatrixXd earlier = as_matrix(d_covariance, d_movers.size());
    mover& own = d_movers.emplace_back();
    own.amplitude = std::sqrt(power);
    own.delay = found.path.delay;
    own.speed = two_pi * found.path.doppler;
    for (const gr_complex gain : found.path.gains)
        own.signature.push_back(gain / static_cast<float>(own.amplitude.real()));
    own.memory = own.signature_memory = found.path.n_frames / 2;
    own.span = found.span;

    // The bounds for a tone and a delay at this SNR. The detection's model is simpler than the
    // filter's, so it is trusted only so far; and it looked for no acceleration.
    constexpr double most_snr = 100, sweep = 1;
    const double snr = std::min(found.snr, most_snr);
    d_covariance.assign(square(n_states * d_movers.size()), 0);
    auto covariance = as_matrix(d_covariance, d_movers.size());
    covariance.topLeftCorner(earlier.rows(), earlier.cols()) = earlier;
    covariance.diagonal().tail<n_states>() << power / snr, power / snr,
        12 / snr * square(resolution / two_pi), 12 / snr / square(found.span),
        square(sweep / square(found.span)), most_still_error * power / 2,
        most_still_error * power / 2;
    advance(size_of(d_movers) - 1, elapsed);
    return true;
}

void mover_filter::erase(int index)
{
    const auto size = n_states * d_movers.size();
    std::size_t n_kept = 0;
    for (std::size_t at = 0; at < d_covariance.size(); ++at)
        if (static_cast<int>(at / size) / n_states != index &&
            static_cast<int>(at % size) / n_states != index)
            d_covariance[n_kept++] = d_covariance[at];
    d_covariance.resize(n_kept);
    d_movers.erase(d_movers.begin() + index);
}

//! Two that cannot be told apart would soon grow huge, and cancel.
void mover_filter::merge_twins(const track_grid& grid)
{
    for (int later = size_of(d_movers) - 1; later > 0; --later) {
        for (int index = 0; index < later; ++index) {
            mover& own = d_movers[index];
            const mover& twin = d_movers[later];
            if (!are_within(inseparable, own, twin.delay, twin.speed, std::max(own.span, twin.span),
                            grid.carriers) ||
                !are_alike(own, twin.signature, std::norm(twin.amplitude)))
                continue;
            for (int link = 0; link < grid.n_links(); ++link)
                own.amplitude += twin.amplitude *
                                 complex(std::conj(own.signature[link]) * twin.signature[link]) /
                                 double(grid.n_links());
            lose_phase(index);
            erase(later);
            break;
        }
    }
}

responses mover_filter::retire(const track_grid& grid)
{
    merge_twins(grid);
    responses at_rest;
    for (int index = size_of(d_movers) - 1; index >= 0; --index) {
        const mover& own = d_movers[index];
        const bool is_lost = own.frames_unconfirmed > most_frames_unconfirmed ||
                             own.slips > most_slips || !grid.search.window.holds(own.delay) ||
                             !std::isfinite(std::norm(own.amplitude) + own.speed);
        const bool rests = !is_lost && own.time_at_rest > spans_to_rest * own.span;
        if (rests) {
            at_rest.resize(grid.n_links(), complex_row::zeros(grid.carriers.count));
            add_response(at_rest, own, own.amplitude, grid);
        }
        if (is_lost || rests)
            erase(index);
    }
    return at_rest;
}

responses mover_filter::response(const track_grid& grid) const
{
    responses rows(grid.n_links(), complex_row::zeros(grid.carriers.count));
    for (const mover& own : d_movers)
        add_response(rows, own, own.amplitude, grid);
    return rows;
}

list<traced_path> mover_filter::paths() const
{
    list<traced_path> listed;
    const int size = n_states * size_of(d_movers);
    for (int index = 0; index < size_of(d_movers); ++index) {
        const mover& own = d_movers[index];
        if (own.frames_unconfirmed > 0)
            continue;
        listed.push_back({ own.delay, d_covariance[(n_states * index + delay) * (size + 1)],
                           own.speed / two_pi, own.signature, own.signature_memory, own.id });
        for (gr_complex& gain : listed.back().gains)
            gain *= gr_complex(own.amplitude);
    }
    return listed;
}

void mover_filter::take_ids(const list<traced_path>& named)
{
    auto next = named.begin();
    for (mover& own : d_movers)
        if (own.frames_unconfirmed == 0)
            own.id = (next++)->id;
}

} // namespace gr::sparsechan::tracking
