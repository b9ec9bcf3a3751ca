// What the SYCL, CUDA and HIP examples ask of sumfact. Each fills u = c (1 + x²) in a kernel of its own, has
// y = A u applied, and sums u·y in a second kernel. That is ∫ u² + |∇u|² = 16 c² / 5 on the unit cube.
#pragma once
#include <cmath>
#include <cstdio>
#include <sumfact.hpp>

struct Energy {
    sumfact::handle<sumfact_device> device;
    sumfact::handle<sumfact_space> space;
    sumfact::handle<sumfact_operator> a;
    size_t n;

    explicit Energy(sumfact::handle<sumfact_device> on) : device(std::move(on)) {
        const size_t cells[] = {3, 2, 2};
        const auto mesh = sumfact::make<sumfact_mesh>(sumfact_mesh_unit_box, cells, 3);
        const auto one = sumfact::make<sumfact_coefficient>(sumfact_coefficient_parse, "1");
        const sumfact_term terms[] = {{SUMFACT_MASS, one.get()}, {SUMFACT_DIFFUSION, one.get()}};
        space = sumfact::make<sumfact_space>(sumfact_space_new, device.get(), mesh.get(), SUMFACT_H1, 2, nullptr);
        a = sumfact::make<sumfact_operator>(sumfact_operator_new, space.get(), terms, 2, nullptr);
        sumfact::check(sumfact_space_dofs(space.get(), &n));
    }

    sumfact_view view(const double *data) const { return sumfact::view(data, n, SUMFACT_DEVICE_POINTER); }

    // Queues the writing of each unknown's first coordinate to device memory.
    void coordinates(double *x) const {
        const auto f = sumfact::make<sumfact_coefficient>(sumfact_coefficient_parse, "x");
        sumfact::check(sumfact_space_interpolate(space.get(), f.get(), view(x)));
    }

    // Queues y = A u, in device memory.
    void apply(const double *u, double *y) const { sumfact::check(sumfact_operator_apply(a.get(), view(u), view(y))); }

    unsigned long long transfers() const {
        sumfact_counters counters{};
        counters.size = sizeof counters;
        sumfact::check(sumfact_device_counters(device.get(), &counters));
        return counters.uploads + counters.downloads;
    }

    // Says whether `compute` gives the right energy for each c, while sumfact copies nothing to or from the host.
    template <class Compute> bool verify(Compute compute) const {
        bool right = true;
        for (const double c : {1.0, 2.0, 3.0}) {
            const auto before = transfers();
            const double energy = compute(c), exact = 3.2 * c * c;
            const auto copies = transfers() - before;
            std::printf("%s: energy %.12f, exact %.12f, %llu transfers\n", sumfact_device_label(device.get()), energy,
                        exact, copies);
            right = right && std::fabs(energy - exact) < 1e-12 * exact && copies == 0;
        }
        return right;
    }
};
